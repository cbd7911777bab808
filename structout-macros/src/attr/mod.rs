//! Reads `#[llm(..)]`. Items are split before they are understood, so one bad item hides no other.

mod constraint;
mod options;
mod validate;

pub use constraint::{Bound, Constraint, Kind};
pub use options::{FieldAttrs, Rule, TypeAttrs, variant_docs};
use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use syn::parse::Parse;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, LitStr, Meta, Path, Result, Token};
pub use validate::uses_validator;

use crate::sink::Sink;

pub fn default_runtime() -> Path {
    syn::parse_quote!(::structout_runtime)
}

/// `name`, `name = value` or `name(list)`.
pub struct Item {
    pub name: Ident,
    value: Option<TokenStream>,
    list: Option<TokenStream>,
}

/// The items of every attribute called `name`.
pub fn items(attrs: &[Attribute], name: &str, sink: &mut Sink) -> Vec<Item> {
    let mut items = Vec::new();
    for attr in attrs.iter().filter(|attr| attr.path().is_ident(name)) {
        match &attr.meta {
            Meta::List(list) => items.extend(split(list.tokens.clone(), sink)),
            _ => sink.error(attr, format!("write `#[{name}(..)]`")),
        }
    }
    items
}

pub fn derives(attrs: &[Attribute]) -> Vec<Path> {
    let lists = attrs.iter().filter(|attr| attr.path().is_ident("derive"));
    lists
        .filter_map(|attr| {
            attr.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)
                .ok()
        })
        .flatten()
        .collect()
}

/// Whether a `<` after these tokens starts a type's arguments, and is no shift or comparison.
fn opens_type(part: &[TokenTree]) -> bool {
    matches!(part.first(), Some(TokenTree::Ident(name)) if name == "wire")
        || matches!(part.last(), Some(TokenTree::Punct(before)) if matches!(before.as_char(), ':' | '='))
}

/// Splits at the commas that are outside of brackets, a generic type's included.
fn parts(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let mut parts = Vec::new();
    let mut part = Vec::new();
    // Angle brackets are plain punctuation, not a group, so their depth has to be counted.
    let mut angles = 0_usize;
    for token in tokens {
        if let TokenTree::Punct(punct) = &token {
            match punct.as_char() {
                ',' if angles == 0 => {
                    parts.push(std::mem::take(&mut part));
                    continue;
                }
                '<' if angles > 0 || opens_type(&part) => angles += 1,
                '>' => angles = angles.saturating_sub(1),
                _ => {}
            }
        }
        part.push(token);
    }
    parts.push(part);
    parts.retain(|part| !part.is_empty());
    parts
}

fn split(tokens: TokenStream, sink: &mut Sink) -> Vec<Item> {
    let item = |part: Vec<TokenTree>| match &part[..] {
        [TokenTree::Ident(name)] => Ok(Item {
            name: name.clone(),
            value: None,
            list: None,
        }),
        [TokenTree::Ident(name), TokenTree::Group(list)]
            if list.delimiter() == Delimiter::Parenthesis =>
        {
            Ok(Item {
                name: name.clone(),
                value: None,
                list: Some(list.stream()),
            })
        }
        [TokenTree::Ident(name), TokenTree::Punct(equals), value @ ..]
            if equals.as_char() == '=' && !value.is_empty() =>
        {
            Ok(Item {
                name: name.clone(),
                value: Some(value.iter().cloned().collect()),
                list: None,
            })
        }
        _ => Err(Error::new_spanned(
            TokenStream::from_iter(part),
            "write `name`, `name = value` or `name(..)`",
        )),
    };
    parts(tokens)
        .into_iter()
        .filter_map(|part| sink.ok(item(part)))
        .collect()
}

impl Item {
    fn usage(&self, form: &str) -> Error {
        Error::new(self.name.span(), format!("write `{}{form}`", self.name))
    }

    fn flag(&self) -> Result<()> {
        if self.value.is_none() && self.list.is_none() {
            Ok(())
        } else {
            Err(self.usage(""))
        }
    }

    /// `example` shows the right form in the error.
    fn value<T: Parse>(&self, example: &str) -> Result<T> {
        let value = self
            .value
            .clone()
            .ok_or_else(|| self.usage(&format!(" = {example}")))?;
        syn::parse2(value.clone())
            .map_err(|_| Error::new_spanned(value, format!("write `{} = {example}`", self.name)))
    }

    fn text(&self) -> Result<LitStr> {
        self.value("\"..\"")
    }

    /// A path, bare or in a string as serde and validator write it.
    pub fn path(&self) -> Result<Path> {
        self.text()
            .and_then(|text| text.parse())
            .or_else(|_| self.value("path::to::item"))
    }

    fn list(&self, example: &str) -> Result<TokenStream> {
        self.list
            .clone()
            .filter(|list| !list.is_empty())
            .ok_or_else(|| self.usage(&format!("({example})")))
    }

    fn unknown(&self, known: &[&str]) -> Error {
        let name = self.name.to_string();
        let hint = match name.as_str() {
            "min" | "max" | "minimum" | "maximum" if known.contains(&"range") => Some("range"),
            "min_length" | "max_length" | "len" if known.contains(&"length") => Some("length"),
            "regex" if known.contains(&"pattern") => Some("pattern"),
            _ => known
                .iter()
                .map(|known| (strsim::jaro_winkler(&name, known), *known))
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .filter(|(likeness, _)| *likeness > 0.75)
                .map(|(_, nearest)| nearest),
        };
        let advice = match hint {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("here you can use {}", known.join(", ")),
        };
        Error::new(
            self.name.span(),
            format!("unknown attribute `{name}`; {advice}"),
        )
    }
}
