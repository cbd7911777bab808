//! The macros behind `structout-runtime`, which re-exports and documents them.
//!
//! The pipeline is attributes, model, checks, expansion. Every mistake goes to one sink, so a single build shows
//! them all, and expansion itself cannot fail.

mod attr;
mod check;
mod expand;
mod model;
mod shorthand;
mod sink;

use proc_macro::TokenStream;

/// Describes a type to a model, beside the type's own `Deserialize`.
///
/// On the type, `#[llm(..)]` takes `name`, `description`, `rule` and `crate`. On a field it takes `range`, `length`,
/// `one_of`, `pattern`, `email`, `url`, `unique`, `each`, `trim`, `quoted`, `unsent`, `sensitive`, `example`,
/// `description`, `rule` and `wire`. `docs/attributes.md` has the details.
#[proc_macro_derive(LlmOutput, attributes(llm, serde))]
pub fn derive_llm_output(input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    let mut sink = sink::Sink::default();
    let model = model::Model::read(&input, &mut sink);
    check::model(&model, &mut sink);
    let (implementation, errors) = (expand::implementation(&model), sink.into_errors());
    quote::quote!(#implementation #errors).into()
}

/// Shorthand for deriving `LlmOutput`, and `Serialize` and `Deserialize` unless they are derived below it.
///
/// It takes the type options of `#[llm(..)]`, and needs no serde in the manifest. It goes above every
/// `#[derive]`: it cannot see one above it, and serde's traits would then be implemented twice.
#[proc_macro_attribute]
pub fn llm_output(options: TokenStream, item: TokenStream) -> TokenStream {
    shorthand::expand(options.into(), item.into()).into()
}
