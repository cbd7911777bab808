//! The run's decisions, as data. An [`Event`] goes in, and the [`Phase`] says what the driver has to do next.
//!
//! It holds no client, closure or timer, so any driver can run it, and it can be stored between any two events.

mod acceptance;
mod children;
mod ending;
mod mending;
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

pub(crate) use acceptance::CachedRun;
pub(crate) use setup::Start;
use structout_core::decode::Reading;
use structout_core::schema::SharedContract;
use structout_core::source::Sources;

use super::parts::Parts;
use super::{Plan, Report, Task};
use crate::model::{ErrorKind, Failure, Message, Profile, Reply, Request, Token};
use crate::money::Tariff;
use crate::phrase::Phrase;
use crate::tool::ToolRecord;
use crate::tool::turn::{Decisions, Settled, Write};
use crate::{Confidence, Repair, Violation};

/// What the driver has to do next.
#[derive(Debug)]
pub(super) enum Phase {
    /// Send [`Machine::request`] to the model at [`Machine::model_index`].
    Ask,
    /// Wait this long before a retry.
    Wait(Duration),
    /// Run the calls in [`Machine::lookups`].
    Tools,
    /// Validate [`Machine::answer`].
    Validate,
    /// The answer is valid, and waits for its confidence and the thresholds.
    Accept,
    Done,
    Failed(Failure),
}

/// What has happened, as the driver tells the machine.
pub(super) enum Event {
    /// The model could not get ready, or the rate limit had no room, so no request was sent.
    NotSent(Failure),
    Replied(Result<Reply, Failure>, RequestStats),
    Waited,
    ToolsRan(Settled),
    Validated(Vec<Violation>, Vec<Repair>),
    /// A strategy has made this valid answer, which takes the place of any that the run had.
    Combined(String),
    /// The valid answer has this confidence, if one was wanted and could be measured.
    Scored(Option<Confidence>),
    /// The cache has the answer of an equal call, and it is still valid.
    CacheHit(Box<CachedRun>, Option<Confidence>),
    /// A strategy has made this text, and it is no answer.
    Rejected {
        text: String,
        violations: Vec<Violation>,
        failure: Failure,
    },
    /// The input was too long for one request, and child runs will read it.
    InputSplit,
    /// The driver cannot go on: its time or its budget is up, or a check could not run.
    Stopped(Failure),
}

/// What the driver has measured of a request.
#[derive(Clone, Copy)]
pub(super) struct RequestStats {
    pub(super) latency: Duration,
    /// The time from the end of the request to the deadline.
    pub(super) time_left: Duration,
    /// What the provider may have billed, if the reply timed out or broke off.
    pub(super) lost_reply_cost: Option<f64>,
}

/// The models of a run, and how they are asked.
#[derive(Clone)]
pub(crate) struct FallbackChain {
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
    chain: FallbackChain,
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
    /// Moves on to the next phase. Nothing else changes the phase once the run has started.
    pub(super) fn advance(&mut self, event: Event) {
        self.phase = match (&self.phase, event) {
            (Phase::Failed(_), Event::InputSplit) => Phase::Ask,
            (Phase::Done | Phase::Failed(_), _) => return,

            (Phase::Ask, Event::NotSent(failure)) => self.give_up(failure),
            (Phase::Ask, Event::Replied(Ok(reply), stats)) => self.on_reply(reply, stats),
            (Phase::Ask, Event::Replied(Err(failure), stats)) => self.on_failure(failure, stats),
            (Phase::Wait(_), Event::Waited) => Phase::Ask,
            (Phase::Tools, Event::ToolsRan(settled)) => self.on_tools(settled),
            (Phase::Validate, Event::Validated(violations, repairs)) => {
                self.on_verdict(violations, repairs)
            }
            (Phase::Validate, Event::Stopped(failure)) => self.on_unjudged(failure),

            (Phase::Ask | Phase::Accept, Event::Combined(text)) => self.on_combined(text),
            (Phase::Accept, Event::Scored(confidence)) => self.on_scored(confidence),
            (Phase::Ask, Event::CacheHit(run, confidence)) => self.on_cache_hit(*run, confidence),
            (
                Phase::Ask | Phase::Accept,
                Event::Rejected {
                    text,
                    violations,
                    failure,
                },
            ) => {
                self.merged = Some((text, violations));
                Phase::Failed(failure)
            }

            (_, Event::Stopped(failure)) => Phase::Failed(failure),
            _ => {
                let message = "the run was given the result of a step that it had not asked for";
                Phase::Failed(Failure::new(ErrorKind::Internal, message))
            }
        };
    }

