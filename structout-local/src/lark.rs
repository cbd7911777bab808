//! Text in llguidance's Lark dialect.

use serde_json::Value;

/// Lark reads a JSON string, except that it takes no raw DEL.
pub(super) fn literal(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', "\\u007f")
}
