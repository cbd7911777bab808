//! The child runs of a chunked call: one for each chunk, and one to resolve conflicting values.

use std::collections::VecDeque;
use std::ops::Range;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use structout_core::evidence::place_values;
use structout_core::schema::SharedContract;
use structout_core::source::{Source, Sources};
use structout_core::tree::Tree;

use super::answer::ChunkAnswer;
use super::conflicts::resolution_request;
use super::merge::Conflict;
use super::repeats::anchors;
use super::split::Chunks;
use crate::model::{ErrorKind, Failure};
use crate::phrase::Phrase;
use crate::run::{ChildReport, Driver, Excerpt, Input, Stop, Task};
use crate::strategy::votes;

/// A chunk of at most this many characters is not split, as it is not what makes a reply too long.
const MIN_SPLIT_CHARS: usize = 200;

/// Returns true if the text is long enough that halving it may help.
pub(super) fn can_split(text: &str) -> bool {
    text.chars().nth(MIN_SPLIT_CHARS).is_some()
}

/// Returns true if a shorter input may avoid the failure.
pub(super) fn is_too_long(failure: &Failure) -> bool {
    matches!(failure.kind, ErrorKind::Truncated | ErrorKind::TooLarge)
}

/// Starts the child runs of one document.
pub(super) struct ChunkReader<'a> {
    chunks: Chunks,
    /// The children's task. Its contract lets a chunk leave out what it does not state.
    task: Task,
    /// The context documents, examples and history, which go with every chunk.
    shared_input: &'a Input,
    /// The text that is split, which is the last of the `sources`.
    document: &'a Source,
    sources: &'a Sources,
    /// The call is in a provider's batch.
    is_batched: bool,
}

/// What the chunks' runs have given. Each list is in the order of the document.
#[derive(Default)]
pub(super) struct ChunkResults {
    pub(super) answers: Vec<ChunkAnswer>,
    pub(super) failed: Vec<(Range<usize>, Failure)>,
    pub(super) reports: Vec<(Range<usize>, ChildReport)>,
}

impl<'a> ChunkReader<'a> {
    pub(super) fn new(
        parent: &Driver,
        chunks: Chunks,
        shared_input: &'a Input,
        document: &'a Source,
        sources: &'a Sources,
    ) -> Self {
        let mut task = parent.machine().child_task();
        task.contract = SharedContract::new(task.contract.loosened());
        Self {
            chunks,
            task,
            shared_input,
            document,
            sources,
            is_batched: parent.is_batched(),
        }
    }

    /// Reads the chunks, a few at a time. One that is too long for the model is split again.
    pub(super) async fn read_all(
        &self,
        parent: &Driver,
        chunks: Vec<Range<usize>>,
    ) -> Result<ChunkResults, Stop> {
        let mut queue = VecDeque::from(chunks);
        let mut running = FuturesUnordered::new();
        let mut results = ChunkResults::default();
        let mut is_waiting = false;

        loop {
            let room = queue.len().min(self.chunks.concurrency - running.len());
            running.extend(queue.drain(..room).map(|chunk| self.read(parent, chunk)));
            let Some((chunk, result, report)) = running.next().await else {
                break;
            };

            results.reports.push((chunk.clone(), report));
            match result {
                Ok(tree) => results.answers.push(ChunkAnswer {
                    tree,
                    chunk: self.in_sources(&chunk),
                }),
                // The other chunks go on, so that all of their requests are in the same round.
                Err(Stop::Waiting) => is_waiting = true,
                Err(Stop::Failed(failure)) => {
                    self.on_failure(chunk, failure, &mut queue, &mut results)
                }
            }
        }
        if is_waiting {
            return Err(Stop::Waiting);
        }

        results.answers.sort_by_key(|answer| answer.chunk.start);
        results.failed.sort_by_key(|(chunk, _)| chunk.start);
        results.reports.sort_by_key(|(chunk, _)| chunk.start);
        Ok(results)
    }

    /// Queues the halves of a chunk that was too long, or else records it as failed.
    fn on_failure(
        &self,
        chunk: Range<usize>,
        failure: Failure,
        queue: &mut VecDeque<Range<usize>>,
        results: &mut ChunkResults,
    ) {
        let text = &self.document.text[chunk.clone()];
        if is_too_long(&failure) && can_split(text) {
            let halves = self.chunks.halved(text).split(&self.document.text, chunk);
            for half in halves.into_iter().rev() {
                queue.push_front(half);
            }
            return;
        }

        // The queued chunks would fail in the same way, unless a batch has their replies already.
        let affects_all = failure.kind == ErrorKind::Budget || failure.kind.affects_all_calls();
        if affects_all && !self.is_batched {
            results
                .failed
                .extend(queue.drain(..).map(|chunk| (chunk, failure.clone())));
        }
        results.failed.push((chunk, failure));
    }

