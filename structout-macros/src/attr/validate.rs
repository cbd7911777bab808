//! Reads the constraints in `#[validate(..)]`, so that they reach the schema. Mistakes there are `validator`'s to report.

use syn::{Attribute, Expr};

use super::constraint::{Constraint, Kind, length, range};
use super::{Item, items, split};
use crate::sink::Sink;

/// Whether the type has a `Validate` impl to call. One with a `context` has none.
pub fn uses_validator<'a>(
    own: &[Attribute],
    mut fields: impl Iterator<Item = &'a [Attribute]>,
) -> bool {
    let marked = |attrs: &[Attribute]| attrs.iter().any(|attr| attr.path().is_ident("validate"));
    (marked(own) || fields.any(marked))
        && items(own, "validate", &mut Sink::default())
            .iter()
            .all(|item| item.name != "context")
}

/// Each constraint that can be known at compile time, with its error code.
pub(super) fn constraints(attrs: &[Attribute]) -> Vec<(&'static str, Constraint)> {
    let quiet = &mut Sink::default();
    let constraint = |item: Item| {
        let mut options = split(item.list.clone().unwrap_or_default(), &mut Sink::default());
        options.retain(|option| option.name != "message" && option.name != "code");
        let constant = || {
            options
                .iter()
                .all(|option| option.value("").is_ok_and(|expr| is_constant(&expr)))
        };
        let (code, kind) = match item.name.to_string().as_str() {
            "range" if constant() => ("range", range(&options).ok()?),
            "length" if constant() => ("length", length(&options).ok()?),
            "email" => ("email", Kind::Flag("Email")),
            "url" => ("url", Kind::Flag("AnyUrl")),
            "regex" => {
                let path = options.iter().find(|option| option.name == "path")?;
                let regex = path
                    .text()
                    .and_then(|text| text.parse())
                    .or_else(|_| path.value(""))
                    .ok()?;
                ("regex", Kind::RegexAt(regex))
            }
            _ => return None,
        };
        Some((
            code,
            Constraint {
                kind,
                span: item.name.span(),
            },
        ))
    };
    items(attrs, "validate", quiet)
        .into_iter()
        .filter_map(constraint)
        .collect()
}

fn is_constant(expr: &Expr) -> bool {
    match expr {
        // To `validator`, a string is an expression.
        Expr::Lit(literal) => !matches!(literal.lit, syn::Lit::Str(_)),
        Expr::Path(_) => true,
        Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Neg(_)) && is_constant(&unary.expr),
        Expr::Group(group) => is_constant(&group.expr),
        _ => false,
    }
}
