//! Reads the constraints in a field's `#[llm(..)]`, and finds the errors that need no knowledge of
//! the field's type.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, Lit, LitStr, Result, UnOp};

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
    /// The bounds of a `range`, each with the name of its variant of the runtime's `Constraint`.
    Range(Vec<(&'static str, Bound)>),
    Length(Length),
    OneOf(Vec<LitStr>),
    OneOfInts(Vec<i128>),
    Pattern(LitStr),
    /// The expression in `validator`'s `regex(path = ..)`.
    RegexAt(Expr),
    /// A URL, on one of these hosts if any are listed.
    Url(Vec<LitStr>),
    /// The name of a variant of the runtime's `Constraint` that has no data.
    Flag(&'static str),
    /// Constraints on each item of a list, or on each value of a map.
    Each(Vec<Constraint>),
    /// Constraints that are checked locally, and never sent as schema keywords.
    Unsent(Vec<Constraint>),
}

/// The bounds of a `length`. `equal` sets both.
#[derive(Default)]
pub struct Length {
    pub min: Option<Bound>,
    pub max: Option<Bound>,
}

/// One end of a `range` or a `length`, which is a literal or a constant.
#[derive(Clone)]
pub struct Bound {
    pub expr: Expr,
    /// The value, if the bound is an integer literal.
    pub int: Option<i128>,
    /// The value, if the bound is any numeric literal.
    pub float: Option<f64>,
    /// True if the bound is a string, as that of a date is.
    pub is_text: bool,
}

/// Evaluates arithmetic on integer literals. If rustc did that, the result would be an `i32`, which
/// an expression such as `1 << 40` overflows.
fn evaluate(expr: &Expr) -> Option<i128> {
    match expr {
        Expr::Lit(syn::ExprLit {
            lit: Lit::Int(int), ..
        }) => int.base10_parse().ok(),
        Expr::Paren(inner) => evaluate(&inner.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            evaluate(&unary.expr)?.checked_neg()
        }
        Expr::Binary(binary) => {
            let (left, right) = (evaluate(&binary.left)?, evaluate(&binary.right)?);
            match binary.op {
                BinOp::Add(_) => left.checked_add(right),
                BinOp::Sub(_) => left.checked_sub(right),
                BinOp::Mul(_) => left.checked_mul(right),
                BinOp::Shl(_) => left.checked_mul(2_i128.checked_pow(right.try_into().ok()?)?),
                _ => None,
            }
        }
        _ => None,
    }
}

impl Bound {
    /// Reads a bound, with its value if that is known from the syntax.
    pub(super) fn new(expr: Expr) -> Result<Self> {
        // Arithmetic on literals is replaced with its result.
        if !matches!(expr, Expr::Lit(_) | Expr::Unary(_))
            && let Some(int) = evaluate(&expr)
        {
            let literal = proc_macro2::Literal::i128_suffixed(int);
            let expr = syn::parse2(quote::quote_spanned!(expr.span()=> (#literal)))?;
            return Ok(Self {
                expr,
                int: Some(int),
                float: Some(int as f64),
                is_text: false,
            });
        }

        let (sign, inner) = match &expr {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => (-1, &*unary.expr),
            Expr::Group(group) => return Self::new((*group.expr).clone()),
            other => (1, other),
        };
        let (int, float) = match inner {
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(int) => (
                    Some(int.base10_parse::<i128>()? * i128::from(sign)),
                    Some(int.base10_parse::<f64>()? * f64::from(sign)),
                ),
                Lit::Float(float) => (None, Some(float.base10_parse::<f64>()? * f64::from(sign))),
                Lit::Str(_) if sign == 1 => {
                    return Ok(Self {
                        expr,
                        int: None,
                        float: None,
                        is_text: true,
                    });
                }
                _ => {
                    return Err(Error::new_spanned(
                        expr,
                        "a bound is a number, a constant, or a date in quotes",
                    ));
                }
            },
            // Anything else is taken as a constant, whose value only the compiler knows.
            _ => (None, None),
        };

        if float.is_some_and(f64::is_infinite) {
            return Err(Error::new_spanned(
                expr,
                "this bound is outside every number type; lower it",
            ));
        }
        Ok(Self {
            expr,
            int,
            float,
            is_text: false,
        })
    }
}

/// Reads a constraint, or returns `None` if the item's name is not that of one.
pub(super) fn read(item: &Item, sink: &mut Sink) -> Option<Result<Constraint>> {
    let flag = |variant| item.flag().map(|()| Kind::Flag(variant));
    let kind = match item.name.to_string().as_str() {
        "range" => item
            .list("min = 1, max = 5")
            .and_then(|list| read_range(&split(list, sink))),
        "length" => item
            .list("min = 1, max = 80")
            .and_then(|list| read_length(&split(list, sink))),
        "one_of" => read_one_of(item),
        "pattern" => item.text().and_then(read_pattern),
        "url" if item.list.is_some() => item
            .list("hosts(\"example.com\")")
            .and_then(|list| read_hosts(&split(list, sink))),
        "url" => item.flag().map(|()| Kind::Url(Vec::new())),
        "email" => flag("Email"),
        "unique" => flag("Unique"),
        "trim" => flag("Trim"),
        "quoted" => flag("Quoted"),
        "sensitive" => flag("Sensitive"),
        "each" => item
            .list("length(max = 80)")
            .map(|list| read_nested(list, sink))
            .and_then(read_each),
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
fn read_each(inner: Vec<Constraint>) -> Result<Kind> {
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

/// Reads items such as `min = 1`, and returns their bounds in the order of `names`.
fn read_bounds<const N: usize>(items: &[Item], names: [&str; N]) -> Result<[Option<Bound>; N]> {
    let mut bounds = [const { None }; N];
    for item in items {
        let position = names
            .iter()
            .position(|name| item.name == name)
            .ok_or_else(|| item.unknown(&names))?;
        if bounds[position]
            .replace(Bound::new(item.value("1")?)?)
            .is_some()
        {
            return Err(Error::new(
                item.name.span(),
                format!("`{}` is given twice; keep one", item.name),
            ));
        }
    }
    Ok(bounds)
}

/// Checks that some value lies between two bounds, if both are literals.
fn check_order(low: Option<&Bound>, high: Option<&Bound>, exclusive: bool) -> Result<()> {
    let (Some(low), Some(high)) = (low, high) else {
        return Ok(());
    };
    let order = if let (Some(low), Some(high)) = (low.int, high.int) {
        low.cmp(&high)
    } else if let (Some(low), Some(high)) = (low.float, high.float) {
        low.total_cmp(&high)
    } else {
        return Ok(());
    };

    if order.is_gt() || (exclusive && order.is_eq()) {
        let message = format!(
            "no value is between this lower bound and the upper bound {}; swap or change them",
            high.expr.to_token_stream()
        );
        return Err(Error::new_spanned(&low.expr, message));
    }
    Ok(())
}

/// Reads the bounds in `range(..)`, which must leave some value between them.
pub(super) fn read_range(items: &[Item]) -> Result<Kind> {
    let bounds = read_bounds(items, ["min", "max", "exclusive_min", "exclusive_max"])?;
    let [min, max, above, below] = bounds.each_ref().map(Option::as_ref);
    check_order(min, max, false)?;
    check_order(min, below, true)?;
    check_order(above, max, true)?;
    check_order(above, below, true)?;
    Ok(Kind::Range(
        ["Min", "Max", "Above", "Below"]
            .into_iter()
            .zip(bounds)
            .filter_map(|(name, bound)| Some((name, bound?)))
            .collect(),
    ))
}

/// Reads the bounds in `length(..)`, which must be whole numbers from zero.
pub(super) fn read_length(items: &[Item]) -> Result<Kind> {
    let bounds = read_bounds(items, ["min", "max", "equal"])?;
    let is_count = |bound: &&Bound| {
        (bound.float.is_none() && !bound.is_text)
            || bound.int.is_some_and(|int| u64::try_from(int).is_ok())
    };
    if let Some(bound) = bounds.iter().flatten().find(|bound| !is_count(bound)) {
        return Err(Error::new_spanned(
            &bound.expr,
            "a length is a whole number from 0",
        ));
    }

    match bounds {
        [None, None, equal @ Some(_)] => Ok(Kind::Length(Length {
            min: equal.clone(),
            max: equal,
        })),
        [_, _, Some(equal)] => Err(Error::new_spanned(
            equal.expr,
            "`equal` leaves no room for `min` or `max`; keep one or the other",
        )),
        [min, max, None] => check_order(min.as_ref(), max.as_ref(), false)
            .map(|()| Kind::Length(Length { min, max })),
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

/// Reads a `pattern`, which must be a valid regex.
fn read_pattern(source: LitStr) -> Result<Kind> {
    let cause = match regex_syntax::parse(&source.value()) {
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
