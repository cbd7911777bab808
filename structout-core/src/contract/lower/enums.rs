//! Lowers an enum to the nodes that describe its JSON, in each of serde's four representations.

use super::flatten::Merged;
use super::{Lowering, union};
use crate::contract::{Choice, Form, Node, Prop, Role, join_docs};
use crate::shape::{Named, Payload, Tagging, Variant};

/// The property that carries the entries of a map which is a variant's whole content.
const ENTRIES: &str = "entries";

impl Lowering {
    /// Lowers an enum to a union. Its externally tagged unit variants become one choice of strings.
    pub(super) fn lower_enum(
        &mut self,
        owner: &'static Named,
        variants: &'static [Variant],
    ) -> Node {
        let mut choices = Vec::new();
        let mut nodes = Vec::new();
        let mut untagged = Vec::new();
        for variant in variants {
            match (variant.tagging, variant.payload) {
                (Tagging::External, Payload::Unit) => choices.push(choice(variant, variant.docs)),
                (Tagging::Untagged, payload) => {
                    let mut node = self.lower_payload(owner, payload).with_docs(variant.docs);
                    node.is_untagged = true;
                    untagged.push((variant, node.clone()));
                    nodes.push(node);
                }
                _ => {
                    let merged = self.variant_objects(owner, variant);
                    nodes.push(self.lower_objects(owner, merged));
                }
            }
        }

        if !choices.is_empty() {
            nodes.insert(0, Form::Choice(choices).into());
        }
        self.deferred.untagged.push((owner.name, untagged));
        union(nodes)
    }

    /// Returns the objects that one variant can be, with its tag if it has one.
    pub(super) fn variant_objects(
        &mut self,
        owner: &'static Named,
        variant: &'static Variant,
    ) -> Vec<Merged> {
        let single = |props| vec![Merged::of(props)];
        let mut merged = match (variant.tagging, variant.payload) {
            (Tagging::External, payload) => single(vec![Prop {
                aliases: variant.aliases,
                role: Role::Variant,
                ..Prop::new(variant.name, self.lower_payload(owner, payload))
            }]),
            (Tagging::Adjacent { .. }, Payload::Unit) => single(Vec::new()),
            (Tagging::Adjacent { content, .. }, payload) => {
                single(vec![Prop::new(content, self.lower_payload(owner, payload))])
            }
            // The remaining arms are for internally tagged and untagged variants.
            (_, Payload::Newtype(field)) => self.flatten_field(owner, field, ENTRIES),
            (_, Payload::Tuple(_)) => self.cannot_flatten(owner, variant.name),
            (_, payload) => self.merge_fields(owner, payload.fields()),
        };

        for object in &mut merged {
            if let Tagging::Internal { tag: name } | Tagging::Adjacent { tag: name, .. } =
                variant.tagging
            {
                object.props.insert(0, Prop::tag(name, choice(variant, "")));
            }
            object.is_untagged |= matches!(variant.tagging, Tagging::Untagged);
            object.docs = join_docs(variant.docs, &object.docs);
        }
        merged
    }
}

/// Returns the variant's name as an option with this description.
fn choice(variant: &Variant, docs: &'static str) -> Choice {
    Choice {
        name: variant.name.into(),
        aliases: variant.aliases,
        docs: docs.into(),
        is_catch_all: variant.is_catch_all,
    }
}
