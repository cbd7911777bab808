//! Lowers one field: its type, its default, its `wire` conversion, or the fact that it is skipped.

use serde_json::Value;

use super::{Lowering, Pending, add_constraints, is_sensitive};
use crate::contract::{Choice, Clearing, Form, Node, Object, Prop, Role};
use crate::shape::{Constraint, Field, Kind, Named, Shape};

/// The most bytes of a default that a description states.
const MAX_STATED_BYTES: usize = 80;
/// A greater default is likely a reading of the clock, which would change the schema in each run.
const MAX_STATED_NUMBER: f64 = 1e9;

/// Returns the shape inside an `Option`.
pub(super) fn optional(shape: &'static Shape) -> Option<&'static Shape> {
    match shape.0 {
        Kind::Option(inner) => Some(inner),
        _ => None,
    }
}

impl Lowering {
    /// Lowers a field that is not flattened to a property.
    pub(super) fn lower_prop(&mut self, field: &'static Field) -> Prop {
        let options = field.options;
        let role = if options.default && !options.required {
            Role::Defaulted
        } else {
            Role::Field
        };

        let mut node = self.lower_field(field, Vec::new());
        if !node.sensitive {
            let default = options.default_json.and_then(|default| default(false));
            node.default = default
                .filter(is_worth_stating)
                .map(|json| json.to_string());
        }
        Prop {
            name: field.name.into(),
            aliases: options.aliases,
            node,
            role,
            defaults_to_null: options.defaults_to_null,
            is_flattened: false,
            alternative: None,
        }
    }

    /// Lowers a field's type, with the field's constraints added to `applied`.
    pub(super) fn lower_field(&mut self, field: &'static Field, mut applied: Vec<Pending>) -> Node {
        let options = field.options;
        self.contract.has_null |= options.default && !options.required;
        add_constraints(&mut applied, field.constraints, true);

        // The `sensitive` mark goes on the field's node and is not passed down, so that a sensitive
        // field shares its type's definition with other fields.
        let sensitive = is_sensitive(&applied);
        applied.retain(|pending| !matches!(pending.constraint, Constraint::Sensitive));

        let mut node = self.lower_field_type(field, applied).with_docs(field.docs);
        node.examples = options.examples;
        node.sensitive |= sensitive;
        self.contract.has_sensitive |= sensitive;
        if let Some(wire) = &options.wire {
            node.rules.push(wire.rules);
            node.converts.push(wire.convert);
            node.own_reader = wire.has_function.then_some(wire);
            self.deferred.wire_fields.push((field, wire, node.clone()));
        }
        node
    }

    fn lower_field_type(&mut self, field: &'static Field, applied: Vec<Pending>) -> Node {
        let shape = (field.shape)();
        let Some(inner) = optional(shape) else {
            return self.lower_shape(shape, applied);
        };

        let has_function = field.options.wire.iter().any(|wire| wire.has_function);
        match optional(inner) {
            _ if field.options.required => self.lower_shape(inner, applied),
            // The function takes a null for `Some(None)`, so only the field's default keeps a value.
            Some(value) if has_function && field.options.default => {
                self.lower_clearable(value, applied, Clearing::Null)
            }
            _ => self.lower_shape(shape, applied),
        }
    }

    /// Lowers the inner `Option` of an `Option<Option<T>>`, in which `shape` is that of `T`. An
    /// object stands for its `None`, since null could as well mean the outer one.
    pub(super) fn lower_clearable(
        &mut self,
        shape: &'static Shape,
        applied: Vec<Pending>,
        clearing: Clearing,
    ) -> Node {
        let marker = |name, clearing, docs| {
            let object = Object {
                props: vec![Prop::tag("update", Choice::new(name, ""))],
                clearing,
                ..Object::default()
            };
            Node::from(Form::Object(object)).with_docs(docs)
        };
        let docs = match clearing {
            Clearing::SomeNone => "Removes the current value, which null would keep.",
            Clearing::Null => "Removes the current value.",
        };
        let clear = marker("clear", Some(clearing), docs);
        let mut parts = vec![clear, self.lower_shape(shape, applied)];
        if clearing == Clearing::Null {
            parts.push(marker("keep", None, "Leaves the current value as it is."));
        }
        Form::Union(parts).into()
    }

    /// Reports a skipped field whose value serde could not read.
    pub(super) fn check_skipped(&mut self, owner: &Named, field: &Field) {
        if field
            .options
            .default_json
            .is_some_and(|json| json(true).is_none())
        {
            self.report_error(format!(
                "the skipped field `{}` of `{}` cannot be read back from the JSON that it writes; \
                 give it its value with `#[serde(default)]` or `#[serde(default = \"path\")]`",
                field.name, owner.name
            ));
        }
    }

    /// Notes a field of `named` whose value would be lost if the type were written and read back.
    pub(super) fn note_unstored_field(&mut self, named: &Named, is_root: bool) {
        let options = named.options;
        // An update gives the root's unread fields back to it.
        let unread = options.unread_field.filter(|_| !is_root);
        if let Some(field) = options.unwritten_field.or(unread) {
            let name = format!("`{field}` of `{}`", named.name);
            self.contract.unstored_field.get_or_insert(name);
        }
    }
}

/// Returns true for a default that is short, is written alike in the wire form, and is likely the same
/// in every run. A long number or a text with a digit may be a time or a random id.
fn is_worth_stating(default: &Value) -> bool {
    match default {
        Value::Bool(_) => true,
        Value::Number(number) => number.as_f64().is_some_and(|n| n.abs() < MAX_STATED_NUMBER),
        Value::String(text) => text.len() <= MAX_STATED_BYTES && !text.contains(char::is_numeric),
        Value::Array(items) => items.is_empty(),
        Value::Null | Value::Object(_) => false,
    }
}
