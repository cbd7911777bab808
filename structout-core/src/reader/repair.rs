//! The irregularities that tolerant decoding accepts and reports.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::violation::{Violation, ViolationKind};

/// An irregularity in a reply that was accepted, such as a trailing comma or an unknown field. A
/// reply that could be repaired in two ways is rejected instead.
#[doc(alias = "json_repair", alias = "coercion")]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Repair {
    /// The path of the repaired value, as in a violation. It is empty for the whole reply.
    pub path: String,
    /// What was irregular.
    pub kind: RepairKind,
}

/// What was irregular in a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RepairKind {
    /// Prose, a code fence or a reasoning block around the JSON.
    Surroundings,
    /// A byte order mark.
    ByteOrderMark,
    /// A comma before a closing bracket.
    TrailingComma,
    /// A `//` or `/* */` comment.
    Comment,
    /// Single, curly or triple quotes.
    Quotes,
    /// A key without quotes.
    BareKey,
    /// `True`, `False`, `None` or a tuple.
    PythonLiteral,
    /// A raw newline or other control character in a string.
    RawControl,
    /// Full-width punctuation or space between tokens.
    FullWidth,
    /// A number or a boolean in a string.
    Stringified,
    /// An integer written with a fraction or an exponent, such as `3.0`.
    WholeNumber,
    /// Another letter case or separator, or an alias, in a key or an enum value.
    Spelling,
    /// An object or a list sent as a string.
    NestedJson,
    /// One item in place of a list.
    LoneItem,
    /// An object around the value that the type does not have.
    Wrapper,
    /// A nullable or defaulted field that was left out.
    MissingField,
    /// A field that the type does not have.
    ExtraField,
    /// A map, a tuple, a JSON value or a root that is not an object, written as serde writes it and
    /// not as the schema asks.
    PlainForm,
    /// `\'` in a string, or a whole reply that has been escaped once.
    Escape,
    /// `.5`, `TRUE` or `NULL`.
    Literal,
    /// A key that is given again with the same value.
    RepeatedKey,
    /// Objects that follow each other in place of a list.
    Series,
    /// A number in place of a string, which gets its digits as they were written.
    Unquoted,
    /// A date, a time or a decimal in another form that has one meaning, such as `08:00`.
    Format,
    /// A value that is not of its field's `wire` type, and that the field's `deserialize_with` reads.
    OwnForm,
}

impl RepairKind {
    /// Names the irregularity, as a noun phrase for a message.
    fn describe(self) -> &'static str {
        match self {
            Self::Surroundings => "text around the JSON",
            Self::ByteOrderMark => "a byte order mark",
            Self::TrailingComma => "a trailing comma",
            Self::Comment => "a comment",
            Self::Quotes => "single, curly or triple quotes",
            Self::BareKey => "a key without quotes",
            Self::PythonLiteral => "a Python literal",
            Self::RawControl => "an unescaped control character",
            Self::FullWidth => "full-width punctuation",
            Self::Stringified => "a number or boolean in a string",
            Self::WholeNumber => "an integer with a fraction or exponent",
            Self::Spelling => "another spelling of a name",
            Self::NestedJson => "JSON in a string",
            Self::LoneItem => "one item in place of a list",
            Self::Wrapper => "a needless wrapper object",
            Self::MissingField => "a missing nullable field",
            Self::ExtraField => "an unknown field",
            Self::PlainForm => "another form than the schema's",
            Self::Escape => "a needless backslash",
            Self::Literal => "another spelling of a number, a boolean or null",
            Self::RepeatedKey => "a repeated key",
            Self::Series => "items without their list",
            Self::Unquoted => "a number in place of a string",
            Self::Format => "another form of a date, a time or a decimal",
            Self::OwnForm => "a value of another type",
        }
    }
}

impl Repair {
    /// Returns the violation that this repair becomes when repairs are turned off.
    #[doc(hidden)]
    pub fn into_violation(self) -> Violation {
        let kind = match self.kind {
            RepairKind::Surroundings
            | RepairKind::ByteOrderMark
            | RepairKind::TrailingComma
            | RepairKind::Comment
            | RepairKind::Quotes
            | RepairKind::BareKey
            | RepairKind::PythonLiteral
            | RepairKind::RawControl
            | RepairKind::FullWidth
            | RepairKind::Escape
            | RepairKind::Literal
            | RepairKind::Series => ViolationKind::Syntax,
            _ => ViolationKind::Schema,
        };
        Violation::of(
            kind,
            &self.path,
            format!("{} is not accepted", self.kind.describe()),
        )
    }
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(self.kind.describe())
    }
}
