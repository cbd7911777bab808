//! Spaces the requests of a `Batch` evenly, and makes all of its runs back off after a rate limit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::model::Profile;

/// Identifies the requests that share one of a provider's rate limits.
#[derive(Clone, Copy)]
pub(in crate::run) struct RateLimitScope<'a> {
    pub(in crate::run) profile: &'a Profile,
    /// How many models follow this one in the fallback chain, which tells two servers on one host
    /// apart. It counts from the end because a child run's chain lacks the start of its parent's.
    pub(in crate::run) fallbacks: usize,
}

/// The provider, the server and the number of fallbacks of a [`RateLimitScope`].
type LaneKey = (String, Option<String>, usize);

impl RateLimitScope<'_> {
    fn key(self) -> LaneKey {
        (
            self.profile.provider.clone(),
            self.profile.server.clone(),
            self.fallbacks,
        )
    }
}

/// Decides when the next request of a batch, or of a call's chunks, may be sent.
pub(super) struct Throttle {
    interval: Duration,
    /// The time of the next request. The lock serves requests in the order that they came.
    next: tokio::sync::Mutex<Instant>,
    /// The end of the cooldown of each scope that has met a rate limit.
    cooldowns: Mutex<HashMap<LaneKey, Instant>>,
}

impl Throttle {
    pub(super) fn new(interval: Duration) -> Arc<Self> {
        Arc::new(Self {
            interval,
            next: Instant::now().into(),
            cooldowns: Mutex::default(),
        })
    }

    /// Waits for the end of the scope's cooldown, and then for the request's turn.
    pub(super) async fn wait(&self, scope: RateLimitScope<'_>) {
        let scope = scope.key();
        loop {
            while let Some(end) = self.cooldown_end(&scope) {
                sleep_until(end).await;
            }

            let mut next = self.next.lock().await;
            if *next > Instant::now() {
                sleep_until(*next).await;
            }

            // A cooldown may have begun meanwhile, and other scopes must not wait behind it.
            if self.cooldown_end(&scope).is_none() {
                *next = Instant::now() + self.interval;
                return;
            }
        }
    }

    /// Holds the scope's requests back for at least `delay` from now.
    pub(super) fn cool_down(&self, scope: RateLimitScope<'_>, delay: Duration) {
        let Some(end) = Instant::now().checked_add(delay) else {
            return;
        };
        let mut cooldowns = self.cooldowns();
        let known = cooldowns.entry(scope.key()).or_insert(end);
        *known = end.max(*known);
    }

    fn cooldown_end(&self, scope: &LaneKey) -> Option<Instant> {
        self.cooldowns()
            .get(scope)
            .copied()
            .filter(|end| *end > Instant::now())
    }

    fn cooldowns(&self) -> MutexGuard<'_, HashMap<LaneKey, Instant>> {
        self.cooldowns
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
