//! Constrained decoding: each token of an answer is sampled from those that the grammar allows, and
//! tokens that the grammar forces are appended without sampling.

use std::cell::LazyCell;

use llguidance::toktrie::{SimpleVob, TokenizerEnv};
use structout_core::model::{ErrorKind, Failure, Finish, Token};

use super::Generator;
use crate::generation::case_variants;
use crate::generation::logprobs::{Probabilities, ScoredToken};
use crate::grammar::unenforceable;

/// How llguidance's error starts when the grammar allows no token at all.
const DEAD_END_ERROR: &str = "NoExtension";

impl Generator {
    /// Appends the tokens that the grammar forces, and finishes the reply if it is complete or out
    /// of tokens. If logprobs are kept, forced tokens are queued instead, to wait for their logits.
    pub(super) fn fast_forward(&mut self) -> Result<(), Failure> {
        while self.finish.is_none() && self.thinking.is_none() && self.queued_forced.is_empty() {
            if self.matcher.is_error() {
                return Err(self.grammar_failure());
            } else if self.matcher.is_stopped() {
                self.finish = Some(Finish::Stop);
            } else if self.remaining_tokens() == 0 {
                self.finish = Some(Finish::Length);
            } else {
                let mut forced = self.matcher.compute_ff_tokens();
                if forced.is_empty() {
                    break;
                }
                forced.truncate(self.remaining_tokens());

                if self.logprobs.is_some() {
                    self.queued_forced = forced;
                } else {
                    self.append(&forced)?;
                    self.resolve_tentative()?;
                }
            }
        }
        Ok(())
    }

    /// Appends one token of the answer, or backtracks.
    pub(super) fn answer_step(&mut self, logits: &[f32]) -> Result<(), Failure> {
        self.start_option_search();

        if self.queued_forced.is_empty() {
            self.sample_and_append(logits)?;
        } else {
            let token = self.queued_forced.remove(0);
            self.score_and_append(token, Vec::new(), &Probabilities::softmax(logits))?;
        }
        self.resolve_tentative()
    }

    /// Samples a token under the grammar's mask and appends it, unless null replaces a quote here.
    fn sample_and_append(&mut self, logits: &[f32]) -> Result<(), Failure> {
        let mut mask = self
            .matcher
            .compute_mask()
            .map_err(|_| self.grammar_failure())?;
        let redirected =
            case_variants::redirect_logits(logits, &mask, &mut self.matcher, &self.vocabulary);
        let logits = redirected.as_deref().unwrap_or(logits);
        // A softmax over the whole vocabulary is expensive, and most steps do not need one.
        let probabilities = LazyCell::new(|| Probabilities::softmax(logits));

        // An optional `quoted` value is replaced by null as soon as null would have been likelier.
        if let Some(quote) = self.tentative_quote()
            && !quote.update(&probabilities, &mask)
        {
            let null_token = quote.null_token.clone();
            return self.backtrack(vec![null_token]);
        }
        if self.is_before_optional_quote() {
            self.start_quote_or_null(&probabilities, &mask);
        }

        let token = self.sample(logits, &mut mask)?;
        if self.logprobs.is_none() {
            return self.append(&[token]);
        }
        let alternatives = match self.option_search() {
            Some(search) => search.promising_alternatives(token, &mask, &probabilities),
            None => Vec::new(),
        };
        self.score_and_append(token, alternatives, &probabilities)
    }

    /// Samples a token. A `unique` list has to end after too many duplicates, so a token that would
    /// continue such a list is masked, and another is sampled.
    fn sample(&mut self, logits: &[f32], mask: &mut SimpleVob) -> Result<u32, Failure> {
        let trie = self.vocabulary.tok_trie();
        let mut token = self.sampler.sample(logits, mask)?;
        while self.unique_lists.rejects(trie.token(token)) {
            mask.disallow_token(token);
            // No token is left if the list is still too short to end.
            let Ok(other) = self.sampler.sample(logits, mask) else {
                break;
            };
            token = other;
        }
        Ok(token)
    }

