//! The strategy that reads a long input in chunks, each in a child run, and merges their answers.
//!
//! Each file uses only those before it: `split`, `labels`, `headings`, `tables`, `answer`, `document`,
//! `sections`, `items`, `far_text`, `excerpts`, `far_values`, `records`, `extents`, `long_items`,
//! `reading`, `compare`, `by_place`, `cuts`, `owners`, `background`, `join`, `conflicts`,
//! `merge`, `reader`, `rereads`, `ending`, and this one.

mod answer;
mod background;
mod by_place;
mod compare;
mod conflicts;
mod cuts;
mod document;
mod ending;
mod excerpts;
mod extents;
mod far_text;
mod far_values;
mod headings;
mod items;
mod join;
mod labels;
mod long_items;
mod merge;
mod owners;
mod reader;
mod reading;
mod records;
mod rereads;
mod sections;
mod split;
mod tables;

use std::collections::HashSet;
use std::ops::Range;

use structout_core::contract::Contract;
use structout_core::model::estimate_tokens;
use structout_core::source::Source;
use structout_core::tree::Tree;

use self::answer::ChunkAnswer;
use self::conflicts::Conflict;
use self::document::Document;
use self::ending::{Candidate, first_failure, is_interruption, missing_ranges};
use self::join::Joiner;
use self::merge::Merger;
use self::reader::{Reader, can_split, is_too_long};
use self::rereads::reread;
pub use self::split::Chunks;
use super::votes;
use crate::model::Usage;
use crate::run::{Answer, AttemptOutcome, Driver, Input, Stop};
use crate::{Confidence, Method, Violation};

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
    /// The values on which the chunks disagree.
    conflicts: Vec<Conflict>,
    /// A violation for each reason why a list's items may have been counted wrongly.
    doubts: Vec<Violation>,
    /// The passages whose answers decide which items of the overlaps are one.
    wanted: HashSet<Range<usize>>,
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
        let Some(input) = sources.all().last().cloned() else {
            return votes::answer(driver).await;
        };
        let text = &*input.text;

        // An input that fits in one chunk is an ordinary call, in which the model sees all of it
        // and any violation can be re-asked.
        let fits = text.trim().is_empty() || text.chars().nth(self.chunks.chars).is_none();
        if self.ranges.is_none() && fits {
            let may_be_split = can_split(text.trim());
            driver.allow_split(may_be_split);
            match votes::answer(driver).await {
                Err(Stop::Failed(failure)) if is_too_long(&failure) && may_be_split => {}
                result => return result,
            }
            driver.split_input();
            self.ranges = Some(self.chunks.halves(text, 0..text.len()));
        }

        let ranges = self
            .ranges
            .get_or_insert_with(|| self.chunks.split(text, 0..text.len()))
            .clone();
        let document = Document::new(self.chunks, sources.with_fresh_cache(), input);
        self.read_and_merge(driver, document, ranges).await
    }

    /// Reads the chunks, merges their answers, and has the model settle what is in doubt.
    async fn read_and_merge(
        &self,
        driver: &mut Driver,
        mut document: Document,
        chunks: Vec<Range<usize>>,
    ) -> Result<Answer, Stop> {
        let contract = driver.machine().contract().clone();
        let earlier_attempts = driver.machine().report().attempts.len();
        let mut reader = Reader::new(driver, &self.shared_input);

        let first_chunks = reader.read_chunks(driver, &mut document, chunks).await?;
        let reread = reread(&mut reader, driver, &mut document, &first_chunks).await?;
        let answered = with_first_answers(&document, &reread.chunks, &first_chunks);

        let mut merged = loop {
            let merged = merge(&contract, &document, answered);
            let Some(unread) = document.unread(&merged.wanted) else {
                break merged;
            };
            // The tree is as large as the whole answer, and will be made again.
            drop(merged);
            reader.read_passages(driver, &mut document, unread).await?;
        };

        let missing = missing_ranges(&document, answered);
        merged.wanted.extend(reread.wanted);
        let mut failure = first_failure(&document, &reread.chunks, &missing, &merged.wanted)
            .or_else(|| reread.failures.into_iter().find(is_interruption));
        if failure.is_none() && !merged.conflicts.is_empty() && self.chunks.resolves_conflicts {
            let Merged {
                tree, conflicts, ..
            } = &mut merged;
            match reader.resolve(driver, &document, tree, conflicts).await {
                Ok(()) => {}
                Err(Stop::Failed(interruption)) => failure = Some(interruption),
                Err(Stop::Waiting) => return Err(Stop::Waiting),
            }
        }

        let confidence = document
            .is_scored()
            .then(|| confidence(driver, &merged.tree, earlier_attempts))
            .flatten();

        let mut doubts = merged.doubts;
        doubts.extend(reread.doubts);
        let conflicts = merged.conflicts.iter();
        doubts.extend(conflicts.map(|conflict| conflict.for_review(&contract)));
        let candidate = Candidate {
            tree: merged.tree,
            confidence,
            doubts,
            missing,
            failure,
        };
        candidate.validate(driver, document.into_sources()).await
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
                prompt_tokens + estimate_tokens(self.chunks.with_overlap(text, &chunk).len()),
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

/// Returns the `chunks` if all have an answer, and otherwise the `first_chunks` that they were joined
/// from, so that a call which fails on the second reading keeps the first.
fn with_first_answers<'a>(
    document: &Document,
    chunks: &'a [Range<usize>],
    first_chunks: &'a [Range<usize>],
) -> &'a [Range<usize>] {
    let is_answered = |chunk| document.answer_of_chunk(chunk).is_some();
    if chunks.iter().all(is_answered) {
        chunks
    } else {
        first_chunks
    }
}

/// Merges the answers of the chunks that have one.
fn merge(contract: &Contract, document: &Document, chunks: &[Range<usize>]) -> Merged {
    let mut passages = Vec::new();
    let mut answers = Vec::new();
    for (passage, tree) in chunks
        .iter()
        .filter_map(|chunk| document.answer_of_chunk(chunk))
    {
        let chunk = passages.len();
        answers.push(ChunkAnswer { tree, chunk });
        passages.push(passage);
    }

    let joiner = Joiner {
        document,
        passages: &passages,
        wanted: HashSet::new(),
        doubts: Vec::new(),
    };
    let mut merger = Merger::new(contract, joiner);
    let root_path = contract.wrapper.unwrap_or_default();
    Merged {
        tree: merger.merge(&contract.root, answers, root_path, false),
        conflicts: merger.conflicts,
        doubts: merger.doubts,
        wanted: merger.joiner.wanted,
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
