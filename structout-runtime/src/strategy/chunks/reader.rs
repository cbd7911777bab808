//! The child runs of a chunked call: one for each passage or excerpt, and one to resolve conflicting values.

use std::collections::HashSet;
use std::ops::Range;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use structout_core::evidence::place_values;
use structout_core::schema::SharedContract;
use structout_core::source::Sources;
use structout_core::tree::Tree;

use super::conflicts::{Conflict, resolution_request};
use super::document::{CONTEXT_ALONE, Document};
use crate::model::{ErrorKind, Failure};
use crate::phrase::Phrase;
use crate::run::{ChildReport, Driver, Excerpt, Input, Stop, Task};
use crate::strategy::votes;

/// A chunk of at most this many characters is not split, as it is not what makes a reply too long.
const MIN_SPLIT_CHARS: usize = 200;
/// The request about conflicts may have this many bytes, or twice those of the input.
const MAX_CONFLICT_BYTES: usize = 64_000;
/// The label of the context document that holds a table's headings.
const HEADINGS_LABEL: &str = "headings of the table that the input starts in";
/// The label of the context document that holds a section's headings.
const SECTION_LABEL: &str = "headings of the section that the input starts in";
/// What stands for the text that an excerpt leaves out, and for the input when the context is read
/// alone, since providers refuse an empty turn.
const OMITTED_TEXT: &str = "...";

/// Returns true if the text is long enough that halving it may help.
pub(super) fn can_split(text: &str) -> bool {
    text.chars().nth(MIN_SPLIT_CHARS).is_some()
}

/// Returns true if a shorter input may avoid the failure.
pub(super) fn is_too_long(failure: &Failure) -> bool {
    matches!(failure.kind, ErrorKind::Truncated | ErrorKind::TooLarge)
}

/// A part of the input that is to be read in one run.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Job {
    /// A chunk's passage. The chunk will be halved if the reply is cut off.
    Divisible(Range<usize>),
    /// Any other passage.
    Whole(Range<usize>),
    /// Several ranges, in order.
    Excerpt(Vec<Range<usize>>),
}

