//! The start of a value, to which a reply may go back.

use llguidance::Matcher;

use super::distinct::Distinct;

pub(super) struct Mark {
    pub(super) matcher: Matcher,
    pub(super) distinct: Distinct,
    /// The lengths of the reply's bytes, of the tokens so far, and of those that have been weighed.
    pub(super) bytes: usize,
    pub(super) tokens: usize,
    pub(super) weighed: usize,
    /// What had been written of the value then, and what has by now.
    pub(super) opening: &'static [u8],
    pub(super) value: Vec<u8>,
}

impl Mark {
    pub(super) fn is_whole(&self) -> bool {
        match self.value.trim_ascii_start() {
            [] => false,
            [b'"', rest @ ..] => has_closing_quote(rest),
            [b'n', ..] => true,
            number => !number.iter().all(|byte| matches!(byte, b'-' | b'.' | b'0'..=b'9')),
        }
    }
}

fn has_closing_quote(string: &[u8]) -> bool {
    let mut escaped = false;
    for &byte in string {
        if byte == b'"' && !escaped {
            return true;
        }
        escaped = byte == b'\\' && !escaped;
    }
    false
}
