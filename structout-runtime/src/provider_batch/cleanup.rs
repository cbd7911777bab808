//! Deleting uploads and results at the provider, once the batch's state folder needs them no
//! longer.
//!
//! A part is a sub-batch: one batch at the provider. It is closed once no more of its results are
//! awaited.

use super::ProviderBatch;
use super::ledger::Leftover;
use super::remote::{is_gone, service};
use crate::model::Failure;

impl ProviderBatch {
    /// Deletes the uploads and results of closed parts at the provider.
    ///
    /// A deletion that fails delays no result. It is counted in the status, and tried again in
    /// the next round.
    pub(super) async fn clean_up(&self) -> Result<(), Failure> {
        if self.is_offline {
            return Ok(());
        }

        for leftover in self.ledger.leftovers().await? {
            match self.delete_leftover(&leftover).await {
                Ok(()) => self.ledger.forget_artifact(&leftover.artifact).await?,
                Err(failure) => {
                    tracing::warn!(
                        artifact = ?leftover.artifact,
                        %failure,
                        "could not delete a batch's data"
                    );
                    // The other deletions would meet the same outage.
                    if failure.retryable {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Deletes one upload or result. An artifact that is already gone counts as deleted.
    async fn delete_leftover(&self, leftover: &Leftover) -> Result<(), Failure> {
        let model = self.model(&leftover.model)?;
        let service = service(&*model)?;
        let account = self.account(service).await?;
        let is_same_account = leftover.account.as_ref().is_none_or(|own| *own == account);

        match service.delete(&leftover.artifact).await {
            // To another account's key, an artifact that is still there would seem gone too.
            Err(failure) if is_gone(&failure) && is_same_account => Ok(()),
            deleted => deleted,
        }
    }
}
