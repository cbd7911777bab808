use std::fmt;

/// Why a store could not be opened, read or written.
#[derive(Clone, Debug)]
pub struct StoreError {
    kind: StoreErrorKind,
    message: String,
}

/// The class of a [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// The location is malformed, or names a database whose feature is off.
    Config,
    /// The database could not be reached, or refused a statement.
    Database,
    /// A newer release has migrated the tables. Nothing was changed.
    NewerDatabase,
    /// A value cannot be stored, or a stored one cannot be read.
    Data,
}

impl StoreError {
    pub(crate) fn new(kind: StoreErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn data(message: impl Into<String>) -> Self {
        Self::new(StoreErrorKind::Data, message)
    }

    // Not a `From` impl, which would put sqlx in the public API.
    pub(super) fn from_sqlx(error: sqlx::Error) -> Self {
        let kind = match error {
            sqlx::Error::Configuration(_) => StoreErrorKind::Config,
            sqlx::Error::ColumnDecode { .. } => StoreErrorKind::Data,
            _ => StoreErrorKind::Database,
        };
        Self::new(kind, error.to_string())
    }

    pub(super) fn during(self, activity: &str) -> Self {
        Self::new(self.kind, format!("{activity}: {}", self.message))
    }

    /// The class of the error.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for StoreError {}
