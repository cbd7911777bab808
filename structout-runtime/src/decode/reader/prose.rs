//! The states outside of JSON: prose and the remains of broken candidates.

use super::token::narrow;
use super::{Expect, Reader, State};

impl Reader {
    pub(super) fn prose(&mut self, c: char) {
        if matches!(narrow(c), '{' | '[') {
            self.committed = false;
            return self.token(c, Expect::Value { after_comma: false });
        }
        // An unescaped quote in a string can close the JSON early, and leave the rest looking like prose.
        self.quote_since |= c == '"';
        if c == '}' && self.quote_since {
            self.closed_early();
        }
        self.prose.push(c);
    }

    pub(super) fn closed(&mut self, c: char, comma: bool) {
        match (narrow(c), comma) {
            (c, _) if c.is_whitespace() => self.prose.push(c),
            (',', false) => {
                self.prose.push(c);
                self.state = State::Closed { comma: true };
            }
            ('"', true) => {
                self.closed_early();
                self.state = State::Skip { depth: 1, quoted: true, escaped: false };
            }
            _ => {
                self.state = State::Prose;
                self.prose(c);
            }
        }
    }

    fn closed_early(&mut self) {
        if let Some(candidate) = self.candidates.last_mut() {
            candidate
                .fault
                .get_or_insert_with(|| "the JSON is malformed: it goes on after its closing bracket".into());
        }
    }

    pub(super) fn skip(&mut self, c: char, depth: usize, quoted: bool, escaped: bool) {
        let depth = match narrow(c) {
            '{' | '[' if !quoted => depth + 1,
            '}' | ']' if !quoted => depth.saturating_sub(1),
            _ => depth,
        };
        self.state = match depth {
            0 => State::Prose,
            _ => State::Skip {
                depth,
                quoted: quoted != (c == '"' && !escaped),
                escaped: quoted && c == '\\' && !escaped,
            },
        };
    }
}
