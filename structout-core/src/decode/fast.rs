//! Reads a regular reply straight into its type, checking it on the way, with no tree in between.
//!
//! It only ever accepts. At anything irregular, invalid or unusual it gives up, and the tolerant path decides.

use std::borrow::Cow;
use std::fmt;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor,
};

use super::{MAX_DEPTH, Reading, number};
use crate::check::{Subject, control};
use crate::contract::{Form, Node, Prop, Role};
use crate::shape::{Constraint, Num, TextForm};

pub(super) fn read<T: DeserializeOwned>(reading: &Reading<'_>, text: &str) -> Option<T> {
    let contract = reading.contract;
    if contract.flaw.is_some()
        || contract.has_escaped_names
        || contract.has_imported
        || reading.plain
    {
        return None;
    }
    let mut cursor = Cursor {
        reading,
        text,
        at: 0,
        depth: 0,
    };
    if let Some(wrapper) = reading.contract.wrapper {
        cursor.open(b'{').and_then(|()| cursor.key(wrapper)).ok()?;
    }
    let value = T::deserialize(Guided {
        cursor: &mut cursor,
        node: &reading.contract.root,
    })
    .ok()?;
    if reading.contract.wrapper.is_some() {
        cursor.close(b'}').ok()?;
    }
    cursor.peek().is_none().then_some(value)
}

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

#[inline]
fn ensure(condition: bool) -> Result<(), GiveUp> {
    if condition { Ok(()) } else { Err(GiveUp) }
}

struct Cursor<'de> {
    reading: &'de Reading<'de>,
    text: &'de str,
    at: usize,
    depth: usize,
}

impl<'de> Cursor<'de> {
    #[inline]
    fn rest(&self) -> &'de [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn byte(&mut self, byte: u8) -> Result<(), GiveUp> {
        ensure(self.peek() == Some(byte))?;
        self.at += 1;
        Ok(())
    }

    #[inline]
    fn word(&mut self, word: &str) -> bool {
        let found = self.peek() == word.bytes().next() && self.rest().starts_with(word.as_bytes());
        self.at += if found { word.len() } else { 0 };
        found
    }

    #[inline]
    fn open(&mut self, bracket: u8) -> Result<(), GiveUp> {
        self.depth += 1;
        // Deep replies go to the tolerant path, which has the last word on the limits.
        ensure(self.depth <= MAX_DEPTH / 4).and_then(|()| self.byte(bracket))
    }

    #[inline]
    fn close(&mut self, bracket: u8) -> Result<(), GiveUp> {
        self.depth -= 1;
        self.byte(bracket)
    }

    #[inline(always)]
    fn key(&mut self, name: &str) -> Result<(), GiveUp> {
        self.byte(b'"')?;
        ensure(
            self.rest()
                .strip_prefix(name.as_bytes())
                .is_some_and(|rest| rest.first() == Some(&b'"')),
        )?;
        self.at += name.len() + 1;
        self.byte(b':')
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Cow<'de, str>, GiveUp> {
        self.byte(b'"')?;
        let start = self.at;
        self.at += plain_length(self.rest()) + 1;
        if self.text.as_bytes().get(self.at - 1) == Some(&b'"') {
            return self
                .text
                .get(start..self.at - 1)
                .map(Cow::Borrowed)
                .ok_or(GiveUp);
        }
        self.escaped(start)
    }

    #[inline(never)]
    fn escaped(&mut self, start: usize) -> Result<Cow<'de, str>, GiveUp> {
        let mut strings =
            serde_json::Deserializer::from_str(self.text.get(start - 1..).ok_or(GiveUp)?)
                .into_iter();
        let text: String = strings.next().and_then(Result::ok).ok_or(GiveUp)?;
        ensure(control::stray(&text, None).is_none())?;
        self.at = start - 1 + strings.byte_offset();
        Ok(Cow::Owned(text))
    }

    #[inline]
    fn number(&mut self) -> Result<&'de str, GiveUp> {
        self.peek();
        let start = self.at;
        self.at += number::scan(self.rest()).ok_or(GiveUp)?.0;
        self.text.get(start..self.at).ok_or(GiveUp)
    }

    /// A fraction or an exponent after the digits is no separator, and so ends the fast path next.
    #[inline]
    fn integer(&mut self) -> Result<i128, GiveUp> {
        let is_negative = self.peek() == Some(b'-');
        self.at += usize::from(is_negative);
        let (digits, mut length, mut size) = (self.rest(), 0, 0_u64);
        while let Some(digit @ b'0'..=b'9') = digits.get(length) {
            size = size
                .checked_mul(10)
                .and_then(|size| size.checked_add(u64::from(digit - b'0')))
                .ok_or(GiveUp)?;
            length += 1;
        }
        ensure(length == 1 || (length > 1 && digits[0] != b'0'))?;
        self.at += length;
        Ok(if is_negative {
            -i128::from(size)
        } else {
            size.into()
        })
    }

    #[inline(always)]
    fn hold(&self, node: &Node, subject: Subject<'_>) -> Result<(), GiveUp> {
        node.applied.iter().try_for_each(|applied| {
            ensure(applied.constraint.allows(subject, self.reading.sources))
        })
    }
}

