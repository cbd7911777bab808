//! Gives each run the bundle that the registry has released for it.

mod agreement;
mod cache;
mod counter;
mod holder;
mod link;
mod spare;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cache::{Cache, Timing};
use counter::Counter;
use holder::holder;
use link::Link;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::export::{joint_structure, tool_structures};
use super::{Bundle, BundleError, Node, Registry, Traffic};
use crate::tool::redacted::Redactor;
use crate::{Error, Extract, LlmOutput, Outcome};

const MAX_SHADOWS: u32 = 16;

/// Serves one node's bundles to a process, and counts the outcomes. Make one and keep it: clones share its cache.
#[derive(Clone)]
pub struct Router {
    link: Link,
    spare_folder: Option<PathBuf>,
    node: Node,
    timing: Timing,
    variables: BTreeMap<String, String>,
    redactor: Option<Redactor>,
    cache: Arc<Cache>,
    counter: Arc<Counter>,
    shadows: Arc<Semaphore>,
}

struct Choice {
    bundle: Bundle,
    degraded: bool,
    shadow: Option<Bundle>,
}

impl Router {
    /// A router for `node`. It first reads the registry when a run needs a bundle.
    pub fn new(registry: &Registry, node: &Node) -> Self {
        Self::on(Link::to(registry), node)
    }

    /// The same for a registry that it opens itself when it needs it, at a location that [`Store::open`](crate::store::Store::open)
    /// takes. With a [spare](Router::keep_spare_in), a process can then start while the registry is down.
    pub fn at(location: impl Into<OsString>, node: &Node) -> Self {
        Self::on(Link::at(location.into()), node)
    }

    fn on(link: Link, node: &Node) -> Self {
        Self {
            link: link.clone(),
            spare_folder: None,
            node: node.clone(),
            timing: Timing {
                pointer_lifetime: Duration::from_secs(5),
                registry_timeout: Duration::from_secs(2),
            },
            variables: BTreeMap::new(),
            redactor: None,
            cache: Arc::default(),
            counter: Arc::new(Counter::new(link, node.clone())),
            shadows: Arc::new(Semaphore::new(MAX_SHADOWS as usize)),
        }
    }

