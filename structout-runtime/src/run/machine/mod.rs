//! The run's decisions, as data. An [`Event`] goes in, and the [`Phase`] says what the driver has to do next.
//!
//! It holds no client, closure or timer, so any driver can run it, and it can be stored between any two events.

mod cached;
mod doubts;
mod ending;
mod mending;
mod merged;
mod misfires;
mod prose;
mod requests;
mod setup;
mod snapshot;
#[cfg(test)]
mod tests;
mod transitions;

use std::collections::BTreeMap;
use std::time::Duration;

pub(super) use cached::Entry;
pub(crate) use setup::Opening;
use structout_core::decode::Reading;
use structout_core::schema::SharedContract;
use structout_core::source::Sources;

use super::parts::Parts;
use super::{Plan, Report, Task};
use crate::model::{ErrorKind, Failure, Profile, Reply, Request, Token};
use crate::money::Tariff;
use crate::phrase::Phrase;
use crate::tool::ToolRecord;
use crate::tool::turn::{Decisions, Settled, Write};
use crate::{Confidence, Repair, Violation};

#[derive(Debug)]
pub(super) enum Phase {
    /// Send [`Machine::request`] to the model at [`Machine::model_index`].
    Ask,
    Wait(Duration),
    /// Check [`Machine::answer`].
    Judge,
    /// Measure the confidence of that answer, which is valid.
    Weigh,
    /// Run [`Machine::lookups`].
    Tools,
    Done,
    Failed(Failure),
}

pub(super) enum Event {
    /// The model could not get ready, so no request was sent.
    Unprepared(Failure),
    Answered(Result<Reply, Failure>, Timing),
    Waited,
    Judged(Vec<Violation>, Vec<Repair>),
    /// `None` if it could not be measured.
    Weighed(Option<Confidence>),
    Settled(Settled),
    /// The driver cannot go on: its time is up, or a check could not run.
    Stopped(Failure),
}

/// What the driver's clock said when a request ended.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) latency: Duration,
    pub(super) time_left: Duration,
}

/// The models of a run, and how they are asked.
#[derive(Clone)]
pub(crate) struct Lineup {
    /// The first, then those that may take over. It is never empty.
    pub(crate) profiles: Vec<Profile>,
    pub(crate) falls_back_on: Vec<ErrorKind>,
    pub(crate) streamed: bool,
    /// Those that are known, by `provider:model`.
    pub(crate) tariffs: BTreeMap<String, Tariff>,
}

pub(crate) struct Machine {
    task: Task,
    /// The task's contract, narrowed to its choices.
    contract: SharedContract,
    lineup: Lineup,
    /// One for each profile.
    plans: Vec<Plan>,
    model_index: usize,
    phase: Phase,
    /// The next request. Its messages are the whole conversation.
    request: Request,
    progress: Progress,
    decisions: Decisions,
    /// The records of the turn that a resumed run had paused at, until that turn is settled.
    paused: Vec<ToolRecord>,
    report: Report,
    /// Those of the last reply.
    tokens: Vec<Token>,
    /// The answer that chunks, votes or a cache gave or that a threshold held, and what is wrong with it.
    merged: Option<(String, Vec<Violation>)>,
    absorbed: usize,
    /// The attempts and the tool calls that the audit record of its pause has had.
    audited: (usize, usize),
    /// Where the records of the turn that ended the run begin.
    stopped_turn: Option<usize>,
    /// Of the pause that it was resumed from, until that turn has run. Resuming does not prolong it.
    expires_unix_ms: Option<u64>,
}

/// How far a run has come.
#[derive(Clone, Default)]
struct Progress {
    /// The number of leading messages that are examples.
    examples: usize,
    /// How many of those, at their end, were picked for this input.
    picked: usize,
    /// The positions of rejected answers and of the feedback on them.
    rejected: Vec<usize>,
    reasks: u32,
    retries: u32,
    tool_turns: u32,
    asked_for_brevity: bool,
    /// Tools are no longer on offer.
    closing: bool,
    /// The last reply was meant as a tool call, but the provider could not read it.
    botched_call: bool,
    /// There is an attachment whose text is not known.
    has_media: bool,
    /// The parts that the model has been asked for, in place of the whole answer.
    parts: Option<Parts>,
    /// The model has failed to give parts, and is not asked for any again.
    needs_whole: bool,
    /// The writes that must not happen again.
    ledger: Vec<Write>,
    input_digest: String,
}

