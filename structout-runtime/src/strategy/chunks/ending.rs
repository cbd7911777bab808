//! How a chunked call ends: with the merged answer, held for review, or failed with what it has read.

use std::collections::HashSet;
use std::ops::Range;

use structout_core::decode::Decoder;
use structout_core::source::Sources;
use structout_core::tree::Tree;
use structout_core::violation::list_violations;

use super::document::Document;
use super::reader::is_too_long;
use crate::model::{ErrorKind, Failure};
use crate::run::{Answer, Driver, Stop, Unfinished, needs_review};
use crate::{Confidence, Quotes, Violation, ViolationKind};

/// The most unread ranges that an error's message lists.
const MAX_LISTED_RANGES: usize = 5;

/// The merged answer, with all that stands against it before it is validated.
pub(super) struct Candidate {
    pub(super) tree: Tree,
    pub(super) confidence: Option<Confidence>,
    /// A violation for each value or overlap on which the chunks disagree.
    pub(super) doubts: Vec<Violation>,
    /// The ranges of the input that were not read.
    pub(super) missing: Vec<Range<usize>>,
    /// Why a request that the answer needs has no reply.
    pub(super) failure: Option<Failure>,
}

impl Candidate {
    /// Returns the answer if it is whole and valid. Otherwise the run ends with what was read.
    pub(super) async fn validate(
        self,
        driver: &mut Driver,
        sources: Sources,
    ) -> Result<Answer, Stop> {
        let contract = driver.machine().contract().clone();
        let text = self.tree.to_reply(contract.wrapper);

        let validated = match self.failure {
            Some(failure) => Err(failure),
            None => driver.validate(&text, &sources).await,
        };
        let (violations, failure) = match validated {
            Ok(Ok(mut answer)) if self.doubts.is_empty() => {
                answer.quotes = Quotes::from_placed_tree(&contract, sources, self.tree);
                answer.confidence = self.confidence;
                return Ok(answer);
            }
            Ok(result) => {
                let has_type = Decoder::realign(&contract, &text).fits();
                held_or_invalid(self.doubts, result.err().unwrap_or_default(), has_type)
            }
            Err(failure) => (self.doubts, failure),
        };

        let unfinished = Unfinished {
            missing: self.missing,
            ..Unfinished::new(&contract, sources, self.tree, &violations, self.confidence)
        };
        Err(driver.reject(text, violations, failure, unfinished))
    }
}

/// Returns the ranges of the chunks that have no answer, with neighbours made one.
pub(super) fn missing_ranges(document: &Document, chunks: &[Range<usize>]) -> Vec<Range<usize>> {
    let is_missing = |chunk: &Range<usize>| document.answer_of_chunk(chunk).is_none();
    chunks
        .chunk_by(|a, b| is_missing(a) == is_missing(b))
        .filter(|run| is_missing(&run[0]))
        .map(|run| run[0].start..run[run.len() - 1].end)
        .collect()
}

/// Returns the failure of the first chunk that has one, or else that of a passage which the merging
/// has `wanted` or which may be a heading. If the model could not answer for such a passage, that
/// is only a doubt.
pub(super) fn first_failure(
    document: &Document,
    chunks: &[Range<usize>],
    missing: &[Range<usize>],
    wanted: &HashSet<Range<usize>>,
) -> Option<Failure> {
    let failure_of = |passage: &Range<usize>| document.result(passage)?.as_ref().err();
    let of_chunk = |chunk| failure_of(&document.passage_of(chunk));
    if let Some(failure) = chunks.iter().find_map(of_chunk) {
        return Some(with_missing_ranges(failure.clone(), missing));
    }

    let headings = chunks
        .iter()
        .flat_map(|chunk| document.prerequisites(chunk));
    let mut others: Vec<_> = wanted.iter().cloned().chain(headings).collect();
    others.sort_by_key(|passage| (passage.start, passage.end));
    let mut failures = others.iter().filter_map(failure_of);
    failures.find(|failure| is_interruption(failure)).cloned()
}

/// Returns true unless the failure is that the model could not answer for its text.
pub(super) fn is_interruption(failure: &Failure) -> bool {
    !is_too_long(failure) && !matches!(failure.kind, ErrorKind::Invalid | ErrorKind::Refused)
}

fn with_missing_ranges(mut failure: Failure, missing: &[Range<usize>]) -> Failure {
    if missing.is_empty() {
        return failure;
    }

    let listed: Vec<_> = missing
        .iter()
        .take(MAX_LISTED_RANGES)
        .map(|range| format!("{range:?}"))
        .collect();
    let more = if missing.len() > MAX_LISTED_RANGES {
        " and more"
    } else {
        ""
    };

    failure.message = format!(
        "bytes {}{more} of the input were not read, and `Error::unfinished` has the rest: {}",
        listed.join(", "),
        failure.message
    );
    if is_too_long(&failure) {
        failure.message += "; a smaller `overlap` makes each chunk shorter";
    }
    failure
}

/// Joins the doubts and the validator's violations, and returns them with their failure.
///
/// No chunk could correct a rule or a constraint that only the merged answer breaks, so that is held
/// for a person. An answer is invalid unless it `has_type`, as when no chunk has a required value.
fn held_or_invalid(
    doubts: Vec<Violation>,
    mut found: Vec<Violation>,
    has_type: bool,
) -> (Vec<Violation>, Failure) {
    // A rule may object only because the wrong one of the conflicting values is in the answer.
    if !doubts.is_empty() {
        found.retain(|violation| violation.kind() != ViolationKind::Rule);
    }

    let mut violations = [doubts, found].concat();
    if !has_type {
        let listed = list_violations(&violations, "; ");
        let message = format!("the chunks' answers are not valid together: {listed}");
        return (violations, Failure::new(ErrorKind::Invalid, message));
    }

    violations = violations
        .into_iter()
        .map(Violation::needs_review)
        .collect();
    let failure = needs_review(&violations);
    (violations, failure)
}
