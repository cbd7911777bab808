//! The model's tool calls: which there are, whether they are allowed, and what follows them.
//!
//! The answer can come as a call too, which then has the contract's name.

use std::collections::HashSet;

use super::requests::over_budget;
use super::{Machine, Phase};
use crate::model::{ErrorKind, Failure, Message, ToolCall};
use crate::phrase::Phrase;
use crate::tool::turn::TurnOutcome;
use crate::tool::{ToolRecord, ToolStatus};

impl Machine {
    /// Returns true if the next request may offer tools. The budget's last request is kept for
    /// the answer.
    pub(super) fn may_call_tools(&self) -> bool {
        let limits = &self.task.limits;
        let has_turns = self.progress.tool_turns < limits.tool_turns;
        let has_requests = self.report.attempts.len() + 1 < limits.requests as usize;
        !self.task.tools.is_empty() && !self.progress.tools_withdrawn && has_turns && has_requests
    }

    /// Returns true if the request that was just answered allowed tool calls.
    pub(super) fn were_tools_offered(&self) -> bool {
        !self.progress.tools_withdrawn
    }

    /// Returns the first required tool that has not been called. A call with bad arguments does not
    /// count, nor does a skipped one, unless only a dry run kept it from running.
    pub(super) fn missing_required_tool(&self) -> Option<&str> {
        let counts = |call: &ToolRecord| match call.status {
            ToolStatus::Skipped => self.task.is_dry_run && call.was_skipped_as_read_only(),
            status => status != ToolStatus::BadArguments,
        };
        let calls = &self.report.tool_calls;
        let was_called = |name: &str| calls.iter().any(|call| call.name == name && counts(call));

        let required = &self.task.settings.required_tools;
        required
            .iter()
            .map(String::as_str)
            .find(|name| !was_called(name))
    }

    /// Returns the calls of the last message, if it is the model's. They may include the answer.
    pub(super) fn last_calls(&self) -> &[ToolCall] {
        if let Some(Message::Assistant(turn)) = self.request.messages.last() {
            &turn.calls
        } else {
            &[]
        }
    }

    /// Returns the last turn's calls, without those that give the answer.
    pub(in crate::run) fn tool_calls(&self) -> Vec<ToolCall> {
        self.last_calls()
            .iter()
            .filter(|call| call.name != self.contract.name)
            .cloned()
            .collect()
    }

    /// Gives each call a unique id, and `{}` as arguments where a server sent none.
    pub(super) fn normalize_calls(&self, calls: &mut [ToolCall]) {
        let given: HashSet<_> = calls.iter().map(|call| call.id.clone()).collect();
        let mut used = HashSet::new();
        let mut next = 0;

        for (index, call) in calls.iter_mut().enumerate() {
            next = index.max(next);
            let mut is_unique = !call.id.is_empty() && used.insert(call.id.clone());
            while !is_unique {
                // Mistral takes only an id of nine letters and digits.
                call.id = format!("c{:04x}{next:04x}", self.request.messages.len());
                is_unique = !given.contains(&call.id);
                next += 1;
            }

            if matches!(call.arguments.trim(), "" | "null") {
                call.arguments = "{}".into();
            }
        }
    }

    /// Records a turn of tool calls and sends their results, unless the turn has stopped the run.
    pub(super) fn on_tools(&mut self, outcome: TurnOutcome) -> Phase {
        let mut records = outcome.records.iter();
        let mut results = Vec::new();
        for call in self.last_calls() {
            if call.name == self.contract.name {
                results.push(call.answer(self.phrase(Phrase::TooEarly), true));
            } else {
                results.extend(records.next().map(ToolRecord::to_result));
            }
        }

        self.paused_calls.clear();
        if outcome.stop.is_none() || outcome.records.iter().any(ToolRecord::has_run) {
            self.task.is_at_paused_turn = false;
        }
        self.stopped_turn_start = outcome.stop.as_ref().map(|_| self.report.tool_calls.len());
        self.report.tool_calls.extend(outcome.records);
        self.progress.completed_writes.extend(outcome.writes);
        if let Some(failure) = outcome.stop {
            return Phase::Failed(failure);
        }

        // A decision is for one call, and a later call may come with the same id.
        self.decisions.clear();
        self.expires_unix_ms = None;

        self.request.messages.push(Message::ToolResults(results));
        self.progress.tool_turns += 1;
        self.next_request()
    }

    /// Re-asks a model that has called tools when none were on offer.
    pub(super) fn on_unwanted_calls(&mut self) -> Phase {
        let status = if self.task.tools.is_empty() {
            ToolStatus::Unknown
        } else {
            ToolStatus::Skipped
        };
        let feedback = self.phrase(Phrase::NoMoreCalls);
        let records = self
            .tool_calls()
            .into_iter()
            .map(|call| ToolRecord::new(&call, status, &feedback));
        self.report.tool_calls.extend(records);

        match self.reask(&feedback) {
            Some(phase) => phase,
            None if self.task.tools.is_empty() => self.fall_back_or_fail(Failure::new(
                ErrorKind::Invalid,
                "the model kept calling tools that do not exist; try another mode",
            )),
            None => over_budget(
                "its tool turns, and the model kept calling tools; raise `max_tool_turns`",
            ),
        }
    }
}
