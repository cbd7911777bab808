//! What follows each reply, verdict and turn of tool calls.

use std::collections::HashSet;
use std::time::Duration;

use structout_core::check::list;

use super::requests::over_budget;
use super::{Machine, Phase, RequestStats};
use crate::model::{
    AssistantTurn, ErrorKind, Failure, Finish, Message, Origin, Reply, ToolCall, Usage,
};
use crate::phrase::Phrase;
use crate::run::{Attempt, AttemptOutcome, prompt};
use crate::tool::turn::Settled;
use crate::tool::{ToolRecord, ToolStatus};
use crate::{Repair, Violation, ViolationKind};

impl Machine {
    fn record(&mut self, outcome: AttemptOutcome, usage: Usage, latency: Duration) -> &mut Attempt {
        let at = self.report.attempts.len();
        self.report.usage += usage;
        let tariff = self.tariff();
        let cost = match outcome {
            _ if usage.total() > 0 => tariff.and_then(|tariff| tariff.cost(&usage)),
            // A request that is turned down is not billed.
            AttemptOutcome::Failed(_) => tariff.map(|_| 0.0),
            _ => None,
        };
        self.report.attempts.push(Attempt {
            model: self.report.model.clone(),
            mode: self.plans[self.model_index].mode,
            outcome,
            violations: Vec::new(),
            repairs: Vec::new(),
            raw: None,
            parts: None,
            chunk: self
                .task
                .excerpt
                .as_ref()
                .and_then(|excerpt| excerpt.chunk.clone()),
            is_sample: false,
            error: None,
            request_id: None,
            model_version: None,
            latency,
            usage,
            cost,
            estimated_cost: None,
        });
        &mut self.report.attempts[at]
    }

    pub(super) fn on_failure(&mut self, mut failure: Failure, stats: RequestStats) -> Phase {
        let RequestStats {
            latency,
            time_left,
            lost_reply_cost,
        } = stats;
        let attempt = self.record(AttemptOutcome::Failed(failure.kind), failure.usage, latency);
        attempt.error = Some(failure.to_string());
        attempt.request_id = failure.request_id.clone();
        attempt.estimated_cost = lost_reply_cost.map(|cost| cost.max(attempt.cost.unwrap_or(0.0)));
        if time_left.is_zero() {
            return Phase::Failed(failure);
        }
        if failure.kind == ErrorKind::BadRequest && self.request.probabilities {
            self.plans[self.model_index].probabilities = false;
            self.note(&format!(
                "{} turned down a request for probabilities",
                self.profile().id()
            ));
            return self.send();
        }
        // Another try as slow as this one would leave the next model no time.
        let should_yield = self.has_fallback()
            && failure.kind == ErrorKind::Timeout
            && latency.saturating_mul(2) >= time_left;
        if should_yield || !failure.retryable || self.progress.retries >= self.task.limits.retries {
            return self.give_up(failure);
        }
        let delay = self
            .task
            .limits
            .delay_after(&failure, self.progress.retries);
        if delay >= time_left {
            failure.message += &format!("; a wait of {delay:.1?} would pass the deadline");
            return self.give_up(failure);
        }
        self.progress.retries += 1;
        match self.send() {
            Phase::Ask => Phase::Wait(delay),
            phase => phase,
        }
    }

    pub(super) fn on_reply(&mut self, reply: Reply, stats: RequestStats) -> Phase {
        let Reply {
            mut turn,
            finish,
            usage,
            request_id,
            response_id,
            tokens,
            model,
            ..
        } = reply;
        self.tokens = tokens;
        let request_id = request_id.or(response_id);
        self.progress.botched_call = finish == Finish::MalformedCall;
        let is_void = matches!(finish, Finish::Length | Finish::Refusal(_));
        let misfired = if is_void {
            None
        } else {
            self.misfired_calls(&mut turn)
        };
        if misfired.is_none() {
            self.take_prose(&mut turn, &finish);
        }
        let is_lookup = turn
            .calls
            .iter()
            .any(|call| call.name != self.contract.name);
        if is_lookup && let Finish::Unknown(reason) = &finish {
            let reason: String = reason
                .chars()
                .take(80)
                .flat_map(char::escape_default)
                .collect();
            let message =
                format!("the reply did not end cleanly [{reason}], so its tool calls were not run");
            let mut failure = Failure::new(ErrorKind::Unavailable, message);
            failure.usage = usage;
            failure.request_id = request_id;
            return self.on_failure(failure, stats);
        }
        self.progress.retries = 0;
        if finish != Finish::Length {
            self.tidy(&mut turn.calls);
        }
        let raw = self.raw(&turn);
        let attempt = self.record(AttemptOutcome::Invalid, usage, stats.latency);
        attempt.request_id = request_id;
        attempt.model_version = model;
        if let Finish::Refusal(reason) = finish {
            attempt.outcome = AttemptOutcome::Refused;
            attempt.raw = Some(reason);
            let message = "the model refused, or a content filter stopped it; the report's last attempt has the reason";
            return self.give_up(Failure::new(ErrorKind::Refused, message));
        }
        attempt.raw = Some(raw);
        if finish == Finish::Length {
            attempt.outcome = AttemptOutcome::Truncated;
            return self.on_truncation();
        }
        if is_lookup || misfired.is_some() {
            attempt.outcome = AttemptOutcome::ToolCalls;
        }
        self.request.messages.push(Message::Assistant(turn));
        match misfired {
            Some(calls) => self.on_misfire(calls),
            None if !is_lookup => {
                self.put_together();
                Phase::Validate
            }
            None if self.is_open_turn() => Phase::Tools,
            None => self.on_unwanted_calls(),
        }
    }

