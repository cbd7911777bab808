//! `#[llm_output]`, which only adds derives. It always hands the item back, so that editors keep working.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, DeriveInput, Path};

use crate::attr::{self, Item};
use crate::nested;

pub fn expand(options: TokenStream, item: TokenStream, above: &[&str]) -> TokenStream {
    let Ok(mut input) = syn::parse2::<DeriveInput>(item.clone()) else {
        return quote!(::core::compile_error!("`#[llm_output]` goes on a struct or an enum"); #item);
    };
    let forwarded: Attribute = syn::parse_quote!(#[llm(#options)]);
    let attrs = [std::slice::from_ref(&forwarded), &input.attrs[..]].concat();
    // The derive reports any mistake in the options.
    let quiet = &mut crate::sink::Sink::default();
    let option = |attribute, name| {
        attr::items(&attrs, attribute, &mut Default::default())
            .into_iter()
            .find(|item| item.name == name)
    };
    let runtime = option("llm", "crate")
        .and_then(|item: Item| quiet.ok(item.path()))
        .unwrap_or_else(attr::default_runtime);

    let below = attr::derives(&input.attrs);
    let lacks = |name: &str| {
        let is_below = |path: &Path| path.segments.last().is_some_and(|last| last.ident == name);
        !above.contains(&name) && !below.iter().any(is_below)
    };
    let serde = quote!(#runtime::__private::serde);
    let mut derives = Vec::new();
    if lacks("LlmOutput") {
        derives.push(quote!(#runtime::LlmOutput));
    }
    // A type that is only converted from its wire form has no way back to it.
    let one_way = (option("serde", "from").is_some() || option("serde", "try_from").is_some())
        && option("serde", "into").is_none();
    if lacks("Serialize") && !one_way {
        derives.push(quote!(#serde::Serialize));
    }
    if lacks("Deserialize") {
        derives.push(quote!(#serde::Deserialize));
    }
    let serde_path = serde.to_string();
    let serde_crate = option("serde", "crate")
        .is_none()
        .then(|| quote!(#[serde(crate = #serde_path)]));
    let forwarded = (!options.is_empty()).then(|| forwarded.into_token_stream());
    // With only one of the two derived here, the other's name may not be serde's.
    let is_serialized = lacks("Serialize") == lacks("Deserialize");
    let nested = if is_serialized {
        nested::bind(&mut input, &runtime)
    } else {
        TokenStream::new()
    };
    let item = if nested.is_empty() {
        item
    } else {
        input.into_token_stream()
    };
    quote!(#[derive(#(#derives),*)] #serde_crate #forwarded #item #nested)
}
