//! The child runs of a chunked call: one for each chunk, and one for the values on which they disagree.

use std::collections::VecDeque;
use std::ops::Range;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use structout_core::contract::Contract;
use structout_core::evidence::place;
use structout_core::schema::SharedContract;
use structout_core::source::{Source, Sources};
use structout_core::tree::Tree;

use super::Chunks;
use super::merge::{Dispute, Said};
use super::repeats::telling_places;
use super::rivals::question;
use crate::model::{ErrorKind, Failure};
use crate::phrase::Phrase;
use crate::run::task::Excerpt;
use crate::run::{Driver, Input, Lineup, Machine, Means, Opening, Report, Task};

/// A shorter chunk is not what makes a reply too long.
const LEAST_SPLIT_CHARS: usize = 200;

pub(super) fn can_split(text: &str) -> bool {
    text.chars().nth(LEAST_SPLIT_CHARS).is_some()
}

pub(super) fn is_too_much(failure: &Failure) -> bool {
    matches!(failure.kind, ErrorKind::Truncated | ErrorKind::TooLarge)
}

pub(super) struct Reader {
    pub(super) chunks: Chunks,
    /// With the contract for a chunk.
    pub(super) task: Task,
    pub(super) lineup: Lineup,
    pub(super) means: Means,
    /// All that goes with each chunk.
    pub(super) input: Input,
    pub(super) sources: Sources,
    pub(super) document: Source,
}

#[derive(Default)]
pub(super) struct Readings {
    /// These three are in the order of the document.
    pub(super) said: Vec<Said>,
    pub(super) failed: Vec<(Range<usize>, Failure)>,
    pub(super) reports: Vec<(Range<usize>, Report)>,
}

impl Reader {
    async fn ask(
        &self,
        task: Task,
        mut input: Input,
        excerpt: Excerpt,
    ) -> (Result<Tree, Failure>, Report) {
        if let Err(failure) = input.pick(&task).await {
            return (Err(failure), Report::default());
        }
        let task = Task {
            excerpt: Some(excerpt),
            ..task
        };
        let machine = Machine::new(
            task,
            self.lineup.clone(),
            Opening::Begin(Box::new(input)),
            String::new(),
        );
        let admission = self.means.admission.for_child(&self.task.limits);
        Driver::new(
            machine,
            Means {
                admission,
                ..self.means.clone()
            },
        )
        .gather_chunk()
        .await
    }

    fn in_sources(&self, chunk: &Range<usize>) -> Range<usize> {
        self.document.start + chunk.start..self.document.start + chunk.end
    }

    /// The sources as a chunk's request shows them: those before the input, and this stretch.
    fn shown(&self, stretch: Range<usize>) -> Sources {
        self.sources
            .within(vec![0..self.document.start.saturating_sub(1), stretch])
    }

    /// A model may leave out an item whose beginning it cannot see. So where the answer fits as well without the values
    /// of that item, it means a later one that is equal.
    fn placed(&self, tree: Tree, chunk: &Range<usize>) -> Tree {
        let fragment = self.in_sources(&self.chunks.fragment(&self.document.text, chunk));
        let chunk = self.in_sources(chunk);
        let place_from = |start: usize| {
            let mut tree = tree.clone();
            place(&mut tree, &self.shown(start..chunk.end));
            let places = telling_places(&tree, chunk.start);
            let in_order = places
                .windows(2)
                .filter(|pair| pair[0].start < pair[1].start)
                .count();
            (tree, places, in_order)
        };
        let (earliest, places, in_order) = place_from(chunk.start);
        let Some(first) = places
            .iter()
            .map(|place| place.end)
            .min()
            .filter(|end| *end <= fragment.end)
        else {
            return earliest;
        };
        let (later, later_places, later_in_order) = place_from(first);
        if later_places.len() >= places.len() && later_in_order >= in_order {
            later
        } else {
            earliest
        }
    }

