//! The state of one reply as it is generated. It takes logits and appends tokens, and leaves the
//! forward passes and the KV cache to the scheduler.

mod backtracking;
mod constrained_decoding;

use std::collections::HashMap;
use std::sync::Arc;

use llguidance::Matcher;
use llguidance::toktrie::TokenizerEnv;
use structout_core::model::{Effort, Failure, Finish, Format, Reply, Request, Token, Usage};

use self::backtracking::TentativeValue;
use super::example_votes::{self, Votes};
use super::reply_buffer::{ReplyBuffer, ReplyDelta};
use super::sampler::Sampler;
use super::speculative_decoding::Draft;
use super::thinking::Thinking;
use super::unique_lists::UniqueListFilter;
use crate::engine::Engine;
use crate::grammar::{AllowedReplies, BacktrackKeys, Grammar};
use crate::prompt::vocabulary::Vocabulary;

/// The cap that ends a looping reply when the caller has set none.
const DEFAULT_MAX_TOKENS: u32 = 2048;

/// Generates one reply. Until it has finished, it needs the logits that follow its `tokens`.
pub(crate) struct Generator {
    /// The prompt, and then the reply so far.
    tokens: Vec<u32>,
    reply: ReplyBuffer,
    usage: Usage,
    finish: Option<Finish>,

    vocabulary: Arc<Vocabulary>,
    sampler: Sampler,
    /// The thinking block, for as long as it is open. The answer starts after it.
    thinking: Option<Thinking>,
    /// The grammar's state after the answer so far.
    matcher: Matcher,
    /// The filter that drops duplicates from `unique` lists.
    unique_lists: UniqueListFilter,

    /// The JSON keys whose value may be rewritten once it is whole: an unlikely `quoted` value as
    /// null, or an enum's option as a likelier one.
    backtrack_keys: BacktrackKeys,
    /// The value that is being written, if backtracking may still replace it.
    tentative: Option<TentativeValue>,
    /// True if an enum gets the option that is likeliest as a whole, as `option_search` finds it.
    /// Otherwise its tokens are sampled one by one, like any others.
    searches_options: bool,
    /// For each enum's JSON key, the weight that the few-shot examples nearest to the input give to
    /// each option. `option_search` takes these weights as its prior.
    example_votes: HashMap<String, Votes>,

    /// The logprobs of the answer's tokens, kept if the caller or the option search needs them.
    logprobs: Option<Vec<Token>>,
    /// True if the caller asked for the logprobs.
    returns_logprobs: bool,
    /// Tokens that the grammar forces next, and that wait for logits to give them their logprobs.
    queued_forced: Vec<u32>,

    /// The cap on the answer's tokens, which does not count the thinking block.
    max_answer_tokens: usize,
    max_reply_bytes: usize,
    /// The most tokens that the prompt and the reply may have together.
    context_length: usize,
}

impl Generator {
    /// Tokenizes the request's prompt, compiles its grammar, and appends any tokens that the
    /// grammar forces at the start.
    pub(crate) fn new(engine: &Engine, request: &Request) -> Result<Self, Failure> {
        let prompt = engine.chat_template.prompt(request, &engine.vocabulary)?;
        let tokens = engine.tokenize_prompt(&prompt.text)?;
        let allowed = AllowedReplies::new(request, prompt.call_syntax)?;
        let grammar = Grammar::new(request, &allowed)?;
        // The filter is off when tools are offered. It knows a list only by its key, which a tool's
        // arguments could have too.
        let unique_lists = match &request.format {
            Format::Schema(schema) if allowed.tools.is_empty() => schema.unique_lists(),
            _ => &[],
        };

        let budget = TokenBudget::new(request);
        let context_length = engine.transformer.context_length();
        let mut thinking = None;
        if let Some(end_text) = &prompt.thinking_end {
            // Half of the free context is kept for the answer.
            let max_tokens = budget.thinking.min((context_length - tokens.len()) / 2);
            thinking = Some(Thinking::new(end_text, max_tokens, &engine.vocabulary)?);
        }

        let sampler = Sampler::new(request)?;
        let searches_options = (request.probabilities || !request.picked_examples.is_empty())
            && sampler.is_greedy()
            && grammar.backtrack_keys.has_options();

        let mut generator = Self {
            usage: Usage::new(tokens.len() as u64, 0),
            tokens,
            reply: ReplyBuffer::new(allowed),
            finish: None,
            vocabulary: Arc::clone(&engine.vocabulary),
            thinking,
            matcher: engine.matcher(grammar.lark)?,
            sampler,
            unique_lists: UniqueListFilter::new(unique_lists),
            backtrack_keys: grammar.backtrack_keys,
            tentative: None,
            searches_options,
            example_votes: example_votes::votes_by_key(request),
            logprobs: (request.probabilities || searches_options).then(Vec::new),
            returns_logprobs: request.probabilities,
            queued_forced: Vec::new(),
            max_answer_tokens: budget.answer,
            max_reply_bytes: request.max_reply_bytes,
            context_length,
        };
        generator.fast_forward()?;
        Ok(generator)
    }

