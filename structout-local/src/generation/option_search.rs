//! A branch-and-bound search for the option of an enum that is likeliest as a whole.
//!
//! Say that a model means `bug`, which is not an option, and writes `b`. Greedy decoding then
//! forces it into `billing`, however unlikely it finds the rest of that word. So the branches that
//! were not taken are kept, and those that outscore the best complete option are followed too.
//! Usually the first option outscores them all, and the search costs nothing more.

use llguidance::toktrie::SimpleVob;

use super::example_votes::Votes;
use super::logprobs::{Probabilities, ScoredToken};

/// The maximum number of further branches that are followed. Each costs a forward pass or two.
const MAX_TRIES: usize = 12;

/// The start of an option, or all of it.
#[derive(Clone)]
struct Branch {
    tokens: Vec<ScoredToken>,
    text: Vec<u8>,
    /// The product of the tokens' probabilities.
    probability: f64,
    /// The probability times the best prior that the branch can still get from the votes of similar
    /// examples. This is an upper bound on the score of every option that starts with the branch.
    score: f64,
}

impl Branch {
    /// Appends a token, and updates the branch's probability and score.
    fn push(&mut self, token: ScoredToken, votes: &Votes) {
        let logprobs = &token.logprobs;
        let mut probability = logprobs.probability;
        // What follows a quotation mark in its token is no part of the option, so all the tokens
        // that start with one count as the same choice.
        if logprobs.bytes.starts_with(b"\"") {
            probability += logprobs
                .rivals
                .iter()
                .filter(|(bytes, _)| bytes.starts_with(b"\""))
                .map(|(_, probability)| probability)
                .sum::<f64>();
        }

        self.probability *= probability;
        self.text.extend(&logprobs.bytes);
        self.score = self.probability * votes.max_prior(&self.text);
        self.tokens.push(token);
    }
}

/// What the generator does next with a value that backtracking may still replace.
pub(super) enum NextStep {
    /// Continue the value.
    Continue,
    /// Go back to the value's start, write these tokens, and continue from them.
    Try(Vec<ScoredToken>),
    /// Go back to the value's start, and write these tokens as the final value.
    Restore(Vec<ScoredToken>),
    /// Keep the value as it is.
    Accept,
}

/// The state of the search for one value.
pub(super) struct OptionSearch {
    /// The branch that the reply has now.
    current: Branch,
    untried: Vec<Branch>,
    /// The complete option with the highest score so far.
    best: Option<Branch>,
    /// The number of branches that have been taken from `untried`.
    tries: usize,
    votes: Votes,
}

impl OptionSearch {
    /// Starts a search for an option of which `prefix` has already been written.
    pub(super) fn new(prefix: &[u8], votes: Votes) -> Self {
        let current = Branch {
            tokens: Vec::new(),
            text: prefix.to_vec(),
            probability: 1.0,
            score: votes.max_prior(prefix),
        };
        Self {
            current,
            untried: Vec::new(),
            best: None,
            tries: 0,
            votes,
        }
    }

    /// Returns the allowed tokens besides `chosen` that could still lead to a better option.
    pub(super) fn promising_alternatives(
        &self,
        chosen: u32,
        mask: &SimpleVob,
        probabilities: &Probabilities,
    ) -> Vec<u32> {
        let mut tokens = mask.to_list();
        tokens.retain(|token| {
            *token != chosen && self.current.score * probabilities.get(*token) > self.best_score()
        });

        tokens.sort_by(|a, b| probabilities.get(*b).total_cmp(&probabilities.get(*a)));
        tokens.truncate(MAX_TRIES);
        tokens
    }

    /// Extends the current branch by `chosen`, and keeps a branch for each of `alternatives`.
    pub(super) fn advance(&mut self, chosen: ScoredToken, alternatives: Vec<ScoredToken>) {
        for alternative in alternatives {
            let mut branch = self.current.clone();
            branch.push(alternative, &self.votes);
            self.untried.push(branch);
        }
        self.current.push(chosen, &self.votes);
    }

    /// Decides whether to continue the current branch, try another, or settle on the best.
    /// `is_complete` says whether the current branch is a complete option.
    pub(super) fn next_step(&mut self, is_complete: bool) -> NextStep {
        let is_leading = self.best.is_none() || self.current.score > self.best_score();
        if is_leading {
            if !is_complete {
                return NextStep::Continue;
            }
            self.best = Some(self.current.clone());
        }

        self.untried.sort_by(|a, b| a.score.total_cmp(&b.score));
        if let Some(branch) = self.untried.pop()
            && branch.score > self.best_score()
            && self.tries < MAX_TRIES
        {
            self.tries += 1;
            self.current = branch.clone();
            return NextStep::Try(branch.tokens);
        }

        if !is_leading && let Some(best) = self.best.take() {
            return NextStep::Restore(best.tokens);
        }
        NextStep::Accept
    }

    fn best_score(&self) -> f64 {
        self.best.as_ref().map_or(0.0, |best| best.score)
    }
}