    pub(super) fn phase(&self) -> &Phase {
        &self.phase
    }

    pub(crate) fn task(&self) -> &Task {
        &self.task
    }

    pub(crate) fn contract(&self) -> &SharedContract {
        &self.contract
    }

    pub(crate) fn request(&self) -> &Request {
        &self.request
    }

    /// The place in the line-up of the model in use.
    pub(crate) fn model_index(&self) -> usize {
        self.model_index
    }

    /// The last answer, as the model wrote it.
    pub(crate) fn answer(&self) -> &str {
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
    pub(crate) fn verdicts(&self) -> Vec<(&str, &[Violation])> {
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
    pub(crate) fn absorbed(&self) -> usize {
        self.absorbed
    }

    pub(crate) fn audited(&self) -> (usize, usize) {
        self.audited
    }

    /// `None` if the answer is the last attempt's.
    pub(crate) fn merged_violations(&self) -> Option<&[Violation]> {
        self.merged.as_ref().map(|(_, violations)| &violations[..])
    }

    /// What `quoted` fields may cite.
    pub(crate) fn sources(&self) -> Sources {
        if let Some(excerpt) = &self.task.excerpt {
            return excerpt.sources.clone();
        }
        self.sources_in(&self.request)
    }

    /// Returns what `quoted` fields could cite if the conversation went on with these turns.
    pub(crate) fn sources_after(&self, turns: &[Message]) -> Sources {
        let mut request = self.request.clone();
        request.messages.extend_from_slice(turns);
        self.sources_in(&request)
    }

    fn sources_in(&self, request: &Request) -> Sources {
        let mut sources = request.searchable();
        sources.is_incomplete = self.progress.has_media;
        sources
    }

    /// How an answer is read.
    pub(crate) fn reading<'a>(&'a self, sources: &'a Sources) -> Reading<'a> {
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
    pub(crate) fn asks_for_parts(&self) -> bool {
        self.progress.parts.is_some()
    }

    pub(crate) fn decisions(&self) -> &Decisions {
        &self.decisions
    }

    pub(crate) fn paused(&self) -> &[ToolRecord] {
        &self.paused
    }

    pub(crate) fn ledger(&self) -> &[Write] {
        &self.progress.ledger
    }

    pub(crate) fn input_digest(&self) -> &str {
        &self.progress.input_digest
    }

    /// Returns the tokens of the last reply, if it came with logprobs.
    pub(crate) fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    pub(crate) fn chain(&self) -> &FallbackChain {
        &self.chain
    }

    pub(crate) fn report(&self) -> &Report {
        &self.report
    }

    /// The prices of the model in use, if they are known.
    pub(crate) fn tariff(&self) -> Option<&Tariff> {
        self.chain.tariffs.get(&self.report.model)
    }

    pub(crate) fn add_elapsed(&mut self, time: Duration) {
        self.report.elapsed = self.report.elapsed.saturating_add(time);
    }

    /// Adds the calls of a turn that will never be settled.
    pub(crate) fn add_unsettled(&mut self, calls: Vec<ToolRecord>) {
        self.report.tool_calls.extend(calls);
    }

    pub(crate) fn take_report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }

    fn phrase(&self, phrase: Phrase) -> String {
        self.task.settings.phrases.get(phrase).to_owned()
    }

    pub(crate) fn profile(&self) -> &Profile {
        &self.chain.profiles[self.model_index]
    }

    fn has_fallback(&self) -> bool {
        self.model_index + 1 < self.chain.profiles.len()
    }
}
