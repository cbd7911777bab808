//! Looks up the fields of a type that can be labelled and scored, which are those of its objects. A
//! list or a map is one value.
//!
//! There are two kinds of path. A label's path has only field names, as in `payee.iban`. A
//! violation's path may also enter lists and maps, as in `lines[0].price`. Both lead through the
//! plain form, which is the JSON that serde writes.

use std::collections::BTreeSet;

use serde_json::Value;
use structout_core::contract::plain::Key;
use structout_core::contract::{Form, Node, Prop, Role};
use structout_core::schema::SharedContract;
use structout_core::shape::Constraint;

use crate::Output;

/// The name that results give to the empty path, which is the whole of a type that has no fields.
pub(super) const ROOT_NAME: &str = "value";

/// A type's fields. A field's path is its names in the JSON, joined by dots.
pub(super) struct Fields {
    pub(super) contract: SharedContract,
}

/// A type of JSON value, as JSON Schema's `type` keyword tells them apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum JsonType {
    Null,
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
}

/// What the contract allows at one path.
pub(super) struct Field<'a> {
    /// The nodes that the field's value can match, with unions and references resolved.
    alternatives: Vec<&'a Node>,
    /// True if the field, or an object that holds it, can be null.
    pub(super) nullable: bool,
    /// True if the field is an optional property of an imported JSON Schema. For such a field, a
    /// null label means that the answer should leave it out.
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

    /// Returns the field at a label's path, if the type has one. The empty path is the whole value.
    pub(super) fn get(&self, path: &str) -> Option<Field<'_>> {
        let mut field = self.field_from(vec![&self.contract.root], false);
        for step in steps(path) {
            let props: Vec<_> = field.props().filter(|prop| prop.name == step).collect();
            let is_optional = props
                .iter()
                .any(|prop| prop.node.is_imported && prop.role == Role::Defaulted);
            let found = props.into_iter().map(|prop| &prop.node).collect();
            field = Field {
                is_optional,
                ..self.field_from(found, field.nullable || is_optional)
            };
        }
        (!field.alternatives.is_empty()).then_some(field)
    }

    /// Converts a violation's path to the keys that lead to its value in serde's JSON of the type.
    /// There are several lists of keys if an enum's variants have fields of one name, and none if
    /// the type has no such path.
    pub(super) fn plain_paths(&self, path: &str) -> Vec<Vec<Key<'_>>> {
        self.contract.plain_paths(path)
    }

    /// Returns the number in `value` at a violation's path.
    pub(super) fn float_at(&self, value: &Value, path: &str) -> Option<f64> {
        self.plain_paths(path).into_iter().find_map(|keys| {
            let found = keys.into_iter().try_fold(value, |value, key| match key {
                Key::Name(name) => value.get(name),
                Key::Member(index) | Key::Item(index) => value.get(index),
                Key::Entry => None,
            });
            found?.as_f64()
        })
    }

    /// Returns true if a violation's path leads to a single float, which one in a map is not.
    pub(super) fn is_float(&self, path: &str) -> bool {
        let paths = self.plain_paths(path);
        let is_outside_maps = paths.iter().any(|keys| !keys.contains(&Key::Entry));
        let field = self.field_from(self.contract.find(path), false);
        is_outside_maps && field.allows(JsonType::Number)
    }

    /// Returns the path that a column's heading names, whatever its letter case and separators.
    /// Where that fits two fields, the heading has to be exact.
    pub(super) fn path_for_heading(&self, heading: &str) -> Option<String> {
        let mut path = String::new();
        for step in steps(heading) {
            let names = self.get(&path)?.names();
            let same_when_folded: Vec<&str> = names
                .iter()
                .copied()
                .filter(|name| fold_heading(name) == fold_heading(step))
                .collect();
            path = match same_when_folded[..] {
                [name] => join(&path, name),
                _ => join(&path, names.get(step.trim())?),
            };
        }
        (!path.is_empty()).then_some(path)
    }

    /// Returns the paths that a heading would name but for a typo or two in its last name.
    pub(super) fn typo_suggestions(&self, heading: &str) -> Vec<String> {
        // This allows about one edit in four characters.
        const MIN_SIMILARITY: f64 = 0.7;

        let (parent, last) = match heading.rsplit_once('.') {
            Some((parent, last)) => (self.path_for_heading(parent), last),
            None => (Some(String::new()), heading),
        };
        let Some(parent) = parent else {
            return Vec::new();
        };
        let names = self
            .get(&parent)
            .map(|field| field.names())
            .unwrap_or_default();

        let is_similar = |name: &&str| {
            strsim::normalized_damerau_levenshtein(&fold_heading(name), &fold_heading(last))
                >= MIN_SIMILARITY
        };
        names
            .into_iter()
            .filter(is_similar)
            .map(|name| join(&parent, name))
            .collect()
    }

    /// Returns the field whose value can match any of `nodes`.
    fn field_from<'a>(&'a self, nodes: Vec<&'a Node>, is_in_nullable: bool) -> Field<'a> {
        let alternatives = nodes
            .into_iter()
            .flat_map(|node| self.contract.alternatives(node))
            .collect();
        let mut field = Field {
            alternatives,
            nullable: is_in_nullable,
            is_optional: false,
        };
        field.nullable |= field.allows(JsonType::Null);
        field
    }
}

