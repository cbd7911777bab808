//! Compares the changes with what the record's type has made of them. A `deserialize_with` may
//! change a value, and a set or a map merges what it takes for equal.

use std::collections::BTreeMap;

use serde_json::Value as Plain;

use super::ChangeKind;
use super::apply::{Edit, Key, find, violation};
use crate::violation::Violation;

/// A record's JSON at each stage of an update.
pub(super) struct Stages<'a> {
    pub(super) before: &'a Plain,
    /// The record with the edits carried out.
    pub(super) edited: &'a Plain,
    /// The edited record after its type has read and written it.
    pub(super) stored: &'a Plain,
}

impl Stages<'_> {
    /// Returns the edits that have made a difference, each with the value that is stored.
    pub(super) fn confirm(&self, edits: Vec<Edit>) -> Result<Vec<Edit>, Vec<Violation>> {
        let removed = removed_indexes(&edits);
        let mut confirmed = Vec::new();
        let mut violations = Vec::new();
        for mut edit in edits {
            let keys = after_removals(&edit.keys, &removed);
            if self.was_merged(&edit, &keys) {
                let message = "gives an item or a key that the record has already";
                violations.push(violation(edit.number, message.into()));
            }

            let (before, stored) = (find(self.before, &edit.keys), find(self.stored, &keys));
            match edit.kind {
                // A new entry that is not found is stored under another form of its key.
                ChangeKind::Set if edit.is_entry && stored.is_none() => {}
                ChangeKind::Set if stored == before => continue,
                ChangeKind::Set => edit.new = stored.cloned().unwrap_or(edit.new),
                ChangeKind::Clear if before.or(stored).is_none() => continue,
                _ => {}
            }
            confirmed.push(edit);
        }
        if violations.is_empty() {
            Ok(confirmed)
        } else {
            Err(violations)
        }
    }

    /// Returns true if the collection that the edit adds to has fewer parts than were put in it.
    fn was_merged(&self, edit: &Edit, keys: &[Key]) -> bool {
        let collection = match edit.kind {
            ChangeKind::Add => keys,
            ChangeKind::Set if edit.is_entry => parent(keys),
            _ => return false,
        };
        size(self.stored, collection) < size(self.edited, collection)
    }
}

fn parent(keys: &[Key]) -> &[Key] {
    keys.split_last().map_or(keys, |(_, parent)| parent)
}

fn size(record: &Plain, keys: &[Key]) -> usize {
    match find(record, keys) {
        Some(Plain::Array(items)) => items.len(),
        Some(Plain::Object(entries)) => entries.len(),
        _ => 0,
    }
}

/// Returns the indexes that are removed from each list, in order.
fn removed_indexes(edits: &[Edit]) -> BTreeMap<Vec<Key>, Vec<usize>> {
    let mut removed = BTreeMap::<_, Vec<_>>::new();
    for edit in edits.iter().filter(|edit| edit.kind == ChangeKind::Remove) {
        if let [list @ .., Key::Index(index)] = &edit.keys[..] {
            removed.entry(list.to_vec()).or_default().push(*index);
        }
    }
    removed
        .values_mut()
        .for_each(|indexes| indexes.sort_unstable());
    removed
}

/// Returns where a place is once the items before it have been removed.
fn after_removals(keys: &[Key], removed: &BTreeMap<Vec<Key>, Vec<usize>>) -> Vec<Key> {
    let moved = |(depth, key): (usize, &Key)| match (key, removed.get(&keys[..depth])) {
        (Key::Index(index), Some(gone)) => {
            Key::Index(index - gone.partition_point(|other| other < index))
        }
        _ => key.clone(),
    };
    keys.iter().enumerate().map(moved).collect()
}
