//! How a part of a value is spelt out. Default idempotency keys are hashes of these spellings, and users have those
//! in their databases, so nothing here may change.

use std::fmt::Write;

use crate::shape::Num;

pub enum Part<'a> {
    /// A variant's position, or a list's length.
    Count(usize),
    Flag(bool),
    Text(&'a str),
    Number(Num),
    /// The sorted spellings of a set's items or a map's entries.
    Members(&'a [String]),
}

impl Part<'_> {
    /// Strings and floats are written as Rust literals.
    pub(super) fn write(&self, spelling: &mut String) {
        let _ = match self {
            Self::Count(count) => write!(spelling, "{count},"),
            Self::Flag(flag) => write!(spelling, "{flag},"),
            Self::Text(text) => write!(spelling, "{text:?},"),
            Self::Number(Num::Int(int)) => write!(spelling, "Int({int}),"),
            // Adding zero makes -0.0 and 0.0 one spelling.
            Self::Number(float) => write!(spelling, "Float({:?}),", float.as_f64() + 0.0),
            Self::Members(members) => {
                let quoted: Vec<_> = members.iter().map(|member| format!("{member:?}")).collect();
                write!(spelling, "[{}],", quoted.join(", "))
            }
        };
    }
}
