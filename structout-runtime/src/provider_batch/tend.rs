//! Following the open parts: asking how they are, cancelling them, and fetching those that have ended.

use tokio::fs;

use super::ledger::OpenPart;
use super::{ProviderBatch, service};
use crate::Error;
use crate::model::{ErrorKind, Failure};
use crate::provider::{Delivery, Ending, Remote, Service};

pub(super) fn is_gone(failure: &Failure) -> bool {
    matches!(failure.status, Some(404 | 410))
}

/// A batch that is ending by itself refuses to be cancelled.
async fn stop(service: Service<'_>, id: &str) -> Result<(), Failure> {
    let Err(failure) = service.cancel(id).await else { return Ok(()) };
    match service.get(id).await {
        Ok(remote) if remote.is_ending() => Ok(()),
        Err(failure) if is_gone(&failure) => Ok(()),
        _ => Err(failure),
    }
}

impl ProviderBatch {
    /// Asks the provider to stop, and sends nothing more until [`ProviderBatch::retry`]. Later rounds still give the
    /// answers that were finished. The other calls end as `Cancelled`. Another process may be running the batch.
    ///
    /// # Errors
    /// The provider's. Each later round tries again.
    pub async fn cancel(&self) -> Result<(), Error> {
        self.ledger.cancel().await?;
        // Without it, a part that has no id is left to the process that has it.
        let lock = self.lock().ok();
        let mut stopped = Ok(());
        for part in self.ledger.open_parts().await? {
            if !part.is_file && !self.is_offline && (part.remote_id.is_some() || lock.is_some()) {
                stopped = stopped.and(self.stop_part(&part).await);
            }
        }
        Ok(stopped?)
    }

    async fn stop_part(&self, part: &OpenPart) -> Result<(), Failure> {
        let model = self.client.named(&part.model)?;
        let service = service(&*model)?;
        match self.remote_id(service, part).await? {
            Some(id) => stop(service, &id).await,
            None => Ok(()),
        }
    }

    /// One part's failure does not hold up the others.
    pub(super) async fn tend(&self) -> Result<(), Failure> {
        let is_cancelled = self.ledger.head().await?.is_cancelled;
        let mut tended = Ok(());
        for part in self.ledger.open_parts().await? {
            if part.is_file {
                tended = tended.and(self.tend_file(&part, is_cancelled).await);
            } else if !self.is_offline {
                tended = tended.and(self.tend_remote(&part, is_cancelled).await);
            }
        }
        tended
    }

    /// Once a file has had some of its results, the rest of its requests go into the next.
    async fn tend_file(&self, part: &OpenPart, is_cancelled: bool) -> Result<(), Failure> {
        let path = self.request_file(part.number);
        if is_cancelled {
            self.close(part, &Delivery::cancelled()).await?;
        } else if part.outstanding < part.requests {
            self.ledger.requeue(part.number).await?;
        } else if self.is_offline {
            return Ok(());
        } else {
            let advice = "this waits for its results; go on offline, or cancel the batch and retry it";
            return Err(Failure::config(format!("{}: {advice}", path.display())));
        }
        let _ = fs::remove_file(path).await;
        Ok(())
    }

    async fn tend_remote(&self, part: &OpenPart, is_cancelled: bool) -> Result<(), Failure> {
        let model = self.client.named(&part.model)?;
        let service = service(&*model)?;
        let Some(id) = self.remote_id(service, part).await? else { return Ok(()) };
        match self.follow(service, part, &id, is_cancelled).await {
            Err(failure) if is_gone(&failure) && is_cancelled => {
                self.close(part, &Delivery::cancelled()).await
            }
            // With another account's key it would be gone too, and sending it again would pay twice.
            Err(failure) if is_gone(&failure) => Err(Failure {
                message: format!(
                    "the provider does not have the batch {id:?} or its results; check the key and the base URL or, if it \
                     has been deleted, cancel and retry"
                ),
                ..failure
            }),
            followed => followed,
        }
    }

    async fn follow(
        &self,
        service: Service<'_>,
        part: &OpenPart,
        id: &str,
        is_cancelled: bool,
    ) -> Result<(), Failure> {
        let remote = service.get(id).await?;
        self.ledger.describe(part.number, &remote).await?;
        let unanswered = match &remote.ending {
            None if is_cancelled && !remote.is_ending() => return stop(service, id).await,
            None => return Ok(()),
            Some(Ending::NoRoom(failure)) => {
                let is_hopeless = !self.make_room(part.number, part.requests).await? && part.requests == 1;
                return if is_hopeless {
                    Err(Failure { retryable: false, ..failure.clone() })
                } else {
                    Ok(())
                };
            }
            Some(Ending::Complete) => Delivery::missing(),
            Some(Ending::Expired) => Delivery::expired(),
            Some(Ending::Cancelled) => Delivery::cancelled(),
            Some(Ending::Failed(failure)) => Delivery::Failed(failure.clone()),
        };
        let is_whole = self.fetch(service, &remote).await?;
        if !is_whole && !is_cancelled {
            let message = format!(
                "the results of the batch {id:?} came cut short or unreadable; try again or, if they stay so, cancel and retry"
            );
            return Err(Failure::new(ErrorKind::Unavailable, message));
        }
        self.close(part, &unanswered).await
    }

    /// Stores the results, and says whether the requests that have none can be taken as missing.
    async fn fetch(&self, service: Service<'_>, remote: &Remote) -> Result<bool, Failure> {
        let path = self.download_file();
        let fetched = async {
            service.download(remote, &path, false).await?;
            self.take_in(service.api(), &path).await
        };
        let fetched = fetched.await;
        let _ = fs::remove_file(&path).await;
        let tally = fetched?;
        let is_cut = tally.ends_unreadable && tally.ours + tally.unreadable < remote.succeeded;
        Ok(!is_cut && (tally.ours > 0 || remote.succeeded == 0))
    }

    async fn close(&self, part: &OpenPart, unanswered: &Delivery) -> Result<(), Failure> {
        self.ledger.close(part.number, serde_json::to_string(unanswered).unwrap_or_default()).await
    }
}
