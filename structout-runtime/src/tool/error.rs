use std::fmt;

/// Why a tool gave no result. Any `std::error::Error` converts into one that is not fatal, whose text the model then reads.
#[derive(Clone, Debug)]
pub struct ToolError {
    message: String,
    pub(super) severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Severity {
    Denied,
    Unapplied,
    Failed,
    Fatal,
}

impl ToolError {
    /// An error that goes back to the model as the call's result. A write may have taken effect all the same, so
    /// it is not run again in this run.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), severity: Severity::Failed }
    }

    /// An error of a write that surely had no effect. The model may try it again, also with other arguments.
    pub fn unapplied(message: impl Into<String>) -> Self {
        Self { message: message.into(), severity: Severity::Unapplied }
    }

    /// An [async authorizer](super::Tool::authorize_async)'s no. From a tool's body, it is the same as `unapplied`.
    pub fn denied(reason: impl Into<String>) -> Self {
        Self { message: reason.into(), severity: Severity::Denied }
    }

    /// An error that ends the run as `CheckFailed`.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self { message: message.into(), severity: Severity::Fatal }
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
