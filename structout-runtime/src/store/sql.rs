//! Runs the same SQL on SQLite and on PostgreSQL.
//!
//! Parameters are `$1`, `$2` and so on, and columns are `TEXT` or `BIGINT`. These placeholders
//! stand for what the databases write differently:
//!
//! - `{now}`: the database's clock in Unix milliseconds, so that workers' clocks need not agree;
//! - `{serial}`: the type of a primary key that counts up;
//! - `{skip_locked}`: ends a `SELECT` that takes rows which no other transaction is taking;
//! - `{find_table}`: a statement that gives a row if there is a table named `$1`.

use sqlx::{AssertSqlSafe, Executor};

use super::Store;
use super::connect::Pool;
use super::error::StoreError;
use super::value::{Param, Row};

/// One database's SQL for each placeholder.
struct Dialect {
    now: &'static str,
    serial: &'static str,
    skip_locked: &'static str,
    find_table: &'static str,
}

#[cfg(feature = "sqlite")]
const SQLITE: Dialect = Dialect {
    // 2440587.5 is the Julian day of the Unix epoch.
    now: "CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
    serial: "INTEGER PRIMARY KEY AUTOINCREMENT",
    skip_locked: "",
    find_table: "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = $1",
};

#[cfg(feature = "postgres")]
const POSTGRES: Dialect = Dialect {
    now: "CAST(FLOOR(EXTRACT(EPOCH FROM statement_timestamp()) * 1000) AS BIGINT)",
    serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    skip_locked: "FOR UPDATE SKIP LOCKED",
    find_table: "SELECT 1 WHERE to_regclass($1) IS NOT NULL",
};

impl Dialect {
    /// Replaces the placeholders. The result is safe to run because it is made of `'static` texts
    /// alone.
    fn expand(&self, sql: &'static str) -> AssertSqlSafe<String> {
        let sql = sql
            .replace("{now}", self.now)
            .replace("{serial}", self.serial)
            .replace("{skip_locked}", self.skip_locked)
            .replace("{find_table}", self.find_table);
        AssertSqlSafe(sql)
    }
}

/// Builds a query for one database and binds its parameters.
macro_rules! bind_query {
    ($database:ty, $sql:expr, $params:expr) => {{
        let mut query = sqlx::query::<$database>($sql);
        for param in reject_nul($params)? {
            query = match param {
                Param::Text(text) => query.bind(text),
                Param::Int(number) => query.bind(number),
            };
        }
        query
    }};
}

/// Rejects text with a NUL, which PostgreSQL cannot hold. Rejecting it on SQLite too keeps the two
/// alike.
fn reject_nul(params: Vec<Param>) -> Result<Vec<Param>, StoreError> {
    let has_nul = |param: &Param| matches!(param, Param::Text(Some(text)) if text.contains('\0'));
    if params.iter().any(has_nul) {
        return Err(StoreError::data(
            "text with a NUL character cannot be stored",
        ));
    }
    Ok(params)
}

/// A borrowed connection: one from the pool, a [`Tx`], or the application's own transaction.
pub(crate) enum Connection<'c> {
    #[cfg(feature = "sqlite")]
    Sqlite(&'c mut sqlx::SqliteConnection),
    #[cfg(feature = "postgres")]
    Postgres(&'c mut sqlx::PgConnection),
}

impl Connection<'_> {
    /// Runs one statement and returns its rows.
    pub(crate) async fn query(
        &mut self,
        sql: &'static str,
        params: Vec<Param>,
    ) -> Result<Vec<Row>, StoreError> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(connection) => {
                let query = bind_query!(sqlx::Sqlite, SQLITE.expand(sql), params);
                let rows = (&mut **connection).fetch_all(query).await;
                let rows = rows.map_err(StoreError::from_sqlx)?;
                Ok(rows.into_iter().map(Row::Sqlite).collect())
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => {
                let query = bind_query!(sqlx::Postgres, POSTGRES.expand(sql), params);
                let rows = (&mut **connection).fetch_all(query).await;
                let rows = rows.map_err(StoreError::from_sqlx)?;
                Ok(rows.into_iter().map(Row::Postgres).collect())
            }
        }
    }

    /// Runs one statement and returns the number of rows that it changed.
    pub(crate) async fn execute(
        &mut self,
        sql: &'static str,
        params: Vec<Param>,
    ) -> Result<u64, StoreError> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(connection) => {
                let query = bind_query!(sqlx::Sqlite, SQLITE.expand(sql), params);
                let done = (&mut **connection).execute(query).await;
                Ok(done.map_err(StoreError::from_sqlx)?.rows_affected())
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => {
                let query = bind_query!(sqlx::Postgres, POSTGRES.expand(sql), params);
                let done = (&mut **connection).execute(query).await;
                Ok(done.map_err(StoreError::from_sqlx)?.rows_affected())
            }
        }
    }

    /// Runs any number of statements that take no parameters, as a migration's step does.
    pub(super) async fn script(&mut self, sql: &'static str) -> Result<(), StoreError> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(connection) => {
                let done = (&mut **connection).execute(sqlx::raw_sql(SQLITE.expand(sql)));
                done.await.map_err(StoreError::from_sqlx)?;
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => {
                let done = (&mut **connection).execute(sqlx::raw_sql(POSTGRES.expand(sql)));
                done.await.map_err(StoreError::from_sqlx)?;
            }
        }
        Ok(())
    }
}

