//! Separates a struct's own fields from its flattened enums and `Option`s, and those from each other.
//!
//! A contract has such a struct as a union of whole objects. Setting that would have the model
//! write every field again, and would remove a flattened `Option` that it leaves out.

use std::collections::BTreeMap;
use std::ptr;

use crate::contract::{Contract, Form, Name, Node, Object, Prop, Role};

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
    /// Splits a `union`, unless it has no flattened field, or is one part and nothing else.
    pub(super) fn of(record: &Contract, union: &Node) -> Option<Self> {
        let variants = record.alternatives(union).into_iter().rev();
        let variants = variants.map(|variant| match &variant.form {
            Form::Object(object) => Some((variant, object)),
            _ => None,
        });
        let variants: Vec<_> = variants.collect::<Option<_>>()?;
        let props = || variants.iter().flat_map(|(_, object)| &object.props);

        let has =
            |object: &Object, prop: &Prop| object.props.iter().any(|own| own.name == prop.name);
        let mut shared = variants.first()?.1.clone();
        shared.props.retain(|prop| {
            !matches!(prop.role, Role::Tag | Role::Variant)
                && variants.iter().all(|(_, object)| has(object, prop))
        });

        let own = |prop: &Prop| !has(&shared, prop);
        let field_of = |prop: &Prop| prop.alternative.map(|(field, _)| ptr::from_ref(field));
        let mut fields = Vec::new();
        for field in props().filter(|prop| own(prop)).map(field_of) {
            if !fields.contains(&field) {
                fields.push(field);
            }
        }

        // What an enum's own variant has flattened depends on that variant, so it is all one part.
        let parts: Vec<_> = if fields.len() < 2 || fields.contains(&None) {
            vec![Part::of(variants.iter().copied().enumerate(), own)]
        } else {
            let part = |field| {
                let is_in_part = |prop: &Prop| field_of(prop) == field;
                let numbered = variants.iter().map(|&(variant, object)| {
                    let first = object.props.iter().find(|prop| is_in_part(prop));
                    let alternative = first.and_then(|prop| prop.alternative);
                    (
                        alternative.map_or(usize::MAX, |(_, index)| index),
                        (variant, object),
                    )
                });
                Part::of(numbered, |prop| own(prop) && is_in_part(prop))
            };
            fields.into_iter().map(part).collect()
        };

        let is_divided = !shared.props.is_empty() || parts.len() > 1;
        (is_divided && props().any(|prop| prop.is_flattened)).then_some(Self { shared, parts })
    }
}

impl Part {
    /// Makes a part of the properties of the `variants` that it `has`. Variants with one number differ
    /// only outside of the part.
    fn of<'a>(
        variants: impl Iterator<Item = (usize, (&'a Node, &'a Object))>,
        has: impl Fn(&Prop) -> bool,
    ) -> Self {
        let mut distinct = BTreeMap::new();
        for (number, (variant, object)) in variants {
            let (node, own) = distinct
                .entry(number)
                .or_insert_with(|| (variant.clone(), object.clone()));
            // What not all of those variants have comes from another part.
            let lines = node.docs.lines().filter(|line| variant.docs.contains(line));
            node.docs = lines.collect::<Vec<_>>().join("\n").into();
            own.skipped
                .retain(|field| object.skipped.iter().any(|other| ptr::eq(*field, *other)));
        }

        let mut names = Vec::new();
        let mut variants = Vec::new();
        for (mut node, mut object) in distinct.into_values() {
            object.props.retain(&has);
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
