//! The part of an answer that a held or failed call has.

use std::fmt;
use std::ops::Range;

use structout_core::decode::Decoder;
use structout_core::evidence::place_values;
use structout_core::schema::SharedContract;
use structout_core::source::Sources;
use structout_core::tree::{Style, Tree, Value};

use super::Machine;
use crate::confidence::{Neighbours, score_from_logprobs};
use crate::{Confidence, Method, Quotes, Violation};

/// What a held or failed call has of its answer: see
/// [`Error::unfinished`](crate::Error::unfinished).
#[derive(Clone)]
#[non_exhaustive]
#[doc(alias = "partial result")]
pub struct Unfinished {
    /// The answer in its plain serde form. A value that is missing or invalid is null, and one that
    /// only needs review is kept.
    pub value: serde_json::Value,
    /// The byte ranges of a chunked input that were not read, in order.
    pub missing: Vec<Range<usize>>,
    /// Where the `quoted` parts of `value` stand.
    pub quotes: Quotes,
    /// The confidence of the answer's parts, if the call asked for it and it was measured.
    pub confidence: Option<Confidence>,
}

impl Unfinished {
    /// Keeps the valid values of a `tree` whose values have their places.
    pub(crate) fn new(
        contract: &SharedContract,
        sources: Sources,
        mut tree: Tree,
        violations: &[Violation],
        confidence: Option<Confidence>,
    ) -> Self {
        // A violation of a record or a list does not say which of its values is wrong, so only a
        // value with no parts is set to null.
        for violation in violations {
            if !violation.is_for_review()
                && let Some(part) = tree.find_mut(&contract.steps(violation.path()))
                && part.parts().next().is_none()
            {
                *part = Value::Null.into();
            }
        }

        Self {
            value: tree.to_plain(Style::Verbatim),
            missing: Vec::new(),
            quotes: Quotes::from_placed_tree(contract, sources, tree),
            confidence,
        }
    }

    /// Returns what there is of the run's last answer that could be read.
    pub(super) fn of_run(machine: &Machine) -> Option<Self> {
        let contract = machine.contract();
        let answers = machine.validated_answers();
        let (text, violations, mut tree) =
            answers.into_iter().rev().find_map(|(text, found)| {
                let tree = Decoder::realigned_tree(contract, text);
                (tree.value != Value::Unread).then_some((text, found, tree))
            })?;

        // The report's confidence and the machine's logprobs are those of the last answer.
        let mut confidence = None;
        if text == machine.answer() && machine.task().settings.confidence {
            let measured = machine.report().confidence.clone();
            confidence = measured.or_else(|| confidence_from_logprobs(machine, &mut tree));
        }

        let sources = machine.sources();
        if contract.has_quoted {
            place_values(&mut tree, &sources);
        }
        Some(Self::new(contract, sources, tree, violations, confidence))
    }
}

/// Scores the last reply, which has not been scored if it was invalid or a rule has held it.
fn confidence_from_logprobs(machine: &Machine, tree: &mut Tree) -> Option<Confidence> {
    let wrapper = machine.contract().wrapper;
    let examples = machine.request().neighbours();
    let neighbours = Neighbours::new(&examples, wrapper);
    let sources = machine.sources();
    if !score_from_logprobs(
        tree,
        machine.answer(),
        machine.tokens(),
        &sources,
        &neighbours,
    ) {
        return None;
    }
    Confidence::of(tree, wrapper, Method::Probabilities)
}

/// Leaves out the value, which may be sensitive.
impl fmt::Debug for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unfinished")
            .field("missing", &self.missing)
            .finish_non_exhaustive()
    }
}
