//! Cancelling a batch, and retrying the calls that got no reply.
//!
//! A part is a sub-batch: one batch at the provider or, offline, one file of requests.

use super::ProviderBatch;
use super::ledger::OpenPart;
use super::lock::FolderLock;
use super::remote::{cancel_remote, service};
use crate::Error;
use crate::model::{ErrorKind, Failure};

impl ProviderBatch {
    /// Asks the provider to stop, and sends nothing more until [`ProviderBatch::retry`]. Later
    /// rounds still give the answers that were finished. The other calls end as `Cancelled`.
    /// Another process may be running the batch.
    ///
    /// # Errors
    /// The provider's error. Each later round tries again.
    pub async fn cancel(&self) -> Result<(), Error> {
        self.ledger.cancel().await?;

        // The search for a part that has no id yet needs the lock. If another process has the lock,
        // that process cancels the part.
        let lock = FolderLock::acquire(&self.folder).ok();
        let mut result = Ok(());
        for part in self.ledger.open_parts().await? {
            if !part.is_file && (part.remote_id.is_some() || lock.is_some()) {
                result = result.and(self.cancel_part(&part).await);
            }
        }
        Ok(result?)
    }

    /// Cancels a part at the provider. If the part has no id yet, it is searched for first.
    async fn cancel_part(&self, part: &OpenPart) -> Result<(), Failure> {
        if self.is_offline {
            return Err(Failure::config(
                "the provider is running a part of this batch; cancel it online too",
            ));
        }

        let model = self.model(&part.model)?;
        let service = service(&*model)?;
        match self.remote_id(service, part).await? {
            Some(id) => cancel_remote(service, &id).await,
            None => Ok(()),
        }
    }

    /// Has the next round resend the calls that got no reply: those that were cancelled, rejected
    /// by the provider, or out of retries. It also undoes [`ProviderBatch::cancel`].
    ///
    /// # Errors
    /// The provider's error, or `Unavailable` while the provider has not finished cancelling.
    pub async fn retry(&self) -> Result<(), Error> {
        let _lock = FolderLock::acquire(&self.folder)?;
        self.poll().await?;

        let state = self.ledger.state().await?;
        if state.is_cancelled && state.running > 0 {
            let message = "the provider has not finished cancelling the batch; retry it later";
            return Err(Failure::new(ErrorKind::Unavailable, message).into());
        }
        Ok(self.ledger.reopen_unanswered().await?)
    }
}
