//! Writes a type's `Shape` as `const` data.
//!
//! A [`Model`] is the parsed definition of that type, and a wire type is the type that the language
//! model writes. In generated code, `__so` is the runtime crate's `__private` module.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::field::{field, overriding, skipped_field};
use super::{as_output, constraints, described_params};
use crate::model::{Body, Model, Payload, Style, Tagging, Variant};

/// Returns the impl's `SHAPE`. A newtype or a converted type also passes on its inner type's
/// `__ITEM`, so that `each(..)` can be checked on a newtype around a list.
pub fn constants(model: &Model<'_>) -> TokenStream {
    let (body, inner) = match &model.body {
        Body::Struct(fields) => {
            let payload = payload(model, fields);
            (quote!(Struct(#payload)), None)
        }
        Body::Newtype(only) => {
            let inner = as_output(only.wire_type());
            let field = field(model, only);
            (
                quote!(Newtype { inner: #inner::SHAPE, field: &#field }),
                Some(inner),
            )
        }
        Body::Enum { variants, .. } => {
            let variants = variants.iter().map(|each| variant(model, each));
            (quote!(Enum(&[#(#variants),*])), None)
        }
        Body::Converted { wire, .. } => {
            let inner = as_output(wire);
            let constraints = constraints::slice(&model.attrs.value.constraints);
            let body = quote! {
                Converted {
                    constraints: #constraints,
                    wire: #inner::SHAPE,
                    rules: #inner::__rules,
                    convert: __so::convert::<Self>
                }
            };
            (body, Some(inner))
        }
        Body::Broken => (quote!(Struct(__so::Payload::Unit)), None),
    };

    let item = inner
        .map(|inner| quote!(const __ITEM: __so::Option<&'static __so::Shape> = #inner::__ITEM;));
    let name = &model.name;
    let docs = &model.attrs.value.docs;
    let options = options(model);
    quote! {
        const SHAPE: &'static __so::Shape = &__so::Shape(__so::Kind::Named(__so::Named {
            name: #name,
            id: __so::TypeId::of::<Self>,
            expected_kind: __so::expected_kind::<Self>,
            docs: #docs,
            body: __so::Body::#body,
            options: #options,
        }));
        #item
    }
}

/// Returns the expression for a type's `Options`.
fn options(model: &Model<'_>) -> TokenStream {
    let type_params = described_params(model);
    let const_params: Vec<_> = model
        .input
        .generics
        .const_params()
        .map(|param| &param.ident)
        .collect();
    let has_rules = model.uses_validator
        || !model.attrs.value.rules.is_empty()
        || model
            .fields()
            .iter()
            .any(|field| !field.attrs.value.rules.is_empty());

    let examples = &model.attrs.value.examples;
    let is_enum = matches!(model.body, Body::Enum { .. });
    let name_of = |member: &syn::Member| member.to_token_stream().to_string();
    let unread = model.unread_fields.first().map(name_of);
    let unwritten = model.unwritten_field.as_ref().map(name_of);

    let overrides = [
        (!type_params.is_empty())
            .then(|| quote!(type_params: &[#(<#type_params as __LlmOutput>::__shape),*])),
        (!const_params.is_empty()).then(|| quote!(const_params: &[#(#const_params as i128),*])),
        model
            .attrs
            .tool_name
            .as_ref()
            .map(|name| quote!(tool_name: __so::Some(#name))),
        model
            .attrs
            .tool_description
            .as_ref()
            .map(|text| quote!(tool_description: __so::Some(#text))),
        model
            .deny_unknown_fields
            .then(|| quote!(deny_unknown_fields: true)),
        has_rules.then(|| quote!(has_rules: true)),
        (!examples.is_empty()).then(|| quote!(examples: &[#(#examples),*])),
        is_enum.then(|| quote!(read_variant: __so::Some(__so::read_variant::<Self>))),
        unread.map(|name| quote!(unread_field: __so::Some(#name))),
        unwritten.map(|name| quote!(unwritten_field: __so::Some(#name))),
    ];
    overriding(quote!(Options), overrides)
}

/// Returns the expression for a `Variant`.
fn variant(model: &Model<'_>, variant: &Variant<'_>) -> TokenStream {
    let Variant {
        name,
        aliases,
        docs,
        is_catch_all,
        ..
    } = variant;
    let tagging = match &variant.tagging {
        Tagging::External => quote!(External),
        Tagging::Internal { tag } => quote!(Internal { tag: #tag }),
        Tagging::Adjacent { tag, content } => quote!(Adjacent { tag: #tag, content: #content }),
        Tagging::Untagged => quote!(Untagged),
    };
    let payload = payload(model, &variant.payload);
    quote!(__so::Variant {
        name: #name,
        aliases: &[#(#aliases),*],
        docs: #docs,
        tagging: __so::Tagging::#tagging,
        is_catch_all: #is_catch_all,
        payload: #payload
    })
}

/// Returns the expression for a `Payload`.
fn payload(model: &Model<'_>, payload: &Payload<'_>) -> TokenStream {
    let fields = payload.fields.iter().map(|each| field(model, each));
    match payload.style {
        Style::Unit => quote!(__so::Payload::Unit),
        Style::Newtype => quote!(__so::Payload::Newtype(&#(#fields)*)),
        Style::Tuple => quote!(__so::Payload::Tuple(&[#(#fields),*])),
        Style::Fields => {
            let skipped = payload.skipped.iter().map(skipped_field);
            quote!(__so::Payload::Fields(&[#(#fields,)* #(#skipped),*]))
        }
    }
}