impl<'a> Field<'a> {
    /// Returns true if the field can have this JSON Schema type in its plain serde form.
    pub(super) fn allows(&self, kind: JsonType) -> bool {
        if kind == JsonType::Null && self.is_optional {
            return true;
        }
        self.alternatives.iter().any(|node| match node.form {
            Form::Null | Form::Nullable(_) => kind == JsonType::Null,
            Form::Bool => kind == JsonType::Boolean,
            Form::Int { .. } => kind == JsonType::Integer,
            Form::Float { .. } => kind == JsonType::Number,
            Form::Text(_) | Form::Choice(_) => kind == JsonType::String,
            Form::List { .. } | Form::Tuple(_) => kind == JsonType::Array,
            Form::Map { .. } | Form::Object(_) => kind == JsonType::Object,
            // A free JSON value has no type to go by, and the others were resolved to alternatives.
            Form::Json | Form::Union(_) | Form::Ref(_) => false,
        })
    }

    /// Iterates over the properties of each alternative that is an object.
    fn props(&self) -> impl Iterator<Item = &'a Prop> {
        let props = self.alternatives.iter().flat_map(|node| match &node.form {
            Form::Object(object) => &object.props[..],
            _ => &[],
        });
        // A flattened map has no name of its own in the plain form.
        props.filter(|prop| prop.role != Role::FlattenedMap)
    }

    /// Returns the names of the field's own fields, over all its alternatives.
    pub(super) fn names(&self) -> BTreeSet<&'a str> {
        self.props().map(|prop| &*prop.name).collect()
    }

    /// Returns true if a value with these `labels` may also have the field `name`. For an enum,
    /// the label `kind: "refund"` rules out the fields that only other variants have.
    pub(super) fn may_have(&self, name: &str, labels: &serde_json::Map<String, Value>) -> bool {
        self.alternatives.iter().any(|node| {
            let Form::Object(object) = &node.form else {
                return false;
            };
            find_prop(&object.props, name).is_some() && fits_labels(&object.props, labels)
        })
    }

    /// Returns true if the field has fields of its own, which are labelled and scored one by one. A
    /// map has none.
    pub(super) fn has_fields(&self) -> bool {
        !self.names().is_empty()
    }

    /// Returns true if the field has a fixed set of values, as an enum or a boolean has.
    pub(super) fn is_categorical(&self) -> bool {
        self.alternatives.iter().copied().all(has_fixed_options)
    }
}

fn find_prop<'a>(props: &'a [Prop], name: &str) -> Option<&'a Prop> {
    props.iter().find(|prop| prop.name == name)
}

/// Returns true if each of the `labels` names one of an object's `props`, which allows it.
fn fits_labels(props: &[Prop], labels: &serde_json::Map<String, Value>) -> bool {
    labels
        .iter()
        .all(|(name, label)| find_prop(props, name).is_some_and(|prop| allows_label(prop, label)))
}

/// Returns true unless the property has fixed options and the label is some other string.
fn allows_label(prop: &Prop, label: &Value) -> bool {
    match (prop.node.options(), label.as_str()) {
        (Some(options), Some(label)) => options.contains(&label),
        _ => true,
    }
}

/// Returns true if a node allows only a fixed set of values.
fn has_fixed_options(node: &Node) -> bool {
    // A `Nullable` stands for its null here, since its other branch is a node of its own.
    let is_finite_type = matches!(
        node.form,
        Form::Choice(_) | Form::Bool | Form::Null | Form::Nullable(_)
    );
    let has_one_of = node.applied.iter().any(|applied| {
        applied.sent
            && matches!(
                applied.constraint,
                Constraint::OneOf(_) | Constraint::OneOfInts(_)
            )
    });
    is_finite_type || node.choices.is_some() || has_one_of
}

/// Splits a label's path into field names.
pub(super) fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|step| !step.is_empty())
}

/// Appends a field's name to a label's path.
pub(super) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() {
        name.to_owned()
    } else {
        format!("{parent}.{name}")
    }
}

/// Builds one nested value from pairs of a path and a label. No labels give null. A field's label
/// replaces an earlier label of its parent, unless that is an object.
pub(super) fn nest<'a>(labels: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Value {
    let mut whole = Value::Null;
    for (path, label) in labels {
        let mut slot = &mut whole;
        for step in steps(path) {
            // Indexing turns null into an object, and panics on other values.
            if !slot.is_object() {
                *slot = Value::Null;
            }
            slot = &mut slot[step];
        }
        *slot = label.clone();
    }
    whole
}

/// Returns a heading in lower case, without its spaces and separators.
pub(super) fn fold_heading(heading: &str) -> String {
    heading
        .chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Converts a label's path to a JSON Pointer.
pub(super) fn json_pointer(path: &str) -> String {
    steps(path)
        .flat_map(|step| ["/".to_owned(), step.replace('~', "~0").replace('/', "~1")])
        .collect()
}
