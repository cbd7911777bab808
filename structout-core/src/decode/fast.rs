//! The fast path: deserializes a regular reply straight into its type, and checks constraints on
//! the way, with no tree in between.
//!
//! This path only ever accepts. At anything irregular, invalid or unusual it gives up, and the
//! tolerant path (`locate` and `align`) decides.
//!
//! A regular reply is strict JSON in exactly the form that was asked for, with all its fields in
//! order. A node is the contract's description of one value.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor,
};

use super::Decoder;
use crate::check::repeated_items::can_name_item;
use crate::check::{Subject, control};
use crate::contract::{Form, Node, Prop, Role};
use crate::reader::{MAX_DEPTH, number};
use crate::shape::{Constraint, Num, TextForm};

/// The deepest nesting that is read here. Deeper replies go to the tolerant path, which enforces
/// the limits.
const MAX_FAST_DEPTH: usize = MAX_DEPTH / 4;

/// Returns the value of `text` if it is a regular, valid reply. The caller still has to run the
/// rules.
pub(super) fn read<T: DeserializeOwned>(decoder: &Decoder<'_>, text: &str) -> Option<T> {
    let contract = decoder.contract;
    if contract.config_error.is_some()
        || contract.has_escaped_names
        || contract.has_imported
        || decoder.plain
    {
        return None;
    }

    let mut scanner = Scanner {
        decoder,
        text,
        offset: 0,
        depth: 0,
        quotes: BTreeSet::new(),
    };
    if let Some(wrapper) = contract.wrapper {
        scanner.open(b'{').ok()?;
        scanner.expect_key(wrapper).ok()?;
    }

    let root = NodeDeserializer {
        scanner: &mut scanner,
        node: &contract.root,
    };
    let value = T::deserialize(root).ok()?;

    if contract.wrapper.is_some() {
        scanner.close(b'}').ok()?;
    }
    scanner.peek().is_none().then_some(value)
}

/// The fast path's only error. It carries no detail, because the tolerant path finds the cause.
#[derive(Debug)]
struct GiveUp;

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
fn ensure(condition: bool) -> Result<(), GiveUp> {
    if condition { Ok(()) } else { Err(GiveUp) }
}

/// Reads strict JSON tokens from a reply.
struct Scanner<'de> {
    decoder: &'de Decoder<'de>,
    text: &'de str,
    offset: usize,
    /// How many brackets are open.
    depth: usize,
    /// The `quoted` texts so far that can name an item.
    quotes: BTreeSet<String>,
}

