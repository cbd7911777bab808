//! Rewrites a reply in plain text, as it arrives, into the JSON answer that holds it. A stream then
//! shows prose as it does any other string.

use structout_core::contract::Contract;

/// The characters with which JSON, a code block or a reasoning block may start a reply.
const NOT_PROSE: [char; 6] = ['{', '[', '"', '`', '<', '\u{feff}'];

/// The state of one reply that may be prose.
pub(super) struct ProseStream {
    /// The JSON before the text, until it has been passed on, and the JSON after it.
    opening: Option<String>,
    closing: String,
    /// All that the model has written.
    written: String,
    /// How many bytes of `written` have been passed on, or skipped as leading white space.
    passed: usize,
}

impl ProseStream {
    /// Returns `None` if the contract has no place for prose.
    pub(super) fn new(contract: &Contract) -> Option<Self> {
        let json = contract.prose_to_json("\0")?;
        let (opening, closing) = json.split_once("\\u0000")?;
        Some(Self {
            opening: Some(opening.to_owned()),
            closing: closing.to_owned(),
            written: String::new(),
            passed: 0,
        })
    }

    /// Takes more of the reply, and returns the JSON for it. Returns `None` once the reply has turned
    /// out to hold JSON itself.
    pub(super) fn push(&mut self, text: &str) -> Option<String> {
        self.written += text;
        // White space changes nothing yet, and a long run of it would be scanned again and again.
        if text.trim().is_empty() {
            return Some(String::new());
        }

        let mut rest = &self.written[self.passed..];
        if self.opening.is_some() {
            rest = rest.trim_start();
        }
        let starts_object = |after: &str| after.trim_start().starts_with('"');
        if (self.opening.is_some() && rest.starts_with(NOT_PROSE))
            || rest.split('{').skip(1).any(starts_object)
        {
            return None;
        }

        // White space at the end is not in the answer, and a brace there may start an object.
        let sure = rest.trim_end();
        let sure = sure.strip_suffix('{').unwrap_or(sure);
        self.passed = self.written.len() - rest.len() + sure.len();
        Some(self.opening.take().unwrap_or_default() + &escape(sure))
    }

    /// Returns true if any of the reply has been passed on as prose.
    pub(super) fn has_begun(&self) -> bool {
        self.opening.is_none()
    }

    pub(super) fn into_written(self) -> String {
        self.written
    }

    /// Returns the rest of the JSON, once the reply has ended.
    pub(super) fn finish(self) -> String {
        escape(self.written[self.passed..].trim_end()) + &self.closing
    }
}

/// Returns a JSON string's content.
fn escape(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
