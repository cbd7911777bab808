//! A tree without its sensitive values.

use super::{REDACTED, Tree, Value};
use crate::check::mask::{Leaf, Mask, leaves_in};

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
    /// Replaces the sensitive parts and the parts that could not be read. It also masks copies of those values and of
    /// the `others`, which are the rest of a run's.
    pub fn redacted(self, others: &Mask) -> Self {
        let mut mask = Mask::of(&self);
        mask.extend(others);

        let mut tree = self.without_sensitive_parts();
        let mut leaves = Vec::new();
        tree.gather_free_leaves(&mut leaves);
        mask.without_short_values().apply(leaves);
        tree
    }

    fn gather_free_leaves<'a>(&'a mut self, leaves: &mut Vec<&'a mut dyn Leaf>) {
        // One of a fixed set of options is no copy, whatever it spells.
        if self.sensitive || self.options > 0 {
            return;
        }
        match &mut self.value {
            Value::Json(json) => leaves_in(json, leaves),
            Value::List(parts) | Value::Tuple(parts) => parts
                .iter_mut()
                .for_each(|part| part.gather_free_leaves(leaves)),
            Value::Object(members) => members
                .iter_mut()
                .for_each(|(_, part)| part.gather_free_leaves(leaves)),
            Value::Map(entries) | Value::Spliced(entries) => {
                entries
                    .iter_mut()
                    .flatten()
                    .for_each(|part| part.gather_free_leaves(leaves));
            }
            leaf => leaves.push(leaf),
        }
    }

    fn without_sensitive_parts(self) -> Self {
        let each = |parts: Vec<Self>| {
            parts
                .into_iter()
                .map(Self::without_sensitive_parts)
                .collect()
        };
        let each_entry = |entries: Vec<[Self; 2]>| {
            entries
                .into_iter()
                .map(|entry| entry.map(Self::without_sensitive_parts))
                .collect()
        };
        let value = match self.value {
            Value::Null | Value::Absent | Value::Decoy => return self,
            Value::Unread if self.span.is_empty() => Value::Absent,
            Value::Unread => Value::Text(REDACTED.into()),
            _ if self.sensitive => Value::Text(REDACTED.into()),
            Value::List(items) => Value::List(each(items)),
            Value::Tuple(members) => Value::Tuple(each(members)),
            Value::Map(entries) => Value::Map(each_entry(entries)),
            Value::Spliced(entries) => Value::Spliced(each_entry(entries)),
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