/// A write transaction. Dropping it rolls it back.
pub(crate) enum Tx {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::Transaction<'static, sqlx::Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::Transaction<'static, sqlx::Postgres>),
}

impl Tx {
    pub(crate) fn as_connection(&mut self) -> Connection<'_> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(tx) => Connection::Sqlite(tx),
            #[cfg(feature = "postgres")]
            Self::Postgres(tx) => Connection::Postgres(tx),
        }
    }

    #[cfg(feature = "client")]
    pub(crate) async fn query(
        &mut self,
        sql: &'static str,
        params: Vec<Param>,
    ) -> Result<Vec<Row>, StoreError> {
        self.as_connection().query(sql, params).await
    }

    pub(crate) async fn execute(
        &mut self,
        sql: &'static str,
        params: Vec<Param>,
    ) -> Result<u64, StoreError> {
        self.as_connection().execute(sql, params).await
    }

    pub(crate) async fn commit(self) -> Result<(), StoreError> {
        let result = match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(tx) => tx.commit().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(tx) => tx.commit().await,
        };
        result.map_err(StoreError::from_sqlx)
    }
}

/// A connection from the pool, on which each statement commits by itself. The outbox takes one to
/// run the code that it also runs in the application's transaction.
pub(crate) enum PooledConnection {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::pool::PoolConnection<sqlx::Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::pool::PoolConnection<sqlx::Postgres>),
}

impl PooledConnection {
    pub(crate) fn as_connection(&mut self) -> Connection<'_> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(connection) => Connection::Sqlite(connection),
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => Connection::Postgres(connection),
        }
    }
}

impl Store {
    pub(crate) async fn acquire(&self) -> Result<PooledConnection, StoreError> {
        let connection = match &self.pool {
            #[cfg(feature = "sqlite")]
            Pool::Sqlite(pool) => pool.acquire().await.map(PooledConnection::Sqlite),
            #[cfg(feature = "postgres")]
            Pool::Postgres(pool) => pool.acquire().await.map(PooledConnection::Postgres),
        };
        connection.map_err(StoreError::from_sqlx)
    }

    /// Runs one statement by itself and returns its rows.
    pub(crate) async fn query(
        &self,
        sql: &'static str,
        params: Vec<Param>,
    ) -> Result<Vec<Row>, StoreError> {
        let mut pooled = self.acquire().await?;
        pooled.as_connection().query(sql, params).await
    }

    /// Runs one statement by itself and returns the number of rows that it changed.
    #[cfg(feature = "outbox")]
    pub(crate) async fn execute(
        &self,
        sql: &'static str,
        params: Vec<Param>,
    ) -> Result<u64, StoreError> {
        let mut pooled = self.acquire().await?;
        pooled.as_connection().execute(sql, params).await
    }

    /// Begins a write transaction. Transactions that name the same `lock` run one after the other,
    /// in any process, so each can read, decide and write. SQLite has one lock for them all: while
    /// a `Tx` is open, run statements through it and not through the store.
    #[cfg_attr(not(feature = "postgres"), allow(unused_variables))]
    pub(crate) async fn begin_write(&self, lock: &'static str) -> Result<Tx, StoreError> {
        match &self.pool {
            #[cfg(feature = "sqlite")]
            Pool::Sqlite(pool) => pool
                .begin_with("BEGIN IMMEDIATE")
                .await
                .map(Tx::Sqlite)
                .map_err(StoreError::from_sqlx),
            #[cfg(feature = "postgres")]
            Pool::Postgres(pool) => {
                // At a stricter isolation level, the transaction would not see what was committed
                // while it waited for the lock.
                let begun = pool
                    .begin_with("BEGIN ISOLATION LEVEL READ COMMITTED")
                    .await;
                let mut tx = Tx::Postgres(begun.map_err(StoreError::from_sqlx)?);

                let take_lock = "SELECT pg_advisory_xact_lock(hashtext('structout'), hashtext($1))";
                tx.execute(take_lock, vec![Param::from(lock)]).await?;
                Ok(tx)
            }
        }
    }
}
