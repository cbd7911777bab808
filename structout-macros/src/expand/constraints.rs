//! Writes constraints as expressions of the runtime's `Constraint` type.
//!
//! In generated code, `__so` is the runtime crate's `__private` module.

use std::fmt::Debug;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;

use crate::attr::{Bound, Constraint, Kind};

/// Returns an expression of type `&[Constraint]`.
pub fn slice(constraints: &[Constraint]) -> TokenStream {
    // rustc would make a constant of its own for each `&[]`, which costs compile time.
    if constraints.is_empty() {
        return quote!(__so::Constraint::NONE);
    }

    let values = constraints.iter().flat_map(values);
    quote!(&[#(#values),*])
}

/// Returns one expression for each runtime constraint that this one stands for. A `range` or a
/// `length` gives one for each bound.
pub fn values(constraint: &Constraint) -> Vec<TokenStream> {
    let pattern = |source| {
        quote!(Pattern(__so::PatternRef::Lazy(|| {
            static PATTERN: __so::LazyLock<__so::Pattern> =
                __so::LazyLock::new(|| __so::Pattern::new(#source));
            &PATTERN
        })))
    };

    let values = match &constraint.kind {
        Kind::Range(bounds) => bounds
            .iter()
            .map(|(side, bound)| {
                let name = variant(side);
                if bound.is_text {
                    let text = &bound.expr;
                    quote!(Bound(__so::Side::#name, #text))
                } else {
                    let number = number(bound);
                    quote!(#name(#number))
                }
            })
            .collect(),
        Kind::Length(length) => {
            let bounds = [
                (quote!(MinLength), &length.min),
                (quote!(MaxLength), &length.max),
            ];
            bounds
                .into_iter()
                .filter_map(|(name, bound)| Some((name, &bound.as_ref()?.expr)))
                .map(|(name, expr)| quote!(#name((#expr) as u64)))
                .collect()
        }
        Kind::OneOf(options) => vec![quote!(OneOf(&[#(#options),*]))],
        Kind::OneOfConstant(options) => vec![quote!(OneOf(&#options))],
        Kind::OneOfInts(options) => vec![quote!(OneOfInts(__so::Cow::Borrowed(&[#(#options),*])))],
        Kind::Pattern(source) => vec![pattern(
            quote!(&::std::string::ToString::to_string(&#source)),
        )],
        Kind::RegexAt(regex) => vec![pattern(
            quote!(::validator::AsRegex::as_regex(&&#regex).as_str()),
        )],
        Kind::Url(hosts) => vec![quote!(Url(&[#(#hosts),*]))],
        Kind::Flag(flag) => {
            let name = variant(flag);
            vec![quote!(#name)]
        }
        Kind::Each(inner) => {
            let inner = slice(inner);
            vec![quote!(Each(#inner))]
        }
        Kind::Unsent(inner) => {
            let inner = slice(inner);
            vec![quote!(Unsent(#inner))]
        }
    };
    values
        .into_iter()
        .map(|value: TokenStream| quote!(__so::Constraint::#value))
        .collect()
}

/// Returns the name of the runtime's variant for a `Side` or a `Flag`.
fn variant(value: &impl Debug) -> Ident {
    Ident::new(&format!("{value:?}"), Span::call_site())
}

/// Returns a numeric bound as an expression of type `Num`.
fn number(bound: &Bound) -> TokenStream {
    let expr = &bound.expr;
    match (bound.int, bound.float.map(Literal::f64_suffixed)) {
        (Some(int), _) => quote!(__so::Num::Int(#int)),
        (_, Some(float)) => quote!(__so::Num::Float(#float)),
        _ => quote!(__so::Num::from_casts((#expr) as i128, (#expr) as f64)),
    }
}
