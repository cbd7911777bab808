//! The kinds of error that a run (one conversation with a model) can end in, and the failure of a
//! single request.

use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::Usage;
use crate::cause::Cause;

/// Why a run or a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The reply still broke the type's checks after the last re-ask.
    Invalid,
    /// A rule asked for a person's review, or a field's confidence is below the threshold, and
    /// nothing else was wrong.
    NeedsReview,
    /// The model declined, a content filter stopped it, or an authorizer denied a tool call.
    Refused,
    /// The reply hit the token cap, also when asked to be brief.
    Truncated,
    /// The provider's rate limit outlasted the retries.
    RateLimited,
    /// The account is out of credit or over its spending limit.
    Quota,
    /// The provider did not accept the key.
    Auth,
    /// A request or the whole run took too long.
    Timeout,
    /// The provider could not be reached, or failed on its side.
    Unavailable,
    /// The provider rejected the request.
    BadRequest,
    /// The client, the call or the type is set up in a way that cannot work.
    Config,
    /// The input or the reply is past a size or nesting limit.
    TooLarge,
    /// The run used up its requests, tokens or money.
    Budget,
    /// The caller's own code could not run: a check, or a tool whose error is fatal.
    CheckFailed,
    /// A tool call waits for a person's approval.
    Paused,
    /// The provider's batch was cancelled, with the request in it or still waiting to join it. In
    /// an audit record, it can also mean that the run was dropped.
    Cancelled,
    /// A local file or database could not be read or written, or it is damaged.
    Storage,
    /// Another process or task holds the lock that the work needs.
    Busy,
    /// The embedded model crashed, or the library met a state that it should never be in.
    Internal,
}

impl ErrorKind {
    /// Returns true if other calls would fail in the same way whatever their input, as with a bad
    /// key. An evaluation or a chunked call then stops, and does not try the rest.
    #[doc(hidden)]
    pub fn affects_all_calls(self) -> bool {
        matches!(
            self,
            Self::Auth | Self::Quota | Self::Config | Self::Storage | Self::Busy | Self::Internal
        )
    }
}

/// Why one request gave no reply. By default `RateLimited`, `Unavailable` and `Timeout` are
/// retried, and other kinds are not.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The class of the failure.
    pub kind: ErrorKind,
    /// The cause, for a person. It may be logged, so it must hold no key and no reply text.
    pub message: String,
    /// True if the same request may succeed later.
    pub retryable: bool,
    /// How long the server asked us to wait.
    pub retry_after: Option<Duration>,
    /// The HTTP status, if there was a response.
    pub status: Option<u16>,
    /// The provider's own code for the error.
    pub code: Option<Box<str>>,
    /// The provider's id for the request.
    pub request_id: Option<String>,
    /// The tokens that were billed despite the failure.
    pub usage: Usage,
    /// The underlying error, which [`source`](std::error::Error::source) gives.
    #[serde(skip)]
    pub(crate) cause: Cause,
}

impl Failure {
    /// Returns a failure that is retried if its kind is a transient error.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            retryable: matches!(
                kind,
                ErrorKind::RateLimited | ErrorKind::Unavailable | ErrorKind::Timeout
            ),
            retry_after: None,
            status: None,
            code: None,
            request_id: None,
            usage: Usage::default(),
            cause: Cause::default(),
        }
    }

    /// Sets the error that [`source`](std::error::Error::source) gives, here and on the run's
    /// `Error`.
    #[must_use]
    pub fn caused_by(mut self, error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        self.cause = Cause::new(error);
        self
    }

    /// Sets the HTTP status.
    #[doc(hidden)]
    #[must_use]
    pub fn with_status(self, status: Option<u16>) -> Self {
        Self { status, ..self }
    }

    /// Sets how long to wait before a retry.
    #[doc(hidden)]
    #[must_use]
    pub fn with_retry_after(self, retry_after: Option<Duration>) -> Self {
        Self {
            retry_after,
            ..self
        }
    }

    /// Sets the tokens that were billed despite the failure.
    #[doc(hidden)]
    #[must_use]
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    /// Marks the failure as one that a retry would meet again, whatever its kind.
    #[doc(hidden)]
    #[must_use]
    pub fn permanent(self) -> Self {
        Self {
            retryable: false,
            ..self
        }
    }

    /// Returns a failure of the kind [`ErrorKind::Config`].
    #[doc(hidden)]
    pub fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    /// Creates the failure for an I/O error on a file. A missing file is `Config`, since the path
    /// is then wrong.
    #[doc(hidden)]
    pub fn of_file(path: &Path, error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::NotFound => ErrorKind::Config,
            _ => ErrorKind::Storage,
        };
        Self::new(kind, format!("{}: {error}", path.display())).caused_by(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "{} (HTTP {status})", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Failure {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.get()
    }
}