    async fn read(&self, chunk: Range<usize>) -> (Range<usize>, Result<Tree, Failure>, Report) {
        let text = self.document.text[chunk.clone()].to_owned();
        let sources = self.shown(self.in_sources(&chunk));
        let task = Task {
            may_be_split: can_split(&text),
            ..self.task.clone()
        };
        let excerpt = Excerpt {
            sources,
            chunk: Some(chunk.clone()),
            phrase: Phrase::Chunk,
        };
        let (tree, report) = self
            .ask(
                task,
                Input {
                    text,
                    ..self.input.clone()
                },
                excerpt,
            )
            .await;
        let tree = tree.map(|tree| self.placed(tree, &chunk));
        (chunk, tree, report)
    }

    pub(super) async fn read_all(&self, chunks: Vec<Range<usize>>) -> Readings {
        let (mut waiting, mut running) = (VecDeque::from(chunks), FuturesUnordered::new());
        let mut readings = Readings::default();
        loop {
            let room = waiting.len().min(self.chunks.concurrency - running.len());
            running.extend(waiting.drain(..room).map(|chunk| self.read(chunk)));
            let Some((chunk, result, report)) = running.next().await else {
                break;
            };
            readings.reports.push((chunk.clone(), report));
            let text = &self.document.text[chunk.clone()];
            match result {
                Ok(tree) => readings.said.push(Said {
                    tree,
                    chunk: self.in_sources(&chunk),
                }),
                Err(failure) if is_too_much(&failure) && can_split(text) => {
                    let halves = self.chunks.halved(text).split(&self.document.text, chunk);
                    halves
                        .into_iter()
                        .rev()
                        .for_each(|half| waiting.push_front(half));
                }
                Err(failure) => {
                    // These would fail every other chunk too.
                    let given_up =
                        if failure.kind == ErrorKind::Budget || failure.kind.affects_all_calls() {
                            waiting.len()
                        } else {
                            0
                        };
                    readings.failed.extend(
                        waiting
                            .drain(..given_up)
                            .chain([chunk])
                            .map(|chunk| (chunk, failure.clone())),
                    );
                }
            }
        }
        readings.said.sort_by_key(|said| said.chunk.start);
        readings.failed.sort_by_key(|(chunk, _)| chunk.start);
        readings.reports.sort_by_key(|(chunk, _)| chunk.start);
        readings
    }

    /// Asks which rivals are right, and puts those into `merged`. It gives the disputes that are still open.
    pub(super) async fn settle(
        &self,
        whole: &Contract,
        merged: &mut Tree,
        disputes: Vec<Dispute>,
    ) -> (Vec<Dispute>, Report) {
        let (contract, input, shown) = question(whole, &disputes, &self.sources);
        let mut task = Task {
            contract: SharedContract::new(contract),
            ..self.task.clone()
        };
        task.settings.choices.clear();
        let shown = self.sources.within(shown);
        let excerpt = Excerpt {
            sources: shown.clone(),
            chunk: None,
            phrase: Phrase::Rivals,
        };
        let (answer, mut report) = self.ask(task, input, excerpt).await;
        let mut answer = answer.unwrap_or_else(|failure| {
            report.notes.push(format!(
                "the model could not decide between the chunks' values: {failure}"
            ));
            Tree::default()
        });
        place(&mut answer, &shown);
        let (mut answers, mut open) = (answer.parts(), Vec::new());
        for dispute in disputes {
            let decided = answers.next().and_then(|answer| dispute.decided(answer));
            match decided.zip(merged.find_mut(&whole.steps(&dispute.path))) {
                Some((decided, slot)) => {
                    *slot = decided;
                    let path = if dispute.path.is_empty() {
                        "the answer"
                    } else {
                        &dispute.path
                    };
                    report
                        .notes
                        .push(format!("chunks disagreed on {path}, and the model decided"));
                }
                None => open.push(dispute),
            }
        }
        (open, report)
    }
}
