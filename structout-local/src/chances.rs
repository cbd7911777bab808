//! The model's own probabilities for its next token, before the grammar takes any away.

use llguidance::toktrie::TokTrie;
use structout_core::model::Token;

/// A less likely token changes no confidence. At most a thousand can pass it.
const LEAST_RIVAL: f64 = 1e-3;
const MOST_RIVALS: usize = 8;

/// By token.
pub(super) struct Chances(Vec<f64>);

impl Chances {
    pub(super) fn of(logits: &[f32]) -> Self {
        let mut top = f32::NEG_INFINITY;
        for &logit in logits {
            top = top.max(logit);
        }
        let mut chances = Vec::with_capacity(logits.len());
        let mut total = 0.0;
        for &logit in logits {
            let weight = f64::from(logit - top).exp();
            total += weight;
            chances.push(weight);
        }
        for chance in &mut chances {
            *chance /= total;
        }
        Self(chances)
    }

    pub(super) fn get(&self, token: u32) -> f64 {
        self.0.get(token as usize).copied().unwrap_or_default()
    }

    /// Each token with its likeliest rivals, whether or not the grammar allows those.
    pub(super) fn describe(&self, tokens: &[u32], trie: &TokTrie) -> Vec<Token> {
        let mut likely = Vec::new();
        for (token, &chance) in (0..).zip(&self.0) {
            if chance >= LEAST_RIVAL {
                likely.push((token, chance));
            }
        }
        likely.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut described = Vec::new();
        for &token in tokens {
            let mut own = Token::new(trie.token(token), self.get(token));
            for &(rival, chance) in likely
                .iter()
                .filter(|(rival, _)| *rival != token)
                .take(MOST_RIVALS)
            {
                own = own.rival(trie.token(rival), chance);
            }
            described.push(own);
        }
        described
    }
}
