//! Parses `#[llm(..)]` and similar attributes. They are split into items before any is interpreted,
//! so that one bad item hides no other.

mod bound;
mod constraint;
mod docs;
mod example;
mod options;
mod schemars;
mod validate;

pub use bound::{Bound, Side};
pub use constraint::{Constraint, Flag, Kind};
pub use docs::Docs;
pub use options::{FieldAttrs, Rule, TypeAttrs, VariantAttrs};
use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use syn::parse::Parse;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, LitStr, Meta, Path, Result, Token};
pub use validate::uses_validator;

use crate::sink::Sink;

/// Returns the path of the runtime crate, for a type with no `#[llm(crate = ..)]`.
pub fn default_runtime() -> Path {
    syn::parse_quote!(::structout_runtime)
}

/// The Jaro-Winkler similarity above which a known name is suggested for a misspelt one.
const MIN_SIMILARITY: f64 = 0.75;

/// One item of an attribute: `name`, `name = value` or `name(list)`.
pub struct Item {
    pub name: Ident,
    value: Option<TokenStream>,
    list: Option<TokenStream>,
}

/// Returns the items of every attribute called `name`.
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

/// Returns the paths in all `#[derive(..)]` attributes.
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

/// Returns true if a `<` after these tokens starts a type's arguments, rather than being a shift or
/// a comparison. The value of `wire` is a type, so every `<` in that value starts arguments.
fn opens_type(part: &[TokenTree]) -> bool {
    let is_wire = matches!(part.first(), Some(TokenTree::Ident(name)) if name == "wire");
    match part.last() {
        Some(TokenTree::Punct(before)) => is_wire || matches!(before.as_char(), ':' | '='),
        _ => is_wire,
    }
}

/// Splits tokens at the commas that are outside all brackets, including a generic type's.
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

/// Parses comma-separated items, and reports those that are malformed.
fn split(tokens: TokenStream, sink: &mut Sink) -> Vec<Item> {
    parts(tokens)
        .into_iter()
        .filter_map(|part| sink.ok(Item::parse(part)))
        .collect()
}

impl Item {
    /// Parses the tokens between two commas as an item.
    fn parse(tokens: Vec<TokenTree>) -> Result<Self> {
        let (name, value, list) = match &tokens[..] {
            [TokenTree::Ident(name)] => (name, None, None),
            [TokenTree::Ident(name), TokenTree::Group(list)]
                if list.delimiter() == Delimiter::Parenthesis =>
            {
                (name, None, Some(list.stream()))
            }
            [TokenTree::Ident(name), TokenTree::Punct(equals), value @ ..]
                if equals.as_char() == '=' && !value.is_empty() =>
            {
                (name, Some(value.iter().cloned().collect()), None)
            }
            _ => {
                return Err(Error::new_spanned(
                    TokenStream::from_iter(tokens),
                    "write `name`, `name = value` or `name(..)`",
                ));
            }
        };
        Ok(Self {
            name: name.clone(),
            value,
            list,
        })
    }

    /// Returns an error that shows the right way to write the item: its name followed by `form`.
    fn usage(&self, form: &str) -> Error {
        Error::new(self.name.span(), format!("write `{}{form}`", self.name))
    }

    /// Checks that the item is a bare name.
    fn flag(&self) -> Result<()> {
        if self.value.is_none() && self.list.is_none() {
            Ok(())
        } else {
            Err(self.usage(""))
        }
    }

    /// Parses the value of `name = value`. An error shows `example` as the right form.
    fn value<T: Parse>(&self, example: &str) -> Result<T> {
        let value = self
            .value
            .clone()
            .ok_or_else(|| self.usage(&format!(" = {example}")))?;
        syn::parse2(value.clone())
            .map_err(|_| Error::new_spanned(value, format!("write `{} = {example}`", self.name)))
    }

    /// Parses the value as a string literal.
    fn text(&self) -> Result<LitStr> {
        self.value("\"..\"")
    }

    /// Parses the value as a string literal, or as an expression such as a constant's name.
    fn string_expr(&self) -> Result<Expr> {
        match self.value("\"..\"")? {
            Expr::Lit(_) => self.text().map(|text| syn::parse_quote!(#text)),
            other => Ok(other),
        }
    }

    /// Parses the value as a path, either bare or in a string as serde and validator write it.
    pub fn path(&self) -> Result<Path> {
        self.text()
            .and_then(|text| text.parse())
            .or_else(|_| self.value("path::to::item"))
    }

    /// Returns the non-empty list of `name(list)`. An error shows `example` as the right form.
    fn list(&self, example: &str) -> Result<TokenStream> {
        self.list
            .clone()
            .filter(|list| !list.is_empty())
            .ok_or_else(|| self.usage(&format!("({example})")))
    }

    /// Returns the error for an item whose name is not among the `known` ones, with a suggestion.
    fn unknown(&self, known: &[&str]) -> Error {
        let name = self.name.to_string();
        let hint = match name.as_str() {
            "min" | "max" | "minimum" | "maximum" if known.contains(&"range") => Some("range"),
            "min_length" | "max_length" | "len" if known.contains(&"length") => Some("length"),
            "validate" if known.contains(&"rule") => Some("rule"),
            "regex" if known.contains(&"pattern") => Some("pattern"),
            _ => known
                .iter()
                .map(|known| (strsim::jaro_winkler(&name, known), *known))
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .filter(|(similarity, _)| *similarity > MIN_SIMILARITY)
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
