//! Keeps the skipped fields within a value that a change sets whole.

use serde_json::Value as Plain;

use crate::tree::{ForSerde, Tree, Value};

/// Gives the `new` value, which the model has `written`, the skipped fields of the `old` one.
pub(super) fn keep_skipped_fields(written: &Tree, old: &Plain, new: &mut Plain) {
    match (&written.value, old, new) {
        (_, Plain::Object(old), Plain::Object(new)) => {
            if let Some(ForSerde::Members(skipped)) = written.for_serde.as_deref() {
                let kept = skipped
                    .iter()
                    .filter_map(|(name, _)| old.get_key_value(&**name));
                new.extend(kept.map(|(name, value)| (name.clone(), value.clone())));
            }
            for (name, member) in parts_by_name(written) {
                if let (Some(old), Some(new)) = (old.get(&name), new.get_mut(&name)) {
                    keep_skipped_fields(member, old, new);
                }
            }
        }
        (Value::Tuple(parts), Plain::Array(old), Plain::Array(new)) => {
            for ((part, old), new) in parts.iter().zip(old).zip(new) {
                keep_skipped_fields(part, old, new);
            }
        }
        (Value::List(items), Plain::Array(old), Plain::Array(new)) => keep_items(items, old, new),
        _ => {}
    }
}

/// Restores each item that differs from an old one only in its skipped fields. Any other is a new
/// item, since nothing says which old one it would be.
fn keep_items(written: &[Tree], old: &[Plain], new: &mut [Plain]) {
    let mut unused: Vec<_> = old.iter().collect();
    for (item, new) in written.iter().zip(new) {
        let is_same = |old: &&Plain| {
            let mut restored = new.clone();
            keep_skipped_fields(item, old, &mut restored);
            restored == **old
        };
        if item.any(|part| part.for_serde.is_some())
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
