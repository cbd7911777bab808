//! Following the open parts: asking how they are, and fetching those that have ended.

use tokio::fs;

use super::ProviderBatch;
use super::ledger::OpenPart;
use super::remote::{is_gone, service, stop, stops_all};
use super::results::Tally;
use crate::model::{ErrorKind, Failure};
use crate::provider::{Delivery, Ending, Remote, Service};

/// How often a download is made that lacks some of the answers which the provider counts.
const SHORT_FETCHES: u64 = 3;

impl ProviderBatch {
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
        tended.and(self.clean_up().await)
    }

    /// Once a file has had some of its results or has been removed, the rest of its requests go into the next.
    async fn tend_file(&self, part: &OpenPart, is_cancelled: bool) -> Result<(), Failure> {
        let path = self.request_file(part.number);
        if is_cancelled {
            self.close(part, &Delivery::cancelled()).await?;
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

    async fn tend_remote(&self, part: &OpenPart, is_cancelled: bool) -> Result<(), Failure> {
        let model = self.model(&part.model)?;
        let service = service(&*model)?;
        let Some(id) = self.remote_id(service, part).await? else {
            return Ok(());
        };
        match self.follow(service, part, &id, is_cancelled).await {
            Err(failure) if is_gone(&failure) && is_cancelled => {
                self.close(part, &Delivery::cancelled()).await
            }
            // With another account's key it would be gone too, and sending it again would pay twice.
            Err(mut failure) if is_gone(&failure) => {
                failure.message = format!(
                    "the provider does not have the batch {id:?} or its results; check the key and the base URL or, if it \
                     has been deleted, cancel and retry"
                );
                Err(failure)
            }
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
        if remote.ending.is_some() {
            self.ledger
                .add_artifacts(part.number, &remote.artifacts)
                .await?;
        }
        let unanswered = match &remote.ending {
            None if is_cancelled && !remote.is_ending() => return stop(service, id).await,
            None => return Ok(()),
            Some(Ending::NoRoom(failure)) => {
                let is_hopeless =
                    !self.make_room(part.number, part.requests, true).await? && part.requests == 1;
                return if is_hopeless {
                    Err(failure.clone().permanent())
                } else {
                    Ok(())
                };
            }
            Some(Ending::Failed(failure)) if stops_all(failure) && remote.succeeded == 0 => {
                return self
                    .ledger
                    .requeue(part.number)
                    .await
                    .and(Err(failure.clone()));
            }
            Some(Ending::Complete) => Delivery::missing(),
            Some(Ending::Expired) => Delivery::expired(),
            Some(Ending::Cancelled) => Delivery::cancelled(),
            Some(Ending::Failed(failure)) => Delivery::Failed(failure.clone()),
        };
        // One that was cut short may count answers that it never gives.
        if remote.outputs.is_empty() && !matches!(remote.ending, Some(Ending::Complete)) {
            return self.close(part, &unanswered).await;
        }
        let tally = self.fetch(service, &remote).await?;
        if tally.answers < remote.succeeded {
            return self
                .fall_short(part, &remote, tally.answers, is_cancelled)
                .await;
        }
        match tally.out_of_credit {
            Some(failure) => self.ledger.requeue(part.number).await.and(Err(failure)),
            None => self.close(part, &unanswered).await,
        }
    }

    async fn fetch(&self, service: Service<'_>, remote: &Remote) -> Result<Tally, Failure> {
        let path = self.download_file();
        let fetched = async {
            service.download(remote, &path, false).await?;
            self.take_in(service.api(), &path).await
        };
        let fetched = fetched.await;
        let _ = fs::remove_file(&path).await;
        fetched
    }

    /// Answers that have been paid for are fetched again, and at last reported. Only `retry` sends them again.
    async fn fall_short(
        &self,
        part: &OpenPart,
        remote: &Remote,
        answers: u64,
        is_cancelled: bool,
    ) -> Result<(), Failure> {
        self.ledger.spare_results(part.number).await?;
        let lacking = |advice| {
            let message = format!(
                "the results of the batch {:?} lack answers that the provider counts; {advice}",
                remote.id
            );
            Failure::new(ErrorKind::Unavailable, message)
        };
        let may_give_up = answers > 0 || is_cancelled;
        if self.ledger.count_short_fetch(part.number).await? < SHORT_FETCHES || !may_give_up {
            return Err(lacking("try again or, if that lasts, cancel and retry"));
        }
        let lost = lacking("a retry of the batch asks for this one again").permanent();
        let lost = serde_json::to_string(&Delivery::Failed(lost)).unwrap_or_default();
        self.ledger
            .close(part.number, lost, remote.succeeded - answers)
            .await
    }

    async fn close(&self, part: &OpenPart, unanswered: &Delivery) -> Result<(), Failure> {
        self.ledger
            .close(
                part.number,
                serde_json::to_string(unanswered).unwrap_or_default(),
                0,
            )
            .await
    }
}
