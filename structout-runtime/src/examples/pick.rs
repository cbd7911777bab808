//! Picks the examples for one input, and writes their answers in the form that the model must use.
//!
//! That form is given by the contract, which describes the answer's type as it looks in JSON.

use std::collections::HashSet;

use structout_core::contract::Contract;
use structout_core::decode::{Aligned, Decoder};
use structout_core::digest::sha256;
use structout_core::path::{is_within, join_path};
use structout_core::source::{Locale, normalized_words};
use structout_core::tree::{Tree, Value};
use structout_core::violation::list_violations;

use super::{CallRanker, Examples, PoolCase};
use crate::model::{ErrorKind, Failure};
use crate::ranker::Passages;

/// How many more cases are ranked than are shown, to replace those that are skipped.
const EXTRA_CANDIDATES: usize = 64;

/// A pool, and the number of its cases to show with each input.
#[derive(Clone)]
pub(crate) struct ExamplePicker {
    pub(super) examples: Examples,
    count: usize,
    /// The ranker, once the call has it. Long examples are then shown as excerpts.
    pub(crate) ranker: Option<CallRanker>,
}

/// A held-out case, which is being evaluated. No example may have its id or its words, or the label
/// would leak.
#[derive(Clone)]
pub(crate) struct HeldOutCase {
    pub(super) id: String,
    /// The input's words, without letter case and punctuation.
    pub(super) words: String,
}

impl HeldOutCase {
    #[cfg(feature = "eval")]
    pub(crate) fn new(id: &str, input: &str) -> Self {
        Self {
            id: id.to_owned(),
            words: normalized_words(input),
        }
    }

    /// Returns true if `input` has the same words as the held-out case's. An evaluation uses this
    /// to drop a call's fixed examples that would give the answer away.
    pub(crate) fn has_input(&self, input: &str) -> bool {
        self.words == normalized_words(input)
    }
}

/// The examples for one input. The nearest is last, where it stands next to the input.
#[derive(Clone, Default)]
pub(crate) struct PickedExamples {
    /// The id of each example, for the report.
    pub(crate) ids: Vec<String>,
    /// The input of each example, and its answer as the JSON that the model should write.
    pub(crate) examples: Vec<(String, String)>,
    /// A note for the report, if a case was skipped because it does not fit the contract. It names
    /// the first such case.
    pub(crate) note: Option<String>,
}

impl ExamplePicker {
    pub(crate) fn new(examples: &Examples, count: usize) -> Self {
        Self {
            examples: examples.clone(),
            count,
            ranker: None,
        }
    }

    pub(crate) fn has_ranker(&self) -> bool {
        self.examples.has_ranker
    }

    /// Returns a hash of all that decides which cases an input gets. It is part of the prompt's
    /// hash, which thresholds and journals store.
    pub(crate) fn fingerprint(&self) -> String {
        let ranking = self.examples.ranking.as_ref().map_or("", |(name, _)| name);
        sha256([
            &self.examples.pool.fingerprint,
            &self.count.to_string(),
            ranking,
        ])
    }

    /// Returns positions in the pool, the nearest to `input` first.
    async fn rank(&self, input: &str) -> Result<Vec<usize>, Failure> {
        let Some((_, rank)) = &self.examples.ranking else {
            let count = self.count.saturating_add(EXTRA_CANDIDATES);
            return Ok(self.examples.nearest(input, count));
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

    /// Returns the nearest cases to `input`. It skips the held-out case, duplicates, and cases
    /// whose answers do not fit the contract.
    pub(crate) async fn pick(
        &self,
        input: &str,
        held_out: Option<&HeldOutCase>,
        contract: &Contract,
        locale: Option<Locale>,
    ) -> Result<PickedExamples, Failure> {
        let mut picked = PickedExamples::default();
        let mut seen = HashSet::new();
        for position in self.rank(input).await? {
            if picked.ids.len() == self.count {
                break;
            }

            let case = &self.examples.pool.cases[position];
            let words = normalized_words(&case.input);
            let is_held_out =
                held_out.is_some_and(|held_out| held_out.id == case.id || held_out.words == words);
            if is_held_out || !seen.insert((words, &case.answer)) {
                continue;
            }

            let Aligned {
                tree, violations, ..
            } = self.aligned(case, contract);
            if violations.is_empty() {
                let answer = tree.to_reply(contract.wrapper);
                picked.ids.push(case.id.clone());
                (picked.examples).push((self.shown_input(&case.input, tree, locale), answer));
            } else {
                let why = list_violations(&violations, "; ");
                let note = format!("the example `{}` was passed over: {why}", case.id);
                picked.note.get_or_insert(note);
            }
        }

        picked.ids.reverse();
        picked.examples.reverse();
        Ok(picked)
    }

    /// Returns what the model is shown of an example's `input`: of a long one, the lines that have its
    /// `answer`.
    fn shown_input(&self, input: &str, answer: Tree, locale: Option<Locale>) -> String {
        let ranker = self.ranker.as_ref();
        let Some(ranker) = ranker.filter(|_| Passages::may_shorten(input)) else {
            return input.to_owned();
        };

        let passages = ranker.rank(input, locale).passages_showing(answer);
        passages.map_or_else(|| input.to_owned(), |passages| passages.excerpt(input))
    }

    /// Returns a case's answer in the form of the contract, with its violations of that. A field that
    /// has no label is left out, since any value would be an invented label.
    pub(super) fn aligned(&self, case: &PoolCase, contract: &Contract) -> Aligned {
        let decoder = Decoder {
            plain: true,
            ..Decoder::new(contract)
        };
        let mut aligned = decoder.align(&case.answer);

        if self.examples.pool.is_partial {
            drop_unlabelled_fields(&mut aligned, contract);
        }
        aligned
    }
}

/// Removes an answer's fields that have no label, together with their violations.
fn drop_unlabelled_fields(aligned: &mut Aligned, contract: &Contract) {
    let root = contract.wrapper.unwrap_or_default();
    let mut unlabelled = Vec::new();
    omit_unlabelled(&mut aligned.tree, root, &mut unlabelled);

    aligned.violations.retain(|violation| {
        !unlabelled
            .iter()
            .any(|path| is_within(violation.path(), path))
    });
}

/// Removes the fields that have no label from the tree, and adds their paths to `unlabelled`. A
/// list or a map is one label, so only objects are entered.
fn omit_unlabelled(tree: &mut Tree, path: &str, unlabelled: &mut Vec<String>) {
    let Value::Object(members) = &mut tree.value else {
        return;
    };
    for (name, member) in members {
        let path = join_path(path, name);
        // An empty span means that the case's JSON does not have this field. The decoder has then
        // filled it in, and `Omitted` keeps its key out of the reply.
        let is_unlabelled = member.span.is_empty()
            && matches!(member.value, Value::Null | Value::Absent | Value::Unread);
        if is_unlabelled {
            member.value = Value::Omitted;
            unlabelled.push(path);
        } else {
            omit_unlabelled(member, &path, unlabelled);
        }
    }
}
