//! New cases from the answers that a person corrected.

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
    /// A case tagged `corrected` for each corrected input, with the latest correction as its labels.
    pub cases: Vec<Case>,
    /// The share of records whose correction changes the result. `None` if there are no records.
    pub rate: Option<Metric>,
    /// How many corrected records hold no input, and so give no case.
    pub without_input: usize,
}

impl Corrections {
    /// Collects the records whose `correction` differs from their `result`. A correction may name only the fields
    /// that it changes. Redacted fields are left unlabelled.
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
            if record
                .result
                .as_ref()
                .is_some_and(|result| confirms(correction, result))
            {
                continue;
            }
            corrected += 1;
            match &record.input {
                Some(input) => {
                    let id = format!("corrected-{}", digest(input.as_bytes()));
                    let labels = unredacted(correction).unwrap_or_default();
                    cases.insert(
                        id.clone(),
                        Case::new(id, input.as_str(), labels).tag("corrected"),
                    );
                }
                None => without_input += 1,
            }
        }
        let rate = Metric::share("corrected", corrected, records.len());
        Self {
            cases: cases.into_values().collect(),
            rate,
            without_input,
        }
    }
}

fn confirms(correction: &Value, result: &Value) -> bool {
    match correction.as_object() {
        Some(members) => members
            .iter()
            .all(|(name, member)| confirms(member, &result[name.as_str()])),
        None => Comparer::exact().matches(correction, result),
    }
}

/// A list is one label, so a redacted part takes the whole list with it.
fn unredacted(value: &Value) -> Option<Value> {
    match value.as_object() {
        Some(members) => Some(Value::Object(
            members
                .iter()
                .filter_map(|(name, member)| Some((name.clone(), unredacted(member)?)))
                .collect(),
        )),
        None => (!value.to_string().contains(REDACTED)).then(|| value.clone()),
    }
}
