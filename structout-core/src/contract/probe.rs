//! Finds a type whose `Deserialize` wants another kind of JSON than its fields suggest, as `serde_repr`'s does.

use super::{Contract, Form, Node};
use crate::shape::Wanted;

/// Why no reply could ever be read as the type at `node`.
pub(super) fn find(contract: &Contract, name: &str, node: &Node, wanted: Wanted) -> Option<String> {
    let (kind, example, is_kind): (_, _, fn(&Form) -> bool) = match wanted {
        Wanted::Number => ("a number", "u8", |form| {
            matches!(form, Form::Int { .. } | Form::Float { .. })
        }),
        Wanted::Text => ("a string", "String", |form| {
            matches!(form, Form::Text(_) | Form::Choice(_))
        }),
        Wanted::Other => return None,
    };
    (!contract.alternatives(node).iter().any(|node| is_kind(&node.form))).then(|| {
        format!(
            "`{name}` has a `Deserialize` that reads {kind}, unlike its description; put `#[llm(wire = {example})]` on \
             each field that holds it, or derive `Deserialize` with `#[serde(try_from = \"{example}\")]`"
        )
    })
}
