//! Walks a tree, and finds its parts by path.
//!
//! A part is a subtree at any depth. A wire path follows the wire form, which is the JSON that the
//! model writes. The plain form is the JSON that serde writes for the same value.

use super::{Tree, Value};
use crate::path::{Step, join_path, push_index, push_name, strip_name, tuple_key};

impl Tree {
    /// Calls `visit` with each part and its wire path, parents first. `path` is this tree's own.
    pub fn walk<'t>(&'t self, path: &str, visit: &mut dyn FnMut(&str, &'t Self)) {
        visit(path, self);

        let mut enter = |index: Option<usize>, name: Option<&str>, part: &'t Self| {
            let mut path = path.to_owned();
            if let Some(index) = index {
                push_index(&mut path, index);
            }
            if let Some(name) = name {
                push_name(&mut path, name);
            }
            part.walk(&path, visit);
        };

        for (index, item) in self.items().iter().enumerate() {
            match self.value {
                Value::Tuple(_) => enter(None, Some(&tuple_key(index)), item),
                _ => enter(Some(index), None, item),
            }
        }
        for (name, member) in self.members() {
            enter(None, Some(name), member);
        }
        for (index, [key, value]) in self.entries().iter().enumerate() {
            enter(Some(index), Some("key"), key);
            enter(Some(index), Some("value"), value);
        }
    }

    /// Visits the same parts in the same order as [`Self::walk`], but with the paths of the plain
    /// form. A map's key has the path of its value.
    pub fn walk_plain(&self, path: &str, visit: &mut dyn FnMut(&str, &Self)) {
        visit(path, self);

        for (index, item) in self.items().iter().enumerate() {
            item.walk_plain(&format!("{path}[{index}]"), visit);
        }
        for (name, member) in self.members() {
            let name = if matches!(member.value, Value::Flattened(_)) {
                ""
            } else {
                name
            };
            member.walk_plain(&join_path(path, name), visit);
        }
        for [key, value] in self.entries() {
            let path = join_path(path, &key.key_name());
            key.walk_plain(&path, visit);
            value.walk_plain(&path, visit);
        }
    }

    /// Returns the name that the plain form gives this key of a map.
    pub(crate) fn key_name(&self) -> String {
        self.text()
            .map_or_else(|| self.to_reply(None), str::to_owned)
    }

    /// Returns the part that a wire path leads to.
    pub fn find(&self, path: &[Step<'_>]) -> Option<&Self> {
        match (&self.value, path) {
            (_, []) => Some(self),
            (Value::List(items), [Step::Item(index), rest @ ..]) => items.get(*index)?.find(rest),
            (Value::Tuple(members), [Step::Name(name), rest @ ..]) => {
                let index = (0..members.len()).find(|index| tuple_key(*index) == *name)?;
                members[index].find(rest)
            }
            (Value::Object(members), _) => members
                .iter()
                .find_map(|(key, value)| value.find(strip_name(path, key)?)),
            (_, [Step::Item(index), Step::Name("key"), rest @ ..]) => {
                self.entries().get(*index)?[0].find(rest)
            }
            (_, [Step::Item(index), Step::Name("value"), rest @ ..]) => {
                self.entries().get(*index)?[1].find(rest)
            }
            _ => None,
        }
    }

    /// Converts a JSON Pointer into the plain form, such as a JSON Schema validator reports, to a
    /// wire path. The path ends early where the tree has no such part.
    #[cfg(feature = "json-schema")]
    pub(crate) fn wire_path(&self, pointer: &str) -> String {
        let mut path = String::new();
        let mut tree = self;
        for step in pointer.split('/').skip(1) {
            let step = step.replace("~1", "/").replace("~0", "~");
            let is_flattened_map = |member: &Self| matches!(member.value, Value::Flattened(_));

            if let Some(member) = tree.get(&step).filter(|member| !is_flattened_map(member)) {
                push_name(&mut path, &step);
                tree = member;
                continue;
            }

            // A key that names no field belongs to the object's flattened map, if it has one.
            if let Some((name, map)) = tree
                .members()
                .iter()
                .find(|(_, member)| is_flattened_map(member))
            {
                push_name(&mut path, name);
                tree = map;
            }
            // The step is a map's key, or else an index into a list or a tuple.
            if let Some(index) = tree
                .entries()
                .iter()
                .position(|[key, _]| key.text() == Some(&step))
            {
                push_index(&mut path, index);
                push_name(&mut path, "value");
                tree = &tree.entries()[index][1];
                continue;
            }

            let Some(index) = step
                .parse()
                .ok()
                .filter(|index| *index < tree.items().len())
            else {
                break;
            };
            match tree.value {
                Value::Tuple(_) => push_name(&mut path, &tuple_key(index)),
                _ => push_index(&mut path, index),
            }
            tree = &tree.items()[index];
        }
        path
    }

    /// Returns the part that a wire path leads to, mutably. Unlike [`Self::find`], it does not
    /// enter a map's keys.
    pub fn find_mut(&mut self, path: &[Step<'_>]) -> Option<&mut Self> {
        if path.is_empty() {
            return Some(self);
        }
        match (&mut self.value, path) {
            (Value::List(items), [Step::Item(index), rest @ ..]) => {
                items.get_mut(*index)?.find_mut(rest)
            }
            (Value::Tuple(members), [Step::Name(name), rest @ ..]) => {
                let index = (0..members.len()).find(|index| tuple_key(*index) == *name)?;
                members[index].find_mut(rest)
            }
            (Value::Object(members), _) => members
                .iter_mut()
                .find_map(|(key, value)| value.find_mut(strip_name(path, key)?)),
            (
                Value::Map(entries) | Value::Flattened(entries),
                [Step::Item(index), Step::Name("value"), rest @ ..],
            ) => entries.get_mut(*index)?[1].find_mut(rest),
            _ => None,
        }
    }
}
