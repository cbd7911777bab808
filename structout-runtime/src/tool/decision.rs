use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A person's word on a call that waits. It stays with the call's record, in the report and the audit record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Decision {
    /// Who decided.
    pub by: String,
    /// Why. The model is told the reason for a rejection.
    pub reason: Option<String>,
    /// Whether the call may run.
    pub is_approved: bool,
    /// Whether it runs with other arguments than the model's.
    pub is_edited: bool,
    /// When it was recorded, in milliseconds since 1970.
    pub unix_ms: u64,
    /// Until it is recorded. They then go to the call's record, where a report redacts them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) arguments: Option<Value>,
}

impl Decision {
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

    /// The same with these arguments, whole and in their plain serde form. They need not be quoted from the input.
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

    /// An edit that was copied from a record has none, and would approve the model's.
    pub(crate) fn lacks_its_arguments(&self) -> bool {
        self.is_edited != self.arguments.is_some()
    }

    /// Gives the reason.
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..self
        }
    }
}
