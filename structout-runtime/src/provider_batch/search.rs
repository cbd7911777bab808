//! Finding a batch whose creation was not confirmed: the reply was lost, or the process ended before it came.

use std::collections::HashSet;
use std::time::Duration;

use tokio::fs;

use super::ProviderBatch;
use super::ledger::OpenPart;
use super::remote::is_gone;
use super::results::Lines;
use crate::model::Failure;
use crate::provider::{Remote, Service, result_line};

enum Verdict {
    Ours(Box<Remote>),
    NotOurs,
    StillRunning,
}

impl ProviderBatch {
    /// `None` while it is in doubt, or once its requests are back in the queue.
    pub(super) async fn remote_id(
        &self,
        service: Service<'_>,
        part: &OpenPart,
    ) -> Result<Option<String>, Failure> {
        if part.remote_id.is_some() {
            return Ok(part.remote_id.clone());
        }
        // This comes first, so that a list which lacks the batch is from after the grace.
        let is_overdue =
            Duration::from_millis(self.ledger.time_sought(part.number).await?) >= self.grace;
        let found = if service.keeps_labels() {
            self.find_by_label(service, part, is_overdue).await?
        } else if is_overdue {
            self.find_by_results(service, part).await?
        } else {
            None
        };
        let Some(remote) = found else { return Ok(None) };
        self.ledger.describe(part.number, &remote).await?;
        Ok(Some(remote.id))
    }

    async fn find_by_label(
        &self,
        service: Service<'_>,
        part: &OpenPart,
        is_overdue: bool,
    ) -> Result<Option<Remote>, Failure> {
        let label = self.ledger.label(part.number);
        let found = listed(service, 1, |remote| remote.label.as_ref() == Some(&label))
            .await?
            .pop();
        if found.is_none() && is_overdue {
            self.requeue_missing(service, part).await?;
        }
        Ok(found)
    }

    async fn has_same_account(
        &self,
        service: Service<'_>,
        part: &OpenPart,
    ) -> Result<bool, Failure> {
        Ok(part.account == Some(self.account(service).await?))
    }

    /// Another account's list lacks the batch even if it was made, so then only a cancellation gives it up.
    async fn requeue_missing(&self, service: Service<'_>, part: &OpenPart) -> Result<(), Failure> {
        if self.has_same_account(service, part).await? || self.ledger.head().await?.is_cancelled {
            return self.ledger.requeue(part.number).await;
        }
        Err(Failure::config(format!(
            "a batch of {} requests may have been made with another key or address, and this key does not find it; go \
             on with the first key or, to send them again, cancel and retry",
            part.requests
        )))
    }

    /// Any unknown batch of the same size may be it, and only its results can tell.
    async fn find_by_results(
        &self,
        service: Service<'_>,
        part: &OpenPart,
    ) -> Result<Option<Remote>, Failure> {
        let known = self.ledger.remote_ids().await?;
        let suspects = match &part.suspects {
            Some(suspects) => suspects.clone(),
            None => {
                let alike = listed(service, usize::MAX, |remote| {
                    remote.requests == part.requests
                })
                .await?;
                alike.into_iter().map(|remote| remote.id).collect()
            }
        };
        let mut running = Vec::new();
        for id in suspects.into_iter().filter(|id| !known.contains(id)) {
            match self.examine(service, part, &id).await {
                Ok(Verdict::Ours(remote)) => return Ok(Some(*remote)),
                Ok(Verdict::StillRunning) => running.push(id),
                Ok(Verdict::NotOurs) => {}
                Err(failure) if is_gone(&failure) => {}
                Err(failure) => return Err(failure),
            }
        }
        if running.is_empty() {
            self.requeue_missing(service, part).await?;
        } else if self.has_same_account(service, part).await? {
            self.ledger.set_suspects(part.number, &running).await?;
        }
        Ok(None)
    }

    async fn examine(
        &self,
        service: Service<'_>,
        part: &OpenPart,
        id: &str,
    ) -> Result<Verdict, Failure> {
        let remote = service.get(id).await?;
        if remote.ending.is_none() {
            return Ok(Verdict::StillRunning);
        }
        if remote.outputs.is_empty() {
            return Ok(Verdict::NotOurs);
        }
        let path = self.download_file();
        let first = async {
            service.download(&remote, &path, true).await?;
            Lines::open(&path).await?.next().await
        };
        let first = first.await;
        // It may hold another application's results.
        let _ = fs::remove_file(&path).await;
        let Some((custom_id, _)) = first?.and_then(|line| result_line(service.api(), &line)) else {
            let message = format!(
                "the results of the batch {id:?}, which may be ours, are unreadable; try again"
            );
            return Err(Failure::new(crate::ErrorKind::Unavailable, message));
        };
        let outstanding = self
            .ledger
            .outstanding(&Vec::from_iter(self.ledger.number_in(&custom_id)))
            .await?;
        let is_ours = outstanding
            .get(&custom_id)
            .is_some_and(|request| request.part == Some(part.number));
        Ok(if is_ours {
            Verdict::Ours(Box::new(remote))
        } else {
            Verdict::NotOurs
        })
    }
}

/// Up to `most` of the account's batches that are `wanted`.
async fn listed(
    service: Service<'_>,
    most: usize,
    wanted: impl Fn(&Remote) -> bool,
) -> Result<Vec<Remote>, Failure> {
    let mut found = Vec::new();
    let mut cursors = HashSet::new();
    let mut after = None;
    loop {
        let (page, next) = service.list(after.as_deref()).await?;
        found.extend(page.into_iter().filter(&wanted));
        after = next.filter(|next| cursors.insert(next.clone()));
        if after.is_none() || found.len() >= most {
            return Ok(found);
        }
    }
}
