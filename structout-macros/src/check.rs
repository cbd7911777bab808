//! The mistakes that span attributes. Those that depend on a field's real type are left to const assertions.

use std::collections::HashSet;

use quote::{ToTokens, quote_spanned};
use syn::{GenericArgument, PathArguments, Type, TypeReference};

use crate::model::{Body, Field, Model, Payload, Style, Tagging, Variant};
use crate::sink::Sink;

pub fn model(model: &Model<'_>, sink: &mut Sink) {
    tool_name(model, sink);
    if let Some(partial) = &model.attrs.partial
        && !model.is_plain_record()
        && !matches!(model.body, Body::Broken)
    {
        let message = "`partial` goes on a struct with named fields and no generics; \
                       any other type appears in a stream when it is whole";
        sink.error(quote_spanned!(partial.span=> partial), message);
    }
    for field in model.fields() {
        wire_is_known(field, sink);
    }
    match &model.body {
        Body::Struct(payload) => distinct_fields(payload, sink),
        Body::Enum { variants, .. } if variants.is_empty() => sink.error(
            &model.input.ident,
            "this enum has no variant that a model could write; add one",
        ),
        Body::Enum { variants, .. } => {
            for variant in variants {
                distinct_fields(&variant.payload, sink);
            }
            distinct_variants(variants, model.deny_unknown_fields, sink);
        }
        _ => {}
    }
}

/// Reports each field that borrows, which no reply outlives, and says whether there was any.
pub fn borrows(model: &Model<'_>, sink: &mut Sink) -> bool {
    let mut references = Vec::new();
    for field in model
        .fields()
        .into_iter()
        .filter(|field| field.deserialize_with.is_none())
    {
        references_in(field.wire_type(), &mut references);
    }
    for reference in &references {
        let owned = match &*reference.elem {
            Type::Path(path) if path.path.is_ident("str") => "`String`",
            Type::Slice(_) => "a `Vec`",
            _ => "the type itself",
        };
        sink.error(
            reference,
            format!("a model's answer owns its data; use {owned}"),
        );
    }
    !references.is_empty()
}

fn references_in<'a>(ty: &'a Type, found: &mut Vec<&'a TypeReference>) {
    match ty {
        Type::Reference(reference) => found.push(reference),
        Type::Array(array) => references_in(&array.elem, found),
        Type::Group(group) => references_in(&group.elem, found),
        Type::Tuple(tuple) => tuple
            .elems
            .iter()
            .for_each(|member| references_in(member, found)),
        // Any other type may only be marked with one, as `PhantomData` is.
        Type::Path(path) => {
            let holders = [
                "Option", "Vec", "Box", "HashMap", "HashSet", "BTreeMap", "BTreeSet",
            ];
            let Some(last) = path.path.segments.last() else {
                return;
            };
            let PathArguments::AngleBracketed(arguments) = &last.arguments else {
                return;
            };
            for argument in arguments
                .args
                .iter()
                .filter(|_| holders.iter().any(|name| last.ident == name))
            {
                if let GenericArgument::Type(inner) = argument {
                    references_in(inner, found);
                }
            }
        }
        _ => {}
    }
}

pub fn same_type(a: &Type, b: &Type) -> bool {
    a.to_token_stream().to_string() == b.to_token_stream().to_string()
}

fn tool_name(model: &Model<'_>, sink: &mut Sink) {
    let Some(literal) = &model.attrs.tool_name else {
        return;
    };
    let name = literal.value();
    let valid = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.len() <= 64
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if !valid {
        sink.error(
            literal,
            "a tool's name is 1 to 64 ASCII letters, digits, `_` or `-`, starting with a letter or `_`",
        );
    }
}

fn wire_is_known(field: &Field<'_>, sink: &mut Sink) {
    if let (Some(function), None) = (&field.deserialize_with, &field.attrs.wire) {
        sink.error(
            function,
            "say what this function reads with `#[llm(wire = Type)]` on the field",
        );
    }
}

fn distinct_fields(payload: &Payload<'_>, sink: &mut Sink) {
    let mut seen = HashSet::new();
    for field in &payload.fields {
        if !field.flatten && !seen.insert(&field.name) {
            let message = format!(
                "another field is also named `{}` on the wire; rename one",
                field.name
            );
            sink.error(&field.member, message);
        }
    }
}

fn distinct_variants(variants: &[Variant<'_>], closed: bool, sink: &mut Sink) {
    for (position, later) in variants.iter().enumerate() {
        let hides = |earlier: &&Variant<'_>| match (&earlier.tagging, &later.tagging) {
            (Tagging::Untagged, Tagging::Untagged) => {
                shadows(&earlier.payload, &later.payload, closed)
            }
            (_, Tagging::Untagged) => false,
            _ => earlier.name == later.name,
        };
        if let Some(earlier) = variants[..position].iter().find(hides) {
            let fix = if later.tagging == Tagging::Untagged {
                "reorder them or add a tag"
            } else {
                "rename one"
            };
            sink.error(
                &later.ident,
                format!(
                    "serde reads this variant as the earlier `{}`; {fix}",
                    earlier.ident
                ),
            );
        }
    }
}

/// What the syntax alone shows. The runtime compares the real types.
fn shadows(earlier: &Payload<'_>, later: &Payload<'_>, closed: bool) -> bool {
    let alike = |a: &Field<'_>, b: &Field<'_>| {
        a.name == b.name
            && a.deserialize_with.is_none()
            && same_type(&a.original.ty, &b.original.ty)
    };
    let same_count = earlier.fields.len() == later.fields.len();
    earlier.style == later.style
        && (same_count || (earlier.style == Style::Fields && !closed))
        && earlier
            .fields
            .iter()
            .all(|ours| later.fields.iter().any(|theirs| alike(ours, theirs)))
}
