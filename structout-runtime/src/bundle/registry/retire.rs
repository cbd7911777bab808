//! Deprecates, disables and deletes bundles.
//!
//! A bundle is in use while a release has it as its stable bundle, or on trial as a candidate. It
//! is held while something, such as a paused run, still refers to it.

use std::time::Duration;

use super::published::{Published, find};
use super::stage::Stage;
use super::{Registry, release_table};
use crate::bundle::error::BundleError;
use crate::store::{StoreError, Tx, params};

impl Registry {
    /// Moves a bundle to its next stage. Asking for the stage that it is in changes nothing.
    ///
    /// # Errors
    /// Returns `Refused` if `stage` is not the next one; for `Disabled`, while a release or trial
    /// uses the bundle; and for `Deleted`, while it is held or its [retention](Registry::retention)
    /// has not passed.
    pub async fn retire(
        &self,
        id: &str,
        version: &str,
        stage: Stage,
    ) -> Result<Published, BundleError> {
        let mut tx = self.begin().await?;
        let mut bundle = find(&mut tx, id, version).await?;

        let obstacle = match (bundle.stage, stage) {
            (from, to) if from == to => return Ok(bundle),
            (Stage::Active, Stage::Deprecated) => None,
            (Stage::Deprecated, Stage::Disabled) => {
                obstacle_to_disabling(&mut tx, &bundle.hash).await?
            }
            (Stage::Disabled, Stage::Deleted) => {
                obstacle_to_deleting(&mut tx, &bundle.hash, self.retention).await?
            }
            (from, _) => Some(format!(
                "it is {from}, and the order is deprecated, disabled, deleted"
            )),
        };
        if let Some(obstacle) = obstacle {
            return Err(BundleError::Refused(format!(
                "{} cannot be {stage}: {obstacle}",
                bundle.name()
            )));
        }

        let sql = "UPDATE structout_bundles
            SET stage = $1, stage_ms = {now},
                files = CASE WHEN $1 = 'deleted' THEN NULL ELSE files END
            WHERE hash = $2";
        tx.execute(sql, params![stage.name(), &bundle.hash]).await?;
        bundle.stage = stage;
        self.log_and_commit(tx, "retire", Some(&bundle), stage.name())
            .await?;
        Ok(bundle)
    }

    /// Makes a deprecated or disabled bundle active again.
    ///
    /// # Errors
    /// Returns `Refused` if the bundle is deleted.
    pub async fn reinstate(&self, id: &str, version: &str) -> Result<Published, BundleError> {
        let mut tx = self.begin().await?;
        let bundle = find(&mut tx, id, version).await?;
        match bundle.stage {
            Stage::Active => return Ok(bundle),
            Stage::Deleted => return Err(bundle.stage_refusal()),
            Stage::Deprecated | Stage::Disabled => {}
        }

        let sql = "UPDATE structout_bundles SET stage = 'active', stage_ms = {now} WHERE hash = $1";
        tx.execute(sql, params![&bundle.hash]).await?;
        let detail = format!("was {}", bundle.stage);
        self.log_and_commit(tx, "reinstate", Some(&bundle), &detail)
            .await?;
        Ok(Published {
            stage: Stage::Active,
            ..bundle
        })
    }
}

/// Returns the reason that a bundle cannot be disabled, which is a release or trial that uses it.
async fn obstacle_to_disabling(tx: &mut Tx, hash: &str) -> Result<Option<String>, StoreError> {
    for release in release_table::all(tx).await? {
        if release.stable.hash == hash {
            return Ok(Some(format!("it is stable on {}", release.node)));
        }
        if release
            .trial
            .is_some_and(|trial| trial.candidate.hash == hash)
        {
            return Ok(Some(format!("it is on trial on {}", release.node)));
        }
    }
    Ok(None)
}

/// Returns the reason that a disabled bundle cannot be deleted. A disabled bundle is in no release,
/// so only holds and the retention period can keep it.
async fn obstacle_to_deleting(
    tx: &mut Tx,
    hash: &str,
    retention: Duration,
) -> Result<Option<String>, StoreError> {
    let sql = "SELECT holder FROM structout_bundle_holds WHERE hash = $1 ORDER BY holder LIMIT 10";
    let rows = tx.query(sql, params![hash]).await?;
    let holders = rows
        .iter()
        .map(|row| row.text("holder"))
        .collect::<Result<Vec<_>, _>>()?;
    if !holders.is_empty() {
        return Ok(Some(format!("it is held by {}", holders.join(", "))));
    }

    let sql = "SELECT {now} - stage_ms AS age_ms FROM structout_bundles WHERE hash = $1";
    let rows = tx.query(sql, params![hash]).await?;
    let age_ms = match rows.first() {
        Some(row) => row.unsigned("age_ms")?,
        None => 0,
    };
    let remaining = retention.saturating_sub(Duration::from_millis(age_ms));
    if remaining.is_zero() {
        return Ok(None);
    }
    Ok(Some(format!(
        "its retention has {} more hours to run",
        remaining.as_secs() / 3600 + 1
    )))
}
