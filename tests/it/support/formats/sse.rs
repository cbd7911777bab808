//! Helpers to write server-sent events.

use serde_json::Value;

/// Formats a server-sent event that has only data.
pub fn event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

/// Formats a server-sent event that is named for its data's `type`.
pub(super) fn named_event(data: &Value) -> String {
    format!("event: {}\n{}", data["type"].as_str().unwrap(), event(data))
}

/// Splits a text into pieces of `size` characters.
pub(super) fn pieces(text: &str, size: usize) -> Vec<String> {
    text.chars()
        .collect::<Vec<_>>()
        .chunks(size)
        .map(|piece| piece.iter().collect())
        .collect()
}
