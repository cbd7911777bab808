//! Finding a batch whose creation was not confirmed, because the reply was lost or the process
//! ended before it came.
//!
//! A part is a sub-batch: the local record of one batch at the provider. An unconfirmed part has no
//! id from the provider. If no batch is found after the grace period, its requests are queued
//! again.

use std::collections::HashSet;
use std::time::Duration;

use tokio::fs;

use super::ProviderBatch;
use super::ledger::OpenPart;
use super::remote::is_gone;
use super::results::LineReader;
use crate::model::{ErrorKind, Failure};
use crate::provider::{BatchService, RemoteBatch, result_line};

/// Says whether a candidate batch is the part that is being searched for.
enum Ownership {
    Ours(Box<RemoteBatch>),
    NotOurs,
    /// The batch has no results yet, so nothing can tell.
    StillRunning,
}

impl ProviderBatch {
    /// Returns the provider's id for a part, and searches for it if it was never confirmed.
    ///
    /// Returns `None` while the search is undecided, or once the part's requests are requeued.
    pub(super) async fn remote_id(
        &self,
        service: BatchService<'_>,
        part: &OpenPart,
    ) -> Result<Option<String>, Failure> {
        if part.remote_id.is_some() {
            return Ok(part.remote_id.clone());
        }

        // The clock is read before the provider's list. Otherwise a list from within the grace
        // period could be taken as proof that the batch does not exist.
        let is_overdue =
            Duration::from_millis(self.ledger.millis_searched(part.number).await?) >= self.grace;
        let found = if service.keeps_labels() {
            self.find_by_label(service, part, is_overdue).await?
        } else if is_overdue {
            // This search stores its candidates and lists no more, so it waits until the batch must
            // have appeared.
            self.find_by_results(service, part).await?
        } else {
            None
        };

        let Some(remote) = found else { return Ok(None) };
        self.ledger.record_remote(part.number, &remote).await?;
        Ok(Some(remote.id))
    }

    /// Finds the batch by the label that it was created with. A part that is not found is requeued
    /// if its grace period is over.
    async fn find_by_label(
        &self,
        service: BatchService<'_>,
        part: &OpenPart,
        is_overdue: bool,
    ) -> Result<Option<RemoteBatch>, Failure> {
        let label = self.ledger.label(part.number);
        let found = list_batches(service, 1, |remote| remote.label.as_ref() == Some(&label))
            .await?
            .pop();
        if found.is_none() && is_overdue {
            self.requeue_missing(service, part).await?;
        }
        Ok(found)
    }

    /// Returns true if the part was sent with the address and the key that `service` has now.
    async fn has_same_account(
        &self,
        service: BatchService<'_>,
        part: &OpenPart,
    ) -> Result<bool, Failure> {
        Ok(part.account == Some(self.account(service).await?))
    }

    /// Requeues a part that the provider does not list.
    ///
    /// Another account's list lacks the batch even if it was created. So with another key, the part
    /// is requeued only after a cancellation.
    async fn requeue_missing(
        &self,
        service: BatchService<'_>,
        part: &OpenPart,
    ) -> Result<(), Failure> {
        if self.has_same_account(service, part).await? || self.ledger.state().await?.is_cancelled {
            return self.ledger.requeue(part.number).await;
        }
        Err(Failure::config(format!(
            "a batch of {} requests may have been made with another key or address, and this key \
             does not find it; go on with the first key or, to send them again, cancel and retry",
            part.requests
        )))
    }

    /// Finds the batch at a provider that keeps no labels. Any unknown batch of the same size is a
    /// candidate, and only its results can tell.
    async fn find_by_results(
        &self,
        service: BatchService<'_>,
        part: &OpenPart,
    ) -> Result<Option<RemoteBatch>, Failure> {
        let known = self.ledger.remote_ids().await?;
        let candidates = match &part.candidates {
            Some(candidates) => candidates.clone(),
            None => {
                let same_size = list_batches(service, usize::MAX, |remote| {
                    remote.requests == part.requests
                })
                .await?;
                same_size.into_iter().map(|remote| remote.id).collect()
            }
        };

        let mut running = Vec::new();
        for id in candidates.into_iter().filter(|id| !known.contains(id)) {
            match self.examine(service, part, &id).await {
                Ok(Ownership::Ours(remote)) => return Ok(Some(*remote)),
                Ok(Ownership::StillRunning) => running.push(id),
                Ok(Ownership::NotOurs) => {}
                Err(failure) if is_gone(&failure) => {}
                Err(failure) => return Err(failure),
            }
        }

        if running.is_empty() {
            self.requeue_missing(service, part).await?;
        } else if self.has_same_account(service, part).await? {
            // Only this account's candidates are stored, since another's cannot include the part.
            self.ledger.set_candidates(part.number, &running).await?;
        }
        Ok(None)
    }

    /// Decides whether the batch `id` is the part, from the custom id of its first result.
    async fn examine(
        &self,
        service: BatchService<'_>,
        part: &OpenPart,
        id: &str,
    ) -> Result<Ownership, Failure> {
        let remote = service.get(id).await?;
        if remote.ending.is_none() {
            return Ok(Ownership::StillRunning);
        }
        if remote.outputs.is_empty() {
            return Ok(Ownership::NotOurs);
        }

        let path = self.download_file();
        let only_first = true;
        let first = async {
            service.download(&remote, &path, only_first).await?;
            LineReader::open(&path).await?.next().await
        };
        let first = first.await;
        // The file is removed even after a failure, since it may hold another application's
        // results.
        let _ = fs::remove_file(&path).await;
        let Some((custom_id, _)) = first?.and_then(|line| result_line(service.api(), &line)) else {
            let message = format!(
                "the results of the batch {id:?}, which may be ours, are unreadable; try again"
            );
            return Err(Failure::new(ErrorKind::Unavailable, message));
        };

        let outstanding = self
            .ledger
            .outstanding(&Vec::from_iter(self.ledger.run_number(&custom_id)))
            .await?;
        let is_ours = outstanding
            .get(&custom_id)
            .is_some_and(|request| request.part == Some(part.number));
        Ok(if is_ours {
            Ownership::Ours(Box::new(remote))
        } else {
            Ownership::NotOurs
        })
    }
}

/// Returns the account's batches that are wanted. It reads no further page once it has `limit`.
async fn list_batches(
    service: BatchService<'_>,
    limit: usize,
    is_wanted: impl Fn(&RemoteBatch) -> bool,
) -> Result<Vec<RemoteBatch>, Failure> {
    let mut found = Vec::new();
    let mut cursors = HashSet::new();
    let mut after = None;
    loop {
        let (page, next) = service.list(after.as_deref()).await?;
        found.extend(page.into_iter().filter(&is_wanted));
        // A cursor that comes twice would make the loop endless.
        after = next.filter(|next| cursors.insert(next.clone()));
        if after.is_none() || found.len() >= limit {
            return Ok(found);
        }
    }
}
