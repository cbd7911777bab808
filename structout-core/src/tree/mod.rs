//! A reply as a tree in which each part, that is each value at any depth, knows where it was
//! written.
//!
//! `reader` builds a tree of what the model wrote. From that, `decode/align` builds a second one in
//! the form of the contract, which describes the user's type in JSON. This aligned tree keeps the
//! good parts beside the faulty ones, which do not have their type. Last, it is deserialized into
//! the user's type.

mod find;
mod lift;
mod write;

use std::borrow::Cow;
use std::ops::Range;

pub(crate) use lift::{DecodeError, KeyDeserializer};
pub use write::Style;

use crate::number::Num;

/// The text that is shown in place of a sensitive value.
pub const REDACTED: &str = "[redacted]";

/// The name of the field in which a `Cited` value holds its supporting passage.
pub(crate) const PASSAGE: &str = "passage";

/// One part of a reply, with the parts inside it and what is known about it.
///
/// Two trees are equal if their values are, wherever they were written.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// The part's content.
    pub value: Value,
    /// The part's byte range in the reply. The range is empty for a field that was left out and for
    /// a value that is still being streamed. Parts of JSON inside a string all have the string's
    /// range.
    pub span: Range<usize>,
    /// True if the part is marked `sensitive`, and so must be redacted.
    pub sensitive: bool,
    /// True if the part, or one inside it, cannot be read as its type. A broken constraint does not
    /// make a part faulty.
    pub faulty: bool,
    /// True if the part is an untagged variant other than the first. serde tries the earlier
    /// variants on it, so `serde_entries` orders its members to make them fail soon.
    pub is_later_untagged_variant: bool,
    /// True if the part is a list whose order has no meaning, so that its canonical form is sorted.
    pub is_set: bool,
    /// The function that gives a string's canonical form, if its type has one.
    pub canonicalize: Option<Canonicalize>,
    /// How to search a source (a text that `quoted` values may come from) for the part, if it is a
    /// string or a number.
    pub quoting: Option<Quoting>,
    /// True if the part is marked `quoted`, and so must occur in a source.
    pub is_quoted: bool,
    /// Where the part's value stands in the sources, once `evidence::place_values` has looked.
    pub place: Option<Box<Located>>,
    /// True if the part is a variant of a union. The model then chose its keys, so their
    /// probabilities count toward its confidence.
    pub is_variant: bool,
    /// The number of fixed options that the part was chosen from, such as an enum's variants, or
    /// zero if it has none. A null in place of an option has the count too. Confidence needs it to
    /// weigh the examples' votes, and redaction to leave an option unmasked.
    pub option_count: usize,
    /// What it means if a reply leaves the part out of its object.
    pub omission: Omission,
    /// The measured confidence in a scalar's value, in an object's presence, or in a list's length.
    pub confidence: Option<f64>,
    /// What serde is given that the reply does not have. Nothing else sees it.
    pub for_serde: Option<Box<ForSerde>>,
}

/// How the value that serde reads differs from a part of the reply.
#[derive(Clone, Debug)]
pub enum ForSerde {
    /// The object has these further members, which are the values of its skipped fields.
    Members(Vec<Member>),
    /// This value stands in place of the part.
    Instead(Tree),
    /// The part is the `Some(None)` of an `Option<Option<T>>`.
    SomeNone,
}

/// What it means if a reply leaves a part out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Omission {
    /// The part is required, or is no field of an object.
    #[default]
    Invalid,
    /// Leaving the field out is the same as writing null.
    Null,
    /// The field gets a default that null does not stand for, such as `Some("EUR")`.
    Default,
    /// Leaving the field out is the same as writing `{"update": "keep"}`.
    Keep,
}

/// The place, or range of text, in the sources that was chosen for a value.
#[derive(Clone, Debug)]
pub struct Located {
    /// The value's byte range in the sources.
    pub range: Range<usize>,
    /// The number of other places that have the same value.
    pub(crate) other_count: usize,
    /// True if the text at this place could also be read as another value.
    pub(crate) is_doubtful: bool,
}

/// The kind of a quoted value, which decides what text in a source counts as a match.
// The variants' names are the stored format.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Quoting {
    /// A string, which is matched as text.
    Text,
    /// An integer or a decimal, which is matched by its exact value.
    Exact,
    /// An `f64`, which is matched in that precision.
    Double,
    /// An `f32`, which is matched in that precision.
    Single,
    /// A calendar date.
    Date,
    /// A time of day.
    Time,
    /// A date and a time with no UTC offset.
    Local,
    /// A date and a time with a UTC offset.
    Instant,
}

impl Quoting {
    /// Every kind, in the order of declaration.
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

    /// Returns the kind's serde name, which `x-quoted-as` has in the embedded model's schema.
    pub fn name(self) -> String {
        let name = serde_json::to_value(self).unwrap_or_default();
        name.as_str().unwrap_or_default().to_owned()
    }

    /// Returns the kind that matches a number's type.
    pub(crate) fn of(number: Num) -> Self {
        match number {
            Num::Int(_) => Self::Exact,
            Num::Float(_) => Self::Double,
            Num::Single(_) => Self::Single,
        }
    }
}

