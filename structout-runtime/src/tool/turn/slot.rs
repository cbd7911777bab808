//! The state of one tool call while its turn is planned and run. A *write* is a call with side
//! effects.

use crate::model::ToolCall;
use crate::tool::record::STOPPED;
use crate::tool::{Start, ToolRecord, ToolSpec, ToolStatus};

/// One call of a turn: its record so far, and what is still to be done with it.
pub(super) struct Slot<'a> {
    pub(super) record: ToolRecord,
    /// A write's arguments in canonical form, which is one text for all equal values. It is empty
    /// for any other call.
    pub(super) canonical: String,
    /// True if a repeat of this write gets this result and does not run. That includes most
    /// failures, since the write may still have happened.
    pub(super) is_final: bool,
    pub(super) action: Action<'a>,
}

/// What is still to be done with a call.
pub(super) enum Action<'a> {
    /// The record already has its status and result, and the tool does not run.
    Answered,
    /// The tool runs, unless another call halts the turn.
    Run(&'a ToolSpec, Start),
    /// The tool has been started, and its result is awaited.
    Running(&'a ToolSpec),
    /// The call is the same write as the turn's earlier call at this index, and gets its result.
    CopyResult(usize),
    /// The turn halts, because the call was approved and can no longer run as it was approved.
    HaltOutdated,
    /// The turn halts, because one of the tool's policies failed with this error.
    HaltPolicyError(String),
}

impl Slot<'_> {
    /// Returns a slot whose record says that the turn was stopped, which stands unless the call
    /// gets another result.
    pub(super) fn new(call: &ToolCall) -> Self {
        Self {
            record: ToolRecord::new(call, ToolStatus::Skipped, STOPPED),
            canonical: String::new(),
            is_final: false,
            action: Action::Answered,
        }
    }

    /// Sets the call's status, and the text that the model is told.
    pub(super) fn set_result(&mut self, status: ToolStatus, result: impl Into<String>) {
        self.record.status = status;
        self.record.result = result.into();
    }

    /// Gives this call the result of `first`, the write that it repeats.
    pub(super) fn copy_result(&mut self, first: &ToolRecord) {
        let status = if first.status == ToolStatus::Ok {
            ToolStatus::Repeated
        } else {
            first.status
        };
        self.set_result(status, &first.result);
    }
}
