//! The strategy that reads a long input in chunks, each in a child run, and merges their answers.
//!
//! Each file uses only those before it: `split`, `answer`, `repeats`, `join`, `merge`, `conflicts`,
//! `reader`, and this one.

mod answer;
mod conflicts;
mod join;
mod merge;
mod reader;
mod repeats;
mod split;

use std::ops::Range;

use structout_core::model::estimate_tokens;
use structout_core::source::{Source, Sources};
use structout_core::tree::{Style, Tree};
use structout_core::violation::list_violations;

use self::join::Joiner;
use self::merge::Merger;
use self::reader::{ChunkReader, can_split, is_too_long};
pub use self::split::Chunks;
use super::votes;
use crate::model::{ErrorKind, Failure, Usage};
use crate::run::{Answer, AttemptOutcome, Driver, Input, Stop, Unfinished};
use crate::{Confidence, Method, Quotes, Violation, ViolationKind};

/// The most unread ranges that an error's message lists.
const MAX_LISTED_RANGES: usize = 5;

/// The state of one chunked call.
pub(crate) struct Chunking {
    chunks: Chunks,
    /// What goes with every chunk: the call's input without its text.
    shared_input: Input,
    /// The chunks' byte ranges, once the input has been split. A fallback reads the same ones.
    ranges: Option<Vec<Range<usize>>>,
}

/// The chunks' merged answer, before it is validated.
struct Merged {
    tree: Tree,
    /// A violation for each value on which the chunks still disagree.
    conflicts: Vec<Violation>,
    /// The chunks that gave no answer, in order.
    failed: Vec<(Range<usize>, Failure)>,
    /// The cancellation or the limit that kept the model from being asked about the conflicts.
    interruption: Option<Failure>,
    confidence: Option<Confidence>,
}

impl Chunking {
    /// `input` is mutable only so that its text, which may be large, need not be copied.
    pub(crate) fn new(chunks: Chunks, input: &mut Input) -> Box<Self> {
        let text = std::mem::take(&mut input.text);
        let shared_input = input.clone();
        input.text = text;
        Box::new(Self {
            chunks,
            shared_input,
            ranges: None,
        })
    }

    /// Returns the call's answer, from one request if the input fits and otherwise from its chunks.
    pub(super) async fn answer(&mut self, driver: &mut Driver) -> Result<Answer, Stop> {
        // The text is taken from the sources, where `cut_to_fit` has been applied to it.
        let sources = driver.machine().sources();
        let Some(document) = sources.all().last().cloned() else {
            return votes::answer(driver).await;
        };
        let text = &*document.text;

        // An input that fits in one chunk is an ordinary call, in which the model sees all of it
        // and any violation can be re-asked.
        let mut first_split = self.chunks;
        if self.ranges.is_none() && text.chars().nth(self.chunks.chars).is_none() {
            driver.allow_split(can_split(text));
            match votes::answer(driver).await {
                Err(Stop::Failed(failure)) if is_too_long(&failure) && can_split(text) => {}
                result => return result,
            }
            driver.split_input();
            first_split = self.chunks.halved(text);
        }

        let ranges = self
            .ranges
            .get_or_insert_with(|| first_split.split(text, 0..text.len()))
            .clone();
        let sources = sources.with_fresh_cache();
        let merged = self
            .read_and_merge(driver, &document, &sources, ranges)
            .await?;
        validate(driver, merged, sources).await
    }

    /// Reads the chunks at `ranges`, merges their answers, and has the model resolve conflicts.
    async fn read_and_merge(
        &self,
        driver: &mut Driver,
        document: &Source,
        sources: &Sources,
        ranges: Vec<Range<usize>>,
    ) -> Result<Merged, Stop> {
        let contract = driver.machine().contract().clone();
        let earlier_attempts = driver.machine().report().attempts.len();
        let reader = ChunkReader::new(driver, self.chunks, &self.shared_input, document, sources);

        driver.expect_children(ranges.len());
        let results = reader.read_all(driver, ranges).await?;
        for (_, report) in results.reports {
            driver.absorb(report);
        }
        let are_all_scored = results
            .answers
            .iter()
            .all(|answer| answer.tree.confidence.is_some());

        let joiner = Joiner {
            sources,
            input_start: document.start,
            notes: Default::default(),
        };
        let mut merger = Merger {
            contract: &contract,
            joiner,
            conflicts: Vec::new(),
        };
        let root_path = contract.wrapper.unwrap_or_default();
        let mut tree = merger.merge(&contract.root, results.answers, root_path, false);
        for note in &merger.joiner.notes {
            driver.note(note);
        }

        let mut conflicts = merger.conflicts;
        let mut interruption = None;
        if !conflicts.is_empty() && results.failed.is_empty() && self.chunks.resolves_conflicts {
            match reader.resolve(driver, &mut tree, &mut conflicts).await {
                Ok(()) => {}
                Err(Stop::Failed(failure)) => interruption = Some(failure),
                Err(Stop::Waiting) => return Err(Stop::Waiting),
            }
        }

        Ok(Merged {
            conflicts: conflicts
                .iter()
                .map(|conflict| conflict.for_review(&contract))
                .collect(),
            confidence: if are_all_scored {
                confidence(driver, &tree, earlier_attempts)
            } else {
                None
            },
            failed: results.failed,
            interruption,
            tree,
        })
    }

