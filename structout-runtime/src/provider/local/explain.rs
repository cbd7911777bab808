//! Failures from the errors of the libraries that the embedded model is built on.

use std::fmt::Display;

use crate::model::Failure;

/// Turns a library's error into a `Config` failure that says what was being done.
pub(super) trait Explain<T> {
    fn explain(self, what: impl Display) -> Result<T, Failure>;
}

impl<T, E: Display> Explain<T> for Result<T, E> {
    fn explain(self, what: impl Display) -> Result<T, Failure> {
        self.map_err(|error| Failure::config(format!("{what}: {error}")))
    }
}
