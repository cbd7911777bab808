//! The order of the work: fetch what has ended, pass over the calls, send the queue, and perhaps wait and go round again.

use std::fmt::Display;
use std::fs::File;
use std::pin::Pin;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use super::ledger::{PAGE_BYTES, PAGE_ROWS};
use super::pass::{Pass, Revisit};
use super::remote::stops_all;
use super::{Ended, ProviderBatch};
use crate::model::Failure;
use crate::{Error, Extract, LlmOutput};

/// A wait of a day will meet passing faults. This many in a row end it.
const MOST_FAULTS: u32 = 10;

pub(super) struct Rounds<S, F> {
    batch: ProviderBatch,
    calls: Pin<Box<S>>,
    /// Gives the calls for a further round. `None` if there is only one.
    again: Option<F>,
    revisit: Revisit,
    stage: Stage,
    _lock: Option<File>,
    /// It is told after the results that are there already.
    fetch_failure: Option<Failure>,
}

enum Stage {
    Start,
    Passing(Box<Pass>),
    /// The pass has met this many calls that have not ended.
    Sending(u64),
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

    fn new(batch: ProviderBatch, calls: S, again: Option<F>, revisit: Revisit) -> Self {
        Self {
            batch,
            calls: Box::pin(calls),
            again,
            revisit,
            stage: Stage::Start,
            _lock: None,
            fetch_failure: None,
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
    pub(super) fn results(self) -> impl Stream<Item = Result<Ended<K, T>, Error>> + Unpin {
        let pages = stream::try_unfold(self, |mut rounds| async move {
            let page = rounds.next_page().await?;
            Ok::<_, Error>(page.map(|page| (stream::iter(page.into_iter().map(Ok)), rounds)))
        });
        Box::pin(pages.try_flatten())
    }

    async fn next_page(&mut self) -> Result<Option<Vec<Ended<K, T>>>, Failure> {
        loop {
            match &mut self.stage {
                Stage::Start => self.start().await?,
                Stage::Passing(pass) => {
                    let (calls, is_last) = next_calls(&mut self.calls).await;
                    let ended = pass.take(calls).await?;
                    if is_last {
                        self.stage = Stage::Sending(pass.unfinished);
                    }
                    return Ok(Some(ended));
                }
                Stage::Sending(unfinished) => {
                    if let Some(failure) = self.fetch_failure.take_if(|failure| stops_all(failure))
                    {
                        return Err(failure);
                    }
                    let Some(again) = &mut self.again else {
                        let sent = self.batch.send().await;
                        return self.fetch_failure.take().map_or(sent, Err).map(|_| None);
                    };
                    if *unfinished == 0 {
                        return Ok(None);
                    }
                    self.batch.wait().await?;
                    self.calls = Box::pin(again());
                    self.stage =
                        Stage::Passing(Box::new(Pass::begin(&self.batch, Revisit::None).await?));
                }
            }
        }
    }

    async fn start(&mut self) -> Result<(), Failure> {
        if self.again.is_some() && self.batch.is_offline {
            return Err(Failure::config(
                "an offline batch has no provider to wait for; use `collect`",
            ));
        }
        self._lock = Some(self.batch.lock()?);
        self.fetch_failure = self.batch.tend().await.err();
        self.stage = Stage::Passing(Box::new(Pass::begin(&self.batch, self.revisit).await?));
        Ok(())
    }
}

/// It also says whether they are the last.
async fn next_calls<K, T: LlmOutput + Send>(
    calls: &mut (impl Stream<Item = (K, Extract<T>)> + Unpin),
) -> (Vec<(K, Extract<T>)>, bool) {
    let mut page = Vec::new();
    let mut bytes = 0;
    while page.len() < PAGE_ROWS && bytes < PAGE_BYTES {
        let Some((key, call)) = calls.next().await else {
            return (page, true);
        };
        bytes = call.request_bytes().saturating_add(bytes);
        page.push((key, call));
    }
    (page, false)
}

fn bear(failure: Failure, in_a_row: &mut u32) -> Result<(), Failure> {
    *in_a_row += 1;
    if failure.retryable && *in_a_row < MOST_FAULTS {
        Ok(())
    } else {
        Err(failure)
    }
}

impl ProviderBatch {
    /// Until nothing is queued or with the provider. A pass for each part that ends would take quadratic time.
    async fn wait(&self) -> Result<(), Failure> {
        let mut failed_sends = 0;
        let mut failed_polls = 0;
        loop {
            match self.send().await {
                Ok(true) => failed_sends = 0,
                Ok(false) => {}
                Err(failure) => bear(failure, &mut failed_sends)?,
            }
            tokio::time::sleep(self.poll_interval).await;
            match self.tend().await {
                Ok(()) => failed_polls = 0,
                Err(failure) => bear(failure, &mut failed_polls)?,
            }
            let head = self.ledger.head().await?;
            if head.running == 0 && (head.queued_model.is_none() || head.is_cancelled) {
                return Ok(());
            }
        }
    }
}
