//! The error type of the outbox.

use std::error::Error;
use std::fmt;

use super::entry::State;
use crate::store::StoreError;

/// The reason that an outbox operation failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum OutboxError {
    /// The key is taken by an intent with another action or other arguments. The first one stands.
    Conflict {
        /// The idempotency key.
        key: String,
    },
    /// The entry already has another result. The first one stands.
    ResultConflict {
        /// The idempotency key.
        key: String,
    },
    /// No entry has the key.
    NotFound {
        /// The idempotency key.
        key: String,
    },
    /// Only a dead letter or a cancelled entry can be retried.
    NotDead {
        /// The idempotency key.
        key: String,
        /// The state that the entry is in.
        state: State,
    },
    /// The entry is being sent, or has been accepted or delivered, so it cannot be cancelled.
    UnderWay {
        /// The idempotency key.
        key: String,
        /// The state that the entry is in.
        state: State,
    },
    /// A key, a value or a setting cannot be used, for the reason given.
    Invalid(String),
    /// The database failed. A write may have happened all the same, and is safe to repeat.
    Store(StoreError),
}

impl OutboxError {
    pub(super) fn not_found(key: &str) -> Self {
        Self::NotFound {
            key: key.to_owned(),
        }
    }
}

impl From<StoreError> for OutboxError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl fmt::Display for OutboxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conflict { key } => {
                write!(
                    f,
                    "the key {key:?} was first used with another action or arguments"
                )
            }
            Self::ResultConflict { key } => write!(f, "the key {key:?} already has another result"),
            Self::NotFound { key } => write!(f, "the outbox has no entry with the key {key:?}"),
            Self::NotDead { key, state } => {
                write!(
                    f,
                    "the entry {key:?} is {state}; only a dead or cancelled one can be retried"
                )
            }
            Self::UnderWay { key, state } => {
                write!(
                    f,
                    "the entry {key:?} is {state}; only a pending or dead one can be cancelled"
                )
            }
            Self::Invalid(reason) => f.write_str(reason),
            Self::Store(error) => write!(f, "{error}"),
        }
    }
}

impl Error for OutboxError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            // This error displays the store's message, so the chain continues with the store's
            // source.
            Self::Store(error) => error.source(),
            _ => None,
        }
    }
}
