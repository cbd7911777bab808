//! The error type of [`Approvals`](super::Approvals).

use std::error::Error;
use std::fmt;

use super::approval::State;
use crate::Decision;
use crate::store::StoreError;

/// The reason that an operation on a paused run failed. Nothing was changed, except perhaps after
/// [`Store`](Self::Store).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ApprovalError {
    /// No run has the id.
    NotFound {
        /// The id that was asked for.
        id: String,
    },
    /// The run has no pending call with the id.
    NoSuchCall {
        /// The id of the call that was asked for.
        call_id: String,
    },
    /// The call already has this decision, which stands. The decision is `None` if there is no
    /// record of who made it.
    Decided(Option<Decision>),
    /// The decision edits a tool call but lacks the new arguments, as happens when it was read from
    /// a stored report or audit record.
    NoArguments,
    /// The time for approving has passed.
    Expired,
    /// The run is in this state, which does not allow the operation.
    WrongState(State),
    /// The database failed. A change may have happened all the same.
    Store(StoreError),
}

impl From<StoreError> for ApprovalError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl fmt::Display for ApprovalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound { id } => write!(f, "no paused run has the id {id:?}"),
            Self::NoSuchCall { call_id } => {
                write!(f, "no pending call of the run has the id {call_id:?}")
            }
            Self::Decided(Some(decision)) => {
                let verb = if decision.is_approved {
                    "approved"
                } else {
                    "rejected"
                };
                write!(f, "{:?} has {verb} the call already", decision.by)
            }
            Self::Decided(None) => f.write_str("the call has been decided already"),
            Self::NoArguments => f.write_str(Decision::NO_ARGUMENTS),
            Self::Expired => f.write_str("the run has expired, so its calls can only be rejected"),
            Self::WrongState(state) => f.write_str(match state {
                State::Waiting | State::Expired => "the run still waits for a decision",
                State::Decided => "no process has taken the run up",
                State::Resuming => "another process is resuming the run",
                State::Done => "the run has been resumed already",
            }),
            Self::Store(error) => error.fmt(f),
        }
    }
}

impl Error for ApprovalError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            // This error displays the store's message, so the chain continues with the store's
            // source.
            Self::Store(error) => error.source(),
            _ => None,
        }
    }
}
