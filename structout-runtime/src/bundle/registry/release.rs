//! Moves a node's pointers. A release is one row, so a reader sees all of a change or none of it.

use super::json::{from_json, to_json};
use super::published::find;
use super::{Node, Published, Registry, Release, Stage, Traffic, Trial, gate, slips};
use crate::PromptVersion;
use crate::bundle::BundleError;
use crate::store::{Row, StoreError, Tx, params};

/// How many earlier bundles a release remembers.
const MAX_EARLIER: usize = 50;

const ALL: &str =
    "SELECT manifest FROM structout_bundle_releases ORDER BY environment, node, revision";
const ONE: &str = "SELECT manifest FROM structout_bundle_releases WHERE environment = $1 AND node = $2 AND structure = $3";

impl Registry {
    /// Every release of every node.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn releases(&self) -> Result<Vec<Release>, BundleError> {
        Ok(read(&self.store.query(ALL, params![]).await?)?)
    }

    pub(crate) async fn release(
        &self,
        node: &Node,
        structure: &str,
    ) -> Result<Release, BundleError> {
        let rows = self
            .store
            .query(ONE, params![&node.environment, &node.name, structure])
            .await?;
        read(&rows)?
            .pop()
            .ok_or_else(|| unreleased(node, structure))
    }

    /// Makes a bundle the node's stable one, for programs with its structure, and ends any trial there.
    ///
    /// # Errors
    /// `Refused` if it is deprecated, or the environment requires a gate that it has not passed.
    pub async fn promote(
        &self,
        node: &Node,
        id: &str,
        version: &str,
    ) -> Result<Release, BundleError> {
        let mut tx = self.begin().await?;
        let bundle = active(find(&mut tx, id, version).await?)?;
        if let Some((why, _)) = gate::objection(&mut tx, node, &bundle).await? {
            return Err(BundleError::Refused(why));
        }
        let mut warnings =
            Vec::from_iter(slips::slip(&mut tx, &node.environment, Some(node)).await?);
        let served = all(&mut tx)
            .await?
            .into_iter()
            .filter(|release| release.node == *node);
        let ids: Vec<_> = served.map(|release| release.stable.id).collect();
        if let Some(other) = ids.first().filter(|_| !ids.contains(&bundle.id)) {
            warnings.push(format!(
                "{node} has served {other} until now, and not {id}; if this is a slip, undo it"
            ));
        }
        let current = current(&mut tx, node, &bundle.structure).await?;
        let detail = format!(
            "{node}, was {}",
            current.as_ref().map_or_else(|| "empty".to_owned(), summary)
        );
        let mut earlier = Vec::new();
        if let Some(current) = current {
            earlier = current.earlier;
            earlier.push(current.stable);
            earlier.retain(|pin| pin.hash != bundle.hash);
            earlier.drain(..earlier.len().saturating_sub(MAX_EARLIER));
        }
        let structure = bundle.structure.clone();
        let release = Release {
            node: node.clone(),
            structure,
            stable: bundle.pin(),
            trial: None,
            earlier,
            warnings: Vec::new(),
        };
        save(&mut tx, &release).await?;
        self.commit(tx, "promote", Some(&bundle), &detail).await?;
        Ok(Release {
            warnings,
            ..release
        })
    }

    /// Tries a bundle on part of a node's traffic, in place of any trial there.
    ///
    /// # Errors
    /// `NotFound` if the node has no stable bundle of the same structure. `Refused` if this one is the stable one,
    /// is deprecated, or has not passed a gate that the environment [demands](super::Demands) of canaries. Where it does
    /// not demand one, that is a warning.
    pub async fn canary(
        &self,
        node: &Node,
        id: &str,
        version: &str,
        traffic: Traffic,
    ) -> Result<Release, BundleError> {
        traffic.validate()?;
        let mut tx = self.begin().await?;
        let bundle = active(find(&mut tx, id, version).await?)?;
        let mut release = existing(&mut tx, node, &bundle.structure).await?;
        if release.stable.hash == bundle.hash {
            return Err(BundleError::Refused(format!(
                "{} is already stable on {node}",
                bundle.name()
            )));
        }
        let answers_anyone = !matches!(traffic, Traffic::Shadow(_));
        let warnings = match gate::objection(&mut tx, node, &bundle)
            .await?
            .filter(|_| answers_anyone)
        {
            Some((why, true)) => return Err(BundleError::Refused(why)),
            objection => Vec::from_iter(
                objection.map(|(why, _)| format!("{why}; it is let through as a canary")),
            ),
        };
        let detail = format!("{node}, {traffic}, was {}", summary(&release));
        release.trial = Some(Trial {
            candidate: bundle.pin(),
            traffic,
        });
        save(&mut tx, &release).await?;
        self.commit(tx, "canary", Some(&bundle), &detail).await?;
        Ok(Release {
            warnings,
            ..release
        })
    }

    /// Ends the node's trial or, if it has none, returns to the last stable bundle that is not disabled. Of a node's
    /// releases for several structures, it takes the one that changed last. It needs no gate.
    ///
    /// # Errors
    /// `NotFound` if the node has no release, and `Refused` if there is nothing to return to.
    pub async fn rollback(&self, node: &Node) -> Result<Release, BundleError> {
        let mut tx = self.begin().await?;
        let latest = all(&mut tx)
            .await?
            .into_iter()
            .rfind(|release| release.node == *node);
        let release =
            latest.ok_or_else(|| BundleError::NotFound(format!("{node} has no release")))?;
        let mut targets = release.earlier.clone();
        if release.trial.is_some() {
            targets.push(release.stable.clone());
        }
        while let Some(pin) = targets.pop() {
            let target = find(&mut tx, &pin.id, &pin.version).await?;
            if target.stage < Stage::Disabled {
                return self.restore(tx, release, target).await;
            }
        }
        let why = format!(
            "{node} has no bundle before {} with the same structure; `undo` takes back its last change",
            name(&release.stable)
        );
        Err(BundleError::Refused(why))
    }

    /// Like [`Registry::rollback`], to a named bundle. Repeating it changes nothing more.
    ///
    /// # Errors
    /// `Refused` unless the bundle is the node's stable one or among its earlier ones, and is not disabled.
    pub async fn rollback_to(
        &self,
        node: &Node,
        id: &str,
        version: &str,
    ) -> Result<Release, BundleError> {
        let mut tx = self.begin().await?;
        let target = find(&mut tx, id, version).await?;
        if target.stage >= Stage::Disabled {
            return Err(BundleError::Refused(format!(
                "{} is {}",
                target.name(),
                target.stage
            )));
        }
        let release = existing(&mut tx, node, &target.structure).await?;
        self.restore(tx, release, target).await
    }

    async fn restore(
        &self,
        mut tx: Tx,
        mut release: Release,
        target: Published,
    ) -> Result<Release, BundleError> {
        let detail = format!("{}, was {}", release.node, summary(&release));
        if release.stable.hash != target.hash {
            let Some(position) = release
                .earlier
                .iter()
                .position(|pin| pin.hash == target.hash)
            else {
                let why = format!(
                    "{} is not an earlier bundle of {}; promote it",
                    target.name(),
                    release.node
                );
                return Err(BundleError::Refused(why));
            };
            release.earlier.truncate(position);
            release.stable = target.pin();
        }
        release.trial = None;
        save(&mut tx, &release).await?;
        self.commit(tx, "rollback", Some(&target), &detail).await?;
        Ok(release)
    }

    /// Removes the release whose stable bundle this is, once no program with its structure runs there.
    ///
    /// # Errors
    /// `Refused` if it is not the node's stable bundle.
    pub async fn withdraw(&self, node: &Node, id: &str, version: &str) -> Result<(), BundleError> {
        let mut tx = self.begin().await?;
        let bundle = find(&mut tx, id, version).await?;
        let release = existing(&mut tx, node, &bundle.structure).await?;
        if release.stable.hash != bundle.hash {
            return Err(BundleError::Refused(format!(
                "{} is not stable on {node}",
                bundle.name()
            )));
        }
        replace(&mut tx, node, &bundle.structure, None).await?;
        self.commit(
            tx,
            "withdraw",
            Some(&bundle),
            &format!("{node}, was {}", summary(&release)),
        )
        .await
    }
}

