//! The audit log.

use serde::Serialize;

use super::{Published, Registry};
use crate::bundle::BundleError;
use crate::store::{Row, StoreError, Tx, params};

/// One change to the registry.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// When it was made, by the database's clock.
    pub unix_ms: u64,
    /// Who made it: see [`Registry::actor`].
    pub actor: String,
    /// What was done, such as `publish`, `canary` or `rollback`.
    pub action: String,
    /// The bundle, as `id@version`.
    pub bundle: Option<String>,
    /// The bundle's content hash.
    pub hash: Option<String>,
    /// Where it applied, what it replaced, and any [reason](Registry::reason).
    pub detail: String,
}

impl Registry {
    /// The latest changes, newest first.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn history(&self, limit: u32) -> Result<Vec<LogEntry>, BundleError> {
        let sql = "SELECT unix_ms, actor, action, bundle, hash, detail FROM structout_bundle_log
            ORDER BY seq DESC LIMIT $1";
        let rows = self.store.query(sql, params![i64::from(limit)]).await?;
        Ok(rows.iter().map(entry).collect::<Result<_, _>>()?)
    }

    /// Commits a change together with its log entry.
    pub(super) async fn commit(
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

fn entry(row: &Row) -> Result<LogEntry, StoreError> {
    Ok(LogEntry {
        unix_ms: row.unsigned("unix_ms")?,
        actor: row.text("actor")?,
        action: row.text("action")?,
        bundle: row.optional_text("bundle")?,
        hash: row.optional_text("hash")?,
        detail: row.text("detail")?,
    })
}
