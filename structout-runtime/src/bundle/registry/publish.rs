//! Stores bundles and reads them back.

use std::collections::BTreeMap;

use super::Registry;
use super::published::{self, Published, find, not_published};
use super::stage::Stage;
use crate::bundle::contents::Bundle;
use crate::bundle::error::BundleError;
use crate::store::{StoreError, from_json, params, to_json};

impl Registry {
    /// Runs the static checks and stores the bundle. Publishing the same content again changes
    /// nothing.
    ///
    /// # Errors
    /// Returns `Checks` with every problem, or `Refused` if the version has other content or was
    /// deleted.
    pub async fn publish(&self, bundle: &Bundle) -> Result<Published, BundleError> {
        // Variables that the program has set are not published, so they must not help it pass.
        let as_published = Bundle {
            variables: BTreeMap::new(),
            ..bundle.clone()
        };
        let problems = as_published.check();
        if !problems.is_empty() {
            return Err(BundleError::Checks(problems));
        }

        let mut tx = self.begin().await?;
        let sql = "INSERT INTO structout_bundles
                (hash, id, version, structure, files, stage, published_ms, stage_ms)
            VALUES ($1, $2, $3, $4, $5, 'active', {now}, {now}) ON CONFLICT DO NOTHING";
        let files = to_json(bundle.files())?;
        let values = params![
            bundle.hash(),
            bundle.id(),
            bundle.version(),
            bundle.structure(),
            files
        ];
        let inserted = tx.execute(sql, values).await? > 0;

        let published = find(&mut tx, bundle.id(), bundle.version()).await?;
        if published.hash != bundle.hash() || published.stage == Stage::Deleted {
            let status = if published.stage == Stage::Deleted {
                "deleted"
            } else {
                "published with other content"
            };
            let why = format!(
                "{} was already {status}; give the bundle a new version",
                published.name()
            );
            return Err(BundleError::Refused(why));
        }

        if inserted {
            self.log_and_commit(tx, "publish", Some(&published), "")
                .await?;
        }
        Ok(published)
    }

    /// Returns every version that was ever published, by id and then oldest first.
    ///
    /// # Errors
    /// Fails if the database does.
    pub async fn list(&self) -> Result<Vec<Published>, BundleError> {
        Ok(published::all(&self.store).await?)
    }

    /// Reads a published bundle, and verifies its hash.
    ///
    /// # Errors
    /// Returns `NotFound` if the bundle was never published or was deleted, and `Storage` if its
    /// stored files are damaged.
    pub async fn get(&self, id: &str, version: &str) -> Result<Bundle, BundleError> {
        let sql = "SELECT hash, files FROM structout_bundles WHERE id = $1 AND version = $2";
        let rows = self.store.query(sql, params![id, version]).await?;
        let row = rows.first().ok_or_else(|| not_published(id, version))?;
        let Some(files) = row.optional_text("files")? else {
            return Err(BundleError::NotFound(format!("{id}@{version} was deleted")));
        };

        // The files were valid when they were published, so an error in them now means damaged
        // storage.
        let files: BTreeMap<String, String> = from_json(&files)?;
        let bundle = Bundle::from_files(files).map_err(|error| {
            BundleError::Storage(format!(
                "the stored files of {id}@{version} cannot be read: {error}"
            ))
        })?;
        if bundle.hash() != row.text("hash")? {
            return Err(StoreError::data(format!(
                "the stored files of {id}@{version} do not match its hash"
            ))
            .into());
        }
        Ok(bundle)
    }
}
