//! A finding of the static checks.

use std::fmt;

use serde::Serialize;

/// A problem that the static checks found in one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The file, as the manifest names it.
    pub file: String,
    /// The description of what is wrong. The check for secrets gives only the line's number, and
    /// not the secret.
    pub message: String,
}

impl Problem {
    pub(super) fn new(file: &str, message: impl Into<String>) -> Self {
        Self {
            file: file.to_owned(),
            message: message.into(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.file, self.message)
    }
}
