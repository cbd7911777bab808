//! Builds a [`Model`], the description of the annotated type, with `serde_derive_internals`, so
//! that renames, tags and defaults mean what they mean to serde. No other file uses that crate.

use proc_macro2::Span;
use serde_derive_internals::attr::{Default as SerdeDefault, TagType};
use serde_derive_internals::{Ctxt, Derive, ast};
use syn::ext::IdentExt;
use syn::{Attribute, DeriveInput, Ident};

use super::{Body, Field, Model, Payload, Style, Tagging, Variant};
use crate::attr::{self, FieldAttrs, TypeAttrs};
use crate::check::same_type;
use crate::sink::Sink;

impl<'a> Model<'a> {
    /// Reads a type's definition. If serde would reject it, the body is left as `Broken`.
    pub fn read(input: &'a DeriveInput, sink: &mut Sink) -> Self {
        let attrs = TypeAttrs::read(&input.attrs, sink);
        let context = Ctxt::new();
        let container = ast::Container::from_ast(
            &context,
            input,
            Derive::Deserialize,
            &Ident::new("__private", Span::call_site()),
        );
        // serde's own derive reports these errors.
        let container = context.check().ok().and(container);

        let mut model = Self {
            input,
            runtime: attrs.runtime.clone().unwrap_or_else(attr::default_runtime),
            attrs,
            name: input.ident.unraw().to_string(),
            deny_unknown_fields: false,
            uses_validator: false,
            body: Body::Broken,
        };
        if let Some(container) = container {
            let name = &container.attrs.name().deserialize_name().value;
            model.name = name.trim_start_matches("r#").to_owned();
            model.deny_unknown_fields = container.attrs.deny_unknown_fields();
            model.uses_validator = attr::uses_validator(
                &input.attrs,
                container
                    .data
                    .all_fields()
                    .map(|field| &field.original.attrs[..]),
            );
            model.body = read_body(&container, sink);
        }
        model
    }
}

/// Reads a type's fields or variants, or the type that it is converted from.
fn read_body<'a>(container: &ast::Container<'a>, sink: &mut Sink) -> Body<'a> {
    let attrs = &container.attrs;
    if let Some(wire) = attrs.type_from().or(attrs.type_try_from()) {
        for field in container.data.all_fields() {
            reject_llm_attrs(
                &field.original.attrs,
                "the model writes the `from` type, not these fields; move this to that type",
                sink,
            );
        }
        return Body::Converted {
            wire: Box::new(wire.clone()),
            reversible: attrs.type_into().is_some_and(|into| same_type(into, wire)),
        };
    }

    match &container.data {
        ast::Data::Struct(style, fields) => {
            let has_default = !attrs.default().is_none();
            let mut payload = read_payload(*style, fields, has_default, sink);
            if attrs.transparent() {
                payload.fields.retain(|kept| {
                    fields
                        .iter()
                        .any(|field| field.member == kept.member && field.attrs.transparent())
                });
            }
            let is_newtype = attrs.transparent() || payload.style == Style::Newtype;
            match payload.fields.pop_if(|_| is_newtype) {
                Some(field) => Body::Newtype(Box::new(field)),
                None => Body::Struct(payload),
            }
        }
        ast::Data::Enum(all) => {
            let read = all
                .iter()
                .filter(|variant| !variant.attrs.skip_deserializing());
            let variants: Vec<_> = read
                .map(|original| read_variant(original, attrs.tag(), sink))
                .collect();
            Body::Enum {
                has_skipped: variants.len() < all.len(),
                variants,
            }
        }
    }
}

/// Reports each `#[llm(..)]` among `attrs`, for a field on which it would have no effect.
fn reject_llm_attrs(attrs: &[Attribute], message: &str, sink: &mut Sink) {
    for attr in attrs.iter().filter(|attr| attr.path().is_ident("llm")) {
        sink.error(attr, message);
    }
}

/// Reads a variant, with the tagging that it gets from its enum's `tag` or from its own attributes.
fn read_variant<'a>(variant: &ast::Variant<'a>, tag: &TagType, sink: &mut Sink) -> Variant<'a> {
    if let Some(function) = variant.attrs.deserialize_with() {
        let message = "a variant's own deserializer has no known wire form; \
                       put it on the field, with `#[llm(wire = Type)]`";
        sink.error(function, message);
    }

    let name = variant.attrs.name().deserialize_name().value.clone();
    Variant {
        ident: variant.ident.clone(),
        is_catch_all: variant.attrs.other(),
        aliases: other_names(
            variant.attrs.aliases().iter().map(|alias| &alias.value),
            &name,
        ),
        name,
        docs: attr::variant_docs(&variant.original.attrs, sink),
        tagging: match tag {
            _ if variant.attrs.untagged() => Tagging::Untagged,
            TagType::None => Tagging::Untagged,
            TagType::External => Tagging::External,
            TagType::Internal { tag } => Tagging::Internal { tag: tag.clone() },
            TagType::Adjacent { tag, content } => Tagging::Adjacent {
                tag: tag.clone(),
                content: content.clone(),
            },
        },
        payload: read_payload(variant.style, &variant.fields, false, sink),
    }
}

/// Returns the aliases without the name itself, which serde counts among them.
fn other_names<'a>(aliases: impl Iterator<Item = &'a String>, name: &str) -> Vec<String> {
    aliases.filter(|alias| *alias != name).cloned().collect()
}

/// Reads the fields that serde does not skip. `owner_has_default` is true if their struct has
/// `#[serde(default)]`.
fn read_payload<'a>(
    style: ast::Style,
    all: &[ast::Field<'a>],
    owner_has_default: bool,
    sink: &mut Sink,
) -> Payload<'a> {
    let mut fields = Vec::new();
    for field in all {
        if field.attrs.skip_deserializing() {
            reject_llm_attrs(
                &field.original.attrs,
                "serde skips this field, so the model never writes it; remove this attribute",
                sink,
            );
            continue;
        }

        let name = field.attrs.name().deserialize_name().value.clone();
        fields.push(Field {
            original: field.original,
            member: field.member.clone(),
            aliases: other_names(
                field.attrs.aliases().iter().map(|alias| &alias.value),
                &name,
            ),
            name,
            default: owner_has_default || !field.attrs.default().is_none(),
            default_of_type: matches!(field.attrs.default(), SerdeDefault::Default),
            flatten: field.attrs.flatten(),
            deserialize_with: field.attrs.deserialize_with().cloned(),
            bounds: field.attrs.de_bound().unwrap_or_default().to_vec(),
            attrs: FieldAttrs::read(&field.original.attrs, sink),
        });
    }

    let style = match style {
        ast::Style::Struct => Style::Fields,
        ast::Style::Tuple => Style::Tuple,
        ast::Style::Newtype if !fields.is_empty() => Style::Newtype,
        // A newtype whose only field is skipped has nothing to read.
        ast::Style::Newtype | ast::Style::Unit => Style::Unit,
    };
    Payload { style, fields }
}
