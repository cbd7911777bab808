//! Writes the type that `partial` asks for: the same fields or variants, in which each field may not
//! have been streamed yet.
//!
//! A [`Model`] is the parsed definition of the annotated type, and "whole" means a complete value
//! of that type. In generated code, `__so` is the runtime crate's `__private` module, whose
//! `Growth` trait applies a stream's patches to a partial value.

mod field;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Generics, Ident, Path};

use self::field::PartialField;
use crate::model::{Body, Model, Style, Tagging, Variant};

/// The partial form of a struct, or of one variant of an enum.
struct Case<'a> {
    variant: Option<&'a Variant<'a>>,
    style: Style,
    fields: Vec<PartialField<'a>>,
}

/// Returns the one case of a struct, or a case for each variant.
fn cases<'a>(model: &'a Model<'a>) -> Vec<Case<'a>> {
    let variants = match &model.body {
        Body::Enum { variants, .. } => &variants[..],
        _ => &[],
    };

    let mut cases = Vec::new();
    let mut number = 0;
    for (index, payload) in model.payloads().into_iter().enumerate() {
        let mut fields = Vec::new();
        for (position, field) in payload.fields.iter().enumerate() {
            fields.push(PartialField::new(model, field, position, number));
            number += 1;
        }
        cases.push(Case {
            variant: variants.get(index),
            style: payload.style,
            fields,
        });
    }
    cases
}

