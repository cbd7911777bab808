//! Describes the types that are strings in JSON, such as dates, decimals and UUIDs.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::{Constraint, Convert};
use crate::tree::{Canonicalize, ForSerde, Quoting, Tree, Value};

/// The syntax of a type that is written as a string, such as a date.
#[derive(Debug)]
pub struct TextForm {
    /// The name that stands for the type in generated names, and by which forms are compared.
    pub(crate) name: &'static str,
    /// The JSON Schema `format`.
    pub(crate) format: Option<&'static str>,
    /// A sentence that tells the model how to write a value. It gives a template and never an
    /// example, which a model would copy. It is empty if any text will do.
    pub(crate) note: &'static str,
    /// The constraints that every value of the type has.
    pub(crate) constraints: &'static [Constraint],
    /// Valid values, for generated test samples.
    pub samples: &'static [&'static str],
    /// Checks that serde accepts a string. serde can accept more than `note` allows.
    pub(crate) convert: Option<Convert>,
    /// Rewrites a string in the form that `note` asks for, such as `2031-4-9` as `2031-04-09`. It
    /// returns `None` if the string is ambiguous, or if serde would lose a part of it.
    pub(crate) standardize: fn(&str) -> Option<Cow<'_, str>>,
    /// Rewrites a string from the form that `note` asks for to the one that serde reads, if they
    /// differ.
    pub(crate) for_serde: Option<fn(&str) -> String>,
    /// Gives the canonical form of a string, if different strings can be equal values.
    pub(crate) canonicalize: Option<Canonicalize>,
    /// How to search the input for a `quoted` value of the type.
    pub quoting: Quoting,
    /// Compares two values, for a type that takes a `range`. It returns `None` if either string is
    /// not a valid value.
    pub(crate) compare: Option<fn(&str, &str) -> Option<Ordering>>,
}

impl TextForm {
    /// The form of a `String`, which accepts any text.
    pub(crate) const PLAIN: Self = Self {
        name: "String",
        format: None,
        note: "",
        constraints: &[],
        samples: &[],
        convert: None,
        standardize: |text| Some(text.into()),
        for_serde: None,
        canonicalize: None,
        quoting: Quoting::Text,
        compare: None,
    };

    /// The form of `Prose`, which a model may also write as a plain-text reply.
    pub(crate) const PROSE: Self = Self {
        name: "Prose",
        ..Self::PLAIN
    };

    /// Returns the tree for a string of this form.
    pub(crate) fn tree(&self, text: &str) -> Tree {
        let instead = |rewrite: fn(&str) -> String| Value::Text(rewrite(text)).into();
        Tree {
            canonicalize: self.canonicalize,
            for_serde: (self.for_serde)
                .map(|rewrite| Box::new(ForSerde::Instead(instead(rewrite)))),
            ..Value::Text(text.to_owned()).into()
        }
    }

    /// Returns the note as words that follow "must", such as "be a UUID". Returns `None` if the
    /// note is empty or does not start with "A".
    pub(crate) fn requirement(&self) -> Option<String> {
        Some(format!(
            "be a{}",
            self.note.strip_prefix('A')?.strip_suffix('.')?
        ))
    }
}