    /// The answer as the model wrote it, or else whatever it did write.
    fn raw(&self, turn: &AssistantTurn) -> String {
        let (answers, lookups): (Vec<_>, Vec<_>) = turn
            .calls
            .iter()
            .partition(|call| call.name == self.contract.name);
        let said = if answers.is_empty() && turn.text.is_empty() {
            lookups
        } else {
            answers
        };
        // Several answers are read as one text, in which two that differ are a violation.
        match &said[..] {
            [] => turn.text.clone(),
            calls => calls
                .iter()
                .map(|call| call.arguments.as_str())
                .collect::<Vec<_>>()
                .join("\n"),
        }
    }

    /// Whether the request that was just answered allowed tool calls.
    fn is_open_turn(&self) -> bool {
        !self.progress.closing
    }

    /// Gives each call an id of its own, and arguments where a server sent none.
    pub(super) fn tidy(&self, calls: &mut [ToolCall]) {
        let given: HashSet<_> = calls.iter().map(|call| call.id.clone()).collect();
        let (mut used, mut next) = (HashSet::new(), 0);
        for (at, call) in calls.iter_mut().enumerate() {
            next = at.max(next);
            let mut is_own = !call.id.is_empty() && used.insert(call.id.clone());
            while !is_own {
                // Mistral takes only nine letters and digits.
                call.id = format!("c{:04x}{next:04x}", self.request.messages.len());
                is_own = !given.contains(&call.id);
                next += 1;
            }
            if matches!(call.arguments.trim(), "" | "null") {
                call.arguments = "{}".into();
            }
        }
    }

    pub(super) fn last_calls(&self) -> &[ToolCall] {
        if let Some(Message::Assistant(turn)) = self.request.messages.last() {
            &turn.calls
        } else {
            &[]
        }
    }

    /// The last turn's calls, without those that give the answer.
    pub(in crate::run) fn lookups(&self) -> Vec<ToolCall> {
        self.last_calls()
            .iter()
            .filter(|call| call.name != self.contract.name)
            .cloned()
            .collect()
    }

    fn on_truncation(&mut self) -> Phase {
        if self.task.may_be_split {
            self.note("a reply hit the token cap, and its chunk was split");
            return Phase::Failed(Failure::new(
                ErrorKind::Truncated,
                "the reply hit the token cap",
            ));
        }
        if std::mem::replace(&mut self.progress.asked_for_brevity, true) {
            let message = "the reply hit the token cap, also when asked to be brief; raise `max_tokens` or ask for less";
            return self.give_up(Failure::new(ErrorKind::Truncated, message));
        }
        self.note("a reply hit the token cap, and the model was asked for a shorter one");
        // The cut turn is not sent back: half a call cannot be answered.
        self.push_rejected(Message::user(
            Origin::Feedback,
            self.phrase(Phrase::BeBrief),
        ));
        self.send()
    }

    fn on_unwanted_calls(&mut self) -> Phase {
        let status = if self.task.tools.is_empty() {
            ToolStatus::Unknown
        } else {
            ToolStatus::Skipped
        };
        let feedback = self.phrase(Phrase::NoMoreCalls);
        let records = self
            .lookups()
            .into_iter()
            .map(|call| ToolRecord::new(&call, status, &feedback));
        self.report.tool_calls.extend(records);
        match self.reask(&feedback) {
            Some(phase) => phase,
            None if self.task.tools.is_empty() => self.give_up(Failure::new(
                ErrorKind::Invalid,
                "the model kept calling tools that do not exist; try another mode",
            )),
            None => over_budget(
                "its tool turns, and the model kept calling tools; raise `max_tool_turns`",
            ),
        }
    }

