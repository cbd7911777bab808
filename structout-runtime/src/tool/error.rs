use std::fmt;

/// Why a tool gave no result.
///
/// With `?`, any `std::error::Error` becomes an [`internal`](ToolError::internal) one, whose text the model does not read.
#[derive(Clone, Debug)]
pub struct ToolError {
    pub(super) message: String,
    pub(super) severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Severity {
    Denied,
    Unapplied,
    Failed,
    Internal,
    Fatal,
}

impl ToolError {
    /// An error whose message is for the model, as the call's result. A write may have taken effect all the same, so
    /// it is not run again in this run.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            severity: Severity::Failed,
        }
    }

    /// An error like [`new`](ToolError::new), but the model learns only that the call failed, since such a text may
    /// hold a key or a query. The report has it as the call's [`cause`](super::ToolRecord::cause).
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self {
            message: cause.to_string(),
            severity: Severity::Internal,
        }
    }

    /// An error of a write that surely had no effect. The model reads it and may try again, also with other arguments.
    pub fn unapplied(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            severity: Severity::Unapplied,
        }
    }

    /// An [async authorizer](super::Tool::authorize_async)'s no. From a tool's body, it is the same as `unapplied`.
    pub fn denied(reason: impl Into<String>) -> Self {
        Self {
            message: reason.into(),
            severity: Severity::Denied,
        }
    }

    /// An internal error that ends the run as `CheckFailed`.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            severity: Severity::Fatal,
        }
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::internal(error)
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
