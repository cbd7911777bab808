//! The choice between null and a quote, which the model may take back.
//!
//! A model that means to make a value up opens a string all the same. The grammar then leaves it only the input's
//! words, and it would copy any of them. So the string is weighed as it grows, by how likely the model found the
//! tokens that it was allowed. Once null would have been likelier, the string is dropped.

use llguidance::toktrie::{SimpleVob, TokTrie};
use structout_core::model::Token;

use super::chances::Chances;

pub(super) struct Fork {
    /// The likeliest token that starts null.
    pub(super) null: (u32, Token),
    /// The chance of a quote so far, divided by the chance of null.
    odds: f64,
}

impl Fork {
    /// `None` if the allowed tokens do not offer both null and a value.
    pub(super) fn new(chances: &Chances, allowed: &SimpleVob, trie: &TokTrie) -> Option<Self> {
        let mut nulls = Vec::new();
        let mut quote = 0.0;
        for token in allowed.to_list() {
            match trie.token(token).trim_ascii_start().first() {
                Some(b'n') => nulls.push((token, chances.get(token))),
                Some(b'"' | b'-' | b'0'..=b'9') => quote += chances.get(token),
                _ => {}
            }
        }
        let &(null, _) = nulls.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let odds = quote / nulls.iter().map(|(_, chance)| chance).sum::<f64>();
        (quote > 0.0).then_some(Self {
            null: (null, chances.describe(&[null], trie).pop()?),
            odds,
        })
    }

    /// Takes one more step of the string into account, and tells whether it is still likelier than null.
    pub(super) fn holds(&mut self, chances: &Chances, allowed: &SimpleVob) -> bool {
        let mut kept = 0.0;
        allowed.iter_set_entries(|token| kept += chances.get(token as u32));
        self.odds *= kept;
        self.odds >= 1.0
    }
}
