//! The conversation of a run that gave no value, made fit to go on from.

use super::Machine;
use crate::model::{Message, ToolCall, ToolResult};
use crate::run::History;
use crate::tool::{STOPPED, ToolRecord, ToolStatus};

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
    /// Every call gets its result, and an answer that was not accepted is left out. `None` if nothing was sent.
    pub(in crate::run) fn take_unfinished_history(&mut self) -> Option<History> {
        if self.report.attempts.is_empty() {
            return None;
        }
        let calls = self.last_calls().to_vec();
        if self.lookups().is_empty() {
            self.request
                .messages
                .pop_if(|last| matches!(last, Message::Assistant(_)));
        } else {
            let records = self
                .stopped_turn
                .and_then(|first| self.report.tool_calls.get(first..))
                .unwrap_or_default();
            let result = |call: &ToolCall| {
                result_of(call, records.iter().find(|record| record.id == call.id))
            };
            self.request
                .messages
                .push(Message::ToolResults(calls.iter().map(result).collect()));
        }
        Some(self.take_history())
    }
}
