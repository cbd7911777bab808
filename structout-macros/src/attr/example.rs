//! Writes the value of `example = ..` as JSON.

use syn::{Error, Expr, Lit, Result, UnOp};

use super::Item;

/// Reads `example = ..`, as the text that the description shows.
pub(super) fn read_example(item: &Item) -> Result<String> {
    let expr: Expr = item.value("\"A-102\"")?;
    literal_text(&expr)
        .ok_or_else(|| Error::new_spanned(expr, "an example is a literal, or a list of literals"))
}

/// Writes a literal or an array of literals in JSON's style, or returns `None` for any other
/// expression.
pub(super) fn literal_text(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Str(text) => Some(json_string(&text.value())),
            Lit::Char(c) => Some(json_string(&c.value().to_string())),
            Lit::Int(int) => Some(int.base10_digits().to_owned()),
            Lit::Float(float) => Some(float.base10_digits().to_owned()),
            Lit::Bool(flag) => Some(flag.value.to_string()),
            _ => None,
        },
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            let is_number = |text: &String| text.starts_with(|first: char| first.is_ascii_digit());
            let number = literal_text(&unary.expr).filter(is_number)?;
            Some(format!("-{number}"))
        }
        Expr::Group(group) => literal_text(&group.expr),
        Expr::Reference(reference) => literal_text(&reference.expr),
        Expr::Array(array) => array
            .elems
            .iter()
            .map(literal_text)
            .collect::<Option<Vec<_>>>()
            .map(|items| format!("[{}]", items.join(", "))),
        _ => None,
    }
}

/// Writes a JSON string. Rust's `{:?}` would not do, since it escapes the combining marks of
/// scripts such as Hindi and Thai.
fn json_string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
