//! Gives each run the bundle that the registry has released for it.
//!
//! A node is one step of an application that calls a model, in one environment. Its release names a
//! stable bundle, and may have a trial: a candidate bundle that either answers some runs (a canary)
//! or runs beside them with its answer unused (a shadow). A hold keeps a paused run's bundle from
//! deletion, and is stored under a holder name that is computed from the run's checkpoint.

mod agreement;
mod cache;
mod counter;
mod holder;
mod lazy_registry;
mod snapshot;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cache::{RouterCache, Timing};
use counter::Counter;
use holder::holder_name;
use lazy_registry::LazyRegistry;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::contents::Bundle;
use super::error::BundleError;
use super::export::{joint_structure, tool_structures};
use super::registry::{Node, Registry, Traffic};
use crate::tool::redacted::Redactor;
use crate::{Error, Extract, LlmOutput, Outcome, PromptVersion};

/// The largest number of shadow runs at a time. Further ones are skipped.
const MAX_SHADOWS: u32 = 16;

/// Serves bundles to a process for one [`Node`], and counts the outcomes. Make one and keep it:
/// clones share its cache.
#[derive(Clone)]
pub struct Router {
    registry: LazyRegistry,
    snapshot_folder: Option<PathBuf>,
    node: Node,
    timing: Timing,
    /// The template variables to set in each served bundle that declares them.
    variables: BTreeMap<String, String>,
    /// The function that rewrites the texts of shadow runs. Without it, shadow runs are skipped.
    redactor: Option<Redactor>,
    cache: Arc<RouterCache>,
    counter: Arc<Counter>,
    /// One permit for each shadow run that may be in flight.
    shadows: Arc<Semaphore>,
}

/// The bundles that one run gets.
struct Selection {
    /// The bundle that answers.
    bundle: Bundle,
    /// True if the registry could not be read, so that `bundle` is the last known good one.
    degraded: bool,
    /// The candidate to run as a shadow, if the run's key is part of such a trial.
    shadow: Option<Bundle>,
}

impl Router {
    /// Creates a router for `node`. It first reads the registry when a run needs a bundle.
    pub fn new(registry: &Registry, node: &Node) -> Self {
        Self::with_registry(LazyRegistry::opened(registry), node)
    }

    /// Creates a router that opens its registry when it first needs it, at a location that
    /// [`Store::open`](crate::store::Store::open) takes. With a [snapshot](Router::keep_spare_in),
    /// a process can then start while the registry is down.
    pub fn at(location: impl Into<OsString>, node: &Node) -> Self {
        Self::with_registry(LazyRegistry::at(location.into()), node)
    }

    fn with_registry(registry: LazyRegistry, node: &Node) -> Self {
        Self {
            registry: registry.clone(),
            snapshot_folder: None,
            node: node.clone(),
            timing: Timing {
                pointer_lifetime: Duration::from_secs(5),
                registry_timeout: Duration::from_secs(2),
            },
            variables: BTreeMap::new(),
            redactor: None,
            cache: Arc::default(),
            counter: Arc::new(Counter::new(registry, node.clone())),
            shadows: Arc::new(Semaphore::new(MAX_SHADOWS as usize)),
        }
    }

