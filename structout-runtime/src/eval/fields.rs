//! The fields of a type that can be labelled and scored: those of its objects. A list or a map is one value.

use std::collections::BTreeSet;

use serde_json::Value;
use structout_core::contract::plain::Key;
use structout_core::contract::{Form, Node, Prop, Role};
use structout_core::schema::SharedContract;
use structout_core::shape::Constraint;

use crate::Output;

/// The name of the empty path: the whole of a type that has no fields.
pub(super) const WHOLE: &str = "value";

/// A type's fields, by path: wire names joined by dots.
pub(super) struct Fields {
    pub(super) contract: SharedContract,
}

/// The alternatives that a field's value can take.
pub(super) struct Field<'a> {
    branches: Vec<&'a Node>,
    /// Whether it, or an object that holds it, can be null.
    pub(super) nullable: bool,
    /// It is a JSON Schema's optional property. The label null says that it is left out.
    pub(super) is_optional: bool,
}

impl Fields {
    pub(super) fn of<T>(output: &Output<T>) -> Self {
        Self {
            contract: output.contract.clone(),
        }
    }

    pub(super) fn type_name(&self) -> &str {
        &self.contract.name
    }

    pub(super) fn get(&self, path: &str) -> Option<Field<'_>> {
        let mut field = self.expand(vec![&self.contract.root], false);
        for step in steps(path) {
            let props: Vec<_> = field.props().filter(|prop| prop.name == step).collect();
            let is_optional = props
                .iter()
                .any(|prop| prop.node.is_imported && prop.role == Role::Defaulted);
            let found = props.into_iter().map(|prop| &prop.node).collect();
            field = Field {
                is_optional,
                ..self.expand(found, field.nullable || is_optional)
            };
        }
        (!field.branches.is_empty()).then_some(field)
    }

    /// Where a path leads in the plain form. Unlike a label's, it can be any that a violation has.
    pub(super) fn places(&self, path: &str) -> Vec<Vec<Key<'_>>> {
        self.contract.plain_paths(path)
    }

    /// The number at such a path.
    pub(super) fn float(&self, value: &Value, path: &str) -> Option<f64> {
        self.places(path).into_iter().find_map(|keys| {
            let found = keys.into_iter().try_fold(value, |value, key| match key {
                Key::Name(name) => value.get(name),
                Key::Member(index) | Key::Item(index) => value.get(index),
                Key::Entry => None,
            });
            found?.as_f64()
        })
    }

    /// Whether such a path leads to one float.
    pub(super) fn is_float(&self, path: &str) -> bool {
        self.places(path)
            .iter()
            .any(|keys| !keys.contains(&Key::Entry))
            && self
                .expand(self.contract.find(path), false)
                .allows("number")
    }

    /// The path that a column's heading spells, whatever its letter case and separators.
    pub(super) fn spelled(&self, heading: &str) -> Option<String> {
        let mut path = String::new();
        for step in steps(heading) {
            let names = self.get(&path)?.names();
            let alike: Vec<&str> = names
                .iter()
                .copied()
                .filter(|name| fold(name) == fold(step))
                .collect();
            path = match alike[..] {
                [name] => join(&path, name),
                _ => join(&path, names.get(step.trim())?),
            };
        }
        (!path.is_empty()).then_some(path)
    }

    /// The paths that a heading would spell but for a slip or two in its last part.
    pub(super) fn resembled(&self, heading: &str) -> Vec<String> {
        const LEAST_LIKENESS: f64 = 0.7;
        let (parent, last) = match heading.rsplit_once('.') {
            Some((parent, last)) => (self.spelled(parent), last),
            None => (Some(String::new()), heading),
        };
        let Some(parent) = parent else {
            return Vec::new();
        };
        let names = self
            .get(&parent)
            .map(|field| field.names())
            .unwrap_or_default();
        let is_near = |name: &&str| {
            strsim::normalized_damerau_levenshtein(&fold(name), &fold(last)) >= LEAST_LIKENESS
        };
        names
            .into_iter()
            .filter(is_near)
            .map(|name| join(&parent, name))
            .collect()
    }

    fn expand<'a>(&'a self, nodes: Vec<&'a Node>, is_in_nullable: bool) -> Field<'a> {
        let branches = nodes
            .into_iter()
            .flat_map(|node| self.contract.alternatives(node))
            .collect();
        let mut field = Field {
            branches,
            nullable: is_in_nullable,
            is_optional: false,
        };
        field.nullable |= field.allows("null");
        field
    }
}

impl<'a> Field<'a> {
    /// Whether it can be of this JSON Schema type, in its plain serde form.
    pub(super) fn allows(&self, kind: &str) -> bool {
        if kind == "null" && self.is_optional {
            return true;
        }
        self.branches.iter().any(|branch| match branch.form {
            Form::Null | Form::Nullable(_) => kind == "null",
            Form::Bool => kind == "boolean",
            Form::Int { .. } => kind == "integer",
            Form::Float { .. } => kind == "number",
            Form::Text(_) | Form::Choice(_) => kind == "string",
            Form::List { .. } | Form::Tuple(_) => kind == "array",
            Form::Map { .. } | Form::Object(_) => kind == "object",
            Form::Json | Form::Union(_) | Form::Ref(_) => false,
        })
    }

    fn props(&self) -> impl Iterator<Item = &'a Prop> {
        let props = self.branches.iter().flat_map(|branch| match &branch.form {
            Form::Object(object) => &object.props[..],
            _ => &[],
        });
        // A flattened map has no name of its own in the plain form.
        props.filter(|prop| prop.role != Role::Spliced)
    }

    pub(super) fn names(&self) -> BTreeSet<&'a str> {
        self.props().map(|prop| &*prop.name).collect()
    }

    /// Whether a variant that agrees with these labels of its other fields has a field of this name.
    pub(super) fn may_have(&self, name: &str, labels: &serde_json::Map<String, Value>) -> bool {
        self.branches.iter().any(|branch| {
            let Form::Object(object) = &branch.form else {
                return false;
            };
            let prop = |name: &str| object.props.iter().find(|prop| prop.name == name);
            let allows = |prop: &Prop, label: &Value| match (prop.node.options(), label.as_str()) {
                (Some(options), Some(label)) => options.contains(&label),
                _ => true,
            };
            prop(name).is_some()
                && labels
                    .iter()
                    .all(|(name, label)| prop(name).is_some_and(|prop| allows(prop, label)))
        })
    }

    /// Whether it has fields of its own, which are labelled and scored one by one. A map does not.
    pub(super) fn is_group(&self) -> bool {
        !self.names().is_empty()
    }

    pub(super) fn is_categorical(&self) -> bool {
        self.branches.iter().all(|branch| {
            let lists_options = |constraint| {
                matches!(
                    constraint,
                    &Constraint::OneOf(_) | &Constraint::OneOfInts(_)
                )
            };
            matches!(
                branch.form,
                Form::Choice(_) | Form::Bool | Form::Null | Form::Nullable(_)
            ) || branch.choices.is_some()
                || branch
                    .applied
                    .iter()
                    .any(|applied| applied.sent && lists_options(&applied.constraint))
        })
    }
}

pub(super) fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|step| !step.is_empty())
}

pub(super) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() {
        name.to_owned()
    } else {
        format!("{parent}.{name}")
    }
}

/// A heading without its letter case, spaces and separators.
pub(super) fn fold(heading: &str) -> String {
    heading
        .chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// The JSON Pointer to a path.
pub(super) fn pointer(path: &str) -> String {
    steps(path)
        .flat_map(|step| ["/".to_owned(), step.replace('~', "~0").replace('/', "~1")])
        .collect()
}
