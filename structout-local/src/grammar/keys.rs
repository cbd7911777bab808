//! The keys of a schema at whose values the generator may backtrack.
//!
//! The generator does not parse its own reply. It recognizes such a value by the text before it, so
//! every key here is in the form that [`key_text`] gives. An *option* is one value of an enum, and
//! a *quote* is a value that has to be copied from the input.

use serde_json::Value;

/// Returns an object's key as a reply has it before the value: `"name":`.
pub(crate) fn key_text(name: &str) -> String {
    format!("{}:", Value::from(name))
}

/// The keys at which the generator may backtrack. The grammar builder collects them, because it is
/// the one that walks the schema.
#[derive(Default)]
pub(crate) struct BacktrackKeys {
    /// The keys whose value is a quote or null. An unlikely quote there is replaced by null.
    pub(super) optional_quotes: Vec<String>,
    /// The keys whose value is one option. A likelier option may replace the first one written.
    pub(super) options: Vec<String>,
    /// The keys whose value is a list of options, each of which a likelier option may replace.
    pub(super) option_lists: Vec<String>,
}

impl BacktrackKeys {
    /// Returns true if the schema has an enum whose likeliest option can be searched for.
    pub(crate) fn has_options(&self) -> bool {
        !self.options.is_empty() || !self.option_lists.is_empty()
    }

    /// Returns true if a quote or null comes next in `reply`.
    pub(crate) fn is_before_optional_quote(&self, reply: &[u8]) -> bool {
        key_at_end(&self.optional_quotes, reply.trim_ascii_end()).is_some()
    }

    /// If an option comes next in `reply`, returns its key and what has already been written of the
    /// option: nothing, or in a list its opening quotation mark.
    pub(crate) fn next_option(&self, reply: &[u8]) -> Option<(&str, &'static [u8])> {
        if let Some(key) = key_at_end(&self.options, reply) {
            return Some((key, b""));
        }

        let starts_item = reply.ends_with(b"[\"") || reply.ends_with(b", \"");
        if !starts_item {
            return None;
        }
        let last_bracket = reply.iter().rposition(|byte| matches!(byte, b'[' | b']'))?;
        let before_list = reply[..=last_bracket].strip_suffix(b" [")?;
        Some((key_at_end(&self.option_lists, before_list)?, b"\""))
    }
}

/// Returns the one of `keys` that `text` ends with.
fn key_at_end<'a>(keys: &'a [String], text: &[u8]) -> Option<&'a str> {
    let key = keys.iter().find(|key| text.ends_with(key.as_bytes()))?;
    Some(key)
}
