//! Removes the sensitive values from a tree.
//!
//! A part is any value within the tree. A part that could not be read is removed too, since it may
//! have been meant for a sensitive field.

use super::mask::{Leaf, Mask, collect_leaves};
use crate::tree::{REDACTED, Tree, Value};

impl Leaf for Value {
    fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            _ => String::new(),
        }
    }

    fn replace_with(&mut self, masked: String) {
        *self = Self::Text(masked);
    }
}

impl Tree {
    /// Replaces the sensitive parts and the parts that could not be read. Copies of those values
    /// elsewhere in the tree are masked too, as are the values in `others`, which come from the
    /// rest of the run.
    pub fn redacted(self, others: &Mask) -> Self {
        let mut mask = Mask::of(&self);
        mask.extend(others);

        let mut tree = self.without_sensitive_parts();
        let mut leaves = Vec::new();
        tree.collect_maskable_leaves(&mut leaves);
        mask.without_short_values().apply(leaves);
        tree
    }

    /// Collects the scalars that could hold a copy of a sensitive value.
    fn collect_maskable_leaves<'a>(&'a mut self, leaves: &mut Vec<&'a mut dyn Leaf>) {
        // One of a fixed set of options is not a copy, even if its text is the same.
        if self.sensitive || self.option_count > 0 {
            return;
        }

        match &mut self.value {
            Value::Json(json) => collect_leaves(json, leaves),
            Value::List(parts) | Value::Tuple(parts) => parts
                .iter_mut()
                .for_each(|part| part.collect_maskable_leaves(leaves)),
            Value::Object(members) => members
                .iter_mut()
                .for_each(|(_, part)| part.collect_maskable_leaves(leaves)),
            Value::Map(entries) | Value::Flattened(entries) => {
                entries
                    .iter_mut()
                    .flatten()
                    .for_each(|part| part.collect_maskable_leaves(leaves));
            }
            leaf => leaves.push(leaf),
        }
    }

    /// Puts [`REDACTED`] in place of each sensitive or unread part.
    fn without_sensitive_parts(self) -> Self {
        let redact_parts = |parts: Vec<Self>| {
            parts
                .into_iter()
                .map(Self::without_sensitive_parts)
                .collect()
        };
        let redact_entries = |entries: Vec<[Self; 2]>| {
            entries
                .into_iter()
                .map(|entry| entry.map(Self::without_sensitive_parts))
                .collect()
        };

        let value = match self.value {
            Value::Null | Value::Absent | Value::Decoy => return self,
            // An empty span means that the reply left the field out, so there is nothing to hide.
            Value::Unread if self.span.is_empty() => Value::Absent,
            Value::Unread => Value::Text(REDACTED.into()),
            _ if self.sensitive => Value::Text(REDACTED.into()),
            Value::List(items) => Value::List(redact_parts(items)),
            Value::Tuple(members) => Value::Tuple(redact_parts(members)),
            Value::Map(entries) => Value::Map(redact_entries(entries)),
            Value::Flattened(entries) => Value::Flattened(redact_entries(entries)),
            Value::Object(members) => Value::Object(
                members
                    .into_iter()
                    .map(|(key, member)| (key, member.without_sensitive_parts()))
                    .collect(),
            ),
            scalar => scalar,
        };
        Self { value, ..self }
    }
}
