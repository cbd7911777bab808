//! The reader's states outside of JSON: prose, and the remains of broken candidates.
//!
//! A candidate is a span of the reply that begins like JSON. It is broken if it has a syntax error.

use super::token::to_half_width;
use super::{Expect, JsonReader, State};

impl JsonReader {
    /// Starts a candidate if `c` is an opening bracket.
    pub(super) fn step_prose(&mut self, c: char) {
        if matches!(to_half_width(c), '{' | '[') {
            self.is_surely_json = false;
            self.step_token(c, Expect::Value { after_comma: false });
        }
    }

    /// Counts the brackets of a broken candidate until all are closed. `in_string` is true inside a
    /// string, and `escaped` after a backslash there.
    pub(super) fn step_skip(&mut self, c: char, depth: usize, in_string: bool, escaped: bool) {
        let depth = match to_half_width(c) {
            '{' | '[' if !in_string => depth + 1,
            '}' | ']' if !in_string => depth.saturating_sub(1),
            _ => depth,
        };
        if depth == 0
            && let Some(broken) = self.candidates.last_mut()
        {
            broken.end = self.current.end;
        }

        self.state = match depth {
            0 => State::Prose,
            _ => State::Skip {
                depth,
                in_string: in_string != (c == '"' && !escaped),
                escaped: in_string && c == '\\' && !escaped,
            },
        };
    }
}
