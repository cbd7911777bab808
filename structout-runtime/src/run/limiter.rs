//! One provider's requests and tokens a minute, over all of a client's calls.
//!
//! Each request closes a gate for its share of the minute. One that finds a queue sleeps until those before it should be
//! through, and then tries the gate. Nothing is locked meanwhile, so a call that is not being polled blocks no other.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::model::{ErrorKind, Failure, Reply, Request};

const MINUTE: Duration = Duration::from_secs(60);
/// A server's count of tokens can be anything.
const LONGEST_STRETCH: Duration = Duration::from_secs(3600);

/// A timer fires up to this late, which must not add up over many requests.
const LATENESS: Duration = Duration::from_millis(2);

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
    opens: Instant,
    /// The stretches of the requests that are waiting.
    queued: Duration,
    /// The best guess at the next reply's tokens.
    last_output: u64,
}

/// A request's stretch, for as long as it waits.
struct Queued<'a>(&'a Limiter, Duration);

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.state().queued -= self.1;
    }
}

impl Limiter {
    pub(crate) fn new(limit: PerMinute) -> Self {
        Self {
            limit,
            state: Mutex::new(State {
                opens: Instant::now(),
                queued: Duration::ZERO,
                last_output: 0,
            }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stretch(&self, tokens: u64) -> Duration {
        let of_requests = self
            .limit
            .requests
            .map_or(0.0, |most| 1.0 / f64::from(most.max(1)));
        let of_tokens = self
            .limit
            .tokens
            .map_or(0.0, |most| tokens as f64 / most.max(1) as f64);
        let seconds = of_requests.max(of_tokens) * MINUTE.as_secs_f64();
        Duration::from_secs_f64(seconds.min(LONGEST_STRETCH.as_secs_f64()))
    }

    /// Joins the queue, and says when the request's turn should come.
    fn enqueue(&self, input_tokens: u64) -> (Queued<'_>, Instant) {
        let mut state = self.state();
        let turn = state.opens.max(Instant::now()) + state.queued;
        let stretch = self.stretch(input_tokens.saturating_add(state.last_output));
        state.queued += stretch;
        (Queued(self, stretch), turn)
    }

    /// Closes the gate behind a request, or says when it opens.
    fn pass(&self, stretch: Duration) -> Result<(), Instant> {
        let mut state = self.state();
        let now = Instant::now();
        if now < state.opens {
            return Err(state.opens);
        }
        state.opens = if now - state.opens <= LATENESS {
            state.opens
        } else {
            now
        } + stretch;
        Ok(())
    }

    /// Waits for the request's turn, and gives the stretch that it has taken.
    pub(super) async fn admit(
        &self,
        request: &Request,
        patience: Duration,
    ) -> Result<Duration, Failure> {
        let came = Instant::now();
        let (queued, mut turn) = self.enqueue(request.rough_tokens());
        loop {
            let wait = turn.saturating_duration_since(Instant::now());
            if !wait.is_zero() {
                if turn - came >= patience {
                    let message = format!(
                        "the client's own rate limit has no room for {wait:.1?}, which is past the deadline"
                    );
                    return Err(
                        Failure::new(ErrorKind::RateLimited, message).with_retry_after(Some(wait))
                    );
                }
                sleep_until(turn).await;
            }
            match self.pass(queued.1) {
                Ok(()) => return Ok(queued.1),
                Err(opens) => turn = opens,
            }
        }
    }

    /// Corrects a request's stretch by what the provider has said.
    pub(super) fn settle(&self, taken: Duration, result: &Result<Reply, Failure>) {
        let mut state = self.state();
        match result {
            Ok(Reply { usage, .. }) if usage.total() > 0 => {
                state.last_output = usage.output_tokens;
                state.opens = (state.opens + self.stretch(usage.total()))
                    .checked_sub(taken)
                    .unwrap_or(state.opens);
            }
            Err(Failure {
                kind: ErrorKind::RateLimited,
                retry_after: Some(delay),
                ..
            }) => {
                state.opens = state.opens.max(Instant::now() + MINUTE.min(*delay));
            }
            _ => {}
        }
    }
}
