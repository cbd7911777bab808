//! Makes a nested type that lacks `#[llm_output]` give one compile error, rather than one for each
//! use in each generated impl.
//!
//! Each field of a user's type gets `impl Nested<Owner, N> for Type {}`, which is where the
//! compiler reports the traits that the type lacks. The other impls have that trait as a bound. The
//! bound always holds, so they take its supertraits as given.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Field, Path};

use crate::attr;
use crate::expand::mentions;

/// The types that get no bound, because they certainly have the traits. This keeps builds quick.
const COMMON_TYPES: &str =
    "String bool char f32 f64 i8 i16 i32 i64 u8 u16 u32 u64 usize Option Vec Box";

/// The serde options that leave a field's type to its own `Serialize` and `Deserialize`.
const HARMLESS_SERDE_OPTIONS: &str = "alias content crate default deny_unknown_fields flatten \
    other rename rename_all rename_all_fields skip_serializing_if tag transparent untagged";

/// Returns true if `word` is in the space-separated list `words`.
fn is_among(words: &str, word: &syn::Ident) -> bool {
    words.split_whitespace().any(|known| word == known)
}

/// Returns true if these attributes certainly do not change which traits a field's type needs.
fn are_harmless(attrs: &[Attribute]) -> bool {
    let items = |name| attr::items(attrs, name, &mut Default::default());
    let is_known = |attr: &Attribute| {
        let known = "allow cfg default derive doc llm must_use non_exhaustive serde validate";
        attr.path()
            .get_ident()
            .is_some_and(|name| is_among(known, name))
    };
    attrs.iter().all(is_known)
        && items("serde")
            .iter()
            .all(|item| is_among(HARMLESS_SERDE_OPTIONS, &item.name))
        && items("llm").iter().all(|item| item.name != "wire")
}

/// Returns the fields that may get a bound, each with the attributes of its variant, if any.
fn candidate_fields(data: &mut Data) -> Vec<(&[Attribute], &mut Field)> {
    let mut fields = Vec::new();
    match data {
        Data::Struct(data) => fields.extend(data.fields.iter_mut().map(|field| (&[][..], field))),
        Data::Enum(data) => {
            for variant in &mut data.variants {
                if are_harmless(&variant.attrs) {
                    let attrs = &variant.attrs[..];
                    fields.extend(variant.fields.iter_mut().map(|field| (attrs, field)));
                }
            }
        }
        Data::Union(_) => {}
    }
    fields
}

/// Adds a `#[serde(bound = ..)]` to each field that needs one, and returns the `Nested` impls.
pub fn add_bounds(input: &mut DeriveInput, runtime: &Path) -> TokenStream {
    let mut impls = TokenStream::new();
    if !input.generics.params.is_empty() || !are_harmless(&input.attrs) {
        return impls;
    }

    let owner = &input.ident;
    let fields = candidate_fields(&mut input.data);
    for (position, (variant_attrs, field)) in fields.into_iter().enumerate() {
        let ty = field.ty.to_token_stream();
        let nested = quote_spanned!(ty.span()=> #runtime::__private::Nested<#owner, #position>);
        // Without the `for<'__any>` binder, the compiler would check the supertraits in each impl
        // again.
        let bound = quote!(for<'__any> #ty: #nested).to_string();

        // A bound is a string, in which `$crate`, `Self` and a later edition's keywords would mean
        // something else. A reference has its own error.
        let fits_in_string = !bound.contains(['$', '&', '!'])
            && !mentions(ty.clone(), &|word| is_among("Self gen try", word));
        let is_common = !mentions(ty.clone(), &|word| !is_among(COMMON_TYPES, word));
        if !fits_in_string || is_common || !are_harmless(&field.attrs) {
            continue;
        }

        let inherited = input
            .attrs
            .iter()
            .chain(variant_attrs)
            .chain(&field.attrs)
            .filter(|attr| attr.path().is_ident("cfg") || attr.path().is_ident("allow"));
        impls.extend(quote! {
            #(#inherited)*
            #[allow(unused_qualifications, clippy::all, clippy::pedantic, clippy::nursery)]
            #[automatically_derived]
            impl #nested for #ty {}
        });
        field
            .attrs
            .push(syn::parse_quote!(#[serde(bound = #bound)]));
    }
    impls
}
