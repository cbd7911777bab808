//! The fast path: deserializes a regular reply straight into its type, and checks constraints on
//! the way, with no tree in between.
//!
//! This path only ever accepts. At anything irregular, invalid or unusual it gives up, and the
//! tolerant path (`locate` and `align`) decides.
//!
//! A regular reply is strict JSON in exactly the form that was asked for, with all its fields in
//! order. A node is the contract's description of one value.

mod scanner;

use std::borrow::Cow;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use self::scanner::{GiveUp, Scanner, ensure};
use super::Decoder;
use crate::check::Subject;
use crate::contract::{Form, Node, Object, Prop, Role};
use crate::shape::{Constraint, Num, TextForm};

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

    let mut scanner = Scanner::new(decoder, text);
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

    /// Reads an object whose members must be its properties, all of them and in order.
    #[inline]
    fn object<T>(
        self,
        object: &'de Object,
        visit: impl FnOnce(&mut ObjectAccess<'_, 'de>) -> Result<T, GiveUp>,
    ) -> Result<T, GiveUp> {
        // Only the tolerant path gives serde the values of skipped fields.
        ensure(object.skipped.is_empty())?;
        let props = &object.props[..];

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
                if form.convert.is_some()
                    && form.for_serde.is_none()
                    && node.applied.len() == form.constraints.len() =>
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
            Form::Object(object) => self.object(object, |members| visitor.visit_map(members)),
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
            Form::Object(object) => self.object(object, |members| {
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
