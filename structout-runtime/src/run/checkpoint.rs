use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::job::{Limits, Settings};
use super::machine::Progress;
use super::{Error, Report};
use crate::format::Version;
use crate::model::{Failure, Message};
use crate::tool::turn::{Decision, Decisions};
use crate::tool::{Caller, ToolRecord, ToolStatus};

/// A run that waits for a person. Store it, record the decision in it, and pass it to
/// [`Client::resume`](crate::Client::resume) in any process.
///
/// It holds the conversation, the caller and the decisions, so keep it where only the application can write.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub(super) version: Version<1>,
    /// The structural fingerprint of the answer's type.
    pub(super) structure: String,
    pub(super) preamble: String,
    pub(super) settings: Settings,
    pub(super) limits: Limits,
    pub(super) caller: Caller,
    pub(super) tags: BTreeMap<String, String>,
    pub(super) messages: Vec<Message>,
    pub(super) progress: Progress,
    pub(super) report: Report,
    /// How many of the report's calls came before the paused turn.
    pub(super) settled_calls: usize,
    pub(super) decisions: Decisions,
}

impl Checkpoint {
    /// The calls that need a decision. A run that is resumed without all of them pauses again.
    pub fn pending(&self) -> Vec<&ToolRecord> {
        self.report.tool_calls.iter().filter(|call| call.status == ToolStatus::Pending).collect()
    }

    /// The run so far. Its `prompt_version` is the one that the run goes on with.
    pub fn report(&self) -> &Report {
        &self.report
    }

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
            return Err(Failure::config(format!(
                "no pending call has the id {call_id:?}; take one from `pending`"
            ))
            .into());
        }
        self.decisions.insert(call_id.to_owned(), decision);
        Ok(())
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pending: Vec<_> = self.pending().iter().map(|call| (&call.id, &call.name)).collect();
        f.debug_struct("Checkpoint").field("pending", &pending).finish_non_exhaustive()
    }
}
