//! The canonical form of a value: a text that is equal for equal values.
//!
//! Default idempotency keys are hashes of this form, and users have those keys in their databases,
//! so the output must never change.

use std::fmt::Write;

use crate::shape::Num;

/// One piece of a value's canonical form.
pub(crate) enum CanonicalPart<'a> {
    /// A variant's position, or a list's length.
    Count(usize),
    /// A boolean, or whether an `Option` has a value.
    Flag(bool),
    Text(&'a str),
    Number(Num),
    /// The sorted canonical forms of a set's items or a map's entries.
    Members(&'a [String]),
}

impl CanonicalPart<'_> {
    /// Appends this piece to `canonical`. Strings and floats are written as Rust literals.
    pub(super) fn write(&self, canonical: &mut String) {
        let _ = match self {
            Self::Count(count) => write!(canonical, "{count},"),
            Self::Flag(flag) => write!(canonical, "{flag},"),
            Self::Text(text) => write!(canonical, "{text:?},"),
            Self::Number(Num::Int(int)) => write!(canonical, "Int({int}),"),
            // Adding zero gives -0.0 and 0.0 the same form.
            Self::Number(float) => write!(canonical, "Float({:?}),", float.as_f64() + 0.0),
            Self::Members(members) => {
                let quoted: Vec<_> = members.iter().map(|member| format!("{member:?}")).collect();
                write!(canonical, "[{}],", quoted.join(", "))
            }
        };
    }
}
