//! Collects compile errors, so that one build reports them all.

use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::ToTokens;

/// The errors found so far, each pointing at the tokens to change.
#[derive(Default)]
pub struct Sink(Vec<syn::Error>);

impl Sink {
    /// Records an error that points at `tokens`.
    pub fn error(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }

    /// Returns a result's value, or records its error and returns `None`.
    pub fn ok<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }

    /// Returns a `compile_error!` for each error.
    pub fn into_errors(self) -> TokenStream {
        self.0.iter().map(syn::Error::to_compile_error).collect()
    }
}
