//! What a reasoning model writes before its answer. No grammar constrains it, and the caller never
//! sees it.

use llguidance::toktrie::{SimpleVob, TokTrie, TokenizerEnv};
use structout_core::model::Failure;

use crate::prompt::vocabulary::Vocabulary;

/// A thinking block that is still open.
pub(super) struct Thinking {
    /// The tokens that the model may write: `</think>`, and every token that is not special.
    pub(super) mask: SimpleVob,
    /// `</think>`, which is one token, and the white space that the template puts after it.
    end_tokens: Vec<u32>,
    /// How many more tokens the model may write before the block is closed for it.
    tokens_left: usize,
}

impl Thinking {
    /// Starts a block that `end_text` closes. The tokens of that text count toward `max_tokens`.
    pub(super) fn new(
        end_text: &str,
        max_tokens: usize,
        vocabulary: &Vocabulary,
    ) -> Result<Self, Failure> {
        let end_tokens = vocabulary.encode_prompt(end_text)?;

        let trie = vocabulary.tok_trie();
        let mut mask = trie.alloc_token_set();
        for token in 0..trie.vocab_size() as u32 {
            let is_text = trie
                .token(token)
                .first()
                .is_some_and(|byte| *byte != TokTrie::SPECIAL_TOKEN_MARKER);
            if is_text || end_tokens.first() == Some(&token) {
                mask.allow_token(token);
            }
        }

        Ok(Self {
            mask,
            tokens_left: max_tokens.saturating_sub(end_tokens.len()),
            end_tokens,
        })
    }

    /// Appends `token` to `tokens`, or the end of the block in its place if the token is `</think>`
    /// or no tokens are left. Returns true if the block is still open.
    pub(super) fn append(&mut self, token: u32, tokens: &mut Vec<u32>) -> bool {
        if self.tokens_left == 0 || self.end_tokens.first() == Some(&token) {
            tokens.extend(&self.end_tokens);
            return false;
        }

        self.tokens_left -= 1;
        tokens.push(token);
        true
    }
}
