//! Reads and writes the releases' rows. A release is one row, so a reader sees all of a change or
//! none of it. The column `manifest` holds the release as JSON, and not a `bundle.toml`.
//!
//! A release says which bundles a node (one step of an application) serves for one structure (the
//! fingerprint of an output type and its tools). The column `revision` orders the changes.

use super::node::{Node, Release};
use crate::bundle::error::BundleError;
use crate::store::{Row, Store, StoreError, Tx, from_json, params, to_json};

/// Selects every release. Of one node's releases, the one that changed last comes last.
const SELECT_ALL: &str =
    "SELECT manifest FROM structout_bundle_releases ORDER BY environment, node, revision";
const SELECT_ONE: &str = "SELECT manifest FROM structout_bundle_releases \
    WHERE environment = $1 AND node = $2 AND structure = $3";

/// Reads every release, outside any transaction.
pub(super) async fn list(store: &Store) -> Result<Vec<Release>, StoreError> {
    read_releases(&store.query(SELECT_ALL, params![]).await?)
}

/// Reads one release outside any transaction, or returns `NotFound`.
pub(super) async fn get(
    store: &Store,
    node: &Node,
    structure: &str,
) -> Result<Release, BundleError> {
    let values = params![&node.environment, &node.name, structure];
    let release = read_releases(&store.query(SELECT_ONE, values).await?)?.pop();
    release.ok_or_else(|| not_released(node, structure))
}

/// Reads every release, within a transaction.
pub(super) async fn all(tx: &mut Tx) -> Result<Vec<Release>, StoreError> {
    read_releases(&tx.query(SELECT_ALL, params![]).await?)
}

/// Reads the node's release for a structure, if it has one.
pub(super) async fn find(
    tx: &mut Tx,
    node: &Node,
    structure: &str,
) -> Result<Option<Release>, StoreError> {
    let json = find_json(tx, node, structure).await?;
    json.as_deref().map(from_json).transpose()
}

/// Like [`find`], but a missing release is `NotFound`.
pub(super) async fn find_existing(
    tx: &mut Tx,
    node: &Node,
    structure: &str,
) -> Result<Release, BundleError> {
    let release = find(tx, node, structure).await?;
    release.ok_or_else(|| not_released(node, structure))
}

/// Like [`find`], but returns the JSON as it is stored.
pub(super) async fn find_json(
    tx: &mut Tx,
    node: &Node,
    structure: &str,
) -> Result<Option<String>, StoreError> {
    let values = params![&node.environment, &node.name, structure];
    let rows = tx.query(SELECT_ONE, values).await?;
    rows.first().map(|row| row.text("manifest")).transpose()
}

/// Inserts or updates a release, through [`replace`].
pub(super) async fn save(tx: &mut Tx, release: &Release) -> Result<(), StoreError> {
    replace(tx, &release.node, &release.structure, Some(release)).await
}

/// Sets a release, or removes it if `release` is `None`. It records this as the node's last change,
/// so that it can be undone.
pub(super) async fn replace(
    tx: &mut Tx,
    node: &Node,
    structure: &str,
    release: Option<&Release>,
) -> Result<(), StoreError> {
    const SET: &str =
        "INSERT INTO structout_bundle_releases (environment, node, structure, manifest, revision)
        VALUES ($1, $2, $3, $4,
            (SELECT COALESCE(MAX(revision), 0) + 1 FROM structout_bundle_releases))
        ON CONFLICT (environment, node, structure)
        DO UPDATE SET manifest = excluded.manifest, revision = excluded.revision";
    const REMOVE: &str = "DELETE FROM structout_bundle_releases
        WHERE environment = $1 AND node = $2 AND structure = $3";
    const REMEMBER_CHANGE: &str = "INSERT INTO structout_bundle_changes
            (environment, node, structure, manifest_before, manifest_after)
        VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (environment, node) DO UPDATE SET structure = excluded.structure,
        manifest_before = excluded.manifest_before, manifest_after = excluded.manifest_after";

    let before = find_json(tx, node, structure).await?;
    let after = release.map(to_json).transpose()?;
    if let Some(after) = &after {
        let values = params![&node.environment, &node.name, structure, after];
        tx.execute(SET, values).await?;
    } else {
        let values = params![&node.environment, &node.name, structure];
        tx.execute(REMOVE, values).await?;
    }

    // A repeated command changes nothing, and must not replace the record of the change that `undo`
    // would revert.
    if before != after {
        let values = params![&node.environment, &node.name, structure, before, after];
        tx.execute(REMEMBER_CHANGE, values).await?;
    }
    Ok(())
}

fn read_releases(rows: &[Row]) -> Result<Vec<Release>, StoreError> {
    rows.iter()
        .map(|row| from_json(&row.text("manifest")?))
        .collect()
}

fn not_released(node: &Node, structure: &str) -> BundleError {
    BundleError::NotFound(format!(
        "{node} has no stable bundle for the structure {structure}; promote one"
    ))
}
