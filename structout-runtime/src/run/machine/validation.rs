//! What follows the validation of an answer: acceptance, a re-ask, a fallback or the run's end.

use structout_core::violation::list_violations;

use super::{Machine, Phase};
use crate::model::{AssistantTurn, ErrorKind, Failure, Message};
use crate::phrase::Phrase;
use crate::run::dropped_items::has_dropped_text;
use crate::run::{AttemptOutcome, prompt};
use crate::{Repair, Violation, ViolationKind};

fn has_kind(violations: &[Violation], kind: ViolationKind) -> bool {
    violations.iter().any(|violation| violation.kind() == kind)
}

fn outcome_of(violations: &[Violation]) -> AttemptOutcome {
    if violations.is_empty() {
        AttemptOutcome::Valid
    } else if has_kind(violations, ViolationKind::Limit) {
        AttemptOutcome::Failed(ErrorKind::TooLarge)
    } else if violations.iter().all(Violation::is_for_review) {
        AttemptOutcome::NeedsReview
    } else {
        AttemptOutcome::Invalid
    }
}

impl Machine {
    /// Completes the last attempt with the validator's findings, and decides what comes next.
    pub(super) fn on_validated(
        &mut self,
        mut violations: Vec<Violation>,
        repairs: Vec<Repair>,
    ) -> Phase {
        let mut is_done_with_tools = self.is_done_with_tools(&violations);
        if let Some(violation) = self.missing_tool_violation() {
            violations.push(violation);
            is_done_with_tools = false;
        }

        let outcome = self.validation_outcome(&violations);
        self.complete_attempt(outcome, &violations, repairs);

        self.follow_outcome(outcome, &violations, is_done_with_tools)
    }

    /// Returns true if the reply is prose while tools are on offer. That is not an error. It shows
    /// that the model has finished with them, and can be held to the answer's format.
    fn is_done_with_tools(&self, violations: &[Violation]) -> bool {
        let is_prose = self.last_calls().is_empty() && has_kind(violations, ViolationKind::Syntax);
        is_prose && !self.progress.has_malformed_call && self.were_tools_offered()
    }

    /// Returns a violation if the answer has to wait for a required tool that has not been called.
    fn missing_tool_violation(&self) -> Option<Violation> {
        let tool = self.missing_required_tool()?;
        if self.is_answer_only_prose() {
            return None;
        }
        Some(prompt::call_first(tool))
    }

    /// Returns the answer's outcome, which is a truncation if it is valid but has dropped text.
    fn validation_outcome(&self, violations: &[Violation]) -> AttemptOutcome {
        match outcome_of(violations) {
            AttemptOutcome::Valid if has_dropped_text(self) => {
                AttemptOutcome::Failed(ErrorKind::Truncated)
            }
            outcome => outcome,
        }
    }

    /// Writes the validator's findings into the report's last attempt.
    fn complete_attempt(
        &mut self,
        outcome: AttemptOutcome,
        violations: &[Violation],
        repairs: Vec<Repair>,
    ) {
        if let Some(attempt) = self.report.attempts.last_mut() {
            attempt.outcome = outcome;
            violations.clone_into(&mut attempt.violations);
            attempt.repairs.extend(repairs);
        }
    }

    /// Returns the phase that follows an answer with this outcome.
    fn follow_outcome(
        &mut self,
        outcome: AttemptOutcome,
        violations: &[Violation],
        is_done_with_tools: bool,
    ) -> Phase {
        let summary = list_violations(violations, "; ");
        match outcome {
            AttemptOutcome::Valid => self.on_valid(),
            AttemptOutcome::Failed(kind @ ErrorKind::Truncated) => {
                let message = format!(
                    "the reply hit the token cap, and the shorter one has lost most of its text; {}",
                    self.truncation_advice()
                );
                self.fall_back_or_fail(Failure::new(kind, message))
            }
            AttemptOutcome::Failed(kind) => self.fall_back_or_fail(Failure::new(kind, summary)),
            AttemptOutcome::NeedsReview => Phase::Failed(Failure::new(
                ErrorKind::NeedsReview,
                format!("the answer needs a person's review: {summary}"),
            )),
            _ if is_done_with_tools => self.ask_without_tools(violations),
            _ => self.on_invalid(violations, &summary),
        }
    }

    /// Leaves a valid answer in the history as plain text, so that no call stays unanswered and an
    /// answer that was patched by a partial re-ask is complete.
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

    /// Withdraws the tools and asks for the answer, without using up a re-ask.
    fn ask_without_tools(&mut self, violations: &[Violation]) -> Phase {
        self.progress.tools_withdrawn = true;
        let feedback = prompt::reask(&self.task.settings.phrases, Phrase::Reask, violations);
        self.push_feedback(&feedback);
        self.next_request()
    }

    /// Re-asks with the violations. If no re-ask is left, it falls back or fails.
    fn on_invalid(&mut self, violations: &[Violation], summary: &str) -> Phase {
        if let Some(phase) = self.reask_invalid_answer(violations) {
            return phase;
        }

        let tries = self.progress.reasks + 1;
        let message = format!(
            "no valid answer in {tries} tries: {summary}; improve the instructions or raise \
             `reasks`"
        );
        self.fall_back_or_fail(Failure::new(ErrorKind::Invalid, message))
    }

    /// Ends the run because the answer could not be validated, as when a check cannot run.
    pub(super) fn on_validation_error(&mut self, failure: Failure) -> Phase {
        if let Some(attempt) = self.report.attempts.last_mut() {
            attempt.outcome = AttemptOutcome::Failed(failure.kind);
            attempt.error = Some(failure.to_string());
        }
        Phase::Failed(failure)
    }
}
