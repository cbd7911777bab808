//! Builds a [`Model`], the description of the annotated type, with `serde_derive_internals`, so
//! that renames, tags and defaults mean what they mean to serde. No other file uses that crate.

use proc_macro2::Span;
use quote::ToTokens;
use serde_derive_internals::attr::{Default as SerdeDefault, TagType};
use serde_derive_internals::{Ctxt, Derive, ast};
use syn::ext::IdentExt;
use syn::{Attribute, DeriveInput, Expr, Ident, Type, parse_quote};

use super::{Body, Field, Model, Payload, Style, Tagging, Variant, known_wires};
use crate::attr::{self, FieldAttrs, TypeAttrs, VariantAttrs};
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
            unread_fields: Vec::new(),
            unwritten_field: None,
        };
        if let Some(container) = container {
            let name = &container.attrs.name().deserialize_name().value;
            model.name = name.trim_start_matches("r#").to_owned();
            model.deny_unknown_fields =
                container.attrs.deny_unknown_fields() || model.attrs.denies_unknown_fields;
            model.uses_validator = attr::uses_validator(
                &input.attrs,
                container
                    .data
                    .all_fields()
                    .map(|field| &field.original.attrs[..]),
            );
            model.body = read_body(&container, &mut model.attrs, sink);
            if !matches!(model.body, Body::Converted { .. }) {
                model.find_unstored_fields(&container);
            }
        }
        model
    }

    /// Finds the fields whose values do not survive being written as JSON and read back.
    fn find_unstored_fields(&mut self, container: &ast::Container<'_>) {
        let is_marker = |ty: &Type| ty.to_token_stream().to_string().contains("PhantomData");
        for field in container.data.all_fields() {
            let name = field.attrs.name();
            let is_renamed = name.serialize_name().value != name.deserialize_name().value;
            if field.attrs.skip_deserializing() {
                if !is_marker(field.ty) {
                    self.unread_fields.push(field.member.clone());
                }
            } else if field.attrs.skip_serializing() || is_renamed {
                self.unwritten_field = Some(field.member.clone());
            }
        }
    }
}

/// Reads a type's fields or variants, or the type that it is converted from.
fn read_body<'a>(container: &ast::Container<'a>, own: &mut TypeAttrs, sink: &mut Sink) -> Body<'a> {
    let attrs = &container.attrs;
    let source = attrs.type_from().or(attrs.type_try_from());
    if let Some(wire) = own.value.wire.clone().or(source.cloned()) {
        for field in container.data.all_fields() {
            reject_llm_attrs(
                &field.original.attrs,
                "the model writes the `from` or `wire` type, not these fields; move this to the type",
                sink,
            );
        }
        if let (ast::Data::Enum(variants), None) = (&container.data, source) {
            describe_variants(variants, own, sink);
        }
        return Body::Converted {
            reversible: attrs.type_into().is_some_and(|into| same_type(into, &wire)),
            wire: Box::new(wire),
        };
    }

    match &container.data {
        ast::Data::Struct(style, fields) => {
            let default = default_expr(attrs.default(), &parse_quote!(Self));
            let mut payload = read_payload(*style, fields, default.as_ref(), sink);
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
            let variants: Vec<_> = all
                .iter()
                .filter_map(|original| read_variant(original, attrs.tag(), sink))
                .collect();
            Body::Enum {
                has_skipped: variants.len() < all.len(),
                variants,
            }
        }
    }
}

