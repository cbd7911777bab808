//! The order of the work. A round fetches the parts that have ended, passes over the calls, and
//! sends the queue. `run` then waits for the provider and starts another round.
//!
//! A part is a sub-batch: one batch at the provider or, offline, one file of requests. In a pass,
//! each call runs as far as its stored results allow, and queues its next requests.

use std::fmt::Display;
use std::pin::Pin;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use super::ledger::{MAX_PAGE_BYTES, MAX_PAGE_ROWS};
use super::lock::FolderLock;
use super::pass::{Pass, Revisit};
use super::remote::affects_all_requests;
use super::{Ended, ProviderBatch};
use crate::model::Failure;
use crate::{Error, Extract, LlmOutput};

/// The number of failed sends, or of failed polls, in a row that ends the wait for the provider.
/// That wait can last a day, so it has to outlive a few transient errors.
const MAX_CONSECUTIVE_FAILURES: u32 = 10;

/// The state behind the stream of results, for one round or for as many as the calls need.
pub(super) struct Rounds<S, F> {
    batch: ProviderBatch,
    /// The calls that the current pass has yet to take.
    calls: Pin<Box<S>>,
    /// Gives the calls for a further round. It is `None` if there is only one round.
    make_calls: Option<F>,
    /// The calls that the first pass runs again, although they have ended.
    revisit: Revisit,
    stage: RoundStage,
    /// The folder's lock, which is held from the first round's start.
    _lock: Option<FolderLock>,
    /// A failure of the first poll, which is reported after the results that are already stored.
    /// `run` polls again, so it reports only a failure that affects all requests.
    poll_failure: Option<Failure>,
}

/// Where a round is.
enum RoundStage {
    Start,
    Passing(Box<Pass>),
    /// The pass is over, and `unfinished` of its calls have not ended.
    Sending {
        unfinished: u64,
    },
}

impl<S> Rounds<S, fn() -> S> {
    pub(super) fn once(batch: ProviderBatch, calls: S, revisit: Revisit) -> Self {
        Self::new(batch, calls, None, revisit)
    }
}

impl<S, F: FnMut() -> S> Rounds<S, F> {
    pub(super) fn until_done(batch: ProviderBatch, mut calls: F) -> Self {
        Self::new(batch, calls(), Some(calls), Revisit::All)
    }

    fn new(batch: ProviderBatch, calls: S, make_calls: Option<F>, revisit: Revisit) -> Self {
        Self {
            batch,
            calls: Box::pin(calls),
            make_calls,
            revisit,
            stage: RoundStage::Start,
            _lock: None,
            poll_failure: None,
        }
    }
}

impl<K, T, S, F> Rounds<S, F>
where
    K: Display,
    T: LlmOutput + Send,
    S: Stream<Item = (K, Extract<T>)>,
    F: FnMut() -> S,
{
    /// Returns the stream of the calls' results. Polling it runs the rounds.
    pub(super) fn results(self) -> impl Stream<Item = Result<Ended<K, T>, Error>> + Unpin {
        let pages = stream::try_unfold(self, |mut rounds| async move {
            let page = rounds.next_page().await?;
            Ok::<_, Error>(page.map(|page| (stream::iter(page.into_iter().map(Ok)), rounds)))
        });
        Box::pin(pages.try_flatten())
    }

    /// Returns the results of the next page of calls, or `None` after the last round.
    async fn next_page(&mut self) -> Result<Option<Vec<Ended<K, T>>>, Failure> {
        loop {
            match &mut self.stage {
                RoundStage::Start => self.start().await?,
                RoundStage::Passing(pass) => {
                    let (calls, is_last) = next_calls(&mut self.calls).await;
                    let ended = pass.step_page(calls).await?;
                    if is_last {
                        self.stage = RoundStage::Sending {
                            unfinished: pass.unfinished,
                        };
                    }
                    return Ok(Some(ended));
                }
                &mut RoundStage::Sending { unfinished } => {
                    let has_next_round = self.finish_round(unfinished).await?;
                    if !has_next_round {
                        return Ok(None);
                    }
                }
            }
        }
    }

    /// Ends a round by sending the queue. If there are to be more rounds, it then waits for the
    /// results, begins the next pass, and returns true.
    async fn finish_round(&mut self, unfinished: u64) -> Result<bool, Failure> {
        if let Some(failure) = self
            .poll_failure
            .take_if(|failure| affects_all_requests(failure))
        {
            return Err(failure);
        }

        let Some(make_calls) = &mut self.make_calls else {
            let sent = self.batch.send().await;
            if let Some(failure) = self.poll_failure.take() {
                return Err(failure);
            }
            sent?;
            return Ok(false);
        };
        if unfinished == 0 {
            return Ok(false);
        }

        self.batch.send_and_wait().await?;
        self.calls = Box::pin(make_calls());
        // The calls that have ended were yielded by an earlier pass, so they are not run again.
        self.stage = RoundStage::Passing(Box::new(Pass::begin(&self.batch, Revisit::None).await?));
        Ok(true)
    }

    /// Locks the folder, fetches the parts that have ended, and begins the first pass.
    async fn start(&mut self) -> Result<(), Failure> {
        if self.make_calls.is_some() && self.batch.is_offline {
            return Err(Failure::config(
                "an offline batch has no provider to wait for; use `collect`",
            ));
        }

        self._lock = Some(FolderLock::acquire(&self.batch.folder)?);
        self.poll_failure = self.batch.poll().await.err();
        self.stage = RoundStage::Passing(Box::new(Pass::begin(&self.batch, self.revisit).await?));
        Ok(())
    }
}

/// Returns the next page of calls, and true if the stream has ended.
async fn next_calls<K, T: LlmOutput + Send>(
    calls: &mut (impl Stream<Item = (K, Extract<T>)> + Unpin),
) -> (Vec<(K, Extract<T>)>, bool) {
    let mut page = Vec::new();
    let mut bytes = 0;
    while page.len() < MAX_PAGE_ROWS && bytes < MAX_PAGE_BYTES {
        let Some((key, call)) = calls.next().await else {
            return (page, true);
        };
        bytes = call.request_bytes().saturating_add(bytes);
        page.push((key, call));
    }
    (page, false)
}

/// Counts a failure, and returns it if it is permanent or there have been too many in a row.
fn tolerate(failure: Failure, consecutive: &mut u32) -> Result<(), Failure> {
    *consecutive += 1;
    if failure.retryable && *consecutive < MAX_CONSECUTIVE_FAILURES {
        Ok(())
    } else {
        Err(failure)
    }
}

impl ProviderBatch {
    /// Sends and polls until nothing is queued or with the provider.
    ///
    /// It waits for all parts, because a pass for each part that ends would take quadratic time.
    async fn send_and_wait(&self) -> Result<(), Failure> {
        let mut failed_sends = 0;
        let mut failed_polls = 0;
        loop {
            match self.send().await {
                Ok(true) => failed_sends = 0,
                Ok(false) => {}
                Err(failure) => tolerate(failure, &mut failed_sends)?,
            }

            tokio::time::sleep(self.poll_interval).await;
            match self.poll().await {
                Ok(()) => failed_polls = 0,
                Err(failure) => tolerate(failure, &mut failed_polls)?,
            }

            let state = self.ledger.state().await?;
            if state.running == 0 && (state.queued_model.is_none() || state.is_cancelled) {
                return Ok(());
            }
        }
    }
}
