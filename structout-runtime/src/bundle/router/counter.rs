//! Gathers outcomes in memory and writes them in the background, so that no run waits for the database.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::agreement::Verdicts;
use super::link::Link;
use crate::bundle::registry::{Tallies, TallyKey};
use crate::bundle::{BundleError, Node};
use crate::{Error, ErrorKind, Outcome, Report};

const WRITE_DELAY: Duration = Duration::from_secs(1);

pub(super) struct Counter {
    link: Link,
    node: Node,
    pending: Mutex<Pending>,
    /// Makes a flush wait for a background write that has already taken the tallies.
    writing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Pending {
    tallies: Tallies,
    scheduled: bool,
}

impl Counter {
    pub(super) fn new(link: Link, node: Node) -> Self {
        Self {
            link,
            node,
            pending: Mutex::default(),
            writing: tokio::sync::Mutex::new(()),
        }
    }

    pub(super) fn count<T>(self: &Arc<Self>, result: &Result<Outcome<T>, Error>, shadow: bool) {
        let (report, outcome) = match result {
            Ok(outcome) => (&outcome.report, "ok".to_owned()),
            Err(error) if error.is_still_paused() => return,
            Err(error) => {
                let kind = serde_json::to_value(error.kind()).unwrap_or_default();
                (error.report(), kind.as_str().unwrap_or("failed").to_owned())
            }
        };
        // A resumed run's report starts with what came before the pause, so the cost is counted when it ends.
        let has_ended = !matches!(result, Err(error) if error.kind() == ErrorKind::Paused);
        if let Some(pin) = &report.prompt_version {
            self.add(
                TallyKey {
                    hash: pin.hash.clone(),
                    shadow,
                    outcome,
                },
                has_ended.then_some(report),
            );
        }
    }

    pub(super) fn count_skipped_shadow(self: &Arc<Self>, hash: &str) {
        self.add(
            TallyKey {
                hash: hash.to_owned(),
                shadow: true,
                outcome: "skipped".to_owned(),
            },
            None,
        );
    }

    pub(super) fn count_agreement(self: &Arc<Self>, hash: &str, verdicts: &Verdicts) {
        for (field, agrees) in verdicts {
            self.add(TallyKey::of_agreement(hash, field, *agrees), None);
        }
    }

    fn add(self: &Arc<Self>, key: TallyKey, report: Option<&Report>) {
        let mut pending = self.pending();
        pending.tallies.count(key, report);
        if !pending.scheduled
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            pending.scheduled = true;
            let counter = Arc::clone(self);
            runtime.spawn(async move {
                tokio::time::sleep(WRITE_DELAY).await;
                if let Err(error) = counter.flush().await {
                    tracing::warn!(node = %counter.node, %error, "could not write counts; keeping them");
                }
            });
        }
    }

    pub(super) async fn flush(&self) -> Result<(), BundleError> {
        let _writing = self.writing.lock().await;
        let taken = std::mem::take(&mut *self.pending());
        if taken.tallies.is_empty() {
            return Ok(());
        }
        let written = async {
            self.link
                .registry()
                .await?
                .add_counts(&self.node, &taken.tallies)
                .await
        }
        .await;
        if written.is_err() {
            self.pending().tallies.merge(taken.tallies);
        }
        written
    }

    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
