//! The run's state machine. An [`Event`] goes in, and the [`Phase`] says what the driver has to do
//! next.
//!
//! The machine holds no client, closure or timer, so it can be stored between two events until it
//! has ended. [`Machine::advance`] lists the transitions, which the submodules hold.

mod acceptance;
mod checkpoint;
mod children;
mod fallback;
mod history;
mod malformed_calls;
mod prose;
mod reask;
mod replies;
mod requests;
mod setup;
#[cfg(test)]
mod tests;
mod tool_calls;
mod validation;

use std::collections::BTreeMap;
use std::time::Duration;

pub(crate) use acceptance::{CachedRun, needs_review};
pub(crate) use setup::Start;
use structout_core::decode::Decoder;
use structout_core::schema::SharedContract;
use structout_core::source::Sources;

use super::partial_reask::PartialReask;
use super::prompt::AnswerForm;
use super::{AttemptOutcome, Plan, Report, Task};
use crate::confidence::BothOpinions;
use crate::model::{AssistantTurn, ErrorKind, Failure, Message, Profile, Reply, Request, Token};
use crate::money::Rates;
use crate::phrase::Phrase;
use crate::tool::ToolRecord;
use crate::tool::turn::{Decisions, LedgerEntry, TurnOutcome};
use crate::{Confidence, Repair, Violation};

/// What the driver has to do next.
#[derive(Debug)]
pub(super) enum Phase {
    /// Send [`Machine::request`] to the model at [`Machine::model_index`].
    Ask,
    /// Wait this long before a retry.
    Wait(Duration),
    /// Run the calls in [`Machine::tool_calls`].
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
    /// The model could not get ready, or the rate limit had no capacity, so no request was sent.
    NotSent(Failure),
    Replied(Result<Reply, Failure>, RequestStats),
    Waited,
    ToolsRan(TurnOutcome),
    Validated(Vec<Violation>, Vec<Repair>),
    /// A strategy, such as the merging of chunks or a vote, has made this valid answer. It replaces
    /// any that the run had.
    Combined(String),
    /// The valid answer has this confidence, if one was wanted and could be measured.
    Scored(Option<Confidence>),
    /// A strategy cannot accept the valid answer `text`, as when a vote has lost too many samples.
    Declined {
        text: String,
        doubts: Vec<Violation>,
        confidence: Option<Confidence>,
        failure: Failure,
    },
    /// The cache has the answer of an equal call, and it is still valid.
    CacheHit(Box<CachedRun>, Option<Confidence>),
    /// A strategy has made this text, and it is not a valid answer.
    Rejected {
        text: String,
        violations: Vec<Violation>,
        failure: Failure,
    },
    /// The input was too long for one request, and child runs will read it.
    InputSplit,
    /// The driver cannot continue: its time or its budget is up, or a check could not run.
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
    /// The first model, then those that may take over. The list is never empty.
    pub(crate) profiles: Vec<Profile>,
    /// The kinds of failure after which the next model takes over.
    pub(crate) falls_back_on: Vec<ErrorKind>,
    /// The replies are streamed, which rules out a mode for some providers.
    pub(crate) streamed: bool,
    /// The rates of the models that have a price, by `provider:model`.
    pub(crate) rates: BTreeMap<String, Rates>,
}

/// The state of one run. It makes all of the run's decisions, and does no I/O.
pub(crate) struct Machine {
    task: Task,
    /// The answer's contract, with fields restricted to the strings that the call allows
    /// (`choices`).
    contract: SharedContract,
    chain: FallbackChain,
    /// How each model of the chain is asked, in the chain's order.
    plans: Vec<Plan>,
    /// The index in the chain of the model in use.
    model_index: usize,
    phase: Phase,
    /// The next request. Its messages are the whole conversation.
    request: Request,
    /// The form of answer that the request's instructions ask for, and whether they offer tools.
    /// The instructions are written anew only when one of those changes.
    instructed: Option<(AnswerForm, bool)>,
    progress: Progress,
    /// A person's decisions on the calls of the turn that the run had paused at.
    decisions: Decisions,
    /// The records of the turn that a resumed run had paused at, until that turn has run.
    paused_calls: Vec<ToolRecord>,
    report: Report,
    /// The tokens of the last reply, if it came with logprobs. The confidence is scored from them.
    tokens: Vec<Token>,
    /// The answer and its violations, if the last attempt does not have them. That is so when
    /// chunks, votes or the cache gave the answer, or a threshold sent it to review.
    answer_override: Option<(String, Vec<Violation>)>,
    /// The indexes of the attempts that child runs have made, in order and without samples. They
    /// follow the children's own contracts, so the children have redacted them.
    child_attempts: Vec<usize>,
    audited: Audited,
    /// If a turn of tool calls ended the run, the index in the report of its first call. The
    /// error's history takes that turn's results from there.
    stopped_turn_start: Option<usize>,
    /// The approval expiry of the pause that the run was resumed from, until that turn has run.
    /// Resuming does not prolong it.
    expires_unix_ms: Option<u64>,
}

