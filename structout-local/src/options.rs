//! Finds the likeliest of an enum's options as a whole.
//!
//! Token by token, a model that starts on a word which is no option is led to the nearest one that is, however unlikely
//! it finds the rest of it. So the turns that were not taken are kept. Once the option being written has become less
//! likely than one of them, that one is followed too. Most options are likelier than all of them, and cost nothing more.

use llguidance::toktrie::SimpleVob;
use structout_core::model::Token;

use super::chances::Chances;
use super::neighbours::Votes;

/// Each costs a pass or two.
const MOST_TRIES: usize = 12;

/// The keys whose values are options, each as `"key":`.
#[derive(Default)]
pub(super) struct OptionKeys {
    pub(super) single: Vec<String>,
    pub(super) lists: Vec<String>,
}

impl OptionKeys {
    /// If an option comes next in this reply, its key and what has been written of it: nothing, or its quotation mark.
    pub(super) fn opening(&self, reply: &[u8]) -> Option<(&str, &'static [u8])> {
        if let Some(key) = self
            .single
            .iter()
            .find(|key| reply.ends_with(key.as_bytes()))
        {
            return Some((key, b""));
        }
        if !reply.ends_with(b"[\"") && !reply.ends_with(b", \"") {
            return None;
        }
        let bracket = reply.iter().rposition(|byte| matches!(byte, b'[' | b']'))?;
        let before = reply[..=bracket].strip_suffix(b" [")?;
        Some((
            self.lists
                .iter()
                .find(|key| before.ends_with(key.as_bytes()))?,
            b"\"",
        ))
    }
}

/// The start of an option, or all of it.
#[derive(Clone)]
pub(super) struct Branch {
    pub(super) tokens: Vec<(u32, Token)>,
    written: Vec<u8>,
    chance: f64,
    /// Its chance times the best vote that it can yet get. No option that starts so has more.
    score: f64,
}

impl Branch {
    fn push(&mut self, id: u32, token: Token, votes: &Votes) {
        let mut chance = token.probability;
        // Whatever follows a quotation mark in its token is no part of the option.
        if token.bytes.starts_with(b"\"") {
            chance += token
                .rivals
                .iter()
                .filter(|rival| rival.0.starts_with(b"\""))
                .map(|rival| rival.1)
                .sum::<f64>();
        }
        self.chance *= chance;
        self.written.extend(&token.bytes);
        self.score = self.chance * votes.most_for(&self.written);
        self.tokens.push((id, token));
    }
}

pub(super) enum Next {
    GoOn,
    /// Go back to the start, and write this.
    Try(Branch),
    /// The same, and the search is over.
    Settle(Branch),
    Done,
}

pub(super) struct Search {
    current: Branch,
    untried: Vec<Branch>,
    best: Option<Branch>,
    tries: usize,
    votes: Votes,
}

impl Search {
    pub(super) fn new(opening: &[u8], votes: Votes) -> Self {
        let current = Branch {
            tokens: Vec::new(),
            written: opening.to_vec(),
            chance: 1.0,
            score: votes.most_for(opening),
        };
        Self {
            current,
            untried: Vec::new(),
            best: None,
            tries: 0,
            votes,
        }
    }

    /// The allowed tokens besides the chosen one that could yet lead to a better option.
    pub(super) fn others(&self, chosen: u32, allowed: &SimpleVob, chances: &Chances) -> Vec<u32> {
        let mut others = allowed.to_list();
        others.retain(|token| {
            *token != chosen && self.current.score * chances.get(*token) > self.bar()
        });
        others.sort_by(|a, b| chances.get(*b).total_cmp(&chances.get(*a)));
        others.truncate(MOST_TRIES);
        others
    }

    fn bar(&self) -> f64 {
        self.best.as_ref().map_or(0.0, |best| best.score)
    }

    pub(super) fn pass_over(&mut self, id: u32, token: Token) {
        let mut branch = self.current.clone();
        branch.push(id, token, &self.votes);
        self.untried.push(branch);
    }

    pub(super) fn take(&mut self, id: u32, token: Token) {
        self.current.push(id, token, &self.votes);
    }

    pub(super) fn next(&mut self, is_whole: bool) -> Next {
        let is_best = self.best.is_none() || self.current.score > self.bar();
        if is_best && !is_whole {
            return Next::GoOn;
        }
        if is_best {
            self.best = Some(self.current.clone());
        }
        let bar = self.bar();
        self.untried.sort_by(|a, b| a.score.total_cmp(&b.score));
        match self.untried.pop() {
            Some(branch) if branch.score > bar && self.tries < MOST_TRIES => {
                self.tries += 1;
                self.current = branch.clone();
                Next::Try(branch)
            }
            _ if is_best => Next::Done,
            _ => self.best.take().map_or(Next::Done, Next::Settle),
        }
    }
}
