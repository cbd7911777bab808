//! Malformed tool calls: those that a server left in the reply's text, or flagged as unreadable.

use structout_core::decode::Decoder;
use structout_core::violation::list_violations;

use super::{Machine, Phase};
use crate::model::{AssistantTurn, ErrorKind, Failure, Mode, ToolCall};
use crate::run::{prompt, text_tool_calls};
use crate::tool::{ToolRecord, ToolStatus};

impl Machine {
    /// Returns `Some` if the turn has malformed calls, which must not run. The list holds the calls
    /// that can be read, and may be empty.
    ///
    /// A turn whose text is nothing but well-formed calls is rewritten to have real ones, and gives
    /// `None`.
    pub(super) fn find_malformed_calls(
        &mut self,
        turn: &mut AssistantTurn,
    ) -> Option<Vec<ToolCall>> {
        let answer = &self.contract;
        let is_flagged = self.progress.has_malformed_call;
        if !turn.calls.is_empty() {
            if !is_flagged {
                return None;
            }
            let mut calls = turn.calls.clone();
            calls.retain(|call| call.name != answer.name);
            return (!calls.is_empty()).then_some(calls);
        }

        let tools: Vec<_> = self.task.tools.iter().map(|tool| &*tool.contract).collect();
        if tools.is_empty() && !is_flagged && self.report.mode != Some(Mode::Tool) {
            return None;
        }
        // The provider has reported a malformed call, but has left nothing of it to read.
        if is_flagged && !tools.is_empty() && turn.text.trim().is_empty() {
            return Some(Vec::new());
        }

        let found = text_tool_calls::find(&turn.text, &tools, answer, is_flagged)?;
        // The `exact` setting forbids repairs, such as reading calls out of the text.
        if !found.is_only_calls || is_flagged || self.task.settings.exact {
            return Some(found.calls);
        }
        *turn = AssistantTurn::new("", found.calls);
        self.note("the server left a tool call in the reply's text, and it was read from there");
        None
    }

    /// Tells the model why its calls were not run. If no re-ask is left, it falls back or fails.
    pub(super) fn on_malformed_calls(&mut self, calls: Vec<ToolCall>) -> Phase {
        let mut reasons = Vec::new();
        for call in &calls {
            let Some(tool) = self.task.tool(&call.name) else {
                reasons.push(prompt::NO_SUCH_TOOL.to_owned());
                continue;
            };
            let violations = Decoder::new(&tool.contract)
                .align(&call.arguments)
                .violations;
            if !violations.is_empty() {
                let reason = prompt::bad_arguments(
                    &self.task.settings.phrases,
                    &call.name,
                    &list_violations(&violations, "\n- "),
                );
                self.report.tool_calls.push(ToolRecord::new(
                    call,
                    ToolStatus::BadArguments,
                    &reason,
                ));
                reasons.push(reason);
            }
        }
        reasons.dedup();

        let phrases = &self.task.settings.phrases;
        let feedback = prompt::malformed_call(phrases, &reasons, self.may_call_tools());
        if let Some(phase) = self.reask(&feedback) {
            return phase;
        }

        let message = format!(
            "the model kept making tool calls{} that could not be run, or that the server left in \
             the text; turn on the server's tool-call parser, or use another model",
            self.name_called_tools(&calls)
        );
        self.fall_back_or_fail(Failure::new(ErrorKind::Invalid, message))
    }

    /// Returns words such as " to `refund`" for the tools that the last reply has tried to call,
    /// whether in the readable `calls` or in its text.
    fn name_called_tools(&self, calls: &[ToolCall]) -> String {
        let is_called = |name: &&String| {
            calls.iter().any(|call| call.name == **name)
                || text_tool_calls::names_tool(self.answer(), name)
        };
        let names = self.task.tools.iter().map(|tool| &tool.contract.name);
        let called: Vec<_> = names.filter(is_called).map(String::as_str).collect();

        if called.is_empty() {
            String::new()
        } else {
            format!(" to `{}`", called.join("`, `"))
        }
    }
}