    /// Reads one chunk in a child run. Returns the chunk, its answer and the run's report.
    async fn read(
        &self,
        parent: &Driver,
        chunk: Range<usize>,
    ) -> (Range<usize>, Result<Tree, Stop>, ChildReport) {
        let text = self.document.text[chunk.clone()].to_owned();
        let excerpt = Excerpt {
            sources: self.shown(self.in_sources(&chunk)),
            chunk: Some(chunk.clone()),
            phrase: Phrase::Chunk,
        };
        let task = Task {
            may_be_split: can_split(&text),
            excerpt: Some(excerpt),
            ..self.task.clone()
        };
        let input = Input {
            text,
            ..self.shared_input.clone()
        };

        // A provider's batch stores the run's name, so its form must not change.
        let child = parent.child(&format!("chunk {chunk:?}"), task, input).await;
        let (tree, report) = run_child(child).await;
        let tree = tree.map(|tree| self.placed(tree, &chunk));
        (chunk, tree, report)
    }

    /// Converts a range of the document to offsets that count through all the sources.
    fn in_sources(&self, chunk: &Range<usize>) -> Range<usize> {
        self.document.start + chunk.start..self.document.start + chunk.end
    }

    /// Returns the sources as a chunk's request shows them: those before the input, and `range`.
    fn shown(&self, range: Range<usize>) -> Sources {
        self.sources
            .with_window(vec![0..self.document.start.saturating_sub(1), range])
    }

    /// Finds the place in the chunk of each value of its answer.
    ///
    /// A model may leave out an item whose beginning it cannot see. So if the answer fits as well
    /// without the values of that item, it is taken to mean a later item that is equal.
    fn placed(&self, tree: Tree, chunk: &Range<usize>) -> Tree {
        let fragment = self.in_sources(&self.chunks.fragment(&self.document.text, chunk));
        let chunk = self.in_sources(chunk);

        let place_from = |start: usize| {
            let mut tree = tree.clone();
            place_values(&mut tree, &self.shown(start..chunk.end));
            let places = anchors(&tree, chunk.start);
            let in_order = places
                .windows(2)
                .filter(|pair| pair[0].start < pair[1].start)
                .count();
            (tree, places, in_order)
        };

        let (earliest, places, in_order) = place_from(chunk.start);
        let first_end = match places.iter().map(|place| place.end).min() {
            Some(end) if end <= fragment.end => end,
            _ => return earliest,
        };

        let (later, later_places, later_in_order) = place_from(first_end);
        if later_places.len() >= places.len() && later_in_order >= in_order {
            later
        } else {
            earliest
        }
    }

    /// Asks the model which of the conflicting values are right, and puts those into `merged`.
    /// It leaves in `conflicts` those that the model has not decided.
    pub(super) async fn resolve(
        &self,
        parent: &mut Driver,
        merged: &mut Tree,
        conflicts: &mut Vec<Conflict>,
    ) -> Result<(), Stop> {
        let whole = parent.machine().contract().clone();
        let (contract, input, shown) = resolution_request(&whole, conflicts, self.sources);
        let shown = self.sources.with_window(shown);

        let mut task = self.task.clone();
        task.contract = SharedContract::new(contract);
        task.settings.choices.clear();
        task.excerpt = Some(Excerpt {
            sources: shown.clone(),
            chunk: None,
            phrase: Phrase::Rivals,
        });

        // The name hashes the question, so that a stored reply about other values is never used.
        let name = format!("conflicts {:.16}", input.digest());
        let (result, report) = run_child(parent.child(&name, task, input).await).await;
        parent.absorb(report);
        let mut answer = match result {
            Ok(answer) => answer,
            Err(Stop::Failed(failure)) if !parent.is_interrupted_by(&failure) => {
                parent.note(&format!(
                    "the model could not decide between the chunks' values: {failure}"
                ));
                return Ok(());
            }
            Err(stop) => return Err(stop),
        };
        place_values(&mut answer, &shown);

        let mut decisions = answer.parts();
        for conflict in std::mem::take(conflicts) {
            if let Some(value) = decisions
                .next()
                .and_then(|decision| conflict.resolved_value(decision))
                && let Some(slot) = merged.find_mut(&whole.steps(&conflict.path))
            {
                *slot = value;
                let path = if conflict.path.is_empty() {
                    "the answer"
                } else {
                    &conflict.path
                };
                parent.note(&format!(
                    "chunks disagreed on {path}, and the model decided"
                ));
            } else {
                conflicts.push(conflict);
            }
        }
        Ok(())
    }
}

/// Runs a child to its answer, which has a confidence if the call wants one.
async fn run_child(mut child: Driver) -> (Result<Tree, Stop>, ChildReport) {
    let result = votes::answer(&mut child).await;
    child.end_child(result)
}
