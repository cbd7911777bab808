//! Re-asks after an invalid answer: for all of it, or only for its wrong parts.

use super::{Machine, Phase};
use crate::Violation;
use crate::model::{Message, Mode, Origin};
use crate::phrase::Phrase;
use crate::run::partial_reask::{Assembly, PartialReask};
use crate::run::prompt;

impl Machine {
    fn has_reask_left(&self) -> bool {
        self.progress.reasks < self.task.limits.reasks
    }

    /// Sends feedback on the last turn. Returns `None` if no re-ask is left.
    pub(super) fn reask(&mut self, feedback: &str) -> Option<Phase> {
        if !self.has_reask_left() {
            return None;
        }

        self.progress.reasks += 1;
        self.push_feedback(feedback);
        Some(self.next_request())
    }

    /// Marks the model's last turn as rejected, and adds the feedback. The feedback goes as the
    /// result of each of the turn's calls, or as a user's turn if the model made none.
    pub(super) fn push_feedback(&mut self, feedback: &str) {
        let Some(Message::Assistant(turn)) = self.request.messages.pop() else {
            return;
        };
        let response = match &turn.calls[..] {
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
        self.push_rejected(response);
    }

    /// Re-asks with the answer's violations. Returns `None` if no re-ask is left.
    pub(super) fn reask_invalid_answer(&mut self, violations: &[Violation]) -> Option<Phase> {
        if !self.has_reask_left() {
            return None;
        }

        // The ranker's excerpt may lack what the model needs.
        self.restore_whole_input();
        self.report.left_out.clear();

        let parts = self.choose_parts(violations);
        let feedback = match &parts {
            Some(parts) => self.feedback_on_parts(parts, violations),
            None => prompt::reask(&self.task.settings.phrases, Phrase::Reask, violations),
        };
        self.progress.parts = parts;
        self.reask(&feedback)
    }

    /// Returns the parts to ask for, or `None` if the re-ask has to be for the whole answer.
    fn choose_parts(&self, violations: &[Violation]) -> Option<PartialReask> {
        let settings = &self.task.settings;
        // Patching an answer rewrites its text, which would hide what `exact` (no repairs) rejects
        // and separate the text from its logprobs.
        let must_stay_as_written = settings.exact || self.request.probabilities;
        // A provider's prompt cache starts with the schema, so the parts' schema would miss it.
        let needs_whole = self.progress.needs_whole || !settings.prompt_cache.is_off();
        if needs_whole || must_stay_as_written || !settings.phrases.allows_partial_reask() {
            return None;
        }

        let parts = PartialReask::choose(&self.contract, self.answer(), violations)?;
        let dialect = self.profile().dialect;
        if self.report.mode == Some(Mode::Native)
            && parts.contract.schema(dialect).problem().is_some()
        {
            return None;
        }
        Some(parts)
    }

    /// Returns the feedback of a partial re-ask. It has the parts' outline unless the model is
    /// shown their schema.
    fn feedback_on_parts(&self, parts: &PartialReask, violations: &[Violation]) -> String {
        let mut feedback =
            prompt::reask(&self.task.settings.phrases, Phrase::ReaskParts, violations);
        feedback.push_str(&parts.list_parts(&self.contract));

        let is_schema_shown = match self.report.mode {
            Some(Mode::Tool) => true,
            Some(Mode::Native) => self.profile().shows_schema,
            _ => false,
        };
        if !is_schema_shown {
            feedback.push('\n');
            feedback.push_str(parts.contract.outline());
        }
        feedback
    }

    /// Patches the last reply into the earlier answer, if that reply was to a partial re-ask.
    pub(super) fn apply_parts(&mut self) {
        let Some(parts) = self.progress.parts.take() else {
            return;
        };
        let assembly = parts.assemble(&self.contract, self.answer());
        let Some(attempt) = self.report.attempts.last_mut() else {
            return;
        };

        match assembly {
            Assembly::Patched {
                answer,
                repairs,
                removed,
            } => {
                attempt.parts = attempt.raw.replace(answer);
                attempt.repairs = repairs;
                for path in removed {
                    self.report
                        .notes
                        .push(format!("the model took back {path}, which was not valid"));
                }
            }
            Assembly::Whole => {}
            // The answer stays as it was, and so do its violations.
            Assembly::Unusable => {
                attempt.parts = attempt.raw.replace(parts.answer);
                self.progress.needs_whole = true;
            }
        }
    }
}
