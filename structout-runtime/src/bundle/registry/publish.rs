//! Stores bundles and reads them back.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Registry, Stage, from_json, to_json, unsigned};
use crate::PromptVersion;
use crate::bundle::{Bundle, BundleError};
use crate::store::{Row, StoreError, Tx, params};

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
            published_ms: unsigned(row.int("published_ms")?),
        })
    }

    pub(super) fn name(&self) -> String {
        format!("{}@{}", self.id, self.version)
    }

    pub(super) fn pin(&self) -> PromptVersion {
        PromptVersion::new(self.id.as_str(), self.version.as_str(), self.hash.as_str())
    }
}

impl Registry {
    /// Runs the static checks and stores the bundle. Publishing the same content again changes nothing.
    ///
    /// # Errors
    /// `Checks` with every problem, or `Refused` if the version has other content or was deleted.
    pub async fn publish(&self, bundle: &Bundle) -> Result<Published, BundleError> {
        // Variables that the program has set are not published, so they must not help it pass.
        let problems = Bundle { variables: BTreeMap::new(), ..bundle.clone() }.check();
        if !problems.is_empty() {
            return Err(BundleError::Checks(problems));
        }
        let mut tx = self.begin().await?;
        let sql = "INSERT INTO structout_bundles (hash, id, version, structure, files, stage, published_ms, stage_ms)
            VALUES ($1, $2, $3, $4, $5, 'active', {now}, {now}) ON CONFLICT DO NOTHING";
        let files = to_json(bundle.files())?;
        let values = params![bundle.hash(), bundle.id(), bundle.version(), bundle.structure(), files];
        let inserted = tx.execute(sql, values).await? > 0;
        let published = find(&mut tx, bundle.id(), bundle.version()).await?;
        if published.hash != bundle.hash() || published.stage == Stage::Deleted {
            let fate =
                if published.stage == Stage::Deleted { "deleted" } else { "published with other content" };
            let why = format!("{} was already {fate}; give the bundle a new version", published.name());
            return Err(BundleError::Refused(why));
        }
        if inserted {
            self.commit(tx, "publish", Some(&published), "").await?;
        }
        Ok(published)
    }

    /// Every version that was ever published, by id and then from the oldest.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn list(&self) -> Result<Vec<Published>, BundleError> {
        let rows =
            self.store.query(select_published!("ORDER BY id, published_ms, version"), params![]).await?;
        Ok(rows.iter().map(Published::read).collect::<Result<_, _>>()?)
    }

    /// Reads a published bundle, and verifies its hash.
    ///
    /// # Errors
    /// `NotFound` if it was never published, or was deleted.
    pub async fn get(&self, id: &str, version: &str) -> Result<Bundle, BundleError> {
        let sql = "SELECT hash, files FROM structout_bundles WHERE id = $1 AND version = $2";
        let rows = self.store.query(sql, params![id, version]).await?;
        let row = rows.first().ok_or_else(|| unpublished(id, version))?;
        let Some(files) = row.optional_text("files")? else {
            return Err(BundleError::NotFound(format!("{id}@{version} was deleted")));
        };
        let bundle = Bundle::from_files(from_json::<BTreeMap<String, String>>(&files)?)?;
        if bundle.hash() != row.text("hash")? {
            return Err(StoreError::data(format!(
                "the stored files of {id}@{version} do not match its hash"
            ))
            .into());
        }
        Ok(bundle)
    }
}

pub(super) async fn find(tx: &mut Tx, id: &str, version: &str) -> Result<Published, BundleError> {
    let rows = tx.query(select_published!("WHERE id = $1 AND version = $2"), params![id, version]).await?;
    Ok(Published::read(rows.first().ok_or_else(|| unpublished(id, version))?)?)
}

fn unpublished(id: &str, version: &str) -> BundleError {
    BundleError::NotFound(format!("{id}@{version} is not published"))
}
