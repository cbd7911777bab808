//! A long input, read in chunks by child runs whose answers become one.

mod child;
mod join;
mod merge;
mod reader;
mod repeats;
mod rivals;
mod split;
mod unfinished;

use std::ops::Range;

use join::Joiner;
use merge::Merger;
use reader::{Reader, can_split, is_too_much};
pub use split::Chunks;
use structout_core::check::list;
use structout_core::schema::SharedContract;
use structout_core::source::Sources;
use structout_core::tree::{Style, Tree};
pub use unfinished::Unfinished;

use super::machine::{Event, Phase};
use super::{AttemptOutcome, Checks, Driver, Input, Means, Task};
use crate::model::{ErrorKind, Failure};
use crate::{Confidence, LlmOutput, Method, Quotes, Violation};

const SHOWN_RANGES: usize = 5;

/// A call's chunks, and its input without the text that they are of.
#[derive(Clone)]
pub(crate) struct Chunked {
    chunks: Chunks,
    input: Input,
}

/// The chunks' answer, before it is judged.
struct Draft {
    tree: Tree,
    sources: Sources,
    disputes: Vec<Violation>,
    failed: Vec<(Range<usize>, Failure)>,
    confidence: Option<Confidence>,
}

impl Chunks {
    pub(crate) fn vet(&self, task: &Task, input: &Input) -> Result<(), Failure> {
        let problem = match (task.tools.is_empty(), input.media.is_empty()) {
            (false, _) => Some(
                "a chunked call cannot have tools, which would run for every chunk; make two calls",
            ),
            (_, false) => {
                Some("an attachment cannot be cut into chunks; give its text as the input")
            }
            _ => self.problem(),
        };
        problem.map_or(Ok(()), |problem| Err(Failure::config(problem)))
    }

    pub(crate) fn of(self, input: &mut Input) -> Chunked {
        let text = std::mem::take(&mut input.text);
        let rest = input.clone();
        input.text = text;
        Chunked {
            chunks: self,
            input: rest,
        }
    }
}

impl Chunked {
    /// The bytes in each chunk of `text`.
    pub(super) fn sizes(&self, text: &str) -> Vec<usize> {
        self.chunks
            .split(text, 0..text.len())
            .iter()
            .map(Range::len)
            .collect()
    }
}

/// The ranges, with those that touch made one.
fn missing(failed: &[(Range<usize>, Failure)]) -> Vec<Range<usize>> {
    let mut missing = Vec::<Range<usize>>::new();
    for (chunk, _) in failed {
        match missing.last_mut() {
            Some(last) if chunk.start <= last.end => last.end = last.end.max(chunk.end),
            _ => missing.push(chunk.clone()),
        }
    }
    missing
}

/// Why the merged answer is no value, if it is none.
fn failure(failed: &[(Range<usize>, Failure)], violations: &[Violation]) -> Option<Failure> {
    if let Some((_, first)) = failed.first() {
        let (mut failure, missing) = (first.clone(), missing(failed));
        let shown: Vec<_> = missing
            .iter()
            .take(SHOWN_RANGES)
            .map(|range| format!("{range:?}"))
            .collect();
        let more = if missing.len() > SHOWN_RANGES {
            " and more"
        } else {
            ""
        };
        failure.message = format!(
            "bytes {}{more} of the input were not read, and `Error::unfinished` has the rest: {}",
            shown.join(", "),
            failure.message
        );
        return Some(failure);
    }
    let wrong = list(violations, "; ");
    match violations {
        [] => None,
        all if all.iter().all(Violation::is_for_review) => Some(Failure::new(
            ErrorKind::NeedsReview,
            format!("the answer needs a person's review: {wrong}"),
        )),
        _ => Some(Failure::new(
            ErrorKind::Invalid,
            format!("the chunks' answers are not valid together: {wrong}"),
        )),
    }
}

impl Driver {
    pub(crate) fn in_chunks(self, chunked: Option<Chunked>) -> Self {
        Self { chunked, ..self }
    }

    pub(super) async fn cycle_in_chunks<T: LlmOutput + Send>(
        &mut self,
        chunked: Chunked,
        checks: &Checks<T>,
    ) -> Result<(T, Quotes), Failure> {
        let (mut chunks, sources) = (chunked.chunks, self.machine.sources());
        let Some(text) = sources
            .all()
            .last()
            .map(|input| input.text.clone())
            .filter(|_| self.machine.is_asking())
        else {
            return self.cycle(checks).await;
        };
        // An input that fits is an ordinary call, in which the model sees all and any violation can be asked again.
        if text.chars().nth(chunks.chars).is_none() {
            self.machine.may_be_split(can_split(&text));
            match self.cycle(checks).await {
                Err(failure) if is_too_much(&failure) && can_split(&text) => {
                    chunks = chunks.halved(&text)
                }
                result => return result,
            }
        }
        let ranges = chunks.split(&text, 0..text.len());
        loop {
            let draft = self
                .draft(chunked.clone(), ranges.clone(), sources.anew())
                .await;
            let answered = self.conclude(draft, checks).await?;
            match self.machine.phase() {
                // The next model has taken over from a doubtful answer.
                Phase::Ask => self.unfinished = None,
                Phase::Failed(failure) => return Err(failure.clone()),
                _ => {
                    if let Some(feed) = &self.means.feed {
                        feed.begin(&self.machine);
                        feed.answer(self.machine.answer());
                    }
                    return Ok(answered);
                }
            }
        }
    }

