//! A model that copies `FRIDAY` or `7 pm` often means to write `Friday` or `7pm`. The grammar refuses that, and what it
//! leaves may be null or another word. So the refused token's chance goes to the spelling that is allowed.

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokenizerEnv};

use super::vocabulary::Vocabulary;

/// The same word in each letter case, with and without a space before it.
fn spellings(token: &str) -> Vec<String> {
    let word = token.trim_start();
    let mut letters = word.chars();
    let Some(first) = letters.next().filter(|first| first.is_alphanumeric()) else {
        return Vec::new();
    };
    let capitalised = first.to_uppercase().collect::<String>() + &letters.as_str().to_lowercase();
    let mut spellings = Vec::new();
    for word in [
        word.to_owned(),
        word.to_lowercase(),
        capitalised,
        word.to_uppercase(),
    ] {
        spellings.push(format!(" {word}"));
        spellings.push(word);
    }
    spellings
}

/// The logits after that move, if the likeliest token is refused and another spelling of it is not.
pub(super) fn respelled(
    logits: &[f32],
    allowed: &SimpleVob,
    matcher: &mut Matcher,
    vocabulary: &Vocabulary,
) -> Option<Vec<f32>> {
    let mut wanted = 0;
    for token in 1..logits.len().min(allowed.len()) {
        if logits[token] > logits[wanted] {
            wanted = token;
        }
    }
    if allowed.is_allowed(wanted as u32) {
        return None;
    }
    for spelling in spellings(std::str::from_utf8(vocabulary.tok_trie().token(wanted as u32)).ok()?)
    {
        let tokens = vocabulary.tokenize_bytes(spelling.as_bytes());
        let first = *tokens.first()?;
        // A bare space is the start of any word.
        if allowed.is_allowed(first)
            && vocabulary.tok_trie().token(first) != b" "
            && matcher
                .validate_tokens(&tokens)
                .is_ok_and(|valid| valid == tokens.len())
        {
            let mut logits = logits.to_vec();
            let top = std::mem::replace(&mut logits[wanted], f32::NEG_INFINITY);
            let own = logits.get_mut(first as usize)?;
            *own = top + (*own - top).exp().ln_1p();
            return Some(logits);
        }
    }
    None
}
