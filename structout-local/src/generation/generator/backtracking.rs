//! Backtracking within one value. A quote, which is a value copied from the input, can be replaced
//! by null, and an enum's option by a likelier one.
//!
//! The generator takes a snapshot where such a value starts, and streams nothing more until the
//! value has been decided.

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokenizerEnv};
use structout_core::model::Failure;

use super::Generator;
use crate::generation::logprobs::{Probabilities, ScoredToken};
use crate::generation::option_search::{NextStep, OptionSearch};
use crate::generation::quote_or_null::QuoteOrNull;
use crate::generation::unique_lists::UniqueListFilter;

/// A value that is being written, and that backtracking may still replace.
pub(super) struct TentativeValue {
    decider: Decider,
    snapshot: Snapshot,
    /// The value's text so far, which shows when it is complete.
    pub(super) text: Vec<u8>,
}

/// What decides whether a tentative value stays.
enum Decider {
    QuoteOrNull(QuoteOrNull),
    OptionSearch(OptionSearch),
}

/// The generator's state at the start of a tentative value.
struct Snapshot {
    matcher: Matcher,
    unique_lists: UniqueListFilter,
    reply_bytes: usize,
    token_count: usize,
    logprob_count: usize,
    /// What had already been written of the value: nothing, or its opening quotation mark.
    value_prefix: &'static [u8],
}

impl TentativeValue {
    /// Returns true if the text is a complete string, null or number.
    fn is_complete(&self) -> bool {
        match self.text.trim_ascii_start() {
            [] => false,
            [b'"', rest @ ..] => has_closing_quotation_mark(rest),
            // The grammar allows nothing but `null` to start with `n`.
            [b'n', ..] => true,
            // A number is complete once something else follows it.
            number => number
                .iter()
                .any(|byte| !matches!(byte, b'-' | b'.' | b'0'..=b'9')),
        }
    }

    /// Decides whether to continue the value, accept it, or backtrack.
    fn next_step(&mut self) -> NextStep {
        let is_complete = self.is_complete();
        match &mut self.decider {
            Decider::OptionSearch(search) => search.next_step(is_complete),
            Decider::QuoteOrNull(_) if is_complete => NextStep::Accept,
            Decider::QuoteOrNull(_) => NextStep::Continue,
        }
    }
}

/// Returns true if `string`, the text after a JSON string's opening quotation mark, has an
/// unescaped quotation mark.
fn has_closing_quotation_mark(string: &[u8]) -> bool {
    let mut after_backslash = false;
    for &byte in string {
        if byte == b'"' && !after_backslash {
            return true;
        }
        after_backslash = byte == b'\\' && !after_backslash;
    }
    false
}

impl Generator {
    /// Returns the comparison with null, if the tentative value is an optional quote.
    pub(super) fn tentative_quote(&mut self) -> Option<&mut QuoteOrNull> {
        match &mut self.tentative.as_mut()?.decider {
            Decider::QuoteOrNull(quote) => Some(quote),
            Decider::OptionSearch(_) => None,
        }
    }

    /// Returns the search for the likeliest option, if the tentative value is an enum's option.
    pub(super) fn option_search(&mut self) -> Option<&mut OptionSearch> {
        match &mut self.tentative.as_mut()?.decider {
            Decider::OptionSearch(search) => Some(search),
            Decider::QuoteOrNull(_) => None,
        }
    }

    /// Returns true if an optional quote comes next, and no value is tentative yet.
    pub(super) fn is_before_optional_quote(&self) -> bool {
        let reply = &self.reply.bytes;
        self.tentative.is_none() && self.backtrack_keys.is_before_optional_quote(reply)
    }

    /// Makes the next value tentative, if `mask` allows both a quote and null.
    pub(super) fn start_quote_or_null(&mut self, probabilities: &Probabilities, mask: &SimpleVob) {
        if let Some(quote) = QuoteOrNull::new(probabilities, mask, self.vocabulary.tok_trie()) {
            self.start_tentative(Decider::QuoteOrNull(quote), b"");
        }
    }

    /// Makes the next value tentative, if it is an enum's option and `searches_options` is set.
    pub(super) fn start_option_search(&mut self) {
        if self.searches_options
            && self.tentative.is_none()
            && let Some((key, prefix)) = self.backtrack_keys.next_option(&self.generated_text())
        {
            let votes = self.example_votes.get(key).cloned().unwrap_or_default();
            let search = OptionSearch::new(prefix, votes);
            self.start_tentative(Decider::OptionSearch(search), prefix);
        }
    }

    /// Takes a snapshot, and makes the value that starts with `value_prefix` tentative.
    fn start_tentative(&mut self, decider: Decider, value_prefix: &'static [u8]) {
        let snapshot = Snapshot {
            matcher: self.matcher.deep_clone(),
            unique_lists: self.unique_lists.clone(),
            reply_bytes: self.reply.bytes.len(),
            token_count: self.tokens.len(),
            logprob_count: self.logprobs.as_ref().map_or(0, Vec::len),
            value_prefix,
        };
        self.tentative = Some(TentativeValue {
            decider,
            snapshot,
            text: value_prefix.to_vec(),
        });
    }

    /// Goes back to the start of the tentative value, and appends `replacement` there.
    pub(super) fn backtrack(&mut self, replacement: Vec<ScoredToken>) -> Result<(), Failure> {
        let Some(tentative) = &mut self.tentative else {
            return Ok(());
        };
        let snapshot = &tentative.snapshot;

        // The tokens of a dropped quote still count as output, but those of an option that the
        // search abandons do not.
        if matches!(tentative.decider, Decider::OptionSearch(_)) {
            self.usage.output_tokens -= (self.tokens.len() - snapshot.token_count) as u64;
        }

        self.matcher = snapshot.matcher.deep_clone();
        self.unique_lists = snapshot.unique_lists.clone();
        self.reply.bytes.truncate(snapshot.reply_bytes);
        self.tokens.truncate(snapshot.token_count);
        self.queued_forced.clear();
        if let Some(logprobs) = &mut self.logprobs {
            logprobs.truncate(snapshot.logprob_count);
        }
        tentative.text = snapshot.value_prefix.to_vec();

        for token in replacement {
            self.append_scored(token)?;
        }
        Ok(())
    }

    /// Accepts the tentative value once it is decided, or turns to an option that may be likelier.
    pub(super) fn resolve_tentative(&mut self) -> Result<(), Failure> {
        while let Some(tentative) = &mut self.tentative {
            match tentative.next_step() {
                NextStep::Continue => break,
                NextStep::Try(tokens) => self.backtrack(tokens)?,
                NextStep::Restore(tokens) => {
                    self.backtrack(tokens)?;
                    self.tentative = None;
                }
                NextStep::Accept => self.tentative = None,
            }
        }
        Ok(())
    }
}
