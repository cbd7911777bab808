//! Pieces of syntax in llguidance's dialect of the Lark grammar language.

use serde_json::Value;

/// Returns `text` as a string literal. Lark's are JSON strings, except that DEL must be escaped.
pub(super) fn literal(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', "\\u007f")
}

/// Returns the body of a rule for a JSON array that has from `min` to `max` of `item`.
pub(super) fn json_array(item: &str, min: u64, max: Option<u64>) -> String {
    let min_further = min.saturating_sub(1);
    let items = match max {
        Some(0) => return r#""[" "]""#.into(),
        Some(1) => item.to_owned(),
        Some(max) => format!(r#"{item} (", " {item}){{{min_further},{}}}"#, max - 1),
        None => format!(r#"{item} (", " {item}){{{min_further},}}"#),
    };
    let optional = if min == 0 { "?" } else { "" };
    format!(r#""[" ({items}){optional} "]""#)
}
