//! Many live calls at once, under shared limits. A provider's batch service is in `provider_batch`.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt, stream};

use super::Extract;
use crate::model::{ErrorKind, Failure};
use crate::run::admission::BatchLimits;
use crate::{Error, LlmOutput, Outcome};

/// Runs many calls with bounded concurrency and one rate limit. A 429 holds back every request to
/// that provider.
///
/// Calls are taken from their iterator only as others finish, so memory does not grow with their
/// number.
///
/// ```
/// use futures_util::StreamExt;
/// use structout_runtime::{Batch, testing::Scripted};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// let client = Scripted::texts([r#"{"value": 2}"#, r#"{"value": 3}"#]).client();
/// let calls = ["a bicycle", "a tricycle"]
///     .map(|thing| client.extract::<u8>(thing).instructions("Count wheels."));
/// let mut results = Batch::new().concurrency(1).run(calls);
/// while let Some((position, result)) = results.next().await {
///     assert_eq!(result?.value, [2, 3][position]);
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias("parallel", "concurrent", "bulk"))]
pub struct Batch {
    concurrency: usize,
    /// The time between two requests. Zero means that there is no rate limit.
    interval: Duration,
    ordered: bool,
    max_cost: Option<f64>,
    /// What counts toward `max_cost` from before an interruption.
    spent: f64,
    /// The kinds of error after which no more calls are taken.
    stops_on: Vec<ErrorKind>,
}

impl Default for Batch {
    fn default() -> Self {
        Self::new()
    }
}

impl Batch {
    /// Returns a batch that runs eight calls at a time, with no rate limit, and yields results in
    /// order.
    pub fn new() -> Self {
        Self {
            concurrency: 8,
            interval: Duration::ZERO,
            ordered: true,
            max_cost: None,
            spent: 0.0,
            stops_on: Vec::new(),
        }
    }

    /// Sets how many calls run at once; at least one does.
    pub fn concurrency(mut self, calls: usize) -> Self {
        self.concurrency = calls.max(1);
        self
    }

    /// Spaces requests evenly, re-asks and retries included; at least one a minute is sent.
    #[doc(alias("rate_limit", "rpm"))]
    pub fn per_minute(mut self, requests: u32) -> Self {
        self.interval = Duration::from_secs(60) / requests.max(1);
        self
    }

    /// Yields results in the calls' order if true, and as they finish if false. In order, one slow
    /// call holds up the rest.
    pub fn ordered(mut self, ordered: bool) -> Self {
        self.ordered = ordered;
        self
    }

    /// No request is sent once all the calls together have cost this much, at their clients'
    /// [prices](crate::Client::prices). The first call that is refused ends as `Budget`, and
    /// [stops](Batch::stop_on) the batch. The requests under way can take it past the amount.
    pub fn max_cost(mut self, amount: f64) -> Self {
        self.max_cost = Some(amount);
        self
    }

    /// Counts an `amount` that was spent before an interruption toward [`Batch::max_cost`].
    #[doc(hidden)]
    pub fn having_spent(mut self, amount: f64) -> Self {
        self.spent = amount;
        self
    }

    /// Takes no more calls once one has failed with one of these kinds, such as `Quota` and `Auth`.
    /// The calls that the batch has already taken finish, and then the results end.
    pub fn stop_on(mut self, kinds: impl IntoIterator<Item = ErrorKind>) -> Self {
        self.stops_on.extend(kinds);
        self
    }

    /// Yields each call's position and result.
    pub fn run<T, I>(
        self,
        calls: I,
    ) -> impl Stream<Item = (usize, Result<Outcome<T>, Error>)> + Unpin
    where
        T: LlmOutput + Send,
        I: IntoIterator<Item = Extract<T>>,
    {
        self.run_keyed(calls.into_iter().enumerate())
    }

    /// Yields each call's key and result.
    pub fn run_keyed<K, T, I>(
        self,
        calls: I,
    ) -> impl Stream<Item = (K, Result<Outcome<T>, Error>)> + Unpin
    where
        T: LlmOutput + Send,
        I: IntoIterator<Item = (K, Extract<T>)>,
    {
        self.run_stream(stream::iter(calls))
    }

    /// Yields the key and result of each call that comes from a stream, such as a queue's or a
    /// database's.
    pub fn run_stream<K, T, S>(
        self,
        calls: S,
    ) -> impl Stream<Item = (K, Result<Outcome<T>, Error>)> + Unpin
    where
        T: LlmOutput + Send,
        S: Stream<Item = (K, Extract<T>)>,
    {
        let shared = Arc::new(Shared {
            limits: BatchLimits::new(self.interval, self.max_cost, self.spent),
            stops_on: self.stops_on,
            has_stopped: AtomicBool::new(false),
        });

        let mut calls = Box::pin(calls);
        let runs = stream::poll_fn(move |context| {
            // The stop is checked before the next call is taken, since a call that is taken has to
            // be run.
            if shared.has_stopped.load(Relaxed) {
                return Poll::Ready(None);
            }
            calls
                .poll_next_unpin(context)
                .map(|next| next.map(|(key, call)| shared.clone().run(key, call)))
        });

        if self.ordered {
            runs.buffered(self.concurrency).left_stream()
        } else {
            runs.buffer_unordered(self.concurrency).right_stream()
        }
    }
}

/// What the calls of a running batch have in common.
struct Shared {
    limits: BatchLimits,
    stops_on: Vec<ErrorKind>,
    has_stopped: AtomicBool,
}

impl Shared {
    fn is_stopped_by(&self, kind: ErrorKind) -> bool {
        self.stops_on.contains(&kind)
            || (kind == ErrorKind::Budget && self.limits.has_reached_max_cost())
    }

    /// Runs one call under the batch's limits, and stops the batch if its error calls for that.
    async fn run<K, T: LlmOutput + Send>(
        self: Arc<Self>,
        key: K,
        mut call: Extract<T>,
    ) -> (K, Result<Outcome<T>, Error>) {
        call.job.batch_limits = Some(self.limits.clone());
        // A run catches most panics itself. Any other must not end the batch's other calls.
        let panicked = |_| Err(Failure::new(ErrorKind::CheckFailed, "this call panicked").into());
        let result = AssertUnwindSafe(call.run())
            .catch_unwind()
            .await
            .unwrap_or_else(panicked);

        if let Err(error) = &result
            && self.is_stopped_by(error.kind())
        {
            self.has_stopped.store(true, Relaxed);
        }
        (key, result)
    }
}
