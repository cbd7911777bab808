//! Gives serde what a reply does not: the values of skipped fields, and a value in the form that a
//! field's own function reads.

use serde_json::Value as Plain;

use super::Aligner;
use crate::contract::{Clearing, Contract, Form, Node, Object};
use crate::reader::RepairKind;
use crate::shape::{Field, Num, Wire};
use crate::tree::{ForSerde, Member, Tree, Value};

/// Returns the members that serde needs for a skipped field, which are none if it has a default.
fn skipped_members(field: &Field) -> Vec<(String, Plain)> {
    match field.options.default_json.and_then(|json| json(false)) {
        Some(Plain::Object(members)) if field.options.flatten => members.into_iter().collect(),
        Some(json) if !field.options.flatten => vec![(field.name.to_owned(), json)],
        _ => Vec::new(),
    }
}

/// Returns true if serde would read the member `key` into a skipped field of the object.
pub(super) fn is_skipped(object: &Object, key: &str) -> bool {
    object.skipped.iter().any(|field| {
        if field.options.flatten {
            return skipped_members(field).iter().any(|(name, _)| name == key);
        }
        field.name == key || field.options.aliases.contains(&key)
    })
}

/// Returns what serde is given beside an object's members, or in their place.
pub(super) fn of_object(object: &Object) -> Option<Box<ForSerde>> {
    let for_serde = match object.clearing {
        Some(Clearing::SomeNone) => ForSerde::SomeNone,
        Some(Clearing::Null) => ForSerde::Instead(Tree::default()),
        None if object.skipped.is_empty() => return None,
        None => {
            let member =
                |(name, json): (String, Plain)| -> Member { (name.into(), Tree::of_json(json)) };
            let members = object
                .skipped
                .iter()
                .flat_map(|field| skipped_members(field));
            ForSerde::Members(members.map(member).collect())
        }
    };
    Some(Box::new(for_serde))
}

/// Returns true if a value of `node` has a constraint, at any depth.
fn has_constraints(contract: &Contract, node: &Node) -> bool {
    fn within(node: &Node) -> bool {
        !node.applied.is_empty() || node.children().into_iter().any(within)
    }

    let mut defs = contract.defs.iter().zip(contract.reachable(node, |_| true));
    within(node) || defs.any(|(def, is_reached)| is_reached && within(&def.node))
}

/// Returns a written value with its numbers parsed, so that serde can read it as it is.
fn verbatim(written: &Tree) -> Tree {
    let mut tree = written.clone();
    parse_numbers(&mut tree);
    tree
}

fn parse_numbers(tree: &mut Tree) {
    if let Value::Digits(digits) = &tree.value {
        let int = digits.parse().map(Num::Int);
        let number = int.or_else(|_| digits.parse().map(Num::Float));
        tree.value = number.map_or(Value::Unread, Value::Number);
    }
    tree.parts_mut().for_each(parse_numbers);
}

fn says_keep(written: &Tree) -> bool {
    written.get("update").and_then(Tree::text) == Some("keep")
}

impl Aligner<'_> {
    /// Aligns a field that has a `deserialize_with` function. That may read more than its wire type,
    /// as when it takes `"n/a"` for no number, or splits a string into a list.
    pub(super) fn align_leniently(&mut self, node: &Node, wire: &Wire, written: &Tree) -> Tree {
        let trial = self.run_trial(|aligner| aligner.align_strictly(node, written));
        let mut repairs = trial.repairs.iter();
        let is_wrapped_in_list = repairs.any(|repair| repair.kind == RepairKind::LoneItem);
        if (trial.fits() && !is_wrapped_in_list) || self.exhausted {
            return self.adopt(trial);
        }

        // A value that is not of the wire type would escape that type's constraints.
        let contract = self.decoder.contract;
        let is_checked =
            !has_constraints(contract, node) || (wire.is_rechecked && !contract.has_quoted);
        let mut tree = verbatim(written);
        if !is_checked || written.to_plain_lossless().is_none() || (wire.convert)(&tree).is_err() {
            return self.adopt(trial);
        }

        self.repair(RepairKind::OwnForm);
        tree.sensitive = self.sensitive || contract.holds_sensitive(node);
        tree
    }

    /// Aligns a field that is kept, cleared or set. serde is not given one that is kept.
    pub(super) fn align_keepable(&mut self, node: &Node, written: &Tree) -> Tree {
        match &written.value {
            Value::Null => {
                self.reject(r#"must be a value, {"update": "keep"} or {"update": "clear"}"#)
            }
            Value::Object(members) if members.len() == 1 && says_keep(written) => {
                Tree::from(Value::Absent).with_span(&written.span)
            }
            _ => self.align(node, written),
        }
    }

    /// Returns the tree that clears a field, if the plain form has `written` a null for that.
    pub(super) fn cleared_in_plain_form(&self, node: &Node, written: &Tree) -> Option<Tree> {
        let (Form::Union(parts), Value::Null) = (&node.form, &written.value) else {
            return None;
        };
        let Form::Object(object) = &parts.first()?.form else {
            return None;
        };
        if !self.decoder.plain || object.clearing != Some(Clearing::Null) {
            return None;
        }

        let tag = object.props.first()?;
        let name = (*tag.node.options()?.first()?).to_owned();
        let members = vec![(tag.name.clone(), Value::Text(name).into())];
        Some(Tree {
            for_serde: of_object(object),
            ..Value::Object(members).into()
        })
    }
}
