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
    pub fn redacted(mut self, others: &Mask) -> Self {
        let mut mask = Mask::of(&self);
        mask.extend(others);

        self.replace_sensitive_parts();
        let mut leaves = Vec::new();
        self.collect_maskable_leaves(&mut leaves);
        mask.without_short_values().apply(leaves);
        self
    }

    /// Collects the scalars that could hold a copy of a sensitive value.
    fn collect_maskable_leaves<'a>(&'a mut self, leaves: &mut Vec<&'a mut dyn Leaf>) {
        // A sensitive part has been replaced already. A value from a fixed set of options is not a
        // copy, even if its text equals a sensitive value.
        if self.sensitive || self.option_count > 0 {
            return;
        }

        match self.value {
            Value::Text(_) | Value::Number(_) => leaves.push(&mut self.value),
            Value::Json(ref mut json) => collect_leaves(json, leaves),
            _ => self
                .parts_mut()
                .for_each(|part| part.collect_maskable_leaves(leaves)),
        }
    }

    /// Puts [`REDACTED`] in place of each sensitive or unread part.
    fn replace_sensitive_parts(&mut self) {
        match self.value {
            Value::Null | Value::Absent | Value::Decoy => {}
            // An empty span means that the reply left the field out, so there is nothing to hide.
            Value::Unread if self.span.is_empty() => self.value = Value::Absent,
            _ if self.sensitive || self.value == Value::Unread => {
                self.value = Value::Text(REDACTED.into());
            }
            _ => self.parts_mut().for_each(Self::replace_sensitive_parts),
        }
    }
}