/// Starts the child runs of one document, and gives the document their answers.
pub(super) struct Reader<'a> {
    /// The children's task. Its contract lets a passage leave out what it does not state.
    task: Task,
    /// The context documents, examples and history, which go with every passage.
    shared_input: &'a Input,
    /// A failure that every further request would meet too, such as a wrong key.
    fatal: Option<Failure>,
    /// The children's reports, each with the start of its passage.
    reports: Vec<(usize, ChildReport)>,
    /// How many children have been planned so far. A chunk's halves do not count.
    child_count: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(parent: &Driver, shared_input: &'a Input) -> Self {
        let mut task = parent.machine().child_task();
        task.contract = SharedContract::new(task.contract.loosened());
        Self {
            task,
            shared_input,
            fatal: None,
            reports: Vec::new(),
            child_count: 0,
        }
    }

    /// Reads the chunks, and halves those that are too long for the model. Returns the chunks that
    /// it has ended with, in order.
    pub(super) async fn read_chunks(
        &mut self,
        parent: &mut Driver,
        document: &mut Document,
        mut unread: Vec<Range<usize>>,
    ) -> Result<Vec<Range<usize>>, Stop> {
        let passages: Vec<_> = unread
            .iter()
            .map(|chunk| document.passage_of(chunk))
            .collect();
        self.expect(parent, document, &passages);

        let text = document.input.text.clone();
        let mut chunks = Vec::new();
        let mut is_waiting = false;

        while !unread.is_empty() {
            let job = |chunk: &Range<usize>| {
                if can_split(&text[chunk.clone()]) {
                    Job::Divisible(document.passage_of(chunk))
                } else {
                    Job::Whole(document.passage_of(chunk))
                }
            };
            let jobs = unread.iter().map(job).collect();
            // The halves go on while other chunks wait, so that they are in the same round.
            is_waiting |= self.read(parent, document, jobs).await.is_err();

            for chunk in std::mem::take(&mut unread) {
                match halves_if_too_long(document, &chunk) {
                    Some(halves) => unread.extend(halves),
                    None => chunks.push(chunk),
                }
            }
        }
        if is_waiting {
            return Err(Stop::Waiting);
        }

        self.report_to(parent);
        chunks.sort_by_key(|chunk| chunk.start);
        Ok(chunks)
    }

    /// Reads passages that are not chunks.
    pub(super) async fn read_passages(
        &mut self,
        parent: &mut Driver,
        document: &mut Document,
        passages: Vec<Range<usize>>,
    ) -> Result<(), Stop> {
        self.expect(parent, document, &passages);

        let jobs = passages.into_iter().map(Job::Whole).collect();
        self.read(parent, document, jobs).await?;
        self.report_to(parent);
        Ok(())
    }

    /// Reads excerpts, each of which is several ranges of the input.
    pub(super) async fn read_excerpts(
        &mut self,
        parent: &mut Driver,
        document: &mut Document,
        excerpts: Vec<Vec<Range<usize>>>,
    ) -> Result<(), Stop> {
        self.child_count += excerpts.len();
        parent.expect_children(self.child_count);

        let jobs = excerpts.into_iter().map(Job::Excerpt).collect();
        self.run_jobs(parent, document, jobs).await?;
        self.report_to(parent);
        Ok(())
    }

    /// Gives the call a `max_requests` more for each of the passages and their prerequisites.
    fn expect(&mut self, parent: &mut Driver, document: &Document, passages: &[Range<usize>]) {
        let prerequisites = passages
            .iter()
            .flat_map(|passage| document.prerequisites(passage));
        let mut unread: HashSet<_> = passages.iter().cloned().chain(prerequisites).collect();
        unread.retain(|passage| !document.is_read(passage));

        self.child_count += unread.len();
        parent.expect_children(self.child_count);
    }

    /// Puts the attempts of the passages read so far in the call's report, in the input's order.
    fn report_to(&mut self, parent: &mut Driver) {
        self.reports.sort_by_key(|(start, _)| *start);
        for (_, report) in self.reports.drain(..) {
            parent.absorb(report);
        }
    }

    /// Reads the passages, after the lines that may be their headings. A failure is kept as its
    /// passage's answer, so the only error is `Waiting`.
    async fn read(
        &mut self,
        parent: &Driver,
        document: &mut Document,
        jobs: Vec<Job>,
    ) -> Result<(), Stop> {
        let headings = jobs
            .iter()
            .flat_map(|job| document.prerequisites(&job.extent()));
        let headings = headings.map(Job::Whole).collect();
        self.run_jobs(parent, document, headings).await?;
        self.run_jobs(parent, document, jobs).await
    }

    /// Runs a child for each job that has no result yet, a few at a time.
    async fn run_jobs(
        &mut self,
        parent: &Driver,
        document: &mut Document,
        mut jobs: Vec<Job>,
    ) -> Result<(), Stop> {
        let mut seen = HashSet::new();
        jobs.retain(|job| !job.is_done(document) && seen.insert(job.clone()));

        let mut queue = jobs.into_iter();
        let mut running = FuturesUnordered::new();
        let mut answers = Vec::new();
        let mut is_waiting = false;
        loop {
            if let Some(failure) = &self.fatal {
                answers.extend(queue.by_ref().map(|job| (job, Err(failure.clone()))));
            }
            let room = document.settings.concurrency - running.len();
            let start = |job| run_job(parent, document, &self.task, self.shared_input, job);
            running.extend(queue.by_ref().take(room).map(start));

            let Some((job, result, report)) = running.next().await else {
                break;
            };
            self.reports.push((job.extent().start, report));
            match result {
                Ok(tree) => answers.push((job, Ok(tree))),
                Err(Stop::Waiting) => is_waiting = true,
                Err(Stop::Failed(failure)) => {
                    // A provider's batch may have the other passages' replies already.
                    let affects_all =
                        failure.kind == ErrorKind::Budget || failure.kind.affects_all_calls();
                    if affects_all && !parent.is_batched() {
                        self.fatal = Some(failure.clone());
                    }
                    answers.push((job, Err(failure)));
                }
            }
        }

        drop(running);
        for (job, result) in answers {
            match job {
                Job::Divisible(passage) | Job::Whole(passage) => {
                    document.add_result(passage, result);
                }
                Job::Excerpt(ranges) => {
                    document.excerpt_results.insert(ranges, result);
                }
            }
        }
        if is_waiting {
            return Err(Stop::Waiting);
        }
        Ok(())
    }

    /// Asks the model which of the conflicting values are right, and puts those into `merged`.
    /// It leaves in `conflicts` those that the model has not decided.
    pub(super) async fn resolve(
        &self,
        parent: &mut Driver,
        document: &Document,
        merged: &mut Tree,
        conflicts: &mut Vec<Conflict>,
    ) -> Result<(), Stop> {
        let whole = parent.machine().contract().clone();
        let (contract, input, shown) = resolution_request(&whole, conflicts, &document.sources);
        // So many conflicts have one cause that no choice among them would cure, such as a lost heading.
        let bytes: usize = input.texts().map(str::len).sum();
        if bytes > MAX_CONFLICT_BYTES.max(2 * document.input.text.len()) {
            return Ok(());
        }
        let shown = document.sources.with_window(shown);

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

impl Job {
    /// Returns the range of the input from the job's first byte to its last.
    fn extent(&self) -> Range<usize> {
        match self {
            Self::Divisible(passage) | Self::Whole(passage) => passage.clone(),
            Self::Excerpt(ranges) => {
                let ends = ranges.first().zip(ranges.last());
                ends.map_or(0..0, |(first, last)| first.start..last.end)
            }
        }
    }

    fn is_done(&self, document: &Document) -> bool {
        match self {
            Self::Divisible(passage) | Self::Whole(passage) => document.is_read(passage),
            Self::Excerpt(ranges) => document.excerpt_results.contains_key(ranges),
        }
    }
}

/// Returns the halves of a chunk that was too long for the model, unless it cannot be split.
fn halves_if_too_long(document: &Document, chunk: &Range<usize>) -> Option<Vec<Range<usize>>> {
    let text = &document.input.text;
    let answer = document.result(&document.passage_of(chunk))?;
    if !answer.as_ref().is_err_and(is_too_long) || !can_split(&text[chunk.clone()]) {
        return None;
    }

    let halves = document.settings.halves(text, chunk.clone());
    (halves.len() > 1).then_some(halves)
}

/// Reads a job's text in a child run. Returns the job, its answer and the run's report.
async fn run_job(
    parent: &Driver,
    document: &Document,
    task: &Task,
    shared_input: &Input,
    job: Job,
) -> (Job, Result<Tree, Stop>, ChildReport) {
    let mut input = shared_input.clone();
    let (name, shown) = match &job {
        Job::Divisible(passage) | Job::Whole(passage) => add_passage(&mut input, document, passage),
        Job::Excerpt(ranges) => add_excerpt(&mut input, document, ranges),
    };
    let task = Task {
        may_be_split: matches!(job, Job::Divisible(_)),
        excerpt: Some(Excerpt {
            sources: shown.clone(),
            chunk: Some(job.extent()),
            phrase: Phrase::Chunk,
        }),
        ..task.clone()
    };

    let (mut result, report) = run_child(parent.child(&name, task, input).await).await;
    if let Ok(tree) = &mut result {
        place_values(tree, &shown);
    }
    (job, result, report)
}

/// Gives the `input` a passage and its headings. Returns the run's name, and what the run is shown.
fn add_passage(
    input: &mut Input,
    document: &Document,
    passage: &Range<usize>,
) -> (String, Sources) {
    let text_of = |range: &Range<usize>| document.text(range);
    input.text = text_of(passage).to_owned();
    if *passage == CONTEXT_ALONE {
        input.text = OMITTED_TEXT.to_owned();
    }
    let headings: String = document.headings(passage).iter().map(text_of).collect();
    if !headings.is_empty() {
        input.documents.push((HEADINGS_LABEL.to_owned(), headings));
    }

    // A provider's batch stores the run's name, so its form must not change.
    let mut name = format!("chunk {passage:?}");
    let section = document.section_headings(passage);
    if !section.is_empty() {
        name += &format!(" under {section:?}");
        let lines = section.iter().map(text_of).collect();
        input.documents.push((SECTION_LABEL.to_owned(), lines));
    }
    (name, document.shown(passage))
}

/// Gives the `input` an excerpt's ranges. Returns the run's name, and what the run is shown.
fn add_excerpt(
    input: &mut Input,
    document: &Document,
    ranges: &[Range<usize>],
) -> (String, Sources) {
    let texts = ranges.iter().map(|range| document.text(range).trim_end());
    input.text = texts
        .collect::<Vec<_>>()
        .join(&format!("\n{OMITTED_TEXT}\n"))
        + "\n";

    let positions = ranges.iter().map(|range| document.positions(range));
    let shown = positions.chain([document.context()]).collect();
    (
        format!("excerpt {ranges:?}"),
        document.sources.with_window(shown),
    )
}

/// Runs a child to its answer, which has a confidence if the call wants one.
async fn run_child(mut child: Driver) -> (Result<Tree, Stop>, ChildReport) {
    let result = votes::answer(&mut child).await;
    child.end_child(result)
}
