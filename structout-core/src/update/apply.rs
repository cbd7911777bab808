//! Carries out a reply's changes on a record's JSON.
//!
//! Each index is into the record as it was shown, so the order of the changes does not matter. No
//! change may be within another.

use std::collections::BTreeMap;

use serde_json::Value as Plain;

use super::ChangeKind;
use super::kept::keep_unwritten;
use super::operations::{CHANGES, Operation, Step, TAG, VALUE};
use crate::contract::Name;
use crate::path::{push_index, push_name};
use crate::tree::{REDACTED, Style, Tree};
use crate::violation::{Violation, ViolationKind};

/// One step of a path in the record's JSON.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Name(String),
    Index(usize),
}

/// A change whose place has been found.
pub(super) struct Edit {
    /// The change's index in the reply.
    pub(super) number: usize,
    pub(super) kind: ChangeKind,
    pub(super) path: String,
    /// The operation's tag, which unlike the path has no map's key in it.
    pub(super) tag: String,
    pub(super) old: Plain,
    pub(super) new: Plain,
    pub(super) keys: Vec<Key>,
    /// True if the place is an entry of a map that is not flattened.
    pub(super) is_entry: bool,
}

/// Returns the record with the `changes` made, and those of them that have made a difference.
pub(super) fn apply(
    record: &Plain,
    operations: &[Operation],
    changes: &[Tree],
) -> Result<(Plain, Vec<Edit>), Vec<Violation>> {
    let by_tag: BTreeMap<_, _> = operations.iter().map(|own| (&*own.tag, own)).collect();
    let mut edits = Vec::new();
    let mut violations = Vec::new();
    for (number, change) in changes.iter().enumerate() {
        let tag = change.get(TAG).and_then(Tree::text).unwrap_or_default();
        let operation = by_tag.get(tag).ok_or("is no change".to_owned());
        match operation.and_then(|operation| resolve(record, operation, change, number)) {
            Ok(found) => edits.extend(found),
            Err(message) => violations.push(violation(number, message)),
        }
    }

    violations.extend(conflicts(&edits));
    if !violations.is_empty() {
        return Err(violations);
    }

    // A null differs from a missing member, as in an `Option<Option<T>>`.
    edits.retain(|edit| {
        find(record, &edit.keys) != Some(&edit.new)
            || matches!(edit.kind, ChangeKind::Add | ChangeKind::Remove)
    });

    // A removal moves the items after it, so removals come last, and from the end.
    let (mut removals, mut others): (Vec<_>, Vec<_>) = edits
        .iter()
        .partition(|edit| edit.kind == ChangeKind::Remove);
    // A list that is cleared keeps the items that the same reply adds.
    others.sort_by_key(|edit| edit.kind == ChangeKind::Add);
    removals.sort_by(|a, b| b.keys.cmp(&a.keys));

    let mut changed = record.clone();
    for edit in others.into_iter().chain(removals) {
        carry_out(&mut changed, edit);
    }
    Ok((changed, edits))
}

pub(super) fn violation(number: usize, message: String) -> Violation {
    Violation::of(
        ViolationKind::Schema,
        &format!("{CHANGES}[{number}]"),
        message,
    )
}

/// Finds the place of a change, and its old and its new value.
fn resolve(
    record: &Plain,
    operation: &Operation,
    change: &Tree,
    number: usize,
) -> Result<Vec<Edit>, String> {
    let mut place = Place {
        value: Some(record),
        keys: Vec::new(),
        path: String::new(),
    };
    let mut parent_step = None;
    for step in &operation.steps {
        // An entry may go into a map that is null or left out, but a field needs its object.
        let may_be_new = matches!(
            (parent_step, step),
            (Some(&(Step::Field(_) | Step::Entry { .. })), Step::Entry { reserved, .. })
                if reserved.is_empty()
        );
        if place.value.is_none_or(Plain::is_null) && !may_be_new {
            return Err(lacks(&place.path));
        }
        place.enter(step, change)?;
        parent_step = Some(step);
    }

    let old = place.value.cloned().unwrap_or_default();
    let written = change.get(VALUE);
    let mut new = written.map_or(operation.empty.clone(), |value| {
        value.to_plain(Style::ForSerde)
    });
    match operation.kind {
        ChangeKind::Remove if place.value.is_none() => {
            return Err("removes an entry that the record does not have".into());
        }
        ChangeKind::Set if operation.only_if_null && !old.is_null() => {
            return Err("replaces a whole value; set only the fields that change".into());
        }
        ChangeKind::Clear
            if place.value.is_none() && matches!(parent_step, Some(Step::Entry { .. })) =>
        {
            return Err("clears an entry that the record does not have".into());
        }
        ChangeKind::Add => {}
        _ => written
            .into_iter()
            .for_each(|tree| keep_unwritten(tree, &old, &mut new)),
    }
    if has_redaction(&new) && !has_redaction(&old) {
        return Err(format!(
            "copies `{REDACTED}`, which only stands for a hidden value"
        ));
    }

    let edit = Edit {
        number,
        tag: operation.tag.clone(),
        kind: operation.kind,
        path: place.path,
        old: if operation.kind == ChangeKind::Add {
            Plain::Null
        } else {
            old
        },
        new,
        keys: place.keys,
        is_entry: matches!(parent_step, Some(Step::Entry { reserved, .. }) if reserved.is_empty()),
    };
    match &operation.members {
        Some(names) => member_edits(&edit, names),
        None => Ok(vec![edit]),
    }
}

fn has_redaction(value: &Plain) -> bool {
    value.to_string().contains(REDACTED)
}

