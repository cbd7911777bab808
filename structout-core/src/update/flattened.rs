//! Separates a struct's own fields from its flattened enums and `Option`s, and those from each other.
//!
//! A contract has such a struct as a union of whole objects. Setting that would have the model
//! write every field again, and would remove a flattened `Option` that it leaves out.

use std::collections::BTreeMap;
use std::ptr;

use crate::contract::{Contract, Form, Name, Node, Object, Prop, Role};
use crate::shape::Field;

/// A union of objects, as the fields that they share and the parts in which they differ.
pub(super) struct Split {
    pub(super) shared: Object,
    pub(super) parts: Vec<Part>,
}

/// A flattened enum or `Option`.
pub(super) struct Part {
    /// The union of the objects that it can be.
    pub(super) variants: Node,
    /// The names of the fields of all those objects.
    pub(super) names: Vec<Name>,
}

impl Split {
    /// Splits a `union` if it is a struct with flattened enums or `Option`s.
    ///
    /// # Errors
    /// Fails if an update could not tell which of the flattened fields a member is of, or is left out of.
    pub(super) fn of(record: &Contract, union: &Node) -> Result<Option<Self>, String> {
        let all = record.alternatives(union);
        let variants = all.iter().rev().filter_map(|variant| match &variant.form {
            Form::Object(object) => Some((*variant, object)),
            _ => None,
        });
        let variants: Vec<_> = variants.collect();
        let props = || variants.iter().flat_map(|(_, object)| &object.props);
        let Some(flattened) = props().find_map(|prop| prop.alternative) else {
            return Ok(None);
        };
        if props().any(|prop| prop.role == Role::FlattenedMap) {
            return Err(refusal(flattened.field, "beside a flattened map"));
        }

        let is_shared = |prop: &Prop| {
            let has = |object: &Object| object.props.iter().any(|own| own.name == prop.name);
            !matches!(prop.role, Role::Tag | Role::Variant)
                && variants.iter().all(|(_, object)| has(object))
        };
        let is_struct = variants.len() == all.len()
            && props().all(|prop| prop.alternative.is_some() || is_shared(prop));
        let mut alternatives = props().filter_map(|prop| prop.alternative);
        if let Some(lost) =
            alternatives.find(|own| own.has_inner_option || (own.is_option && !is_struct))
        {
            return Err(refusal(
                lost.field,
                "with an `Option` in a variant or in another `Option`",
            ));
        }
        if !is_struct {
            return Ok(None);
        }

        let mut shared = variants[0].1.clone();
        shared.props.retain(|prop| prop.alternative.is_none());
        for (_, object) in &variants {
            shared
                .skipped
                .retain(|field| is_among(field, &object.skipped));
        }
        let mut fields = Vec::new();
        for alternative in props().filter_map(|prop| prop.alternative) {
            if !is_among(alternative.field, &fields) {
                fields.push(alternative.field);
            }
        }

        let parts = fields
            .into_iter()
            .map(|field| Part::of(field, &variants, &shared));
        let parts = parts.collect();
        Ok(Some(Self { shared, parts }))
    }
}

fn refusal(field: &Field, how: &str) -> String {
    format!(
        "an update could lose a part of `{}`, which is flattened {how}; make one of them a named field",
        field.name
    )
}

fn is_among(field: &Field, fields: &[&Field]) -> bool {
    fields.iter().any(|other| ptr::eq(field, *other))
}

impl Part {
    /// Returns what the flattened `field` has of the `variants`, which are the whole struct's.
    fn of(field: &Field, variants: &[(&Node, &Object)], shared: &Object) -> Self {
        let index_of = |prop: &Prop| {
            let alternative = prop.alternative.filter(|own| ptr::eq(own.field, field));
            alternative.map(|own| own.index)
        };

        let mut distinct = BTreeMap::new();
        for &(variant, object) in variants {
            let number = object.props.iter().find_map(index_of).unwrap_or(usize::MAX);
            let (node, own) = distinct
                .entry(number)
                .or_insert_with(|| (variant.clone(), object.clone()));
            // What not all of those variants have comes from another part.
            let lines = node.docs.lines().filter(|line| variant.docs.contains(line));
            node.docs = lines.collect::<Vec<_>>().join("\n");
            own.skipped.retain(|field| {
                is_among(field, &object.skipped) && !is_among(field, &shared.skipped)
            });
        }

        let mut names = Vec::new();
        let mut variants = Vec::new();
        for (mut node, mut object) in distinct.into_values() {
            object.props.retain(|prop| index_of(prop).is_some());
            // The empty object of a flattened `None` would otherwise take any mistake for itself.
            object.deny_unknown = true;
            names.extend(object.props.iter().map(|prop| prop.name.clone()));

            node.form = Form::Object(object);
            // The rules need the whole value, and run on the result.
            node.rules.clear();
            variants.push(node);
        }
        names.sort();
        names.dedup();
        Self {
            variants: Form::Union(variants).into(),
            names,
        }
    }
}
