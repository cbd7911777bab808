//! The reader's states between JSON's tokens, and within words and comments.
//!
//! A word is a number, a literal such as `true`, or a key without quotes. A candidate is the span
//! of the reply that is being read as JSON.

use std::collections::HashMap;

use super::string::OpenString;
use super::{Expect, JsonReader, MAX_DEPTH, RepairKind, State, Target, number};
use crate::tree::{Member, Value};

/// How far a comment has been read.
#[derive(Clone, Copy)]
pub(super) enum Comment {
    /// Only the first `/` has been read.
    Slash,
    Line,
    /// The reader is inside `/* */`. `star` is true right after a `*`.
    Block {
        star: bool,
    },
}

/// Returns the ASCII form of full-width punctuation or space, and any other character as it is.
pub(crate) fn to_half_width(c: char) -> char {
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

/// Returns true if `c` can be a part of a number, a literal or a key without quotes.
fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '+' | '.' | '$')
}

/// Reads `word` as a number or a literal, and returns it with the repair that its spelling needs.
fn word_value(word: String) -> Option<(Value, Option<RepairKind>)> {
    let repair = match word.as_str() {
        "None" | "True" | "False" => Some(RepairKind::PythonLiteral),
        "null" | "true" | "false" => None,
        _ if number::is_number(&word) => return Some((Value::Digits(word), None)),
        _ => Some(RepairKind::Literal),
    };

    let is = |literal: &str| word.eq_ignore_ascii_case(literal);
    let value = if word == "None" || is("null") {
        Value::Null
    } else if is("true") || is("false") {
        Value::Bool(is("true"))
    } else if number::lacks_leading_zero(&word) {
        Value::Digits(word)
    } else {
        return None;
    };
    Some((value, repair))
}

/// Drops each member that repeats an earlier one's key and value. Returns true if there were any.
fn drop_repeats(members: &mut Vec<Member>) -> bool {
    let mut firsts = HashMap::with_capacity(members.len());
    let is_new = |(index, (key, value)): (usize, &Member)| {
        let first = *firsts.entry(key.clone()).or_insert(index);
        first == index || members[first].1 != *value
    };
    let keep: Vec<bool> = members.iter().enumerate().map(is_new).collect();

    let before = members.len();
    let mut keep = keep.into_iter();
    members.retain(|_| keep.next().unwrap_or(true));
    members.len() < before
}

impl JsonReader {
    /// Reads a character between tokens, where the grammar wants `expect`.
    pub(super) fn step_token(&mut self, original: char, expect: Expect) {
        let c = to_half_width(original);
        let (closer, items) = match self.open.last() {
            Some(frame) if frame.is_tuple => (')', frame.tree.items().len()),
            Some(frame) if matches!(frame.tree.value, Value::List(_)) => {
                (']', frame.tree.items().len())
            }
            _ => ('}', 0),
        };
        let in_list = closer != '}';
        if c != original {
            self.repair(RepairKind::FullWidth, Target::Container);
        }

        match (c, expect) {
            (' ' | '\t' | '\n' | '\r', _) => {}
            ('/', _) => self.state = State::Comment(Comment::Slash, expect),
            ('{', Expect::Value { .. }) => self.open_container(
                Value::Object(Vec::new()),
                Expect::Key { after_comma: false },
            ),
            ('[', Expect::Value { .. }) => self.open_container(
                Value::List(Vec::new()),
                Expect::Value { after_comma: false },
            ),
            ('(', Expect::Value { .. }) => self.open_tuple(),
            // The comma in `(5,)` is how Python writes a tuple of one, so it is no trailing comma.
            (']' | ')', Expect::Value { after_comma }) if c == closer => {
                self.close_container(after_comma && c == ']')
            }
            // `(5)` is no tuple, and may be an accountant's -5.
            (')', Expect::Separator) if items == 1 => {
                self.fail(original, "expected a value without parentheses")
            }
            ('}', Expect::Key { after_comma }) => self.close_container(after_comma),
            (_, Expect::Separator) if c == closer => self.close_container(false),
            (',', Expect::Separator) => {
                self.is_surely_json = true;
                self.state = State::Token(if in_list {
                    Expect::Value { after_comma: true }
                } else {
                    Expect::Key { after_comma: true }
                });
            }
            (':', Expect::Colon) => {
                self.is_surely_json = true;
                self.state = State::Token(Expect::Value { after_comma: false });
            }
            (_, Expect::Key { .. } | Expect::Value { .. }) => {
                self.open_string_or_word(original, matches!(expect, Expect::Key { .. }))
            }
            (_, Expect::Colon) => self.fail(original, "expected `:` after the key"),
            (_, Expect::Separator) => self.fail(
                original,
                "expected `,` or a closing bracket; a quote inside a string needs a backslash",
            ),
        }
    }

