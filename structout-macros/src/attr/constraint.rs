//! Reads the constraints in a field's `#[llm(..)]`, and finds the errors that need no knowledge of
//! the field's type.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream};

use syn::spanned::Spanned;
use syn::{Error, Expr, LitStr, Result};

use super::bound::{Bound, Length, Side, read_length, read_range};
use super::docs::literal_string;
use super::{Item, parts, split};
use crate::sink::Sink;

/// The names of the constraints in `#[llm(..)]`.
pub const NAMES: [&str; 12] = [
    "range",
    "length",
    "one_of",
    "pattern",
    "email",
    "url",
    "unique",
    "each",
    "trim",
    "quoted",
    "unsent",
    "sensitive",
];

/// A constraint from a field's attributes.
pub struct Constraint {
    pub kind: Kind,
    /// The token that an error points at if the constraint does not suit the field's type.
    pub span: Span,
}

/// What a constraint requires.
#[allow(
    clippy::large_enum_variant,
    reason = "a type has only a few, and only while it compiles"
)]
pub enum Kind {
    Range(Vec<(Side, Bound)>),
    Length(Length),
    OneOf(Vec<LitStr>),
    /// A constant array or slice of strings.
    OneOfConstant(Expr),
    OneOfInts(Vec<i128>),
    /// A regex, as a literal or as an expression that displays as one.
    Pattern(Expr),
    /// The expression in `validator`'s `regex(path = ..)`.
    RegexAt(Expr),
    /// A URL, on one of these hosts if any are listed.
    Url(Vec<LitStr>),
    Flag(Flag),
    /// Constraints on each item of a list, or on each value of a map.
    Each(Vec<Constraint>),
    /// Constraints that are checked locally, and never sent as schema keywords.
    Unsent(Vec<Constraint>),
}

/// A constraint with no arguments. Each has the name of its variant of the runtime's `Constraint`,
/// which generated code takes from `Debug`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flag {
    Email,
    AnyUrl,
    Unique,
    Trim,
    Quoted,
    Sensitive,
}

/// Reads a constraint, or returns `None` if the item does not name a constraint.
pub(super) fn read(item: &Item, sink: &mut Sink) -> Option<Result<Constraint>> {
    let flag = |flag| item.flag().map(|()| Kind::Flag(flag));
    let kind = match item.name.to_string().as_str() {
        "range" => item
            .list("min = 1, max = 5")
            .and_then(|list| read_range(&split(list, sink))),
        "length" => item
            .list("min = 1, max = 80")
            .and_then(|list| read_length(&split(list, sink))),
        "one_of" if item.value.is_some() => item.value("SIZES").map(Kind::OneOfConstant),
        "one_of" => read_one_of(item),
        "pattern" => item.string_expr().and_then(read_pattern),
        "url" if item.list.is_some() => item
            .list("hosts(\"example.com\")")
            .and_then(|list| read_hosts(&split(list, sink))),
        "url" => item.flag().map(|()| Kind::Url(Vec::new())),
        "email" => flag(Flag::Email),
        "unique" => flag(Flag::Unique),
        "trim" => flag(Flag::Trim),
        "quoted" => flag(Flag::Quoted),
        "sensitive" => flag(Flag::Sensitive),
        "each" => item
            .list("length(max = 80)")
            .map(|list| read_nested(list, sink))
            .and_then(each_of),
        "unsent" => item
            .list("length(max = 80)")
            .map(|list| Kind::Unsent(read_nested(list, sink))),
        _ => return None,
    };
    Some(kind.map(|kind| Constraint {
        kind,
        span: item.name.span(),
    }))
}

/// Reads the constraints inside `each(..)` or `unsent(..)`.
fn read_nested(list: TokenStream, sink: &mut Sink) -> Vec<Constraint> {
    let items = split(list, sink);
    let constraint = |item: Item| {
        let result = read(&item, sink).unwrap_or_else(|| Err(item.unknown(&NAMES)));
        sink.ok(result)
    };
    items.into_iter().filter_map(constraint).collect()
}

/// Builds an `each` constraint, which must not contain another.
fn each_of(inner: Vec<Constraint>) -> Result<Kind> {
    fn find_each(constraints: &[Constraint]) -> Option<Span> {
        constraints
            .iter()
            .find_map(|constraint| match &constraint.kind {
                Kind::Each(_) => Some(constraint.span),
                Kind::Unsent(inner) => find_each(inner),
                _ => None,
            })
    }
    match find_each(&inner) {
        Some(span) => Err(Error::new(
            span,
            "`each` does not nest; wrap the inner list in a newtype and put `each` on that",
        )),
        None => Ok(Kind::Each(inner)),
    }
}

/// Reads `one_of(..)`, whose values are distinct and either all strings or all integers.
fn read_one_of(item: &Item) -> Result<Kind> {
    let list = item.list("..").map_err(|_| {
        Error::new(
            item.name.span(),
            "`one_of` needs its values, as in `one_of(\"low\", \"high\")`",
        )
    })?;

    let mut texts = Vec::new();
    let mut ints = Vec::new();
    let mut seen = HashSet::new();
    for part in parts(list) {
        let tokens = TokenStream::from_iter(part);
        let int = syn::parse2(tokens.clone())
            .and_then(Bound::new)
            .ok()
            .and_then(|bound| bound.int);
        let is_new = match (syn::parse2::<LitStr>(tokens.clone()), int) {
            (Ok(text), _) if ints.is_empty() => {
                texts.push(text.clone());
                seen.insert(text.value())
            }
            (_, Some(int)) if texts.is_empty() => {
                ints.push(int);
                seen.insert(int.to_string())
            }
            _ => {
                return Err(Error::new_spanned(
                    tokens,
                    "`one_of` takes either string literals or integer literals",
                ));
            }
        };
        if !is_new {
            return Err(Error::new_spanned(
                tokens,
                "this value is already in the `one_of`; remove it",
            ));
        }
    }

    Ok(if ints.is_empty() {
        Kind::OneOf(texts)
    } else {
        Kind::OneOfInts(ints)
    })
}

/// Reads a `pattern`, which must be a valid regex. A constant is checked when the schema is built.
fn read_pattern(source: Expr) -> Result<Kind> {
    let cause = match regex_syntax::parse(&literal_string(&source).unwrap_or_default()) {
        Ok(_) => return Ok(Kind::Pattern(source)),
        Err(regex_syntax::Error::Parse(error)) => error.kind().to_string(),
        Err(regex_syntax::Error::Translate(error)) => error.kind().to_string(),
        Err(error) => error.to_string(),
    };
    Err(Error::new(
        source.span(),
        format!("this is not a valid regex: {cause}; use the syntax of the `regex` crate"),
    ))
}

/// Reads the options of `url(hosts(..))`.
fn read_hosts(items: &[Item]) -> Result<Kind> {
    let mut hosts = Vec::new();
    for item in items {
        if item.name != "hosts" {
            return Err(item.unknown(&["hosts"]));
        }
        for part in parts(item.list("\"example.com\"")?) {
            let tokens = TokenStream::from_iter(part);
            // A host in brackets is an IPv6 address, which may contain colons.
            let is_bare = |host: &LitStr| {
                !host.value().is_empty()
                    && (host.value().starts_with('[')
                        || !host.value().contains(['/', ':', '*', '@', ' ']))
            };
            let host = syn::parse2(tokens.clone()).ok().filter(is_bare);
            hosts.push(host.ok_or_else(|| {
                Error::new(
                    tokens.span(),
                    "write a bare host such as \"example.com\": no scheme, port, path or wildcard",
                )
            })?);
        }
    }
    Ok(Kind::Url(hosts))
}
