//! The states between and within JSON's tokens, strings aside.

use std::collections::HashMap;

use super::string::Quoted;
use super::{Expect, Reader, State};
use crate::decode::{MAX_DEPTH, RepairKind, number};
use crate::tree::{Member, Value};

#[derive(Clone, Copy)]
pub(super) enum Comment {
    Slash,
    Line,
    Block { star: bool },
}

/// The ASCII form of full-width punctuation.
pub(in crate::decode) fn narrow(c: char) -> char {
    match c {
        '｛' => '{',
        '｝' => '}',
        '［' => '[',
        '］' => ']',
        '：' => ':',
        '，' | '、' => ',',
        '\u{3000}' | '\u{a0}' => ' ',
        _ => c,
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '+' | '.' | '$')
}

/// Drops each member that says again what an earlier one said, and tells whether there were any.
fn drop_repeats(members: &mut Vec<Member>) -> bool {
    let mut firsts = HashMap::with_capacity(members.len());
    let is_new = |(at, (key, value)): (usize, &Member)| {
        let first = *firsts.entry(key.clone()).or_insert(at);
        first == at || members[first].1 != *value
    };
    let (before, mut kept) = (
        members.len(),
        Vec::from_iter(members.iter().enumerate().map(is_new)).into_iter(),
    );
    members.retain(|_| kept.next().unwrap_or(true));
    members.len() < before
}

impl Reader {
    pub(super) fn token(&mut self, original: char, expect: Expect) {
        let c = narrow(original);
        let (closer, items) = match self.open.last() {
            Some(frame) if frame.is_tuple => (')', frame.tree.items().len()),
            Some(frame) if matches!(frame.tree.value, Value::List(_)) => {
                (']', frame.tree.items().len())
            }
            _ => ('}', 0),
        };
        let in_list = closer != '}';
        if c != original {
            self.repair(RepairKind::FullWidth, false);
        }
        match (c, expect) {
            (' ' | '\t' | '\n' | '\r', _) => {}
            ('/', _) => self.state = State::Comment(Comment::Slash, expect),
            ('{', Expect::Value { .. }) => self.open(
                Value::Object(Vec::new()),
                Expect::Key { after_comma: false },
            ),
            ('[', Expect::Value { .. }) => self.open(
                Value::List(Vec::new()),
                Expect::Value { after_comma: false },
            ),
            ('(', Expect::Value { .. }) => self.open_tuple(),
            (']' | ')', Expect::Value { after_comma }) if c == closer => {
                self.close(after_comma && c == ']')
            }
            // `(5)` is no tuple, and may be an accountant's -5.
            (')', Expect::Separator) if items == 1 => {
                self.fail(original, "expected a value without parentheses")
            }
            ('}', Expect::Key { after_comma }) => self.close(after_comma),
            (_, Expect::Separator) if c == closer => self.close(false),
            (',', Expect::Separator) => {
                self.committed = true;
                self.state = State::Token(if in_list {
                    Expect::Value { after_comma: true }
                } else {
                    Expect::Key { after_comma: true }
                });
            }
            (':', Expect::Colon) => {
                self.committed = true;
                self.state = State::Token(Expect::Value { after_comma: false });
            }
            (_, Expect::Key { .. } | Expect::Value { .. }) => {
                let is_key = matches!(expect, Expect::Key { .. });
                if let Some(closer) = Quoted::closer(c) {
                    self.open_string(closer, is_key);
                } else if is_word(c) {
                    self.buffer.push(c);
                    self.state = State::Word { is_key };
                } else {
                    self.fail(
                        original,
                        if is_key {
                            "expected a key"
                        } else {
                            "expected a value"
                        },
                    );
                }
            }
            (_, Expect::Colon) => self.fail(original, "expected `:` after the key"),
            (_, Expect::Separator) => self.fail(
                original,
                "expected `,` or a closing bracket; a quote inside a string needs a backslash",
            ),
        }
    }

    fn open(&mut self, value: Value, expect: Expect) {
        if self.open.len() == MAX_DEPTH {
            self.too_deep = true;
            return;
        }
        self.begin(value, self.here.start);
        self.state = State::Token(expect);
    }

    fn open_tuple(&mut self) {
        self.open(
            Value::List(Vec::new()),
            Expect::Value { after_comma: false },
        );
        if let Some(frame) = self.open.last_mut() {
            frame.is_tuple = true;
        }
        self.repair(RepairKind::PythonLiteral, false);
    }

    fn close(&mut self, after_comma: bool) {
        if let Some(Value::Object(members)) =
            self.open.last_mut().map(|frame| &mut frame.tree.value)
            && drop_repeats(members)
        {
            self.repair(RepairKind::RepeatedKey, false);
        }
        if after_comma {
            self.repair(RepairKind::TrailingComma, false);
        }
        self.end(self.here.end);
    }

    pub(super) fn key(&mut self, repair: Option<RepairKind>) {
        let key = std::mem::take(&mut self.buffer);
        if let Some(frame) = self.open.last_mut() {
            frame.key = Some(key);
        }
        if let Some(kind) = repair {
            self.repair(kind, true);
        }
        self.state = State::Token(Expect::Colon);
    }

    pub(super) fn word(&mut self, c: char, is_key: bool) {
        if is_word(c) {
            return self.buffer.push(c);
        }
        if is_key {
            self.key(Some(RepairKind::BareKey));
            return self.step(c);
        }
        let word = std::mem::take(&mut self.buffer);
        let start = self.here.start - word.len();
        let is = |literal: &str| word.eq_ignore_ascii_case(literal);
        let repair = match word.as_str() {
            "None" | "True" | "False" => Some(RepairKind::PythonLiteral),
            "null" | "true" | "false" => None,
            _ if number::is_number(&word) => None,
            _ => Some(RepairKind::Literal),
        };
        let value = match word.as_str() {
            "None" => Value::Null,
            _ if is("null") => Value::Null,
            _ if is("true") || is("false") => Value::Bool(is("true")),
            _ if repair.is_none() || number::lacks_its_zero(&word) => Value::Digits(word),
            _ => {
                // What follows the comma is an item of this list, and no answer by itself.
                self.committed |= narrow(c) == ',';
                return self.fail(c, "expected a value; a string needs quotes");
            }
        };
        self.begin(value, start);
        if let Some(kind) = repair {
            self.repair(kind, true);
        }
        self.end(self.here.start);
        self.step(c);
    }

    pub(super) fn comment(&mut self, c: char, comment: Comment, expect: Expect) {
        if let (Comment::Slash, '/' | '*') = (comment, c) {
            self.repair(RepairKind::Comment, false);
        }
        self.state = match (comment, c) {
            (Comment::Line, '\n') | (Comment::Block { star: true }, '/') => State::Token(expect),
            (Comment::Slash, '/') | (Comment::Line, _) => State::Comment(Comment::Line, expect),
            (Comment::Slash, '*') => State::Comment(Comment::Block { star: false }, expect),
            (Comment::Slash, _) => return self.fail(c, "unexpected `/`"),
            (Comment::Block { .. }, _) => State::Comment(Comment::Block { star: c == '*' }, expect),
        };
    }
}
