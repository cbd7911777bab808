//! A person's approval, edit or rejection of a tool call.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A person's decision on a call that waits for approval. It stays with the call's
/// [`ToolRecord`](super::ToolRecord), in the report and the audit record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
#[doc(alias = "approval", alias = "human-in-the-loop")]
pub struct Decision {
    /// The person who decided.
    pub by: String,
    /// The reason for the decision. The model is told the reason for a rejection.
    pub reason: Option<String>,
    /// True if the call may run.
    pub is_approved: bool,
    /// True if the call runs with other arguments than the model's.
    pub is_edited: bool,
    /// The time when the decision was recorded, in milliseconds since 1970. It is 0 until then.
    pub unix_ms: u64,
    /// The edited arguments, until the decision is recorded. They then move to the call's record,
    /// where a report redacts them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) arguments: Option<Value>,
}

impl Decision {
    /// The error message for a decision that [lacks its arguments](Self::lacks_its_arguments).
    pub(crate) const NO_ARGUMENTS: &str =
        "an edit needs its arguments; make it with `approve_with`";

    /// Lets the call run. Its checks and authorizers run again first.
    pub fn approve(by: impl Into<String>) -> Self {
        Self {
            by: by.into(),
            reason: None,
            is_approved: true,
            is_edited: false,
            unix_ms: 0,
            arguments: None,
        }
    }

    /// Lets the call run with these arguments in place of the model's. Give all of them, as the
    /// JSON that serde writes for them. They need not be quoted from the input.
    pub fn approve_with(by: impl Into<String>, arguments: Value) -> Self {
        Self {
            is_edited: true,
            arguments: Some(arguments),
            ..Self::approve(by)
        }
    }

    /// Keeps the call from running. The model is told the reason, and goes on to its answer.
    pub fn reject(by: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            is_approved: false,
            ..Self::approve(by).because(reason)
        }
    }

    /// Returns true if `is_edited` does not match the presence of arguments. A checkpoint and
    /// `Approvals` refuse such a decision: an edit that was copied from a record has no arguments,
    /// and would approve the model's.
    pub(crate) fn lacks_its_arguments(&self) -> bool {
        self.is_edited != self.arguments.is_some()
    }

    /// Sets the reason for the decision.
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..self
        }
    }
}
