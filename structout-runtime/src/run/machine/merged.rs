//! A run whose answer comes from child runs, and not from a request of its own.

use super::{Lineup, Machine, Phase};
use crate::Violation;
use crate::model::{AssistantTurn, Failure, Message};
use crate::run::Report;

impl Machine {
    pub(in crate::run) fn lineup(&self) -> &Lineup {
        &self.lineup
    }

    pub(in crate::run) fn is_asking(&self) -> bool {
        matches!(self.phase, Phase::Ask)
    }

    pub(in crate::run) fn may_be_split(&mut self, may: bool) {
        self.task.may_be_split = may;
    }

    pub(in crate::run) fn absorb(&mut self, child: Report) {
        if !child.attempts.is_empty() {
            (self.report.model, self.report.mode) = (child.model, child.mode);
        }
        self.absorbed += child.attempts.len();
        self.report.attempts.extend(child.attempts);
        self.report.usage += child.usage;
        child.notes.iter().for_each(|note| self.note(note));
    }

    pub(in crate::run) fn take_merged(&mut self, answer: String) {
        self.merged = Some((answer, Vec::new()));
    }

    pub(in crate::run) fn end_merged(&mut self, violations: Vec<Violation>, failure: Option<Failure>) {
        let turn = AssistantTurn { text: self.answer().to_owned(), ..AssistantTurn::default() };
        self.request.messages.pop_if(|last| matches!(last, Message::Assistant(_)));
        self.request.messages.push(Message::Assistant(turn));
        self.merged = Some((self.answer().to_owned(), violations));
        self.phase = failure.map_or(Phase::Done, Phase::Failed);
    }
}