    async fn conclude<T: LlmOutput + Send>(
        &mut self,
        draft: Draft,
        checks: &Checks<T>,
    ) -> Result<(T, Quotes), Failure> {
        let Draft {
            tree,
            sources,
            disputes,
            failed,
            confidence,
        } = draft;
        let answer = tree.to_reply(self.machine.contract().wrapper);
        self.machine.take_merged(answer);
        let (mut value, mut violations, mut unjudged) = (None, Vec::new(), None);
        // While a chunk is missing, what has been read is no answer to judge.
        if failed.is_empty() {
            violations = disputes;
            match self
                .judge_merged(self.machine.answer(), &sources, checks)
                .await
            {
                Ok(decoded) => {
                    // A rule may object only because the wrong rival stands in the answer.
                    let is_open = !violations.is_empty();
                    let counts =
                        |wrong: &Violation| !is_open || wrong.kind() != crate::ViolationKind::Rule;
                    violations.extend(decoded.violations.into_iter().filter(counts));
                    value = decoded.value;
                }
                Err(failure) => unjudged = Some(failure),
            }
        }
        let failure = unjudged.or_else(|| failure(&failed, &violations));
        let plain = failure.is_some().then(|| tree.to_plain(Style::Whole));
        let quotes = Quotes::placed_in(self.machine.contract(), sources, tree);
        self.unfinished = plain.map(|value| {
            Box::new(Unfinished {
                value,
                missing: missing(&failed),
                quotes: quotes.clone(),
            })
        });
        let result = match (failure, value) {
            (None, Some(value)) => Ok((value, quotes)),
            (failure, _) => Err(failure
                .unwrap_or_else(|| Failure::new(ErrorKind::Invalid, "the answer had no value"))),
        };
        self.machine
            .end_merged(violations, result.as_ref().err().cloned());
        if let Phase::Weigh = self.machine.phase() {
            self.machine.advance(Event::Weighed(confidence));
        }
        result
    }

    async fn draft(
        &mut self,
        chunked: Chunked,
        ranges: Vec<Range<usize>>,
        sources: Sources,
    ) -> Draft {
        let (task, whole) = (self.machine.child_task(), self.machine.contract().clone());
        let earlier = self.machine.report().attempts.len();
        let models = &self.means.models[self.machine.model_index()..];
        self.means.admission.share_among(ranges.len(), &task.limits);
        let reader = Reader {
            chunks: chunked.chunks,
            task: Task {
                contract: SharedContract::new(task.contract.loosened()),
                ..task
            },
            lineup: self.machine.lineup(),
            means: Means {
                models: models.to_vec(),
                feed: None,
                ..self.means.clone()
            },
            input: chunked.input,
            document: sources.all()[sources.all().len() - 1].clone(),
            sources,
        };
        let readings = reader.read_all(ranges).await;
        readings
            .reports
            .into_iter()
            .for_each(|(_, report)| self.absorb(report));
        let is_weighed = readings
            .said
            .iter()
            .all(|said| said.tree.confidence.is_some());

        let joiner = Joiner {
            sources: &reader.sources,
            input: reader.document.start,
            notes: Default::default(),
        };
        let mut merger = Merger {
            contract: &whole,
            joiner,
            disputes: Vec::new(),
        };
        let mut tree = merger.merge(
            &whole.root,
            readings.said,
            whole.wrapper.unwrap_or_default(),
            false,
        );
        merger
            .joiner
            .notes
            .iter()
            .for_each(|note| self.machine.note(note));
        let mut disputes = merger.disputes;
        if !disputes.is_empty() && readings.failed.is_empty() && reader.chunks.settles {
            let report;
            (disputes, report) = reader.settle(&whole, &mut tree, disputes).await;
            self.absorb(report);
        }
        let disputes = disputes
            .iter()
            .map(|dispute| dispute.for_review(&whole))
            .collect();
        let confidence = if is_weighed {
            self.confidence(&tree, &reader, earlier)
        } else {
            None
        };
        Draft {
            tree,
            sources: reader.sources,
            disputes,
            failed: readings.failed,
            confidence,
        }
    }

    /// Two models' confidences are not on one scale. `earlier` attempts were not for this tree.
    fn confidence(&mut self, tree: &Tree, reader: &Reader, earlier: usize) -> Option<Confidence> {
        let attempts = &self.machine.report().attempts[earlier..];
        let model = reader.lineup.profiles[0].id();
        if attempts
            .iter()
            .any(|attempt| attempt.outcome == AttemptOutcome::Valid && attempt.model != model)
        {
            self.machine
                .note("there is no confidence, because a fallback read some of the chunks");
            return None;
        }
        let has_votes = attempts.iter().any(|attempt| attempt.is_sample);
        let method = if has_votes {
            Method::Votes(reader.task.settings.votes())
        } else {
            Method::Probabilities
        };
        Confidence::of(tree, self.machine.contract().wrapper, method)
    }
}