/// Adds the variants' numbers and descriptions to that of an enum with `wire`, whose schema has no
/// other place for them.
fn describe_variants(variants: &[ast::Variant<'_>], own: &mut TypeAttrs, sink: &mut Sink) {
    for variant in variants {
        let name = &variant.ident;
        let docs = VariantAttrs::read(&variant.original.attrs, sink).docs;
        let docs = docs.literal().unwrap_or_default();
        let line = match &variant.original.discriminant {
            Some((_, number)) => format!("{} is {name}. {docs}", number.to_token_stream()),
            None if docs.is_empty() => continue,
            None => format!("{name}: {docs}"),
        };
        own.value.docs.push_str(line.trim_end());
    }
}

/// Returns the expression for a default of type `ty`, if there is one.
fn default_expr(default: &SerdeDefault, ty: &Type) -> Option<Expr> {
    match default {
        SerdeDefault::None => None,
        SerdeDefault::Default => Some(parse_quote!(<#ty as ::core::default::Default>::default())),
        SerdeDefault::Path(function) => Some(parse_quote!(#function())),
    }
}

/// Reports each `#[llm(..)]` among `attrs`, for a field on which it would have no effect.
fn reject_llm_attrs(attrs: &[Attribute], message: &str, sink: &mut Sink) {
    for attr in attrs.iter().filter(|attr| attr.path().is_ident("llm")) {
        sink.error(attr, message);
    }
}

/// Reads a variant, with the tagging that it gets from its enum's `tag` or from its own attributes.
/// Returns `None` if the variant is skipped.
fn read_variant<'a>(
    variant: &ast::Variant<'a>,
    tag: &TagType,
    sink: &mut Sink,
) -> Option<Variant<'a>> {
    let attrs = VariantAttrs::read(&variant.original.attrs, sink);
    if attrs.is_skipped && (variant.attrs.untagged() || matches!(tag, TagType::None)) {
        let message =
            "serde could still read a reply as an untagged variant, so it cannot be skipped";
        sink.error(&variant.ident, message);
    }
    if attrs.is_skipped || variant.attrs.skip_deserializing() {
        return None;
    }
    if let Some(function) = variant.attrs.deserialize_with() {
        let message = "a variant's own deserializer has no known wire form; \
                       put it on the field, with `#[llm(wire = Type)]`";
        sink.error(function, message);
    }

    let name = variant.attrs.name().deserialize_name().value.clone();
    Some(Variant {
        ident: variant.ident.clone(),
        is_catch_all: variant.attrs.other(),
        aliases: other_names(
            variant.attrs.aliases().iter().map(|alias| &alias.value),
            &name,
        ),
        name,
        docs: attrs.docs,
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
        payload: read_payload(variant.style, &variant.fields, None, sink),
    })
}

/// Returns the aliases without the name itself, which serde counts among them.
fn other_names<'a>(aliases: impl Iterator<Item = &'a String>, name: &str) -> Vec<String> {
    aliases.filter(|alias| *alias != name).cloned().collect()
}

/// Reads the fields that serde does not skip. `owner_default` is the expression for their struct's
/// default, if it has one.
fn read_payload<'a>(
    style: ast::Style,
    all: &[ast::Field<'a>],
    owner_default: Option<&Expr>,
    sink: &mut Sink,
) -> Payload<'a> {
    let mut fields = Vec::new();
    let mut skipped = Vec::new();
    for original in all {
        if original.attrs.skip_deserializing() {
            reject_llm_attrs(
                &original.original.attrs,
                "serde skips this field, so the model never writes it; remove this attribute",
                sink,
            );
            continue;
        }

        let field = read_field(original, owner_default, sink);
        if field.attrs.skip.is_none() {
            fields.push(field);
        } else if matches!(style, ast::Style::Struct) && !original.attrs.transparent() {
            skipped.push(field);
        } else {
            sink.error(
                original.ty,
                "`skip` needs a named field, in a type that is not `transparent`",
            );
        }
    }

    let style = match style {
        ast::Style::Struct => Style::Fields,
        ast::Style::Tuple => Style::Tuple,
        ast::Style::Newtype if !fields.is_empty() => Style::Newtype,
        // A newtype whose only field is skipped has nothing to read.
        ast::Style::Newtype | ast::Style::Unit => Style::Unit,
    };
    Payload {
        style,
        fields,
        skipped,
    }
}

fn read_field<'a>(
    field: &ast::Field<'a>,
    owner_default: Option<&Expr>,
    sink: &mut Sink,
) -> Field<'a> {
    let mut attrs = FieldAttrs::read(&field.original.attrs, sink);
    let function = field.attrs.deserialize_with();
    if attrs.value.wire.is_none()
        && let Some(known) = function.and_then(|function| known_wires::of(function, field.ty))
    {
        attrs.value.wire = Some(known.ty);
        attrs.value.docs.push_str(known.note);
        attrs.validator_codes.clear();
    }

    let member = &field.member;
    let inherited = owner_default.map(|owner| parse_quote!(#owner.#member));
    let name = field.attrs.name().deserialize_name().value.clone();
    Field {
        original: field.original,
        member: member.clone(),
        aliases: other_names(
            field.attrs.aliases().iter().map(|alias| &alias.value),
            &name,
        ),
        name,
        default: default_expr(field.attrs.default(), field.ty).or(inherited),
        default_of_type: matches!(field.attrs.default(), SerdeDefault::Default),
        flatten: field.attrs.flatten(),
        deserialize_with: function.cloned(),
        serialize_with: field.attrs.serialize_with().cloned(),
        bounds: field.attrs.de_bound().unwrap_or_default().to_vec(),
        attrs,
    }
}
