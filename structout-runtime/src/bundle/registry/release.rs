//! The changes to what a node serves: promote, canary, rollback and withdraw.
//!
//! A node is one step of an application that calls a model, in one environment. It has one release
//! for each structure, the fingerprint of an output type and its tools. A release names the stable
//! bundle and any trial, in which a candidate bundle answers some runs (a canary) or runs beside
//! them (a shadow).

use super::gate::unmet_gate;
use super::node::{Node, Release, Traffic, Trial, bundle_name, describe_previous};
use super::published::{Published, find};
use super::typos::typo_warning;
use super::{Registry, release_table};
use crate::bundle::error::BundleError;
use crate::store::{StoreError, Tx};

/// The number of earlier bundles that a release remembers, for rollbacks to return to.
const MAX_EARLIER: usize = 50;

impl Registry {
    /// Returns every release of every node.
    ///
    /// # Errors
    /// Fails if the database does.
    pub async fn releases(&self) -> Result<Vec<Release>, BundleError> {
        Ok(release_table::list(&self.store).await?)
    }

    /// Returns the node's release for programs with this structure, or `NotFound`. The router
    /// refreshes its cache with it.
    pub(in crate::bundle) async fn release(
        &self,
        node: &Node,
        structure: &str,
    ) -> Result<Release, BundleError> {
        release_table::get(&self.store, node, structure).await
    }

    /// Makes a bundle the node's stable one, for programs with its structure, and ends any trial
    /// there.
    ///
    /// # Errors
    /// Returns `Refused` if the bundle is not active, or the environment requires a gate that it
    /// has not passed.
    pub async fn promote(
        &self,
        node: &Node,
        id: &str,
        version: &str,
    ) -> Result<Release, BundleError> {
        let mut tx = self.begin().await?;
        let bundle = find(&mut tx, id, version).await?;
        bundle.require_active()?;
        if let Some(unmet) = unmet_gate(&mut tx, node, &bundle).await? {
            return Err(BundleError::Refused(unmet.reason));
        }
        let warnings = promotion_warnings(&mut tx, node, id).await?;

        let current = release_table::find(&mut tx, node, &bundle.structure).await?;
        let detail = describe_previous(node, current.as_ref());
        let mut earlier = Vec::new();
        if let Some(current) = current {
            earlier = current.earlier;
            earlier.push(current.stable);
            earlier.retain(|earlier| earlier.hash != bundle.hash);
            earlier.drain(..earlier.len().saturating_sub(MAX_EARLIER));
        }

        let release = Release {
            node: node.clone(),
            structure: bundle.structure.clone(),
            stable: bundle.prompt_version(),
            trial: None,
            earlier,
            warnings: Vec::new(),
        };
        release_table::save(&mut tx, &release).await?;
        self.log_and_commit(tx, "promote", Some(&bundle), &detail)
            .await?;
        Ok(Release {
            warnings,
            ..release
        })
    }

    /// Tries a bundle on part of a node's traffic, in place of any trial there.
    ///
    /// # Errors
    /// Returns `NotFound` if the node has no stable bundle of the same structure. Returns `Refused`
    /// if this bundle is the stable one, is not active, or has not passed a gate that the
    /// environment [demands](super::Demands) of canaries. If the environment demands the gate only
    /// for promotion, that is a warning.
    pub async fn canary(
        &self,
        node: &Node,
        id: &str,
        version: &str,
        traffic: Traffic,
    ) -> Result<Release, BundleError> {
        traffic.validate()?;

        let mut tx = self.begin().await?;
        let bundle = find(&mut tx, id, version).await?;
        bundle.require_active()?;
        let mut release = release_table::find_existing(&mut tx, node, &bundle.structure).await?;
        if release.stable.hash == bundle.hash {
            return Err(BundleError::Refused(format!(
                "{} is already stable on {node}",
                bundle.name()
            )));
        }

        // A shadow answers nobody, so it needs no gate.
        let is_shadow = matches!(traffic, Traffic::Shadow(_));
        let mut warnings = Vec::new();
        if let Some(unmet) = unmet_gate(&mut tx, node, &bundle).await?
            && !is_shadow
        {
            if unmet.blocks_canaries {
                return Err(BundleError::Refused(unmet.reason));
            }
            warnings.push(format!("{}; it is let through as a canary", unmet.reason));
        }

        let detail = format!("{node}, {traffic}, was {}", release.summary());
        release.trial = Some(Trial {
            candidate: bundle.prompt_version(),
            traffic,
        });
        release_table::save(&mut tx, &release).await?;
        self.log_and_commit(tx, "canary", Some(&bundle), &detail)
            .await?;
        Ok(Release {
            warnings,
            ..release
        })
    }

