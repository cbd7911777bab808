//! Parses the text of a table's cell.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::eval::fields::{Field, JsonType};

const LIST_SEPARATORS: [char; 4] = [',', ';', '|', '\n'];

/// Returns a field's label, or `None` if the cell gives none: it is `?`, or is empty and the field
/// cannot be null. Numbers and booleans stay text, for the type's parser to read.
pub(super) fn parse_label(text: &str, field: &Field<'_>) -> Result<Option<Value>, String> {
    let is_text = field.allows(JsonType::String)
        && !field.allows(JsonType::Object)
        && !field.allows(JsonType::Array);
    match text {
        "?" => Ok(None),
        "" => Ok(field.allows(JsonType::Null).then_some(Value::Null)),
        _ if field.allows(JsonType::Null) && text.eq_ignore_ascii_case("null") => {
            Ok(Some(Value::Null))
        }
        _ if !is_text && text.starts_with(['[', '{']) => serde_json::from_str(text)
            .map(Some)
            .map_err(|error| format!("the cell is not JSON: {error}")),
        _ if field.allows(JsonType::Array) && text.contains(LIST_SEPARATORS) => Err(format!(
            "{text:?} could be one item or several; write a JSON list such as [\"a\", \"b\"]"
        )),
        _ => Ok(Some(Value::from(text))),
    }
}

/// Parses the names of tags or tools, as a JSON list or with separators between them.
pub(super) fn parse_names(text: &str) -> Result<BTreeSet<String>, String> {
    if text.starts_with('[') {
        return serde_json::from_str(text)
            .map_err(|error| format!("the cell is not a JSON list of names: {error}"));
    }

    Ok(text
        .split(LIST_SEPARATORS)
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect())
}

/// Parses a boolean. An empty cell is false.
pub(super) fn parse_flag(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" | "" => Ok(false),
        _ => Err(format!("must be true, false or empty, but is {text:?}")),
    }
}
