//! The examples for one input, as a model is to read them.

use std::collections::HashSet;

use structout_core::check::list;
use structout_core::contract::Contract;
use structout_core::decode::Reading;
use structout_core::digest::sha256;
use structout_core::path::{is_within, joined};
use structout_core::source::words;
use structout_core::tree::{Tree, Value};

use super::{Examples, Labelled};
use crate::model::{ErrorKind, Failure};

/// How many more cases are ranked than are shown, to stand in for those that are passed over.
const SPARES: usize = 64;

#[derive(Clone)]
pub(crate) struct Picker {
    examples: Examples,
    count: usize,
}

/// A case that is being evaluated. No example may have its id or its words.
#[derive(Clone)]
pub(crate) struct Hidden {
    id: String,
    words: String,
}

impl Hidden {
    #[cfg(feature = "eval")]
    pub(crate) fn new(id: &str, input: &str) -> Self {
        Self {
            id: id.to_owned(),
            words: words(input),
        }
    }

    pub(crate) fn has_input(&self, input: &str) -> bool {
        self.words == words(input)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Picked {
    /// Both have the nearest last, where it stands next to the input.
    pub(crate) ids: Vec<String>,
    /// Input and wire JSON.
    pub(crate) examples: Vec<(String, String)>,
    pub(crate) note: Option<String>,
}

impl Picker {
    pub(crate) fn new(examples: &Examples, count: usize) -> Self {
        Self {
            examples: examples.clone(),
            count,
        }
    }

    /// A hash of all that decides which cases an input gets. Thresholds and journals hold it.
    pub(crate) fn fingerprint(&self) -> String {
        let ranking = self.examples.ranking.as_ref().map_or("", |(name, _)| name);
        sha256([
            &self.examples.pool.fingerprint,
            &self.count.to_string(),
            ranking,
        ])
    }

    async fn ranked(&self, input: &str) -> Result<Vec<usize>, Failure> {
        let Some((_, rank)) = &self.examples.ranking else {
            return Ok(self
                .examples
                .nearest(input, self.count.saturating_add(SPARES)));
        };
        let failed = |why| {
            Failure::new(
                ErrorKind::CheckFailed,
                format!("the examples could not be ranked: {why}"),
            )
        };
        let positions = rank(input.to_owned()).await.map_err(failed)?;
        let size = self.examples.pool.cases.len();
        match positions.iter().find(|position| **position >= size) {
            Some(position) => Err(failed(format!(
                "the pool of {size} cases has no position {position}"
            ))),
            None => Ok(positions),
        }
    }

    pub(crate) async fn pick(
        &self,
        input: &str,
        hidden: Option<&Hidden>,
        contract: &Contract,
    ) -> Result<Picked, Failure> {
        let mut picked = Picked::default();
        let mut seen = HashSet::new();
        for position in self.ranked(input).await? {
            if picked.ids.len() == self.count {
                break;
            }
            let case = &self.examples.pool.cases[position];
            let words = words(&case.input);
            let is_hidden =
                hidden.is_some_and(|hidden| hidden.id == case.id || hidden.words == words);
            if is_hidden || !seen.insert((words, &case.answer)) {
                continue;
            }
            match self.reply(case, contract) {
                Ok(reply) => {
                    picked.ids.push(case.id.clone());
                    picked.examples.push((case.input.clone(), reply));
                }
                Err(why) => {
                    picked
                        .note
                        .get_or_insert(format!("the example `{}` was passed over: {why}", case.id));
                }
            }
        }
        picked.ids.reverse();
        picked.examples.reverse();
        Ok(picked)
    }

    /// A field that has no label is left out, since any value would teach the model something that nobody said.
    fn reply(&self, case: &Labelled, contract: &Contract) -> Result<String, String> {
        let mut aligned = Reading {
            plain: true,
            ..Reading::new(contract)
        }
        .align(&case.answer);
        let mut unlabelled = Vec::new();
        if self.examples.pool.is_partial {
            leave_out(
                &mut aligned.tree,
                contract.wrapper.unwrap_or_default(),
                &mut unlabelled,
            );
        }
        aligned
            .violations
            .retain(|wrong| !unlabelled.iter().any(|path| is_within(wrong.path(), path)));
        if aligned.violations.is_empty() {
            Ok(aligned.tree.to_reply(contract.wrapper))
        } else {
            Err(list(&aligned.violations, "; "))
        }
    }
}

/// A list or a map is one label, so only objects are entered.
fn leave_out(tree: &mut Tree, path: &str, unlabelled: &mut Vec<String>) {
    let Value::Object(members) = &mut tree.value else {
        return;
    };
    for (name, member) in members {
        let path = joined(path, name);
        if member.span.is_empty()
            && matches!(member.value, Value::Null | Value::Absent | Value::Unread)
        {
            member.value = Value::Decoy;
            unlabelled.push(path);
        } else {
            leave_out(member, &path, unlabelled);
        }
    }
}
