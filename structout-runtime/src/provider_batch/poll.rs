//! Polling the open parts, and fetching the results of those that have ended.
//!
//! A part is a sub-batch: one batch at the provider or, offline, one file of requests. It is open
//! until no more of its results are awaited, and then closed.

use tokio::fs;

use super::ProviderBatch;
use super::ledger::OpenPart;
use super::remote::{affects_all_requests, cancel_remote, is_gone, service};
use super::results::ImportSummary;
use crate::model::{ErrorKind, Failure};
use crate::provider::{BatchResult, BatchService, Ending, RemoteBatch};

/// A short fetch is a download with fewer answers than the provider counts. After this many, the
/// missing answers may be given up.
const MAX_SHORT_FETCHES: u64 = 3;

/// What was true of the whole batch when a poll began.
#[derive(Clone, Copy)]
struct PollContext {
    is_cancelled: bool,
    /// True if the part that is being polled was the only open one.
    is_only_part: bool,
}

impl ProviderBatch {
    /// Polls every open part and returns the first failure, which does not delay the other parts.
    pub(super) async fn poll(&self) -> Result<(), Failure> {
        let is_cancelled = self.ledger.state().await?.is_cancelled;

        let parts = self.ledger.open_parts().await?;
        let context = PollContext {
            is_cancelled,
            is_only_part: parts.len() == 1,
        };

        let mut result = Ok(());
        for part in parts {
            if part.is_file {
                result = result.and(self.poll_file(&part, is_cancelled).await);
            } else if !self.is_offline {
                result = result.and(self.poll_remote(&part, context).await);
            }
        }

        result.and(self.clean_up().await)
    }

    /// Closes an offline part if the batch was cancelled. If some of the part's results have been
    /// read, or its file was removed, it is closed too, and its other requests go into the next
    /// file. Otherwise it waits, which is an error for a batch that is online.
    async fn poll_file(&self, part: &OpenPart, is_cancelled: bool) -> Result<(), Failure> {
        let path = self.request_file(part.number);
        if is_cancelled {
            self.close(part, &BatchResult::cancelled()).await?;
        } else if part.outstanding < part.requests || !path.exists() {
            self.ledger.requeue(part.number).await?;
        } else if self.is_offline {
            return Ok(());
        } else {
            let advice =
                "this waits for its results; go on offline, or cancel the batch and retry it";
            return Err(Failure::config(format!("{}: {advice}", path.display())));
        }

        let _ = fs::remove_file(path).await;
        Ok(())
    }

    /// Polls a part that was sent to the provider, and handles one that the provider does not have.
    async fn poll_remote(&self, part: &OpenPart, context: PollContext) -> Result<(), Failure> {
        let model = self.model(&part.model)?;
        let service = service(&*model)?;
        let Some(id) = self.remote_id(service, part).await? else {
            return Ok(());
        };

        match self.update_from_remote(service, part, &id, context).await {
            Err(failure) if is_gone(&failure) && context.is_cancelled => {
                self.close(part, &BatchResult::cancelled()).await
            }
            // To another account's key the batch would seem gone too, and sending it again would
            // pay twice.
            Err(mut failure) if is_gone(&failure) => {
                failure.message = format!(
                    "the provider does not have the batch {id:?} or its results; check the key and \
                     the base URL or, if it has been deleted, cancel and retry"
                );
                Err(failure)
            }
            updated => updated,
        }
    }

    /// Records the state of the provider's batch `id`, and closes the part if that has ended.
    async fn update_from_remote(
        &self,
        service: BatchService<'_>,
        part: &OpenPart,
        id: &str,
        context: PollContext,
    ) -> Result<(), Failure> {
        let remote = service.get(id).await?;
        self.ledger.record_remote(part.number, &remote).await?;

        match &remote.ending {
            Some(ending) => self.on_ended(service, part, &remote, ending, context).await,
            None if context.is_cancelled && !remote.is_ending() => cancel_remote(service, id).await,
            None => Ok(()),
        }
    }

