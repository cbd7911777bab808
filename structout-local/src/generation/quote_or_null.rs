//! The choice between a quote and null in an optional `quoted` field. A quote is a value that has
//! to be copied from the input.
//!
//! A model that means to make a value up opens a string all the same. The grammar then leaves it
//! only the input's words, and it would copy any of them. So the string is scored as it grows, by
//! how likely the model found the tokens that it was allowed. Once null would have been likelier,
//! the string is dropped.

use llguidance::toktrie::{SimpleVob, TokTrie};

use super::logprobs::{Probabilities, ScoredToken};

/// The running comparison of a quote with null.
pub(super) struct QuoteOrNull {
    /// The likeliest token that starts `null`, which the generator writes if the quote is dropped.
    pub(super) null_token: ScoredToken,
    /// The probability of a quote so far, divided by the probability of null.
    odds: f64,
}

impl QuoteOrNull {
    /// Starts at a value's first token. Returns `None` unless `mask` allows both null and a quote.
    pub(super) fn new(
        probabilities: &Probabilities,
        mask: &SimpleVob,
        trie: &TokTrie,
    ) -> Option<Self> {
        let mut null_tokens = Vec::new();
        let mut quote_probability = 0.0;
        for token in mask.to_list() {
            let probability = probabilities.get(token);
            match trie.token(token).trim_ascii_start().first() {
                Some(b'n') => null_tokens.push((token, probability)),
                Some(b'"' | b'-' | b'0'..=b'9') => quote_probability += probability,
                _ => {}
            }
        }

        let &(likeliest_null, _) = null_tokens.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let null_probability: f64 = null_tokens.iter().map(|(_, probability)| probability).sum();
        (quote_probability > 0.0).then_some(Self {
            null_token: probabilities.score(&[likeliest_null], trie).pop()?,
            odds: quote_probability / null_probability,
        })
    }

    /// Multiplies the odds by the probability of the tokens that `mask` allows next. Returns true
    /// if the quote is still at least as likely as null.
    pub(super) fn update(&mut self, probabilities: &Probabilities, mask: &SimpleVob) -> bool {
        let mut allowed_probability = 0.0;
        mask.iter_set_entries(|token| allowed_probability += probabilities.get(token as u32));
        self.odds *= allowed_probability;
        self.odds >= 1.0
    }
}
