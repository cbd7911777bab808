//! The error type of the store.

use std::error::Error;
use std::fmt;

use structout_core::cause::Cause;

/// The reason that a store could not be opened, read or written.
///
/// The error's [`source`](Error::source) is the underlying driver or JSON error. The source is
/// left out where it could quote the store's location, which may hold a password.
#[derive(Clone, Debug)]
pub struct StoreError {
    kind: StoreErrorKind,
    message: String,
    cause: Cause,
}

/// The class of a [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// The location is malformed, names a database whose feature is off, or names a SQLite file
    /// that should exist and does not.
    Config,
    /// The database could not be reached, or refused a statement.
    Database,
    /// A newer release has migrated the tables. Nothing was changed.
    NewerDatabase,
    /// A value cannot be stored, or a stored one cannot be read.
    Data,
}

impl StoreError {
    pub(super) fn new(kind: StoreErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            cause: Cause::default(),
        }
    }

    /// Creates an error for a value that cannot be stored or read back.
    #[cfg(any(feature = "client", feature = "outbox"))]
    pub(crate) fn data(message: impl Into<String>) -> Self {
        Self::new(StoreErrorKind::Data, message)
    }

    /// Converts a driver's error. A `From` impl would put sqlx in the public API.
    pub(super) fn from_sqlx(error: sqlx::Error) -> Self {
        let kind = match error {
            sqlx::Error::Configuration(_) => StoreErrorKind::Config,
            sqlx::Error::ColumnDecode { .. } => StoreErrorKind::Data,
            _ => StoreErrorKind::Database,
        };
        let converted = Self::new(kind, error.to_string());

        // A parser's error may quote the location, so it is not kept as the source.
        if kind == StoreErrorKind::Config {
            converted
        } else {
            converted.caused_by(error)
        }
    }

    /// Sets the error's source.
    pub(crate) fn caused_by(self, error: impl Error + Send + Sync + 'static) -> Self {
        Self {
            cause: Cause::new(error),
            ..self
        }
    }

    /// Cuts the message off where it quotes the password of a mistyped location.
    pub(super) fn without_password(mut self) -> Self {
        const KEY: &str = "password=";
        if let Some(start) = self.message.find(KEY) {
            self.message
                .replace_range(start + KEY.len().., "[redacted]");
        }
        self
    }

    /// Prefixes the message with what was being done.
    pub(super) fn context(self, activity: &str) -> Self {
        Self {
            message: format!("{activity}: {}", self.message),
            ..self
        }
    }

    /// Returns the class of the error.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.get()
    }
}
