//! The states within a string.

use super::{Event, Reader, State};
use crate::decode::RepairKind;
use crate::tree::Value;

#[derive(Clone, Copy)]
pub(super) struct Quoted {
    pub(super) closer: char,
    /// A key grows in the buffer, and a value in its frame.
    is_key: bool,
    escape: Escape,
    /// The first half of a surrogate pair.
    high: Option<u16>,
    had_control: bool,
    had_needless_escape: bool,
    length: Length,
}

/// How many quotes the string has round it.
#[derive(Clone, Copy, PartialEq)]
enum Length {
    /// This many so far, and nothing else.
    Opening(u8),
    Single,
    /// With this many of the closing ones read.
    Triple(u8),
}

#[derive(Clone, Copy, PartialEq)]
enum Escape {
    None,
    Backslash,
    Unicode { digits: u8, unit: u16 },
}

impl Quoted {
    pub(super) fn closer(opener: char) -> Option<char> {
        match opener {
            '"' | '\'' | '＂' => Some(opener),
            '“' | '”' => Some('”'),
            '‘' | '’' => Some('’'),
            _ => None,
        }
    }
}

impl Reader {
    pub(super) fn open_string(&mut self, closer: char, is_key: bool) {
        if !is_key {
            self.begin(Value::Text(String::new()), self.here.start);
        }
        self.committed |= is_key && closer == '"';
        self.state = State::String(Quoted {
            closer,
            is_key,
            escape: Escape::None,
            high: None,
            had_control: false,
            had_needless_escape: false,
            length: if is_key || !closer.is_ascii() {
                Length::Single
            } else {
                Length::Opening(1)
            },
        });
    }

    /// Takes the characters that need no thought in one piece, and returns the rest.
    pub(super) fn plain_run<'t>(&mut self, quoted: Quoted, text: &'t str) -> &'t str {
        let is_inside = matches!(quoted.length, Length::Single | Length::Triple(0));
        if !is_inside || quoted.escape != Escape::None || quoted.high.is_some() {
            return text;
        }
        let (run, rest) = text.split_at(
            text.find(|c| c == quoted.closer || c == '\\' || c < ' ')
                .unwrap_or(text.len()),
        );
        if !run.is_empty() {
            self.grow(run);
        }
        rest
    }

    fn grow(&mut self, more: &str) {
        let Some(Value::Text(text)) = self.open.last_mut().map(|frame| &mut frame.tree.value)
        else {
            return self.buffer.push_str(more);
        };
        text.push_str(more);
        match self.events.as_mut().and_then(|events| events.last_mut()) {
            Some(Event::Grew(grown)) => grown.push_str(more),
            _ => self.emit(|_| Event::Grew(more.to_owned())),
        }
    }

    pub(super) fn string(&mut self, c: char, mut quoted: Quoted) {
        let is_quote = c == quoted.closer && quoted.escape == Escape::None && quoted.high.is_none();
        quoted.length = match (quoted.length, is_quote) {
            (Length::Opening(1), true) => Length::Opening(2),
            (Length::Opening(_), true) => Length::Triple(0),
            (Length::Opening(2), false) => {
                self.close_string(quoted, self.here.start);
                return self.step(c);
            }
            (Length::Single | Length::Triple(2), true) => {
                if c == '”' && self.has_swallowed_a_key() {
                    return self.fail(
                        c,
                        "a string opens with a curly quote and closes with a straight one",
                    );
                }
                return self.close_string(quoted, self.here.end);
            }
            (Length::Triple(read), true) => Length::Triple(read + 1),
            (Length::Triple(read), false) => {
                (0..read).for_each(|_| self.grow(quoted.closer.encode_utf8(&mut [0; 4])));
                Length::Triple(0)
            }
            (_, false) => Length::Single,
        };
        if is_quote {
            self.state = State::String(quoted);
        } else {
            self.character(c, quoted);
        }
    }

    fn character(&mut self, c: char, mut quoted: Quoted) {
        const UNPAIRED: &str = "a `\\u` escape is half of a pair";
        let mut decoded = None;
        match (std::mem::replace(&mut quoted.escape, Escape::None), c) {
            (Escape::None, '\\') => quoted.escape = Escape::Backslash,
            (Escape::Backslash, 'u') => quoted.escape = Escape::Unicode { digits: 0, unit: 0 },
            (Escape::None | Escape::Backslash, _) if quoted.high.is_some() => {
                return self.fail(c, UNPAIRED);
            }
            (Escape::None, _) => {
                quoted.had_control |= c < ' ';
                decoded = Some(c);
            }
            (Escape::Backslash, _) => {
                decoded = Some(match c {
                    'n' => '\n',
                    't' => '\t',
                    'r' => '\r',
                    'b' => '\u{8}',
                    'f' => '\u{c}',
                    '"' | '\\' | '/' => c,
                    _ if c == quoted.closer => c,
                    '\'' => {
                        quoted.had_needless_escape = true;
                        c
                    }
                    _ => return self.fail(c, "a backslash must be doubled"),
                });
            }
            (Escape::Unicode { digits, unit }, _) => {
                let Some(digit) = c.to_digit(16) else {
                    return self.fail(c, "`\\u` needs four hex digits");
                };
                let unit = unit << 4 | digit as u16;
                if digits < 3 {
                    quoted.escape = Escape::Unicode {
                        digits: digits + 1,
                        unit,
                    };
                } else if quoted.high.is_none() && (0xd800..0xdc00).contains(&unit) {
                    quoted.high = Some(unit);
                } else {
                    decoded = char::decode_utf16(quoted.high.take().into_iter().chain([unit]))
                        .next()
                        .and_then(Result::ok);
                    if decoded.is_none() {
                        return self.fail(c, UNPAIRED);
                    }
                }
            }
        }
        self.state = State::String(quoted);
        if let Some(c) = decoded {
            self.grow(c.encode_utf8(&mut [0; 4]));
        }
    }

    fn has_swallowed_a_key(&self) -> bool {
        self.open
            .last()
            .and_then(|frame| frame.tree.text())
            .is_some_and(|text| text.contains("\":"))
    }

    fn close_string(&mut self, quoted: Quoted, end: usize) {
        if quoted.is_key {
            self.key(None);
        }
        if quoted.closer != '"' || matches!(quoted.length, Length::Triple(_)) {
            self.repair(RepairKind::Quotes, true);
        }
        if quoted.had_needless_escape {
            self.repair(RepairKind::Escape, true);
        }
        if quoted.had_control {
            self.repair(RepairKind::RawControl, true);
        }
        if !quoted.is_key {
            self.end(end);
        }
    }
}
