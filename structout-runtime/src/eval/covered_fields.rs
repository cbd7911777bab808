//! The fields that a confidence threshold can cover. A threshold's bound on errors applies only to
//! the fields that it covers. A field qualifies if no case lacks a label for it.
//!
//! Leaving out the cases that lack a label would bias the rest, since whether a label is complete
//! can depend on its value.

use std::collections::BTreeSet;

use serde_json::Value;
use structout_core::path::is_within;

use super::cases::LabelledCase;
use super::fields::{Fields, join, steps};

/// The fields of a case set that a threshold can cover.
#[derive(Default)]
pub(super) struct CoveredFields {
    /// The fields' paths, which are saved with the run for `Run::threshold`.
    pub(super) fields: Vec<String>,
    /// A note for each labelled field that is not covered.
    pub(super) notes: Vec<String>,
}

/// Returns true if a case's labels leave out the field at `path`, although its value could have
/// that field. A null, or another variant, is a label for all the fields that it rules out.
fn lacks_label(mut label: &Value, path: &str, fields: &Fields) -> bool {
    let mut parent = String::new();
    for step in steps(path) {
        let Some(labels) = label.as_object() else {
            return false;
        };
        let Some(inner) = labels.get(step) else {
            let parent = fields.get(&parent);
            return parent.is_some_and(|parent| parent.may_have(step, labels));
        };
        label = inner;
        parent = join(&parent, step);
    }
    false
}

impl CoveredFields {
    pub(super) fn of(entries: &[LabelledCase], fields: &Fields) -> Self {
        let labelled: BTreeSet<&String> = entries
            .iter()
            .flat_map(|entry| entry.labels.keys())
            .collect();

        let mut covered = Self::default();
        for &path in &labelled {
            // An object is covered through its labelled fields, which also show whether the object
            // is present. Covering the whole object would include its fields that have no label.
            let is_inner = |other: &&String| *other != path && is_within(other, path);
            if labelled.iter().any(is_inner) {
                continue;
            }

            let is_unlabelled =
                |entry: &&LabelledCase| lacks_label(&entry.case.expected, path, fields);
            match entries.iter().filter(is_unlabelled).count() {
                0 => covered.fields.push(path.clone()),
                count => covered.notes.push(format!(
                    "`{path}` has no label in {count} of the cases, so no threshold covers it"
                )),
            }
        }
        covered
    }
}
