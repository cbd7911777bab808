//! The mistakes that span attributes. Those that depend on a field's real type are left to const assertions.

use std::collections::HashSet;

use quote::ToTokens;
use syn::Type;

use crate::model::{Body, Field, Model, Payload, Style, Tagging, Variant};
use crate::sink::Sink;

pub fn model(model: &Model<'_>, sink: &mut Sink) {
    tool_name(model, sink);
    for field in model.fields() {
        wire_is_known(field, sink);
    }
    match &model.body {
        Body::Struct(payload) => distinct_fields(payload, sink),
        Body::Enum { variants, .. } if variants.is_empty() => {
            sink.error(&model.input.ident, "this enum has no variant that a model could write; add one")
        }
        Body::Enum { variants, .. } => {
            for variant in variants {
                distinct_fields(&variant.payload, sink);
            }
            distinct_variants(variants, model.deny_unknown_fields, sink);
        }
        _ => {}
    }
}

pub fn same_type(a: &Type, b: &Type) -> bool {
    a.to_token_stream().to_string() == b.to_token_stream().to_string()
}

fn tool_name(model: &Model<'_>, sink: &mut Sink) {
    let Some(literal) = &model.attrs.tool_name else { return };
    let name = literal.value();
    let valid = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.len() <= 64
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if !valid {
        sink.error(
            literal,
            "a tool's name is 1 to 64 ASCII letters, digits, `_` or `-`, starting with a letter or `_`",
        );
    }
}

fn wire_is_known(field: &Field<'_>, sink: &mut Sink) {
    if let (Some(function), None) = (&field.deserialize_with, &field.attrs.wire) {
        sink.error(function, "say what this function reads with `#[llm(wire = Type)]` on the field");
    }
}

fn distinct_fields(payload: &Payload<'_>, sink: &mut Sink) {
    let mut seen = HashSet::new();
    for field in &payload.fields {
        if !field.flatten && !seen.insert(&field.name) {
            let message = format!("another field is also named `{}` on the wire; rename one", field.name);
            sink.error(&field.member, message);
        }
    }
}

fn distinct_variants(variants: &[Variant<'_>], closed: bool, sink: &mut Sink) {
    for (position, later) in variants.iter().enumerate() {
        let hides = |earlier: &&Variant<'_>| match (&earlier.tagging, &later.tagging) {
            (Tagging::Untagged, Tagging::Untagged) => shadows(&earlier.payload, &later.payload, closed),
            (_, Tagging::Untagged) => false,
            _ => earlier.name == later.name,
        };
        if let Some(earlier) = variants[..position].iter().find(hides) {
            let fix =
                if later.tagging == Tagging::Untagged { "reorder them or add a tag" } else { "rename one" };
            sink.error(
                &later.ident,
                format!("serde reads this variant as the earlier `{}`; {fix}", earlier.ident),
            );
        }
    }
}

/// What the syntax alone shows. The runtime compares the real types.
fn shadows(earlier: &Payload<'_>, later: &Payload<'_>, closed: bool) -> bool {
    let alike = |a: &Field<'_>, b: &Field<'_>| {
        a.name == b.name && a.deserialize_with.is_none() && same_type(&a.original.ty, &b.original.ty)
    };
    let same_count = earlier.fields.len() == later.fields.len();
    earlier.style == later.style
        && (same_count || (earlier.style == Style::Fields && !closed))
        && earlier.fields.iter().all(|ours| later.fields.iter().any(|theirs| alike(ours, theirs)))
}
