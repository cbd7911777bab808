//! Undoes a node's last change, whatever it was.
//!
//! A node is one step of an application that calls a model, in one environment. The columns
//! `manifest_before` and `manifest_after` hold its release as JSON, and are null where it had none.

use super::node::{Node, Release, describe_previous};
use super::published::find;
use super::{Registry, release_table};
use crate::bundle::error::BundleError;
use crate::store::{from_json, params};

impl Registry {
    /// Reverts the last promotion, canary, rollback or withdrawal on a node, and returns the
    /// release as it then is, or `None` if the change had created it. Undoing again repeats that
    /// change. It needs no gate.
    ///
    /// # Errors
    /// Returns `Refused` if no change is known, or undoing it would bring back a bundle that has
    /// been disabled since.
    pub async fn undo(&self, node: &Node) -> Result<Option<Release>, BundleError> {
        let unknown =
            || BundleError::Refused(format!("no change of {node} is known that could be undone"));

        let mut tx = self.begin().await?;
        let sql = "SELECT structure, manifest_before, manifest_after FROM structout_bundle_changes
            WHERE environment = $1 AND node = $2";
        let change = tx
            .query(sql, params![&node.environment, &node.name])
            .await?
            .pop()
            .ok_or_else(unknown)?;
        let structure = change.text("structure")?;
        let after = change.optional_text("manifest_after")?;
        // The first version of structout does not write this table, so the row may be out of date.
        if release_table::find_json(&mut tx, node, &structure).await? != after {
            return Err(unknown());
        }

        let before: Option<Release> = change
            .optional_text("manifest_before")?
            .as_deref()
            .map(from_json)
            .transpose()?;
        // The bundles that come back must not have been disabled since.
        let mut stable = None;
        if let Some(release) = &before {
            if let Some(trial) = &release.trial {
                let candidate =
                    find(&mut tx, &trial.candidate.id, &trial.candidate.version).await?;
                candidate.require_servable()?;
            }
            let bundle = find(&mut tx, &release.stable.id, &release.stable.version).await?;
            bundle.require_servable()?;
            stable = Some(bundle);
        }

        let undone: Option<Release> = after.as_deref().map(from_json).transpose()?;
        let detail = describe_previous(node, undone.as_ref());
        release_table::replace(&mut tx, node, &structure, before.as_ref()).await?;
        self.log_and_commit(tx, "undo", stable.as_ref(), &detail)
            .await?;
        Ok(before)
    }
}
