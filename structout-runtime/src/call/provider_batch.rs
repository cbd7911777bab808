//! A call in a provider's batch: whether it can be in one, and how it takes a step.
//!
//! The call does not send its requests. It leaves them in a mailbox, and a later step finds the
//! provider's replies there.

use std::sync::Arc;

use super::job::ReplyMode;
use super::{Extract, compatibility, identity};
use crate::model::{Failure, Media, Model};
use crate::provider::BatchService;
use crate::run::{MAIN_RUN, Mailbox};
use crate::{Client, Error, LlmOutput, Outcome};

impl<T: LlmOutput + Send> Extract<T> {
    /// Returns the call's models. It fails if a provider's batch that was opened with `client`
    /// cannot take the call.
    pub(crate) fn check_for_batch(&self, client: &Client) -> Result<Vec<Arc<dyn Model>>, Failure> {
        let models = self.job.client.fallback_chain(&self.job.task.settings)?;
        if !models.iter().all(|model| belongs_to(model, client)) {
            return Err(Failure::config(
                "a provider's batch cannot take a call of another client; make the calls with the \
                 one that it was opened with",
            ));
        }

        compatibility::check(&self.job, true)?;
        Ok(models)
    }

    /// Returns true if a batch of the call's own client would send it to a provider's service.
    pub(super) fn fits_batch(&self) -> bool {
        let has_service = |model: &Arc<dyn Model>| {
            model.profile().has_batches && BatchService::of(&**model).is_some()
        };
        self.check_for_batch(&self.job.client)
            .is_ok_and(|models| models.iter().all(has_service))
    }

    /// Returns true if the call caps its replies, without which a spending cap cannot bound their
    /// cost.
    pub(crate) fn has_max_tokens(&self) -> bool {
        self.job.task.settings.max_tokens.is_some()
    }

    /// Estimates the bytes of input in the call's requests of one round. The batch uses that to
    /// bound how many calls it holds in memory.
    pub(crate) fn request_bytes(&self) -> usize {
        let input = &self.job.input;
        let settings = &self.job.task.settings;
        let texts = input.texts().chain(input.media.iter().map(Media::payload));
        let bytes: usize = texts.map(str::len).sum();

        // The context documents and the instructions go with every chunk.
        #[cfg(feature = "chunks")]
        let bytes = self.job.chunks.map_or(bytes, |chunks| {
            let shared = bytes - input.text.len() + settings.instructions.len();
            bytes.saturating_add(shared.saturating_mul(input.text.len() / chunks.chars.max(1)))
        });

        let samples = if settings.confidence {
            settings.votes()
        } else {
            1
        };
        bytes.saturating_mul(samples as usize)
    }

    /// Returns the hash that a batch's folder knows the call by.
    pub(crate) fn batch_digest(&self) -> String {
        identity::batch_digest(&self.job)
    }

    /// Takes each of the call's runs as far as the replies in the mailbox allow.
    ///
    /// Returns `None` if the call has not ended, and has left requests in the mailbox. `is_muted`
    /// turns the hooks off, for a call that has already ended in an earlier step.
    pub(crate) async fn step(
        mut self,
        mailbox: Arc<dyn Mailbox>,
        run_id: String,
        is_muted: bool,
    ) -> Option<Result<Outcome<T>, Error>> {
        self.job.task.run_id = run_id;
        // Examples are picked at the first step. Later ones find them in the run's checkpoint.
        if self.job.input.picker.is_some() {
            self.job.use_pool(!mailbox.knows(MAIN_RUN)).await;
        }

        let (mut driver, strategies) = self.start(ReplyMode::Batched(mailbox));
        if is_muted {
            driver.mute();
        }
        Some(strategies.run(driver).await?.and_then(Outcome::downcast))
    }
}

/// Returns true if `client` has this very model, or would open it for a call that names it.
fn belongs_to(model: &Arc<dyn Model>, client: &Client) -> bool {
    let id = model.profile().id();
    let is_same = |own: &Arc<dyn Model>| Arc::ptr_eq(own, model);
    client.models_with_id(&id).any(is_same)
        || client.model_by_id(&id).is_ok_and(|own| is_same(&own))
}