impl Case<'_> {
    /// Returns the path that builds or matches this case of the type `owner`.
    fn path(&self, owner: &Ident) -> TokenStream {
        let variant = self.variant.map(|variant| &variant.ident).into_iter();
        quote!(#owner #(::#variant)*)
    }

    /// Returns the case's fields in their brackets, after its name if it is a variant.
    fn declaration(&self, runtime: &Path, is_serialized: bool) -> TokenStream {
        let fields = self.fields.iter();
        let fields = fields.map(|field| field.declaration(runtime, is_serialized));
        let fields = match self.style {
            Style::Unit => quote!(),
            Style::Fields => quote!({ #(#fields),* }),
            Style::Newtype | Style::Tuple => quote!((#(#fields),*)),
        };
        let Some(Variant { ident, name, .. }) = self.variant else {
            return fields;
        };
        let naming = is_serialized.then(|| quote!(#[serde(rename = #name)]));
        quote!(#naming #ident #fields)
    }

    /// Returns the value of the case with no field yet.
    fn empty(&self, partial: &Ident) -> TokenStream {
        let path = self.path(partial);
        let members = self.fields.iter().map(|field| &field.member);
        quote!(#path { #(#members: __so::None),* })
    }

    /// Returns the match arm that converts a `whole` value.
    fn conversion(&self, whole: &Ident, partial: &Ident) -> TokenStream {
        let [from, to] = [whole, partial].map(|owner| self.path(owner));
        let members = self.fields.iter().map(|field| &field.field.member);
        let bindings = self.fields.iter().map(|field| &field.binding);
        let initializers = self.fields.iter().map(PartialField::initializer);
        quote!(#from { #(#members: #bindings,)* .. } => #to { #(#initializers),* },)
    }

    /// Returns the match arm that applies `__patch`, and is true if anything took it.
    fn growth(&self, partial: &Ident) -> TokenStream {
        // This is the key under which the variant's content stands, unless it is beside the tag.
        let key = self.variant.and_then(|variant| match &variant.tagging {
            Tagging::External => Some(variant.name.as_str()),
            Tagging::Adjacent { content, .. } => Some(content.as_str()),
            Tagging::Internal { .. } | Tagging::Untagged => None,
        });
        let by_name = self.fields.iter().map(|partial| {
            let field = partial.field;
            partial.patch((!field.flatten).then_some(&field.name))
        });

        let body = match (self.style, &self.fields[..], key) {
            (Style::Newtype, [only], _) => only.patch(key),
            (Style::Fields, _, None) => quote!(false #(|| #by_name)*),
            (Style::Fields, _, Some(key)) => {
                quote!(__patch.content(#key, |__patch| false #(|| #by_name)*))
            }
            _ => quote!(false),
        };
        let path = self.path(partial);
        let members = self.fields.iter().map(|field| &field.member);
        let bindings = self.fields.iter().map(|field| &field.binding);
        quote!(#path { #(#members: #bindings),* } => #body,)
    }
}

/// Returns the fields that have a type parameter of their own.
fn generic_fields<'a>(cases: &'a [Case<'a>]) -> impl Iterator<Item = &'a PartialField<'a>> {
    let fields = cases.iter().flat_map(|case| &case.fields);
    fields.filter(|field| field.param.is_some())
}

/// Returns the partial type, which goes beside the user's.
pub fn declaration(model: &Model<'_>, derives: &[Path]) -> TokenStream {
    let runtime = &model.runtime;
    let cases = cases(model);

    // `Serialize` comes from the runtime's serde, and a struct always has `Default`.
    let is_serialize = |path: &Path| {
        let last = path.segments.last();
        last.is_some_and(|last| last.ident == "Serialize")
    };
    let is_serialized = derives.iter().any(is_serialize);
    let others = derives.iter();
    let others = others.filter(|path| !is_serialize(path) && !path.is_ident("Default"));
    let serialize = is_serialized.then(|| serde_attributes(runtime, &cases));

    let ident = name(model);
    let params = generic_fields(&cases).map(|field| &field.param);
    let bodies = cases
        .iter()
        .map(|case| case.declaration(runtime, is_serialized));
    let definition = match &model.body {
        Body::Enum { .. } => quote!(enum #ident<#(#params),*> { #(#bodies),* }),
        _ => quote!(struct #ident<#(#params),*> #(#bodies)*),
    };

    let visibility = &model.input.vis;
    let docs = format!(
        "What a stream has shown of a [`{}`]. A field is `None` until it comes, and if it is null.",
        model.input.ident
    );
    quote! {
        #[doc = #docs]
        #[allow(dead_code, non_snake_case, missing_docs, clippy::enum_variant_names)]
        #[derive(#(#others),*)]
        #serialize
        #visibility #definition
    }
}

/// Returns the attributes with which the partial type serializes as the whole one does.
fn serde_attributes(runtime: &Path, cases: &[Case<'_>]) -> TokenStream {
    let first = cases.first().and_then(|case| case.variant);
    let tagging = match first.map(|variant| &variant.tagging) {
        // serde cannot put a tag beside an `Option`, which is what a newtype variant holds here.
        Some(Tagging::Internal { tag })
            if cases.iter().any(|case| case.style == Style::Newtype) =>
        {
            quote!(tag = #tag, content = "content")
        }
        Some(Tagging::Internal { tag }) => quote!(tag = #tag),
        Some(Tagging::Adjacent { tag, content }) => quote!(tag = #tag, content = #content),
        Some(Tagging::Untagged) => quote!(untagged),
        Some(Tagging::External) | None => quote!(),
    };

    let serde = quote!(#runtime::__private::serde);
    let serde_path = serde.to_string();
    quote!(#[derive(#serde::Serialize)] #[serde(crate = #serde_path, #tagging)])
}

/// Returns the impls, which go with the other generated ones. `generics` has their bounds.
pub fn impls(model: &Model<'_>, generics: &Generics) -> TokenStream {
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let whole = &model.input.ident;
    let ident = name(model);
    let cases = cases(model);
    let arguments = generic_fields(&cases).map(|field| field.partial_type(&model.runtime));
    let partial = quote!(#ident<#(#arguments),*>);

    let conversions = cases.iter().map(|case| case.conversion(whole, &ident));
    let growths = cases.iter().map(|case| case.growth(&ident));
    let (default, start) = match &cases[..] {
        [only] if only.variant.is_none() => start_of_struct(&ident, &cases, only),
        _ => (quote!(), start_of_enum(&ident, &cases)),
    };
    quote! {
        #default

        #[automatically_derived]
        impl #impl_generics ::core::convert::From<#whole #type_generics> for #partial
        #where_clause
        {
            fn from(__whole: #whole #type_generics) -> Self {
                match __whole { #(#conversions)* }
            }
        }

        #[automatically_derived]
        impl #impl_generics __so::Growth for #whole #type_generics #where_clause {
            type Whole = Self;
            type Partial = #partial;

            fn from_whole(whole: Self) -> #partial {
                ::core::convert::From::from(whole)
            }

            #start

            #[allow(unused_variables)]
            fn grow(__partial: &mut #partial, __patch: __so::Patch<'_>) -> bool {
                match __partial { #(#growths)* }
            }
        }
    }
}

/// Returns a partial struct's `Default` impl, and the method that starts a value with it.
fn start_of_struct(
    ident: &Ident,
    cases: &[Case<'_>],
    only: &Case<'_>,
) -> (TokenStream, TokenStream) {
    let params: Vec<_> = generic_fields(cases).map(|field| &field.param).collect();
    let empty = only.empty(ident);
    let default = quote! {
        #[automatically_derived]
        impl<#(#params),*> ::core::default::Default for #ident<#(#params),*> {
            fn default() -> Self {
                #empty
            }
        }
    };
    let start = quote!(
        fn empty() -> __so::Option<<Self as __so::Growth>::Partial> {
            __so::Some(::core::default::Default::default())
        }
    );
    (default, start)
}

/// Returns the method that starts a partial enum, once the variant's name has come.
fn start_of_enum(ident: &Ident, cases: &[Case<'_>]) -> TokenStream {
    let names = cases.iter().filter_map(|case| Some(&case.variant?.name));
    let values = cases.iter().map(|case| case.empty(ident));
    quote! {
        #[allow(unreachable_patterns)]
        fn variant(__name: &str) -> __so::Option<<Self as __so::Growth>::Partial> {
            match __name {
                #(#names => __so::Some(#values),)*
                _ => __so::None,
            }
        }
    }
}

/// Returns the partial type's name, such as `PartialTicket`.
fn name(model: &Model<'_>) -> Ident {
    let whole = &model.input.ident;
    format_ident!("Partial{}", whole, span = whole.span())
}
