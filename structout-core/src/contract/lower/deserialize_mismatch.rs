//! Finds a type or a field whose `Deserialize` does not read what the model is asked to write, as
//! with one from `serde_repr`, or with a wrong `wire` type.

use std::collections::HashSet;

use crate::contract::{Contract, Form, Node};
use crate::shape::{ExpectedKind, Field, Named, Wire};
use crate::tree::Value;

/// Returns an error message if no reply could be read as the type `named`, which `node` describes.
pub(super) fn of_type(contract: &Contract, named: &Named, node: &Node) -> Option<String> {
    let name = named.name;
    let kind = (named.expected_kind)();
    if !can_have(contract, node, &kind) {
        return Some(format!(
            "`{name}` has a `Deserialize` that reads {kind}, unlike its description; \
             say what it reads with `#[llm(wire = {})]` on the type",
            type_for(&kind)
        ));
    }

    let variant = misread_variant(named, node)?;
    Some(format!(
        "`{name}` has a `Deserialize` that does not read \"{variant}\" as that variant; \
         list what it reads with `#[llm(wire = String, one_of(..))]` on the type"
    ))
}

/// Returns an error message if no value of a field's wire type, which `node` describes, can be read.
pub(super) fn of_field(
    contract: &Contract,
    field: &Field,
    wire: &Wire,
    node: &Node,
) -> Option<String> {
    let kind = (wire.expected_kind)();
    (!can_have(contract, node, &kind)).then(|| {
        format!(
            "the field `{}` is read from {kind}, unlike its `wire` type; write `#[llm(wire = {})]`",
            field.name,
            type_for(&kind)
        )
    })
}

/// Returns true if some value of `node` has this `kind`.
fn can_have(contract: &Contract, node: &Node, kind: &ExpectedKind) -> bool {
    let has_kind = |node: &&Node| match (kind, &node.form) {
        (ExpectedKind::Other, _) | (_, Form::Json) => true,
        (ExpectedKind::Bool, Form::Bool) => true,
        (ExpectedKind::Number, Form::Int { .. } | Form::Float { .. }) => true,
        (ExpectedKind::Text, Form::Text(_) | Form::Choice(_)) => true,
        (ExpectedKind::List(kind), Form::List { item, .. }) => can_have(contract, item, kind),
        (ExpectedKind::List(_), Form::Tuple(_)) => true,
        (ExpectedKind::Object(fields), Form::Object(_)) => !has_other_names(node, fields),
        // serde reads a struct from a list of its fields too.
        (ExpectedKind::Object(_), Form::Map { .. } | Form::Tuple(_) | Form::List { .. }) => true,
        _ => false,
    };
    contract.alternatives(node).iter().any(has_kind)
}

/// Returns true if the object has a property that is not among the `fields` that are read, and lacks
/// one that is. serde would drop the first, and fail on the second or take it for `None`.
fn has_other_names(node: &Node, fields: &[&str]) -> bool {
    let props = node.props();
    let is_described = |field: &&str| {
        let mut props = props.iter();
        props.any(|prop| prop.name == *field || prop.aliases.contains(field))
    };
    props.iter().any(|prop| !fields.contains(&&*prop.name)) && !fields.iter().all(is_described)
}

/// Returns the first name of a unit variant that the enum rejects, or reads as it does an earlier one.
fn misread_variant<'a>(named: &Named, node: &'a Node) -> Option<&'a str> {
    let read = named.options.read_variant?;
    // The unit variants come first in a union, and any later choice belongs to another enum.
    let first = match &node.form {
        Form::Union(variants) => variants.first()?,
        _ => node,
    };
    if first.is_untagged {
        return None;
    }

    let mut seen = HashSet::new();
    let mut names = first.options()?.into_iter();
    names.find(|name| {
        let text = Value::Text((*name).to_owned()).into();
        let variant = std::panic::catch_unwind(move || read(&text)).ok().flatten();
        variant.is_none_or(|variant| !seen.insert(variant))
    })
}

/// Returns a Rust type that has this kind, for a hint.
fn type_for(kind: &ExpectedKind) -> String {
    match kind {
        ExpectedKind::Bool => "bool".into(),
        ExpectedKind::Number => "i64".into(),
        ExpectedKind::Text => "String".into(),
        ExpectedKind::List(item) => format!("Vec<{}>", type_for(item)),
        ExpectedKind::Object([]) => "BTreeMap<K, V>".into(),
        ExpectedKind::Object(_) => "AStructWithThoseFields".into(),
        ExpectedKind::Other => "T".into(),
    }
}
