//! Merges flattened fields into the objects that hold them.
//!
//! This is a step of lowering, which turns a Rust type's shape into the nodes that describe its
//! JSON. A wire name is a name in that JSON.

use super::{Lowering, Pending, add_constraints, is_sensitive};
use crate::contract::{Alternative, Prop, Role, join_docs};
use crate::shape::{Body, Field, Kind, Named, Payload, Shape};

/// The limit on the objects that one type can flatten into. Flattened enums give one for each
/// combination of their variants: two enums of three variants give nine.
const MAX_COMBINATIONS: usize = 1000;

/// One of the objects that a type can be once its flattened fields are merged in.
#[derive(Clone, Default)]
pub(super) struct Merged {
    pub(super) props: Vec<Prop>,
    /// The fields with `#[llm(skip)]`.
    pub(super) skipped: Vec<&'static Field>,
    pub(super) docs: String,
    /// True if any other property is an error.
    pub(super) deny_unknown: bool,
    /// True if the object comes from an untagged variant.
    pub(super) is_untagged: bool,
}

/// A field whose members join those of the type that it is in.
#[derive(Clone, Copy)]
struct Flattened {
    owner: &'static Named,
    field: &'static Field,
    /// The wire name of the property that carries the entries, if the field is a map.
    name: &'static str,
}

impl Merged {
    pub(super) fn of(props: Vec<Prop>) -> Self {
        Self {
            props,
            ..Self::default()
        }
    }

    /// Returns this object with the properties of `part`, which comes from a flattened field,
    /// appended.
    fn followed_by(&self, part: &Self) -> Self {
        Self {
            props: [&self.props[..], &part.props].concat(),
            skipped: [&self.skipped[..], &part.skipped].concat(),
            docs: join_docs(&self.docs, &part.docs),
            // serde ignores `deny_unknown_fields` on a flattened field.
            deny_unknown: false,
            is_untagged: self.is_untagged || part.is_untagged,
        }
    }
}

/// Notes in each property of the `objects` which of them it is in, as they are the forms of `field`.
fn alternatives_of(
    field: &'static Field,
    is_option: bool,
    mut objects: Vec<Merged>,
) -> Vec<Merged> {
    for (index, object) in objects.iter_mut().enumerate() {
        for prop in &mut object.props {
            let inner = prop.alternative;
            prop.alternative = Some(Alternative {
                field,
                index,
                is_option,
                has_inner_option: inner
                    .is_some_and(|inner| inner.is_option || inner.has_inner_option),
            });
        }
    }
    objects
}

impl Lowering {
    /// Returns the objects that `fields` can form, with the flattened ones merged in.
    pub(super) fn merge_fields(
        &mut self,
        owner: &'static Named,
        fields: &'static [Field],
    ) -> Vec<Merged> {
        let mut merged = vec![Merged::default()];
        for field in fields {
            if field.options.skip {
                self.check_skipped(owner, field);
                for object in &mut merged {
                    object.skipped.push(field);
                }
                continue;
            }

            if !field.options.flatten {
                let prop = self.lower_prop(field);
                for object in &mut merged {
                    object.props.push(prop.clone());
                }
                continue;
            }

            // The field can be one of several objects, and each combines with every object so far.
            let mut parts = self.flatten_field(owner, field, field.name);
            for prop in parts.iter_mut().flat_map(|part| &mut part.props) {
                prop.is_flattened = true;
            }
            if merged.len() * parts.len() > MAX_COMBINATIONS {
                self.report_error(format!(
                    "`{}` flattens into over {MAX_COMBINATIONS} variants; unflatten `{}`",
                    owner.name, field.name
                ));
                break;
            }
            merged = merged
                .iter()
                .flat_map(|head| parts.iter().map(|part| head.followed_by(part)))
                .collect();
        }
        merged
    }

    /// Returns the objects that a field's type can be when its members join those of `owner`. If it
    /// is a map, `name` is the wire name of the property that carries its entries.
    pub(super) fn flatten_field(
        &mut self,
        owner: &'static Named,
        field: &'static Field,
        name: &'static str,
    ) -> Vec<Merged> {
        let mut applied = Vec::new();
        add_constraints(&mut applied, field.constraints, true);
        self.flatten(Flattened { owner, field, name }, (field.shape)(), applied)
    }

    /// Flattens `shape`, with the constraints of the field and of any newtypes around the shape.
    fn flatten(
        &mut self,
        flattened: Flattened,
        shape: &'static Shape,
        applied: Vec<Pending>,
    ) -> Vec<Merged> {
        let Flattened { owner, field, name } = flattened;
        match &shape.0 {
            Kind::Unit => vec![Merged::default()],
            Kind::Option(inner) => {
                let mut merged = self.flatten(flattened, inner, applied);
                // The empty object stands for `None`.
                merged.push(Merged::default());
                alternatives_of(field, true, merged)
            }
            Kind::Map { .. } => {
                let node = self.lower_shape(shape, applied).with_docs(field.docs);
                vec![Merged::of(vec![Prop {
                    role: Role::FlattenedMap,
                    ..Prop::new(name, node)
                }])]
            }
            Kind::Named(named) if !self.flattening.contains(&(named.id)()) => {
                self.flatten_named(flattened, shape, named, applied)
            }
            _ => self.cannot_flatten(owner, name),
        }
    }

    /// Does the work of [`Self::flatten`] for a struct or an enum.
    fn flatten_named(
        &mut self,
        flattened: Flattened,
        shape: &'static Shape,
        named: &'static Named,
        mut applied: Vec<Pending>,
    ) -> Vec<Merged> {
        let Flattened { owner, field, name } = flattened;
        let sensitive = is_sensitive(&applied);
        self.contract.has_rules |= named.options.has_rules;

        self.note_unstored_field(named, false);

        self.flattening.push((named.id)());
        let mut merged = match &named.body {
            Body::Struct(Payload::Tuple(_)) => self.cannot_flatten(owner, name),
            Body::Struct(payload) => self.merge_fields(named, payload.fields()),
            Body::Newtype { inner, field: own } => {
                add_constraints(&mut applied, own.constraints, true);
                self.flatten(flattened, inner, applied)
            }
            // A flattened type has no node of its own, so the wire type's rules do not run. serde
            // still runs the conversion.
            Body::Converted { wire, .. } => self.flatten(flattened, wire, applied),
            Body::Enum(variants) => {
                // The enum is lowered by itself too, because that finds its overlapping untagged
                // variants.
                self.lower_named(shape, named, Vec::new());
                let objects = variants
                    .iter()
                    .flat_map(|variant| self.variant_objects(named, variant));
                alternatives_of(field, false, objects.collect())
            }
        };
        self.flattening.pop();

        self.contract.has_sensitive |= sensitive;
        for object in &mut merged {
            object.docs = join_docs(field.docs, &join_docs(named.docs, &object.docs));
            object.deny_unknown |= named.options.deny_unknown_fields;
            for prop in &mut object.props {
                prop.node.sensitive |= sensitive;
            }
        }
        merged
    }

    /// Records that the field or variant named `part` cannot be flattened, and returns an empty
    /// object so that lowering can continue.
    pub(super) fn cannot_flatten(&mut self, owner: &Named, part: &str) -> Vec<Merged> {
        self.report_error(format!(
            "`{part}` of `{}` cannot be merged into an object; make it a named field",
            owner.name
        ));
        vec![Merged::default()]
    }
}
