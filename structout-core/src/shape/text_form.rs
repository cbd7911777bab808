use std::borrow::Cow;
use std::cmp::Ordering;

use super::{Constraint, Convert};
use crate::tree::{Normal, Quoting};

/// A string with a syntax of its own, such as a date.
#[derive(Debug)]
pub struct TextForm {
    pub name: &'static str,
    /// The JSON Schema `format`.
    pub format: Option<&'static str>,
    /// How to write one, in words. It gives a form and never a value, which a model would copy.
    pub note: &'static str,
    pub constraints: &'static [Constraint],
    pub samples: &'static [&'static str],
    /// What serde takes, which can be more than the note allows.
    pub convert: Option<Convert>,
    /// The text as the note wants it. `None` if it has no one meaning, or serde would lose a part of it.
    pub standard: fn(&str) -> Option<Cow<'_, str>>,
    pub normal: Option<Normal>,
    pub quoting: Quoting,
    /// Set if `range` applies. It gives `None` for a text that is no value.
    pub order: Option<fn(&str, &str) -> Option<Ordering>>,
}

impl TextForm {
    pub(crate) const PLAIN: Self = Self {
        name: "String",
        format: None,
        note: "",
        constraints: &[],
        samples: &[],
        convert: None,
        standard: |text| Some(text.into()),
        normal: None,
        quoting: Quoting::Text,
        order: None,
    };

    pub(crate) const PROSE: Self = Self {
        name: "Prose",
        ..Self::PLAIN
    };

    /// The note as a demand, to follow "must".
    pub fn demand(&self) -> Option<String> {
        Some(format!(
            "be a{}",
            self.note.strip_prefix('A')?.strip_suffix('.')?
        ))
    }
}
