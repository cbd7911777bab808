//! One provider's requests and tokens a minute, over all of a client's calls.
//!
//! Each request books the next free stretch of time, as long as its share of the minute. Nothing is locked while it
//! waits, so a call that is not being polled holds up no other.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::model::{ErrorKind, Failure, Reply, Request};

const MINUTE: Duration = Duration::from_secs(60);
/// A server's count of tokens can be anything.
const LONGEST_STRETCH: Duration = Duration::from_secs(3600);

/// By provider.
pub(crate) type Limiters = Arc<BTreeMap<String, Arc<Limiter>>>;

#[derive(Clone, Copy, Default)]
pub(crate) struct PerMinute {
    pub(crate) requests: Option<u32>,
    pub(crate) tokens: Option<u64>,
}

pub(crate) struct Limiter {
    pub(crate) limit: PerMinute,
    state: Mutex<State>,
}

struct State {
    /// When the last booking ends.
    free: Instant,
    /// The best guess at the next reply's tokens.
    last_output: u64,
}

/// A booking that is given back if its call is dropped while it waits.
struct Unused<'a>(&'a Limiter, Duration);

impl Drop for Unused<'_> {
    fn drop(&mut self) {
        self.0.state().change(self.1, Duration::ZERO);
    }
}

impl State {
    fn change(&mut self, booked: Duration, used: Duration) {
        self.free = (self.free + used).checked_sub(booked).unwrap_or(self.free);
    }
}

impl Limiter {
    pub(crate) fn new(limit: PerMinute) -> Self {
        Self { limit, state: Mutex::new(State { free: Instant::now(), last_output: 0 }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stretch(&self, tokens: u64) -> Duration {
        let of_requests = self.limit.requests.map_or(0.0, |most| 1.0 / f64::from(most.max(1)));
        let of_tokens = self.limit.tokens.map_or(0.0, |most| tokens as f64 / most.max(1) as f64);
        let seconds = of_requests.max(of_tokens) * MINUTE.as_secs_f64();
        Duration::from_secs_f64(seconds.min(LONGEST_STRETCH.as_secs_f64()))
    }

    fn book(&self, request: &Request, patience: Duration) -> Result<(Instant, Duration), Failure> {
        let input_tokens = request.rough_tokens();
        let mut state = self.state();
        let now = Instant::now();
        let start = state.free.max(now);
        let wait = start - now;
        if wait >= patience && !wait.is_zero() {
            let message =
                format!("the client's own rate limit has no room for {wait:.1?}, which is past the deadline");
            return Err(Failure { retry_after: Some(wait), ..Failure::new(ErrorKind::RateLimited, message) });
        }
        let stretch = self.stretch(input_tokens.saturating_add(state.last_output));
        state.free = start + stretch;
        Ok((start, stretch))
    }

    /// Waits for the request's turn, and gives the stretch that it has booked.
    pub(super) async fn admit(&self, request: &Request, patience: Duration) -> Result<Duration, Failure> {
        let (start, stretch) = self.book(request, patience)?;
        if start > Instant::now() {
            let mut unused = Unused(self, stretch);
            sleep_until(start).await;
            unused.1 = Duration::ZERO;
        }
        Ok(stretch)
    }

    /// Corrects a booking by what the provider has said.
    pub(super) fn settle(&self, booked: Duration, result: &Result<Reply, Failure>) {
        let mut state = self.state();
        match result {
            Ok(Reply { usage, .. }) if usage.total() > 0 => {
                state.last_output = usage.output_tokens;
                state.change(booked, self.stretch(usage.total()));
            }
            Err(Failure { kind: ErrorKind::RateLimited, retry_after: Some(delay), .. }) => {
                state.free = state.free.max(Instant::now() + MINUTE.min(*delay));
            }
            _ => {}
        }
    }
}
