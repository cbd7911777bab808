//! Reads `#[schemars(..)]`, and the constraints of `#[garde(..)]` as schemars does. A type that had
//! its schema from schemars keeps all that it said.

use proc_macro2::TokenStream;
use syn::{Attribute, Error, Expr, Result, Type};

use super::bound::{read_length, read_range};
use super::docs::literal_string;
use super::{Constraint, Flag, Item, Kind, items, split};
use crate::sink::Sink;

/// The options that change a schema by running code, or in ways that have no counterpart here.
const OPAQUE_OPTIONS: [&str; 7] = [
    "schema_with",
    "extend",
    "transform",
    "phone",
    "ip",
    "ipv4",
    "ipv6",
];

/// What the attributes of a type, a variant or a field ask of its schema.
#[derive(Default)]
pub(super) struct Schemars {
    pub(super) description: Option<Expr>,
    pub(super) examples: Vec<Expr>,
    pub(super) constraints: Vec<Constraint>,
    /// The type from `with = ".."`, whose schema stands for the item's own.
    pub(super) with: Option<Type>,
    pub(super) is_skipped: bool,
    pub(super) is_required: bool,
    pub(super) denies_unknown_fields: bool,
}

impl Schemars {
    /// Reads the attributes. An option that cannot be honoured is an error, unless the item has
    /// `#[llm(..)]`, which is then taken to say the same.
    pub(super) fn read(attrs: &[Attribute], sink: &mut Sink) -> Self {
        // schemars and garde report the mistakes in their own attributes.
        let mut ignored = Sink::default();
        let has_llm = attrs.iter().any(|attr| attr.path().is_ident("llm"));

        let mut this = Self::default();
        for item in items(attrs, "schemars", &mut ignored) {
            let result = this.read_option(&item);
            if !has_llm {
                sink.ok(result);
            }
        }
        for item in items(attrs, "garde", &mut ignored) {
            this.is_required |= item.name == "required";
            this.constraints
                .extend(read_constraint(&item).ok().flatten());
        }
        this
    }

    fn read_option(&mut self, item: &Item) -> Result<()> {
        match item.name.to_string().as_str() {
            "description" => self.description = Some(item.string_expr()?),
            "example" => self.examples.extend(item.value("").ok()),
            "with" => self.with = Some(item.text()?.parse()?),
            "skip" | "skip_deserializing" => self.is_skipped = true,
            "required" => self.is_required = true,
            "deny_unknown_fields" => self.denies_unknown_fields = true,
            _ => self.constraints.extend(read_constraint(item)?),
        }
        Ok(())
    }
}

/// Reads a constraint. Returns `None` for an option that allows the same values, such as `title`.
fn read_constraint(item: &Item) -> Result<Option<Constraint>> {
    let options = options_of(item);
    let pattern = options.iter().find(|option| option.name == "pattern");

    let kind = match item.name.to_string().as_str() {
        "range" => read_range(&options)?,
        "length" => read_length(&options)?,
        "email" => Kind::Flag(Flag::Email),
        "url" => Kind::Flag(Flag::AnyUrl),
        "pattern" => Kind::Pattern(syn::parse2(item.list("\"..\"")?)?),
        "regex" => match pattern {
            Some(pattern) => Kind::Pattern(pattern.value("\"..\"")?),
            None => Kind::Pattern(unquoted(options.first().unwrap_or(item))?),
        },
        "contains" => {
            let part = literal_string(&pattern.unwrap_or(item).value("\"..\"")?);
            let source = regex_syntax::escape(&part.ok_or_else(|| cannot_honour(item))?);
            Kind::Pattern(syn::parse_quote!(#source))
        }
        "inner" => {
            let inner = options.iter().map(read_constraint);
            Kind::Each(inner.filter_map(Result::transpose).collect::<Result<_>>()?)
        }
        name if OPAQUE_OPTIONS.contains(&name) => return Err(cannot_honour(item)),
        _ => return Ok(None),
    };
    let span = item.name.span();
    Ok(Some(Constraint { kind, span }))
}

/// Returns the options in an item's brackets, with each bound that is in quotes taken out of them.
fn options_of(item: &Item) -> Vec<Item> {
    let mut options = split(item.list.clone().unwrap_or_default(), &mut Sink::default());
    if item.name == "range" || item.name == "length" {
        // A bare word, such as garde's `chars`, is no bound.
        options.retain(|option| option.value.is_some());
        for option in &mut options {
            if let Ok(tokens) = option.text().and_then(|text| text.parse::<TokenStream>()) {
                option.value = Some(tokens);
            }
        }
    }
    options
}

/// Returns an item's value as an expression, which older versions of schemars have in quotes.
fn unquoted(item: &Item) -> Result<Expr> {
    let in_quotes = item.text().and_then(|text| text.parse());
    in_quotes.or_else(|_| item.value("PATTERN"))
}

fn cannot_honour(item: &Item) -> Error {
    let message = format!(
        "this `{}` would not reach the model's schema; say the same beside it with `#[llm(..)]`, \
         such as `range(..)`, `one_of(..)`, `pattern = ..` or `wire = Type`",
        item.name
    );
    Error::new(item.name.span(), message)
}
