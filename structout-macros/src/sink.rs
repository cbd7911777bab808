use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::ToTokens;

/// Gathers mistakes, each on the tokens to change.
#[derive(Default)]
pub struct Sink(Vec<syn::Error>);

impl Sink {
    pub fn error(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }

    pub fn ok<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }

    pub fn into_errors(self) -> TokenStream {
        self.0.iter().map(syn::Error::to_compile_error).collect()
    }
}
