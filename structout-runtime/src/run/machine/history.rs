//! The history that a run hands back, which the next call can continue.

use structout_core::fingerprint::fingerprint;

use super::Machine;
use crate::model::{Message, ToolCall, ToolResult};
use crate::run::history::drop_reasoning;
use crate::run::{History, Report};
use crate::tool::{STOPPED, ToolRecord, ToolStatus};

/// Returns the result that the history has for a call of the turn that ended the run.
fn result_of(call: &ToolCall, record: Option<&ToolRecord>) -> ToolResult {
    match record {
        Some(record) if record.status == ToolStatus::Pending => {
            call.answer("Not run yet: it waits for a person's approval.", true)
        }
        Some(record) => record.to_result(),
        None => call.answer(STOPPED, true),
    }
}

impl Machine {
    /// Takes the history of a run that gave no value, or returns `None` if nothing was sent. Every
    /// tool call gets a result, and an answer that was not accepted is left out.
    pub(in crate::run) fn take_unfinished_history(&mut self) -> Option<History> {
        if self.report.attempts.is_empty() {
            return None;
        }

        if self.tool_calls().is_empty() {
            self.pop_model_turn();
        } else {
            let records = self
                .stopped_turn_start
                .and_then(|first| self.report.tool_calls.get(first..))
                .unwrap_or_default();
            let result = |call: &ToolCall| {
                result_of(call, records.iter().find(|record| record.id == call.id))
            };
            let results = self.last_calls().iter().map(result).collect();
            self.request.messages.push(Message::ToolResults(results));
        }
        Some(self.take_history())
    }

    /// Takes the conversation, without its examples and rejected answers.
    pub(in crate::run) fn take_history(&mut self) -> History {
        if !self.progress.rejected.is_empty() {
            self.drop_rejected();
        }
        // Some providers tie reasoning blocks to the tools on offer, and the next call offers all
        // of them again.
        if self.profile().binds_reasoning() && self.request.tools.len() < self.task.tools.len() {
            drop_reasoning(&mut self.request.messages);
        }

        // A later turn may ask about any part of the input.
        self.restore_whole_input();

        let first = self.progress.examples.min(self.request.messages.len());
        History::of(
            self.prefix_fingerprint(),
            self.request.messages.split_off(first),
        )
    }

    /// Puts the whole input in place of the ranker's excerpt, if the conversation has one.
    pub(super) fn restore_whole_input(&mut self) {
        let messages = &mut self.request.messages;
        if let Some(whole) = &self.task.whole_input
            && let [source] = whole.sources.all()
            && let Some(Message::User(turn)) = messages.get(self.progress.examples)
            && turn.text != *source.text
        {
            let input = Message::input(source.text.to_string(), Vec::new(), Vec::new());
            messages[self.progress.examples] = input;
            drop_reasoning(messages);
        }
    }

    /// Returns a hash of all that comes before the conversation. A provider's reasoning blocks are
    /// valid only after the same prefix.
    pub(super) fn prefix_fingerprint(&self) -> String {
        let tools = self.task.definitions(self.profile().dialect);
        let tools = tools.iter().flat_map(|tool| {
            [
                tool.name(),
                tool.description(),
                tool.parameters().fingerprint(),
            ]
        });

        let Report {
            model,
            prompt_fingerprint,
            schema_fingerprint,
            examples,
            ..
        } = &self.report;
        let prompt = [model, prompt_fingerprint, schema_fingerprint]
            .into_iter()
            .chain(examples);
        fingerprint(prompt.map(String::as_str).chain(tools))
    }
}
