//! Makes a nested type with no annotation one error, and not one for each use in each generated impl.
//!
//! Each such field gets `impl Nested<Owner, N> for Type {}`, which is where the compiler reports what the type lacks.
//! The other impls have that as a bound. It always holds, and so they take its supertraits as given.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Field, Path};

use crate::attr;
use crate::expand::mentions;

/// Types that need no bound, which keeps builds quick.
const COMMON: &str = "String bool char f32 f64 i8 i16 i32 i64 u8 u16 u32 u64 usize Option Vec Box";

/// The serde options that leave a field's type to its own `Serialize` and `Deserialize`.
const HARMLESS: &str = "alias content crate default deny_unknown_fields flatten other rename rename_all \
    rename_all_fields skip_serializing_if tag transparent untagged";

fn is_among(words: &str, word: &syn::Ident) -> bool {
    words.split_whitespace().any(|known| word == known)
}

/// Whether these attributes surely leave the types under them as they are.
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
            .all(|item| is_among(HARMLESS, &item.name))
        && items("llm").iter().all(|item| item.name != "wire")
}

/// Adds the bounds to the fields, and gives the impls.
pub fn bind(input: &mut DeriveInput, runtime: &Path) -> TokenStream {
    let mut fields: Vec<(&[Attribute], &mut Field)> = Vec::new();
    match &mut input.data {
        _ if !input.generics.params.is_empty() || !are_harmless(&input.attrs) => {}
        Data::Struct(data) => fields.extend(data.fields.iter_mut().map(|field| (&[][..], field))),
        Data::Enum(data) => {
            for variant in data
                .variants
                .iter_mut()
                .filter(|variant| are_harmless(&variant.attrs))
            {
                fields.extend(
                    variant
                        .fields
                        .iter_mut()
                        .map(|field| (&variant.attrs[..], field)),
                );
            }
        }
        Data::Union(_) => {}
    }
    let owner = &input.ident;
    let mut impls = TokenStream::new();
    for (position, (outer, field)) in fields.into_iter().enumerate() {
        let ty = field.ty.to_token_stream();
        let nested = quote_spanned!(ty.span()=> #runtime::__private::Nested<#owner, #position>);
        // Without the binder, the compiler would check the supertraits in each impl again.
        let bound = quote!(for<'__any> #ty: #nested).to_string();
        // A bound is a string, in which `$crate`, `Self` and a later edition's keywords would mean something else.
        // A reference has its own error.
        let can_be_said = !bound.contains(['$', '&', '!'])
            && !mentions(ty.clone(), &|word| is_among("Self gen try", word));
        if can_be_said
            && are_harmless(&field.attrs)
            && mentions(ty.clone(), &|word| !is_among(COMMON, word))
        {
            let applies =
                |attr: &&Attribute| attr.path().is_ident("cfg") || attr.path().is_ident("allow");
            let inherited = input
                .attrs
                .iter()
                .chain(outer)
                .chain(&field.attrs)
                .filter(applies);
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
    }
    impls
}
