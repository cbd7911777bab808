//! The cache's database backend, which processes can share.

use std::sync::Arc;

use super::Retention;
use crate::model::{ErrorKind, Failure};
use crate::store::{Store, StoreError, params};

/// The SQL that creates the table.
///
/// An entry's `start_byte` is the `end_byte` of the one written before it. So keeping the newest
/// 1,000 bytes means deleting what starts more than 1,000 before the last end, with no sum over
/// rows.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE structout_cache (
        cache_key TEXT PRIMARY KEY,
        entry TEXT NOT NULL,
        start_byte BIGINT NOT NULL,
        end_byte BIGINT NOT NULL,
        created_ms BIGINT NOT NULL
    );
    CREATE INDEX structout_cache_start ON structout_cache (start_byte);
    CREATE INDEX structout_cache_created ON structout_cache (created_ms)"];

#[derive(Clone)]
pub(super) struct Table(Store);

/// Converts a database error to an `Unavailable` failure.
pub(super) fn unavailable(error: StoreError) -> Failure {
    Failure::new(ErrorKind::Unavailable, error.to_string()).caused_by(error)
}

fn saturating_i64(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

impl Table {
    pub(super) async fn open(store: &Store) -> Result<Self, StoreError> {
        store.migrate("cache", MIGRATIONS).await?;
        Ok(Self(store.clone()))
    }

    pub(super) async fn get(
        &self,
        key: &str,
        retention: Retention,
    ) -> Result<Option<Arc<str>>, StoreError> {
        const GET: &str =
            "SELECT entry FROM structout_cache WHERE cache_key = $1 AND created_ms > {now} - $2";
        let rows = self
            .0
            .query(
                GET,
                params![key, saturating_i64(retention.expiry.as_millis())],
            )
            .await?;
        rows.first()
            .map(|row| Ok(row.text("entry")?.into()))
            .transpose()
    }

    /// Stores an entry, and deletes those that have expired or no longer fit.
    pub(super) async fn put(
        &self,
        key: &str,
        entry: &str,
        retention: Retention,
    ) -> Result<(), StoreError> {
        const LAST: &str = "SELECT end_byte FROM structout_cache ORDER BY start_byte DESC LIMIT 1";
        const PUT: &str = "INSERT INTO structout_cache
            (cache_key, entry, start_byte, end_byte, created_ms) VALUES ($1, $2, $3, $4, {now})
            ON CONFLICT (cache_key) DO UPDATE SET entry = excluded.entry,
            start_byte = excluded.start_byte, end_byte = excluded.end_byte,
            created_ms = excluded.created_ms";
        const PRUNE: &str =
            "DELETE FROM structout_cache WHERE start_byte < $1 OR created_ms <= {now} - $2";

        let mut tx = self.0.begin_write("cache").await?;
        let start = tx
            .query(LAST, params![])
            .await?
            .first()
            .map_or(Ok(0), |row| row.int("end_byte"))?;
        let end = start.saturating_add(saturating_i64(key.len() + entry.len()));
        tx.execute(PUT, params![key, entry, start, end]).await?;

        let oldest_byte = end.saturating_sub(saturating_i64(retention.bytes));
        let expiry_ms = saturating_i64(retention.expiry.as_millis());
        tx.execute(PRUNE, params![oldest_byte, expiry_ms]).await?;
        tx.commit().await
    }

    pub(super) async fn clear(&self) -> Result<(), StoreError> {
        self.0
            .query("DELETE FROM structout_cache", params![])
            .await
            .map(drop)
    }
}
