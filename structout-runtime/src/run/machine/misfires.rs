//! Tool calls that did not arrive as clean ones: left in the text, or refused by the provider.

use structout_core::check::list;
use structout_core::decode::Reading;

use super::{Machine, Phase};
use crate::model::{AssistantTurn, ErrorKind, Failure, Mode, ToolCall};
use crate::run::{prompt, written_calls};
use crate::tool::{ToolRecord, ToolStatus};

impl Machine {
    /// Turns plain calls in a turn's text into real ones. If the turn has calls that may not run, it gives those of
    /// them that can be read.
    pub(super) fn misfired_calls(&mut self, turn: &mut AssistantTurn) -> Option<Vec<ToolCall>> {
        let (answer, is_botched) = (&self.contract, self.progress.botched_call);
        if !turn.calls.is_empty() {
            let lookups = turn
                .calls
                .iter()
                .filter(|call| is_botched && call.name != answer.name);
            return Some(lookups.cloned().collect()).filter(|lookups: &Vec<_>| !lookups.is_empty());
        }
        let tools: Vec<_> = self.task.tools.iter().map(|tool| &*tool.contract).collect();
        if tools.is_empty() && !is_botched && self.report.mode != Some(Mode::Tool) {
            return None;
        }
        if is_botched && !tools.is_empty() && turn.text.trim().is_empty() {
            return Some(Vec::new());
        }
        let written = written_calls::find(&turn.text, &tools, answer, is_botched)?;
        if !written.is_plain || is_botched || self.task.settings.exact {
            return Some(written.calls);
        }
        *turn = AssistantTurn::new("", written.calls);
        self.note("the server left a tool call in the reply's text, and it was read from there");
        None
    }

    /// Tells the model why its calls were not run.
    pub(super) fn on_misfire(&mut self, calls: Vec<ToolCall>) -> Phase {
        let mut reasons = Vec::new();
        for call in calls {
            let Some(tool) = self.task.tool(&call.name) else {
                reasons.push(prompt::NO_SUCH_TOOL.to_owned());
                continue;
            };
            let violations = Reading::new(&tool.contract)
                .align(&call.arguments)
                .violations;
            if !violations.is_empty() {
                let reason = prompt::bad_arguments(
                    &self.task.settings.phrases,
                    &call.name,
                    &list(&violations, "\n- "),
                );
                self.report.tool_calls.push(ToolRecord::new(
                    &call,
                    ToolStatus::BadArguments,
                    &reason,
                ));
                reasons.push(reason);
            }
        }
        reasons.dedup();
        let may_call = self.is_open();
        self.reask(&prompt::misfire(&self.task.settings.phrases, &reasons, may_call)).unwrap_or_else(|| {
            let message = "the model kept making tool calls that could not be run, or that the server left in the \
                text; turn on the server's tool-call parser, or use another model";
            self.give_up(Failure::new(ErrorKind::Invalid, message))
        })
    }
}
