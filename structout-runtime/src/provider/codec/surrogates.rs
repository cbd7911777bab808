//! Joins a UTF-16 surrogate pair whose two `\u` escapes a server has put in different events.
//! Neither event is valid JSON as it stands.

use std::borrow::Cow;

use crate::model::{ErrorKind, Failure};

const ESCAPE_BYTES: usize = r"\ud83d".len();

/// Carries a high surrogate from one event over to the next.
#[derive(Default)]
pub(super) struct SurrogateJoiner {
    /// The high surrogate of a pair, until the low one has arrived.
    held: Option<u16>,
}

/// Reads the UTF-16 code unit of the `\u` escape that starts at `index`.
fn code_unit(json: &str, index: usize) -> Option<u16> {
    let escape = json.get(index..index + ESCAPE_BYTES)?;
    u16::from_str_radix(escape.strip_prefix("\\u")?, 16).ok()
}

fn is_low_surrogate(unit: u16) -> bool {
    (0xdc00..0xe000).contains(&unit)
}

fn unpaired_surrogate() -> Failure {
    Failure::new(
        ErrorKind::Unavailable,
        "the reply holds half of a character; try again",
    )
}

impl SurrogateJoiner {
    /// Moves a high surrogate that ends a string to the later string that starts with the low one.
    pub(super) fn join<'a>(&mut self, json: &'a str) -> Result<Cow<'a, str>, Failure> {
        // This test is far quicker than stopping at each backslash, and an answer in JSON has one
        // for every quote.
        if !json.contains("\\u") {
            return Ok(json.into());
        }

        let mut joined = String::new();
        // The first `copied` bytes of `json` are already in `joined`.
        let mut copied = 0;
        let mut search_from = 0;
        // An event may have the same text in two members, and each needs the high surrogate of the
        // event before. `earlier` keeps that surrogate, since `self.held` changes at the first
        // member.
        let earlier = self.held;
        while let Some(offset) = json.get(search_from..).and_then(|rest| rest.find('\\')) {
            let start = search_from + offset;
            let end = start + ESCAPE_BYTES;
            search_from = start + 2;

            match code_unit(json, start) {
                // A complete pair stays as it is.
                Some(0xd800..0xdc00) if code_unit(json, end).is_some_and(is_low_surrogate) => {
                    search_from = end + ESCAPE_BYTES;
                }
                // A high surrogate at the end of a string is taken out and held.
                Some(high @ 0xd800..0xdc00) if json[end..].starts_with('"') => {
                    // The high surrogate of an earlier event never got its low one.
                    if earlier.is_some() && self.held == earlier && copied == 0 {
                        return Err(unpaired_surrogate());
                    }
                    joined += &json[copied..start];
                    copied = end;
                    self.held = Some(high);
                }
                // A low surrogate at the start of a string gets the held one in front of it.
                Some(0xdc00..0xe000) if json[..start].ends_with('"') => {
                    let high = earlier.ok_or_else(unpaired_surrogate)?;
                    joined += &format!("{}\\u{high:04x}", &json[copied..start]);
                    copied = start;
                    self.held = None;
                }
                Some(0xd800..0xe000) => return Err(unpaired_surrogate()),
                _ => {}
            }
        }

        Ok(if copied == 0 {
            json.into()
        } else {
            (joined + &json[copied..]).into()
        })
    }

    /// Fails if a high surrogate never got its low one.
    pub(super) fn finish(&self) -> Result<(), Failure> {
        if self.held.is_some() {
            Err(unpaired_surrogate())
        } else {
            Ok(())
        }
    }
}
