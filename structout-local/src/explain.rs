//! Failures from the errors of the libraries that the embedded model is built on.

use std::error::Error;
use std::fmt::Display;

use structout_core::model::Failure;

/// Turns a library's error into a `Config` failure that says what was being done, and has it as its source.
pub(super) trait Explain<T> {
    fn explain(self, what: impl Display) -> Result<T, Failure>;
}

impl<T, E: Display + Into<Box<dyn Error + Send + Sync>>> Explain<T> for Result<T, E> {
    fn explain(self, what: impl Display) -> Result<T, Failure> {
        self.map_err(|error| Failure::config(format!("{what}: {error}")).caused_by(error))
    }
}
