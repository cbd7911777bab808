//! Reads the parts of a date or a time from folded text. A step that fails takes nothing.

use super::script::{is_hangul, is_letter};

const NUMERALS: &str = "〇一二三四五六七八九";

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    pub(super) at: usize,
}

fn numeral(c: char) -> Option<u32> {
    let c = if matches!(c, '零' | '○') { '〇' } else { c };
    NUMERALS
        .chars()
        .position(|numeral| numeral == c)
        .map(|digit| digit as u32)
}

fn is_numeral(c: char) -> bool {
    c == '十' || numeral(c).is_some()
}

/// A cursor at the start of each word and number. `text` ends where the search does.
pub(super) fn starts(text: &str, from: usize) -> impl Iterator<Item = Cursor<'_>> {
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
    all.filter(is_start).map(|(at, _)| Cursor { text, at })
}

impl<'a> Cursor<'a> {
    pub(super) fn before(&self) -> &'a str {
        &self.text[..self.at]
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The rest, past a space.
    fn next(&self) -> &'a str {
        self.rest().strip_prefix(' ').unwrap_or(self.rest())
    }

    fn take(&mut self, length: usize) {
        self.at = self.text.len() - self.next().len() + length;
    }

    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let value = read(&mut ahead)?;
        *self = ahead;
        Some(value)
    }

    /// The first of these that comes next, in either case. They are parted by `|`.
    pub(super) fn one_of(&mut self, options: &'static str) -> Option<&'static str> {
        let is_next = |option: &&str| {
            self.next()
                .split_at_checked(option.len())
                .is_some_and(|(head, tail)| {
                    let goes_on = head.ends_with(|c| is_letter(c) && !is_hangul(c))
                        && tail.starts_with(is_letter);
                    head.eq_ignore_ascii_case(option) && !goes_on
                })
        };
        let option = options.split('|').find(is_next)?;
        self.take(option.len());
        Some(option)
    }

    pub(super) fn word(&mut self) -> Option<&'a str> {
        let next = self.next();
        let length = next
            .chars()
            .take_while(|c| is_letter(*c))
            .take(20)
            .map(char::len_utf8)
            .sum();
        self.take(length);
        Some(&next[..length]).filter(|word| !word.is_empty())
    }

    /// A number of so many digits, and no more.
    pub(super) fn digits(&mut self, count: std::ops::RangeInclusive<usize>) -> Option<u32> {
        let length = self
            .next()
            .bytes()
            .take(10)
            .take_while(u8::is_ascii_digit)
            .count();
        let number = self.next()[..length]
            .parse()
            .ok()
            .filter(|_| count.contains(&length))?;
        self.take(length);
        Some(number)
    }

    /// Up to four digits or Chinese numerals: digit by digit, as in a year, or with 十 below a hundred.
    pub(super) fn count(&mut self) -> Option<u32> {
        if let Some(number) = self.digits(1..=4) {
            return Some(number);
        }
        let length = self
            .next()
            .chars()
            .take_while(|c| is_numeral(*c))
            .take(4)
            .map(char::len_utf8)
            .sum();
        let written = Some(&self.next()[..length]).filter(|written| !written.is_empty())?;
        let value = |text: &str| {
            text.chars()
                .try_fold(0, |value, c| Some(value * 10 + numeral(c)?))
        };
        let number = match written.split_once('十') {
            Some((tens, ones)) => value(tens)?.max(1) * 10 + value(ones)?,
            None => value(written)?,
        };
        self.take(length);
        Some(number)
    }

    /// Whether the text from `start` to here is a part of a longer row of numbers, such as an IP address.
    pub(super) fn is_within_row(&self, start: &Self, separator: &str) -> bool {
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
