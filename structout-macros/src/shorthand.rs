//! Expands `#[llm_output]` into derives, and the bounds from `nested.rs`. The item is handed back
//! even after an error, so that editors keep working.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, DeriveInput, Path};

use crate::attr::{self, Item};
use crate::nested;
use crate::sink::Sink;

/// Which of the three derives the user has not written.
struct MissingDerives {
    llm_output: bool,
    serialize: bool,
    deserialize: bool,
}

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
    let runtime = find_option(&attrs, "llm", "crate")
        .and_then(|item| item.path().ok())
        .unwrap_or_else(attr::default_runtime);
    let serde = quote!(#runtime::__private::serde);

    let mut missing = MissingDerives::of(above, &input.attrs);
    // A type with `wire` is not read from its fields, so it has impls of its own.
    if find_option(&attrs, "llm", "wire").is_some() {
        missing.serialize = false;
        missing.deserialize = false;
    }
    let derives = missing.paths(&attrs, &runtime, &serde);

    // If the user derives only one of serde's two traits, that derive may be another crate's. It
    // might not understand the bounds from `nested.rs`, so they are left out.
    let mut nested = TokenStream::new();
    if missing.serialize == missing.deserialize {
        nested = nested::add_bounds(&mut input, &runtime);
    }
    let rewriters: Vec<_> = input.attrs.extract_if(.., rewrites_fields).collect();
    let item = if nested.is_empty() && rewriters.is_empty() {
        item
    } else {
        input.into_token_stream()
    };

    let serde_crate = serde_crate_attribute(&attrs, &serde);
    let forwarded = (!options.is_empty()).then(|| forwarded.into_token_stream());
    quote!(#(#rewriters)* #[derive(#(#derives),*)] #serde_crate #forwarded #item #nested)
}

/// Returns true for an attribute of serde_with that adds `#[serde(..)]` to fields. Only a derive below
/// it sees those.
fn rewrites_fields(attr: &mut Attribute) -> bool {
    let name = attr.path().segments.last();
    name.is_some_and(|name| name.ident == "serde_as" || name.ident == "skip_serializing_none")
}

impl MissingDerives {
    /// Finds the derives that are neither `above` the attribute nor in the attributes `below` it.
    fn of(above: &[&str], below: &[Attribute]) -> Self {
        let below = attr::derives(below);
        let lacks = |name: &str| {
            let is_below =
                |path: &Path| path.segments.last().is_some_and(|last| last.ident == name);
            !above.contains(&name) && !below.iter().any(is_below)
        };

        Self {
            llm_output: lacks("LlmOutput"),
            serialize: lacks("Serialize"),
            deserialize: lacks("Deserialize"),
        }
    }

    /// Returns the paths of the derives to add to the item that has these `attrs`.
    fn paths(&self, attrs: &[Attribute], runtime: &Path, serde: &TokenStream) -> Vec<TokenStream> {
        let mut derives = Vec::new();
        if self.llm_output {
            derives.push(quote!(#runtime::LlmOutput));
        }
        if self.serialize && !is_one_way(attrs) {
            derives.push(quote!(#serde::Serialize));
        }
        if self.deserialize {
            derives.push(quote!(#serde::Deserialize));
        }
        derives
    }
}

/// Returns true if serde reads the type through another type, but would not write it so. With
/// `from` but no `into`, a derived `Serialize` would write JSON that the type cannot read.
fn is_one_way(attrs: &[Attribute]) -> bool {
    let has_serde_option = |name| find_option(attrs, "serde", name).is_some();
    (has_serde_option("from") || has_serde_option("try_from")) && !has_serde_option("into")
}

/// Returns the attribute that points serde's derives at `serde`, unless the user has written one.
fn serde_crate_attribute(attrs: &[Attribute], serde: &TokenStream) -> Option<TokenStream> {
    let serde_path = serde.to_string();
    let has_option = find_option(attrs, "serde", "crate").is_some();
    (!has_option).then(|| quote!(#[serde(crate = #serde_path)]))
}

/// Finds the option `name` in `#[attribute(..)]`. Errors are ignored, since the derives report
/// them.
fn find_option(attrs: &[Attribute], attribute: &str, name: &str) -> Option<Item> {
    let items = attr::items(attrs, attribute, &mut Sink::default());
    items.into_iter().find(|item| item.name == name)
}