/// The number of bytes before the first quote, backslash or control character, looking at eight at a time.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, constraint: u8| {
        word.wrapping_sub(ONES * u64::from(constraint)) & !word & (ONES << 7)
    };
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words
        .iter()
        .map(|word| u64::from_le_bytes(*word))
        .enumerate()
    {
        let special = below(word, b' ')
            | below(word ^ (ONES * u64::from(b'"')), 1)
            | below(word ^ (ONES * u64::from(b'\\')), 1);
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8
        + tail
            .iter()
            .take_while(|byte| **byte >= b' ' && !matches!(byte, b'"' | b'\\'))
            .count()
}

struct Guided<'c, 'de> {
    cursor: &'c mut Cursor<'de>,
    node: &'de Node,
}

impl<'de> Guided<'_, 'de> {
    /// Follows references. A node whose rules run while decoding is left to the tolerant path.
    #[inline(always)]
    fn resolve(&mut self) -> Result<(), GiveUp> {
        let contract = self.cursor.reading.contract;
        for _ in 0..=contract.defs.len() {
            ensure(self.node.rules.is_empty())?;
            let Form::Ref(def) = self.node.form else {
                return Ok(());
            };
            self.node = &contract.defs[def].node;
        }
        Err(GiveUp)
    }

    #[inline(always)]
    fn text(&mut self, form: &'static TextForm) -> Result<Cow<'de, str>, GiveUp> {
        let text = match self.cursor.string()? {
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
        self.cursor
            .hold(self.node, Subject::Text(&text, form))
            .map(|()| text)
    }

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

    #[inline]
    fn object<T>(
        self,
        props: &'de [Prop],
        visit: impl FnOnce(&mut Members<'_, 'de>) -> Result<T, GiveUp>,
    ) -> Result<T, GiveUp> {
        self.cursor.open(b'{')?;
        let mut members = Members {
            cursor: self.cursor,
            props,
            next: 0,
        };
        let value = visit(&mut members)?;
        ensure(members.next == props.len())
            .and_then(|()| members.cursor.close(b'}'))
            .map(|()| value)
    }
}

impl<'de> Deserializer<'de> for Guided<'_, 'de> {
    type Error = GiveUp;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, GiveUp> {
        self.resolve()?;
        let node = self.node;
        match &node.form {
            Form::Null | Form::Nullable(_) if self.cursor.word("null") => visitor.visit_unit(),
            Form::Nullable(inner) if !matches!(inner.form, Form::Ref(_)) => Guided {
                node: inner,
                ..self
            }
            .deserialize_any(visitor),
            Form::Bool if self.cursor.word("true") => visitor.visit_bool(true),
            Form::Bool if self.cursor.word("false") => visitor.visit_bool(false),
            &Form::Int { min, max, nonzero } => {
                let int = self.cursor.integer()?;
                ensure(min <= int && int <= max && !(nonzero && int == 0))?;
                self.cursor.hold(node, Subject::Number(Num::Int(int)))?;
                if int < 0 {
                    visitor.visit_i64(int as i64)
                } else {
                    visitor.visit_u64(int as u64)
                }
            }
            Form::Float { single: true } => {
                let single = self
                    .cursor
                    .number()?
                    .parse::<f32>()
                    .ok()
                    .filter(|single| single.is_finite())
                    .ok_or(GiveUp)?;
                self.cursor
                    .hold(node, Subject::Number(Num::Single(single)))
                    .and_then(|()| visitor.visit_f32(single))
            }
            Form::Float { single: false } => {
                let float = self
                    .cursor
                    .number()?
                    .parse::<f64>()
                    .ok()
                    .filter(|float| float.is_finite())
                    .ok_or(GiveUp)?;
                self.cursor
                    .hold(node, Subject::Number(Num::Float(float)))
                    .and_then(|()| visitor.visit_f64(float))
            }
            // Such a type may be written back otherwise than it was read, and then break a constraint of the user's.
            Form::Text(form)
                if form.convert.is_some() && node.applied.len() == form.constraints.len() =>
            {
                let text = self.text(form)?;
                ensure(matches!((form.standard)(&text), Some(Cow::Borrowed(_))))?;
                visitor.visit_str(&text)
            }
            Form::Text(form) if form.convert.is_none() => match self.text(form)? {
                Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
                Cow::Owned(text) => visitor.visit_string(text),
            },
            Form::Choice(_) => visitor.visit_borrowed_str(self.choice()?),
            Form::List {
                item, count: None, ..
            } if !node
                .constraints()
                .any(|constraint| matches!(constraint, Constraint::Unique)) =>
            {
                self.cursor.open(b'[')?;
                let mut items = Items {
                    cursor: self.cursor,
                    node: item,
                    count: 0,
                };
                let value = visitor.visit_seq(&mut items)?;
                items
                    .cursor
                    .hold(node, Subject::Items(items.count))
                    .and_then(|()| items.cursor.close(b']'))
                    .map(|()| value)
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
            Form::Nullable(_) if self.cursor.word("null") => visitor.visit_none(),
            Form::Nullable(inner) => visitor.visit_some(Guided {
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
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }
}

struct Items<'c, 'de> {
    cursor: &'c mut Cursor<'de>,
    node: &'de Node,
    count: usize,
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = GiveUp;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, GiveUp> {
        if self.cursor.peek() == Some(b']') {
            return Ok(None);
        }
        if self.count > 0 {
            self.cursor.byte(b',')?;
        }
        self.count += 1;
        seed.deserialize(Guided {
            cursor: self.cursor,
            node: self.node,
        })
        .map(Some)
    }
}

/// An object's members, which must be the type's fields in their order.
struct Members<'c, 'de> {
    cursor: &'c mut Cursor<'de>,
    props: &'de [Prop],
    next: usize,
}

impl<'de> MapAccess<'de> for Members<'_, 'de> {
    type Error = GiveUp;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, GiveUp> {
        let Some(prop) = self.props.get(self.next) else {
            return Ok(None);
        };
        if self.next > 0 {
            self.cursor.byte(b',')?;
        }
        self.cursor.key(&prop.name)?;
        // A null that stands for a default has to be hidden from serde, which the tolerant path does.
        ensure(prop.role != Role::Defaulted || self.cursor.peek() != Some(b'n'))?;
        seed.deserialize(BorrowedStrDeserializer::new(&prop.name))
            .map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, GiveUp> {
        let prop = self.props.get(self.next).ok_or(GiveUp)?;
        self.next += 1;
        seed.deserialize(Guided {
            cursor: self.cursor,
            node: &prop.node,
        })
    }
}