    /// Ends the node's trial or, if it has none, returns to the last stable bundle that is not
    /// disabled. Of a node's releases for several structures, it takes the one that changed last.
    /// It needs no gate.
    ///
    /// # Errors
    /// Returns `NotFound` if the node has no release, and `Refused` if there is nothing to return
    /// to.
    pub async fn rollback(&self, node: &Node) -> Result<Release, BundleError> {
        let mut tx = self.begin().await?;
        let latest = release_table::all(&mut tx)
            .await?
            .into_iter()
            .rfind(|release| release.node == *node);
        let release =
            latest.ok_or_else(|| BundleError::NotFound(format!("{node} has no release")))?;

        let mut targets = release.earlier.clone();
        // The last target is tried first, and restoring the stable bundle only ends the trial.
        if release.trial.is_some() {
            targets.push(release.stable.clone());
        }
        while let Some(earlier) = targets.pop() {
            let target = find(&mut tx, &earlier.id, &earlier.version).await?;
            if target.is_servable() {
                return self.restore(tx, release, target).await;
            }
        }

        let why = format!(
            "{node} has no bundle before {} with the same structure; \
             `undo` takes back its last change",
            bundle_name(&release.stable)
        );
        Err(BundleError::Refused(why))
    }

    /// Like [`Registry::rollback`], to a named bundle. Repeating it changes nothing more.
    ///
    /// # Errors
    /// Returns `Refused` unless the bundle is the node's stable one or among its earlier ones, and
    /// is not disabled.
    pub async fn rollback_to(
        &self,
        node: &Node,
        id: &str,
        version: &str,
    ) -> Result<Release, BundleError> {
        let mut tx = self.begin().await?;
        let target = find(&mut tx, id, version).await?;
        target.require_servable()?;

        let release = release_table::find_existing(&mut tx, node, &target.structure).await?;
        self.restore(tx, release, target).await
    }

    /// Makes `target` the stable bundle again, forgets those after it, ends any trial, and commits.
    async fn restore(
        &self,
        mut tx: Tx,
        mut release: Release,
        target: Published,
    ) -> Result<Release, BundleError> {
        let detail = describe_previous(&release.node, Some(&release));
        if release.stable.hash != target.hash {
            let Some(position) = release
                .earlier
                .iter()
                .position(|earlier| earlier.hash == target.hash)
            else {
                let why = format!(
                    "{} is not an earlier bundle of {}; promote it",
                    target.name(),
                    release.node
                );
                return Err(BundleError::Refused(why));
            };
            release.earlier.truncate(position);
            release.stable = target.prompt_version();
        }

        release.trial = None;
        release_table::save(&mut tx, &release).await?;
        self.log_and_commit(tx, "rollback", Some(&target), &detail)
            .await?;
        Ok(release)
    }

    /// Removes the release whose stable bundle this is. Call it when no program with that structure
    /// uses the node any more, which is not checked.
    ///
    /// # Errors
    /// Returns `Refused` if the bundle is not the node's stable one.
    pub async fn withdraw(&self, node: &Node, id: &str, version: &str) -> Result<(), BundleError> {
        let mut tx = self.begin().await?;
        let bundle = find(&mut tx, id, version).await?;
        let release = release_table::find_existing(&mut tx, node, &bundle.structure).await?;
        if release.stable.hash != bundle.hash {
            return Err(BundleError::Refused(format!(
                "{} is not stable on {node}",
                bundle.name()
            )));
        }

        release_table::replace(&mut tx, node, &bundle.structure, None).await?;
        let detail = describe_previous(node, Some(&release));
        self.log_and_commit(tx, "withdraw", Some(&bundle), &detail)
            .await
    }
}

/// Warns of a promotion that looks like a mistake: to a misspelt node, or of another bundle id than
/// the node has served so far.
async fn promotion_warnings(tx: &mut Tx, node: &Node, id: &str) -> Result<Vec<String>, StoreError> {
    let mut warnings = Vec::from_iter(typo_warning(tx, &node.environment, Some(node)).await?);

    let releases = release_table::all(tx).await?;
    let served_ids: Vec<&str> = releases
        .iter()
        .filter(|release| release.node == *node)
        .map(|release| release.stable.id.as_str())
        .collect();
    if let Some(other) = served_ids.first()
        && !served_ids.contains(&id)
    {
        warnings.push(format!(
            "{node} has served {other} until now, and not {id}; if this is a slip, undo it"
        ));
    }
    Ok(warnings)
}
