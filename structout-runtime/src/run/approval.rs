//! A person's decisions on the tool calls that a run has paused for.

use super::{Checkpoint, Error, stored};
use crate::clock::unix_ms;
use crate::model::Failure;
use crate::tool::{Decision, ToolRecord, ToolStatus};

impl Checkpoint {
    /// Returns the id of this pause of this run. It is the same in every process, before and after
    /// decisions.
    pub fn id(&self) -> String {
        format!("{}-{}", self.run_id(), self.report.attempts.len())
    }

    /// Returns the run's id. The earliest checkpoints have none, so for them it is derived from
    /// data that no decision changes.
    pub(crate) fn run_id(&self) -> String {
        if !self.report.run_id.is_empty() {
            return self.report.run_id.clone();
        }

        let attempts = self.report.attempts.iter();
        let times: Vec<_> = attempts
            .map(|attempt| attempt.latency.as_nanos().to_string())
            .collect();
        let parts = [self.progress.input_digest.as_str(), self.caller.id()]
            .into_iter()
            .chain(times.iter().map(String::as_str));
        format!("{:.32}", structout_core::digest::sha256(parts))
    }

    /// Returns until when the pending calls can be approved, in milliseconds since 1970, if the
    /// call set an [`approval_expiry`](crate::Extract::approval_expiry).
    pub fn expires_unix_ms(&self) -> Option<u64> {
        self.expires_unix_ms
    }

    /// Returns true if the time for approvals has passed. The calls can still be rejected.
    pub fn has_expired(&self) -> bool {
        self.expires_unix_ms.is_some_and(|end| unix_ms() >= end)
    }

    /// Returns the pending calls that have no decision yet.
    pub fn undecided(&self) -> Vec<&ToolRecord> {
        self.pending()
            .into_iter()
            .filter(|call| !self.decisions.contains_key(&call.id))
            .collect()
    }

    /// Records a person's decision on a call.
    ///
    /// # Errors
    /// `Config` if no pending call has this id, it has been decided already, or it is approved too
    /// late.
    pub fn decide(&mut self, call_id: &str, mut decision: Decision) -> Result<(), Error> {
        if self.decisions.contains_key(call_id) {
            return Err(
                Failure::config(format!("the call {call_id:?} has been decided already")).into(),
            );
        }
        if decision.lacks_its_arguments() {
            return Err(Failure::config(Decision::NO_ARGUMENTS).into());
        }
        if decision.is_approved && self.has_expired() {
            return Err(Failure::config(
                "the checkpoint has expired, so its calls can only be rejected",
            )
            .into());
        }

        let is_target =
            |call: &&mut ToolRecord| call.status == ToolStatus::Pending && call.id == call_id;
        let Some(record) = self.report.tool_calls.iter_mut().find(is_target) else {
            let message =
                format!("no pending call has the id {call_id:?}; take one from `pending`");
            return Err(Failure::config(message).into());
        };

        let stored = if decision.is_approved {
            stored::Decision::Approved
        } else {
            stored::Decision::Rejected(decision.reason.clone().unwrap_or_default())
        };
        self.decisions.insert(call_id.to_owned(), stored);
        if let Some(arguments) = decision.arguments.take() {
            record.arguments = arguments.to_string();
        }
        record.decision = Some(Decision {
            unix_ms: unix_ms(),
            ..decision
        });
        Ok(())
    }

    /// Returns how many of the report's calls came before the paused turn. `approvals` skips those
    /// when it looks at how that turn has ended.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn settled_calls(&self) -> usize {
        self.settled_calls
    }

    /// Undoes the decision on a call, and any edit of its arguments, by restoring the call from
    /// `original`. Returns false if the call has no decision, or has one in `original` too.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn undo_decision(&mut self, call_id: &str, original: &Self) -> bool {
        let undecided = original
            .undecided()
            .into_iter()
            .find(|call| call.id == call_id);
        let own = self
            .report
            .tool_calls
            .iter_mut()
            .rfind(|call| call.id == call_id);
        let (Some(own), Some(undecided)) = (own, undecided) else {
            return false;
        };

        own.clone_from(undecided);
        self.decisions.remove(call_id).is_some()
    }
}
