//! A call in a provider's batch: whether it can be in one, how it is known again, and its next step.

use std::sync::Arc;

use super::Extract;
use crate::model::{Failure, Media, Model};
use crate::provider::{Delivery, Service};
use crate::run::{Checkpoint, Input, Plan, Step};
use crate::{Client, LlmOutput};

impl<T: LlmOutput + Send> Extract<T> {
    /// Its models, unless it asks for something that a batch of `client`'s cannot do.
    pub(crate) fn vet_for_batch(&self, client: &Client) -> Result<Vec<Arc<dyn Model>>, Failure> {
        let (job, task) = (&self.job, &self.job.task);
        let models = job.client.line_up(&task.settings)?;
        let mut is_foreign = false;
        let mut needs_votes = false;
        for model in &models {
            let id = model.profile().id();
            let is_same = |own: &Arc<dyn Model>| Arc::ptr_eq(own, model);
            is_foreign |= !client.models_with_id(&id).any(is_same)
                && !client.named(&id).is_ok_and(|own| is_same(&own));
            needs_votes |= task.settings.confidence
                && Plan::choose(model.profile(), &task.contract, &task.settings, false)
                    .is_ok_and(|plan| !plan.probabilities);
        }
        let refusals = [
            (
                is_foreign,
                "take a call of another client; make the calls with the one that it was opened with",
            ),
            (
                needs_votes,
                "take votes, which this call's confidence needs; use a model that gives probabilities",
            ),
            (
                task.tools.iter().any(|tool| tool.writes_or_pauses()),
                "run a write or wait for an approval; act on its results",
            ),
            (
                !task.headers.is_empty(),
                "send a call's own headers; give them to the client",
            ),
            (job.resume.is_some(), "resume a paused run"),
            #[cfg(feature = "chunks")]
            (
                job.chunks.is_some(),
                "read an input in chunks; make each part a call",
            ),
        ];
        match refusals.iter().find(|(applies, _)| *applies) {
            Some((_, what)) => Err(Failure::config(format!("a provider's batch cannot {what}"))),
            None => Ok(models),
        }
    }

    /// Returns true if a batch of the call's own client would send it to a provider's service.
    pub(super) fn fits_batch(&self) -> bool {
        let has_service =
            |model: &Arc<dyn Model>| model.profile().has_batches && Service::of(&**model).is_some();
        self.vet_for_batch(&self.job.client)
            .is_ok_and(|models| models.iter().all(has_service))
    }

    pub(crate) fn has_max_tokens(&self) -> bool {
        self.job.task.settings.max_tokens.is_some()
    }

    pub(crate) fn input_bytes(&self) -> usize {
        let input = &self.job.input;
        input
            .texts()
            .chain(input.media.iter().map(Media::payload))
            .map(str::len)
            .sum()
    }

    /// A hash of what the caller has asked, and of which model. Folders hold it, so the library's own words are not in it.
    pub(crate) fn batch_digest(&self) -> String {
        let (job, input) = (&self.job, &self.job.input);
        let model = job
            .task
            .settings
            .model
            .clone()
            .unwrap_or_else(|| job.client.model().profile().id());
        let history =
            serde_json::to_string(&(input.history.messages(), input.window)).unwrap_or_default();
        structout_core::digest::sha256([&*model, &job.prompt_digest(), &input.digest(), &history])
    }

    /// Goes on from the checkpoint, or from the start, with what has come back for its request.
    pub(crate) async fn step(
        self,
        from: Option<Checkpoint>,
        delivery: Option<Delivery>,
        run_id: String,
        is_muted: bool,
    ) -> Step<T> {
        let Self { mut job, checks } = self;
        job.task.run_id = run_id;
        job.is_batched = true;
        job.is_uncached = true;
        if let Some(checkpoint) = from {
            job.input = Input::default();
            job.resume = Some(Box::new(checkpoint));
        } else if job.input.picker.is_some() && delivery.is_none() {
            job.pick().await;
        }
        let mut driver = job.start(None);
        if is_muted {
            driver.mute();
        }
        driver.step(delivery, checks).await
    }
}
