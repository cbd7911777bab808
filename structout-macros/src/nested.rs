//! Reduces the compile errors for a field whose type lacks `#[llm_output]` to one.
//!
//! If `Order` has a field of such a type `Address`, each use of it in `Order`'s derived
//! `Serialize`, `Deserialize` and `LlmOutput` would be an error. So two things are generated:
//!
//! 1. `impl Nested<Order, 0> for Address {}`. `Nested` has those three as supertraits, so the
//!    compiler reports the error here.
//! 2. The bound `Address: Nested<Order, 0>` on each derived impl. The first item satisfies it, so
//!    the compiler takes the supertraits as given there, and reports nothing more.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Field, Ident, Path};

use crate::attr;
use crate::expand::mentions;

/// The types that get no bound, because they certainly have the traits. This keeps builds quick.
const COMMON_TYPES: &str =
    "String bool char f32 f64 i8 i16 i32 i64 u8 u16 u32 u64 usize Option Vec Box";

/// The serde options that leave a field's type to its own `Serialize` and `Deserialize`.
const HARMLESS_SERDE_OPTIONS: &str = "alias content crate default deny_unknown_fields flatten \
    other rename rename_all rename_all_fields skip_serializing_if tag transparent untagged";

/// The attributes that do not change which traits a field's type needs. The options of `serde` and
/// `llm` are checked separately.
const HARMLESS_ATTRIBUTES: &str =
    "allow cfg default derive doc llm must_use non_exhaustive serde validate";

/// Returns true if `word` is in the space-separated list `words`.
fn is_among(words: &str, word: &Ident) -> bool {
    words.split_whitespace().any(|known| word == known)
}

/// Returns true if these attributes certainly do not change which traits a field's type needs.
fn are_harmless(attrs: &[Attribute]) -> bool {
    let items = |name| attr::items(attrs, name, &mut Default::default());
    let is_known = |attr: &Attribute| {
        attr.path()
            .get_ident()
            .is_some_and(|name| is_among(HARMLESS_ATTRIBUTES, name))
    };
    attrs.iter().all(is_known)
        && items("serde")
            .iter()
            .all(|item| is_among(HARMLESS_SERDE_OPTIONS, &item.name))
        && items("llm")
            .iter()
            .all(|item| item.name != "wire" && item.name != "skip")
}

/// Returns true if a type is made only of [`COMMON_TYPES`], as `Vec<String>` is.
fn is_common(ty: &TokenStream) -> bool {
    let is_uncommon = |word: &Ident| !is_among(COMMON_TYPES, word);
    !mentions(ty.clone(), &is_uncommon)
}

/// Returns true if the `bound` on `ty` cannot go in the string of `#[serde(bound = "..")]`.
///
/// There, `$crate`, `Self`, a macro call (`!`) and a later edition's keywords could mean something
/// else. A reference (`&`) gets its own error from `check.rs`.
fn breaks_in_string(ty: &TokenStream, bound: &str) -> bool {
    bound.contains(['$', '&', '!']) || mentions(ty.clone(), &|word| is_among("Self gen try", word))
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

        if is_common(&ty) || breaks_in_string(&ty, &bound) || !are_harmless(&field.attrs) {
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
