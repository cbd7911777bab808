//! A published bundle's row, without its files, and the queries that read it.

use serde::Serialize;

use super::stage::Stage;
use crate::PromptVersion;
use crate::bundle::error::BundleError;
use crate::store::{Row, Store, StoreError, Tx, params};

/// Builds a query for the columns that `Published::read` reads.
macro_rules! select_published {
    ($rest:literal) => {
        concat!(
            "SELECT id, version, hash, structure, stage, gate_passed, published_ms \
             FROM structout_bundles ",
            $rest
        )
    };
}

/// What the registry knows about one version of a bundle.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Published {
    /// The name that the bundle's versions share.
    pub id: String,
    /// The manifest's version.
    pub version: String,
    /// The content hash.
    pub hash: String,
    /// The structural fingerprint of the bundle's output type and tools.
    pub structure: String,
    /// The bundle's stage of retirement.
    pub stage: Stage,
    /// The verdict of the latest gate that was recorded for the bundle, if any was.
    pub gate_passed: Option<bool>,
    /// The time of publishing, by the database's clock.
    pub published_ms: u64,
}

impl Published {
    fn read(row: &Row) -> Result<Self, StoreError> {
        Ok(Self {
            id: row.text("id")?,
            version: row.text("version")?,
            hash: row.text("hash")?,
            structure: row.text("structure")?,
            stage: Stage::read(&row.text("stage")?)?,
            gate_passed: row.optional_int("gate_passed")?.map(|passed| passed != 0),
            published_ms: row.unsigned("published_ms")?,
        })
    }

    /// Returns the bundle's name as `id@version`.
    pub(super) fn name(&self) -> String {
        format!("{}@{}", self.id, self.version)
    }

    pub(super) fn prompt_version(&self) -> PromptVersion {
        PromptVersion::new(self.id.as_str(), self.version.as_str(), self.hash.as_str())
    }

    /// Refuses the change unless the bundle is active, which promoting it or trying it as a
    /// candidate requires.
    pub(super) fn require_active(&self) -> Result<(), BundleError> {
        if self.stage == Stage::Active {
            return Ok(());
        }
        Err(self.stage_refusal())
    }

    /// Returns true if new runs may get the bundle, which is so until it is disabled.
    pub(super) fn is_servable(&self) -> bool {
        self.stage < Stage::Disabled
    }

    /// Refuses the change if the bundle is disabled or deleted.
    pub(super) fn require_servable(&self) -> Result<(), BundleError> {
        if self.is_servable() {
            return Ok(());
        }
        Err(self.stage_refusal())
    }

    /// Returns the error for a change that the bundle's stage rules out.
    pub(super) fn stage_refusal(&self) -> BundleError {
        BundleError::Refused(format!("{} is {}", self.name(), self.stage))
    }
}

/// Returns every version's row, by id and then oldest first.
pub(super) async fn all(store: &Store) -> Result<Vec<Published>, StoreError> {
    let sql = select_published!("ORDER BY id, published_ms, version");
    let rows = store.query(sql, params![]).await?;
    rows.iter().map(Published::read).collect()
}

/// Returns one version's row, or `NotFound`.
pub(super) async fn find(tx: &mut Tx, id: &str, version: &str) -> Result<Published, BundleError> {
    let sql = select_published!("WHERE id = $1 AND version = $2");
    let rows = tx.query(sql, params![id, version]).await?;
    let row = rows.first().ok_or_else(|| not_published(id, version))?;
    Ok(Published::read(row)?)
}

pub(super) fn not_published(id: &str, version: &str) -> BundleError {
    BundleError::NotFound(format!("{id}@{version} is not published"))
}