    /// Keeps a snapshot of the last known good stable bundle in this folder. If the registry is
    /// down before this process has read the release, runs get the snapshot, and their reports are
    /// marked as degraded. Keep the folder where only the application can write.
    #[must_use]
    #[doc(alias = "snapshot", alias = "last_known_good")]
    pub fn keep_spare_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.snapshot_folder = Some(folder.into());
        self
    }

    /// Sets how long the node's release, which is its pointer to the current bundles, is cached
    /// before it is read again. That is also how long a rollback takes to reach this process. The
    /// default is 5 seconds.
    #[must_use]
    #[doc(alias = "ttl", alias = "cache_ttl")]
    pub fn pointer_lifetime(mut self, lifetime: Duration) -> Self {
        self.timing.pointer_lifetime = lifetime;
        self
    }

    /// Sets how long a run waits for the registry before the registry counts as down. The default
    /// is 2 seconds.
    #[must_use]
    pub fn registry_timeout(mut self, timeout: Duration) -> Self {
        self.timing.registry_timeout = timeout;
        self
    }

    /// Rewrites the input, the context documents and the tools' results for shadow runs. Without
    /// it, shadow runs are skipped.
    #[must_use]
    pub fn redact(mut self, redact: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.redactor = Some(Arc::new(redact));
        self
    }

    /// Like [`Bundle::variable`], for each served bundle that declares the variable.
    #[must_use]
    pub fn variable(&self, name: &str, value: &'static str) -> Self {
        self.trusted_variable(name, value)
    }

    /// Like [`Bundle::trusted_variable`], for each served bundle that declares the variable. Never
    /// pass text that a user, a document or a tool wrote.
    #[must_use]
    pub fn trusted_variable(&self, name: &str, value: impl Into<String>) -> Self {
        let mut router = self.clone();
        router.variables.insert(name.to_owned(), value.into());
        router
    }

    /// Runs `extract` on the bundle for `key`, which is a tenant's or a user's id, and counts the
    /// outcome. It also starts any shadow run, and keeps the bundle of a paused run from deletion.
    ///
    /// A call from [`Client::resume`](crate::Client::resume) keeps the bundle that it paused with,
    /// and has no shadow. When it succeeds or pauses again, its checkpoint no longer holds the
    /// bundle.
    ///
    /// # Errors
    /// Returns the run's own error, or `Config` if no release fits the run's type and tools. If
    /// this process has neither read the release nor a snapshot, it returns `Unavailable` while the
    /// registry is down, and `Storage` if the registry's data cannot be read.
    pub async fn run<T: LlmOutput + Send>(
        &self,
        key: &str,
        extract: Extract<T>,
    ) -> Result<Outcome<T>, Error> {
        if let Some(resumed) = extract.resumed_from().map(holder_name) {
            return self.run_counted(extract, Some(resumed)).await;
        }

        let structure = structure_of(&extract);
        let choice = self.choose(key, &structure).await?;
        let shadow = choice
            .shadow
            .clone()
            .map(|candidate| (candidate, extract.clone()));
        let result = self.run_counted(choice.apply(extract), None).await;

        // The shadow starts only now, because a model that takes one request at a time would make
        // the answer queue behind it.
        if let Some((candidate, extract)) = shadow {
            let stable = result
                .as_ref()
                .ok()
                .map(|outcome| agreement::canonical_answer(&extract.contract(), outcome));
            self.start_shadow(candidate, extract, stable);
        }
        result
    }

    /// Applies the bundle for `key` to `extract` without running it, for a stream or a batch. Pass
    /// the run's result to [`Router::count`].
    ///
    /// # Errors
    /// Fails if no release fits, or if the registry is down and this process has neither read the
    /// release nor a snapshot.
    pub async fn bind<T: LlmOutput + Send>(
        &self,
        key: &str,
        extract: Extract<T>,
    ) -> Result<Extract<T>, BundleError> {
        let structure = structure_of(&extract);
        Ok(self.choose(key, &structure).await?.apply(extract))
    }

    /// Counts the outcome of a run that came from [`Router::bind`].
    pub fn count<T>(&self, result: &Result<Outcome<T>, Error>) {
        self.counter.count(result, false);
    }

    /// Waits for shadow runs and writes the counts, which are otherwise written after about a
    /// second. Call it before the process ends.
    ///
    /// # Errors
    /// Fails if the database does. The counts are kept for the next write.
    pub async fn flush(&self) -> Result<(), BundleError> {
        self.wait_for_shadows().await;
        self.counter.flush().await
    }

    /// Waits until every shadow run has been counted, which is when it gives up its permit.
    async fn wait_for_shadows(&self) {
        let _all_permits = self.shadows.acquire_many(MAX_SHADOWS).await;
    }

    /// Chooses the bundles for a run by its key and structure.
    async fn choose(&self, key: &str, structure: &str) -> Result<Selection, BundleError> {
        let resolved = self
            .cache
            .resolve(
                &self.registry,
                &self.node,
                structure,
                self.timing,
                self.snapshot_folder.as_deref(),
            )
            .await?;

        let (bundle, shadow) = match resolved.trial.filter(|(trial, _)| trial.includes(key)) {
            Some((trial, candidate)) if matches!(trial.traffic, Traffic::Shadow(_)) => {
                (resolved.stable, Some(candidate))
            }
            Some((_, candidate)) => (candidate, None),
            None => (resolved.stable, None),
        };

        let shadow = shadow.map(|candidate| self.with_variables(candidate));
        Ok(Selection {
            bundle: self.with_variables(bundle),
            degraded: resolved.degraded,
            shadow,
        })
    }

    /// Sets those of the router's variables that the bundle declares. Versions differ in their
    /// variables, and a rollback must not fail on one that the older version lacks.
    fn with_variables(&self, mut bundle: Bundle) -> Bundle {
        let mut variables = self.variables.clone();
        variables.retain(|name, _| bundle.contents.manifest.variables.contains_key(name));
        bundle.variables = variables;
        bundle
    }

    /// Runs `candidate` in the background with no side effects, and compares its answer with
    /// `stable`. The run is skipped if there is no redactor or too many shadows are in flight.
    fn start_shadow<T: LlmOutput + Send>(
        &self,
        candidate: Bundle,
        extract: Extract<T>,
        stable: Option<Value>,
    ) {
        let (Some(redact), Ok(permit)) = (
            self.redactor.clone(),
            Arc::clone(&self.shadows).try_acquire_owned(),
        ) else {
            self.counter.count_skipped_shadow(candidate.hash());
            return;
        };

        let counter = Arc::clone(&self.counter);
        // The redactor and the template run in the task too, where they can neither delay nor fail
        // the answer.
        tokio::spawn(async move {
            let contract = extract.contract();
            let shadow = extract
                .with_redactor(&redact)
                .read_only()
                .dry_run()
                .tag("shadow", "true");
            let result = shadow.bundle(&candidate).run().await;
            counter.count(&result, true);

            if let Some(stable) = stable {
                let answer = result
                    .ok()
                    .map(|outcome| agreement::canonical_answer(&contract, &outcome));
                let agreement = agreement::compare(&contract, &stable, answer.as_ref());
                counter.count_agreement(candidate.hash(), &agreement);
            }
            // Naming the permit moves it into the task, so that `flush` waits until here.
            drop(permit);
        });
    }

    /// Runs and counts the call, and adds a hold if it pauses. `resumed_hold` is the holder name of
    /// the checkpoint that the call resumes, if any.
    async fn run_counted<T: LlmOutput + Send>(
        &self,
        extract: Extract<T>,
        resumed_hold: Option<String>,
    ) -> Result<Outcome<T>, Error> {
        let result = extract.run().await;
        self.count(&result);

        let mut new_hold = None;
        if let Err(error) = &result
            && let Some(checkpoint) = error.checkpoint()
            && let Some(version) = &checkpoint.report().prompt_version
        {
            new_hold = Some((holder_name(checkpoint), version.clone()));
        }

        // The old hold ends when the run succeeds or a new hold replaces it. It stays after a
        // failure, and after a pause without a new request, which has the same holder name.
        let is_replaced = |old: &String| new_hold.as_ref().is_some_and(|(new, _)| new != old);
        let ended_hold = resumed_hold.filter(|old| result.is_ok() || is_replaced(old));

        if new_hold.is_some() || ended_hold.is_some() {
            self.update_holds(new_hold, ended_hold).await;
        }
        result
    }

    /// Adds `new_hold`, a holder name with the bundle to hold, and ends the hold whose holder name
    /// is `ended_hold`. A failure is only logged, because a checkpoint carries its own prompt and
    /// does not need the bundle to resume.
    async fn update_holds(
        &self,
        new_hold: Option<(String, PromptVersion)>,
        ended_hold: Option<String>,
    ) {
        let update = async {
            let registry = self.registry.get().await?;
            if let Some((holder, version)) = &new_hold {
                registry.hold(holder, &version.id, &version.version).await?;
            }
            if let Some(holder) = &ended_hold {
                registry.unhold(holder).await?;
            }
            Ok::<(), BundleError>(())
        };

        let updated = tokio::time::timeout(self.timing.registry_timeout, update).await;
        if !matches!(updated, Ok(Ok(()))) {
            tracing::warn!(node = %self.node, "could not record which bundle a checkpoint holds");
        }
    }
}

impl Selection {
    /// Applies the answering bundle to a call, and marks the call's report if the choice is
    /// degraded.
    fn apply<T: LlmOutput + Send>(&self, extract: Extract<T>) -> Extract<T> {
        let mut version = self.bundle.prompt_version();
        version.degraded = self.degraded;
        extract.bundle(&self.bundle).prompt_version(version)
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router")
            .field("node", &self.node)
            .finish_non_exhaustive()
    }
}

/// Returns the structural fingerprint of a call's output type and tools, which selects its release.
fn structure_of<T: LlmOutput + Send>(extract: &Extract<T>) -> String {
    joint_structure(
        extract.answer_schema().structural_fingerprint(),
        &tool_structures(&extract.tool_definitions()),
    )
}