    pub(super) fn on_tools(&mut self, settled: Settled) -> Phase {
        let mut records = settled.records.iter();
        let mut results = Vec::new();
        for call in self.last_calls() {
            if call.name == self.contract.name {
                results.push(call.answer(self.phrase(Phrase::TooEarly), true));
            } else {
                results.extend(records.next().map(ToolRecord::to_result));
            }
        }
        self.paused.clear();
        if settled.stop.is_none() || settled.records.iter().any(ToolRecord::has_run) {
            self.task.is_at_paused_turn = false;
        }
        self.stopped_turn = settled.stop.as_ref().map(|_| self.report.tool_calls.len());
        self.report.tool_calls.extend(settled.records);
        self.progress.ledger.extend(settled.writes);
        if let Some(failure) = settled.stop {
            return Phase::Failed(failure);
        }
        // A decision is for one call, and a later call may come with the same id.
        self.decisions.clear();
        self.expires_unix_ms = None;
        self.request.messages.push(Message::ToolResults(results));
        self.progress.tool_turns += 1;
        self.send()
    }

    /// The answer could not be judged.
    pub(super) fn on_unjudged(&mut self, failure: Failure) -> Phase {
        if let Some(attempt) = self.report.attempts.last_mut() {
            attempt.outcome = AttemptOutcome::Failed(failure.kind);
            attempt.error = Some(failure.to_string());
        }
        Phase::Failed(failure)
    }

    pub(super) fn on_verdict(
        &mut self,
        mut violations: Vec<Violation>,
        repairs: Vec<Repair>,
    ) -> Phase {
        let is_prose = self.last_calls().is_empty()
            && violations
                .iter()
                .any(|violation| violation.kind() == ViolationKind::Syntax);
        let missing = self
            .missing_lookup()
            .filter(|_| !self.has_only_spoken())
            .map(prompt::call_first);
        let closes =
            is_prose && !self.progress.botched_call && self.is_open_turn() && missing.is_none();
        violations.extend(missing);
        let outcome = match &violations[..] {
            [] => AttemptOutcome::Valid,
            all if all
                .iter()
                .any(|violation| violation.kind() == ViolationKind::Limit) =>
            {
                AttemptOutcome::Failed(ErrorKind::TooLarge)
            }
            all if all.iter().all(Violation::is_for_review) => AttemptOutcome::NeedsReview,
            _ => AttemptOutcome::Invalid,
        };
        let wrong = list(&violations, "; ");
        if let Some(attempt) = self.report.attempts.last_mut() {
            attempt.outcome = outcome;
            attempt.violations.clone_from(&violations);
            attempt.repairs.extend(repairs);
        }
        match outcome {
            AttemptOutcome::Valid => self.on_valid(),
            AttemptOutcome::Failed(kind) => self.give_up(Failure::new(kind, wrong)),
            AttemptOutcome::NeedsReview => Phase::Failed(Failure::new(
                ErrorKind::NeedsReview,
                format!("the answer needs a person's review: {wrong}"),
            )),
            // Prose while tools are on offer is no mistake. It shows that the model is ready to be held to the form.
            _ if closes => {
                self.progress.closing = true;
                self.feed_back(&prompt::reask(&self.task.settings.phrases, Phrase::Reask, &violations));
                self.send()
            }
            _ => self.mend(&violations).unwrap_or_else(|| {
                let tries = self.progress.reasks + 1;
                let message = format!(
                    "no valid answer in {tries} tries: {wrong}; improve the instructions or raise `reasks`"
                );
                self.give_up(Failure::new(ErrorKind::Invalid, message))
            }),
        }
    }

    /// An answer that came as a call is kept as text, so that the history leaves no call unanswered. One that
    /// came in parts is kept whole.
    fn on_valid(&mut self) -> Phase {
        let came_in_parts = self
            .report
            .attempts
            .last()
            .is_some_and(|attempt| attempt.parts.is_some());
        if came_in_parts || !self.last_calls().is_empty() {
            let turn = AssistantTurn::new(self.answer().to_owned(), Vec::new());
            self.request.messages.pop();
            self.request.messages.push(Message::Assistant(turn));
        }
        Phase::Accept
    }

    pub(super) fn reask(&mut self, feedback: &str) -> Option<Phase> {
        (self.progress.reasks < self.task.limits.reasks).then(|| {
            self.progress.reasks += 1;
            self.feed_back(feedback);
            self.send()
        })
    }

    /// Answers the last turn: each of its calls, or else its text.
    fn feed_back(&mut self, feedback: &str) {
        let Some(Message::Assistant(turn)) = self.request.messages.pop() else {
            return;
        };
        let answer = match &turn.calls[..] {
            [] => Message::user(Origin::Feedback, feedback),
            calls => Message::ToolResults(
                calls
                    .iter()
                    .map(|call| call.answer(feedback, true))
                    .collect(),
            ),
        };
        // Providers refuse an empty turn.
        if !turn.calls.is_empty() || !turn.text.trim().is_empty() {
            self.push_rejected(Message::Assistant(turn));
        }
        self.push_rejected(answer);
    }
}
