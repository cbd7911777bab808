//! What follows each request: a retry, a fallback, tool calls, or the validation of an answer.
//!
//! The answer comes as the reply's text, or as a tool call that has the contract's name. Every
//! other call is to a real tool.

use std::time::Duration;

use structout_core::contract::{Form, Node};

use super::{Machine, Phase, RequestStats};
use crate::model::{
    AssistantTurn, ErrorKind, Failure, Finish, Message, Origin, Reply, ToolCall, Usage,
};
use crate::phrase::Phrase;
use crate::run::{Attempt, AttemptOutcome};

/// The most characters of a provider's finish reason that go into an error message.
const MAX_REASON_CHARS: usize = 80;

/// What a reply is, which decides the run's next step.
enum ReplyKind {
    Answer,
    ToolCalls,
    /// The reply tries to call tools, in a form that cannot be run.
    MalformedCalls(Vec<ToolCall>),
    Truncated,
    Refusal,
}

impl ReplyKind {
    /// Returns the outcome that the attempt is recorded with.
    fn outcome(&self) -> AttemptOutcome {
        match self {
            // An answer counts as invalid until validation has passed it.
            Self::Answer => AttemptOutcome::Invalid,
            Self::ToolCalls | Self::MalformedCalls(_) => AttemptOutcome::ToolCalls,
            Self::Truncated => AttemptOutcome::Truncated,
            Self::Refusal => AttemptOutcome::Refused,
        }
    }
}

/// Returns the transient error for a reply with tool calls and an unknown finish reason.
fn unclean_finish(reason: &str) -> Failure {
    let reason: String = reason
        .chars()
        .take(MAX_REASON_CHARS)
        .flat_map(char::escape_default)
        .collect();
    let message =
        format!("the reply did not end cleanly [{reason}], so its tool calls were not run");
    Failure::new(ErrorKind::Unavailable, message)
}