    /// Starts a key or a scalar value at `c`, or fails the candidate if neither can start there.
    fn open_string_or_word(&mut self, c: char, is_key: bool) {
        if let Some(closer) = OpenString::closer(c) {
            self.open_string(closer, is_key);
        } else if is_word_char(c) {
            self.buffer.push(c);
            self.state = State::Word { is_key };
        } else if is_key {
            self.fail(c, "expected a key");
        } else {
            self.fail(c, "expected a value");
        }
    }

    /// Opens a list or an object, unless that would pass the limit on nesting.
    fn open_container(&mut self, value: Value, expect: Expect) {
        if self.open.len() == MAX_DEPTH {
            self.too_deep = true;
            return;
        }
        self.begin_value(value, self.current.start);
        self.state = State::Token(expect);
    }

    /// Opens a list in parentheses, as Python writes a tuple.
    fn open_tuple(&mut self) {
        self.open_container(
            Value::List(Vec::new()),
            Expect::Value { after_comma: false },
        );
        if let Some(frame) = self.open.last_mut() {
            frame.is_tuple = true;
        }
        self.repair(RepairKind::PythonLiteral, Target::Container);
    }

    /// Ends the innermost list or object at the current bracket.
    fn close_container(&mut self, after_comma: bool) {
        if let Some(Value::Object(members)) =
            self.open.last_mut().map(|frame| &mut frame.tree.value)
            && drop_repeats(members)
        {
            self.repair(RepairKind::RepeatedKey, Target::Container);
        }
        if after_comma {
            self.repair(RepairKind::TrailingComma, Target::Container);
        }
        self.end_value(self.current.end);
    }

    /// Makes the buffer the open object's pending key, and records the `repair` that the key
    /// needed, if any.
    pub(super) fn end_key(&mut self, repair: Option<RepairKind>) {
        let key = std::mem::take(&mut self.buffer);
        if let Some(frame) = self.open.last_mut() {
            frame.key = Some(key);
        }
        if let Some(kind) = repair {
            self.repair(kind, Target::NewestValue);
        }
        self.state = State::Token(Expect::Colon);
    }

    /// Adds `c` to the word being read, or else ends that word as a key, a number or a literal.
    pub(super) fn step_word(&mut self, c: char, is_key: bool) {
        if is_word_char(c) {
            return self.buffer.push(c);
        }
        if is_key {
            self.end_key(Some(RepairKind::BareKey));
            return self.step(c);
        }

        let word = std::mem::take(&mut self.buffer);
        let start = self.current.start - word.len();
        let Some((value, repair)) = word_value(word) else {
            // A comma after the bad word makes the candidate count as broken JSON, so that its
            // later items are not taken for answers.
            self.is_surely_json |= to_half_width(c) == ',';
            return self.fail(c, "expected a value; a string needs quotes");
        };

        self.begin_value(value, start);
        if let Some(kind) = repair {
            self.repair(kind, Target::NewestValue);
        }
        self.end_value(self.current.start);
        self.step(c);
    }

    /// Reads one character of a comment. After the comment, the grammar wants `expect` again.
    pub(super) fn step_comment(&mut self, c: char, comment: Comment, expect: Expect) {
        if let (Comment::Slash, '/' | '*') = (comment, c) {
            self.repair(RepairKind::Comment, Target::Container);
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
