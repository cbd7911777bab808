//! The reader's state within a string: its quotes and its escapes.

use super::{Event, JsonReader, RepairKind, State, Target};
use crate::tree::Value;

/// The state of a string that has begun and not ended.
#[derive(Clone, Copy)]
pub(super) struct OpenString {
    /// The quotation mark that ends the string.
    pub(super) closer: char,
    /// True for a key, which grows in the reader's buffer. A value grows in its frame.
    is_key: bool,
    escape: Escape,
    /// The first half of a surrogate pair, while the second is awaited.
    high_surrogate: Option<u16>,
    /// True if the string holds a control character that is not escaped.
    had_control: bool,
    /// True if the string holds `\'` where JSON needs no backslash.
    had_needless_escape: bool,
    marks: Marks,
}

/// How many quotation marks delimit the string. Python allows three.
#[derive(Clone, Copy, PartialEq)]
enum Marks {
    /// This many opening marks have been read, and more may follow.
    Opening(u8),
    /// The string has one mark at each end, of whatever kind.
    One,
    /// The string opened with three marks, and this many of the closing ones have been read.
    Three(u8),
}

/// How far an escape sequence has been read.
#[derive(Clone, Copy, PartialEq)]
enum Escape {
    None,
    Backslash,
    /// A `\u` escape has this many hex `digits` so far, whose value is `unit`.
    Unicode {
        digits: u8,
        unit: u16,
    },
}

impl OpenString {
    /// Returns the mark that closes a string, or `None` if `opener` is no quotation mark.
    pub(super) fn closer(opener: char) -> Option<char> {
        match opener {
            '"' | '\'' | '＂' => Some(opener),
            '“' | '”' => Some('”'),
            '‘' | '’' => Some('’'),
            _ => None,
        }
    }

    /// Returns the character that a backslash and `c` stand for, or `None` if that is no escape.
    fn unescape(&mut self, c: char) -> Option<char> {
        Some(match c {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            'b' => '\u{8}',
            'f' => '\u{c}',
            '"' | '\\' | '/' => c,
            _ if c == self.closer => c,
            '\'' => {
                self.had_needless_escape = true;
                c
            }
            _ => return None,
        })
    }
}

impl JsonReader {
    /// Starts a key or a string value, which the quotation mark `closer` will end.
    pub(super) fn open_string(&mut self, closer: char, is_key: bool) {
        if !is_key {
            self.begin_value(Value::Text(String::new()), self.current.start);
        }
        self.is_surely_json |= is_key && closer == '"';
        self.state = State::String(OpenString {
            closer,
            is_key,
            escape: Escape::None,
            high_surrogate: None,
            had_control: false,
            had_needless_escape: false,
            marks: if is_key || !closer.is_ascii() {
                Marks::One
            } else {
                Marks::Opening(1)
            },
        });
    }

    /// Appends the start of `text` in one piece, up to the first quote, backslash or control
    /// character. Returns the rest.
    pub(super) fn take_plain_run<'t>(&mut self, string: OpenString, text: &'t str) -> &'t str {
        let is_inside = matches!(string.marks, Marks::One | Marks::Three(0));
        if !is_inside || string.escape != Escape::None || string.high_surrogate.is_some() {
            return text;
        }
        let (run, rest) = text.split_at(
            text.find(|c| c == string.closer || c == '\\' || c < ' ')
                .unwrap_or(text.len()),
        );
        if !run.is_empty() {
            self.append(run);
        }
        rest
    }

    /// Adds decoded text to the open string or key.
    fn append(&mut self, more: &str) {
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

    /// Counts `c` towards the string's opening or closing quotes, or passes it on as content.
    pub(super) fn step_string(&mut self, c: char, mut string: OpenString) {
        let is_quote =
            c == string.closer && string.escape == Escape::None && string.high_surrogate.is_none();
        string.marks = match (string.marks, is_quote) {
            (Marks::Opening(1), true) => Marks::Opening(2),
            (Marks::Opening(_), true) => Marks::Three(0),
            // Two quotes and then something else were an empty string.
            (Marks::Opening(2), false) => {
                self.close_string(string, self.current.start);
                return self.step(c);
            }
            (Marks::One | Marks::Three(2), true) => {
                if c == '”' && self.has_run_past_a_key() {
                    return self.fail(
                        c,
                        "a string opens with a curly quote and closes with a straight one",
                    );
                }
                return self.close_string(string, self.current.end);
            }
            (Marks::Three(closing), true) => Marks::Three(closing + 1),
            // The quotes just read did not close the string, so they belong to it.
            (Marks::Three(closing), false) => {
                (0..closing).for_each(|_| self.append(string.closer.encode_utf8(&mut [0; 4])));
                Marks::Three(0)
            }
            (_, false) => Marks::One,
        };

        if is_quote {
            self.state = State::String(string);
        } else {
            self.step_content(c, string);
        }
    }

    /// Reads one character of the string's content, which may be a part of an escape.
    fn step_content(&mut self, c: char, mut string: OpenString) {
        const UNPAIRED: &str = "a `\\u` escape is half of a pair";
        let mut decoded = None;
        match (std::mem::replace(&mut string.escape, Escape::None), c) {
            (Escape::None, '\\') => string.escape = Escape::Backslash,
            (Escape::Backslash, 'u') => string.escape = Escape::Unicode { digits: 0, unit: 0 },
            (Escape::None | Escape::Backslash, _) if string.high_surrogate.is_some() => {
                return self.fail(c, UNPAIRED);
            }
            (Escape::None, _) => {
                string.had_control |= c < ' ';
                decoded = Some(c);
            }
            (Escape::Backslash, _) => {
                decoded = string.unescape(c);
                if decoded.is_none() {
                    return self.fail(c, "a backslash must be doubled");
                }
            }
            (Escape::Unicode { digits, unit }, _) => {
                let Some(digit) = c.to_digit(16) else {
                    return self.fail(c, "`\\u` needs four hex digits");
                };
                let unit = unit << 4 | digit as u16;
                if digits < 3 {
                    string.escape = Escape::Unicode {
                        digits: digits + 1,
                        unit,
                    };
                } else if string.high_surrogate.is_none() && (0xd800..0xdc00).contains(&unit) {
                    string.high_surrogate = Some(unit);
                } else {
                    decoded =
                        char::decode_utf16(string.high_surrogate.take().into_iter().chain([unit]))
                            .next()
                            .and_then(Result::ok);
                    if decoded.is_none() {
                        return self.fail(c, UNPAIRED);
                    }
                }
            }
        }

        self.state = State::String(string);
        if let Some(c) = decoded {
            self.append(c.encode_utf8(&mut [0; 4]));
        }
    }

    /// Returns true if the open string holds `":`, which shows that it has run past its real end
    /// and over the next key, as in `{"a": “x", "b": “y”}`.
    fn has_run_past_a_key(&self) -> bool {
        self.open
            .last()
            .and_then(|frame| frame.tree.text())
            .is_some_and(|text| text.contains("\":"))
    }

    /// Ends the string before the byte `end`, and records the repairs that it needed.
    fn close_string(&mut self, string: OpenString, end: usize) {
        if string.is_key {
            self.end_key(None);
        }

        if string.closer != '"' || matches!(string.marks, Marks::Three(_)) {
            self.repair(RepairKind::Quotes, Target::NewestValue);
        }
        if string.had_needless_escape {
            self.repair(RepairKind::Escape, Target::NewestValue);
        }
        if string.had_control {
            self.repair(RepairKind::RawControl, Target::NewestValue);
        }

        if !string.is_key {
            self.end_value(end);
        }
    }
}