/// How much of the report the audit records of earlier pauses have covered. The next record starts
/// after that.
#[derive(Clone, Copy, Default)]
pub(super) struct Audited {
    pub(super) attempts: usize,
    pub(super) tool_calls: usize,
}

/// How far a run has come.
#[derive(Clone, Default)]
struct Progress {
    /// The number of leading messages that are examples.
    examples: usize,
    /// How many of the example messages, at their end, were picked for this input.
    picked: usize,
    /// The indices of the messages that are rejected answers, or feedback on them.
    rejected: Vec<usize>,
    /// The re-asks that the model in use has had.
    reasks: u32,
    /// The retries of the current request.
    retries: u32,
    /// How many turns of tool calls have run.
    tool_turns: u32,
    /// A reply has been truncated, and the model has been asked for a shorter one.
    asked_for_brevity: bool,
    /// Tools are no longer on offer, so the model has to answer.
    tools_withdrawn: bool,
    /// The last reply was meant as a tool call, but the provider could not read it.
    has_malformed_call: bool,
    /// An attachment has no known text, so a `quoted` value cannot be checked against it.
    has_media_without_text: bool,
    /// The current partial re-ask: the parts of the answer that the model has been asked to
    /// rewrite.
    parts: Option<PartialReask>,
    /// The model's reply to a partial re-ask was unusable, so its later re-asks are for the whole
    /// answer.
    needs_whole: bool,
    /// The model in use took over from an answer that was measured against a threshold and held.
    is_escalated: bool,
    /// The tool calls with side effects that the run has made, and must not make again.
    completed_writes: Vec<LedgerEntry>,
    /// The hash of the input, for the audit record.
    input_digest: String,
}

