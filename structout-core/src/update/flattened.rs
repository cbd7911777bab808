//! Separates a struct's own fields from its flattened enum or `Option`.
//!
//! A contract has such a struct as a union of whole objects. Setting that would have the model
//! write every field again.

use crate::contract::{Contract, Form, Name, Node, Object, Prop, Role};

/// A union of objects, as the fields that they share and the rest of each.
pub(super) struct Split {
    pub(super) shared: Object,
    /// The union, without the shared fields.
    pub(super) variants: Node,
    /// The names of the fields that are left in it.
    pub(super) names: Vec<Name>,
}

impl Split {
    /// Splits a `union`, unless it has no flattened field or no shared one.
    pub(super) fn of(record: &Contract, union: &Node) -> Option<Self> {
        let mut variants: Vec<Node> = (record.alternatives(union).into_iter().rev())
            .cloned()
            .collect();
        let objects = variants.iter_mut().map(|variant| match &mut variant.form {
            Form::Object(object) => Some(object),
            _ => None,
        });
        let mut objects: Vec<_> = objects.collect::<Option<_>>()?;

        let has =
            |object: &Object, prop: &Prop| object.props.iter().any(|own| own.name == prop.name);
        let mut shared = Object::clone(objects.first()?);
        shared.props.retain(|prop| {
            !matches!(prop.role, Role::Tag | Role::Variant)
                && objects.iter().all(|object| has(object, prop))
        });
        let mut props = objects.iter().flat_map(|object| &object.props);
        if shared.props.is_empty() || !props.any(|prop| prop.is_flattened) {
            return None;
        }

        let mut names = Vec::new();
        for object in &mut objects {
            object.props.retain(|prop| !has(&shared, prop));
            // The empty object of a flattened `None` would otherwise take any mistake for itself.
            object.deny_unknown = true;
            names.extend(object.props.iter().map(|prop| prop.name.clone()));
        }
        names.sort();
        names.dedup();

        // The rules need the whole value, and run on the result.
        variants
            .iter_mut()
            .for_each(|variant| variant.rules.clear());
        Some(Self {
            shared,
            variants: Form::Union(variants).into(),
            names,
        })
    }
}
