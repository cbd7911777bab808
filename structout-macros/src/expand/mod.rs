//! Writes the impl: a shape as `const` data, a walk that names each field, and const assertions.
//!
//! A field's type is only ever named as `<Type as LlmOutput>::..`, so that rustc folds the errors for an
//! unsupported type into one.

mod assertions;
mod constraints;
mod partial;
mod shape;
mod walk;

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericParam, Ident, Type, WherePredicate};

use crate::model::{Body, Model};

pub fn implementation(model: &Model<'_>) -> TokenStream {
    let (runtime, ident) = (&model.runtime, &model.input.ident);
    let mut generics = model.input.generics.clone();
    if !generics.params.is_empty() {
        let lifetimes: Vec<_> = generics
            .lifetimes()
            .map(|param| param.lifetime.clone())
            .collect();
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(syn::parse_quote!(Self: __so::serde::de::DeserializeOwned + 'static));
        for param in described_params(model) {
            predicates.push(syn::parse_quote!(#param: __LlmOutput));
        }
        for lifetime in lifetimes {
            predicates.push(syn::parse_quote!(#lifetime: 'static));
        }
    }
    if matches!(model.body, Body::Broken) {
        // It may not hold, and the mistake has been reported.
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(syn::parse_quote!(for<'__any> Self: __so::serde::de::DeserializeOwned));
    }
    let is_nested =
        |bound: &&WherePredicate| mentions(bound.to_token_stream(), &|word| word == "__private");
    let nested = model
        .fields()
        .into_iter()
        .flat_map(|field| &field.bounds)
        .filter(is_nested);
    generics
        .make_where_clause()
        .predicates
        .extend(nested.cloned());
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let own_bounds = model
        .input
        .generics
        .where_clause
        .as_ref()
        .map(|clause| &clause.predicates);
    let shape = shape::constants(model);
    let walk = walk::body(model);
    let (free, generic) = assertions::all(model);
    let partial = model
        .attrs
        .partial
        .as_ref()
        .filter(|_| model.is_plain_record());
    let (partial_struct, partial_impls) = partial
        .map(|asked| partial::items(model, &asked.derives))
        .unzip();
    let growth = partial.map_or(quote!(__so::AtOnce<Self>), |_| {
        partial::name(model).into_token_stream()
    });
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
            }

            #[automatically_derived]
            impl #impl_generics __so::Described for #ident #type_generics
            where
                for<'__any> Self: __LlmOutput + __so::serde::Serialize,
                #own_bounds
            {
            }

            #free
            #partial_impls
        };
    }
}

/// `<Type as LlmOutput>`, with errors on the type.
fn as_output(ty: &Type) -> TokenStream {
    quote_spanned!(ty.span()=> <#ty as __LlmOutput>)
}

pub fn mentions(tokens: TokenStream, wanted: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => wanted(&ident),
        TokenTree::Group(group) => mentions(group.stream(), wanted),
        _ => false,
    })
}

/// The type, for use outside of its owner's impl.
fn with_self_named(ty: &Type, owner: &Ident) -> Type {
    fn replace(tokens: TokenStream, owner: &Ident) -> TokenStream {
        let one = |token| match token {
            TokenTree::Ident(ident) if ident == "Self" => owner.clone().into(),
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), replace(group.stream(), owner)).into()
            }
            other => other,
        };
        tokens.into_iter().map(one).collect()
    }
    syn::parse2(replace(ty.to_token_stream(), owner)).unwrap_or_else(|_| ty.clone())
}

/// The type parameters that the model is shown, unlike those of skipped fields and markers.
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

/// Whether `ty` can only be named inside the impl.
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
