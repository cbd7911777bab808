use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt, stream};
use tokio::time::{Instant, sleep_until};

use super::{Error, Extract, Outcome};
use crate::LlmOutput;
use crate::model::{ErrorKind, Failure};

/// Runs many calls with bounded concurrency and one rate limit. A 429 holds back every request to that provider.
///
/// Calls are taken from their iterator only as there is room, so memory does not grow with their number.
#[derive(Clone, Debug)]
#[must_use]
pub struct Batch {
    concurrency: usize,
    interval: Duration,
    ordered: bool,
}

impl Default for Batch {
    fn default() -> Self {
        Self::new()
    }
}

impl Batch {
    /// Eight calls at a time, with no rate limit, and results in order.
    pub fn new() -> Self {
        Self { concurrency: 8, interval: Duration::ZERO, ordered: true }
    }

    /// How many calls run at once; at least one does.
    pub fn concurrency(mut self, calls: usize) -> Self {
        self.concurrency = calls.max(1);
        self
    }

    /// Spaces requests evenly, re-asks and retries included; at least one a minute is sent.
    pub fn per_minute(mut self, requests: u32) -> Self {
        self.interval = Duration::from_secs(60) / requests.max(1);
        self
    }

    /// Whether results come in the calls' order, or as they finish. In order, one slow call holds up the rest.
    pub fn ordered(mut self, ordered: bool) -> Self {
        self.ordered = ordered;
        self
    }

    /// Yields each call's position and result.
    pub fn run<T, I>(self, calls: I) -> impl Stream<Item = (usize, Result<Outcome<T>, Error>)> + Unpin
    where
        T: LlmOutput + Send,
        I: IntoIterator<Item = Extract<T>>,
    {
        self.run_keyed(calls.into_iter().enumerate())
    }

    /// Yields each call's key and result.
    pub fn run_keyed<K, T, I>(self, calls: I) -> impl Stream<Item = (K, Result<Outcome<T>, Error>)> + Unpin
    where
        T: LlmOutput + Send,
        I: IntoIterator<Item = (K, Extract<T>)>,
    {
        let pace =
            Arc::new(Pace { interval: self.interval, next: Instant::now().into(), holds: Mutex::default() });
        let runs = stream::iter(calls).map(move |(key, mut call)| {
            call.job.pace = Some(pace.clone());
            let panicked = |_| {
                Err(Failure::new(ErrorKind::CheckFailed, "a rule, check or hook of this call panicked")
                    .into())
            };
            async move { (key, AssertUnwindSafe(call.run()).catch_unwind().await.unwrap_or_else(panicked)) }
        });
        if self.ordered {
            runs.buffered(self.concurrency).left_stream()
        } else {
            runs.buffer_unordered(self.concurrency).right_stream()
        }
    }
}

/// Requests that share a provider's rate limit. Two servers on one host differ only in their place in the line-up.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Lane {
    pub(super) provider: String,
    pub(super) server: Option<String>,
    pub(super) fallbacks: usize,
}

/// When a batch may send its next request.
pub(super) struct Pace {
    interval: Duration,
    /// The time of the next request. The lock serves requests in the order that they came.
    next: tokio::sync::Mutex<Instant>,
    /// Until when each lane that met a rate limit is held.
    holds: Mutex<HashMap<Lane, Instant>>,
}

impl Pace {
    pub(super) async fn wait(&self, lane: Lane) {
        loop {
            while let Some(until) = self.held_until(&lane) {
                sleep_until(until).await;
            }
            let mut next = self.next.lock().await;
            if *next > Instant::now() {
                sleep_until(*next).await;
            }
            // A hold may have begun meanwhile, and other lanes must not wait behind it.
            if self.held_until(&lane).is_none() {
                *next = Instant::now() + self.interval;
                return;
            }
        }
    }

    fn held_until(&self, lane: &Lane) -> Option<Instant> {
        let holds = self.holds.lock().unwrap_or_else(PoisonError::into_inner);
        holds.get(lane).copied().filter(|until| *until > Instant::now())
    }

    pub(super) fn hold(&self, lane: Lane, delay: Duration) {
        let Some(until) = Instant::now().checked_add(delay) else { return };
        let mut holds = self.holds.lock().unwrap_or_else(PoisonError::into_inner);
        let held = holds.entry(lane).or_insert(until);
        *held = until.max(*held);
    }
}
