//! The SQLite or PostgreSQL database that holds the tables of the outbox, the bundle registry, the
//! approvals, the cache and a provider's batch.
//!
//! A provider's batch has a database to itself. Every other table's name starts with `structout_`,
//! so a store can share the application's own database.

mod connect;
mod error;
#[cfg(any(feature = "client", feature = "outbox"))]
mod migrate;
#[cfg(any(feature = "client", feature = "outbox"))]
mod sql;
#[cfg(any(feature = "client", feature = "outbox"))]
mod value;

use std::ffi::OsStr;
use std::fmt;

use connect::Pool;
pub use error::{StoreError, StoreErrorKind};
#[cfg(feature = "outbox")]
pub(crate) use sql::Connection;
#[cfg(feature = "client")]
pub(crate) use sql::Tx;
#[cfg(feature = "bundle")]
pub(crate) use value::from_json;
#[cfg(feature = "client")]
pub(crate) use value::to_json;
#[cfg(any(feature = "client", feature = "outbox"))]
pub(crate) use value::{Param, Row, params};

/// A pool of connections to one database. Clones share the pool.
///
/// ```
/// use structout_runtime::store::{Store, StoreErrorKind};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # if cfg!(not(feature = "sqlite")) { return Ok(()); }
/// # let temporary = tempfile::tempdir()?;
/// # let path = temporary.path().join("shop.db");
/// let missing = Store::open_existing(&path).await.unwrap_err();
/// assert_eq!(missing.kind(), StoreErrorKind::Config);
///
/// let store = Store::open(&path).await?;
/// assert!(path.exists());
/// store.close().await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Store {
    pool: Pool,
}

impl Store {
    /// Opens a `postgres://` URL, a `sqlite:` URL or the path of a SQLite file.
    ///
    /// A SQLite file is created if it is missing, and put in WAL mode so that processes can share
    /// it. A PostgreSQL database must exist.
    pub async fn open(location: impl AsRef<OsStr>) -> Result<Self, StoreError> {
        let location = location.as_ref().to_owned();
        Ok(Self {
            pool: connect::open(&location, true).await?,
        })
    }

    /// Like [`Store::open`], but a SQLite file must exist too, so that a mistyped path is not an
    /// empty store. The file keeps its journal mode.
    pub async fn open_existing(location: impl AsRef<OsStr>) -> Result<Self, StoreError> {
        let location = location.as_ref().to_owned();
        Ok(Self {
            pool: connect::open(&location, false).await?,
        })
    }

    /// Waits for the connections in use, and closes the pool. Later calls fail, on every clone.
    pub async fn close(&self) {
        match &self.pool {
            #[cfg(feature = "sqlite")]
            Pool::Sqlite(pool) => pool.close().await,
            #[cfg(feature = "postgres")]
            Pool::Postgres(pool) => pool.close().await,
        }
    }
}

/// Uses the application's pool with the settings that it has.
#[cfg(all(feature = "sqlx-0_9", feature = "sqlite"))]
impl From<sqlx::SqlitePool> for Store {
    fn from(pool: sqlx::SqlitePool) -> Self {
        Self {
            pool: Pool::Sqlite(pool),
        }
    }
}

/// Uses the application's pool with the settings that it has.
#[cfg(all(feature = "sqlx-0_9", feature = "postgres"))]
impl From<sqlx::PgPool> for Store {
    fn from(pool: sqlx::PgPool) -> Self {
        Self {
            pool: Pool::Postgres(pool),
        }
    }
}

/// Leaves out the location, which may hold a password.
impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.pool {
            #[cfg(feature = "sqlite")]
            Pool::Sqlite(_) => "Store(SQLite)",
            #[cfg(feature = "postgres")]
            Pool::Postgres(_) => "Store(PostgreSQL)",
        })
    }
}
