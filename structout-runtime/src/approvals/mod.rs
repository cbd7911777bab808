//! Paused runs in a database, where any process can list them, and each is decided and resumed once.

mod ending;
mod error;
mod table;

use std::time::Duration;

pub use error::ApprovalError;
use serde::Serialize;

use crate::store::Store;
use crate::{Checkpoint, Decision, Error, Outcome};

const MAX_PAGE: usize = 1000;

/// Where a paused run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// One of its calls has no decision.
    Waiting,
    /// The same, past its expiry. Its calls can only be rejected.
    Expired,
    /// Every call has its decision, and it can be resumed.
    Decided,
    /// A process has taken it up. If that has died, see [`Approvals::release`].
    Resuming,
    /// Its decisions have been carried out.
    Done,
}

/// A paused run in the store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approval {
    /// Its place in the order of adding.
    pub number: i64,
    /// Its checkpoint's [id](Checkpoint::id).
    pub id: String,
    /// Where it stands.
    pub state: State,
    /// When it came to that state, by the database's clock.
    pub since_unix_ms: u64,
    /// With the caller, the pending calls and the decisions so far.
    pub checkpoint: Checkpoint,
    /// How often it has been [released](Approvals::release). After that, its calls may have run already.
    releases: u64,
}

/// The paused runs in one [`Store`]. Clones share its pool. See the [guide](crate::guide::tools#approval).
#[derive(Clone, Debug)]
pub struct Approvals {
    store: Store,
}

impl Approvals {
    /// Creates the table `structout_approvals`, or migrates it.
    ///
    /// # Errors
    /// If the database fails. So can every other method.
    pub async fn open(store: Store) -> Result<Self, ApprovalError> {
        store.migrate("approvals", table::MIGRATIONS).await?;
        Ok(Self { store })
    }

    /// Keeps a paused run. Adding it again changes nothing, whatever has become of it.
    pub async fn add(&self, checkpoint: &Checkpoint) -> Result<Approval, ApprovalError> {
        let mut tx = table::begin(&self.store).await?;
        table::add(&mut tx, checkpoint).await?;
        let approval = table::find(&mut tx, &checkpoint.id()).await?;
        tx.commit().await?;
        Ok(approval)
    }

    /// The run with this id.
    pub async fn get(&self, id: &str) -> Result<Approval, ApprovalError> {
        table::get(&self.store, id).await
    }

    /// Up to `limit` runs in one state, oldest first, and at most 1,000. For the next page, pass the last one's `number`
    /// as `after`.
    pub async fn list(
        &self,
        state: State,
        after: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Approval>, ApprovalError> {
        Ok(table::list(
            &self.store,
            state,
            after.unwrap_or(0),
            limit.min(MAX_PAGE) as i64,
        )
        .await?)
    }

    /// Records a decision on one of the run's calls. Of any number of people and processes, one succeeds.
    ///
    /// # Errors
    /// `Decided` for all the others, and `Expired` for an approval that comes too late.
    pub async fn decide(
        &self,
        id: &str,
        call_id: &str,
        decision: Decision,
    ) -> Result<Approval, ApprovalError> {
        let mut tx = table::begin(&self.store).await?;
        let Approval {
            state,
            mut checkpoint,
            ..
        } = table::find(&mut tx, id).await?;
        let pending = checkpoint.pending();
        let Some(call) = pending.iter().find(|call| call.id == call_id) else {
            return Err(ApprovalError::NoSuchCall {
                call_id: call_id.to_owned(),
            });
        };
        if !checkpoint.undecided().contains(call) {
            return Err(ApprovalError::Decided(call.decision.clone()));
        }
        if decision.lacks_its_arguments() {
            return Err(ApprovalError::NoArguments);
        }
        // With those checked, only the time can be wrong.
        let is_late = state == State::Expired && decision.is_approved;
        if is_late || checkpoint.decide(call_id, decision).is_err() {
            return Err(ApprovalError::Expired);
        }
        table::save(&mut tx, &checkpoint).await?;
        let approval = table::find(&mut tx, id).await?;
        tx.commit().await?;
        Ok(approval)
    }

    /// Gives a decided run to `run`, which resumes it with its tools, and gives its result. Of any number of processes,
    /// one gets it. If the run pauses again, that pause is added.
    ///
    /// If it ends before any of its calls has run, it can be resumed again, unless an authorizer denied one. A call
    /// whose edit the tool's checks or authorizers refuse waits for a new decision. An error that is not the run's own says
    /// nothing of its calls, and leaves it `Resuming`.
    ///
    /// # Errors
    /// `WrongState` unless it is `Decided`.
    pub async fn resume<T, F>(
        &self,
        id: &str,
        run: impl FnOnce(Checkpoint) -> F,
    ) -> Result<Result<Outcome<T>, Error>, ApprovalError>
    where
        F: Future<Output = Result<Outcome<T>, Error>>,
    {
        let taken = table::turn(&self.store, id, State::Decided, State::Resuming).await?;
        let result = run(taken.checkpoint.clone()).await;
        // The run's result is the only word on what was done, so it is given whatever the database does.
        if let Err(error) = ending::record(&self.store, taken, result.as_ref().err()).await {
            tracing::warn!(id, %error, "could not record the end of a resumed run");
        }
        Ok(result)
    }

    /// Lets a run be resumed again whose process died while it was `Resuming`. Its writes may have happened, and are then
    /// repeated with the same keys.
    ///
    /// # Errors
    /// `WrongState` unless it is `Resuming`.
    pub async fn release(&self, id: &str) -> Result<Approval, ApprovalError> {
        table::turn(&self.store, id, State::Resuming, State::Decided).await
    }

    /// Deletes the runs that were done, or expired, at least `age` ago, and says how many.
    pub async fn purge(&self, age: Duration) -> Result<u64, ApprovalError> {
        Ok(table::purge(&self.store, age).await?)
    }
}
