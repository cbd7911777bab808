//! The error for a schema that cannot be used.

use std::fmt;

/// The reason why a schema cannot be used as it was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaError {
    location: Option<String>,
    message: String,
}

impl SchemaError {
    /// Creates an error with no location.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            location: None,
            message: message.into(),
        }
    }

    /// Adds the location of the cause, as a JSON Pointer after `#`.
    #[cfg(feature = "json-schema")]
    pub(super) fn at(self, location: String) -> Self {
        Self {
            location: Some(location),
            ..self
        }
    }

    /// Returns where the cause is in a JSON Schema, such as `#/properties/total/$ref`.
    pub fn location(&self) -> Option<&str> {
        self.location.as_deref()
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => write!(f, "{location}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for SchemaError {}
