//! What a reasoning model writes before its answer. No grammar holds it, and the caller never sees it.

use llguidance::toktrie::{SimpleVob, TokTrie, TokenizerEnv};
use structout_core::model::Failure;

use super::vocabulary::Vocabulary;

pub(super) const OPEN: &str = "<think>";
pub(super) const CLOSE: &str = "</think>";

pub(super) struct Thought {
    pub(super) allowed: SimpleVob,
    /// [`CLOSE`], which is one token, and the white space that the template puts after it.
    closing: Vec<u32>,
    tokens_left: usize,
}

impl Thought {
    pub(super) fn new(
        closing: &str,
        most_tokens: usize,
        vocabulary: &Vocabulary,
    ) -> Result<Self, Failure> {
        let closing = vocabulary.encode_prompt(closing)?;
        let trie = vocabulary.tok_trie();
        let mut allowed = trie.alloc_token_set();
        for token in 0..trie.vocab_size() as u32 {
            let is_text = trie
                .token(token)
                .first()
                .is_some_and(|byte| *byte != TokTrie::SPECIAL_TOKEN_MARKER);
            if is_text || closing.first() == Some(&token) {
                allowed.allow_token(token);
            }
        }
        Ok(Self {
            allowed,
            tokens_left: most_tokens.saturating_sub(closing.len()),
            closing,
        })
    }

    /// Adds the model's token, or the closing in its place, and says whether the thought goes on.
    pub(super) fn write(&mut self, token: u32, tokens: &mut Vec<u32>) -> bool {
        if self.tokens_left == 0 || self.closing.first() == Some(&token) {
            tokens.extend(&self.closing);
            return false;
        }
        self.tokens_left -= 1;
        tokens.push(token);
        true
    }
}
