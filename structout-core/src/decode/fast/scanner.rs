//! The fast path's tokenizer, which gives up at anything that is not strict JSON.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use serde::de;

use crate::check::repeated_items::can_name_item;
use crate::check::{Subject, control};
use crate::contract::Node;
use crate::decode::Decoder;
use crate::reader::{MAX_DEPTH, number};
use crate::shape::{Constraint, TextForm};

/// The deepest nesting that is read here. Deeper replies go to the tolerant path, which enforces
/// the limits.
const MAX_FAST_DEPTH: usize = MAX_DEPTH / 4;

/// The fast path's only error. It carries no detail, because the tolerant path finds the cause.
#[derive(Debug)]
pub(super) struct GiveUp;

impl fmt::Display for GiveUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not a regular reply")
    }
}

impl std::error::Error for GiveUp {}

impl de::Error for GiveUp {
    fn custom<M: fmt::Display>(_: M) -> Self {
        Self
    }
}

/// Gives up unless `condition` is true.
#[inline]
pub(super) fn ensure(condition: bool) -> Result<(), GiveUp> {
    if condition { Ok(()) } else { Err(GiveUp) }
}

/// Reads strict JSON tokens from a reply, and checks their values.
pub(super) struct Scanner<'de> {
    pub(super) decoder: &'de Decoder<'de>,
    text: &'de str,
    offset: usize,
    /// How many brackets are open.
    depth: usize,
    /// The `quoted` texts read so far that can identify a list's item, for noticing a repeat.
    quotes: BTreeSet<String>,
}

impl<'de> Scanner<'de> {
    #[inline]
    pub(super) fn new(decoder: &'de Decoder<'de>, text: &'de str) -> Self {
        Self {
            decoder,
            text,
            offset: 0,
            depth: 0,
            quotes: BTreeSet::new(),
        }
    }