impl Machine {
    /// Moves on to the next phase. Nothing else changes the phase once the run has started.
    pub(super) fn advance(&mut self, event: Event) {
        self.phase = match (&self.phase, event) {
            // A run that failed on a long input is revived, to take the answer of its child runs.
            (Phase::Failed(_), Event::InputSplit) => Phase::Ask,
            (Phase::Done | Phase::Failed(_), _) => return,

            (Phase::Ask, Event::NotSent(failure)) => self.fall_back_or_fail(failure),
            (Phase::Ask, Event::Replied(Ok(reply), stats)) => self.on_reply(reply, stats),
            (Phase::Ask, Event::Replied(Err(failure), stats)) => self.on_failure(failure, stats),
            (Phase::Wait(_), Event::Waited) => Phase::Ask,
            (Phase::Tools, Event::ToolsRan(outcome)) => self.on_tools(outcome),
            (Phase::Validate, Event::Validated(violations, repairs)) => {
                self.on_validated(violations, repairs)
            }
            (Phase::Validate, Event::Stopped(failure)) => self.on_validation_error(failure),

            (Phase::Ask | Phase::Accept, Event::Combined(text)) => self.on_combined(text),
            (Phase::Accept, Event::Scored(confidence)) => self.on_scored(confidence),
            (
                Phase::Accept,
                Event::Declined {
                    text,
                    doubts,
                    confidence,
                    failure,
                },
            ) => {
                self.answer_override = Some((text, doubts));
                self.report.confidence = confidence;
                self.fall_back_or_fail(failure)
            }
            (Phase::Ask, Event::CacheHit(run, confidence)) => self.on_cache_hit(*run, confidence),
            (
                Phase::Ask | Phase::Accept,
                Event::Rejected {
                    text,
                    violations,
                    failure,
                },
            ) => {
                self.answer_override = Some((text, violations));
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

    /// Returns the index in the fallback chain of the model in use.
    pub(super) fn model_index(&self) -> usize {
        self.model_index
    }

    /// Returns the current answer: its override, or else the last one as the model wrote it.
    pub(crate) fn answer(&self) -> &str {
        if let Some((answer, _)) = &self.answer_override {
            return answer;
        }
        let last = self.report.attempts.last();
        last.and_then(|attempt| attempt.raw.as_deref())
            .unwrap_or_default()
    }

    /// Returns the answers to the whole input that have been validated, in order, each with its
    /// violations.
    pub(super) fn validated_answers(&self) -> Vec<(&str, &[Violation])> {
        use AttemptOutcome::{Invalid, NeedsReview, Valid};

        if let Some((answer, violations)) = &self.answer_override {
            return vec![(answer, violations)];
        }

        let validated = self.report.attempts.iter().filter(|attempt| {
            !attempt.is_sample && matches!(attempt.outcome, Valid | Invalid | NeedsReview)
        });
        validated
            .filter_map(|attempt| Some((attempt.raw.as_deref()?, &attempt.violations[..])))
            .collect()
    }

    /// Returns true if a child run has made the attempt at `index`, and has redacted it.
    pub(super) fn is_child_attempt(&self, index: usize) -> bool {
        self.child_attempts.binary_search(&index).is_ok()
    }

    pub(super) fn audited(&self) -> Audited {
        self.audited
    }

    /// Returns the violations of the answer's override, or `None` if the answer is the last
    /// attempt's.
    pub(super) fn override_violations(&self) -> Option<&[Violation]> {
        self.answer_override
            .as_ref()
            .map(|(_, violations)| &violations[..])
    }

    /// Returns the texts that `quoted` fields may cite.
    pub(crate) fn sources(&self) -> Sources {
        if let Some(excerpt) = &self.task.excerpt {
            return excerpt.sources.clone();
        }
        self.sources_in(&self.request)
    }

    /// Returns what `quoted` fields could cite if the conversation went on with these turns. The
    /// cache validates a stored answer against that.
    pub(crate) fn sources_after(&self, turns: &[Message]) -> Sources {
        let mut request = self.request.clone();
        request.messages.extend_from_slice(turns);
        self.sources_in(&request)
    }

    fn sources_in(&self, request: &Request) -> Sources {
        let sources = match &self.task.whole_input {
            Some(whole) => whole.sources.with_fresh_cache(),
            None => request.searchable_sources(),
        };
        let mut sources = sources.with_layouts(&self.task.layouts);
        sources.is_incomplete = self.progress.has_media_without_text;
        sources
    }

    /// Returns the decoder for this run's answers.
    pub(super) fn decoder<'a>(&'a self, sources: &'a Sources) -> Decoder<'a> {
        let Task {
            settings, limits, ..
        } = &self.task;
        Decoder {
            sources: Some(sources),
            exact: settings.exact,
            max_bytes: limits.reply_bytes,
            ..Decoder::new(&self.contract)
        }
    }

    /// Returns true if the request is a partial re-ask, whose reply is not the whole answer.
    pub(super) fn asks_for_parts(&self) -> bool {
        self.progress.parts.is_some()
    }

    pub(super) fn decisions(&self) -> &Decisions {
        &self.decisions
    }

    pub(super) fn paused_calls(&self) -> &[ToolRecord] {
        &self.paused_calls
    }

    pub(super) fn completed_writes(&self) -> &[LedgerEntry] {
        &self.progress.completed_writes
    }

    pub(super) fn input_digest(&self) -> &str {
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

    /// Returns the rates of the model in use, if it has a price.
    pub(super) fn rates(&self) -> Option<&Rates> {
        self.chain.rates.get(&self.report.model)
    }

    pub(super) fn add_elapsed(&mut self, time: Duration) {
        self.report.elapsed = self.report.elapsed.saturating_add(time);
    }

    /// Reports the tool calls that were still running when the run was dropped.
    pub(super) fn add_unfinished_calls(&mut self, calls: Vec<ToolRecord>) {
        self.report.tool_calls.extend(calls);
    }

    pub(super) fn opinions(&mut self) -> &mut BothOpinions {
        self.report.opinions.get_or_insert_default()
    }

    pub(super) fn take_report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }

    /// Removes the last message and returns it, if it is the model's.
    fn pop_model_turn(&mut self) -> Option<AssistantTurn> {
        let messages = &mut self.request.messages;
        match messages.pop_if(|last| matches!(last, Message::Assistant(_)))? {
            Message::Assistant(turn) => Some(turn),
            _ => None,
        }
    }

    fn phrase(&self, phrase: Phrase) -> String {
        self.task.settings.phrases.get(phrase).to_owned()
    }

    /// Returns the profile of the model in use.
    pub(crate) fn profile(&self) -> &Profile {
        &self.chain.profiles[self.model_index]
    }
}
