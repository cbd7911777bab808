//! The fields that a threshold can cover: those that have a label in every case that could have them.
//!
//! Leaving out the cases that lack a label would bias the rest, since whether a label is whole can depend on its value.

use std::collections::BTreeSet;

use serde_json::Value;
use structout_core::path::is_within;

use super::cases::Labelled;
use super::fields::{Fields, join, steps};

#[derive(Default)]
pub(super) struct Coverage {
    pub(super) fields: Vec<String>,
    /// One for each labelled field that is not among them.
    pub(super) notes: Vec<String>,
}

/// A null, or another variant, is a label for all the fields that it rules out.
fn lacks(mut label: &Value, path: &str, fields: &Fields) -> bool {
    let mut parent = String::new();
    for step in steps(path) {
        let Some(labels) = label.as_object() else {
            return false;
        };
        match labels.get(step) {
            Some(inner) => label = inner,
            None => {
                return fields
                    .get(&parent)
                    .is_some_and(|group| group.may_have(step, labels));
            }
        }
        parent = join(&parent, step);
    }
    false
}

impl Coverage {
    pub(super) fn of(entries: &[Labelled], fields: &Fields) -> Self {
        let labelled: BTreeSet<&String> = entries
            .iter()
            .flat_map(|entry| entry.labels.keys())
            .collect();
        let mut coverage = Self::default();
        for &path in &labelled {
            // The fields of an object also say whether it is there, and leave out those of it that have no label.
            if labelled
                .iter()
                .any(|inner| *inner != path && is_within(inner, path))
            {
                continue;
            }
            match entries
                .iter()
                .filter(|entry| lacks(&entry.case.expected, path, fields))
                .count()
            {
                0 => coverage.fields.push(path.clone()),
                count => coverage.notes.push(format!(
                    "`{path}` has no label in {count} of the cases, so no threshold covers it"
                )),
            }
        }
        coverage
    }
}
