//! Stopping a batch, and taking it up again.

use super::ProviderBatch;
use super::ledger::OpenPart;
use super::remote::{service, stop};
use crate::Error;
use crate::model::{ErrorKind, Failure};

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
            if !part.is_file && (part.remote_id.is_some() || lock.is_some()) {
                stopped = stopped.and(self.stop_part(&part).await);
            }
        }
        Ok(stopped?)
    }

    async fn stop_part(&self, part: &OpenPart) -> Result<(), Failure> {
        if self.is_offline {
            return Err(Failure::config(
                "the provider is running a part of this batch; cancel it online too",
            ));
        }
        let model = self.model(&part.model)?;
        let service = service(&*model)?;
        match self.remote_id(service, part).await? {
            Some(id) => stop(service, &id).await,
            None => Ok(()),
        }
    }

    /// Has the calls that got no reply sent again in the next round: those that were cancelled, turned down, or out of
    /// retries. It also undoes [`ProviderBatch::cancel`].
    ///
    /// # Errors
    /// The provider's, or `Unavailable` while it has not finished cancelling.
    pub async fn retry(&self) -> Result<(), Error> {
        let _lock = self.lock()?;
        self.tend().await?;
        let head = self.ledger.head().await?;
        if head.is_cancelled && head.running > 0 {
            let message = "the provider has not finished cancelling the batch; retry it later";
            return Err(Failure::new(ErrorKind::Unavailable, message).into());
        }
        Ok(self.ledger.reopen_unanswered().await?)
    }
}
