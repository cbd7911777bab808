//! One request in the scheduler, which connects its generator to its KV cache and its caller.

use structout_core::model::{Failure, Reply};
use structout_transformer::{KvCache, Sequence};
use tokio::sync::mpsc::UnboundedSender;

use super::prefix_cache::common_prefix_length;
use crate::generation::{Generator, ReplyDelta};

/// The maximum number of a prompt's tokens in one forward pass. It bounds the delay to the replies
/// in the same batch, and the time that it takes to notice a dropped future.
pub(super) const PREFILL_CHUNK_TOKENS: usize = 96;

/// What a job tells its caller.
pub(crate) enum Event {
    Delta(ReplyDelta),
    End(Box<Result<Reply, Failure>>),
}

/// A request that is waiting for the model or being generated.
pub(crate) struct Job {
    generator: Generator,
    events: UnboundedSender<Event>,
    pub(super) kv_cache: KvCache,
    /// How many of the job's first tokens another active job had cached when it joined the batch.
    /// The two share those pages, so the scheduler's memory limits count them once.
    pub(super) shared_tokens: usize,
    /// The job's tokens in the current forward pass: uncached ones, and then draft tokens.
    pass_tokens: Vec<u32>,
    /// The indices in `pass_tokens` whose logits the generator may need.
    logit_indices: Vec<usize>,
    has_ended: bool,
}

impl Job {
    pub(crate) fn new(generator: Generator, events: UnboundedSender<Event>) -> Self {
        Self {
            generator,
            events,
            kv_cache: KvCache::default(),
            shared_tokens: 0,
            pass_tokens: Vec::new(),
            logit_indices: Vec::new(),
            has_ended: false,
        }
    }

    /// Returns the prompt and the reply so far.
    pub(super) fn tokens(&self) -> &[u32] {
        self.generator.tokens()
    }

    /// Returns how many of the job's tokens are not yet in its KV cache.
    pub(super) fn uncached_tokens(&self) -> usize {
        self.tokens().len() - self.kv_cache.tokens().len()
    }

    /// Returns how many of the job's tokens count toward the scheduler's memory limits.
    pub(super) fn unshared_tokens(&self) -> usize {
        self.tokens().len().saturating_sub(self.shared_tokens)
    }

    /// Returns how many sets of logits the current forward pass computes for this job.
    pub(super) fn logit_count(&self) -> usize {
        self.logit_indices.len()
    }

    /// Returns true if the caller has stopped waiting.
    pub(super) fn is_cancelled(&self) -> bool {
        self.events.is_closed()
    }

    /// Returns true if the job can leave the batch.
    pub(super) fn is_over(&self) -> bool {
        self.has_ended || self.is_cancelled()
    }

    /// Reports the prefix that the job starts with as `cached_tokens` in its usage.
    pub(super) fn record_cached_tokens(&mut self) {
        self.generator
            .set_cached_tokens(self.kv_cache.tokens().len());
    }

    /// Returns the job's input to the next forward pass, if it needs one.
    ///
    /// The last chunk of uncached tokens is followed by a draft: the tokens that speculative
    /// decoding expects next. The draft may fill what is left of `token_budget`, and may take a
    /// third of the budget even if less is left.
    pub(super) fn plan_pass(&mut self, token_budget: usize) -> Option<Sequence<'_>> {
        self.pass_tokens.clear();
        self.logit_indices.clear();
        if self.generator.is_finished() {
            return None;
        }

        let uncached = &self.generator.tokens()[self.kv_cache.tokens().len()..];
        self.pass_tokens
            .extend(uncached.iter().take(PREFILL_CHUNK_TOKENS));

        if uncached.len() <= PREFILL_CHUNK_TOKENS {
            let spare = token_budget.saturating_sub(uncached.len());
            let draft = self.generator.draft(spare.max(token_budget / 3));
            self.pass_tokens.extend(draft.tokens);

            let last_uncached = uncached.len() - 1;
            self.logit_indices.push(last_uncached);
            for length in draft.logits_after {
                self.logit_indices.push(last_uncached + length);
            }
        }

        Some(Sequence {
            kv_cache: &mut self.kv_cache,
            tokens: &self.pass_tokens,
            logit_indices: &self.logit_indices,
        })
    }

    /// Steps the generator with the pass's logits, which verifies the draft. Each set is used only
    /// if the tokens before it are the generator's own. Rejected tokens leave the KV cache.
    pub(super) fn consume_logits(&mut self, logits: &[Vec<f32>]) -> Result<(), Failure> {
        let pass_start = self.kv_cache.tokens().len() - self.pass_tokens.len();
        for (index, logits) in self.logit_indices.iter().zip(logits) {
            let preceding = &self.kv_cache.tokens()[..=pass_start + index];
            if !self.generator.is_finished() && self.generator.tokens() == preceding {
                self.generator.step(logits)?;
            }
        }

        // The last token stays uncached, so that the next pass computes its logits.
        let accepted = common_prefix_length(self.kv_cache.tokens(), self.tokens());
        self.kv_cache
            .truncate(accepted.min(self.tokens().len() - 1));
        Ok(())
    }

    /// Sends the caller any new text, and the reply or the failure if the job has ended.
    ///
    /// A send fails only if the caller has gone, which [`Self::is_cancelled`] shows.
    pub(super) fn send_events(&mut self, pass_result: Result<(), Failure>) {
        if let Err(failure) = pass_result {
            self.end(Err(failure));
            return;
        }

        if let Some(delta) = self.generator.take_delta() {
            let _ = self.events.send(Event::Delta(delta));
        }
        if let Some(reply) = self.generator.finished_reply() {
            self.end(Ok(reply));
        }
    }

    fn end(&mut self, result: Result<Reply, Failure>) {
        self.has_ended = true;
        let _ = self.events.send(Event::End(Box::new(result)));
    }
}
