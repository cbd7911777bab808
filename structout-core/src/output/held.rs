//! Writes the canonical form of a converted field as it is held in memory, if its type is an
//! `LlmOutput`; and a field's default as JSON, if its type is `Serialize`.
//!
//! A macro cannot ask whether a type has a trait, so this uses autoref specialization:
//! `(&Held(x)).identify(at)` finds the method of [`Known`] first, and that of [`Foreign`] only
//! where `Known` does not apply.
//!
//! The canonical form is one text for all equal values. A converted field is held as one type and
//! written in JSON as another, its wire type.

use std::fmt::Debug;

use super::LlmOutput;
use crate::check::At;
use serde::de::DeserializeOwned;

/// Wraps a field's value.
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

/// The method that is chosen if the field's type is `Serialize`.
pub trait Writable {
    /// Returns the value as JSON.
    fn to_json(&self) -> Option<serde_json::Value>;
}

impl<T: serde::Serialize> Writable for Held<'_, T> {
    fn to_json(&self) -> Option<serde_json::Value> {
        // `to_value` would widen an `f32`, and so write `0.1` as `0.10000000149..`.
        serde_json::from_str(&serde_json::to_string(self.0).ok()?).ok()
    }
}

/// The method that is chosen for a field that cannot be serialized.
pub trait Unwritable {
    /// Returns `None`.
    fn to_json(&self) -> Option<serde_json::Value> {
        None
    }
}

impl<T: ?Sized> Unwritable for &Held<'_, T> {}

/// Returns true if serde reads all of `value` from its `json`. It would not read a `#[serde(skip)]`
/// part, which only `Debug` shows.
pub fn is_read_back<T: Debug + DeserializeOwned>(value: &T, json: &serde_json::Value) -> bool {
    T::deserialize(json).is_ok_and(|read| has_same_parts(&read, value))
}

/// Returns true if `Debug` shows two values alike but for their order, which a hash map does not keep.
pub fn has_same_parts<T: Debug>(a: &T, b: &T) -> bool {
    let shown = |value: &T| {
        let mut bytes = format!("{value:?}").into_bytes();
        bytes.sort_unstable();
        bytes
    };
    shown(a) == shown(b)
}

/// Checks a skipped field's default with [`is_read_back`], if its type is `Debug`.
pub trait Debuggable {
    /// Returns true if serde reads all of the value from its `json`.
    fn is_read_back(&self, json: &serde_json::Value) -> bool;
}

impl<T: Debug + DeserializeOwned> Debuggable for Held<'_, T> {
    fn is_read_back(&self, json: &serde_json::Value) -> bool {
        is_read_back(self.0, json)
    }
}

/// The fallback of [`Debuggable`], for a type whose values cannot be compared.
pub trait Undebuggable {
    /// Returns true.
    fn is_read_back(&self, _: &serde_json::Value) -> bool {
        true
    }
}

impl<T> Undebuggable for &Held<'_, T> {}
