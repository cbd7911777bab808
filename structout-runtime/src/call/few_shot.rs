//! What a call takes from a pool of labelled cases: few-shot examples, and the ranker's opinion.

use super::Extract;
use super::job::Job;
use crate::examples::{CallRanker, ExamplePicker};
use crate::model::{ErrorKind, Failure};
use crate::run::WholeInput;
use crate::strategy::SecondOpinion;
use crate::{Examples, LlmOutput};

/// # Examples picked for each input
/// See the [guide](crate::guide::trust).
impl<T: LlmOutput + Send> Extract<T> {
    /// Shows the model the `count` cases of the pool that are most like the input, after any fixed
    /// examples. Each chunk of a long input gets its own. The report has their ids.
    ///
    /// The pool also teaches a [ranker](crate::guide::learning) where each `quoted` field stands. That
    /// shortens what the model reads, gives a second opinion, and may answer with no request.
    #[doc(alias("few_shot", "dynamic_examples", "example_selector"))]
    pub fn examples_from(mut self, pool: &Examples, count: usize) -> Self {
        let picker = ExamplePicker::new(pool, count);
        self.job.task.settings.pool = Some(picker.fingerprint());
        self.job.input.picker = Some(picker);
        self
    }
}

impl Job {
    /// Ranks the input's candidates, and picks its examples if it `needs_examples`. It does neither if
    /// the call is resumed or cannot work, since picking may cost a request of its own.
    pub(super) async fn use_pool(&mut self, needs_examples: bool) {
        if self.resume.is_some() || self.checked_models().is_err() {
            return;
        }

        let mut result = self.rank_input().await;
        if result.is_ok() && needs_examples {
            result = self.input.pick_examples(&self.task).await;
        }
        self.setup_error = result.err();
    }

    /// Returns true if the call has a ranker. A guarantee that was found without one holds only
    /// without it.
    pub(super) fn has_ranker(&self) -> bool {
        let mut thresholds = self.task.settings.thresholds.iter();
        (self.input.picker.as_ref()).is_some_and(ExamplePicker::has_ranker)
            && self.task.contract.has_quoted
            && thresholds.all(|own| own.guarantee.is_none() || own.model_weights().is_some())
    }

    /// Returns true if the input's text is all that the answer can depend on, as with a pool's cases.
    fn has_only_text(&self) -> bool {
        let input = &self.input;
        input.documents.is_empty()
            && input.media.is_empty()
            && input.history.messages().is_empty()
            && input.text.len() <= self.task.limits.input_bytes
            && self.task.tools.is_empty()
            && self.chunk_settings().is_none()
    }

    /// Gives the call its ranker, and that ranker's opinion on the input.
    async fn rank_input(&mut self) -> Result<(), Failure> {
        let Some(picker) = self.input.picker.clone().filter(|_| self.has_ranker()) else {
            return Ok(());
        };
        let may_rank = self.has_only_text();
        let contract = self.task.contract.clone();
        let (tag, locale) = (self.task.settings.locale.clone(), self.task.locale());
        let (text, held_out) = (self.input.text.clone(), self.input.held_out.clone());

        let ranking = tokio::task::spawn_blocking(move || {
            let ranker = if may_rank {
                picker.learn(&contract, tag.as_deref(), held_out.as_ref())
            } else {
                CallRanker::default()
            };
            (ranker.rank(&text, locale), ranker)
        });
        let overdue = "the pool was not learned within the deadline; raise `deadline`";
        let (ranking, ranker) = tokio::time::timeout(self.task.limits.deadline, ranking)
            .await
            .map_err(|_| Failure::new(ErrorKind::Timeout, overdue))?
            .map_err(|error| Failure::new(ErrorKind::Internal, error.to_string()))?;

        if let Some(picker) = &mut self.input.picker {
            picker.ranker = Some(ranker);
        }
        self.ranking = Some(ranking);
        Ok(())
    }

    /// Cuts the input down to the passages that the ranker is sure of, and returns its strategy.
    pub(super) fn take_second_opinion(&mut self) -> Option<Box<SecondOpinion>> {
        let ranking = self.ranking.take()?;
        if let Some(passages) = ranking.passages() {
            self.task.whole_input = Some(WholeInput {
                sources: ranking.sources.clone(),
                left_out: passages.left_out(&self.input.text),
            });
            self.input.text = passages.excerpt(&self.input.text);
        }
        let is_evaluated = self.input.held_out.is_some();
        Some(Box::new(SecondOpinion::new(ranking, is_evaluated)))
    }
}
