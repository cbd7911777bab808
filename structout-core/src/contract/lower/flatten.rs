//! Merges flattened fields into the objects that hold them.

use super::{Lowering, apply};
use crate::contract::{Prop, Role, join_docs};
use crate::shape::{Body, Constraint, Field, Kind, Named, Payload, Shape};

/// Flattened enums multiply into one object for each combination of their variants.
const MAX_COMBINATIONS: usize = 1000;

/// One of the objects that a type can be once its flattened parts are merged in.
#[derive(Clone, Default)]
pub(super) struct Merged {
    pub(super) props: Vec<Prop>,
    pub(super) docs: String,
    pub(super) deny_unknown: bool,
    pub(super) is_untagged: bool,
}

impl Lowering {
    pub(super) fn merge(&mut self, owner: &'static Named, fields: &'static [Field]) -> Vec<Merged> {
        let mut merged = vec![Merged::default()];
        for field in fields {
            if !field.options.flatten {
                let role = if field.options.default {
                    Role::Defaulted
                } else {
                    Role::Field
                };
                let prop = Prop {
                    name: field.name.into(),
                    aliases: field.options.aliases,
                    node: self.field(field, Vec::new()),
                    role,
                    is_flattened: false,
                };
                merged
                    .iter_mut()
                    .for_each(|object| object.props.push(prop.clone()));
                continue;
            }
            let mut parts = self.flatten(owner, field, field.name, (field.shape)());
            parts
                .iter_mut()
                .flat_map(|part| &mut part.props)
                .for_each(|prop| prop.is_flattened = true);
            if merged.len() * parts.len() > MAX_COMBINATIONS {
                self.flaw(format!(
                    "`{}` flattens into over {MAX_COMBINATIONS} variants; unflatten `{}`",
                    owner.name, field.name
                ));
                break;
            }
            let join = |(head, part): (&Merged, &Merged)| Merged {
                props: [&head.props[..], &part.props].concat(),
                docs: join_docs(&head.docs, &part.docs),
                // serde ignores it on a flattened field.
                deny_unknown: false,
                is_untagged: head.is_untagged || part.is_untagged,
            };
            merged = merged
                .iter()
                .flat_map(|head| parts.iter().map(move |part| (head, part)))
                .map(join)
                .collect();
        }
        merged
    }

    /// The objects that `shape` can be when its fields join those of `owner`.
    pub(super) fn flatten(
        &mut self,
        owner: &'static Named,
        field: &'static Field,
        name: &'static str,
        shape: &'static Shape,
    ) -> Vec<Merged> {
        let named = match &shape.0 {
            Kind::Unit => return vec![Merged::default()],
            Kind::Option(inner) => {
                return [
                    self.flatten(owner, field, name, inner),
                    vec![Merged::default()],
                ]
                .concat();
            }
            Kind::Map { .. } => {
                let mut applied = Vec::new();
                apply(&mut applied, field.constraints, true);
                let node = self.node(shape, applied).documented(field.docs);
                return vec![Merged {
                    props: vec![Prop {
                        role: Role::Spliced,
                        ..Prop::new(name, node)
                    }],
                    ..Merged::default()
                }];
            }
            Kind::Named(named) if !self.flattening.contains(&(named.id)()) => named,
            _ => return self.cannot_flatten(owner, name),
        };
        self.contract.has_rules |= named.options.has_rules;
        self.flattening.push((named.id)());
        let mut merged = match &named.body {
            Body::Struct(Payload::Tuple(_)) => self.cannot_flatten(owner, name),
            Body::Struct(payload) => self.merge(named, payload.fields()),
            Body::Newtype { inner, .. } | Body::Converted { wire: inner, .. } => {
                self.flatten(owner, field, name, inner)
            }
            Body::Enum(variants) => {
                // Lowered by itself too, which is where shadowed variants are found.
                self.def(shape, named, Vec::new());
                variants
                    .iter()
                    .flat_map(|variant| self.variant_objects(named, variant))
                    .collect()
            }
        };
        self.flattening.pop();
        let sensitive = field
            .constraints
            .iter()
            .any(|constraint| matches!(constraint, Constraint::Sensitive));
        self.contract.has_sensitive |= sensitive;
        for object in &mut merged {
            object.docs = join_docs(field.docs, &join_docs(named.docs, &object.docs));
            object.deny_unknown |= named.options.deny_unknown_fields;
            object
                .props
                .iter_mut()
                .for_each(|prop| prop.node.sensitive |= sensitive);
        }
        merged
    }

    pub(super) fn cannot_flatten(&mut self, owner: &Named, part: &str) -> Vec<Merged> {
        self.flaw(format!(
            "`{part}` of `{}` cannot be merged into an object; make it a named field",
            owner.name
        ));
        vec![Merged::default()]
    }
}