fn active(bundle: Published) -> Result<Published, BundleError> {
    match bundle.stage {
        Stage::Active => Ok(bundle),
        stage => Err(BundleError::Refused(format!(
            "{} is {stage}",
            bundle.name()
        ))),
    }
}

fn read(rows: &[Row]) -> Result<Vec<Release>, StoreError> {
    rows.iter()
        .map(|row| from_json(&row.text("manifest")?))
        .collect()
}

pub(super) async fn all(tx: &mut Tx) -> Result<Vec<Release>, StoreError> {
    read(&tx.query(ALL, params![]).await?)
}

async fn current(tx: &mut Tx, node: &Node, structure: &str) -> Result<Option<Release>, StoreError> {
    Ok(read(
        &tx.query(ONE, params![&node.environment, &node.name, structure])
            .await?,
    )?
    .pop())
}

async fn existing(tx: &mut Tx, node: &Node, structure: &str) -> Result<Release, BundleError> {
    current(tx, node, structure)
        .await?
        .ok_or_else(|| unreleased(node, structure))
}

/// As it is stored.
pub(super) async fn manifest(
    tx: &mut Tx,
    node: &Node,
    structure: &str,
) -> Result<Option<String>, StoreError> {
    let rows = tx
        .query(ONE, params![&node.environment, &node.name, structure])
        .await?;
    rows.first().map(|row| row.text("manifest")).transpose()
}

