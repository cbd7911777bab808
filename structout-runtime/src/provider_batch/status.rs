//! A batch's progress: how many calls are in each state, and which parts still await results.
//!
//! A part is a sub-batch: one batch at the provider or, offline, one file of requests.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::ProviderBatch;
use super::remote::{is_gone, service};
use crate::Error;
use crate::model::Failure;

/// The progress of the calls that a folder knows of. Each call is in one of the five counts.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The calls that a later round will send, because the provider's queue or the spending cap had
    /// no capacity.
    pub waiting: u64,
    /// The calls that have a request in one of the `parts`.
    pub running: u64,
    /// The calls whose results have been fetched, and are for the next round to check.
    pub unchecked: u64,
    /// The calls that have a value.
    pub accepted: u64,
    /// The calls that have ended in an error.
    pub failed: u64,
    /// What all the replies have cost, if that is known.
    pub cost: Option<f64>,
    /// [`ProviderBatch::cancel`] has been called, and not undone.
    pub is_cancelled: bool,
    /// How many finished uploads, result files and batches could not yet be deleted at the
    /// provider. Each round tries again.
    pub undeleted: u64,
    /// The provider's batches, or the files, whose results have not been fetched.
    pub parts: Vec<Part>,
}

/// A sub-batch: one of the provider's batches, or one file of requests.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Part {
    /// The provider's id for the batch. It is `None` for a file, and until the provider has
    /// confirmed the batch.
    pub id: Option<String>,
    /// The file of requests, if the batch is [offline](ProviderBatch::offline).
    pub file: Option<PathBuf>,
    /// The model as `provider:model`, with `#2` for the second model of that name in the client.
    pub model: String,
    /// The provider's own name for the batch's state, such as `in_progress`, or else `not found`.
    pub state: Option<String>,
    /// The number of requests in the part.
    pub requests: u64,
    /// The number of requests that the provider has finished. Anthropic reports it only at the end.
    pub finished: u64,
}

impl Status {
    /// Returns true if every call has ended. A call that is no longer given to any round never
    /// ends.
    pub fn is_done(&self) -> bool {
        self.waiting + self.running + self.unchecked == 0
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            accepted,
            failed,
            running,
            waiting,
            unchecked,
            ..
        } = self;
        write!(
            f,
            "{accepted} accepted, {failed} failed, {running} running, {waiting} waiting, \
             {unchecked} unchecked"
        )?;

        if let Some(cost) = self.cost.filter(|cost| *cost > 0.0) {
            write!(f, "; the replies cost {}", cost as f32)?;
        }
        if self.is_cancelled {
            f.write_str("; cancelled")?;
        }
        if self.undeleted > 0 {
            write!(
                f,
                "; {} files or batches were not deleted at the provider",
                self.undeleted
            )?;
        }

        for Part {
            id,
            file,
            state,
            requests,
            finished,
            ..
        } in &self.parts
        {
            match (file, id, state) {
                (Some(file), ..) => write!(f, "\n{}: {requests} to run", file.display())?,
                (None, Some(id), Some(state)) => write!(
                    f,
                    "\n{}: {}, {finished} of {requests}",
                    id.escape_debug(),
                    state.escape_debug()
                )?,
                _ => write!(
                    f,
                    "\na batch of {requests} that the provider has not confirmed"
                )?,
            }
        }
        Ok(())
    }
}

impl ProviderBatch {
    /// Asks the provider about each part. It fetches no results, and another process may be running
    /// the batch.
    ///
    /// # Errors
    /// The provider's error.
    pub async fn status(&self) -> Result<Status, Error> {
        let mut gone = Vec::new();
        for part in self.ledger.open_parts().await? {
            if !self.is_offline
                && let Some(id) = part.remote_id
            {
                let model = self.model(&part.model)?;
                match service(&*model)?.get(&id).await {
                    Ok(remote) => self.ledger.record_remote(part.number, &remote).await?,
                    Err(failure) if is_gone(&failure) => gone.push(id),
                    Err(failure) => return Err(failure.into()),
                }
            }
        }

        let mut status = self.known_status().await?;
        for part in &mut status.parts {
            if part.id.as_ref().is_some_and(|id| gone.contains(id)) {
                part.state = Some("not found".to_owned());
            }
        }
        Ok(status)
    }

    /// Returns the status as the folder's database has it, without asking the provider.
    pub(super) async fn known_status(&self) -> Result<Status, Failure> {
        let counts = self.ledger.counts().await?;
        let state = self.ledger.state().await?;

        let mut parts = Vec::new();
        for part in self.ledger.open_parts().await? {
            // A part whose results have all been read is not listed, though it stays open until the
            // next poll.
            if part.outstanding == 0 {
                continue;
            }
            parts.push(Part {
                id: part.remote_id,
                file: part.is_file.then(|| self.request_file(part.number)),
                model: part.model,
                state: part.state,
                requests: part.requests,
                finished: part.finished,
            });
        }

        Ok(Status {
            waiting: counts.waiting,
            running: counts.running,
            unchecked: counts.unchecked,
            accepted: counts.accepted,
            failed: counts.failed,
            cost: state.cost,
            is_cancelled: state.is_cancelled,
            undeleted: self.ledger.leftovers().await?.len() as u64,
            parts,
        })
    }
}
