//! Runs the calls of one turn: all are vetted before any starts.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::Instant;
use tracing::Instrument;

use super::{AnyTool, Call, Caller, Proposal, Severity, ToolRecord, ToolSpec, ToolStatus};
use crate::check::{Sources, list};
use crate::decode::Reading;
use crate::digest::sha256;
use crate::model::{ErrorKind, Failure, ToolCall};
use crate::tree::Style;

const MAX_CALLS: usize = 64;

/// A write that must not happen again in its run.
#[derive(Clone)]
pub(crate) struct Write {
    /// Its arguments, spelt so that equal ones are equal.
    pub(crate) canonical: String,
    pub(crate) record: ToolRecord,
}

/// A person's word on a call, by its id.
pub(crate) type Decisions = BTreeMap<String, Decision>;

#[derive(Clone)]
pub(crate) enum Decision {
    Approved,
    Rejected(String),
}

pub(crate) struct Turn<'a> {
    pub(crate) tools: &'a [Arc<dyn AnyTool>],
    pub(crate) caller: &'a Caller,
    pub(crate) sources: Option<&'a Sources<'a>>,
    pub(crate) decisions: &'a Decisions,
    pub(crate) ledger: &'a [Write],
    pub(crate) exact: bool,
    pub(crate) read_only: bool,
    pub(crate) time_left: Duration,
}

/// One record for each call, in order, and why the run cannot go on.
pub(crate) struct Settled {
    pub(crate) records: Vec<ToolRecord>,
    pub(crate) writes: Vec<Write>,
    pub(crate) stop: Option<Failure>,
}

struct Slot<'a> {
    record: ToolRecord,
    canonical: String,
    /// Whether a repeat gets this result. After a failure, the write may still have happened.
    is_final: bool,
    fate: Fate<'a>,
}

enum Fate<'a> {
    Decided,
    Run(&'a ToolSpec, Proposal),
    /// The same write as an earlier call of this turn.
    Follows(usize),
}

fn is_same_write(a: &ToolRecord, b: &ToolRecord) -> bool {
    a.idempotency_key.is_some() && (&a.name, &a.idempotency_key) == (&b.name, &b.idempotency_key)
}

impl Slot<'_> {
    fn decide(mut self, status: ToolStatus, result: impl Into<String>) -> Self {
        self.record.status = status;
        self.record.result = result.into();
        self
    }
}

fn repeat(first: &ToolRecord) -> (ToolStatus, String) {
    (if first.status == ToolStatus::Ok { ToolStatus::Repeated } else { first.status }, first.result.clone())
}

