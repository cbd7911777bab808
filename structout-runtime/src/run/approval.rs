//! A person's decisions on the calls that a run has paused for.

use super::{Checkpoint, Error};
use crate::model::Failure;
use crate::tool::turn::Decision;

impl Checkpoint {
    /// Lets a call run. Its authorizer is asked again on resuming.
    ///
    /// # Errors
    /// `Config` if no pending call has this id.
    pub fn approve(&mut self, call_id: &str) -> Result<(), Error> {
        self.decide(call_id, Decision::Approved)
    }

    /// Keeps a call from running. The model is told the reason, and goes on to its answer.
    ///
    /// # Errors
    /// `Config` if no pending call has this id.
    pub fn reject(&mut self, call_id: &str, reason: impl Into<String>) -> Result<(), Error> {
        self.decide(call_id, Decision::Rejected(reason.into()))
    }

    fn decide(&mut self, call_id: &str, decision: Decision) -> Result<(), Error> {
        if !self.pending().iter().any(|call| call.id == call_id) {
            let message = format!("no pending call has the id {call_id:?}; take one from `pending`");
            return Err(Failure::config(message).into());
        }
        self.decisions.insert(call_id.to_owned(), decision.into());
        Ok(())
    }
}
