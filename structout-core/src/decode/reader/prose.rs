//! The states outside of JSON: prose and the remains of broken candidates.

use super::token::narrow;
use super::{Expect, Reader, State};

impl Reader {
    pub(super) fn prose(&mut self, c: char) {
        if matches!(narrow(c), '{' | '[') {
            self.committed = false;
            self.token(c, Expect::Value { after_comma: false });
        }
    }

    pub(super) fn skip(&mut self, c: char, depth: usize, quoted: bool, escaped: bool) {
        let depth = match narrow(c) {
            '{' | '[' if !quoted => depth + 1,
            '}' | ']' if !quoted => depth.saturating_sub(1),
            _ => depth,
        };
        if let Some(broken) = self.candidates.last_mut().filter(|_| depth == 0) {
            broken.end = self.here.end;
        }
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
