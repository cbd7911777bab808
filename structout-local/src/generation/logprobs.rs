//! The softmax of the logits, and the logprobs that a reply reports for its tokens.
//!
//! These are the model's own probabilities, from before the grammar masks any token. What hosted
//! APIs call logprobs is kept here as plain probabilities, because `Token` holds them so.

use llguidance::toktrie::TokTrie;
use structout_core::model::Token;

/// The lowest probability at which an alternative is reported. A less likely one would hardly
/// change a field's confidence. At most a thousand tokens reach this, so sorting them is cheap.
const MIN_ALTERNATIVE_PROBABILITY: f64 = 1e-3;
/// The number of alternatives that a token reports, like `top_logprobs` in OpenAI's API.
const MAX_ALTERNATIVES: usize = 8;

/// A token's id, with the logprobs of the step at which it was a candidate.
#[derive(Clone)]
pub(super) struct ScoredToken {
    pub(super) id: u32,
    pub(super) logprobs: Token,
}

/// The probability of each token, indexed by its id.
pub(super) struct Probabilities(Vec<f64>);

impl Probabilities {
    pub(super) fn softmax(logits: &[f32]) -> Self {
        let mut max = f32::NEG_INFINITY;
        for &logit in logits {
            max = max.max(logit);
        }

        let mut probabilities = Vec::with_capacity(logits.len());
        let mut total = 0.0;
        for &logit in logits {
            let weight = f64::from(logit - max).exp();
            total += weight;
            probabilities.push(weight);
        }

        for probability in &mut probabilities {
            *probability /= total;
        }
        Self(probabilities)
    }

    pub(super) fn get(&self, token: u32) -> f64 {
        self.0.get(token as usize).copied().unwrap_or_default()
    }

    /// Returns each of `tokens` with its probability and its likeliest alternatives, whether or not
    /// the grammar allows those.
    pub(super) fn score(&self, tokens: &[u32], trie: &TokTrie) -> Vec<ScoredToken> {
        let mut likeliest = Vec::new();
        for (id, &probability) in (0..).zip(&self.0) {
            if probability >= MIN_ALTERNATIVE_PROBABILITY {
                likeliest.push((id, probability));
            }
        }
        likeliest.sort_by(|a, b| b.1.total_cmp(&a.1));

        let mut scored = Vec::new();
        for &id in tokens {
            let mut logprobs = Token::new(trie.token(id), self.get(id));
            let alternatives = likeliest.iter().filter(|(other, _)| *other != id);
            for &(other, probability) in alternatives.take(MAX_ALTERNATIVES) {
                logprobs = logprobs.rival(trie.token(other), probability);
            }
            scored.push(ScoredToken { id, logprobs });
        }
        scored
    }
}
