//! Makes text from a user, a model or a server safe to print.

/// Escapes control characters, line separators and bidirectional overrides, so that the text cannot
/// steer a terminal or forge a line of a log.
pub(crate) fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}