/// Why no call of the turn may start.
fn halt(slots: &[Slot<'_>]) -> Option<Failure> {
    let first = |status| slots.iter().map(|slot| &slot.record).find(|record| record.status == status);
    let denial = first(ToolStatus::Denied).map(|record| {
        Failure::new(
            ErrorKind::Refused,
            format!("the call to `{}` was denied: {}", record.name, record.result),
        )
    });
    denial.or_else(|| {
        let name = &first(ToolStatus::Pending)?.name;
        Some(Failure::new(
            ErrorKind::Paused,
            format!("the call to `{name}` needs approval; decide in the checkpoint and resume"),
        ))
    })
}

impl<'a> Turn<'a> {
    pub(crate) async fn run(self, calls: &[ToolCall]) -> Settled {
        let mut slots = Vec::new();
        for call in calls {
            slots.push(self.vet(call, &slots));
        }
        let stop = halt(&slots);
        if stop.is_some() {
            let records = slots.into_iter().map(|slot| slot.record).collect();
            return Settled { records, writes: Vec::new(), stop };
        }
        let mut settled = Settled { records: Vec::new(), writes: Vec::new(), stop: None };
        for (mut slot, fatal) in join_all(slots.into_iter().map(|slot| self.execute(slot))).await {
            if let Fate::Follows(first) = slot.fate {
                let (status, result) = repeat(&settled.records[first]);
                slot = slot.decide(status, result);
            }
            if slot.is_final && slot.record.idempotency_key.is_some() {
                settled.writes.push(Write { canonical: slot.canonical, record: slot.record.clone() });
            }
            settled.stop = settled.stop.or(fatal);
            settled.records.push(slot.record);
        }
        settled
    }

    fn vet(&self, call: &ToolCall, earlier: &[Slot<'_>]) -> Slot<'a> {
        let record = ToolRecord::new(call, ToolStatus::Skipped, "Not run, because the turn was stopped.");
        let mut slot = Slot { record, canonical: String::new(), is_final: false, fate: Fate::Decided };
        if earlier.len() >= MAX_CALLS {
            return slot
                .decide(ToolStatus::Skipped, format!("Not run: a turn may make at most {MAX_CALLS} calls."));
        }
        let Some(tool) = self.tools.iter().find(|tool| tool.spec().name() == call.name) else {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.spec().name()).collect();
            return slot.decide(
                ToolStatus::Unknown,
                format!("There is no such tool. The tools are: {}.", names.join(", ")),
            );
        };
        let spec = tool.spec();
        let reading = Reading { sources: self.sources, exact: self.exact, ..Reading::new(&spec.contract) };
        let mut proposal = match tool.propose(&reading, &call.arguments, self.caller) {
            Ok(proposal) => proposal,
            Err(violations) => {
                return slot.decide(
                    ToolStatus::BadArguments,
                    format!("The arguments are not valid:\n- {}", list(&violations, "\n- ")),
                );
            }
        };
        if let Some(denial) = proposal.denial {
            return slot.decide(ToolStatus::Denied, reading.redacted(&call.arguments, denial));
        }
        if self.read_only && (spec.writes || proposal.needs_approval) {
            return slot.decide(
                ToolStatus::Skipped,
                "Not run: side effects are off. Answer as if it had been requested.",
            );
        }
        let plain = || {
            let mut plain = reading.align(&call.arguments).tree.to_plain(Style::Whole);
            plain.sort_all_objects();
            plain.to_string()
        };
        if spec.writes {
            slot.canonical = proposal.spelling.take().unwrap_or_else(plain);
            let derived = || sha256([self.caller.key_scope(), &call.name, &slot.canonical]);
            slot.record.idempotency_key = Some(proposal.key.take().unwrap_or_else(derived));
        }
        let past = self.ledger.iter().find(|entry| is_same_write(&entry.record, &slot.record));
        let twin = earlier.iter().position(|other| {
            other.record.status != ToolStatus::Conflict && is_same_write(&other.record, &slot.record)
        });
        let first = past.map(|entry| &entry.canonical).or(twin.map(|at| &earlier[at].canonical));
        match (past, twin, self.decisions.get(&call.id)) {
            _ if first.is_some_and(|first| *first != slot.canonical) => slot.decide(
                ToolStatus::Conflict,
                "Not run: this action was already requested with other arguments.",
            ),
            (Some(entry), ..) => {
                let (status, result) = repeat(&entry.record);
                slot.decide(status, result)
            }
            (_, Some(twin), _) => Slot { fate: Fate::Follows(twin), ..slot },
            (.., Some(Decision::Rejected(reason))) => Slot { is_final: true, ..slot }
                .decide(ToolStatus::Rejected, format!("A person rejected this call: {reason}")),
            (.., None) if proposal.needs_approval => {
                slot.record.arguments = plain();
                slot.decide(ToolStatus::Pending, "")
            }
            _ => Slot { fate: Fate::Run(spec, proposal), ..slot },
        }
    }

    async fn execute(&self, mut slot: Slot<'a>) -> (Slot<'a>, Option<Failure>) {
        let (spec, proposal) = match std::mem::replace(&mut slot.fate, Fate::Decided) {
            Fate::Run(spec, proposal) => (spec, proposal),
            fate => return (Slot { fate, ..slot }, None),
        };
        let call = Call {
            key: slot.record.idempotency_key.clone().unwrap_or_default(),
            caller: self.caller.clone(),
        };
        let span = tracing::info_span!(
            "execute_tool",
            otel.name = format!("execute_tool {}", spec.name()),
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = spec.name(),
            gen_ai.tool.call.id = slot.record.id,
        );
        let work =
            AssertUnwindSafe(async move { (proposal.start)(call).await }).catch_unwind().instrument(span);
        slot.is_final = true;
        let (started, mut fatal) = (Instant::now(), None);
        let unknown = if spec.writes { " It may have taken effect, and will not be run again." } else { "" };
        let (status, result) = match tokio::time::timeout(spec.timeout.min(self.time_left), work).await {
            Ok(Ok(Ok(result))) => (ToolStatus::Ok, result),
            Ok(Ok(Err(error))) => {
                slot.is_final = error.severity != Severity::Unapplied;
                fatal = (error.severity == Severity::Fatal).then(|| {
                    let error =
                        Reading::new(&spec.contract).redacted(&slot.record.arguments, error.to_string());
                    Failure::new(
                        ErrorKind::CheckFailed,
                        format!("the tool `{}` failed: {error}", spec.name()),
                    )
                });
                (ToolStatus::Failed, format!("{}{error}", super::FAILED))
            }
            Ok(Err(_)) => (ToolStatus::Panicked, format!("The tool crashed.{unknown}")),
            Err(_) => (ToolStatus::TimedOut, format!("The tool timed out.{unknown}")),
        };
        slot.record.latency = started.elapsed();
        (slot.decide(status, capped(result, spec.max_result_bytes)), fatal)
    }
}

fn capped(result: String, limit: usize) -> String {
    if result.len() <= limit {
        return result;
    }
    let kept = (0..=limit).rev().find_map(|end| result.get(..end)).unwrap_or_default();
    format!("{kept}\n[cut: {} more bytes]", result.len() - kept.len())
}
