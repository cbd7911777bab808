//! Reads the constraints in the `validator` crate's `#[validate(..)]`, so that they reach the
//! schema. Errors in that attribute are left for `validator` to report.

use syn::{Attribute, Expr, Lit, UnOp};

use super::bound::{read_length, read_range};
use super::{Constraint, Flag, Item, Kind, items, split};
use crate::sink::Sink;

/// Returns true if a type with these attributes and fields has a `Validate` impl to call. A type
/// with a `context` implements `ValidateArgs` instead, whose arguments the library does not have.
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

/// Returns each constraint that is known at compile time, with the code of `validator`'s error for it.
pub(super) fn constraints(attrs: &[Attribute]) -> Vec<(String, Constraint)> {
    let items = items(attrs, "validate", &mut Sink::default());
    items.iter().filter_map(read_constraint).collect()
}

/// Reads one item of `#[validate(..)]` as its error code and its constraint. Returns `None` if it
/// has no counterpart here, or is not known at compile time.
fn read_constraint(item: &Item) -> Option<(String, Constraint)> {
    let mut options = split(item.list.clone().unwrap_or_default(), &mut Sink::default());
    let own_code = options.iter().find(|option| option.name == "code");
    let own_code = own_code.and_then(|code| code.text().ok());
    options.retain(|option| option.name != "message" && option.name != "code");
    let are_const = || {
        options
            .iter()
            .all(|option| option.value("").is_ok_and(|expr| is_const_expr(&expr)))
    };

    let (code, kind) = match item.name.to_string().as_str() {
        "range" if are_const() => ("range", read_range(&options).ok()?),
        "length" if are_const() => ("length", read_length(&options).ok()?),
        "email" => ("email", Kind::Flag(Flag::Email)),
        "url" => ("url", Kind::Flag(Flag::AnyUrl)),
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
    let span = item.name.span();
    let code = own_code.map_or(code.to_owned(), |own| own.value());
    Some((code, Constraint { kind, span }))
}

/// Returns true if a bound can be used in `const` data.
fn is_const_expr(expr: &Expr) -> bool {
    match expr {
        // `validator` reads a string as an expression, whose value may not be constant.
        Expr::Lit(literal) => !matches!(literal.lit, Lit::Str(_)),
        Expr::Path(_) => true,
        Expr::Unary(unary) => matches!(unary.op, UnOp::Neg(_)) && is_const_expr(&unary.expr),
        Expr::Group(group) => is_const_expr(&group.expr),
        _ => false,
    }
}
