//! A run that looks in a cache first, and leaves its answer there. A cache that fails costs a request, and never the run.

use std::sync::Arc;
use std::time::Duration;

use structout_core::decode::Reading;
use tokio::time::timeout;

use super::driver::guarded;
use super::machine::{Entry, Event};
use super::{Checks, Driver};
use crate::cache::{Cache, Flight};
use crate::model::{ErrorKind, Failure};
use crate::{LlmOutput, Quotes};

/// The longest wait for a database.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Recall {
    pub(crate) cache: Cache,
    /// How the input is cut, which the machine does not know.
    pub(crate) chunks: Option<serde_json::Value>,
}

impl Driver {
    pub(super) async fn recall<T: LlmOutput + Send>(
        &mut self,
        Recall { cache, chunks }: Recall,
        checks: &Checks<T>,
    ) -> Result<(T, Quotes), Failure> {
        let key = self.machine.cache_key(chunks);
        // A stream goes at its reader's pace, which no other call should have to wait for.
        let mut flight = self.means.feed.is_none().then(|| cache.join(&key));
        if let Some(entry) = self.look_up(&cache, &key, flight.as_mut()).await
            && let Some(answered) = self.check_again(&entry, checks).await?
        {
            if let Some(flight) = &flight {
                flight.share(&entry);
            }
            return Ok(answered);
        }
        let earlier_notes = self.machine.report().notes.len();
        let answered = self.answer(checks).await?;
        if !self.machine.is_degraded() {
            let entry = self.machine.entry(earlier_notes, &answered.1);
            self.keep(&cache, &key, &entry, flight).await;
        }
        Ok(answered)
    }

    async fn look_up(
        &mut self,
        cache: &Cache,
        key: &str,
        flight: Option<&mut Flight<'_>>,
    ) -> Option<Arc<str>> {
        // The other half is for a request of its own.
        if let Some(flight) = flight
            && let Ok(Some(entry)) = timeout(self.time_left() / 2, flight.wait()).await
        {
            return Some(entry);
        }
        self.try_to("read", cache.get(key)).await.flatten()
    }

    async fn keep(&mut self, cache: &Cache, key: &str, entry: &Entry, flight: Option<Flight<'_>>) {
        let entry = serde_json::to_string(entry).unwrap_or_default().into();
        if let Some(flight) = &flight {
            flight.share(&entry);
        }
        self.try_to("written", cache.put(key, entry)).await;
    }

    async fn try_to<R>(
        &mut self,
        be: &str,
        work: impl Future<Output = Result<R, Failure>>,
    ) -> Option<R> {
        let slow = |_| Err(Failure::new(ErrorKind::Timeout, "it took too long"));
        let patience = PATIENCE.min(self.machine.task().limits.deadline / 2);
        let result = timeout(patience, work).await.unwrap_or_else(slow);
        result
            .inspect_err(|failure| {
                self.machine
                    .note(&format!("the cache could not be {be}: {failure}"))
            })
            .ok()
    }

    /// `None` if the entry does not serve.
    async fn check_again<T: LlmOutput + Send>(
        &mut self,
        entry: &str,
        checks: &Checks<T>,
    ) -> Result<Option<(T, Quotes)>, Failure> {
        let Ok(entry) = serde_json::from_str::<Entry>(entry) else {
            self.machine
                .note("the cache's answer is damaged, so the model was asked");
            return Ok(None);
        };
        let sources = self.machine.sources_of(&entry);
        let turn = Self::turn(&self.machine, &self.means.tools, &sources, self.time_left());
        if !guarded(turn.authorizes(&entry.successful_calls()))
            .await
            .unwrap_or(false)
        {
            self.machine
                .note("the cache's answer rests on a lookup that is not allowed now, so the model was asked");
            return Ok(None);
        }

        // A check that cannot run would end the run after a request too.
        let judged = self.judge_merged(&entry.answer, &sources, checks).await;
        let decoded =
            judged.inspect_err(|failure| self.machine.advance(Event::Stopped(failure.clone())))?;
        let Ok((value, _)) = decoded.accepted() else {
            self.machine
                .note("the cache's answer does not pass the checks now, so the model was asked");
            return Ok(None);
        };
        let contract = self.machine.contract().clone();
        let quotes = Quotes::restored(&contract, sources, &entry.answer, &entry.places);
        self.machine.take_cached(entry);
        if let Some(feed) = &self.means.feed {
            feed.begin(&self.machine);
            // The report has no repairs, by which a stream would know to correct what it has shown.
            feed.answer(
                &Reading::reread(&contract, self.machine.answer()).to_reply(contract.wrapper),
            );
        }
        Ok(Some((value, quotes)))
    }
}
