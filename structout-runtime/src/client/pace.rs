//! The layer round a model that keeps a batch's requests to one rate limit.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::model::{BoxFuture, ErrorKind, Failure, Model, Profile, Reply, Request, Sink};
use crate::run::Limits;

/// For a wait that the run which was told of it will not sit out itself.
const LONGEST_HOLD: Duration = Duration::from_secs(60);

/// Requests that share a provider's rate limit. Two servers on one host differ only in their place in the line-up.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Lane {
    provider: String,
    server: Option<String>,
    fallbacks: usize,
}

/// When a batch may send its next request.
pub(crate) struct Pace {
    interval: Duration,
    /// The time of the next request. The lock serves requests in the order that they came.
    next: tokio::sync::Mutex<Instant>,
    /// Until when each lane that met a rate limit is held.
    holds: Mutex<HashMap<Lane, Instant>>,
}

impl Pace {
    pub(crate) fn new(interval: Duration) -> Arc<Self> {
        Arc::new(Self { interval, next: Instant::now().into(), holds: Mutex::default() })
    }

    /// Puts each of one run's models under this pace.
    pub(crate) fn cover(self: &Arc<Self>, models: &mut [Arc<dyn Model>], limits: Limits) {
        for (fallbacks, model) in models.iter_mut().rev().enumerate() {
            let Profile { provider, server, .. } = model.profile();
            let lane = Lane { provider: provider.clone(), server: server.clone(), fallbacks };
            *model =
                Arc::new(Paced { model: model.clone(), pace: self.clone(), lane, limits, retries: 0.into() });
        }
    }

    async fn wait(&self, lane: &Lane) {
        loop {
            while let Some(until) = self.held_until(lane) {
                sleep_until(until).await;
            }
            let mut next = self.next.lock().await;
            if *next > Instant::now() {
                sleep_until(*next).await;
            }
            // A hold may have begun meanwhile, and other lanes must not wait behind it.
            if self.held_until(lane).is_none() {
                *next = Instant::now() + self.interval;
                return;
            }
        }
    }

    fn held_until(&self, lane: &Lane) -> Option<Instant> {
        let holds = self.holds.lock().unwrap_or_else(PoisonError::into_inner);
        holds.get(lane).copied().filter(|until| *until > Instant::now())
    }

    fn hold(&self, lane: &Lane, delay: Duration) {
        let Some(until) = Instant::now().checked_add(delay) else { return };
        let mut holds = self.holds.lock().unwrap_or_else(PoisonError::into_inner);
        let held = holds.entry(lane.clone()).or_insert(until);
        *held = until.max(*held);
    }
}

struct Paced {
    model: Arc<dyn Model>,
    pace: Arc<Pace>,
    lane: Lane,
    limits: Limits,
    /// How many requests in a row have failed.
    retries: AtomicU32,
}

impl Paced {
    /// The others wait as long as this run does. They also slow down when it gives up.
    fn hold_after(&self, failure: &Failure, retries: u32) -> Duration {
        let own = self.limits.delay_after(failure, retries);
        let will_wait = failure.retryable && retries < self.limits.retries && own < self.limits.deadline;
        let least = failure.retry_after.unwrap_or(self.limits.backoff).min(LONGEST_HOLD);
        if will_wait { own.max(least) } else { least }
    }
}

impl Model for Paced {
    fn profile(&self) -> &Profile {
        self.model.profile()
    }

    /// The wait is here because a run's deadline stands still while a model prepares.
    fn prepare(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(async {
            self.model.prepare().await?;
            self.pace.wait(&self.lane).await;
            Ok(())
        })
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let result = self.model.send(request, sink).await;
            match &result {
                Ok(_) => self.retries.store(0, Ordering::Relaxed),
                Err(failure) => {
                    let retries = self.retries.fetch_add(1, Ordering::Relaxed);
                    if failure.kind == ErrorKind::RateLimited {
                        self.pace.hold(&self.lane, self.hold_after(failure, retries));
                    }
                }
            }
            result
        })
    }
}
