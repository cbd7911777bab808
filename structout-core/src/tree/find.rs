use super::{Tree, Value};
use crate::path::{Step, after_name, joined, push_index, push_name, tuple_key};

impl Tree {
    /// Shows each part to `visit` with its path, in order. `path` is the tree's own.
    pub fn walk<'t>(&'t self, path: &str, visit: &mut dyn FnMut(&str, &'t Self)) {
        visit(path, self);
        let mut enter = |index: Option<usize>, name: Option<&str>, part: &'t Self| {
            let mut path = path.to_owned();
            index.inspect(|index| push_index(&mut path, *index));
            name.inspect(|name| push_name(&mut path, name));
            part.walk(&path, visit);
        };
        for (at, item) in self.items().iter().enumerate() {
            match self.value {
                Value::Tuple(_) => enter(None, Some(&tuple_key(at)), item),
                _ => enter(Some(at), None, item),
            }
        }
        self.members()
            .iter()
            .for_each(|(name, member)| enter(None, Some(name), member));
        for (at, [key, value]) in self.entries().iter().enumerate() {
            enter(Some(at), Some("key"), key);
            enter(Some(at), Some("value"), value);
        }
    }

    /// Like `walk`, with the paths of the plain form. A map's key has the path of its value.
    pub fn walk_plain(&self, path: &str, visit: &mut dyn FnMut(&str, &Self)) {
        visit(path, self);
        for (at, item) in self.items().iter().enumerate() {
            item.walk_plain(&format!("{path}[{at}]"), visit);
        }
        for (name, member) in self.members() {
            let name = if matches!(member.value, Value::Spliced(_)) {
                ""
            } else {
                name
            };
            member.walk_plain(&joined(path, name), visit);
        }
        for [key, value] in self.entries() {
            let path = joined(
                path,
                &key.text().map_or_else(|| key.to_reply(None), str::to_owned),
            );
            key.walk_plain(&path, visit);
            value.walk_plain(&path, visit);
        }
    }

    /// The part that a path leads to.
    pub fn find(&self, path: &[Step<'_>]) -> Option<&Self> {
        match (&self.value, path) {
            (_, []) => Some(self),
            (Value::List(items), [Step::Item(index), rest @ ..]) => items.get(*index)?.find(rest),
            (Value::Tuple(members), [Step::Name(name), rest @ ..]) => members
                .iter()
                .enumerate()
                .find(|(at, _)| tuple_key(*at) == *name)?
                .1
                .find(rest),
            (Value::Object(members), _) => members
                .iter()
                .find_map(|(key, value)| value.find(after_name(path, key)?)),
            (_, [Step::Item(index), Step::Name("key"), rest @ ..]) => {
                self.entries().get(*index)?[0].find(rest)
            }
            (_, [Step::Item(index), Step::Name("value"), rest @ ..]) => {
                self.entries().get(*index)?[1].find(rest)
            }
            _ => None,
        }
    }

    /// The path of the part that a JSON Pointer into the plain form leads to, as far as the tree has parts.
    #[cfg(feature = "json-schema")]
    pub fn wire_path(&self, pointer: &str) -> String {
        let mut path = String::new();
        let mut tree = self;
        for step in pointer.split('/').skip(1) {
            let step = step.replace("~1", "/").replace("~0", "~");
            let is_spliced = |member: &Self| matches!(member.value, Value::Spliced(_));
            if let Some(member) = tree.get(&step).filter(|member| !is_spliced(member)) {
                push_name(&mut path, &step);
                tree = member;
                continue;
            }
            if let Some((name, map)) = tree.members().iter().find(|(_, member)| is_spliced(member))
            {
                push_name(&mut path, name);
                tree = map;
            }
            if let Some(at) = tree
                .entries()
                .iter()
                .position(|[key, _]| key.text() == Some(&step))
            {
                push_index(&mut path, at);
                push_name(&mut path, "value");
                tree = &tree.entries()[at][1];
                continue;
            }
            let Some(at) = step.parse().ok().filter(|at| *at < tree.items().len()) else {
                break;
            };
            match tree.value {
                Value::Tuple(_) => push_name(&mut path, &tuple_key(at)),
                _ => push_index(&mut path, at),
            }
            tree = &tree.items()[at];
        }
        path
    }

    /// Like `find`, but not into tuples or keys.
    pub fn find_mut(&mut self, path: &[Step<'_>]) -> Option<&mut Self> {
        if path.is_empty() {
            return Some(self);
        }
        match (&mut self.value, path) {
            (Value::List(items), [Step::Item(index), rest @ ..]) => {
                items.get_mut(*index)?.find_mut(rest)
            }
            (Value::Object(members), _) => members
                .iter_mut()
                .find_map(|(key, value)| value.find_mut(after_name(path, key)?)),
            (
                Value::Map(entries) | Value::Spliced(entries),
                [Step::Item(index), Step::Name("value"), rest @ ..],
            ) => entries.get_mut(*index)?[1].find_mut(rest),
            _ => None,
        }
    }
}
