//! Speculative decoding without a draft model. The next tokens are drafted by prompt lookup and
//! from the grammar, and go into the same forward pass as the last token that was generated.
//!
//! A draft only gets logits computed early, and chooses no token. The generator samples from those
//! logits as usual. Once it picks another token than the draft's, the rest are discarded.

use std::cmp::Reverse;

use llguidance::Matcher;
use llguidance::toktrie::TokTrie;

/// The longest n-gram that prompt lookup compares. A longer match makes a draft no better.
const MAX_NGRAM: usize = 8;
/// How many of prompt lookup's matches are checked against the grammar.
const MAX_CANDIDATES: usize = 8;
/// The most tokens that the grammar may allow for a step to count as a choice among fixed texts.
const MAX_CHOICE_TOKENS: usize = 16;

/// The tokens that the model is expected to write next.
#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) tokens: Vec<u32>,
    /// Where the scheduler has to compute logits: `[1, 4]` means after the first and the fourth
    /// token. A token that the grammar forces needs none before it, unless logprobs are kept.
    pub(crate) logits_after: Vec<usize>,
}

impl Draft {
    /// Drafts at most `max_tokens` to follow `context`, which is the prompt and the reply so far.
    pub(super) fn new(
        context: &[u32],
        matcher: &Matcher,
        trie: &TokTrie,
        max_tokens: usize,
    ) -> Self {
        if max_tokens == 0 {
            return Self::default();
        }

        let mut matcher = matcher.clone();
        let mut extended = context.to_vec();
        let mut logits_after = Vec::new();
        while let Some(token) = prompt_lookup(&extended, &mut matcher)
            .or_else(|| longest_of_few_choices(&mut matcher, trie))
        {
            if matcher.consume_token(token).is_err() {
                break;
            }
            extended.push(token);
            extended.extend(matcher.consume_ff_tokens());

            let length = extended.len() - context.len();
            if length > max_tokens || matcher.is_stopped() {
                break;
            }
            logits_after.push(length);
        }

        let length = logits_after.last().copied().unwrap_or(0);
        Self {
            tokens: extended[context.len()..][..length].to_vec(),
            logits_after,
        }
    }

    /// Drafts for a generator that records logprobs, and so needs logits before every token. The
    /// draft starts with the `forced` tokens, which are sure to come next.
    pub(super) fn with_all_logits(
        context: &[u32],
        forced: &[u32],
        matcher: &Matcher,
        trie: &TokTrie,
        max_tokens: usize,
    ) -> Self {
        let mut matcher = matcher.clone();
        let mut tokens = forced.to_vec();
        if matcher.consume_tokens(forced).is_ok() && !matcher.is_stopped() {
            let context = [context, forced].concat();
            let max_tokens = max_tokens.saturating_sub(forced.len());
            tokens.extend(Self::new(&context, &matcher, trie, max_tokens).tokens);
        } else {
            // Nothing follows the reply's last token, so its logits are not needed.
            tokens.pop();
        }

        Self {
            logits_after: (1..=tokens.len()).collect(),
            tokens,
        }
    }
}

/// Finds the last tokens of `context` earlier in it, and returns the token that came next there.
/// This predicts text that is being copied, such as a quote or a name. The longest match that the
/// grammar allows wins, then the latest.
fn prompt_lookup(context: &[u32], matcher: &mut Matcher) -> Option<u32> {
    let last = context.last()?;
    let mut matches = Vec::new();
    for (index, pair) in context.windows(2).enumerate().rev() {
        if pair[0] == *last {
            let earlier = context[..=index].iter().rev().take(MAX_NGRAM);
            let length = earlier
                .zip(context.iter().rev())
                .take_while(|(a, b)| a == b)
                .count();
            matches.push((length, pair[1]));
        }
    }
    matches.sort_by_key(|(length, _)| Reverse(*length));

    let candidates = matches.into_iter().take(MAX_CANDIDATES);
    candidates
        .map(|(_, token)| token)
        .find(|token| matches!(matcher.validate_tokens(&[*token]), Ok(1)))
}

/// If the grammar allows only a few tokens, returns the longest, because a model seldom spells a
/// word out in parts.
fn longest_of_few_choices(matcher: &mut Matcher, trie: &TokTrie) -> Option<u32> {
    let mask = matcher.compute_mask().ok()?;
    if mask.num_set() > MAX_CHOICE_TOKENS {
        return None;
    }
    mask.to_list()
        .into_iter()
        .max_by_key(|token| trie.token(*token).len())
}
