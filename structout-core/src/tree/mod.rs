//! A reply as a tree in which each part knows where it was written.
//!
//! The reader gives a tree of what the model wrote. The aligner makes a second one that has the contract's form, and
//! in which the good parts survive the bad ones. That one is lifted into the user's type last.

mod find;
mod lift;
mod redact;
mod write;

use std::borrow::Cow;
use std::ops::Range;

pub use lift::DecodeError;
pub use lift::Key;
pub use write::{REDACTED, Style};

use crate::number::Num;

/// The field of a `Cited` value that holds its support.
pub(crate) const PASSAGE: &str = "passage";

/// Two trees are equal if their values are, wherever they were written.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub value: Value,
    /// Its bytes in the reply. It is empty for a field that was left out and for a value that is still growing. The
    /// parts of JSON inside a string all have the string's bytes.
    pub span: Range<usize>,
    pub sensitive: bool,
    /// It, or a part of it, cannot be its type. A broken constraint is no such fault.
    pub faulty: bool,
    /// It is an untagged variant, before which serde tries others.
    pub is_tried_in_turn: bool,
    /// It is a list whose order says nothing.
    pub is_set: bool,
    pub normal: Option<Normal>,
    /// How to look for it in a source, if it is a text or a number.
    pub quoting: Option<Quoting>,
    /// It has to be in a source.
    pub is_quoted: bool,
    pub place: Option<Box<Located>>,
    /// It is one of a union's variants, which its keys may tell apart.
    pub is_variant: bool,
    /// How many texts it was chosen from, if those are fixed. A null in place of one has it too.
    pub options: usize,
    /// How sure the value is, or that an object is there, or a list's length.
    pub confidence: Option<f64>,
}

/// The place in the sources that was chosen for a value.
#[derive(Clone, Debug)]
pub struct Located {
    pub range: Range<usize>,
    /// How many more places have the value.
    pub others: usize,
    pub(crate) is_doubtful: bool,
    /// It says where its record is.
    pub is_telling: bool,
}

/// What makes a stretch of a source the same as a value.
// The variants' names are the stored format.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Quoting {
    Text,
    /// An integer or a decimal.
    Exact,
    Double,
    Single,
    Date,
    Time,
    /// A date and a time.
    Local,
    Instant,
}

impl Quoting {
    pub const ALL: [Self; 8] = [
        Self::Text,
        Self::Exact,
        Self::Double,
        Self::Single,
        Self::Date,
        Self::Time,
        Self::Local,
        Self::Instant,
    ];

    /// As the embedded model's schema says it.
    pub fn name(self) -> &'static str {
        [
            "text", "exact", "double", "single", "date", "time", "local", "instant",
        ][self as usize]
    }

    pub fn of(number: Num) -> Self {
        match number {
            Num::Int(_) => Self::Exact,
            Num::Float(_) => Self::Double,
            Num::Single(_) => Self::Single,
        }
    }
}

/// Gives one spelling to all the texts that stand for equal values.
pub type Normal = fn(&str) -> Option<serde_json::Value>;

pub type Member = (Cow<'static, str>, Tree);

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// A number as it was written.
    Digits(String),
    Text(String),
    List(Vec<Tree>),
    /// As written, it can repeat a key.
    Object(Vec<Member>),

    /// What was written here has another form than the contract's, or nothing was.
    Unread,

    // Only the aligner makes the rest.
    Number(Num),
    /// A field left to its serde default.
    Absent,
    /// A member that only serde sees, and that no type can read. It is never written.
    Decoy,
    Tuple(Vec<Tree>),
    Map(Vec<[Tree; 2]>),
    /// A flattened map: its entries join those of the object that holds it.
    Spliced(Vec<[Tree; 2]>),
    Json(Box<serde_json::Value>),
}

impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl From<Value> for Tree {
    fn from(value: Value) -> Self {
        let mut tree = Self {
            value,
            ..Self::default()
        };
        tree.faulty = matches!(tree.value, Value::Unread) || tree.parts().any(|part| part.faulty);
        tree
    }
}

impl Tree {
    /// The whole tree, unless a part of it is faulty.
    pub(crate) fn sound(&self) -> Option<&Self> {
        (!self.faulty).then_some(self)
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value {
            Some(text)
        } else {
            None
        }
    }

    pub fn items(&self) -> &[Self] {
        if let Value::List(items) | Value::Tuple(items) = &self.value {
            items
        } else {
            &[]
        }
    }

    pub fn members(&self) -> &[Member] {
        if let Value::Object(members) = &self.value {
            members
        } else {
            &[]
        }
    }

    fn entries(&self) -> &[[Self; 2]] {
        if let Value::Map(entries) | Value::Spliced(entries) = &self.value {
            entries
        } else {
            &[]
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members()
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
    }

    /// The items, the members' values, or the keys and values, that are directly in it.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &Self> {
        let members = self.members().iter().map(|(_, value)| value);
        self.items()
            .iter()
            .chain(members)
            .chain(self.entries().as_flattened())
    }

    pub fn parts_mut(&mut self) -> Box<dyn Iterator<Item = &mut Self> + '_> {
        match &mut self.value {
            Value::List(items) | Value::Tuple(items) => Box::new(items.iter_mut()),
            Value::Object(members) => Box::new(members.iter_mut().map(|(_, value)| value)),
            Value::Map(entries) | Value::Spliced(entries) => Box::new(entries.iter_mut().flatten()),
            _ => Box::new(std::iter::empty()),
        }
    }

    /// The least confidence of it and of all within it.
    pub fn least_confidence(&self) -> Option<f64> {
        self.parts()
            .filter_map(Self::least_confidence)
            .chain(self.confidence)
            .reduce(f64::min)
    }

    pub fn any(&self, holds: fn(&Self) -> bool) -> bool {
        holds(self) || self.parts().any(|part| part.any(holds))
    }

    /// Gives this span to a tree as written and to all in it, where it was read from a copy of its text.
    pub fn placed(mut self, span: &Range<usize>) -> Self {
        self.value = match self.value {
            Value::List(items) => {
                Value::List(items.into_iter().map(|item| item.placed(span)).collect())
            }
            Value::Object(members) => Value::Object(
                members
                    .into_iter()
                    .map(|(key, value)| (key, value.placed(span)))
                    .collect(),
            ),
            scalar => scalar,
        };
        Self {
            span: span.clone(),
            ..self
        }
    }
}
