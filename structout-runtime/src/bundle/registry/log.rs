//! The audit log, which gets one entry with each change to the registry.

use serde::Serialize;

use super::Registry;
use super::published::Published;
use crate::bundle::error::BundleError;
use crate::store::{Row, StoreError, Tx, params};

/// One change to the registry.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// The time of the change, by the database's clock.
    pub unix_ms: u64,
    /// The person or program that made the change. See [`Registry::actor`].
    pub actor: String,
    /// The kind of change, such as `publish`, `canary` or `rollback`.
    pub action: String,
    /// The bundle, as `id@version`.
    pub bundle: Option<String>,
    /// The bundle's content hash.
    pub hash: Option<String>,
    /// A description of where the change applied, what it replaced, and any
    /// [reason](Registry::reason).
    pub detail: String,
}

impl Registry {
    /// Returns the latest changes, newest first.
    ///
    /// # Errors
    /// Fails if the database does.
    pub async fn history(&self, limit: u32) -> Result<Vec<LogEntry>, BundleError> {
        let sql = "SELECT unix_ms, actor, action, bundle, hash, detail FROM structout_bundle_log
            ORDER BY seq DESC LIMIT $1";
        let rows = self.store.query(sql, params![i64::from(limit)]).await?;
        Ok(rows.iter().map(read_entry).collect::<Result<_, _>>()?)
    }

    /// Commits a change together with its log entry. In a dry run, both are rolled back.
    pub(super) async fn log_and_commit(
        &self,
        mut tx: Tx,
        action: &str,
        bundle: Option<&Published>,
        detail: &str,
    ) -> Result<(), BundleError> {
        let sql = "INSERT INTO structout_bundle_log (unix_ms, actor, action, bundle, hash, detail)
            VALUES ({now}, $1, $2, $3, $4, $5)";
        let name = bundle.map(Published::name);
        let hash = bundle.map(|bundle| bundle.hash.clone());
        let detail = match &self.reason {
            Some(reason) => format!("{detail}; reason: {reason}")
                .trim_start_matches("; ")
                .to_owned(),
            None => detail.to_owned(),
        };
        tx.execute(sql, params![&self.actor, action, name, hash, detail])
            .await?;

        if !self.is_dry_run {
            tx.commit().await?;
        }
        Ok(())
    }
}

fn read_entry(row: &Row) -> Result<LogEntry, StoreError> {
    Ok(LogEntry {
        unix_ms: row.unsigned("unix_ms")?,
        actor: row.text("actor")?,
        action: row.text("action")?,
        bundle: row.optional_text("bundle")?,
        hash: row.optional_text("hash")?,
        detail: row.text("detail")?,
    })
}
