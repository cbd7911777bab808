//! What goes into a statement and what comes out: text and 64-bit integers, either of which may be
//! null.

use std::time::Duration;

use sqlx::Row as _;

use super::error::StoreError;

/// A bound parameter. A null keeps its type, because PostgreSQL fixes the types when it first
/// prepares a statement.
pub(crate) enum Param {
    Text(Option<String>),
    Int(Option<i64>),
}

/// Builds the list of values for `$1`, `$2` and so on.
macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::Param::from($value)),*] };
}
pub(crate) use params;

impl From<&str> for Param {
    fn from(text: &str) -> Self {
        Self::Text(Some(text.to_owned()))
    }
}

impl From<&String> for Param {
    fn from(text: &String) -> Self {
        Self::Text(Some(text.clone()))
    }
}

impl From<String> for Param {
    fn from(text: String) -> Self {
        Self::Text(Some(text))
    }
}

impl From<Option<String>> for Param {
    fn from(text: Option<String>) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Param {
    fn from(number: i64) -> Self {
        Self::Int(Some(number))
    }
}

impl From<Option<i64>> for Param {
    fn from(number: Option<i64>) -> Self {
        Self::Int(number)
    }
}

/// Binds a duration as milliseconds, capped so that arithmetic with `{now}` cannot overflow.
impl From<Duration> for Param {
    fn from(duration: Duration) -> Self {
        Self::from(duration.as_millis().min(1 << 60) as i64)
    }
}

/// Writes a value for a column that holds JSON.
#[cfg(feature = "client")]
pub(crate) fn to_json(value: &impl serde::Serialize) -> Result<String, StoreError> {
    serde_json::to_string(value)
        .map_err(|error| StoreError::data(error.to_string()).caused_by(error))
}

/// Reads the value of a column that holds JSON.
#[cfg(feature = "bundle")]
pub(crate) fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, StoreError> {
    serde_json::from_str(text).map_err(|error| {
        StoreError::data(format!("a stored row is unreadable: {error}")).caused_by(error)
    })
}

/// A row whose columns are read by name. An integer column must be a `BIGINT`: cast a `SUM` or a
/// literal.
pub(crate) enum Row {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::sqlite::SqliteRow),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::postgres::PgRow),
}

/// Defines a method that reads a column of one type by name.
macro_rules! getter {
    ($name:ident, $type:ty) => {
        pub(crate) fn $name(&self, column: &str) -> Result<$type, StoreError> {
            let value = match self {
                #[cfg(feature = "sqlite")]
                Self::Sqlite(row) => row.try_get::<$type, _>(column),
                #[cfg(feature = "postgres")]
                Self::Postgres(row) => row.try_get::<$type, _>(column),
            };
            value.map_err(StoreError::from_sqlx)
        }
    };
}

impl Row {
    getter!(text, String);
    #[cfg(any(feature = "bundle", feature = "outbox"))]
    getter!(optional_text, Option<String>);
    getter!(int, i64);
    #[cfg(feature = "bundle")]
    getter!(optional_int, Option<i64>);

    /// Reads a count, a time or an age. A negative value, such as an age after the clock was set
    /// back, reads as zero.
    pub(crate) fn unsigned(&self, column: &str) -> Result<u64, StoreError> {
        Ok(u64::try_from(self.int(column)?).unwrap_or(0))
    }
}
