//! Moves the probability of a masked token to an allowed variant in another letter case or spacing.
//! A token is masked if the grammar does not allow it next.
//!
//! Where the input has `FRIDAY` or `7 pm`, a model often means to write `Friday` or `7pm`. The
//! grammar masks that, and the best of what is left may be null or another word.

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokenizerEnv};

use crate::prompt::vocabulary::Vocabulary;

/// If the likeliest token is masked and a variant of it is allowed, returns the logits with that
/// token's probability added to the variant's.
pub(super) fn redirect_logits(
    logits: &[f32],
    mask: &SimpleVob,
    matcher: &mut Matcher,
    vocabulary: &Vocabulary,
) -> Option<Vec<f32>> {
    let mut likeliest = 0;
    for token in 1..logits.len().min(mask.len()) {
        if logits[token] > logits[likeliest] {
            likeliest = token;
        }
    }
    if mask.is_allowed(likeliest as u32) {
        return None;
    }
    let variant = allowed_variant(likeliest as u32, mask, matcher, vocabulary)?;

    // Adding two probabilities is a log-sum-exp of their logits.
    let mut logits = logits.to_vec();
    let top_logit = std::mem::replace(&mut logits[likeliest], f32::NEG_INFINITY);
    let variant_logit = logits.get_mut(variant as usize)?;
    *variant_logit = top_logit + (*variant_logit - top_logit).exp().ln_1p();
    Some(logits)
}

/// Finds a variant of `token` that the grammar allows in full, and returns its first token.
fn allowed_variant(
    token: u32,
    mask: &SimpleVob,
    matcher: &mut Matcher,
    vocabulary: &Vocabulary,
) -> Option<u32> {
    let trie = vocabulary.tok_trie();
    let text = std::str::from_utf8(trie.token(token)).ok()?;

    for variant in variants(text) {
        let tokens = vocabulary.tokenize_bytes(variant.as_bytes());
        let first = *tokens.first()?;
        // A space by itself does not count, because it could start any word.
        if mask.is_allowed(first)
            && trie.token(first) != b" "
            && matcher
                .validate_tokens(&tokens)
                .is_ok_and(|valid| valid == tokens.len())
        {
            return Some(first);
        }
    }
    None
}

/// Returns a word in each letter case, with and without a space before it. Text that does not start
/// with a letter or a digit has no variants.
fn variants(text: &str) -> Vec<String> {
    let word = text.trim_start();
    let mut letters = word.chars();
    let Some(first) = letters.next().filter(|first| first.is_alphanumeric()) else {
        return Vec::new();
    };
    let capitalized = first.to_uppercase().collect::<String>() + &letters.as_str().to_lowercase();

    let mut variants = Vec::new();
    for word in [
        word.to_owned(),
        word.to_lowercase(),
        capitalized,
        word.to_uppercase(),
    ] {
        variants.push(format!(" {word}"));
        variants.push(word);
    }
    variants
}
