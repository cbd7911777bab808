//! Runs the tool calls of one model turn. Every call is checked before any of them starts. A
//! *write* is a call with side effects.
//!
//! 1. `propose` validates each call's arguments and asks its tool's policies.
//! 2. `plan` chooses one action for each call, with `idempotency` for repeated writes.
//! 3. `halt` stops the whole turn if one call is denied or needs approval, for example.
//! 4. The calls that may run are executed, and `outcome` records how each one ended.

mod halt;
mod idempotency;
mod outcome;
mod plan;
mod propose;
mod slot;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use structout_core::decode::Decoder;
use structout_core::source::Sources;
use tokio::time::Instant;

use self::slot::{Action, Slot};
use super::execute::{Execution, execute};
use super::{AnyTool, Call, Caller, ToolRecord, ToolSpec, ToolStatus};
use crate::model::{Failure, ToolCall};
use crate::phrase::Phrases;

/// The maximum number of calls in one turn. Further calls are skipped.
const MAX_CALLS: usize = 64;
/// The end of the mark that follows a tool result that was cut for its length. `run/redact.rs`
/// looks for it, since a cut can leave half a secret that no search finds.
pub(crate) const TRUNCATION_MARK_END: &str = " more bytes]";

/// An entry of the run's ledger: a write that must not happen again in that run.
#[derive(Clone)]
pub(crate) struct LedgerEntry {
    /// The arguments in canonical form, so that equal arguments have equal texts.
    pub(crate) canonical: String,
    pub(crate) record: ToolRecord,
}

/// People's verdicts on the calls of a paused turn, by call id.
pub(crate) type Decisions = BTreeMap<String, Permission>;

/// Says whether a person lets one call run. Who decided, and any edit, is in the
/// [`Decision`](super::Decision) of the call's paused record.
#[derive(Clone)]
pub(crate) enum Permission {
    Approved,
    /// The call is rejected for this reason, which the model is told.
    Rejected(String),
}

/// Everything about the run that decides what happens to one turn's tool calls.
pub(crate) struct Turn<'a> {
    pub(crate) tools: &'a [Arc<dyn AnyTool>],
    /// The names of the tools that have lost an approval rule since the run paused. Every call to
    /// one of them waits for approval.
    pub(crate) tools_without_rules: &'a [String],
    pub(crate) caller: &'a Caller,
    /// The scope that is hashed into default idempotency keys.
    pub(crate) key_scope: &'a str,
    /// The texts that `quoted` arguments may cite.
    pub(crate) sources: &'a Sources,
    /// The wording of the library's messages to the model.
    pub(crate) phrases: &'a Phrases,
    pub(crate) decisions: &'a Decisions,
    /// The records that these calls had when the run paused for them. It is empty if it did not.
    pub(crate) paused: &'a [ToolRecord],
    /// The writes of the run's earlier turns.
    pub(crate) ledger: &'a [LedgerEntry],
    /// True if arguments are decoded without repairs.
    pub(crate) exact: bool,
    /// True if writes, and calls that need approval, are skipped.
    pub(crate) read_only: bool,
    /// True if writes go through every check and approval, and are then skipped, as in an
    /// evaluation.
    pub(crate) is_dry_run: bool,
    /// The time until the run's deadline.
    pub(crate) time_left: Duration,
}

/// The outcome of a turn's tool calls.
pub(crate) struct TurnOutcome {
    /// One record for each call, in the order of the calls.
    pub(crate) records: Vec<ToolRecord>,
    /// The entries to add to the run's ledger.
    pub(crate) writes: Vec<LedgerEntry>,
    /// The reason why the run cannot go on, if there is one.
    pub(crate) stop: Option<Failure>,
}

impl<'a> Turn<'a> {
    /// Checks all the calls, and then runs those that may run.
    ///
    /// While the tools run, `running` holds the turn's records, so that a run that is dropped
    /// meanwhile can still report them. `on_start` is given them just before.
    pub(crate) async fn run(
        self,
        calls: &[ToolCall],
        running: &mut Vec<ToolRecord>,
        on_start: impl FnOnce(&[ToolRecord]),
    ) -> TurnOutcome {
        let started = Instant::now();
        let ledger = self.recanonicalized_ledger();
        let within_limit = &calls[..calls.len().min(MAX_CALLS)];
        let mut proposals = self.propose_all(within_limit).await.into_iter();

        let mut slots = Vec::new();
        for call in calls {
            slots.push(self.plan(call, proposals.next().flatten(), &ledger, &slots));
        }

        let time_left = self.time_left.saturating_sub(started.elapsed());
        if let Some(failure) = halt::reason(&slots, time_left) {
            return TurnOutcome {
                records: slots.into_iter().map(|slot| slot.record).collect(),
                writes: Vec::new(),
                stop: Some(failure),
            };
        }

        let executions = self.take_executions(&mut slots, calls);
        running.extend(slots.iter().map(|slot| slot.record.clone()));
        on_start(running);
        let exits = execute(executions, time_left).await;
        running.clear();

        outcome::settle(slots, exits)
    }

    /// Marks each call that is to run as started, and returns those calls in order.
    fn take_executions(&self, slots: &mut [Slot<'a>], calls: &'a [ToolCall]) -> Vec<Execution<'a>> {
        let mut executions = Vec::new();
        for (slot, call) in slots.iter_mut().zip(calls) {
            slot.action = match std::mem::replace(&mut slot.action, Action::Answered) {
                Action::Run(spec, start) => {
                    slot.record.status = ToolStatus::Started;
                    executions.push(Execution {
                        spec,
                        id: &call.id,
                        call: Call {
                            key: slot.record.idempotency_key.clone().unwrap_or_default(),
                            caller: self.caller.clone(),
                        },
                        start,
                    });
                    Action::Running(spec)
                }
                other => other,
            };
        }
        executions
    }

    fn tool(&self, name: &str) -> Option<&'a dyn AnyTool> {
        self.tools
            .iter()
            .map(Arc::as_ref)
            .find(|tool| tool.spec().name() == name)
    }

    /// Returns the record that the call at `index` had when the run paused for it.
    fn paused_record(&self, call: &ToolCall, index: usize) -> Option<&'a ToolRecord> {
        self.paused
            .get(index)
            .filter(|paused| paused.name == call.name)
    }

    /// Returns the settings for decoding arguments that the model wrote for this tool.
    fn decoder(&self, spec: &'a ToolSpec) -> Decoder<'a> {
        Decoder {
            sources: Some(self.sources),
            exact: self.exact,
            ..Decoder::new(&spec.contract)
        }
    }
}