impl<'de> Scanner<'de> {
    #[inline]
    fn rest(&self) -> &'de [u8] {
        self.text.as_bytes().get(self.offset..).unwrap_or_default()
    }

    /// Skips white space, and returns the next byte without consuming it.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.offset)? {
                b' ' | b'\n' | b'\t' | b'\r' => self.offset += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn expect_byte(&mut self, byte: u8) -> Result<(), GiveUp> {
        ensure(self.peek() == Some(byte))?;
        self.offset += 1;
        Ok(())
    }

    /// Consumes `word` and returns true if it comes next.
    #[inline]
    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.peek() == word.bytes().next() && self.rest().starts_with(word.as_bytes());
        self.offset += if found { word.len() } else { 0 };
        found
    }

    /// Consumes an opening `bracket`, and counts it towards the depth.
    #[inline]
    fn open(&mut self, bracket: u8) -> Result<(), GiveUp> {
        self.depth += 1;
        ensure(self.depth <= MAX_FAST_DEPTH).and_then(|()| self.expect_byte(bracket))
    }

    /// Consumes a closing `bracket`.
    #[inline]
    fn close(&mut self, bracket: u8) -> Result<(), GiveUp> {
        self.depth -= 1;
        self.expect_byte(bracket)
    }

    /// Consumes `"name":`, written with no escapes.
    #[inline(always)]
    fn expect_key(&mut self, name: &str) -> Result<(), GiveUp> {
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
    fn string(&mut self) -> Result<Cow<'de, str>, GiveUp> {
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
    fn number(&mut self) -> Result<&'de str, GiveUp> {
        self.peek();
        let start = self.offset;
        self.offset += number::scan(self.rest()).ok_or(GiveUp)?;
        self.text.get(start..self.offset).ok_or(GiveUp)
    }

    /// Reads an integer whose magnitude fits in 64 bits. A fraction or an exponent is left unread,
    /// so the next token makes the fast path give up.
    #[inline]
    fn integer(&mut self) -> Result<i128, GiveUp> {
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
    fn note_quote(&mut self, node: &Node, text: &str, form: &TextForm) -> Result<(), GiveUp> {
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
    fn check_constraints(&self, node: &Node, subject: Subject<'_>) -> Result<(), GiveUp> {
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

/// A serde deserializer for one value, which expects the form of the contract's `node`.
struct NodeDeserializer<'c, 'de> {
    scanner: &'c mut Scanner<'de>,
    node: &'de Node,
}

impl<'de> NodeDeserializer<'_, 'de> {
    /// Follows references. A node whose rules run while decoding is left to the tolerant path.
    #[inline(always)]
    fn resolve(&mut self) -> Result<(), GiveUp> {
        let contract = self.scanner.decoder.contract;
        for _ in 0..=contract.defs.len() {
            ensure(self.node.rules.is_empty())?;
            let Form::Ref(def) = self.node.form else {
                return Ok(());
            };
            self.node = &contract.defs[def].node;
        }
        Err(GiveUp)
    }

    /// Reads a string, trims it if the node says so, and checks its constraints.
    #[inline(always)]
    fn text(&mut self, form: &'static TextForm) -> Result<Cow<'de, str>, GiveUp> {
        let text = match self.scanner.string()? {
            Cow::Borrowed(text) if self.node.trim => Cow::Borrowed(text.trim()),
            Cow::Owned(text) if self.node.trim => Cow::Owned(text.trim().to_owned()),
            text => text,
        };
        ensure(
            self.node
                .choices
                .as_ref()
                .is_none_or(|choices| choices.iter().any(|(choice, _)| *choice == text)),
        )?;
        self.scanner.note_quote(self.node, &text, form)?;
        self.scanner
            .check_constraints(self.node, Subject::Text(&text, form))
            .map(|()| text)
    }

    /// Reads the exact name of a unit variant.
    #[inline]
    fn choice(&mut self) -> Result<&'de str, GiveUp> {
        let Form::Choice(choices) = &self.node.form else {
            return Err(GiveUp);
        };
        let text = self.text(&TextForm::PLAIN)?;
        choices
            .iter()
            .map(|choice| &*choice.name)
            .find(|name| *name == text)
            .ok_or(GiveUp)
    }

    /// Reads an object whose members must be `props`, all of them and in order.
    #[inline]
    fn object<T>(
        self,
        props: &'de [Prop],
        visit: impl FnOnce(&mut ObjectAccess<'_, 'de>) -> Result<T, GiveUp>,
    ) -> Result<T, GiveUp> {
        self.scanner.open(b'{')?;
        let mut members = ObjectAccess {
            scanner: self.scanner,
            props,
            next_field: 0,
        };
        let value = visit(&mut members)?;

        ensure(members.next_field == props.len())?;
        members.scanner.close(b'}')?;
        Ok(value)
    }

    /// Reads the list `self.node`, whose items have the node `item`.
    #[inline(always)]
    fn list<V: Visitor<'de>>(self, item: &'de Node, visitor: V) -> Result<V::Value, GiveUp> {
        self.scanner.open(b'[')?;
        let mut items = ListAccess {
            scanner: self.scanner,
            node: item,
            count: 0,
        };
        let value = visitor.visit_seq(&mut items)?;

        items
            .scanner
            .check_constraints(self.node, Subject::Items(items.count))?;
        items.scanner.close(b']')?;
        Ok(value)
    }
}

impl<'de> Deserializer<'de> for NodeDeserializer<'_, 'de> {
    type Error = GiveUp;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, GiveUp> {
        self.resolve()?;
        let node = self.node;
        match &node.form {
            Form::Null | Form::Nullable(_) if self.scanner.eat_word("null") => visitor.visit_unit(),
            Form::Nullable(inner) if !matches!(inner.form, Form::Ref(_)) => NodeDeserializer {
                node: inner,
                ..self
            }
            .deserialize_any(visitor),
            Form::Bool if self.scanner.eat_word("true") => visitor.visit_bool(true),
            Form::Bool if self.scanner.eat_word("false") => visitor.visit_bool(false),
            &Form::Int { min, max, nonzero } => {
                let int = self.scanner.integer()?;
                ensure(min <= int && int <= max && !(nonzero && int == 0))?;
                self.scanner
                    .check_constraints(node, Subject::Number(Num::Int(int)))?;
                if int < 0 {
                    visitor.visit_i64(int as i64)
                } else {
                    visitor.visit_u64(int as u64)
                }
            }
            Form::Float { single: true } => {
                let single: f32 = self.scanner.number()?.parse().map_err(|_| GiveUp)?;
                ensure(single.is_finite())?;
                self.scanner
                    .check_constraints(node, Subject::Number(Num::Single(single)))?;
                visitor.visit_f32(single)
            }
            Form::Float { single: false } => {
                let float: f64 = self.scanner.number()?.parse().map_err(|_| GiveUp)?;
                ensure(float.is_finite())?;
                self.scanner
                    .check_constraints(node, Subject::Number(Num::Float(float)))?;
                visitor.visit_f64(float)
            }
            // A type such as a date may serialize to another text than it was read from, and that
            // text may break a constraint of the user's. Only the tolerant path checks this, so
            // here the node may have no constraints but its type's own.
            Form::Text(form)
                if form.convert.is_some() && node.applied.len() == form.constraints.len() =>
            {
                let text = self.text(form)?;
                // A borrowed result means that the text was in the standard syntax already.
                ensure(matches!((form.standardize)(&text), Some(Cow::Borrowed(_))))?;
                visitor.visit_str(&text)
            }
            Form::Text(form) if form.convert.is_none() => match self.text(form)? {
                Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
                Cow::Owned(text) => visitor.visit_string(text),
            },
            Form::Choice(_) => visitor.visit_borrowed_str(self.choice()?),
            // Sets, which have a `count`, and `unique` lists are left to the tolerant path.
            Form::List {
                item, count: None, ..
            } if !node
                .constraints()
                .any(|constraint| matches!(constraint, Constraint::Unique)) =>
            {
                self.list(item, visitor)
            }
            Form::Object(object) => {
                self.object(&object.props, |members| visitor.visit_map(members))
            }
            _ => Err(GiveUp),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, GiveUp> {
        self.resolve()?;
        match &self.node.form {
            Form::Nullable(_) if self.scanner.eat_word("null") => visitor.visit_none(),
            Form::Nullable(inner) => visitor.visit_some(NodeDeserializer {
                node: inner,
                ..self
            }),
            _ => Err(GiveUp),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, GiveUp> {
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, GiveUp> {
        self.resolve()?;
        match &self.node.form {
            Form::Object(object) => self.object(&object.props, |members| {
                visitor.visit_enum(MapAccessDeserializer::new(members))
            }),
            _ => visitor.visit_enum(BorrowedStrDeserializer::new(self.choice()?)),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

/// Gives serde a list's items.
struct ListAccess<'c, 'de> {
    scanner: &'c mut Scanner<'de>,
    /// The node of each item.
    node: &'de Node,
    /// How many items have been read.
    count: usize,
}

impl<'de> SeqAccess<'de> for ListAccess<'_, 'de> {
    type Error = GiveUp;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, GiveUp> {
        if self.scanner.peek() == Some(b']') {
            return Ok(None);
        }
        if self.count > 0 {
            self.scanner.expect_byte(b',')?;
        }
        self.count += 1;
        seed.deserialize(NodeDeserializer {
            scanner: self.scanner,
            node: self.node,
        })
        .map(Some)
    }
}

/// Gives serde an object's members, which must be the type's fields in their order.
struct ObjectAccess<'c, 'de> {
    scanner: &'c mut Scanner<'de>,
    props: &'de [Prop],
    next_field: usize,
}

impl<'de> MapAccess<'de> for ObjectAccess<'_, 'de> {
    type Error = GiveUp;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, GiveUp> {
        let Some(prop) = self.props.get(self.next_field) else {
            return Ok(None);
        };
        if self.next_field > 0 {
            self.scanner.expect_byte(b',')?;
        }
        self.scanner.expect_key(&prop.name)?;
        // A null that stands for a default has to be hidden from serde, which the tolerant path
        // does.
        ensure(prop.role != Role::Defaulted || self.scanner.peek() != Some(b'n'))?;
        seed.deserialize(BorrowedStrDeserializer::new(&prop.name))
            .map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, GiveUp> {
        let prop = self.props.get(self.next_field).ok_or(GiveUp)?;
        self.next_field += 1;
        seed.deserialize(NodeDeserializer {
            scanner: self.scanner,
            node: &prop.node,
        })
    }
}