    /// Requeues or closes a part, according to how its batch at the provider has ended.
    async fn on_ended(
        &self,
        service: BatchService<'_>,
        part: &OpenPart,
        remote: &RemoteBatch,
        ending: &Ending,
        context: PollContext,
    ) -> Result<(), Failure> {
        self.ledger
            .add_artifacts(part.number, &remote.artifacts)
            .await?;

        // `unanswered` is the result for each request that the provider gives none for.
        let unanswered = match ending {
            Ending::NoRoom(failure) => {
                return self
                    .on_queue_full(part, failure, context.is_only_part)
                    .await;
            }
            Ending::Failed(failure) if affects_all_requests(failure) && remote.succeeded == 0 => {
                self.ledger.requeue(part.number).await?;
                return Err(failure.clone());
            }
            Ending::Complete => BatchResult::missing(),
            Ending::Expired => BatchResult::expired(),
            Ending::Cancelled => BatchResult::cancelled(),
            Ending::Failed(failure) => BatchResult::Failed(failure.clone()),
        };

        // A batch that was cut short may count answers that it never gives, so with no outputs it
        // is closed and not treated as a short fetch.
        if remote.outputs.is_empty() && !matches!(ending, Ending::Complete) {
            return self.close(part, &unanswered).await;
        }

        self.fetch_and_close(service, part, remote, &unanswered, context)
            .await
    }

    /// Fetches a part's results and closes it, unless answers are missing or the credit ran out.
    async fn fetch_and_close(
        &self,
        service: BatchService<'_>,
        part: &OpenPart,
        remote: &RemoteBatch,
        unanswered: &BatchResult,
        context: PollContext,
    ) -> Result<(), Failure> {
        let summary = self.fetch(service, remote).await?;

        if summary.answers < remote.succeeded {
            return self
                .on_short_fetch(part, remote, summary.answers, context.is_cancelled)
                .await;
        }
        if let Some(failure) = summary.out_of_credit {
            self.ledger.requeue(part.number).await?;
            return Err(failure);
        }
        self.close(part, unanswered).await
    }

    /// Requeues a part that the provider had no capacity for. Fails if it was the only open part
    /// and had one request, since neither waiting nor a smaller part can help then.
    async fn on_queue_full(
        &self,
        part: &OpenPart,
        failure: &Failure,
        is_only_part: bool,
    ) -> Result<(), Failure> {
        let may_be_too_large = true;
        self.requeue_and_throttle(part.number, part.requests, may_be_too_large)
            .await?;
        if is_only_part && part.requests == 1 {
            return Err(failure.clone().permanent());
        }
        Ok(())
    }

    /// Downloads a batch's results, and stores them in the ledger.
    async fn fetch(
        &self,
        service: BatchService<'_>,
        remote: &RemoteBatch,
    ) -> Result<ImportSummary, Failure> {
        let path = self.download_file();
        let only_first = false;
        let fetched = async {
            service.download(remote, &path, only_first).await?;
            self.import_results(service.api(), &path).await
        };
        let fetched = fetched.await;
        let _ = fs::remove_file(&path).await;
        fetched
    }

    /// Handles a download that has fewer `answers` than the provider counts.
    ///
    /// The missing answers have been paid for, so they are fetched again and in the end reported as
    /// failures. Only `retry` sends their requests again.
    async fn on_short_fetch(
        &self,
        part: &OpenPart,
        remote: &RemoteBatch,
        answers: u64,
        is_cancelled: bool,
    ) -> Result<(), Failure> {
        self.ledger.keep_remote_results(part.number).await?;

        let lacking = |advice| {
            let message = format!(
                "the results of the batch {:?} lack answers that the provider counts; {advice}",
                remote.id
            );
            Failure::new(ErrorKind::Unavailable, message)
        };

        let short_fetches = self.ledger.count_short_fetch(part.number).await?;
        // A download with no answers at all is retried until the batch is cancelled.
        let may_give_up = answers > 0 || is_cancelled;
        if short_fetches < MAX_SHORT_FETCHES || !may_give_up {
            return Err(lacking("try again or, if that lasts, cancel and retry"));
        }

        let lost = lacking("a retry of the batch asks for this one again").permanent();
        let lost = BatchResult::Failed(lost);
        self.ledger
            .close(part.number, &lost, remote.succeeded - answers)
            .await
    }

    /// Closes a part, and delivers `unanswered` to each of its requests that has no result.
    async fn close(&self, part: &OpenPart, unanswered: &BatchResult) -> Result<(), Failure> {
        self.ledger.close(part.number, unanswered, 0).await
    }
}
