//! The record of one tool call, as reports and checkpoints keep it. A *write* is a call with side
//! effects.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Decision;
use crate::model::{ToolCall, ToolResult};

/// The result of a valid call that did not run because its turn was halted.
pub(crate) const STOPPED: &str = "Not run, because the turn was stopped.";
/// The result of a valid call that did not run because the run is read-only or a dry run. A stored
/// record is compared with this text and with `STOPPED` to learn why its call was skipped.
pub(super) const READ_ONLY: &str =
    "Not run: side effects are off. Answer as if it had been requested.";

/// One tool call and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolRecord {
    /// The call's id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments as the model wrote them. A `Pending` call has the checked arguments that would
    /// be run, and an edited call has the person's. A report redacts their `sensitive` fields, and
    /// a checkpoint does not.
    pub arguments: String,
    /// The outcome of the call.
    pub status: ToolStatus,
    /// The text that the model is told. For a `Pending` call, it is the reason for the wait, or
    /// empty if a rule of the tool asked for approval.
    pub result: String,
    /// The text of an [internal error](super::ToolError::internal), which the model is not told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The idempotency key, if the call is a write.
    pub idempotency_key: Option<String>,
    /// How long the tool ran.
    pub latency: Duration,
    /// The decision of the person who approved or rejected the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
}

/// What came of a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolStatus {
    /// The tool ran and gave a result.
    Ok,
    /// The same write had succeeded in this run, and its result was given again.
    Repeated,
    /// The arguments failed their checks.
    BadArguments,
    /// There is no such tool.
    Unknown,
    /// The tool gave an error.
    Failed,
    /// The tool was stopped at its time limit.
    TimedOut,
    /// The tool panicked.
    Panicked,
    /// The write's key had been used with other arguments.
    Conflict,
    /// An authorizer denied the call.
    Denied,
    /// A person rejected the call.
    Rejected,
    /// The call waits for a person.
    Pending,
    /// The call was not run, for a reason that its result gives.
    Skipped,
    /// The run was dropped while the tool ran. Only an audit record has this.
    Started,
}

impl ToolStatus {
    /// Returns true if the model got the tool's own result.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Ok | Self::Repeated)
    }
}

impl ToolRecord {
    pub(crate) fn new(call: &ToolCall, status: ToolStatus, result: impl Into<String>) -> Self {
        let ToolCall {
            id,
            name,
            arguments,
            ..
        } = call.clone();
        Self {
            id,
            name,
            arguments,
            status,
            result: result.into(),
            cause: None,
            idempotency_key: None,
            latency: Duration::ZERO,
            decision: None,
        }
    }

    /// Returns true if a person has replaced the call's arguments.
    pub(crate) fn is_edited(&self) -> bool {
        self.decision
            .as_ref()
            .is_some_and(|decision| decision.is_edited)
    }

    /// Returns true if the status says that the tool ran, with or without success.
    pub(crate) fn has_run(&self) -> bool {
        self.status == ToolStatus::Ok || self.is_in_doubt()
    }

    /// Returns true if the tool started and did not succeed. A write may then have taken effect or
    /// not.
    pub(super) fn is_in_doubt(&self) -> bool {
        matches!(
            self.status,
            ToolStatus::Failed | ToolStatus::TimedOut | ToolStatus::Panicked
        )
    }

    /// Returns true if the call was skipped because side effects are off. In a dry run, such a call
    /// still satisfies `require_tool`.
    pub(crate) fn was_skipped_as_read_only(&self) -> bool {
        self.status == ToolStatus::Skipped && self.result == READ_ONLY
    }

    /// Returns true if the call had bad arguments, was denied, or was skipped for any reason but
    /// another call or `read_only`. Approvals use it to notice a bad edit, and evaluations to tell
    /// which calls count as made.
    #[cfg(any(feature = "eval", feature = "sqlite", feature = "postgres"))]
    pub(crate) fn was_invalid_or_denied(&self) -> bool {
        match self.status {
            ToolStatus::Skipped => ![STOPPED, READ_ONLY].contains(&self.result.as_str()),
            status => matches!(status, ToolStatus::BadArguments | ToolStatus::Denied),
        }
    }

    /// Returns the result that goes back to the model, which tells it of a person's edit.
    pub(crate) fn to_result(&self) -> ToolResult {
        let content = if self.is_edited() {
            format!(
                "A person changed the arguments to {}.\n{}",
                self.arguments, self.result
            )
        } else {
            self.result.clone()
        };

        // A result names its call, and needs none of the arguments.
        let call = ToolCall::new(&self.id, &self.name, "");
        if self.status.is_success() {
            call.result(content)
        } else {
            let is_error = true;
            call.answer(content, is_error)
        }
    }
}
