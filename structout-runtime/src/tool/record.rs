use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Decision;
use crate::model::{ToolCall, ToolResult};

/// The results of a call that was sound, and was held back.
pub(crate) const STOPPED: &str = "Not run, because the turn was stopped.";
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
    /// The arguments as the model wrote them. For a `Pending` call, the checked arguments that would be run, and
    /// once a person has edited them, theirs.
    /// A report redacts their `sensitive` fields, and a checkpoint does not.
    pub arguments: String,
    /// What came of it.
    pub status: ToolStatus,
    /// What the model is told. For a `Pending` call, why it waits, unless a rule of its tool asked for that.
    pub result: String,
    /// The text of an [internal error](super::ToolError::internal), which the model is not told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The key of a write.
    pub idempotency_key: Option<String>,
    /// How long the tool ran.
    pub latency: Duration,
    /// Who approved or rejected it, and why.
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
    /// The authorizer said no.
    Denied,
    /// A person said no.
    Rejected,
    /// The call waits for a person.
    Pending,
    /// The call was not run, for a reason that its result gives.
    Skipped,
    /// The run was dropped while the tool ran. Only an audit record has this.
    Started,
}

impl ToolStatus {
    /// Whether the model got the tool's own result.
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

    pub(crate) fn is_edited(&self) -> bool {
        self.decision
            .as_ref()
            .is_some_and(|decision| decision.is_edited)
    }

    pub(crate) fn has_run(&self) -> bool {
        self.status == ToolStatus::Ok || self.is_in_doubt()
    }

    /// Returns true for a write that started and did not succeed, and so may or may not have taken effect.
    pub(super) fn is_in_doubt(&self) -> bool {
        matches!(
            self.status,
            ToolStatus::Failed | ToolStatus::TimedOut | ToolStatus::Panicked
        )
    }

    /// Returns true if the call would have run, had side effects been on.
    pub(crate) fn was_held_back(&self) -> bool {
        self.status == ToolStatus::Skipped && self.result == READ_ONLY
    }

    /// Whether it came to nothing for a fault of its own, and not for another call's or under `read_only`.
    #[cfg(any(feature = "eval", feature = "sqlite", feature = "postgres"))]
    pub(crate) fn was_turned_down(&self) -> bool {
        match self.status {
            ToolStatus::Skipped => ![STOPPED, READ_ONLY].contains(&self.result.as_str()),
            status => matches!(status, ToolStatus::BadArguments | ToolStatus::Denied),
        }
    }

    pub(crate) fn to_result(&self) -> ToolResult {
        let content = match self.is_edited() {
            true => format!(
                "A person changed the arguments to {}.\n{}",
                self.arguments, self.result
            ),
            false => self.result.clone(),
        };
        let call = ToolCall::new(&self.id, &self.name, "");
        if self.status.is_success() {
            call.result(content)
        } else {
            call.answer(content, true)
        }
    }
}
