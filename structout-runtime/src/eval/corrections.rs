//! Makes new cases from the answers that a person corrected.

use std::collections::BTreeMap;

use serde_json::Value;
use structout_core::tree::REDACTED;

use super::cases::digest;
use super::{Case, Comparer, Metric};
use crate::AuditRecord;

/// What people corrected in a set of audit records.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Corrections {
    /// A case tagged `corrected` and [`Case::NOT_RANDOM`] for each corrected input, with the latest correction as its
    /// labels.
    pub cases: Vec<Case>,
    /// The share of records whose correction changes the result. It is `None` if there are no
    /// records.
    pub rate: Option<Metric>,
    /// The number of corrected records that hold no input, and so give no case.
    pub without_input: usize,
}

impl Corrections {
    /// Collects the records whose `correction` differs from their `result`. A correction may name
    /// only the fields that it changes. Redacted fields are left unlabelled.
    pub fn from_audit<'a>(records: impl IntoIterator<Item = &'a AuditRecord>) -> Self {
        let mut records: Vec<&AuditRecord> = records.into_iter().collect();
        records.sort_by_key(|record| record.unix_ms);

        let mut cases = BTreeMap::new();
        let mut corrected = 0;
        let mut without_input = 0;
        for record in &records {
            let Some(correction) = &record.correction else {
                continue;
            };
            if let Some(result) = &record.result
                && confirms(correction, result)
            {
                continue;
            }

            corrected += 1;
            match &record.input {
                Some(input) => {
                    let id = format!("corrected-{}", digest(input.as_bytes()));
                    let labels = without_redacted(correction).unwrap_or_default();
                    let case = Case::new(&id, input, labels)
                        .tag("corrected")
                        .tag(Case::NOT_RANDOM);
                    cases.insert(id, case);
                }
                None => without_input += 1,
            }
        }

        let rate = Metric::proportion("corrected", corrected, records.len());
        Self {
            cases: cases.into_values().collect(),
            rate,
            without_input,
        }
    }
}

/// Returns true if every field that the correction names already has that value in the result.
fn confirms(correction: &Value, result: &Value) -> bool {
    match correction.as_object() {
        Some(members) => members
            .iter()
            .all(|(name, member)| confirms(member, &result[name.as_str()])),
        None => Comparer::exact().matches(correction, result),
    }
}

/// Returns a value without its redacted fields, or `None` if it is itself redacted. A list is one
/// label, so it is dropped if anything in it is redacted.
fn without_redacted(value: &Value) -> Option<Value> {
    match value.as_object() {
        Some(members) => Some(Value::Object(
            members
                .iter()
                .filter_map(|(name, member)| Some((name.clone(), without_redacted(member)?)))
                .collect(),
        )),
        None => (!value.to_string().contains(REDACTED)).then(|| value.clone()),
    }
}
