//! A draft of what the model will write next, to be read in the same pass as what it has written.
//!
//! A guess only has logits computed early. The writer picks from them as ever, and they are thrown away from the first
//! token where it differs, so no guess can change a reply.

use std::cmp::Reverse;

use llguidance::Matcher;
use llguidance::toktrie::TokTrie;

/// A longer match with earlier text makes a guess no better.
const LONGEST_MATCH: usize = 8;
/// How many earlier tokens are put to the grammar.
const CANDIDATES: usize = 8;
/// With no more allowed tokens than this, the grammar is offering a choice.
const FEW_TOKENS: usize = 16;

#[derive(Default)]
pub(super) struct Guess {
    pub(super) tokens: Vec<u32>,
    /// After how many of them the model would have to choose again.
    pub(super) choices: Vec<usize>,
}

impl Guess {
    /// For a writer that needs the logits before every token, even before the `forced` ones that come next.
    pub(super) fn of_each(
        written: &[u32],
        forced: &[u32],
        matcher: &Matcher,
        trie: &TokTrie,
        most: usize,
    ) -> Self {
        let mut matcher = matcher.clone();
        let mut tokens = forced.to_vec();
        if matcher.consume_tokens(forced).is_ok() && !matcher.is_stopped() {
            let most = most.saturating_sub(forced.len());
            tokens.extend(Self::new(&[written, forced].concat(), &matcher, trie, most).tokens);
        } else {
            tokens.pop();
        }
        Self {
            choices: (1..=tokens.len()).collect(),
            tokens,
        }
    }

    pub(super) fn new(written: &[u32], matcher: &Matcher, trie: &TokTrie, most: usize) -> Self {
        let mut guess = Self::default();
        if most == 0 {
            return guess;
        }
        let mut matcher = matcher.clone();
        let mut text = written.to_vec();
        while let Some(token) = repeated(&text, &mut matcher).or_else(|| chosen(&mut matcher, trie))
        {
            if matcher.consume_token(token).is_err() {
                break;
            }
            text.push(token);
            text.extend(matcher.consume_ff_tokens());
            let length = text.len() - written.len();
            if length > most || matcher.is_stopped() {
                break;
            }
            guess.choices.push(length);
        }
        guess.tokens = text[written.len()..][..guess.choices.last().copied().unwrap_or(0)].to_vec();
        guess
    }
}

/// What followed the end of `text` earlier in it, which is how a quote, a name or an example's value goes on. The
/// longest match that the grammar allows wins, and then the latest.
fn repeated(text: &[u32], matcher: &mut Matcher) -> Option<u32> {
    let last = text.last()?;
    let mut followers = Vec::new();
    for (index, pair) in text.windows(2).enumerate().rev() {
        if pair[0] == *last {
            let earlier = text[..=index].iter().rev().take(LONGEST_MATCH);
            let length = earlier
                .zip(text.iter().rev())
                .take_while(|(a, b)| a == b)
                .count();
            followers.push((length, pair[1]));
        }
    }
    followers.sort_by_key(|(length, _)| Reverse(*length));
    let mut candidates = followers
        .into_iter()
        .take(CANDIDATES)
        .map(|(_, token)| token);
    candidates.find(|token| {
        matcher
            .validate_tokens(&[*token])
            .is_ok_and(|valid| valid == 1)
    })
}

/// One of a few choices, by its longest token: a model seldom spells a word out in parts.
fn chosen(matcher: &mut Matcher, trie: &TokTrie) -> Option<u32> {
    let allowed = matcher
        .compute_mask()
        .ok()
        .filter(|allowed| allowed.num_set() <= FEW_TOKENS)?;
    allowed
        .to_list()
        .into_iter()
        .max_by_key(|token| trie.token(*token).len())
}
