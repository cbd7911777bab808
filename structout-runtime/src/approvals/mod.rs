//! Runs that are paused until a person approves their tool calls, kept in a database where any
//! process can list them. Each run is decided and resumed once.

mod approval;
mod ending;
mod error;
mod table;

use std::time::Duration;

pub use approval::{Approval, State};
pub use error::ApprovalError;

use crate::store::Store;
use crate::{Checkpoint, Decision, Error, Outcome};

/// The largest number of runs that one call of `list` returns.
const MAX_PAGE_SIZE: usize = 1000;

/// The paused runs in one [`Store`]. Clones share the store's pool. See the
/// [guide](crate::guide::tools#approval).
#[derive(Clone, Debug)]
#[doc(alias = "human_in_the_loop", alias = "deferred_tools")]
pub struct Approvals {
    store: Store,
}

impl Approvals {
    /// Creates the table `structout_approvals`, or migrates it.
    ///
    /// # Errors Returns `Store` if the database fails, as every other method does.
    pub async fn open(store: Store) -> Result<Self, ApprovalError> {
        store.migrate(table::COMPONENT, table::MIGRATIONS).await?;
        Ok(Self { store })
    }

    /// Stores a paused run. Adding it again changes nothing, in any state, until it is purged.
    pub async fn add(&self, checkpoint: &Checkpoint) -> Result<Approval, ApprovalError> {
        let mut tx = table::begin(&self.store).await?;
        table::add(&mut tx, checkpoint).await?;
        table::commit_and_return(tx, &checkpoint.id()).await
    }

    /// Returns the run with this id.
    pub async fn get(&self, id: &str) -> Result<Approval, ApprovalError> {
        table::get(&self.store, id).await
    }

    /// Returns up to `limit` runs in one state, oldest first, and at most 1,000. For the next page,
    /// pass the last run's `number` as `after`.
    pub async fn list(
        &self,
        state: State,
        after: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Approval>, ApprovalError> {
        let limit = limit.min(MAX_PAGE_SIZE) as i64;
        Ok(table::list(&self.store, state, after.unwrap_or(0), limit).await?)
    }

    /// Records a decision on one of the run's calls. If several people or processes decide on the
    /// same call, only the first succeeds.
    ///
    /// # Errors Returns `Decided` if the call already has a decision, and `Expired` for an approval
    /// that comes too late.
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

        // After the checks above, `decide` can fail only because the run has expired.
        let is_late = state == State::Expired && decision.is_approved;
        if is_late || checkpoint.decide(call_id, decision).is_err() {
            return Err(ApprovalError::Expired);
        }

        table::save(&mut tx, &checkpoint).await?;
        table::commit_and_return(tx, id).await
    }

    /// Passes a decided run to `run`, which resumes it with its tools, and returns that result. If
    /// several processes try at once, only one gets the run. If the run pauses again, that pause is
    /// added.
    ///
    /// A run that ends before any of its calls has run can be resumed again, unless an authorizer
    /// denied a call. A call whose edited arguments the tool's checks or authorizers reject waits
    /// for a new decision. An error that is not the run's own says nothing of its calls, and leaves
    /// the run `Resuming`.
    ///
    /// # Errors
    /// Returns `WrongState` unless the run is `Decided`.
    pub async fn resume<T, F>(
        &self,
        id: &str,
        run: impl FnOnce(Checkpoint) -> F,
    ) -> Result<Result<Outcome<T>, Error>, ApprovalError>
    where
        F: Future<Output = Result<Outcome<T>, Error>>,
    {
        let claimed = table::claim(&self.store, id).await?;
        let result = run(claimed.checkpoint.clone()).await;

        // The result is the only account of what was done, so it is returned even if the database
        // fails.
        if let Err(error) = ending::record(&self.store, claimed, result.as_ref().err()).await {
            tracing::warn!(id, %error, "could not record the end of a resumed run");
        }
        Ok(result)
    }

    /// Lets a run be resumed again after its process died while it was `Resuming`. Its tools' side
    /// effects may have happened, and are then repeated with the same idempotency keys.
    ///
    /// # Errors
    /// Returns `WrongState` unless the run is `Resuming`.
    pub async fn release(&self, id: &str) -> Result<Approval, ApprovalError> {
        table::release(&self.store, id).await
    }

    /// Deletes the runs that were done, or expired, at least `age` ago, and returns their number.
    pub async fn purge(&self, age: Duration) -> Result<u64, ApprovalError> {
        Ok(table::purge(&self.store, age).await?)
    }
}
