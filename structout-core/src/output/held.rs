//! Writes the canonical form of a converted field as it is held in memory, if its type is an
//! `LlmOutput`.
//!
//! A macro cannot ask whether a type has a trait, so this uses autoref specialization:
//! `(&Held(x)).identify(at)` finds the method of [`Known`] first, and that of [`Foreign`] only
//! where `Known` does not apply.
//!
//! The canonical form is one text for all equal values. A converted field is held as one type and
//! written in JSON as another, its wire type.

use super::LlmOutput;
use crate::check::At;

/// Wraps a field whose type is not its wire type.
pub struct Held<'v, T: ?Sized>(pub &'v T);

/// The method that is chosen if the field's type is an `LlmOutput`.
pub trait Known {
    /// Walks the field in the pass that compares values as they are in memory. In any other pass,
    /// it records that the value has no canonical form.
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

/// The method that is chosen for a field of any other type.
pub trait Foreign {
    /// Records that the value has no canonical form.
    fn identify(&self, at: &At<'_>) {
        at.opaque();
    }
}

impl<T: ?Sized> Foreign for &Held<'_, T> {}
