//! A process's view of one node: bundles for as long as they are wanted, and pointers for a short time.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::link::Link;
use super::spare::Spare;
use crate::PromptVersion;
use crate::bundle::{Bundle, BundleError, Node, Registry, Trial};

const MAX_BUNDLES: usize = 32;

/// A release with its bundles loaded.
#[derive(Clone)]
pub(super) struct Resolved {
    pub(super) stable: Bundle,
    pub(super) trial: Option<(Trial, Bundle)>,
    pub(super) degraded: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) pointer_lifetime: Duration,
    pub(super) registry_timeout: Duration,
}

/// The lock is held during a refresh, so that many runs at once make one query.
#[derive(Default)]
pub(super) struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_structure: HashMap<String, (Instant, Result<Resolved, BundleError>)>,
    by_hash: HashMap<String, Bundle>,
}

impl Cache {
    pub(super) async fn resolve(
        &self,
        link: &Link,
        node: &Node,
        structure: &str,
        timing: Timing,
        spare_folder: Option<&Path>,
    ) -> Result<Resolved, BundleError> {
        let arrived = Instant::now();
        let mut entries = self.0.lock().await;
        if let Some((as_of, known)) = entries.by_structure.get(structure)
            && arrived.saturating_duration_since(*as_of) <= timing.pointer_lifetime
        {
            return known.clone();
        }

        // A pointer's age runs from before the query, so that a slow one cannot stretch its lifetime.
        let asked = Instant::now();
        let read = async { entries.read(link.registry().await?, node, structure).await };
        let read = tokio::time::timeout(timing.registry_timeout, read)
            .await
            .unwrap_or_else(|_| Err(BundleError::Unavailable("it did not answer in time".into())));
        let spare = spare_folder.map(|folder| Spare::new(folder, node, structure));
        let last = entries
            .by_structure
            .get(structure)
            .and_then(|(_, last)| last.as_ref().ok())
            .map(|last| &last.stable);
        let (as_of, resolved) = match read {
            Ok(resolved) => {
                if let Some(spare) =
                    spare.filter(|_| last.is_none_or(|last| last.hash() != resolved.stable.hash()))
                {
                    spare.keep(&resolved.stable);
                }
                (asked, Ok(resolved))
            }
            Err(error @ BundleError::NotFound(_)) => {
                spare.inspect(Spare::discard);
                (asked, Err(error))
            }
            Err(error) => {
                tracing::warn!(%node, %error, "could not refresh a release");
                // Nobody could stop a bad canary now, so every run gets the stable bundle.
                let stable = last.cloned().or_else(|| spare?.read());
                let last_good = stable
                    .map(|stable| Resolved {
                        stable,
                        trial: None,
                        degraded: true,
                    })
                    .ok_or(error);
                // Dated after the failure, so that the runs which queued behind it do not each try again.
                (Instant::now(), last_good)
            }
        };
        entries
            .by_structure
            .insert(structure.to_owned(), (as_of, resolved.clone()));
        resolved
    }
}

impl Entries {
    async fn read(
        &mut self,
        registry: &Registry,
        node: &Node,
        structure: &str,
    ) -> Result<Resolved, BundleError> {
        let release = registry.release(node, structure).await?;
        let stable = self.bundle(registry, &release.stable).await?;
        let mut resolved = Resolved {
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

    async fn bundle(
        &mut self,
        registry: &Registry,
        pin: &PromptVersion,
    ) -> Result<Bundle, BundleError> {
        if let Some(bundle) = self.by_hash.get(&pin.hash) {
            return Ok(bundle.clone());
        }
        let bundle = registry.get(&pin.id, &pin.version).await?;
        if self.by_hash.len() >= MAX_BUNDLES {
            self.by_hash.clear();
        }
        self.by_hash
            .insert(bundle.hash().to_owned(), bundle.clone());
        Ok(bundle)
    }
}
