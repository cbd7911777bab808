//! Turns the errors of the libraries that the embedded model is built on into `Failure`s.

use std::error::Error;
use std::fmt::Display;

use structout_core::model::Failure;

/// Wraps a library's error in a failure whose message is `context: error`, with it as the source.
pub(crate) trait OrFailure<T> {
    /// Fails as `Config`: the user has set something up in a way that cannot work.
    fn or_config(self, context: impl Display) -> Result<T, Failure>;
}

impl<T, E: Display + Into<Box<dyn Error + Send + Sync>>> OrFailure<T> for Result<T, E> {
    fn or_config(self, context: impl Display) -> Result<T, Failure> {
        self.map_err(|error| Failure::config(format!("{context}: {error}")).caused_by(error))
    }
}
