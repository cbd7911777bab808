//! A run that is paused until its tool calls are approved, as callers see it, and its states.

use serde::Serialize;

use crate::Checkpoint;

/// The state of a paused run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// One of the run's calls has no decision.
    Waiting,
    /// One of the run's calls has no decision, and the run has expired. Its calls can only be
    /// rejected.
    Expired,
    /// Every call has its decision, and the run can be resumed.
    Decided,
    /// A process has claimed the run. If that process has died, see
    /// [`Approvals::release`](super::Approvals::release).
    Resuming,
    /// The run's decisions have been carried out.
    Done,
}

/// A paused run in the store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approval {
    /// The run's position in the order of adding.
    pub number: i64,
    /// The [id](Checkpoint::id) of the run's checkpoint.
    pub id: String,
    /// The run's state.
    pub state: State,
    /// The time at which the run entered that state, by the database's clock.
    pub since_unix_ms: u64,
    /// The checkpoint, which holds the caller, the pending calls and the decisions so far.
    pub checkpoint: Checkpoint,
    /// The number of times that the run has been [released](super::Approvals::release). After a
    /// release, its calls may have run already.
    pub(super) releases: u64,
}
