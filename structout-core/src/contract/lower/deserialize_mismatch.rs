//! Finds a type whose `Deserialize` reads another kind of JSON than its fields suggest, as one from
//! `serde_repr` does.

use crate::contract::{Contract, Form, Node};
use crate::shape::ExpectedKind;

/// Returns an error message if `node`, which describes the type `name`, never has the kind of JSON
/// that the type's `Deserialize` wants. No reply could then be read as that type.
pub(super) fn find(
    contract: &Contract,
    name: &str,
    node: &Node,
    expected_kind: ExpectedKind,
) -> Option<String> {
    let (kind, example, is_kind): (_, _, fn(&Form) -> bool) = match expected_kind {
        ExpectedKind::Number => ("a number", "u8", |form| {
            matches!(form, Form::Int { .. } | Form::Float { .. })
        }),
        ExpectedKind::Text => ("a string", "String", |form| {
            matches!(form, Form::Text(_) | Form::Choice(_))
        }),
        ExpectedKind::Other => return None,
    };

    let alternatives = contract.alternatives(node);
    if alternatives.iter().any(|node| is_kind(&node.form)) {
        return None;
    }
    Some(format!(
        "`{name}` has a `Deserialize` that reads {kind}, unlike its description; \
         put `#[llm(wire = {example})]` on each field that holds it, \
         or derive `Deserialize` with `#[serde(try_from = \"{example}\")]`"
    ))
}