    /// Keeps a copy of the stable bundle in this folder, and serves it as degraded if the registry is down before this
    /// process has read the release. Keep it where only the application can write.
    #[must_use]
    pub fn keep_spare_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.spare_folder = Some(folder.into());
        self
    }

    /// How long a release is used before it is read again, and so how long a rollback takes to reach this process.
    /// The default is 5 seconds.
    #[must_use]
    pub fn pointer_lifetime(mut self, lifetime: Duration) -> Self {
        self.timing.pointer_lifetime = lifetime;
        self
    }

    /// How long a run waits for the registry before it counts as down. The default is 2 seconds.
    #[must_use]
    pub fn registry_timeout(mut self, timeout: Duration) -> Self {
        self.timing.registry_timeout = timeout;
        self
    }

    /// Rewrites the input, the context documents and the tools' results for shadow runs. Without it, shadow runs are skipped.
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

    /// Like [`Bundle::trusted_variable`], for each served bundle that declares the variable. Never pass text that a
    /// user, a document or a tool wrote.
    #[must_use]
    pub fn trusted_variable(&self, name: &str, value: impl Into<String>) -> Self {
        let mut router = self.clone();
        router.variables.insert(name.to_owned(), value.into());
        router
    }

    /// Runs `extract` on the bundle for `key`, which is a tenant's or a user's id, and counts the outcome. It also
    /// starts any shadow run, and keeps the bundle of a paused run from deletion.
    ///
    /// A call from [`Client::resume`](crate::Client::resume) goes on with the bundle that it paused with, and has no
    /// shadow. When it succeeds or pauses again, its checkpoint no longer holds the bundle.
    ///
    /// # Errors
    /// The run's own; `Config` if no release fits the run's type and tools; `Unavailable` if the registry is down
    /// and this process has neither read the release nor a spare.
    pub async fn run<T: LlmOutput + Send>(
        &self,
        key: &str,
        extract: Extract<T>,
    ) -> Result<Outcome<T>, Error> {
        if let Some(resumed) = extract.resumed_from().map(holder) {
            return self.finish(extract, Some(resumed)).await;
        }
        let structure = structure_of(&extract);
        let choice = self.choose(key, &structure).await?;
        let shadow = choice
            .shadow
            .clone()
            .map(|candidate| (candidate, extract.clone()));
        let result = self.finish(choice.apply(extract), None).await;
        // Only now: a model that takes one request at a time would make the answer queue behind its shadow.
        if let Some((candidate, extract)) = shadow {
            let stable = result
                .as_ref()
                .ok()
                .map(|outcome| agreement::answer(&extract.contract(), outcome));
            self.start_shadow(candidate, extract, stable);
        }
        result
    }

    /// Only puts the bundle for `key` on `extract`, for a stream or a batch. Pass the result to [`Router::count`].
    ///
    /// # Errors
    /// If no release fits, or the registry is down and this process has never read the release.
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

    /// Waits for shadow runs and writes the counts, which are otherwise written within a second. Call it before the
    /// process ends.
    ///
    /// # Errors
    /// If the database fails. The counts are kept for the next write.
    pub async fn flush(&self) -> Result<(), BundleError> {
        self.wait_for_shadows().await;
        self.counter.flush().await
    }

    /// Each shadow run holds a permit until it has been counted.
    async fn wait_for_shadows(&self) {
        let _all_permits = self.shadows.acquire_many(MAX_SHADOWS).await;
    }

    async fn choose(&self, key: &str, structure: &str) -> Result<Choice, BundleError> {
        let resolved = self
            .cache
            .resolve(
                &self.link,
                &self.node,
                structure,
                self.timing,
                self.spare_folder.as_deref(),
            )
            .await?;
        let (bundle, shadow) = match resolved.trial.filter(|(trial, _)| trial.takes(key)) {
            Some((trial, candidate)) if matches!(trial.traffic, Traffic::Shadow(_)) => {
                (resolved.stable, Some(candidate))
            }
            Some((_, candidate)) => (candidate, None),
            None => (resolved.stable, None),
        };
        let shadow = shadow.map(|candidate| self.with_variables(candidate));
        Ok(Choice {
            bundle: self.with_variables(bundle),
            degraded: resolved.degraded,
            shadow,
        })
    }

    /// Versions differ in their variables, and a rollback must not fail on one that the older version lacks.
    fn with_variables(&self, mut bundle: Bundle) -> Bundle {
        let mut variables = self.variables.clone();
        variables.retain(|name, _| bundle.contents.manifest.variables.contains_key(name));
        bundle.variables = variables;
        bundle
    }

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
        // The redactor and the template run in the task too, where they can neither delay nor fail the answer.
        tokio::spawn(async move {
            let contract = extract.contract();
            let shadow = extract
                .redacted(&redact)
                .read_only()
                .dry_run()
                .tag("shadow", "true");
            let result = shadow.bundle(&candidate).run().await;
            counter.count(&result, true);
            if let Some(stable) = stable {
                let answer = result
                    .ok()
                    .map(|outcome| agreement::answer(&contract, &outcome));
                counter.count_agreement(
                    candidate.hash(),
                    &agreement::by_field(&contract, &stable, answer.as_ref()),
                );
            }
            // Naming the permit moves it into the task, so that `flush` waits until here.
            drop(permit);
        });
    }

    /// Runs and counts the call, and moves its hold. `resumed` is the holder of the checkpoint that it goes on from.
    async fn finish<T: LlmOutput + Send>(
        &self,
        extract: Extract<T>,
        resumed: Option<String>,
    ) -> Result<Outcome<T>, Error> {
        let result = extract.run().await;
        self.count(&result);
        let mut new_hold = None;
        if let Err(error) = &result
            && let Some(checkpoint) = error.checkpoint()
            && let Some(pin) = &checkpoint.report().prompt_version
        {
            new_hold = Some((holder(checkpoint), pin.clone()));
        }
        // A run that pauses again without a request keeps its holder's name.
        let ended = resumed
            .filter(|old| result.is_ok() || new_hold.as_ref().is_some_and(|(new, _)| new != old));
        if new_hold.is_none() && ended.is_none() {
            return result;
        }
        let move_hold = async {
            let registry = self.link.registry().await?;
            if let Some((holder, pin)) = &new_hold {
                registry.hold(holder, &pin.id, &pin.version).await?;
            }
            if let Some(holder) = &ended {
                registry.unhold(holder).await?;
            }
            Ok::<(), BundleError>(())
        };
        // A checkpoint carries its own prompt, so the run is not failed over this.
        if !matches!(
            tokio::time::timeout(self.timing.registry_timeout, move_hold).await,
            Ok(Ok(()))
        ) {
            tracing::warn!(node = %self.node, "could not record which bundle a checkpoint holds");
        }
        result
    }
}

impl Choice {
    fn apply<T: LlmOutput + Send>(&self, extract: Extract<T>) -> Extract<T> {
        let mut pin = self.bundle.pin();
        pin.degraded = self.degraded;
        extract.bundle(&self.bundle).prompt_version(pin)
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router")
            .field("node", &self.node)
            .finish_non_exhaustive()
    }
}

fn structure_of<T: LlmOutput + Send>(extract: &Extract<T>) -> String {
    joint_structure(
        extract.answer_schema().structural_fingerprint(),
        &tool_structures(&extract.tool_definitions()),
    )
}
