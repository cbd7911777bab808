//! A run whose answer comes from child runs, and not from a request of its own.

#[cfg(feature = "chunks")]
use {
    super::{Lineup, Phase},
    crate::Violation,
    crate::model::Failure,
    crate::run::Report,
};

use super::Machine;
use crate::model::{AssistantTurn, Message};

impl Machine {
    /// The history has it in place of any answer that the run had.
    pub(in crate::run) fn take_merged(&mut self, answer: String) {
        let turn = AssistantTurn::new(answer.clone(), Vec::new());
        self.request
            .messages
            .pop_if(|last| matches!(last, Message::Assistant(_)));
        self.request.messages.push(Message::Assistant(turn));
        self.merged = Some((answer, Vec::new()));
    }
}

#[cfg(feature = "chunks")]
impl Machine {
    /// The model in use, and those that may take over from it.
    pub(in crate::run) fn lineup(&self) -> Lineup {
        Lineup {
            profiles: self.lineup.profiles[self.model_index..].to_vec(),
            streamed: false,
            ..self.lineup.clone()
        }
    }

    /// The task for a child, which starts on the model in use and leaves the thresholds to its parent.
    pub(in crate::run) fn child_task(&self) -> crate::run::Task {
        let mut task = self.task.clone();
        task.may_be_split = false;
        task.settings.thresholds.clear();
        task.headers.clone_from(&self.request.headers);
        task.settings
            .extra_body
            .clone_from(&self.request.extra_body);
        task
    }

    pub(in crate::run) fn is_asking(&self) -> bool {
        matches!(self.phase, Phase::Ask)
    }

    pub(in crate::run) fn may_be_split(&mut self, may: bool) {
        self.task.may_be_split = may;
    }

    pub(in crate::run) fn absorb(&mut self, child: Report) {
        // What was picked for the whole input is shown only if that is sent.
        if self.report.attempts.is_empty() {
            self.report.examples.clear();
        }
        for id in child.examples {
            if !self.report.examples.contains(&id) {
                self.report.examples.push(id);
            }
        }
        if !child.attempts.is_empty() {
            (self.report.model, self.report.mode) = (child.model, child.mode);
        }
        self.absorbed += child.attempts.len();
        self.report.attempts.extend(child.attempts);
        self.report.usage += child.usage;
        child.notes.iter().for_each(|note| self.note(note));
    }

    pub(in crate::run) fn end_merged(
        &mut self,
        violations: Vec<Violation>,
        failure: Option<Failure>,
    ) {
        self.merged = Some((self.answer().to_owned(), violations));
        self.phase = failure.map_or(self.accepted(), Phase::Failed);
    }
}
