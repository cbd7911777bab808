//! The choice between null and a quote, which the model may take back.
//!
//! A model that means to make a value up opens a string all the same. The grammar then leaves it only the input's
//! words, and it would copy any of them. So the string is weighed as it grows, by how likely the model found the
//! tokens that it was allowed. Once null would have been likelier, the string is dropped.

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokTrie};

pub(super) struct Fork {
    /// The grammar's state, the reply's length and the number of tokens so far, where the value starts.
    pub(super) matcher: Matcher,
    pub(super) bytes: usize,
    pub(super) position: usize,
    /// The likeliest token that starts null.
    pub(super) null: u32,
    /// The chance of a quote so far, divided by the chance of null.
    odds: f64,
}

/// The tokens' chances, up to a common factor.
fn weights(logits: &[f32]) -> Vec<f64> {
    let top = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    logits.iter().map(|logit| f64::from(logit - top).exp()).collect()
}

impl Fork {
    /// `None` if the allowed tokens do not offer both null and a value.
    pub(super) fn new(
        matcher: &Matcher,
        bytes: usize,
        position: usize,
        logits: &[f32],
        allowed: &SimpleVob,
        trie: &TokTrie,
    ) -> Option<Self> {
        let weights = weights(logits);
        let mut nulls = Vec::new();
        let mut quote = 0.0;
        allowed.iter_set_entries(|token| {
            match (trie.token(token as u32).trim_ascii_start().first(), weights.get(token)) {
                (Some(b'n'), Some(&weight)) => nulls.push((token as u32, weight)),
                (Some(b'"' | b'-' | b'0'..=b'9'), Some(weight)) => quote += weight,
                _ => {}
            }
        });
        let &(null, _) = nulls.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let odds = quote / nulls.iter().map(|(_, weight)| weight).sum::<f64>();
        (quote > 0.0).then(|| Self { matcher: matcher.deep_clone(), bytes, position, null, odds })
    }

    /// Takes one more step of the string into account, and tells whether it is still likelier than null.
    pub(super) fn holds(&mut self, logits: &[f32], allowed: &SimpleVob) -> bool {
        let weights = weights(logits);
        let mut kept = 0.0;
        allowed.iter_set_entries(|token| kept += weights.get(token).copied().unwrap_or_default());
        self.odds *= kept / weights.iter().sum::<f64>();
        self.odds >= 1.0
    }

    /// Whether the value is whole by now.
    pub(super) fn is_past(&self, reply: &[u8]) -> bool {
        match reply.get(self.bytes..).unwrap_or_default().trim_ascii_start() {
            [] => false,
            [b'"', rest @ ..] => has_closing_quote(rest),
            [b'n', ..] => true,
            number => !number.iter().all(|byte| matches!(byte, b'-' | b'.' | b'0'..=b'9')),
        }
    }
}

fn has_closing_quote(string: &[u8]) -> bool {
    let mut escaped = false;
    for &byte in string {
        if byte == b'"' && !escaped {
            return true;
        }
        escaped = byte == b'\\' && !escaped;
    }
    false
}
