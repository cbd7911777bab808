//! Gathers outcomes in memory and writes them in the background, so that no run waits for the
//! database.
//!
//! A shadow run tries a candidate bundle beside a real run, and its answer is only compared.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::agreement::FieldAgreement;
use super::lazy_registry::LazyRegistry;
use crate::bundle::error::BundleError;
use crate::bundle::registry::{Node, Tallies, TallyKey};
use crate::{Error, ErrorKind, Outcome, Report};

/// The time between counting an outcome and writing it, during which more outcomes are gathered.
const WRITE_DELAY: Duration = Duration::from_secs(1);

/// Counts the outcomes of the runs of one node, which is one step of an application.
pub(super) struct Counter {
    registry: LazyRegistry,
    node: Node,
    pending: Mutex<Pending>,
    /// This lock makes a flush wait for a background write that has already taken the tallies.
    writing: tokio::sync::Mutex<()>,
}

/// The counts that have not been written yet.
#[derive(Default)]
struct Pending {
    tallies: Tallies,
    /// True if a background task is going to write the tallies.
    is_scheduled: bool,
}

impl Counter {
    pub(super) fn new(registry: LazyRegistry, node: Node) -> Self {
        Self {
            registry,
            node,
            pending: Mutex::default(),
            writing: tokio::sync::Mutex::new(()),
        }
    }

    /// Counts a run under the bundle that it used. A resumed run that is still paused is not
    /// counted.
    pub(super) fn count<T>(self: &Arc<Self>, result: &Result<Outcome<T>, Error>, shadow: bool) {
        let (report, error) = match result {
            Ok(outcome) => (&outcome.report, None),
            Err(error) if error.is_still_paused() => return,
            Err(error) => (error.report(), Some(error.kind())),
        };

        // A resumed run's report starts with what came before the pause, so the cost is counted
        // when it ends.
        let has_ended = error != Some(ErrorKind::Paused);
        if let Some(bundle) = &report.prompt_version {
            let key = TallyKey::of_run(&bundle.hash, shadow, error);
            self.add(key, has_ended.then_some(report));
        }
    }

    /// Counts a shadow run that was not made, under the candidate bundle's `hash`.
    pub(super) fn count_skipped_shadow(self: &Arc<Self>, hash: &str) {
        self.add(TallyKey::of_skipped_shadow(hash), None);
    }

    /// Counts, for each field, whether the shadow run of the bundle `hash` agreed with the real
    /// run.
    pub(super) fn count_agreement(self: &Arc<Self>, hash: &str, agreement: &FieldAgreement) {
        for (field, agrees) in agreement {
            self.add(TallyKey::of_agreement(hash, field, *agrees), None);
        }
    }

    /// Adds one run to the tallies, and schedules a background write if none is due.
    fn add(self: &Arc<Self>, key: TallyKey, report: Option<&Report>) {
        let mut pending = self.pending();
        pending.tallies.count(key, report);

        if !pending.is_scheduled
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            pending.is_scheduled = true;
            let counter = Arc::clone(self);
            runtime.spawn(async move {
                tokio::time::sleep(WRITE_DELAY).await;
                if let Err(error) = counter.flush().await {
                    tracing::warn!(
                        node = %counter.node, %error,
                        "could not write counts; keeping them"
                    );
                }
            });
        }
    }

    /// Writes the tallies now. If that fails, they are kept for the next write.
    pub(super) async fn flush(&self) -> Result<(), BundleError> {
        let _writing = self.writing.lock().await;
        let taken = std::mem::take(&mut *self.pending());
        if taken.tallies.is_empty() {
            return Ok(());
        }

        let written = match self.registry.get().await {
            Ok(registry) => registry.add_counts(&self.node, &taken.tallies).await,
            Err(error) => Err(error),
        };
        if written.is_err() {
            self.pending().tallies.merge(taken.tallies);
        }
        written
    }

    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
