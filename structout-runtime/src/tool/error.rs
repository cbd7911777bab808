//! The error that a tool's body or async policy returns. A *write* is a call to a tool with side
//! effects.

use std::fmt;

/// Why a tool gave no result.
///
/// With `?`, any error becomes an [`internal`](ToolError::internal) one, whose text the model does
/// not read. That includes a `Box<dyn Error>` and an `anyhow::Error`.
#[derive(Clone, Debug)]
pub struct ToolError {
    pub(super) message: String,
    pub(super) severity: Severity,
}

/// The kind of a [`ToolError`], which decides who reads its message and whether a write may run
/// again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Severity {
    /// A policy denied the call. From a tool's body, this is the same as `Unapplied`.
    Denied,
    /// The write had no effect, so it may run again. The model reads the message.
    Unapplied,
    /// The write may have had an effect. The model reads the message.
    Failed,
    /// The write may have had an effect. The model learns only that the call failed.
    Internal,
    /// The error is internal, and it also ends the run.
    Fatal,
}

impl ToolError {
    /// Returns an error whose message the model gets as the call's result. A write may still have
    /// taken effect, so it is not run again in this run.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            severity: Severity::Failed,
        }
    }

    /// Returns an error like [`new`](ToolError::new), but the model learns only that the call
    /// failed, since such a text may hold a key or a query. The report has it as the call's
    /// [`cause`](super::ToolRecord::cause).
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self {
            message: cause.to_string(),
            severity: Severity::Internal,
        }
    }

    /// Returns the error of a write that certainly had no effect. The model reads it and may try
    /// again, also with other arguments.
    #[doc(alias = "ModelRetry")]
    pub fn unapplied(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            severity: Severity::Unapplied,
        }
    }

    /// Returns the error with which an [async authorizer](super::Tool::authorize_async) denies a
    /// call. From a tool's body, it is the same as `unapplied`.
    pub fn denied(reason: impl Into<String>) -> Self {
        Self {
            message: reason.into(),
            severity: Severity::Denied,
        }
    }

    /// Returns an internal error that ends the run as `CheckFailed`.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            severity: Severity::Fatal,
        }
    }

    /// Returns the message.
    pub fn message(&self) -> &str {
        &self.message
    }
}

// `Display` is the one trait that boxed, anyhow's and all other errors share. This impl would overlap
// with `From<T> for T` if `ToolError` had it too.
impl<E: fmt::Display> From<E> for ToolError {
    fn from(error: E) -> Self {
        // The alternate form of an `anyhow::Error` has its causes.
        Self::internal(format_args!("{error:#}"))
    }
}
