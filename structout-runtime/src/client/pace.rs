//! The layer round a model that keeps a batch's requests to one rate limit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::model::{BoxFuture, ErrorKind, Failure, Model, Profile, Reply, Request, Sink};
use crate::run::RateLimitHook;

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
        Arc::new(Self {
            interval,
            next: Instant::now().into(),
            holds: Mutex::default(),
        })
    }

    /// Puts each of one run's models under this pace. While that run sits out a rate limit, so do the others.
    pub(crate) fn cover(
        self: &Arc<Self>,
        models: &mut [Arc<dyn Model>],
        backoff: Duration,
    ) -> RateLimitHook {
        let mut lanes = Vec::new();
        for (fallbacks, model) in models.iter_mut().rev().enumerate() {
            let Profile {
                provider, server, ..
            } = model.profile();
            let lane = Lane {
                provider: provider.clone(),
                server: server.clone(),
                fallbacks,
            };
            lanes.push(lane.clone());
            *model = Arc::new(Paced {
                model: model.clone(),
                pace: self.clone(),
                lane,
                backoff,
            });
        }
        let pace = self.clone();
        Arc::new(move |fallbacks, delay| pace.hold(&lanes[fallbacks], delay))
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
        holds
            .get(lane)
            .copied()
            .filter(|until| *until > Instant::now())
    }

    fn hold(&self, lane: &Lane, delay: Duration) {
        let Some(until) = Instant::now().checked_add(delay) else {
            return;
        };
        let mut holds = self.holds.lock().unwrap_or_else(PoisonError::into_inner);
        let held = holds.entry(lane.clone()).or_insert(until);
        *held = until.max(*held);
    }
}

struct Paced {
    model: Arc<dyn Model>,
    pace: Arc<Pace>,
    lane: Lane,
    backoff: Duration,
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

    fn has_reply(&self, request: &Request) -> bool {
        self.model.has_reply(request)
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let result = self.model.send(request, sink).await;
            // Also when this run gives up, the others must slow down.
            if let Err(Failure {
                kind: ErrorKind::RateLimited,
                retry_after,
                ..
            }) = &result
            {
                self.pace.hold(
                    &self.lane,
                    retry_after.unwrap_or(self.backoff).min(LONGEST_HOLD),
                );
            }
            result
        })
    }
}
