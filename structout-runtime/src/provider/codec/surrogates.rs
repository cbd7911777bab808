//! Joins a character whose two `\u` escapes a server has put in different events, which is not JSON as it stands.

use std::borrow::Cow;

use crate::model::{ErrorKind, Failure};

const ESCAPE_BYTES: usize = r"\ud83d".len();

#[derive(Default)]
pub(super) struct Halves {
    /// The first half of a pair, until the second has come.
    held: Option<u16>,
}

fn unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + ESCAPE_BYTES)?.strip_prefix("\\u")?, 16).ok()
}

fn is_second(unit: u16) -> bool {
    (0xdc00..0xe000).contains(&unit)
}

fn broken() -> Failure {
    Failure::new(
        ErrorKind::Unavailable,
        "the reply holds half of a character; try again",
    )
}

impl Halves {
    /// Moves a first half that ends a string to the string that starts with the second.
    pub(super) fn join<'a>(&mut self, json: &'a str) -> Result<Cow<'a, str>, Failure> {
        // Far quicker than stopping at each backslash, and an answer in JSON has one for every quote.
        if !json.contains("\\u") {
            return Ok(json.into());
        }
        let mut joined = String::new();
        // How much of `json` is in `joined`, and where the search for an escape goes on.
        let mut copied = 0;
        let mut from = 0;
        // An event may have the same text in two members, so a half can be used more than once.
        let earlier = self.held;
        while let Some(at) = json
            .get(from..)
            .and_then(|rest| rest.find('\\'))
            .map(|found| from + found)
        {
            from = at + 2;
            match unit(json, at) {
                Some(0xd800..0xdc00) if unit(json, at + ESCAPE_BYTES).is_some_and(is_second) => {
                    from = at + 2 * ESCAPE_BYTES;
                }
                Some(first @ 0xd800..0xdc00) if json[at + ESCAPE_BYTES..].starts_with('"') => {
                    if earlier.is_some() && self.held == earlier && copied == 0 {
                        return Err(broken());
                    }
                    joined += &json[copied..at];
                    copied = at + ESCAPE_BYTES;
                    self.held = Some(first);
                }
                Some(0xdc00..0xe000) if json[..at].ends_with('"') => {
                    joined += &format!(
                        "{}\\u{:04x}",
                        &json[copied..at],
                        earlier.ok_or_else(broken)?
                    );
                    copied = at;
                    self.held = None;
                }
                Some(0xd800..0xe000) => return Err(broken()),
                _ => {}
            }
        }
        Ok(if copied == 0 {
            json.into()
        } else {
            (joined + &json[copied..]).into()
        })
    }

    pub(super) fn finish(&self) -> Result<(), Failure> {
        if self.held.is_some() {
            Err(broken())
        } else {
            Ok(())
        }
    }
}