async fn save(tx: &mut Tx, release: &Release) -> Result<(), StoreError> {
    replace(tx, &release.node, &release.structure, Some(release)).await
}

/// Sets or removes a release, and keeps what it was, so that this can be undone.
pub(super) async fn replace(
    tx: &mut Tx,
    node: &Node,
    structure: &str,
    release: Option<&Release>,
) -> Result<(), StoreError> {
    const SET: &str =
        "INSERT INTO structout_bundle_releases (environment, node, structure, manifest, revision)
        VALUES ($1, $2, $3, $4, (SELECT COALESCE(MAX(revision), 0) + 1 FROM structout_bundle_releases))
        ON CONFLICT (environment, node, structure)
        DO UPDATE SET manifest = excluded.manifest, revision = excluded.revision";
    const REMOVE: &str = "DELETE FROM structout_bundle_releases WHERE environment = $1 AND node = $2 AND structure = $3";
    const RECORD: &str = "INSERT INTO structout_bundle_changes (environment, node, structure, manifest_before, manifest_after)
        VALUES ($1, $2, $3, $4, $5) ON CONFLICT (environment, node) DO UPDATE SET structure = excluded.structure,
        manifest_before = excluded.manifest_before, manifest_after = excluded.manifest_after";
    let before = manifest(tx, node, structure).await?;
    let after = release.map(to_json).transpose()?;
    match &after {
        Some(after) => {
            tx.execute(
                SET,
                params![&node.environment, &node.name, structure, after],
            )
            .await?
        }
        None => {
            tx.execute(REMOVE, params![&node.environment, &node.name, structure])
                .await?
        }
    };
    // A command that is repeated must not hide the change that it first made.
    if before != after {
        tx.execute(
            RECORD,
            params![&node.environment, &node.name, structure, before, after],
        )
        .await?;
    }
    Ok(())
}

fn unreleased(node: &Node, structure: &str) -> BundleError {
    BundleError::NotFound(format!(
        "{node} has no stable bundle for the structure {structure}; promote one"
    ))
}

fn name(pin: &PromptVersion) -> String {
    format!("{}@{}", pin.id, pin.version)
}

pub(super) fn summary(release: &Release) -> String {
    match &release.trial {
        Some(trial) => {
            format!(
                "{} with {} as {}",
                name(&release.stable),
                name(&trial.candidate),
                trial.traffic
            )
        }
        None => name(&release.stable),
    }
}