impl Machine {
    /// Adds an attempt to the report, and returns it for the caller to complete.
    fn record_attempt(
        &mut self,
        outcome: AttemptOutcome,
        usage: Usage,
        latency: Duration,
    ) -> &mut Attempt {
        let index = self.report.attempts.len();
        self.report.usage += usage;

        let rates = self.rates();
        let cost = match outcome {
            _ if usage.total() > 0 => rates.and_then(|rates| rates.cost(&usage)),
            // Any failure that reports no usage counts as free. For a lost reply, which may have
            // been billed, `record_failure` adds an estimate.
            AttemptOutcome::Failed(_) => rates.map(|_| 0.0),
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
        &mut self.report.attempts[index]
    }

    /// Records a failed request, and then retries it, falls back or ends the run.
    pub(super) fn on_failure(&mut self, failure: Failure, stats: RequestStats) -> Phase {
        self.record_failure(&failure, stats);

        if stats.time_left.is_zero() {
            return Phase::Failed(failure);
        }

        // The provider may have rejected only the request for logprobs (`probabilities`), so the
        // request is sent again without that.
        if failure.kind == ErrorKind::BadRequest && self.request.probabilities {
            return self.resend_without_logprobs();
        }

        if self.should_retry(&failure, stats) {
            self.retry_after_delay(failure, stats.time_left)
        } else {
            self.fall_back_or_fail(failure)
        }
    }

    /// Adds the attempt of a failed request to the report.
    fn record_failure(&mut self, failure: &Failure, stats: RequestStats) {
        let outcome = AttemptOutcome::Failed(failure.kind);
        let attempt = self.record_attempt(outcome, failure.usage, stats.latency);
        attempt.error = Some(failure.to_string());
        attempt.request_id = failure.request_id.clone();

        // A reply that timed out or broke off may have been billed, so spending caps count its
        // forecast cost.
        attempt.estimated_cost = stats
            .lost_reply_cost
            .map(|cost| cost.max(attempt.cost.unwrap_or(0.0)));
    }

    /// Stops asking the current model for logprobs, and sends the request again.
    fn resend_without_logprobs(&mut self) -> Phase {
        self.plans[self.model_index].probabilities = false;
        self.note(&format!(
            "{} turned down a request for probabilities",
            self.profile().id()
        ));
        self.next_request()
    }

    /// Returns true if the same model should get another try after this failure.
    fn should_retry(&self, failure: &Failure, stats: RequestStats) -> bool {
        // Another try as slow as this one would leave the next model no time.
        let should_fall_back_now = self.has_fallback()
            && failure.kind == ErrorKind::Timeout
            && stats.latency.saturating_mul(2) >= stats.time_left;

        !should_fall_back_now
            && failure.retryable
            && self.progress.retries < self.task.limits.retries
    }

    /// Waits and retries the request, or falls back or fails if the wait would pass the deadline.
    fn retry_after_delay(&mut self, mut failure: Failure, time_left: Duration) -> Phase {
        let delay = self
            .task
            .limits
            .delay_after(&failure, self.progress.retries);
        if delay >= time_left {
            failure.message += &format!("; a wait of {delay:.1?} would pass the deadline");
            return self.fall_back_or_fail(failure);
        }

        self.progress.retries += 1;
        match self.next_request() {
            Phase::Ask => Phase::Wait(delay),
            phase => phase,
        }
    }

    /// Records a reply, and takes the step that its kind calls for.
    pub(super) fn on_reply(&mut self, mut reply: Reply, stats: RequestStats) -> Phase {
        // The tokens carry the reply's logprobs, and are empty if it has none.
        self.tokens = std::mem::take(&mut reply.tokens);
        self.progress.has_malformed_call = reply.finish == Finish::MalformedCall;
        let request_id = reply.request_id.or(reply.response_id);

        let mut turn = reply.turn;
        let kind = match self.classify(&mut turn, &reply.finish) {
            Ok(kind) => kind,
            Err(mut failure) => {
                failure.usage = reply.usage;
                failure.request_id = request_id;
                return self.on_failure(failure, stats);
            }
        };

        self.progress.retries = 0;
        // A truncated turn's calls are neither run nor sent back, so they stay as written.
        if reply.finish != Finish::Length {
            self.normalize_calls(&mut turn.calls);
        }

        let raw = match reply.finish {
            Finish::Refusal(reason) => reason,
            _ => self.raw_answer(&turn),
        };
        let attempt = self.record_attempt(kind.outcome(), reply.usage, stats.latency);
        attempt.raw = Some(raw);
        attempt.request_id = request_id;
        attempt.model_version = reply.model;

        self.follow(kind, turn)
    }

    /// Returns the kind of a reply. It rewrites the turn, so that calls in its text are real calls
    /// and prose is JSON. It fails if tool calls came with an unknown finish reason.
    fn classify(
        &mut self,
        turn: &mut AssistantTurn,
        finish: &Finish,
    ) -> Result<ReplyKind, Failure> {
        let malformed = match finish {
            Finish::Length | Finish::Refusal(_) => None,
            _ => self.find_malformed_calls(turn),
        };
        if malformed.is_none() {
            self.wrap_prose(turn, finish);
        }

        let is_tool_call = |call: &ToolCall| call.name != self.contract.name;
        let calls_tools = turn.calls.iter().any(is_tool_call);
        match (finish, malformed) {
            (Finish::Unknown(reason), _) if calls_tools => Err(unclean_finish(reason)),
            (Finish::Refusal(_), _) => Ok(ReplyKind::Refusal),
            (Finish::Length, _) => Ok(ReplyKind::Truncated),
            (_, Some(calls)) => Ok(ReplyKind::MalformedCalls(calls)),
            (_, None) if calls_tools => Ok(ReplyKind::ToolCalls),
            (_, None) => Ok(ReplyKind::Answer),
        }
    }

    /// Returns the phase that follows a reply of this kind.
    fn follow(&mut self, kind: ReplyKind, turn: AssistantTurn) -> Phase {
        // A refused or truncated turn is not sent back: half a call cannot be answered.
        if !matches!(kind, ReplyKind::Refusal | ReplyKind::Truncated) {
            self.request.messages.push(Message::Assistant(turn));
        }

        match kind {
            ReplyKind::Refusal => {
                let message = "the model refused, or a content filter stopped it; the report's \
                    last attempt has the reason";
                self.fall_back_or_fail(Failure::new(ErrorKind::Refused, message))
            }
            ReplyKind::Truncated => self.on_truncation(),
            ReplyKind::MalformedCalls(calls) => self.on_malformed_calls(calls),
            ReplyKind::ToolCalls if self.were_tools_offered() => Phase::Tools,
            ReplyKind::ToolCalls => self.on_unwanted_calls(),
            ReplyKind::Answer => {
                // After a partial re-ask the reply has only some parts, which are patched into the
                // earlier answer.
                self.apply_parts();
                Phase::Validate
            }
        }
    }

    /// Returns the arguments of the turn's answer calls, or else its text, or else the arguments of
    /// its other calls.
    fn raw_answer(&self, turn: &AssistantTurn) -> String {
        let (answers, tool_calls): (Vec<_>, Vec<_>) = turn
            .calls
            .iter()
            .partition(|call| call.name == self.contract.name);
        let shown_calls = if answers.is_empty() && turn.text.is_empty() {
            tool_calls
        } else {
            answers
        };

        // Several answers are read as one text, in which two that differ are a violation.
        match &shown_calls[..] {
            [] => turn.text.clone(),
            calls => calls
                .iter()
                .map(|call| call.arguments.as_str())
                .collect::<Vec<_>>()
                .join("\n"),
        }
    }

    /// Returns what a caller can do about a reply that is too long.
    pub(super) fn truncation_advice(&self) -> &'static str {
        let is_list = |node: &Node| matches!(node.form, Form::List { .. } | Form::Map { .. });
        if self.task.excerpt.is_none() && self.contract.nodes().any(is_list) {
            "raise `max_tokens`, or read a long input in pieces with `chunked`"
        } else {
            "raise `max_tokens` or ask for less"
        }
    }

    /// Asks a model once for a shorter reply. If the input may be split into chunks, it ends the
    /// run instead, so that the chunking strategy can do that.
    fn on_truncation(&mut self) -> Phase {
        if self.task.may_be_split {
            self.note("a reply hit the token cap, and its chunk was split");
            return Phase::Failed(Failure::new(
                ErrorKind::Truncated,
                "the reply hit the token cap",
            ));
        }

        if std::mem::replace(&mut self.progress.asked_for_brevity, true) {
            let message = format!(
                "the reply hit the token cap, also when asked to be brief; {}",
                self.truncation_advice()
            );
            return self.fall_back_or_fail(Failure::new(ErrorKind::Truncated, message));
        }

        self.note("a reply hit the token cap, and the model was asked for a shorter one");
        self.push_rejected(Message::user(
            Origin::Feedback,
            self.phrase(Phrase::BeBrief),
        ));
        self.next_request()
    }
}
