//! A bundle's row, without its files.

use serde::Serialize;

use super::Stage;
use crate::PromptVersion;
use crate::bundle::BundleError;
use crate::store::{Row, Store, StoreError, Tx, params};

macro_rules! select_published {
    ($rest:literal) => {
        concat!(
            "SELECT id, version, hash, structure, stage, gate_passed, published_ms FROM structout_bundles ",
            $rest
        )
    };
}

/// What the registry knows about one version of a bundle.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Published {
    /// The name that its versions share.
    pub id: String,
    /// The manifest's version.
    pub version: String,
    /// The content hash.
    pub hash: String,
    /// The structural fingerprint of its output type and tools.
    pub structure: String,
    /// How far it is retired.
    pub stage: Stage,
    /// The verdict of the latest gate that was recorded for it.
    pub gate_passed: Option<bool>,
    /// When it was published, by the database's clock.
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

    pub(super) fn name(&self) -> String {
        format!("{}@{}", self.id, self.version)
    }

    pub(super) fn pin(&self) -> PromptVersion {
        PromptVersion::new(self.id.as_str(), self.version.as_str(), self.hash.as_str())
    }
}

pub(super) async fn all(store: &Store) -> Result<Vec<Published>, StoreError> {
    let rows = store
        .query(
            select_published!("ORDER BY id, published_ms, version"),
            params![],
        )
        .await?;
    rows.iter().map(Published::read).collect()
}

pub(super) async fn find(tx: &mut Tx, id: &str, version: &str) -> Result<Published, BundleError> {
    let rows = tx
        .query(
            select_published!("WHERE id = $1 AND version = $2"),
            params![id, version],
        )
        .await?;
    Ok(Published::read(
        rows.first().ok_or_else(|| unpublished(id, version))?,
    )?)
}

pub(super) fn unpublished(id: &str, version: &str) -> BundleError {
    BundleError::NotFound(format!("{id}@{version} is not published"))
}
