//! Spells what a converted value holds, if its type is one that the library knows.
//!
//! A macro cannot ask whether a type has a trait. But `(&Held(x)).identify(at)` finds the method of [`Known`] first, and
//! that of [`Foreign`] only where `Known` does not apply.

use super::LlmOutput;
use crate::check::At;

/// A field that is not on the wire as it is.
pub struct Held<'v, T: ?Sized>(pub &'v T);

/// Applies if the field's type is an `LlmOutput`.
pub trait Known {
    /// Spells the field, in the one pass that looks at it.
    fn identify(&self, at: &At<'_>);
}

impl<T: LlmOutput> Known for Held<'_, T> {
    fn identify(&self, at: &At<'_>) {
        if at.identifies() {
            self.0.__walk(at)
        } else {
            at.opaque()
        }
    }
}

/// Applies to every other field.
pub trait Foreign {
    /// Leaves the value without a spelling.
    fn identify(&self, at: &At<'_>) {
        at.opaque();
    }
}

impl<T: ?Sized> Foreign for &Held<'_, T> {}