    /// Returns the prompt and the reply so far. Backtracking can remove tokens from their end.
    pub(crate) fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.finish.is_some()
    }

    /// Records in the usage how many tokens came from a cached prefix, up to the prompt's length.
    pub(crate) fn set_cached_tokens(&mut self, count: usize) {
        self.usage.cached_tokens = (count as u64).min(self.usage.input_tokens);
    }

    /// Appends the token that the model picks from `logits`, and all that the grammar then forces.
    pub(crate) fn step(&mut self, logits: &[f32]) -> Result<(), Failure> {
        if self.thinking.is_some() {
            self.thinking_step(logits)?;
        } else {
            self.answer_step(logits)?;
        }
        self.fast_forward()
    }

    /// Drafts the tokens that are likely to come next, for speculative decoding.
    pub(crate) fn draft(&self, max_tokens: usize) -> Draft {
        let trie = self.vocabulary.tok_trie();
        let max_tokens = max_tokens.min(self.remaining_tokens());
        if self.thinking.is_some() {
            Draft::default()
        } else if self.logprobs.is_some() {
            let forced = &self.queued_forced;
            Draft::with_all_logits(&self.tokens, forced, &self.matcher, trie, max_tokens)
        } else {
            Draft::new(&self.tokens, &self.matcher, trie, max_tokens)
        }
    }

    /// Returns the text to stream since the last delta. There is none while a value is tentative.
    pub(crate) fn take_delta(&mut self) -> Option<ReplyDelta> {
        let is_finished = self.is_finished();
        if self.tentative.is_some() && !is_finished {
            return None;
        }
        self.reply.take_delta(is_finished)
    }

    /// Returns the reply, once it has finished.
    pub(crate) fn finished_reply(&self) -> Option<Reply> {
        let finish = self.finish.clone()?;

        let mut reply = Reply::default();
        reply.turn = self.reply.to_turn();
        reply.finish = finish;
        reply.usage = self.usage;
        if self.returns_logprobs {
            reply.tokens = self.logprobs.clone().unwrap_or_default();
        }
        Some(reply)
    }

    /// Returns how many more tokens the answer may have, by its cap and by the context length.
    fn remaining_tokens(&self) -> usize {
        let answer_tokens = (self.usage.output_tokens - self.usage.reasoning_tokens) as usize;
        let by_cap = self.max_answer_tokens.saturating_sub(answer_tokens);
        let by_context = self.context_length.saturating_sub(self.tokens.len());
        by_cap.min(by_context)
    }

    /// Appends one token of the thinking block, or closes the block.
    fn thinking_step(&mut self, logits: &[f32]) -> Result<(), Failure> {
        let Some(thinking) = &mut self.thinking else {
            return Ok(());
        };

        let token = self.sampler.sample(logits, &thinking.mask)?;
        let length_before = self.tokens.len();
        let is_open = thinking.append(token, &mut self.tokens);
        if !is_open {
            self.thinking = None;
        }

        self.usage.reasoning_tokens += (self.tokens.len() - length_before) as u64;
        self.usage.output_tokens = self.usage.reasoning_tokens;
        Ok(())
    }
}

/// A request's cap on tokens, split between the thinking block and the answer.
struct TokenBudget {
    thinking: usize,
    answer: usize,
}

impl TokenBudget {
    /// Gives thinking the tokens of the request's reasoning effort, and the answer the rest of the
    /// cap. If that would leave the answer nothing, each gets half.
    fn new(request: &Request) -> Self {
        let effort = request.reasoning.map_or(0, Effort::tokens);
        let cap = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS + effort);
        let thinking = if cap > effort { effort } else { cap / 2 };
        Self {
            thinking: thinking as usize,
            answer: (cap - thinking) as usize,
        }
    }
}
