//! A value that may yet be taken back: a quote that can give way to null, or an option to a likelier one.

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokenizerEnv};
use structout_core::model::{Failure, Token};

use super::Writer;
use crate::chances::Chances;
use crate::distinct::Distinct;
use crate::fork::Fork;
use crate::options::{Next, Search};

pub(super) enum Doubt {
    Quote(Fork),
    Option(Search),
}

/// Where the value starts.
pub(super) struct Mark {
    matcher: Matcher,
    distinct: Distinct,
    /// The lengths of the reply's bytes, of the tokens so far, and of those that have been weighed.
    bytes: usize,
    tokens: usize,
    weighed: usize,
    /// What had been written of the value then, and what has by now.
    opening: &'static [u8],
    pub(super) value: Vec<u8>,
}

impl Mark {
    fn is_whole(&self) -> bool {
        match self.value.trim_ascii_start() {
            [] => false,
            [b'"', rest @ ..] => has_closing_quote(rest),
            [b'n', ..] => true,
            number => !number
                .iter()
                .all(|byte| matches!(byte, b'-' | b'.' | b'0'..=b'9')),
        }
    }
}

fn has_closing_quote(string: &[u8]) -> bool {
    let mut escaped = false;
    for &byte in string {
        if byte == b'"' && !escaped {
            return true;
        }
        escaped = byte == b'\\' && !escaped;
    }
    false
}

impl Writer {
    pub(super) fn is_at_optional_quote(&self) -> bool {
        let written = self.draft.bytes.trim_ascii_end();
        self.keys
            .optional_quotes
            .iter()
            .any(|key| written.ends_with(key.as_bytes()))
    }

    pub(super) fn open_quote(&mut self, chances: &Chances, allowed: &SimpleVob) {
        let fork = Fork::new(chances, allowed, self.vocabulary.tok_trie());
        self.open = fork.map(|fork| (self.mark(b""), Doubt::Quote(fork)));
    }

    pub(super) fn open_option(&mut self) {
        if let Some(votes) = self.votes.as_ref().filter(|_| self.open.is_none())
            && let Some((key, opening)) = self.keys.options.opening(&self.written())
        {
            let search = Search::new(opening, votes.get(key).cloned().unwrap_or_default());
            self.open = Some((self.mark(opening), Doubt::Option(search)));
        }
    }

    fn mark(&self, opening: &'static [u8]) -> Mark {
        Mark {
            matcher: self.matcher.deep_clone(),
            distinct: self.distinct.clone(),
            bytes: self.draft.bytes.len(),
            tokens: self.tokens.len(),
            weighed: self.weighed.as_ref().map_or(0, Vec::len),
            opening,
            value: opening.to_vec(),
        }
    }

    /// Writes these in place of the open value.
    pub(super) fn go_back(&mut self, instead: Vec<(u32, Token)>) -> Result<(), Failure> {
        let Some((mark, doubt)) = &mut self.open else {
            return Ok(());
        };
        if let Doubt::Option(_) = doubt {
            self.usage.output_tokens -= (self.tokens.len() - mark.tokens) as u64;
        }
        self.matcher = mark.matcher.deep_clone();
        self.distinct = mark.distinct.clone();
        self.draft.bytes.truncate(mark.bytes);
        self.tokens.truncate(mark.tokens);
        self.forced.clear();
        if let Some(weighed) = &mut self.weighed {
            weighed.truncate(mark.weighed);
        }
        mark.value = mark.opening.to_vec();
        for (id, token) in instead {
            self.write_weighed(id, token)?;
        }
        Ok(())
    }

    /// Closes the open value once it is decided, and turns to another option where one may be likelier.
    pub(super) fn settle(&mut self) -> Result<(), Failure> {
        while let Some((mark, doubt)) = &mut self.open {
            let next = match doubt {
                Doubt::Option(search) => search.next(mark.is_whole()),
                Doubt::Quote(_) if mark.is_whole() => Next::Done,
                Doubt::Quote(_) => Next::GoOn,
            };
            match next {
                Next::GoOn => break,
                Next::Try(branch) => self.go_back(branch.tokens)?,
                Next::Settle(branch) => {
                    self.go_back(branch.tokens)?;
                    self.open = None;
                }
                Next::Done => self.open = None,
            }
        }
        Ok(())
    }
}
