//! A tree without its sensitive values.

use super::{REDACTED, Tree, Value};
use crate::check::mask::{Mask, strings_in};

impl Tree {
    /// Replaces the sensitive parts, their copies in other texts, and the parts that could not be read.
    pub(crate) fn redacted(self) -> Self {
        let mask = Mask::of(&self).without_short_values();
        let mut tree = self.without_sensitive_parts();
        let mut texts = Vec::new();
        tree.gather_free_texts(&mut texts);
        mask.apply(texts);
        tree
    }

    fn gather_free_texts<'a>(&'a mut self, texts: &mut Vec<&'a mut String>) {
        // One of a fixed set of options is no copy, whatever it spells.
        if self.sensitive || self.options > 0 {
            return;
        }
        match &mut self.value {
            Value::Text(text) => texts.push(text),
            Value::Json(json) => strings_in(json, texts),
            Value::List(parts) | Value::Tuple(parts) => {
                parts.iter_mut().for_each(|part| part.gather_free_texts(texts))
            }
            Value::Object(members) => members.iter_mut().for_each(|(_, part)| part.gather_free_texts(texts)),
            Value::Map(entries) | Value::Spliced(entries) => {
                entries.iter_mut().flatten().for_each(|part| part.gather_free_texts(texts));
            }
            _ => {}
        }
    }

    fn without_sensitive_parts(self) -> Self {
        let each = |parts: Vec<Self>| parts.into_iter().map(Self::without_sensitive_parts).collect();
        let each_entry = |entries: Vec<[Self; 2]>| {
            entries.into_iter().map(|entry| entry.map(Self::without_sensitive_parts)).collect()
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
                members.into_iter().map(|(key, member)| (key, member.without_sensitive_parts())).collect(),
            ),
            scalar => scalar,
        };
        Self { value, ..self }
    }
}
