//! What the type's standard schema says about each field.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::LlmOutput;
use crate::schema::Dialect;

/// The name of the empty path: the whole of a type that has no fields.
pub(super) const WHOLE: &str = "value";

/// A type's fields, by path: wire names joined by dots.
pub(super) struct Fields {
    schema: Value,
}

/// The alternatives that a field's value can take.
pub(super) struct Field<'a> {
    branches: Vec<&'a Value>,
    /// Whether it, or an object that holds it, can be null.
    pub(super) nullable: bool,
}

impl Fields {
    pub(super) fn of<T: LlmOutput>() -> Self {
        Self { schema: serde_json::to_value(T::schema_for(Dialect::Standard)).unwrap_or_default() }
    }

    pub(super) fn get(&self, path: &str) -> Option<Field<'_>> {
        let mut field = self.expand(vec![&self.schema], false);
        for step in steps(path) {
            let found =
                field.branches.iter().copied().filter_map(|branch| branch["properties"].get(step)).collect();
            field = self.expand(found, field.nullable);
        }
        (!field.branches.is_empty()).then_some(field)
    }

    /// The path that a column's heading spells, whatever its letter case and separators.
    pub(super) fn spelled(&self, heading: &str) -> Option<String> {
        let mut path = String::new();
        for step in steps(heading) {
            let names = self.get(&path)?.names();
            let alike: Vec<&str> = names.iter().copied().filter(|name| fold(name) == fold(step)).collect();
            path = match alike[..] {
                [name] => join(&path, name),
                _ => join(&path, names.get(step.trim())?),
            };
        }
        (!path.is_empty()).then_some(path)
    }

    fn expand<'a>(&'a self, mut pending: Vec<&'a Value>, nullable: bool) -> Field<'a> {
        let (mut branches, mut seen) = (Vec::new(), HashSet::new());
        while let Some(schema) = pending.pop() {
            let target =
                schema["$ref"].as_str().and_then(|target| self.schema.pointer(target.strip_prefix('#')?));
            match (target, schema["anyOf"].as_array()) {
                _ if !seen.insert(std::ptr::from_ref(schema)) => {}
                (Some(target), _) => pending.push(target),
                (None, Some(parts)) => pending.extend(parts),
                (None, None) => branches.push(schema),
            }
        }
        let nullable = nullable || branches.iter().any(|branch| branch["type"] == "null");
        Field { branches, nullable }
    }
}

impl<'a> Field<'a> {
    pub(super) fn allows(&self, kind: &str) -> bool {
        self.branches.iter().any(|branch| branch["type"] == kind)
    }

    pub(super) fn names(&self) -> BTreeSet<&'a str> {
        let objects = self.branches.iter().copied().filter_map(|branch| branch["properties"].as_object());
        objects.flat_map(|properties| properties.keys()).map(String::as_str).collect()
    }

    /// Whether it has fields of its own, which are labelled and scored one by one. A map does not.
    pub(super) fn is_group(&self) -> bool {
        !self.names().is_empty()
    }

    pub(super) fn is_categorical(&self) -> bool {
        self.branches.iter().all(|branch| {
            branch["enum"].is_array()
                || !branch["const"].is_null()
                || matches!(branch["type"].as_str(), Some("boolean" | "null"))
        })
    }
}

pub(super) fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|step| !step.is_empty())
}

pub(super) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}

/// A heading without its letter case, spaces and separators.
pub(super) fn fold(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The JSON Pointer to a path.
pub(super) fn pointer(path: &str) -> String {
    steps(path).flat_map(|step| ["/".to_owned(), step.replace('~', "~0").replace('/', "~1")]).collect()
}
