//! Limits one provider's requests and tokens per minute, over all of a client's calls.
//!
//! Each request takes an interval, which is its share of the minute, and the next one may be sent
//! when that has passed. A request that finds a queue sleeps until those before it should be
//! through. Nothing is locked meanwhile, so a call that is not being polled blocks no other.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::model::{ErrorKind, Failure, Reply, Request};

const MINUTE: Duration = Duration::from_secs(60);
/// Bounds one request's interval, because a server's count of tokens can be anything.
const MAX_INTERVAL: Duration = Duration::from_secs(3600);
/// A timer fires up to this late, which must not add up over many requests.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// A client's rate limiters, by the provider's name.
pub(crate) type RateLimiters = Arc<BTreeMap<String, Arc<RateLimiter>>>;

/// The maximum numbers of requests and tokens to send in a minute.
#[derive(Clone, Copy, Default)]
pub(crate) struct PerMinute {
    pub(crate) requests: Option<u32>,
    pub(crate) tokens: Option<u64>,
}

/// Keeps a client's requests to one provider within a [`PerMinute`] limit.
pub(crate) struct RateLimiter {
    pub(crate) limit: PerMinute,
    state: Mutex<State>,
}

struct State {
    /// The earliest time for the next request.
    next: Instant,
    /// The sum of the intervals of the requests that are waiting.
    queued: Duration,
    /// The last reply's output tokens, which are the best guess at the next reply's.
    last_output_tokens: u64,
}

/// A request's place in the queue, which it gives up when it is sent or dropped.
struct QueueEntry<'a> {
    limiter: &'a RateLimiter,
    interval: Duration,
}

impl Drop for QueueEntry<'_> {
    fn drop(&mut self) {
        self.limiter.state().queued -= self.interval;
    }
}

impl RateLimiter {
    pub(crate) fn new(limit: PerMinute) -> Self {
        let state = State {
            next: Instant::now(),
            queued: Duration::ZERO,
            last_output_tokens: 0,
        };
        Self {
            limit,
            state: Mutex::new(state),
        }
    }

    /// Waits for the request's turn, and returns the interval that it has taken.
    pub(super) async fn acquire(
        &self,
        request: &Request,
        max_wait: Duration,
    ) -> Result<Duration, Failure> {
        let arrived = Instant::now();
        let (entry, mut turn) = self.enqueue(request.estimate_tokens());

        loop {
            let wait = turn.saturating_duration_since(Instant::now());
            if !wait.is_zero() {
                if turn - arrived >= max_wait {
                    let message = format!(
                        "the client's own rate limit has no room for {wait:.1?}, which is past \
                         the deadline"
                    );
                    return Err(
                        Failure::new(ErrorKind::RateLimited, message).with_retry_after(Some(wait))
                    );
                }
                sleep_until(turn).await;
            }

            match self.try_take(entry.interval) {
                Ok(()) => return Ok(entry.interval),
                Err(next) => turn = next,
            }
        }
    }

    /// Moves the next request's time once a request has ended. The interval that it had `taken`
    /// rested on a guess at its tokens, and a reply has the real count. A 429 that names a delay
    /// holds the next request back for that long, up to a minute.
    pub(super) fn correct(&self, taken: Duration, result: &Result<Reply, Failure>) {
        let mut state = self.state();
        match result {
            Ok(Reply { usage, .. }) if usage.total() > 0 => {
                state.last_output_tokens = usage.output_tokens;
                let actual = self.interval(usage.total());
                state.next = (state.next + actual)
                    .checked_sub(taken)
                    .unwrap_or(state.next);
            }
            Err(Failure {
                kind: ErrorKind::RateLimited,
                retry_after: Some(delay),
                ..
            }) => {
                state.next = state.next.max(Instant::now() + MINUTE.min(*delay));
            }
            _ => {}
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the share of the minute that a request of so many tokens takes.
    fn interval(&self, tokens: u64) -> Duration {
        let by_requests = self
            .limit
            .requests
            .map_or(0.0, |max| 1.0 / f64::from(max.max(1)));
        let by_tokens = self
            .limit
            .tokens
            .map_or(0.0, |max| tokens as f64 / max.max(1) as f64);
        let seconds = by_requests.max(by_tokens) * MINUTE.as_secs_f64();
        Duration::from_secs_f64(seconds.min(MAX_INTERVAL.as_secs_f64()))
    }

    /// Joins the queue, and returns when the request's turn should come.
    fn enqueue(&self, input_tokens: u64) -> (QueueEntry<'_>, Instant) {
        let mut state = self.state();
        let turn = state.next.max(Instant::now()) + state.queued;
        let interval = self.interval(input_tokens.saturating_add(state.last_output_tokens));
        state.queued += interval;
        (
            QueueEntry {
                limiter: self,
                interval,
            },
            turn,
        )
    }

    /// Takes the interval if a request may be sent now, and otherwise returns when one may.
    fn try_take(&self, interval: Duration) -> Result<(), Instant> {
        let mut state = self.state();
        let now = Instant::now();
        if now < state.next {
            return Err(state.next);
        }

        let start = if now - state.next <= TIMER_SLACK {
            state.next
        } else {
            now
        };
        state.next = start + interval;
        Ok(())
    }
}