/// A function that gives one canonical form to all strings that stand for equal values.
pub(crate) type Canonicalize = fn(&str) -> Option<serde_json::Value>;

/// The key and the value of an object's member.
pub type Member = (Cow<'static, str>, Tree);

/// The content of a [`Tree`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// JSON's `null`.
    #[default]
    Null,
    /// A boolean.
    Bool(bool),
    /// A number as it was written. Alignment parses it into a `Number`.
    Digits(String),
    /// A string.
    Text(String),
    /// An array.
    List(Vec<Tree>),
    /// An object's members, in order. A tree from the reader can repeat a key.
    Object(Vec<Member>),
    /// A placeholder for a part that is missing, or that has another form than the contract's. The
    /// reader makes one only for a key whose value is lost to a syntax error or a cut-off.
    Unread,

    // The reader makes none of the variants below.
    /// A number that has been parsed as its type.
    Number(Num),
    /// A field that is left to its serde default.
    Absent,
    /// A member that is added for serde alone, and that no type can read. It makes an earlier
    /// untagged variant fail at once: see `add_decoys`. JSON is written without it.
    Decoy,
    /// A member or a list's item that JSON is to be written without. It keeps its slot in the tree,
    /// so the other items keep their paths.
    Omitted,
    /// A tuple's members.
    Tuple(Vec<Tree>),
    /// A map's entries, each as its key and its value.
    Map(Vec<[Tree; 2]>),
    /// A flattened map, whose entries join the members of the object that holds it.
    Flattened(Vec<[Tree; 2]>),
    /// Free-form JSON, as a `serde_json::Value` field holds.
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
    /// Returns the tree from which serde reads what it would from `json`.
    pub(crate) fn of_json(json: serde_json::Value) -> Self {
        match json {
            serde_json::Value::Null => Value::Null.into(),
            json => Value::Json(Box::new(json)).into(),
        }
    }

    /// Returns the tree, unless a part of it is faulty.
    pub(crate) fn if_not_faulty(&self) -> Option<&Self> {
        (!self.faulty).then_some(self)
    }

    /// Returns the value if it is a string.
    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value {
            Some(text)
        } else {
            None
        }
    }

    /// Returns the items of a list or a tuple. Any other value has none.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) | Value::Tuple(items) = &self.value {
            items
        } else {
            &[]
        }
    }

    /// Returns the members of an object. Any other value has none.
    pub fn members(&self) -> &[Member] {
        if let Value::Object(members) = &self.value {
            members
        } else {
            &[]
        }
    }

    /// Returns the keys and values of a map. Any other value has none.
    fn entries(&self) -> &[[Self; 2]] {
        if let Value::Map(entries) | Value::Flattened(entries) = &self.value {
            entries
        } else {
            &[]
        }
    }

    /// Returns an object's first member with this key.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members()
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
    }

    /// Iterates over the direct children: items, members' values, or a map's keys and values.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &Self> {
        let members = self.members().iter().map(|(_, value)| value);
        self.items()
            .iter()
            .chain(members)
            .chain(self.entries().as_flattened())
    }

    /// Iterates mutably over the direct children, in the order of [`Self::parts`].
    pub fn parts_mut(&mut self) -> Box<dyn Iterator<Item = &mut Self> + '_> {
        match &mut self.value {
            Value::List(items) | Value::Tuple(items) => Box::new(items.iter_mut()),
            Value::Object(members) => Box::new(members.iter_mut().map(|(_, value)| value)),
            Value::Map(entries) | Value::Flattened(entries) => {
                Box::new(entries.iter_mut().flatten())
            }
            _ => Box::new(std::iter::empty()),
        }
    }

    /// Returns the minimum confidence of this part and of all parts inside it.
    pub fn min_confidence(&self) -> Option<f64> {
        self.parts()
            .filter_map(Self::min_confidence)
            .chain(self.confidence)
            .reduce(f64::min)
    }

    /// Returns the arguments with which `Sources::find` looks for this part, if it is a string or a
    /// number.
    pub fn search_key(&self) -> Option<(Quoting, String)> {
        match &self.value {
            Value::Text(text) => Some((self.quoting?, text.clone())),
            Value::Number(number) => Some((self.quoting?, number.to_string())),
            _ => None,
        }
    }

    /// Returns true if `predicate` holds for this part or for one at any depth inside it.
    pub fn any(&self, predicate: fn(&Self) -> bool) -> bool {
        predicate(self) || self.parts().any(|part| part.any(predicate))
    }

    /// Sets the span of every part of a tree from the reader. This is for a tree that was read from
    /// a copy of its text, such as JSON inside a string.
    pub(crate) fn with_span(mut self, span: &Range<usize>) -> Self {
        self.value = match self.value {
            Value::List(items) => {
                Value::List(items.into_iter().map(|item| item.with_span(span)).collect())
            }
            Value::Object(members) => Value::Object(
                members
                    .into_iter()
                    .map(|(key, value)| (key, value.with_span(span)))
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
