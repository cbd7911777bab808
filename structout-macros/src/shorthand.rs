//! Expands `#[llm_output]` into derives, and the bounds from `nested.rs`. The item is handed back
//! even after an error, so that editors keep working.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, DeriveInput, Path};

use crate::attr::{self, Item};
use crate::nested;
use crate::sink::Sink;

/// Returns the item with the derives that it lacks. `above` lists the serde derives that stand
/// above the attribute.
pub fn expand(options: TokenStream, item: TokenStream, above: &[&str]) -> TokenStream {
    let Ok(mut input) = syn::parse2::<DeriveInput>(item.clone()) else {
        return quote! {
            ::core::compile_error!("`#[llm_output]` goes on a struct or an enum");
            #item
        };
    };

    let forwarded: Attribute = syn::parse_quote!(#[llm(#options)]);
    let attrs = [std::slice::from_ref(&forwarded), &input.attrs[..]].concat();
    let has_serde_option = |name| find_option(&attrs, "serde", name).is_some();
    let runtime = find_option(&attrs, "llm", "crate")
        .and_then(|item| item.path().ok())
        .unwrap_or_else(attr::default_runtime);
    let serde = quote!(#runtime::__private::serde);

    let below = attr::derives(&input.attrs);
    let lacks = |name: &str| {
        let is_below = |path: &Path| path.segments.last().is_some_and(|last| last.ident == name);
        !above.contains(&name) && !below.iter().any(is_below)
    };
    // With `from` but no `into`, a derived `Serialize` would write JSON that the type cannot read.
    let is_one_way =
        (has_serde_option("from") || has_serde_option("try_from")) && !has_serde_option("into");
    let mut derives = Vec::new();
    if lacks("LlmOutput") {
        derives.push(quote!(#runtime::LlmOutput));
    }
    if lacks("Serialize") && !is_one_way {
        derives.push(quote!(#serde::Serialize));
    }
    if lacks("Deserialize") {
        derives.push(quote!(#serde::Deserialize));
    }

    // If the user derives only one of serde's two traits, that derive may be another crate's. It
    // might not understand the bounds from `nested.rs`, so they are left out.
    let mut nested = TokenStream::new();
    if lacks("Serialize") == lacks("Deserialize") {
        nested = nested::add_bounds(&mut input, &runtime);
    }
    let item = if nested.is_empty() {
        item
    } else {
        input.into_token_stream()
    };

    let serde_path = serde.to_string();
    let serde_crate = (!has_serde_option("crate")).then(|| quote!(#[serde(crate = #serde_path)]));
    let forwarded = (!options.is_empty()).then(|| forwarded.into_token_stream());
    quote!(#[derive(#(#derives),*)] #serde_crate #forwarded #item #nested)
}

/// Finds the option `name` in `#[attribute(..)]`. Errors are ignored, since the derives report
/// them.
fn find_option(attrs: &[Attribute], attribute: &str, name: &str) -> Option<Item> {
    let items = attr::items(attrs, attribute, &mut Sink::default());
    items.into_iter().find(|item| item.name == name)
}