/// Returns an edit for each member that a flattened variant gives or takes away. `names` are the
/// members of all the variants.
fn member_edits(whole: &Edit, names: &[Name]) -> Result<Vec<Edit>, String> {
    let (Plain::Object(old), Plain::Object(new)) = (&whole.old, &whole.new) else {
        return Err(lacks(&whole.path));
    };

    let names = names.iter().map(|name| &**name);
    let gone = names.filter(|name| old.contains_key(*name) && !new.contains_key(*name));
    let edit = |name: &str| {
        let mut path = whole.path.clone();
        push_name(&mut path, name);
        Edit {
            number: whole.number,
            tag: whole.tag.clone(),
            kind: new
                .get(name)
                .map_or(ChangeKind::Remove, |_| ChangeKind::Set),
            path,
            old: old.get(name).cloned().unwrap_or_default(),
            new: new.get(name).cloned().unwrap_or_default(),
            keys: [&whole.keys[..], &[Key::Name(name.to_owned())]].concat(),
            is_entry: false,
        }
    };
    Ok(new
        .keys()
        .map(String::as_str)
        .chain(gone)
        .map(edit)
        .collect())
}

fn lacks(path: &str) -> String {
    format!("is within `{path}`, which the record does not have")
}

/// A place in the record, which has no `value` if it is a member that the record lacks.
struct Place<'a> {
    value: Option<&'a Plain>,
    keys: Vec<Key>,
    path: String,
}

impl Place<'_> {
    /// Takes one step, whose index or key is in the `change`.
    fn enter(&mut self, step: &Step, change: &Tree) -> Result<(), String> {
        let selector = |field: &str| {
            let given = change.get(field).map(|part| part.to_plain(Style::ForSerde));
            given.unwrap_or_default()
        };
        match step {
            Step::Field(name) => self.enter_member(name.to_string()),
            Step::Entry { field, reserved } => {
                let key = match selector(field) {
                    Plain::String(key) => key,
                    other => other.to_string(),
                };
                if reserved.contains(&key) {
                    return Err("has a field's name as its key".into());
                }
                self.enter_member(key);
            }
            Step::Item(field) => {
                let index = selector(field)
                    .as_u64()
                    .and_then(|index| index.try_into().ok());
                let index: usize = index.unwrap_or(usize::MAX);
                self.value = self.value.and_then(|list| list.get(index));
                push_index(&mut self.path, index);
                self.keys.push(Key::Index(index));
                self.value.ok_or_else(|| {
                    format!("names `{}`, which the record does not have", self.path)
                })?;
            }
            Step::Content(name) => {
                self.enter_member(name.to_string());
                self.value.ok_or_else(|| {
                    format!("is for a `{name}`, which the record does not have there")
                })?;
            }
            Step::Variant { tag, name } => {
                let current = self.value.and_then(|value| value.get(&**tag));
                if current.and_then(Plain::as_str) != Some(name) {
                    return Err(format!("is for a `{name}`, which `{}` is not", self.path));
                }
            }
        }
        Ok(())
    }

    fn enter_member(&mut self, name: String) {
        self.value = self.value.and_then(|object| object.get(&name));
        push_name(&mut self.path, &name);
        self.keys.push(Key::Name(name));
    }
}

/// Returns a violation for each edit at or within a place that another one replaces or removes.
fn conflicts(edits: &[Edit]) -> Vec<Violation> {
    let mut replaced = BTreeMap::new();
    for edit in edits.iter().filter(|edit| edit.kind != ChangeKind::Add) {
        replaced.entry(&edit.keys[..]).or_insert(edit);
    }

    let conflict = |edit: &Edit| {
        let mut outer = (0..=edit.keys.len()).filter_map(|end| replaced.get(&edit.keys[..end]));
        // A list may be cleared and then be given new items.
        let is_refilled = |other: &Edit| {
            edit.kind == ChangeKind::Add
                && other.kind == ChangeKind::Clear
                && other.keys == edit.keys
        };
        let other = outer.find(|other| other.number != edit.number && !is_refilled(other))?;
        let message = format!(
            "conflicts with {CHANGES}[{}]; give only one of them",
            other.number
        );
        Some(violation(edit.number, message))
    };
    edits.iter().filter_map(conflict).collect()
}

fn carry_out(record: &mut Plain, edit: &Edit) {
    let (keys, last) = match (edit.kind, edit.keys.split_last()) {
        (ChangeKind::Remove, Some((last, parent))) => (parent, Some(last)),
        _ => (&edit.keys[..], None),
    };
    let Some(value) = keys.iter().try_fold(record, part_mut) else {
        return;
    };

    match (edit.kind, value, last) {
        (_, Plain::Array(items), Some(&Key::Index(index))) if index < items.len() => {
            items.remove(index);
        }
        // Unlike `remove`, this keeps the other entries' order under `preserve_order`.
        (_, Plain::Object(entries), Some(Key::Name(name))) => entries.retain(|key, _| key != name),
        (ChangeKind::Add, Plain::Array(items), _) => items.push(edit.new.clone()),
        (ChangeKind::Add, value, _) => *value = Plain::Array(vec![edit.new.clone()]),
        (_, value, _) => *value = edit.new.clone(),
    }
}

pub(super) fn find<'a>(record: &'a Plain, keys: &[Key]) -> Option<&'a Plain> {
    keys.iter().try_fold(record, |value, key| match key {
        Key::Name(name) => value.get(name),
        Key::Index(index) => value.get(index),
    })
}

/// Returns a part of `value`, and makes a member that is missing.
fn part_mut<'a>(value: &'a mut Plain, key: &Key) -> Option<&'a mut Plain> {
    match key {
        Key::Index(index) => value.get_mut(index),
        Key::Name(name) => {
            if value.is_null() {
                *value = Plain::Object(Default::default());
            }
            Some(value.as_object_mut()?.entry(name).or_insert(Plain::Null))
        }
    }
}
