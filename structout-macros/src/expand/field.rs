//! Writes a field's part of a `Shape`.
//!
//! A wire type is the type that the language model writes. In generated code, `__so` is the runtime
//! crate's `__private` module.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Member, WherePredicate, parse_quote};

use super::{as_output, constraints, may_be_packed};
use crate::attr::{Constraint, Flag, Kind};
use crate::check::same_type;
use crate::model::{Field, Model, option_of};

/// Returns `Type::NONE`, with the fields in `overrides` changed. Each `None` among them is
/// skipped.
pub fn overriding(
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

/// Returns the expression for a `Field` that the model writes.
pub fn field(model: &Model<'_>, field: &Field<'_>) -> TokenStream {
    let Field { name, aliases, .. } = field;
    let own = &field.attrs.value;
    let validator_codes = &field.attrs.validator_codes;
    let examples = &own.examples;
    let rust_name = rust_name(field);
    let is_option = option_of(&field.original.ty).is_some();
    // On a type, `required` leaves each `Option` free to be null.
    let is_required = own.is_required || (model.attrs.value.is_required && !is_option);

    let overrides = [
        // `validator` reports a field by its Rust name, which nothing else needs.
        (model.uses_validator && rust_name != *name)
            .then(|| quote!(rust_name: __so::Some(#rust_name))),
        (!validator_codes.is_empty()).then(|| quote!(validator_codes: &[#(#validator_codes),*])),
        (!aliases.is_empty()).then(|| quote!(aliases: &[#(#aliases),*])),
        (!examples.is_empty()).then(|| quote!(examples: &[#(#examples),*])),
        is_required.then(|| quote!(required: true)),
        field.default.is_some().then(|| quote!(default: true)),
        (field.default_of_type && is_option).then(|| quote!(defaults_to_null: true)),
        default_json(model, field),
        field.flatten.then(|| quote!(flatten: true)),
        own.wire.is_some().then(|| wire(field)),
    ];

    let output = as_output(field.wire_type());
    let docs = &own.docs;
    let values = constraints::slice(&own.constraints);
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

fn rust_name(field: &Field<'_>) -> String {
    match &field.member {
        Member::Named(ident) => ident.unraw().to_string(),
        Member::Unnamed(_) => field.name.clone(),
    }
}

/// Returns the option that gives the field's default as JSON, if the macro can tell how to write it.
fn default_json(model: &Model<'_>, field: &Field<'_>) -> Option<TokenStream> {
    let default = field.default.as_ref()?;
    let ty = &field.original.ty;
    // A generic type's default may need bounds that only its `Deserialize` impl has.
    let is_simple = model.input.generics.params.is_empty() && !may_be_packed(model);
    let is_written_as_itself = field.attrs.value.wire.is_none() && option_of(ty).is_none();
    (is_simple && is_written_as_itself).then(|| {
        quote!(default_json: __so::Some(|_| {
            use __so::{Unwritable as _, Writable as _};
            (&__so::Held::<#ty>(&#default)).to_json()
        }))
    })
}

/// Returns the option that ties a field's wire type to its own.
fn wire(field: &Field<'_>) -> TokenStream {
    let output = as_output(field.wire_type());
    let ty = &field.original.ty;
    let read = match &field.deserialize_with {
        Some(function) => quote!(#function),
        None => quote!(<#ty as __so::serde::Deserialize>::deserialize),
    };

    // A value of the wire type itself is checked once more after it has been read.
    let has_quoted = field.attrs.value.constraints.iter().any(is_quoted);
    let is_rechecked = same_type(field.wire_type(), ty) && !has_quoted;
    let has_function = field.deserialize_with.is_some();
    // A function may make `None` of a value, which `required` forbids as it does null.
    let finish = match option_of(ty) {
        Some(_) if field.attrs.value.is_required => {
            quote!(and_then(|read: #ty| __so::require(read)))
        }
        _ => quote!(map(|_: #ty| ())),
    };
    quote!(wire: __so::Some(__so::Wire {
        rules: #output::__rules,
        convert: |value| #read(value).#finish,
        expected_kind: || __so::detect(|detector| #read(detector).map(|_: #ty| ())),
        has_function: #has_function,
        is_rechecked: #is_rechecked,
    }))
}

fn is_quoted(constraint: &Constraint) -> bool {
    match &constraint.kind {
        Kind::Each(inner) | Kind::Unsent(inner) => inner.iter().any(is_quoted),
        kind => matches!(kind, Kind::Flag(Flag::Quoted)),
    }
}

/// Returns the expression for a `Field` with `#[llm(skip)]`.
pub fn skipped_field(field: &Field<'_>) -> TokenStream {
    let Field { name, aliases, .. } = field;
    let rust_name = rust_name(field);
    let overrides = [
        Some(quote!(skip: true)),
        Some(quote!(rust_name: __so::Some(#rust_name))),
        Some(quote!(aliases: &[#(#aliases),*])),
        field.flatten.then(|| quote!(flatten: true)),
        field.needs_value().then(|| skipped_json(field)),
    ];

    let options = overriding(quote!(FieldOptions), overrides);
    quote! {
        __so::Field {
            name: #name,
            shape: <() as __LlmOutput>::__shape,
            docs: "",
            constraints: __so::Constraint::NONE,
            options: #options
        }
    }
}

/// Returns the option that gives the JSON from which serde reads a skipped field.
fn skipped_json(field: &Field<'_>) -> TokenStream {
    let ty = &field.original.ty;
    let function = field
        .attrs
        .skip
        .iter()
        .find_map(|skip| skip.function.as_ref());
    let value = match function {
        Some(function) => quote!(#function()),
        None => quote_spanned!(ty.span()=> <#ty as __so::SkippedDefault>::value()),
    };
    let write = match &field.serialize_with {
        Some(function) => quote!(#function),
        None => quote_spanned!(ty.span()=> <#ty as __so::serde::Serialize>::serialize),
    };
    let is_read_back = match &field.deserialize_with {
        // A function that reads another form than the field writes would reject or alter the value.
        Some(read) => quote!(#read(json).is_ok_and(|read: #ty| {
            #write(&read, __so::JsonSerializer).is_ok_and(|again| __so::has_same_parts(&again, json))
        })),
        // A function's value is the likelier to have a part that serde skips, so it has to be `Debug`.
        None if function.is_some() => {
            quote!(__so::is_read_back::<#ty>(&__value, json))
        }
        None => quote!({
            use __so::{Debuggable as _, Undebuggable as _};
            (&__so::Held::<#ty>(&__value)).is_read_back(json)
        }),
    };

    quote!(default_json: __so::Some(|__is_checked| {
        let __value: #ty = #value;
        #write(&__value, __so::JsonSerializer).ok().filter(|json| !__is_checked || #is_read_back)
    }))
}

/// Returns the bounds that [`skipped_json`] needs in a generic type.
pub fn bounds_of_skipped(field: &Field<'_>) -> Vec<WherePredicate> {
    let ty = &field.original.ty;
    let has_function = field.attrs.skip.iter().any(|skip| skip.function.is_some());

    let mut bounds = Vec::new();
    if field.needs_value() && !has_function {
        bounds.push(parse_quote!(#ty: ::core::default::Default));
    }
    if field.needs_value() && field.serialize_with.is_none() {
        bounds.push(parse_quote!(#ty: __so::serde::Serialize));
    }
    if field.needs_value() && field.deserialize_with.is_none() {
        bounds.push(parse_quote!(#ty: ::core::fmt::Debug + __so::serde::de::DeserializeOwned));
    }
    bounds
}
