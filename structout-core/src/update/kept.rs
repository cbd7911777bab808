//! Keeps what the model has not written within a value that a change sets whole: its skipped
//! fields, its sensitive ones, and those that the reply leaves out.

use std::mem::discriminant;

use serde_json::Value as Plain;

use crate::tree::{ForSerde, Omission, REDACTED, Tree, Value};

/// Gives the `new` value, which the model has `written`, the rest of the `old` one.
pub(super) fn keep_unwritten(written: &Tree, old: &Plain, new: &mut Plain) {
    match (&written.value, old, new) {
        (_, Plain::Object(old), Plain::Object(new)) => {
            if let Some(ForSerde::Members(skipped)) = written.for_serde.as_deref() {
                for (name, _) in skipped {
                    // Another variant may have a field of this name and of another type.
                    if let (Some(was), Some(now)) = (old.get(&**name), new.get_mut(&**name))
                        && (was.is_null()
                            || now.is_null()
                            || discriminant(was) == discriminant(now))
                    {
                        now.clone_from(was);
                    }
                }
            }
            for (name, member) in parts_by_name(written) {
                // The content of an externally tagged enum is under another name in each variant.
                let is_content = written.is_variant && old.len() == 1 && new.len() == 1;
                let was = old
                    .get(&name)
                    .or(old.values().next().filter(|_| is_content));
                match (was, new.get_mut(&name)) {
                    (Some(was), _) if is_kept(member) && old.contains_key(&name) => {
                        new.insert(name, was.clone());
                    }
                    (Some(was), Some(now)) => keep_unwritten(member, was, now),
                    _ => {}
                }
            }
        }
        (Value::Tuple(parts), Plain::Array(old), Plain::Array(new)) => {
            for ((part, old), new) in parts.iter().zip(old).zip(new) {
                keep_unwritten(part, old, new);
            }
        }
        (Value::List(items), Plain::Array(old), Plain::Array(new)) => keep_items(items, old, new),
        _ => {}
    }
}

/// Returns true for a field that the reply leaves out, says to keep, or copies as it was redacted.
fn is_kept(field: &Tree) -> bool {
    match &field.value {
        Value::Absent if field.omission == Omission::Keep => true,
        Value::Absent | Value::Null => field.span.is_empty(),
        _ => field.text() == Some(REDACTED),
    }
}

/// Restores each item that differs from an old one only in what is kept. Any other is a new
/// item, since nothing says which old one it would be.
fn keep_items(written: &[Tree], old: &[Plain], new: &mut [Plain]) {
    let mut unused: Vec<_> = old.iter().collect();
    for (item, new) in written.iter().zip(new) {
        let is_same = |old: &&Plain| {
            let mut restored = new.clone();
            keep_unwritten(item, old, &mut restored);
            restored == **old
        };
        if item.any(|part| part.for_serde.is_some() || is_kept(part))
            && let Some(index) = unused.iter().position(is_same)
        {
            *new = unused.remove(index).clone();
        }
    }
}

/// Returns an object's members, or a map's values, with their names in the plain form.
fn parts_by_name(tree: &Tree) -> Vec<(String, &Tree)> {
    match &tree.value {
        Value::Map(entries) | Value::Flattened(entries) => (entries.iter())
            .map(|[key, value]| (key.key_name(), value))
            .collect(),
        _ => (tree.members().iter())
            .map(|(name, member)| (name.to_string(), member))
            .collect(),
    }
}
