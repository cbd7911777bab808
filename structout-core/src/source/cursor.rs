//! A small parser for the parts of dates and times in folded text. Each step may skip one leading
//! space, and a step that fails consumes no token.
//!
//! The text is folded: its Unicode forms, digits, dashes and white space are normalised.

use super::unicode::{is_hangul, is_letter};

/// The Chinese numerals from zero to nine.
const CHINESE_NUMERALS: &str = "〇一二三四五六七八九";

/// The most letters that are read as one word, which is more than any month's name has.
const MAX_WORD_CHARS: usize = 20;

/// A position in folded text. It is cheap to copy, which is how a parser backtracks.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    pub(super) offset: usize,
}

/// Returns the digit that a Chinese numeral stands for.
fn numeral_value(c: char) -> Option<u32> {
    let c = if matches!(c, '零' | '○') { '〇' } else { c };
    CHINESE_NUMERALS
        .chars()
        .position(|numeral| numeral == c)
        .map(|digit| digit as u32)
}

/// Returns true for a Chinese numeral from zero to ten.
fn is_numeral(c: char) -> bool {
    c == '十' || numeral_value(c).is_some()
}

/// Returns a cursor at the start of each word and number in `text`, from the byte `from` on.
pub(super) fn token_starts(text: &str, from: usize) -> impl Iterator<Item = Cursor<'_>> {
    let is_start = move |&(at, c): &(usize, char)| {
        let before = &text[..at];
        match c {
            '0'..='9' => !before.ends_with(|c: char| c.is_ascii_digit()),
            _ if is_letter(c) => !before.ends_with(is_letter),
            _ if c.is_ascii() => false,
            _ => !(is_numeral(c) && before.ends_with(is_numeral)),
        }
    };

    let all = text[from..]
        .char_indices()
        .map(move |(at, c)| (from + at, c));
    all.filter(is_start)
        .map(|(offset, _)| Cursor { text, offset })
}

impl<'a> Cursor<'a> {
    /// Returns the text before the cursor.
    pub(super) fn before(&self) -> &'a str {
        &self.text[..self.offset]
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// Returns the rest of the text, without one leading space.
    fn after_space(&self) -> &'a str {
        self.rest().strip_prefix(' ').unwrap_or(self.rest())
    }

    /// Moves past a leading space and the next `length` bytes.
    fn consume(&mut self, length: usize) {
        self.offset = self.text.len() - self.after_space().len() + length;
    }

    /// Runs `read`, and moves the cursor only if it succeeds.
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let value = read(&mut ahead)?;
        *self = ahead;
        Some(value)
    }

    /// Consumes and returns the first of the `|`-separated `options` that comes next. Letter case
    /// is ignored, and an option does not match the start of a longer word.
    pub(super) fn one_of(&mut self, options: &'static str) -> Option<&'static str> {
        let is_next = |option: &&str| {
            self.after_space()
                .split_at_checked(option.len())
                .is_some_and(|(head, tail)| {
                    let word_continues = head.ends_with(|c| is_letter(c) && !is_hangul(c))
                        && tail.starts_with(is_letter);
                    head.eq_ignore_ascii_case(option) && !word_continues
                })
        };

        let option = options.split('|').find(is_next)?;
        self.consume(option.len());
        Some(option)
    }

    /// Consumes a word, or the start of one that is longer than `MAX_WORD_CHARS`.
    pub(super) fn word(&mut self) -> Option<&'a str> {
        let next = self.after_space();
        let length = next
            .chars()
            .take_while(|c| is_letter(*c))
            .take(MAX_WORD_CHARS)
            .map(char::len_utf8)
            .sum();
        self.consume(length);
        Some(&next[..length]).filter(|word| !word.is_empty())
    }

    /// Consumes a run of digits whose length is within `count`, and returns its value.
    pub(super) fn digits(&mut self, count: std::ops::RangeInclusive<usize>) -> Option<u32> {
        let length = self
            .after_space()
            .bytes()
            .take(count.end() + 1)
            .take_while(u8::is_ascii_digit)
            .count();
        if !count.contains(&length) {
            return None;
        }

        let number = self.after_space()[..length].parse().ok()?;
        self.consume(length);
        Some(number)
    }

    /// Consumes minutes or seconds: `separator` and then two digits, with no space between them.
    pub(super) fn two_digits_after(&mut self, separator: &'static str) -> Option<u32> {
        self.attempt(|cursor| {
            cursor.one_of(separator)?;
            if cursor.rest().starts_with(' ') {
                return None;
            }
            cursor.digits(2..=2)
        })
    }

    /// Consumes a number of up to four digits or Chinese numerals. The numerals go digit by digit,
    /// as in a year, or with 十 below a hundred.
    pub(super) fn small_number(&mut self) -> Option<u32> {
        if let Some(number) = self.digits(1..=4) {
            return Some(number);
        }
        let length = self
            .after_space()
            .chars()
            .take_while(|c| is_numeral(*c))
            .take(4)
            .map(char::len_utf8)
            .sum();
        let written = Some(&self.after_space()[..length]).filter(|written| !written.is_empty())?;

        let value = |text: &str| {
            text.chars()
                .try_fold(0, |value, c| Some(value * 10 + numeral_value(c)?))
        };
        let number = match written.split_once('十') {
            Some((tens, ones)) => value(tens)?.max(1) * 10 + value(ones)?,
            None => value(written)?,
        };
        self.consume(length);
        Some(number)
    }

    /// Returns true if the text from `start` to here is a part of a longer sequence of numbers with
    /// this `separator`, such as an IP address.
    pub(super) fn is_within_sequence(&self, start: &Self, separator: &str) -> bool {
        let is_digit = |c: char| c.is_ascii_digit();
        start
            .before()
            .strip_suffix(separator)
            .is_some_and(|head| head.ends_with(is_digit))
            || self
                .rest()
                .strip_prefix(separator)
                .is_some_and(|tail| tail.starts_with(is_digit))
    }
}
