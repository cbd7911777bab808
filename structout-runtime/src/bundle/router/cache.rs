//! A process's cache of one node's releases, which expire quickly, and of bundles, which do not.
//!
//! A node is one step of an application that calls a model, in one environment. It has one release
//! for each structure, the fingerprint of an output type and its tools. A release names the stable
//! bundle and any trial, in which a candidate bundle gets some of the runs.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::lazy_registry::LazyRegistry;
use super::snapshot::Snapshot;
use crate::PromptVersion;
use crate::bundle::contents::Bundle;
use crate::bundle::error::BundleError;
use crate::bundle::registry::{Node, Registry, Trial};

/// The cache of bundles is emptied when it reaches this size.
const MAX_BUNDLES: usize = 32;

/// A release with its bundles loaded.
#[derive(Clone)]
pub(super) struct LoadedRelease {
    pub(super) stable: Bundle,
    /// The trial in progress, with its candidate bundle.
    pub(super) trial: Option<(Trial, Bundle)>,
    /// True if the registry could not be read, so that `stable` is the last known good bundle.
    pub(super) degraded: bool,
}

/// The router's time limits. The setter of the same name on `Router` documents each one.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) pointer_lifetime: Duration,
    pub(super) registry_timeout: Duration,
}

/// The cache of one router and its clones. The lock is held during a refresh, so that concurrent
/// runs make one query.
#[derive(Default)]
pub(super) struct RouterCache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// The result of the last refresh for each structure, with the time from which its age counts.
    /// An error is cached too, so that an outage costs one query each `pointer_lifetime`, and not
    /// one for each run.
    by_structure: HashMap<String, (Instant, Result<LoadedRelease, BundleError>)>,
    /// The bundles that have been loaded, by content hash.
    by_hash: HashMap<String, Bundle>,
}

impl RouterCache {
    /// Returns the node's release for a structure, from the cache if it is fresh and otherwise from
    /// the registry. If the registry fails, it falls back to the last known good bundle.
    pub(super) async fn resolve(
        &self,
        registry: &LazyRegistry,
        node: &Node,
        structure: &str,
        timing: Timing,
        snapshot_folder: Option<&Path>,
    ) -> Result<LoadedRelease, BundleError> {
        let arrived = Instant::now();
        let mut entries = self.0.lock().await;
        if let Some(known) = entries.fresh(structure, arrived, timing.pointer_lifetime) {
            return known.clone();
        }

        // A release's age counts from before the query, so that a slow query cannot extend its
        // lifetime.
        let asked = Instant::now();
        let read = entries
            .read_with_timeout(registry, node, structure, timing.registry_timeout)
            .await;

        let snapshot = snapshot_folder.map(|folder| Snapshot::new(folder, node, structure));
        let last = entries.last_stable(structure);
        if let Some(snapshot) = &snapshot {
            update_snapshot(snapshot, &read, last);
        }

        let (as_of, resolved) = match read {
            Ok(_) | Err(BundleError::NotFound(_)) => (asked, read),
            Err(error) => {
                tracing::warn!(%node, %error, "could not refresh a release");
                let last_good = last_known_good(last, snapshot.as_ref()).ok_or(error);
                // The entry is dated after the failure, so that the runs which queued behind it do
                // not each try again.
                (Instant::now(), last_good)
            }
        };

        entries
            .by_structure
            .insert(structure.to_owned(), (as_of, resolved.clone()));
        resolved
    }
}

/// Replaces the snapshot on disk if the stable bundle that was `read` is not the `last` one, and
/// deletes it if the release is gone.
fn update_snapshot(
    snapshot: &Snapshot,
    read: &Result<LoadedRelease, BundleError>,
    last: Option<&Bundle>,
) {
    match read {
        Ok(release) if last.is_none_or(|last| last.hash() != release.stable.hash()) => {
            snapshot.save(&release.stable);
        }
        Err(BundleError::NotFound(_)) => snapshot.discard(),
        _ => {}
    }
}

/// Returns a degraded release of the `last` stable bundle, or else of the snapshot's.
fn last_known_good(last: Option<&Bundle>, snapshot: Option<&Snapshot>) -> Option<LoadedRelease> {
    let stable = last.cloned().or_else(|| snapshot?.read())?;

    // A rollback of a bad canary could not reach this process while the registry is down, so every
    // run gets the stable bundle.
    Some(LoadedRelease {
        stable,
        trial: None,
        degraded: true,
    })
}

impl Entries {
    /// Returns the result of the last refresh for a structure, unless it had expired by `now`.
    fn fresh(
        &self,
        structure: &str,
        now: Instant,
        lifetime: Duration,
    ) -> Option<&Result<LoadedRelease, BundleError>> {
        let (as_of, known) = self.by_structure.get(structure)?;
        (now.saturating_duration_since(*as_of) <= lifetime).then_some(known)
    }

    /// Returns the stable bundle of the last refresh for a structure, however old that is.
    fn last_stable(&self, structure: &str) -> Option<&Bundle> {
        let (_, last) = self.by_structure.get(structure)?;
        Some(&last.as_ref().ok()?.stable)
    }

    /// Opens the registry if need be and reads a release, both within `timeout`.
    async fn read_with_timeout(
        &mut self,
        registry: &LazyRegistry,
        node: &Node,
        structure: &str,
        timeout: Duration,
    ) -> Result<LoadedRelease, BundleError> {
        let read = async { self.read(registry.get().await?, node, structure).await };
        tokio::time::timeout(timeout, read)
            .await
            .unwrap_or_else(|_| Err(BundleError::Unavailable("it did not answer in time".into())))
    }

    /// Reads a release and its bundles. A candidate that cannot be loaded is left out.
    async fn read(
        &mut self,
        registry: &Registry,
        node: &Node,
        structure: &str,
    ) -> Result<LoadedRelease, BundleError> {
        let release = registry.release(node, structure).await?;
        let stable = self.bundle(registry, &release.stable).await?;
        let mut resolved = LoadedRelease {
            stable,
            trial: None,
            degraded: false,
        };

        if let Some(trial) = release.trial {
            match self.bundle(registry, &trial.candidate).await {
                Ok(candidate) => resolved.trial = Some((trial, candidate)),
                Err(error) => tracing::warn!(%node, %error, "could not load a candidate bundle"),
            }
        }
        Ok(resolved)
    }

    /// Returns a bundle from the cache, or loads it from the registry.
    async fn bundle(
        &mut self,
        registry: &Registry,
        wanted: &PromptVersion,
    ) -> Result<Bundle, BundleError> {
        if let Some(bundle) = self.by_hash.get(&wanted.hash) {
            return Ok(bundle.clone());
        }

        let bundle = registry.get(&wanted.id, &wanted.version).await?;
        if self.by_hash.len() >= MAX_BUNDLES {
            self.by_hash.clear();
        }
        self.by_hash
            .insert(bundle.hash().to_owned(), bundle.clone());
        Ok(bundle)
    }
}
