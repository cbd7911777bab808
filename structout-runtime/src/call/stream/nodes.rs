//! Finds the node of the contract that describes a value of a growing reply.

use std::sync::Arc;

use structout_core::contract::{Contract, Form, Node, Role};
use structout_core::shape::Constraint;
use structout_core::tree::{Tree, Value};

/// One step from a node to another.
#[derive(Clone, Copy)]
pub(super) enum Descent {
    /// Enters the field or the item at this index among the node's children.
    Child(usize),
    /// Chooses the variant at this index among the node's alternatives.
    Variant(usize),
}

/// Returns the index among an enum's alternatives and the name of the one variant that a member
/// names: by its `key`, or by being a tag with this `text`.
pub(super) fn find_variant<'c>(
    contract: &'c Contract,
    node: &'c Node,
    key: &str,
    text: Option<&str>,
) -> Option<(usize, &'c str)> {
    let name_of = |variant: &'c Node| {
        let Form::Object(object) = &variant.form else {
            return None;
        };
        let first = object.props.first().filter(|first| first.name == key)?;
        match first.role {
            Role::Variant => Some(&*first.name),
            Role::Tag => first
                .node
                .options()?
                .into_iter()
                .find(|name| Some(*name) == text),
            _ => None,
        }
    };

    let alternatives = contract.alternatives(node).into_iter().enumerate();
    let mut named = alternatives.filter_map(|(index, variant)| Some((index, name_of(variant)?)));
    named.next().filter(|_| named.next().is_none())
}

/// Returns the node behind any references and `Option`s. Its form decides whether a value is shown
/// while it grows.
pub(super) fn unwrap_node<'c>(contract: &'c Contract, node: &'c Node) -> &'c Node {
    let mut alternatives = contract.alternatives(node);
    alternatives.retain(|node| !matches!(node.form, Form::Nullable(_)));
    if let [only] = alternatives[..] {
        only
    } else {
        node
    }
}

/// Returns the key of the innermost open value, which is what its path adds to its parent's.
pub(super) fn innermost_key(open: &[(usize, Arc<str>)]) -> &str {
    let [.., (_, outer), (_, own)] = open else {
        return "";
    };
    let key = own.strip_prefix(&**outer).unwrap_or_default();
    // The root's path is empty, so no dot follows it.
    if open.len() > 2 {
        key.strip_prefix('.').unwrap_or(key)
    } else {
        key
    }
}

/// Returns the node that these steps lead to from the contract's root.
pub(super) fn node_at<'c>(contract: &'c Contract, steps: &[Descent]) -> Option<&'c Node> {
    steps
        .iter()
        .try_fold(&contract.root, |node, step| match *step {
            Descent::Child(index) => unwrap_node(contract, node).children().get(index).copied(),
            Descent::Variant(index) => contract.alternatives(node).get(index).copied(),
        })
}

/// Returns true if a value is shown before it is complete: a list, an object, or a text whose only
/// constraints are on its length.
pub(super) fn grows(node: &Node, written: &Tree) -> bool {
    let is_length =
        |limit: &Constraint| matches!(limit, Constraint::MinLength(_) | Constraint::MaxLength(_));
    match (&node.form, &written.value) {
        (Form::Text(_), Value::Text(_)) => {
            node.options().is_none() && node.constraints().all(is_length)
        }
        (Form::List { .. }, Value::List(_)) | (Form::Object(_), Value::Object(_)) => true,
        _ => false,
    }
}