impl Machine {
    pub(super) fn advance(&mut self, event: Event) {
        self.phase = match (&self.phase, event) {
            (Phase::Done | Phase::Failed(_), _) => return,
            (Phase::Ask, Event::Unprepared(failure)) => self.give_up(failure),
            (Phase::Ask, Event::Answered(Ok(reply), timing)) => self.on_reply(reply, timing),
            (Phase::Ask, Event::Answered(Err(failure), timing)) => self.on_failure(failure, timing),
            (Phase::Wait(_), Event::Waited) => Phase::Ask,
            (Phase::Judge, Event::Judged(violations, repairs)) => {
                self.on_verdict(violations, repairs)
            }
            (Phase::Judge, Event::Stopped(failure)) => self.on_unjudged(failure),
            (Phase::Weigh, Event::Weighed(confidence)) => self.on_weighed(confidence),
            (Phase::Tools, Event::Settled(settled)) => self.on_tools(settled),
            (_, Event::Stopped(failure)) => Phase::Failed(failure),
            _ => Phase::Failed(Failure::config(
                "the run was given the result of a step that it had not asked for",
            )),
        };
    }

    pub(super) fn phase(&self) -> &Phase {
        &self.phase
    }

    pub(super) fn task(&self) -> &Task {
        &self.task
    }

    pub(super) fn contract(&self) -> &SharedContract {
        &self.contract
    }

    pub(super) fn request(&self) -> &Request {
        &self.request
    }

    /// The place in the line-up of the model in use.
    pub(super) fn model_index(&self) -> usize {
        self.model_index
    }

    /// The last answer, as the model wrote it.
    pub(super) fn answer(&self) -> &str {
        let last = || {
            self.report
                .attempts
                .last()
                .and_then(|attempt| attempt.raw.as_deref())
        };
        self.merged
            .as_ref()
            .map(|(answer, _)| answer.as_str())
            .or_else(last)
            .unwrap_or_default()
    }

    /// The answers to the whole input that have been judged, in order, each with its violations.
    pub(super) fn verdicts(&self) -> Vec<(&str, &[Violation])> {
        use super::AttemptOutcome::{Invalid, NeedsReview, Valid};
        if let Some((answer, violations)) = &self.merged {
            return vec![(answer, violations)];
        }
        let judged = self.report.attempts.iter().filter(|attempt| {
            !attempt.is_sample && matches!(attempt.outcome, Valid | Invalid | NeedsReview)
        });
        judged
            .filter_map(|attempt| Some((attempt.raw.as_deref()?, &attempt.violations[..])))
            .collect()
    }

    /// How many attempts, at the end of the report, are those of child runs. Those have redacted their own.
    pub(super) fn absorbed(&self) -> usize {
        self.absorbed
    }

    pub(super) fn audited(&self) -> (usize, usize) {
        self.audited
    }

    /// `None` if the answer is the last attempt's.
    pub(super) fn merged_violations(&self) -> Option<&[Violation]> {
        self.merged.as_ref().map(|(_, violations)| &violations[..])
    }

    /// What `quoted` fields may cite.
    pub(super) fn sources(&self) -> Sources {
        if let Some(excerpt) = &self.task.excerpt {
            return excerpt.sources.clone();
        }
        let mut sources = self.request.searchable();
        sources.is_incomplete = self.progress.has_media;
        sources
    }

    /// How an answer is read.
    pub(super) fn reading<'a>(&'a self, sources: &'a Sources) -> Reading<'a> {
        let Task {
            settings, limits, ..
        } = &self.task;
        Reading {
            sources: Some(sources),
            exact: settings.exact,
            max_bytes: limits.reply_bytes,
            ..Reading::new(&self.contract)
        }
    }

    /// Whether the reply will be less than the whole answer.
    pub(super) fn asks_for_parts(&self) -> bool {
        self.progress.parts.is_some()
    }

    pub(super) fn decisions(&self) -> &Decisions {
        &self.decisions
    }

    pub(super) fn paused(&self) -> &[ToolRecord] {
        &self.paused
    }

    pub(super) fn ledger(&self) -> &[Write] {
        &self.progress.ledger
    }

    pub(super) fn input_digest(&self) -> &str {
        &self.progress.input_digest
    }

    pub(super) fn report(&self) -> &Report {
        &self.report
    }

    /// The prices of the model in use, if they are known.
    pub(super) fn tariff(&self) -> Option<&Tariff> {
        self.lineup.tariffs.get(&self.report.model)
    }

    pub(super) fn add_elapsed(&mut self, time: Duration) {
        self.report.elapsed = self.report.elapsed.saturating_add(time);
    }

    /// Gives an attempt whose reply was lost the cost that it may have had.
    pub(super) fn estimate_cost(&mut self, at: usize, estimate: f64) {
        if let Some(attempt) = self.report.attempts.get_mut(at) {
            attempt.estimated_cost = Some(estimate.max(attempt.cost.unwrap_or(0.0)));
        }
    }

    /// Adds the calls of a turn that will never be settled.
    pub(super) fn add_unsettled(&mut self, calls: Vec<ToolRecord>) {
        self.report.tool_calls.extend(calls);
    }

    pub(super) fn take_report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }

    fn phrase(&self, phrase: Phrase) -> String {
        self.task.settings.phrases.get(phrase).to_owned()
    }

    pub(super) fn profile(&self) -> &Profile {
        &self.lineup.profiles[self.model_index]
    }

    fn has_fallback(&self) -> bool {
        self.model_index + 1 < self.lineup.profiles.len()
    }
}
