//! The macros behind `structout-runtime`, which re-exports and documents them.
//!
//! The derive reads attributes (`attr`) into a description of the type (`model`), checks that
//! (`check`), and writes the impl (`expand`). Every error goes to one `Sink`, so a single build
//! shows them all, and expansion itself cannot fail.

mod attr;
mod check;
mod derives_above;
mod expand;
mod model;
mod nested;
mod shorthand;
mod sink;

use proc_macro::TokenStream;

/// Describes a type to a model, beside the type's own `Deserialize`.
///
/// On the type, `#[llm(..)]` takes `name`, `partial` and `crate`. On a field it takes `range`,
/// `length`, `one_of`, `pattern`, `email`, `url`, `unique`, `each`, `trim`, `quoted`, `unsent`,
/// `sensitive` and `skip`. On both it takes `description`, `example`, `rule`, `required` and `wire`.
/// The guide's page on attributes has the details.
///
/// ```
/// use structout_runtime::LlmOutput;
///
/// #[derive(Debug, serde::Deserialize, LlmOutput)]
/// #[serde(rename_all = "camelCase")]
/// struct Ticket {
///     #[llm(pattern = r"^[A-Z]-\d+$")]
///     order_id: String,
/// }
///
/// assert_eq!(Ticket::parse(r#"{"orderId": "A-102"}"#)?.order_id, "A-102");
/// assert!(Ticket::parse(r#"{"orderId": "102"}"#).is_err());
/// # Ok::<(), structout_runtime::Violations>(())
/// ```
#[proc_macro_derive(LlmOutput, attributes(llm, serde))]
pub fn derive_llm_output(input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    let mut sink = sink::Sink::default();
    let mut model = model::Model::read(&input, &mut sink);

    if check::report_borrows(&model, &mut sink) {
        model.body = model::Body::Broken;
    }
    check::check_model(&model, &mut sink);

    let implementation = expand::implementation(&model);
    let errors = sink.into_errors();
    quote::quote!(#implementation #errors).into()
}

/// Shorthand for deriving `LlmOutput`, and `Serialize` and `Deserialize` unless they are derived
/// already.
///
/// The attribute takes the type options of `#[llm(..)]`, and needs no serde in the manifest. A
/// serde derive above the attribute is found by reading the source, if that file imports the derive
/// from serde. Otherwise put the derive below the attribute.
///
/// ```
/// use structout_runtime::{LlmOutput, llm_output};
///
/// #[llm_output]
/// #[derive(Debug)]
/// struct Review {
///     #[llm(range(min = 1, max = 5))]
///     stars: u8,
/// }
///
/// assert_eq!(Review::parse(r#"{"stars": 4}"#)?.stars, 4);
/// let violations = Review::parse(r#"{"stars": 9}"#).unwrap_err();
/// assert_eq!(violations.to_string(), "stars: must be at most 5, but is 9");
/// # Ok::<(), structout_runtime::Violations>(())
/// ```
#[proc_macro_attribute]
pub fn llm_output(options: TokenStream, item: TokenStream) -> TokenStream {
    let derived_above = derives_above::serde_derives(proc_macro::Span::call_site());
    shorthand::expand(options.into(), item.into(), &derived_above).into()
}
