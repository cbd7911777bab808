//! Deprecates, disables and deletes bundles, and keeps those that something still refers to.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::publish::find;
use super::{Published, Registry, release, unsigned};
use crate::bundle::BundleError;
use crate::store::{StoreError, Tx, params};

/// How far a bundle is retired. It only moves forward, one stage at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// It can be released.
    Active,
    /// It serves where it is released, and a rollback can return to it, but it cannot be promoted or tried.
    Deprecated,
    /// No new run gets it. Its files can still be read.
    Disabled,
    /// Its files are gone. Its hash, counts and history remain, and its version cannot be used again.
    Deleted,
}

impl Stage {
    const ALL: [Self; 4] = [Self::Active, Self::Deprecated, Self::Disabled, Self::Deleted];

    fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Deprecated => "deprecated",
            Self::Disabled => "disabled",
            Self::Deleted => "deleted",
        }
    }

    pub(super) fn read(name: &str) -> Result<Self, StoreError> {
        let stage = Self::ALL.into_iter().find(|stage| stage.name() == name);
        stage.ok_or_else(|| StoreError::data(format!("{name:?} is not a bundle's stage")))
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Registry {
    /// Moves a bundle to its next stage. Asking for the stage that it is in changes nothing.
    ///
    /// # Errors
    /// `Refused` if `stage` is not the next one; for `Disabled`, while a release or trial uses the bundle; and for
    /// `Deleted`, while it is held or its [retention](Registry::retention) has not passed.
    pub async fn retire(&self, id: &str, version: &str, stage: Stage) -> Result<Published, BundleError> {
        let mut tx = self.begin().await?;
        let mut bundle = find(&mut tx, id, version).await?;
        let obstacle = match (bundle.stage, stage) {
            (from, to) if from == to => return Ok(bundle),
            (Stage::Active, Stage::Deprecated) => None,
            (Stage::Deprecated, Stage::Disabled) => in_use(&mut tx, &bundle.hash).await?,
            (Stage::Disabled, Stage::Deleted) => kept(&mut tx, &bundle.hash, self.retention).await?,
            (from, _) => Some(format!("it is {from}, and the order is deprecated, disabled, deleted")),
        };
        if let Some(obstacle) = obstacle {
            return Err(BundleError::Refused(format!("{} cannot be {stage}: {obstacle}", bundle.name())));
        }
        let sql = "UPDATE structout_bundles
            SET stage = $1, stage_ms = {now}, files = CASE WHEN $1 = 'deleted' THEN NULL ELSE files END
            WHERE hash = $2";
        tx.execute(sql, params![stage.name(), &bundle.hash]).await?;
        bundle.stage = stage;
        self.commit(tx, "retire", Some(&bundle), stage.name()).await?;
        Ok(bundle)
    }

    /// Keeps a bundle from deletion on behalf of `holder`, in place of any that it held before. A
    /// [`Router`](crate::bundle::Router) does this for its checkpoints, and a recorded gate for its baseline.
    ///
    /// # Errors
    /// `Refused` if the bundle is already deleted.
    pub async fn hold(&self, holder: &str, id: &str, version: &str) -> Result<(), BundleError> {
        let mut tx = self.begin().await?;
        let bundle = find(&mut tx, id, version).await?;
        if !hold(&mut tx, holder, &bundle.hash).await? {
            return Err(BundleError::Refused(format!("{} is deleted", bundle.name())));
        }
        self.commit(tx, "hold", Some(&bundle), holder).await
    }

    /// Ends a hold, and says whether there was one.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn unhold(&self, holder: &str) -> Result<bool, BundleError> {
        let mut tx = self.begin().await?;
        let held =
            tx.execute("DELETE FROM structout_bundle_holds WHERE holder = $1", params![holder]).await? > 0;
        if held {
            self.commit(tx, "unhold", None, holder).await?;
        }
        Ok(held)
    }
}

/// False if no bundle with files has this hash.
pub(super) async fn hold(tx: &mut Tx, holder: &str, hash: &str) -> Result<bool, StoreError> {
    let sql = "INSERT INTO structout_bundle_holds (holder, hash)
        SELECT $1, hash FROM structout_bundles WHERE hash = $2 AND stage <> 'deleted'
        ON CONFLICT (holder) DO UPDATE SET hash = excluded.hash";
    Ok(tx.execute(sql, params![holder, hash]).await? > 0)
}

async fn in_use(tx: &mut Tx, hash: &str) -> Result<Option<String>, StoreError> {
    Ok(release::all(tx).await?.into_iter().find_map(|release| match release.trial {
        _ if release.stable.hash == hash => Some(format!("it is stable on {}", release.node)),
        Some(trial) if trial.candidate.hash == hash => Some(format!("it is on trial on {}", release.node)),
        _ => None,
    }))
}

/// A disabled bundle cannot be released again, so only holds and time can keep it.
async fn kept(tx: &mut Tx, hash: &str, retention: Duration) -> Result<Option<String>, StoreError> {
    let sql = "SELECT holder FROM structout_bundle_holds WHERE hash = $1 ORDER BY holder LIMIT 10";
    let rows = tx.query(sql, params![hash]).await?;
    let holders = rows.iter().map(|row| row.text("holder")).collect::<Result<Vec<_>, _>>()?;
    if !holders.is_empty() {
        return Ok(Some(format!("it is held by {}", holders.join(", "))));
    }
    let sql = "SELECT {now} - stage_ms AS age_ms FROM structout_bundles WHERE hash = $1";
    let rows = tx.query(sql, params![hash]).await?;
    let age_ms = rows.first().map_or(Ok(0), |row| row.int("age_ms"))?;
    let left = retention.saturating_sub(Duration::from_millis(unsigned(age_ms)));
    Ok((!left.is_zero())
        .then(|| format!("its retention has {} more hours to run", left.as_secs() / 3600 + 1)))
}
