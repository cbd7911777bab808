//! Writes the `LlmOutput` impl for a [`Model`], the parsed definition of the annotated type. The
//! impl has a shape, which describes the type as `const` data, a walk that visits each field of a
//! value, and const assertions.
//!
//! A field's type is only ever named as `<Type as LlmOutput>::..`, so that rustc folds the errors
//! for an unsupported type into one.

mod assertions;
mod constraints;
mod field;
mod partial;
mod shape;
mod walk;

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, GenericParam, Generics, Ident, Type};

use self::assertions::Assertions;
use crate::model::{Body, Model};

/// Returns all the generated code for a type.
pub fn implementation(model: &Model<'_>) -> TokenStream {
    let runtime = &model.runtime;
    let ident = &model.input.ident;
    let generics = bounded_generics(model);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let own_where_clause = model.input.generics.where_clause.as_ref();
    let own_bounds = own_where_clause.map(|clause| &clause.predicates);

    let shape = shape::constants(model);
    let walk = walk::body(model);
    let take_unread = take_unread_fields(model);
    let Assertions {
        standalone,
        generic,
    } = Assertions::of(model);

    // `growth` is how the type appears in a stream: only when complete, unless it has `partial`.
    let mut growth = quote!(__so::AtOnce<Self>);
    let mut partial_struct = None;
    let mut partial_impls = None;
    if let Some(partial) = &model.attrs.partial
        && model.can_be_partial()
    {
        growth = quote!(Self);
        partial_struct = Some(partial::declaration(model, &partial.derives));
        partial_impls = Some(partial::impls(model, &generics));
    }

    quote! {
        #partial_struct

        #[allow(clippy::all, clippy::pedantic, clippy::nursery, unused_qualifications)]
        const _: () = {
            use #runtime::{__private as __so, LlmOutput as __LlmOutput};

            #[automatically_derived]
            impl #impl_generics __LlmOutput for #ident #type_generics #where_clause {
                type __Growth = #growth;

                #shape

                fn __walk(&self, __at: &__so::At<'_>) {
                    #generic
                    #walk
                }

                #take_unread
            }

            #[automatically_derived]
            impl #impl_generics __so::Described for #ident #type_generics
            where
                for<'__any> Self: __LlmOutput + __so::serde::Serialize,
                #own_bounds
            {
            }

            #standalone
            #partial_impls
        };
    }
}

/// Returns the method with which an updated struct takes over the fields that serde does not read.
fn take_unread_fields(model: &Model<'_>) -> Option<TokenStream> {
    let members = &model.unread_fields;
    let is_struct = matches!(model.body, Body::Struct(_) | Body::Newtype(_));
    (is_struct && !members.is_empty() && !may_be_packed(model)).then(|| {
        quote!(fn __take_unread_fields(&mut self, __old: &mut Self) -> bool {
            #(::core::mem::swap(&mut self.#members, &mut __old.#members);)*
            true
        })
    })
}

/// Returns true if the type has a `repr`. The fields of a packed struct cannot be borrowed.
fn may_be_packed(model: &Model<'_>) -> bool {
    let mut attrs = model.input.attrs.iter();
    attrs.any(|attr| attr.path().is_ident("repr"))
}

/// Returns the type's generics, with the bounds that its `LlmOutput` impl needs.
fn bounded_generics(model: &Model<'_>) -> Generics {
    let own = &model.input.generics;
    let mut generics = own.clone();
    let predicates = &mut generics.make_where_clause().predicates;

    if !own.params.is_empty() {
        // The type goes by its name, since the partial type's impls have these bounds too.
        let ident = &model.input.ident;
        let (_, arguments, _) = own.split_for_impl();
        predicates.push(
            syn::parse_quote!(#ident #arguments: __so::serde::de::DeserializeOwned + 'static),
        );
        for param in described_params(model) {
            predicates.push(syn::parse_quote!(#param: __LlmOutput));
        }
        let payloads = model.payloads().into_iter();
        let skipped = payloads.flat_map(|payload| &payload.skipped);
        predicates.extend(skipped.flat_map(field::bounds_of_skipped));
        for param in own.lifetimes() {
            let lifetime = &param.lifetime;
            predicates.push(syn::parse_quote!(#lifetime: 'static));
        }
    }

    // If serde has rejected the definition, the type has no `Deserialize`. Assuming that bound
    // prevents a second error.
    if matches!(model.body, Body::Broken) {
        predicates.push(syn::parse_quote!(for<'__any> Self: __so::serde::de::DeserializeOwned));
    }

    // The impl repeats only those serde bounds of the fields that `nested.rs` added.
    for bound in model.fields().into_iter().flat_map(|field| &field.bounds) {
        if mentions(bound.to_token_stream(), &|word| word == "__private") {
            predicates.push(bound.clone());
        }
    }
    generics
}

/// Returns `<Type as LlmOutput>`, spanned so that errors point at the type.
fn as_output(ty: &Type) -> TokenStream {
    quote_spanned!(ty.span()=> <#ty as __LlmOutput>)
}

/// Returns true if any identifier in `tokens`, at any depth, satisfies `predicate`.
pub fn mentions(tokens: TokenStream, predicate: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => predicate(&ident),
        TokenTree::Group(group) => mentions(group.stream(), predicate),
        _ => false,
    })
}

/// Replaces `Self` in a type with its owner's name, for use outside the owner's impl.
fn with_self_named(ty: &Type, owner: &DeriveInput) -> Type {
    fn replace(tokens: TokenStream, name: &TokenStream) -> TokenStream {
        let one = |token| match token {
            TokenTree::Ident(ident) if ident == "Self" => name.clone(),
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), replace(group.stream(), name)).into_token_stream()
            }
            other => other.into(),
        };
        tokens.into_iter().map(one).collect()
    }

    let ident = &owner.ident;
    let (_, arguments, _) = owner.generics.split_for_impl();
    let replaced = replace(ty.to_token_stream(), &quote!(#ident #arguments));
    syn::parse2(replaced).unwrap_or_else(|_| ty.clone())
}

/// Returns the type parameters that the language model is shown, which must be `LlmOutput` too. A
/// parameter that only a skipped field or a `PhantomData` uses is left out.
fn described_params<'a>(model: &Model<'a>) -> Vec<&'a Ident> {
    let mut types: Vec<_> = model
        .fields()
        .iter()
        .map(|field| field.wire_type().to_token_stream())
        .collect();
    if let Body::Converted { wire, .. } = &model.body {
        types.push(wire.to_token_stream());
    }
    types.retain(|ty| !mentions(ty.clone(), &|ident| ident == "PhantomData"));

    let params = model.input.generics.type_params().map(|param| &param.ident);
    params
        .filter(|param| {
            types
                .iter()
                .any(|ty| mentions(ty.clone(), &|ident| ident == *param))
        })
        .collect()
}

/// Returns true if `ty` mentions `Self` or a generic parameter, so that it can only be named inside
/// the impl.
fn is_generic(model: &Model<'_>, ty: &Type) -> bool {
    let names = |ident: &Ident| {
        model.input.generics.params.iter().any(|param| match param {
            GenericParam::Type(param) => param.ident == *ident,
            GenericParam::Const(param) => param.ident == *ident,
            GenericParam::Lifetime(param) => param.lifetime.ident == *ident,
        })
    };
    mentions(ty.to_token_stream(), &|ident| {
        ident == "Self" || names(ident)
    })
}
