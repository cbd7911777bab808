use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt, stream};

use super::Extract;
use crate::client::Pace;
use crate::model::{ErrorKind, Failure};
use crate::{Error, LlmOutput, Outcome};

/// Runs many calls with bounded concurrency and one rate limit. A 429 holds back every request to that provider.
///
/// Calls are taken from their iterator only as there is room, so memory does not grow with their number.
///
/// ```
/// use futures_util::StreamExt;
/// use structout_runtime::{Batch, testing::Scripted};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// let client = Scripted::texts([r#"{"value": 2}"#, r#"{"value": 3}"#]).client();
/// let calls = ["a bicycle", "a tricycle"].map(|thing| client.extract::<u8>(thing).instructions("Count wheels."));
/// let mut results = Batch::new().concurrency(1).run(calls);
/// while let Some((position, result)) = results.next().await {
///     assert_eq!(result?.value, [2, 3][position]);
/// }
/// # Ok(())
/// # }
/// ```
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
        let pace = Pace::new(self.interval);
        let runs = stream::iter(calls).map(move |(key, mut call)| {
            call.job.pace = Some(pace.clone());
            let panicked = |_| {
                Err(Failure::new(ErrorKind::CheckFailed, "the model or an audit hook of this call panicked")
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