    /// Appends `token` with its logprobs, and passes it and its `alternatives` to any search for an
    /// enum's likeliest option.
    fn score_and_append(
        &mut self,
        token: u32,
        alternatives: Vec<u32>,
        probabilities: &Probabilities,
    ) -> Result<(), Failure> {
        // One call scores them all, because each call scans the whole vocabulary.
        let mut candidates = alternatives;
        candidates.push(token);
        let mut scored = probabilities.score(&candidates, self.vocabulary.tok_trie());
        let Some(chosen) = scored.pop() else {
            return Ok(());
        };

        if let Some(search) = self.option_search() {
            search.advance(chosen.clone(), scored);
        }
        self.append_scored(chosen)
    }

    /// Appends a token, and records its logprobs if the generator keeps them.
    pub(super) fn append_scored(&mut self, token: ScoredToken) -> Result<(), Failure> {
        let expected_length = self.generated_length() + token.logprobs.bytes.len();
        self.append(&[token.id])?;
        if self.finish.is_some() {
            return Ok(());
        }

        // The text is shorter than expected only if a unique list has just dropped a duplicate.
        if self.generated_length() < expected_length {
            self.drop_logprobs_of_duplicate(token.logprobs.probability);
        } else if let Some(logprobs) = &mut self.logprobs {
            logprobs.push(token.logprobs);
        }
        Ok(())
    }

    /// Makes the logprobs spell the reply again after a unique list has dropped a duplicate.
    ///
    /// The duplicate's tokens are removed. Its first and last tokens may also hold text that stays,
    /// as `"]` does. That text becomes one token with `probability`.
    fn drop_logprobs_of_duplicate(&mut self, probability: f64) {
        let text = self.generated_text();
        let Some(logprobs) = &mut self.logprobs else {
            return;
        };

        let mut rest = &text[..];
        let mut kept = 0;
        for token in logprobs.iter() {
            let Some(after) = rest.strip_prefix(&token.bytes[..]) else {
                break;
            };
            rest = after;
            kept += 1;
        }

        logprobs.truncate(kept);
        logprobs.push(Token::new(rest, probability));
    }

    /// Appends tokens to the answer and advances the grammar. A stop token finishes the reply.
    fn append(&mut self, tokens: &[u32]) -> Result<(), Failure> {
        self.usage.output_tokens += tokens.len() as u64;
        let trie = self.vocabulary.tok_trie();
        if tokens.iter().any(|token| trie.eos_tokens().contains(token)) {
            self.finish = Some(Finish::Stop);
            return Ok(());
        }

        self.matcher
            .consume_tokens(tokens)
            .map_err(|_| self.grammar_failure())?;
        for token in tokens {
            let bytes = trie.token(*token);
            self.unique_lists.write(bytes, &mut self.reply.bytes);
            if let Some(tentative) = &mut self.tentative {
                tentative.text.extend(bytes);
            }
        }

        if self.reply.bytes.len() > self.max_reply_bytes {
            let message = format!(
                "the reply is over the limit of {} bytes",
                self.max_reply_bytes
            );
            return Err(Failure::new(ErrorKind::TooLarge, message).with_usage(self.usage));
        }
        self.tokens.extend_from_slice(tokens);
        Ok(())
    }

    /// Returns the reply so far, with the unfinished item that a unique list holds back.
    pub(super) fn generated_text(&self) -> Vec<u8> {
        [&self.reply.bytes, self.unique_lists.pending()].concat()
    }

    /// Returns the length of [`Self::generated_text`] without building it.
    fn generated_length(&self) -> usize {
        self.reply.bytes.len() + self.unique_lists.pending().len()
    }

    /// Returns the failure for a matcher that is in an error state.
    fn grammar_failure(&self) -> Failure {
        let error = self.matcher.get_error().unwrap_or_default();
        let failure = if error.starts_with(DEAD_END_ERROR) {
            Failure::new(
                ErrorKind::Invalid,
                "no reply can meet the schema: nothing in the input fits a `quoted` field",
            )
        } else {
            unenforceable(&error)
        };
        failure.with_usage(self.usage)
    }
}
