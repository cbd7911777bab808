//! Takes back a node's last change, whatever it was.

use super::json::from_json;
use super::published::find;
use super::release::{manifest, replace, summary};
use super::{Node, Registry, Release, Stage};
use crate::bundle::BundleError;
use crate::store::params;

impl Registry {
    /// Takes back the last promotion, canary, rollback or withdrawal on a node, and gives the release as it then is. Undoing
    /// again repeats that change. It needs no gate.
    ///
    /// # Errors
    /// `Refused` if no change is known, or it would bring back a bundle that has been disabled since.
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
        // 0.1.0 records no changes.
        if manifest(&mut tx, node, &structure).await? != after {
            return Err(unknown());
        }
        let before: Option<Release> = change
            .optional_text("manifest_before")?
            .as_deref()
            .map(from_json)
            .transpose()?;
        let mut stable = None;
        for pin in before.iter().flat_map(|release| {
            release
                .trial
                .iter()
                .map(|trial| &trial.candidate)
                .chain([&release.stable])
        }) {
            let bundle = find(&mut tx, &pin.id, &pin.version).await?;
            if bundle.stage >= Stage::Disabled {
                return Err(BundleError::Refused(format!(
                    "{} is {}",
                    bundle.name(),
                    bundle.stage
                )));
            }
            stable = Some(bundle);
        }
        let undone: Option<Release> = after.as_deref().map(from_json).transpose()?;
        let detail = format!(
            "{node}, was {}",
            undone.as_ref().map_or_else(|| "empty".to_owned(), summary)
        );
        replace(&mut tx, node, &structure, before.as_ref()).await?;
        self.commit(tx, "undo", stable.as_ref(), &detail).await?;
        Ok(before)
    }
}