    #[inline]
    fn rest(&self) -> &'de [u8] {
        self.text.as_bytes().get(self.offset..).unwrap_or_default()
    }

    /// Skips white space, and returns the next byte without consuming it.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.offset)? {
                b' ' | b'\n' | b'\t' | b'\r' => self.offset += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    pub(super) fn expect_byte(&mut self, byte: u8) -> Result<(), GiveUp> {
        ensure(self.peek() == Some(byte))?;
        self.offset += 1;
        Ok(())
    }

    /// Consumes `word` and returns true if it comes next.
    #[inline]
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.peek() == word.bytes().next() && self.rest().starts_with(word.as_bytes());
        self.offset += if found { word.len() } else { 0 };
        found
    }

    /// Consumes an opening `bracket`, and counts it towards the depth.
    #[inline]
    pub(super) fn open(&mut self, bracket: u8) -> Result<(), GiveUp> {
        self.depth += 1;
        ensure(self.depth <= MAX_FAST_DEPTH).and_then(|()| self.expect_byte(bracket))
    }

    /// Consumes a closing `bracket`.
    #[inline]
    pub(super) fn close(&mut self, bracket: u8) -> Result<(), GiveUp> {
        self.depth -= 1;
        self.expect_byte(bracket)
    }

    /// Consumes `"name":`, written with no escapes.
    #[inline(always)]
    pub(super) fn expect_key(&mut self, name: &str) -> Result<(), GiveUp> {
        self.expect_byte(b'"')?;
        ensure(
            self.rest()
                .strip_prefix(name.as_bytes())
                .is_some_and(|rest| rest.first() == Some(&b'"')),
        )?;
        self.offset += name.len() + 1;
        self.expect_byte(b':')
    }

    /// Reads a string, which is borrowed from the reply if it has no escapes.
    #[inline(always)]
    pub(super) fn string(&mut self) -> Result<Cow<'de, str>, GiveUp> {
        self.expect_byte(b'"')?;
        let start = self.offset;
        self.offset += unescaped_length(self.rest()) + 1;
        if self.text.as_bytes().get(self.offset - 1) == Some(&b'"') {
            return self
                .text
                .get(start..self.offset - 1)
                .map(Cow::Borrowed)
                .ok_or(GiveUp);
        }
        self.escaped_string(start)
    }

    /// Has serde_json read a string that needs unescaping. `start` is the byte after its opening
    /// quote.
    #[inline(never)]
    fn escaped_string(&mut self, start: usize) -> Result<Cow<'de, str>, GiveUp> {
        let mut strings =
            serde_json::Deserializer::from_str(self.text.get(start - 1..).ok_or(GiveUp)?)
                .into_iter();
        let text: String = strings.next().and_then(Result::ok).ok_or(GiveUp)?;
        ensure(control::find_stray(&text, None).is_none())?;
        self.offset = start - 1 + strings.byte_offset();
        Ok(Cow::Owned(text))
    }

    /// Reads a JSON number, and returns it as it was written.
    #[inline]
    pub(super) fn number(&mut self) -> Result<&'de str, GiveUp> {
        self.peek();
        let start = self.offset;
        self.offset += number::scan(self.rest()).ok_or(GiveUp)?;
        self.text.get(start..self.offset).ok_or(GiveUp)
    }

    /// Reads an integer whose magnitude fits in 64 bits. A fraction or an exponent is left unread,
    /// so the next token makes the fast path give up.
    #[inline]
    pub(super) fn integer(&mut self) -> Result<i128, GiveUp> {
        let is_negative = self.peek() == Some(b'-');
        self.offset += usize::from(is_negative);

        let digits = self.rest();
        let mut length = 0;
        let mut magnitude = 0_u64;
        while let Some(digit @ b'0'..=b'9') = digits.get(length) {
            magnitude = magnitude
                .checked_mul(10)
                .and_then(|magnitude| magnitude.checked_add(u64::from(digit - b'0')))
                .ok_or(GiveUp)?;
            length += 1;
        }
        ensure(length == 1 || (length > 1 && digits[0] != b'0'))?;

        self.offset += length;
        Ok(if is_negative {
            -i128::from(magnitude)
        } else {
            magnitude.into()
        })
    }

    /// Gives up at a `quoted` text that the reply repeats. It may be in an item that is listed too
    /// often, which only a tree can show.
    #[inline]
    pub(super) fn note_quote(
        &mut self,
        node: &Node,
        text: &str,
        form: &TextForm,
    ) -> Result<(), GiveUp> {
        if self.decoder.sources.is_none() {
            return Ok(());
        }
        let is_quoted = node
            .applied
            .iter()
            .any(|applied| matches!(applied.constraint, Constraint::Quoted));
        if !is_quoted || !can_name_item(form.quoting, text) {
            return Ok(());
        }

        ensure(self.quotes.insert(text.to_owned()))
    }

    #[inline(always)]
    pub(super) fn check_constraints(
        &self,
        node: &Node,
        subject: Subject<'_>,
    ) -> Result<(), GiveUp> {
        node.applied.iter().try_for_each(|applied| {
            ensure(applied.constraint.allows(subject, self.decoder.sources))
        })
    }
}

/// Returns the number of bytes before the first quote, backslash or control character. It tests
/// eight bytes at a time, with the SWAR technique ("SIMD within a register").
#[inline]
fn unescaped_length(bytes: &[u8]) -> usize {
    /// A word in which each byte is 1.
    const ONES: u64 = u64::MAX / 255;
    // This sets the high bit of the first byte that is below `limit`, and of no earlier byte.
    let below =
        |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);

    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let special = below(word, b' ')
            | below(word ^ (ONES * u64::from(b'"')), 1)
            | below(word ^ (ONES * u64::from(b'\\')), 1);
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }

    let is_plain = |byte: &&u8| **byte >= b' ' && !matches!(byte, b'"' | b'\\');
    words.len() * 8 + tail.iter().take_while(is_plain).count()
}
