//! A call's confidence, and the thresholds that hold a doubtful answer for review.

use super::job::Job;
use super::{Extract, identity};
use crate::model::{Failure, Profile};
use crate::{LlmOutput, Threshold};

/// # Confidence and review
/// See the [guide](crate::guide::trust).
impl<T: LlmOutput + Send> Extract<T> {
    /// Measures a [confidence](crate::Outcome::confidence) for every field. It comes from the
    /// tokens' probabilities (logprobs) if the reply has them, and otherwise from five
    /// [votes](Extract::votes), which cost four more requests.
    #[doc(alias("logprobs", "uncertainty"))]
    pub fn with_confidence(mut self) -> Self {
        self.job.task.settings.confidence = true;
        self
    }

    /// Asks for the answer `samples` times, from 2 to 40. This is also known as self-consistency.
    /// Each field gets the value that most samples have, and their share is its confidence. Tools
    /// run for the first sample only, and the others read its results.
    #[doc(alias("self_consistency", "majority_vote"))]
    pub fn votes(mut self, samples: u32) -> Self {
        self.job.task.settings.votes = Some(samples);
        self.with_confidence()
    }

    /// Accepts only an answer whose confidence reaches the threshold. Any other answer ends the run
    /// as `NeedsReview`, with a violation for each doubtful field, or goes to the next model if the
    /// client [falls back on](crate::Client::fallback_on) that kind. Call this method again to give
    /// that model a threshold too. An answer has to reach every threshold that applies to its
    /// model. The call is a `Config` error if no threshold applies to the first model, or one was
    /// found for another prompt.
    #[doc(alias("abstain", "confidence_threshold"))]
    pub fn review_below(mut self, threshold: impl Into<Threshold>) -> Self {
        self.job.task.settings.thresholds.push(threshold.into());
        self.with_confidence()
    }
}

impl Job {
    /// Fails if a threshold is not valid or does not fit the call, or none applies to the `first`
    /// model.
    pub(super) fn check_thresholds(&self, first: &Profile) -> Result<(), Failure> {
        let thresholds = &self.task.settings.thresholds;
        // A resumed run's thresholds were checked when it began.
        if thresholds.is_empty() || self.resume.is_some() {
            return Ok(());
        }
        if let Some(problem) = thresholds.iter().find_map(Threshold::problem) {
            return Err(Failure::config(problem));
        }

        let prompt = identity::prompt_digest(self);
        for guarantee in thresholds
            .iter()
            .filter_map(|threshold| threshold.guarantee.as_ref())
        {
            if guarantee.prompt != prompt || (guarantee.weights.is_some() && !self.has_ranker()) {
                return Err(Failure::config(format!(
                    "the threshold for {} was found with other instructions, examples, settings \
                     or another type; evaluate this call without it, and find it again",
                    guarantee.model
                )));
            }
        }

        let is_unknown = |field: &&String| self.task.contract.find(field).is_empty();
        if let Some(field) = thresholds
            .iter()
            .flat_map(|threshold| &threshold.fields)
            .find(is_unknown)
        {
            return Err(Failure::config(format!(
                "a threshold names `{field}`, which is not a field of the type"
            )));
        }

        let model = first.id();
        if !thresholds
            .iter()
            .any(|threshold| threshold.applies_to(&model))
        {
            return Err(Failure::config(format!(
                "no threshold of the call was found for {model}; evaluate that model"
            )));
        }
        Ok(())
    }
}
