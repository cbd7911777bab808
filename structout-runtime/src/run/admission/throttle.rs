//! Spaces the requests of a `Batch` evenly, and makes all of its runs back off after a rate limit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::model::Profile;

/// Identifies the requests that share one of a provider's rate limits.
#[derive(Clone, Copy)]
pub(in crate::run) struct Lane<'a> {
    pub(in crate::run) profile: &'a Profile,
    /// How many models follow this one in the fallback chain, which tells two servers on one host
    /// apart. It counts from the end because a child run's chain lacks the start of its parent's.
    pub(in crate::run) fallbacks: usize,
}

/// The provider, the server and the number of fallbacks of a [`Lane`].
type LaneKey = (String, Option<String>, usize);

impl Lane<'_> {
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
    /// The end of the cooldown of each lane that has met a rate limit.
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

    /// Waits for the end of the lane's cooldown, and then for the request's turn.
    pub(super) async fn wait(&self, lane: Lane<'_>) {
        let lane = lane.key();
        loop {
            while let Some(end) = self.cooldown_end(&lane) {
                sleep_until(end).await;
            }

            let mut next = self.next.lock().await;
            if *next > Instant::now() {
                sleep_until(*next).await;
            }

            // A cooldown may have begun meanwhile, and other lanes must not wait behind it.
            if self.cooldown_end(&lane).is_none() {
                *next = Instant::now() + self.interval;
                return;
            }
        }
    }

    /// Holds the lane's requests back for at least `delay` from now.
    pub(super) fn cool_down(&self, lane: Lane<'_>, delay: Duration) {
        let Some(end) = Instant::now().checked_add(delay) else {
            return;
        };
        let mut cooldowns = self.cooldowns();
        let known = cooldowns.entry(lane.key()).or_insert(end);
        *known = end.max(*known);
    }

    fn cooldown_end(&self, lane: &LaneKey) -> Option<Instant> {
        self.cooldowns()
            .get(lane)
            .copied()
            .filter(|end| *end > Instant::now())
    }

    fn cooldowns(&self) -> MutexGuard<'_, HashMap<LaneKey, Instant>> {
        self.cooldowns
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