    /// Returns the likely usage of each chunk's first request.
    pub(super) fn likely_requests(&self, driver: &Driver) -> Vec<Usage> {
        let whole = driver.likely_usage();
        let sources = driver.machine().sources();
        let Some(Source { text, .. }) = sources.all().last() else {
            return vec![whole];
        };

        let prompt_tokens = whole
            .input_tokens
            .saturating_sub(estimate_tokens(text.len()));
        let usage = |chunk: Range<usize>| {
            Usage::new(
                prompt_tokens + estimate_tokens(chunk.len()),
                whole.output_tokens,
            )
        };
        self.chunks
            .split(text, 0..text.len())
            .into_iter()
            .map(usage)
            .collect()
    }
}

/// Returns the merged tree's confidence. The first `earlier_attempts` were not made for this tree.
fn confidence(driver: &mut Driver, tree: &Tree, earlier_attempts: usize) -> Option<Confidence> {
    let machine = driver.machine();
    let attempts = &machine.report().attempts[earlier_attempts..];

    // Two models' confidences are not on one scale.
    let model = machine.profile().id();
    if attempts
        .iter()
        .any(|attempt| attempt.outcome == AttemptOutcome::Valid && attempt.model != model)
    {
        driver.note("there is no confidence, because a fallback read some of the chunks");
        return None;
    }

    let method = if attempts.iter().any(|attempt| attempt.is_sample) {
        Method::Votes(machine.task().settings.votes())
    } else {
        Method::Probabilities
    };
    Confidence::of(tree, machine.contract().wrapper, method)
}

/// Returns the merged answer if it is whole and valid. Otherwise the run ends with what was read.
async fn validate(driver: &mut Driver, merged: Merged, sources: Sources) -> Result<Answer, Stop> {
    let Merged {
        tree,
        conflicts,
        failed,
        interruption,
        confidence,
    } = merged;
    let contract = driver.machine().contract().clone();
    let text = tree.to_reply(contract.wrapper);
    let missing = unread_ranges(&failed);

    // While a chunk is missing, what has been read is no answer to validate.
    let (violations, failure) = if let Some((_, first)) = failed.first() {
        (Vec::new(), unread_failure(first, &missing))
    } else if let Some(failure) = interruption {
        (conflicts, failure)
    } else {
        match driver.validate(&text, &sources).await {
            Ok(Ok(mut answer)) if conflicts.is_empty() => {
                answer.quotes = Quotes::from_placed_tree(&contract, sources, tree);
                answer.confidence = confidence;
                return Ok(answer);
            }
            Ok(result) => violations_failure(conflicts, result.err().unwrap_or_default()),
            Err(failure) => (conflicts, failure),
        }
    };

    let unfinished = Unfinished {
        value: tree.to_plain(Style::Verbatim),
        missing,
        quotes: Quotes::from_placed_tree(&contract, sources, tree),
    };
    Err(driver.reject(text, violations, failure, unfinished))
}

/// Returns the ranges of the failed chunks, with those that touch made one.
fn unread_ranges(failed: &[(Range<usize>, Failure)]) -> Vec<Range<usize>> {
    let mut ranges = Vec::<Range<usize>>::new();
    for (chunk, _) in failed {
        match ranges.last_mut() {
            Some(last) if chunk.start <= last.end => last.end = last.end.max(chunk.end),
            _ => ranges.push(chunk.clone()),
        }
    }
    ranges
}

/// Returns the first failed chunk's failure, with the unread ranges in its message.
fn unread_failure(first: &Failure, unread: &[Range<usize>]) -> Failure {
    let listed: Vec<_> = unread
        .iter()
        .take(MAX_LISTED_RANGES)
        .map(|range| format!("{range:?}"))
        .collect();
    let more = if unread.len() > MAX_LISTED_RANGES {
        " and more"
    } else {
        ""
    };

    let mut failure = first.clone();
    failure.message = format!(
        "bytes {}{more} of the input were not read, and `Error::unfinished` has the rest: {}",
        listed.join(", "),
        failure.message
    );
    failure
}

/// Joins the conflicts and the validator's violations, and returns them with their failure.
fn violations_failure(
    conflicts: Vec<Violation>,
    mut found: Vec<Violation>,
) -> (Vec<Violation>, Failure) {
    // A rule may object only because the wrong one of the conflicting values is in the answer.
    if !conflicts.is_empty() {
        found.retain(|violation| violation.kind() != ViolationKind::Rule);
    }
    let violations = [conflicts, found].concat();

    let listed = list_violations(&violations, "; ");
    let failure = if violations.iter().all(Violation::is_for_review) {
        Failure::new(
            ErrorKind::NeedsReview,
            format!("the answer needs a person's review: {listed}"),
        )
    } else {
        Failure::new(
            ErrorKind::Invalid,
            format!("the chunks' answers are not valid together: {listed}"),
        )
    };
    (violations, failure)
}
