//! Finds the errors in a [`Model`], the parsed definition of the annotated type, that involve more
//! than one attribute. Those that depend on a field's real type are left to the const assertions in
//! `expand/assertions.rs`.

use std::collections::HashSet;

use quote::{ToTokens, quote_spanned};
use syn::{Data, GenericArgument, PathArguments, Type, TypeReference};

use crate::model::{Body, Field, Model, Payload, Style, Tagging, Variant};
use crate::sink::Sink;

/// The maximum length of a tool's name that providers accept.
const MAX_TOOL_NAME_LENGTH: usize = 64;

/// Reports the errors in a type's options, fields and variants.
pub fn check_model(model: &Model<'_>, sink: &mut Sink) {
    check_tool_name(model, sink);
    check_partial(model, sink);
    check_type_options(model, sink);

    for field in model.fields() {
        check_wire_type(field, sink);
    }

    match &model.body {
        Body::Struct(payload) => check_field_names(payload, sink),
        Body::Enum { variants, .. } if variants.is_empty() => sink.error(
            &model.input.ident,
            "this enum has no variant that a model could write; add one",
        ),
        Body::Enum { variants, .. } => {
            for variant in variants {
                check_field_names(&variant.payload, sink);
            }
            check_variants(variants, model.deny_unknown_fields, sink);
        }
        _ => {}
    }
}

/// Reports each field that borrows, since a value must outlive the reply that it came from. Returns
/// true if there was any.
pub fn report_borrows(model: &Model<'_>, sink: &mut Sink) -> bool {
    let mut references = Vec::new();
    for field in model
        .fields()
        .into_iter()
        .filter(|field| field.deserialize_with.is_none())
    {
        collect_references(field.wire_type(), &mut references);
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

/// Collects the references that a value of `ty` certainly holds.
fn collect_references<'a>(ty: &'a Type, found: &mut Vec<&'a TypeReference>) {
    match ty {
        Type::Reference(reference) => found.push(reference),
        Type::Array(array) => collect_references(&array.elem, found),
        Type::Group(group) => collect_references(&group.elem, found),
        Type::Tuple(tuple) => tuple
            .elems
            .iter()
            .for_each(|member| collect_references(member, found)),
        // Only known containers are entered, because another type may use a reference as a mere
        // marker, as `PhantomData` does.
        Type::Path(path) => {
            let containers = [
                "Option", "Vec", "Box", "HashMap", "HashSet", "BTreeMap", "BTreeSet",
            ];
            let Some(last) = path.path.segments.last() else {
                return;
            };
            let PathArguments::AngleBracketed(arguments) = &last.arguments else {
                return;
            };
            if !containers.iter().any(|name| last.ident == name) {
                return;
            }
            for argument in &arguments.args {
                if let GenericArgument::Type(inner) = argument {
                    collect_references(inner, found);
                }
            }
        }
        _ => {}
    }
}

/// Returns true if two types are written with the same tokens.
pub fn same_type(a: &Type, b: &Type) -> bool {
    a.to_token_stream().to_string() == b.to_token_stream().to_string()
}

/// Reports `partial` on a type for which no partial form can be written.
fn check_partial(model: &Model<'_>, sink: &mut Sink) {
    if let Some(partial) = &model.attrs.partial
        && !model.can_be_partial()
        && !matches!(model.body, Body::Broken)
    {
        let message = "`partial` goes on a struct with named fields, or an enum with no skipped \
                       variant; any other type appears in a stream when it is whole";
        sink.error(quote_spanned!(partial.span=> partial), message);
    }
}

/// Reports constraints on a type that has fields for them, and an enum that is read from a string or a
/// number without saying which.
fn check_type_options(model: &Model<'_>, sink: &mut Sink) {
    let own = &model.attrs.value;
    if !matches!(model.body, Body::Converted { .. } | Body::Broken) {
        for constraint in &own.constraints {
            let message = "this goes on a field, or on a type with `wire`, `from` or `try_from`";
            sink.error(quote_spanned!(constraint.span=> constraint), message);
        }
    }

    if let (Data::Enum(data), Some(wire)) = (&model.input.data, &own.wire)
        && data
            .variants
            .iter()
            .all(|variant| variant.fields.is_empty())
        && own.constraints.is_empty()
    {
        let message = "the model cannot see this enum's values; list them with `one_of(..)`";
        sink.error(wire, message);
    }
}

/// Reports a `name` that providers would reject.
fn check_tool_name(model: &Model<'_>, sink: &mut Sink) {
    let Some(literal) = &model.attrs.tool_name else {
        return;
    };
    let name = literal.value();
    let valid = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.len() <= MAX_TOOL_NAME_LENGTH
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if !valid {
        sink.error(
            literal,
            format!(
                "a tool's name is 1 to {MAX_TOOL_NAME_LENGTH} ASCII letters, digits, `_` or `-`, \
                 starting with a letter or `_`"
            ),
        );
    }
}

/// Reports a field with `deserialize_with` that does not say what the function reads.
fn check_wire_type(field: &Field<'_>, sink: &mut Sink) {
    if let (Some(function), None) = (&field.deserialize_with, &field.attrs.value.wire) {
        sink.error(
            function,
            "say what this function reads with `#[llm(wire = Type)]` on the field",
        );
    }
}

/// Reports fields that have the same name in JSON.
fn check_field_names(payload: &Payload<'_>, sink: &mut Sink) {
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

/// Reports each variant that serde would read as an earlier one.
fn check_variants(variants: &[Variant<'_>], denies_unknown: bool, sink: &mut Sink) {
    for (position, later) in variants.iter().enumerate() {
        let hides = |earlier: &&Variant<'_>| match (&earlier.tagging, &later.tagging) {
            (Tagging::Untagged, Tagging::Untagged) => {
                captures(&earlier.payload, &later.payload, denies_unknown)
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

/// Returns true if the syntax alone shows that the untagged variant `earlier` accepts every value
/// of `later`. The real types are compared at run time, when the type's schema is first built.
fn captures(earlier: &Payload<'_>, later: &Payload<'_>, denies_unknown: bool) -> bool {
    let alike = |a: &Field<'_>, b: &Field<'_>| {
        a.name == b.name
            && a.deserialize_with.is_none()
            && same_type(&a.original.ty, &b.original.ty)
    };
    let same_count = earlier.fields.len() == later.fields.len();
    earlier.style == later.style
        && (same_count || (earlier.style == Style::Fields && !denies_unknown))
        && earlier
            .fields
            .iter()
            .all(|ours| later.fields.iter().any(|theirs| alike(ours, theirs)))
}
