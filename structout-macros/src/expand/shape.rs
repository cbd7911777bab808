//! Writes a type's `Shape` as `const` data.
//!
//! A [`Model`] is the parsed definition of that type, and a wire type is the type that the language
//! model writes. In generated code, `__so` is the runtime crate's `__private` module.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Member;
use syn::ext::IdentExt;

use super::{as_output, constraints, described_params};
use crate::attr::FieldAttrs;
use crate::model::{Body, Field, Model, Payload, Style, Tagging, Variant};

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
            let body = quote! {
                Converted {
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
    let docs = &model.attrs.docs;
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

/// Returns `Type::NONE`, with the fields in `overrides` changed. Each `None` among them is
/// skipped.
fn overriding(
    ty: TokenStream,
    overrides: impl IntoIterator<Item = Option<TokenStream>>,
) -> TokenStream {
    let overrides: Vec<_> = overrides.into_iter().flatten().collect();
    if overrides.is_empty() {
        // rustc would make a constant of its own for each `&`, which costs compile time.
        quote!(__so::#ty::NONE)
    } else {
        quote!(&__so::#ty { #(#overrides,)* ..*__so::#ty::NONE })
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
        || !model.attrs.rules.is_empty()
        || model
            .fields()
            .iter()
            .any(|field| !field.attrs.rules.is_empty());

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
        Style::Fields => quote!(__so::Payload::Fields(&[#(#fields),*])),
    }
}

/// Returns the expression for a `Field`.
fn field(model: &Model<'_>, field: &Field<'_>) -> TokenStream {
    let Field { name, aliases, .. } = field;
    let FieldAttrs {
        docs,
        validator_codes,
        ..
    } = &field.attrs;
    let output = as_output(field.wire_type());
    let rust_name = if let Member::Named(ident) = &field.member {
        ident.unraw().to_string()
    } else {
        name.clone()
    };
    let ty = &field.original.ty;
    let convert = match &field.deserialize_with {
        Some(function) => quote!(|value| #function(value).map(|_: #ty| ())),
        None => quote!(__so::convert::<#ty>),
    };

    let overrides = [
        // `validator` reports a field by its Rust name, which nothing else needs.
        (model.uses_validator && rust_name != *name)
            .then(|| quote!(rust_name: __so::Some(#rust_name))),
        (!validator_codes.is_empty()).then(|| quote!(validator_codes: &[#(#validator_codes),*])),
        (!aliases.is_empty()).then(|| quote!(aliases: &[#(#aliases),*])),
        field.default.then(|| quote!(default: true)),
        (field.default_of_type && super::partial::option_of(&field.original.ty).is_some())
            .then(|| quote!(defaults_to_null: true)),
        field.flatten.then(|| quote!(flatten: true)),
        field
            .attrs
            .wire
            .as_ref()
            .map(|_| quote!(wire: __so::Some((#output::__rules, #convert)))),
    ];

    let values = constraints::slice(&field.attrs.constraints);
    let options = overriding(quote!(FieldOptions), overrides);
    quote! {
        __so::Field {
            name: #name,
            shape: #output::__shape,
            docs: #docs,
            constraints: #values,
            options: #options
        }
    }
}
