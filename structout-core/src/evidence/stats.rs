//! Statistics of an answer's values, gathered before any is given its place in the sources. They
//! show which values were copied from the sources, and which are shared among a list's items.

use std::collections::{HashMap, HashSet};

use crate::source::Sources;
use crate::tree::{Quoting, Tree, Value};

/// The length from which a value counts as copied. A shorter one, like a grade from 1 to 5, is in
/// most texts by chance.
const MIN_VALUE_BYTES: usize = 3;
/// A field with this many different values counts as copied even where they are short.
const MIN_DISTINCT_VALUES: usize = 6;
/// A field counts as copied if at most one in so many of its values is not in the sources.
const VALUES_PER_MISS: usize = 5;

/// Counts of the texts and numbers in one answer.
#[derive(Default)]
pub(super) struct ValueStats {
    /// How often the answer has each value.
    pub(super) uses: HashMap<(Quoting, String), usize>,
    /// The counts of the values that are not `quoted`, by their field's name.
    fields: HashMap<String, FieldStats>,
}

/// Counts of one field's values, over all the objects that have a field of this name.
#[derive(Default)]
struct FieldStats {
    count: usize,
    /// How many of the values are not in the sources.
    not_found: usize,
    distinct: HashSet<String>,
}

impl ValueStats {
    /// Adds the values of `tree`, which is held by the field named `field`.
    pub(super) fn count(&mut self, tree: &Tree, field: &str, sources: &Sources) {
        if let Some((quoting, value)) = tree.search_key() {
            if !tree.is_quoted {
                let field = self.fields.entry(field.to_owned()).or_default();
                field.count += 1;
                field.not_found += usize::from(sources.find(quoting, &value).is_empty());
                field.distinct.insert(value.clone());
            }
            *self.uses.entry((quoting, value)).or_default() += 1;
        }

        match &tree.value {
            Value::Object(members) => members
                .iter()
                .for_each(|(name, member)| self.count(member, name, sources)),
            _ => tree
                .parts()
                .for_each(|part| self.count(part, field, sources)),
        }
    }

    /// Returns true if a value that is not `quoted` was taken from the sources all the same, and is
    /// not there by chance.
    pub(super) fn is_copied(&self, field: &str, value: &str) -> bool {
        self.fields.get(field).is_some_and(|field| {
            field.not_found * VALUES_PER_MISS <= field.count
                && (value.len() >= MIN_VALUE_BYTES || field.distinct.len() >= MIN_DISTINCT_VALUES)
        })
    }
}
