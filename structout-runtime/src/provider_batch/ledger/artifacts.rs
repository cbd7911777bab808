//! The artifacts: uploads and results that the provider still stores.
//!
//! A part is a sub-batch: one batch at the provider. It is closed once no more of its results are
//! awaited.

use serde::Deserialize;

use super::{Ledger, int, json};
use crate::model::Failure;
use crate::provider::Artifact;
use crate::store::params;

/// An artifact of a closed part, which the batch needs no longer and `clean_up` deletes.
#[derive(Deserialize)]
pub(crate) struct Leftover {
    pub(crate) model: String,
    /// The hash of the credentials that the part was sent with, if the folder has it.
    pub(crate) account: Option<String>,
    pub(crate) artifact: Artifact,
}

impl Ledger {
    /// Records what the provider holds of a part, so that it is deleted once the part is closed.
    pub(crate) async fn add_artifacts(
        &self,
        part: u64,
        artifacts: &[Artifact],
    ) -> Result<(), Failure> {
        const ADD: &str = "INSERT OR IGNORE INTO artifacts SELECT $1, value FROM json_each($2)";
        self.write([(ADD, vec![int(part).into(), json(&artifacts)])])
            .await
    }

    /// Keeps a part's results from being deleted at the provider, because not all of them have been
    /// stored here. Its upload is still deleted.
    pub(crate) async fn keep_remote_results(&self, part: u64) -> Result<(), Failure> {
        const FORGET_RESULTS: &str =
            "DELETE FROM artifacts WHERE part = $1 AND artifact->'upload' IS NULL";
        self.write([(FORGET_RESULTS, params![int(part)])]).await
    }

    /// Returns the artifacts that are due for deletion.
    pub(crate) async fn leftovers(&self) -> Result<Vec<Leftover>, Failure> {
        const LEFTOVERS: &str =
            "SELECT json_object('model', model, 'account', account, 'artifact', json(artifact))
            AS row FROM artifacts JOIN parts ON number = part WHERE NOT is_open ORDER BY part";
        self.select(LEFTOVERS, params![]).await
    }

    /// Removes the record of an artifact that has been deleted at the provider.
    pub(crate) async fn forget_artifact(&self, artifact: &Artifact) -> Result<(), Failure> {
        self.write([(
            "DELETE FROM artifacts WHERE artifact = json($1)",
            vec![json(artifact)],
        )])
        .await
    }
}
