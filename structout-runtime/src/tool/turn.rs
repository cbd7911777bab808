//! Decides on the calls of one turn: all are vetted before any starts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use structout_core::check::{feedback, list};
use structout_core::decode::Reading;
use structout_core::digest::sha256;
use structout_core::json::agree;
use structout_core::output::plain_to_wire;
use structout_core::source::Sources;
use structout_core::tree::Style;
use tokio::time::Instant;

use super::error::Severity;
use super::execute::{Due, End, execute};
use super::proposal::Proposal;
use super::record::{READ_ONLY, STOPPED};
use super::{
    AnyTool, Call, Caller, FAILED, INTERNAL_ERROR, Start, ToolRecord, ToolSpec, ToolStatus,
};
use crate::Violation;
use crate::model::{ErrorKind, Failure, ToolCall};
use crate::phrase::{Phrase, Phrases};

const MAX_CALLS: usize = 64;
/// How a result ends that was too long.
pub(crate) const CUT_MARK_END: &str = " more bytes]";

/// A write that must not happen again in its run.
#[derive(Clone)]
pub(crate) struct Write {
    /// Its arguments, spelt so that equal ones are equal.
    pub(crate) canonical: String,
    pub(crate) record: ToolRecord,
}

/// A person's word on a call, by its id.
pub(crate) type Decisions = BTreeMap<String, Word>;

#[derive(Clone)]
pub(crate) enum Word {
    Approved,
    Rejected(String),
}

pub(crate) struct Turn<'a> {
    pub(crate) tools: &'a [Arc<dyn AnyTool>],
    pub(crate) tools_without_rules: &'a [String],
    pub(crate) caller: &'a Caller,
    pub(crate) key_scope: &'a str,
    pub(crate) sources: &'a Sources,
    pub(crate) phrases: &'a Phrases,
    pub(crate) decisions: &'a Decisions,
    /// What these calls were when the run paused for them, if it did.
    pub(crate) paused: &'a [ToolRecord],
    pub(crate) ledger: &'a [Write],
    pub(crate) exact: bool,
    pub(crate) read_only: bool,
    pub(crate) is_dry_run: bool,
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
    Run(&'a ToolSpec, Start),
    /// The same write as an earlier call of this turn.
    Follows(usize),
    /// It was approved, and can no longer run as it was.
    Outdated,
    /// One of its policies could not run.
    Unjudged(String),
}

impl Slot<'_> {
    fn decide(mut self, status: ToolStatus, result: impl Into<String>) -> Self {
        self.record.status = status;
        self.record.result = result.into();
        self
    }

    fn repeat(self, first: &ToolRecord) -> Self {
        self.decide(
            if first.status == ToolStatus::Ok {
                ToolStatus::Repeated
            } else {
                first.status
            },
            &first.result,
        )
    }
}

/// Why no call of the turn may start.
fn halt(slots: &[Slot<'_>], time_left: Duration) -> Option<Failure> {
    let first = |status| {
        slots
            .iter()
            .map(|slot| &slot.record)
            .find(|record| record.status == status)
    };
    let outdated = slots
        .iter()
        .find(|slot| matches!(slot.fate, Fate::Outdated));
    let unjudged = slots
        .iter()
        .find(|slot| matches!(slot.fate, Fate::Unjudged(_)));
    let (kind, message) = if let Some(Slot {
        record: ToolRecord { name, result, .. },
        ..
    }) = outdated
    {
        let advice = "resume with the tool as it was, or reject the call";
        (
            ErrorKind::Config,
            format!("the call to `{name}` cannot run as it was approved: {result}; {advice}"),
        )
    } else if let Some(ToolRecord { name, result, .. }) = first(ToolStatus::Denied) {
        (
            ErrorKind::Refused,
            format!("the call to `{name}` was denied: {result}"),
        )
    } else if let Some(Slot {
        record,
        fate: Fate::Unjudged(fault),
        ..
    }) = unjudged
    {
        (
            ErrorKind::CheckFailed,
            format!(
                "a policy of the tool `{}` could not run: {fault}",
                record.name
            ),
        )
    } else if let Some(ToolRecord { name, result, .. }) = first(ToolStatus::Pending) {
        let why = if result.is_empty() {
            String::new()
        } else {
            format!(", because {result}")
        };
        (
            ErrorKind::Paused,
            format!(
                "the call to `{name}` needs approval{why}; decide in the checkpoint and resume"
            ),
        )
    } else if time_left.is_zero() {
        (
            ErrorKind::Timeout,
            "the run passed its deadline before its tool calls could start; raise `deadline`"
                .into(),
        )
    } else {
        return None;
    };
    Some(Failure::new(kind, message))
}

impl<'a> Turn<'a> {
    /// While the tools run, `running` has the turn's records, for a run that is dropped meanwhile.
    pub(crate) async fn run(self, calls: &[ToolCall], running: &mut Vec<ToolRecord>) -> Settled {
        let (started, ledger) = (Instant::now(), self.respelt_ledger());
        let mut hearings = Vec::new();
        for (at, call) in calls.iter().enumerate().take(MAX_CALLS) {
            hearings.push(self.propose(call, at));
        }
        let mut proposals = join_all(hearings).await.into_iter();
        let mut slots = Vec::new();
        for call in calls {
            slots.push(self.vet(call, proposals.next().flatten(), &ledger, &slots));
        }
        let time_left = self.time_left.saturating_sub(started.elapsed());
        let mut settled = Settled {
            records: Vec::new(),
            writes: Vec::new(),
            stop: halt(&slots, time_left),
        };
        if settled.stop.is_some() {
            settled.records = slots.into_iter().map(|slot| slot.record).collect();
            return settled;
        }
        let (mut due, mut specs) = (Vec::new(), Vec::new());
        for (slot, call) in slots.iter_mut().zip(calls) {
            let fate = std::mem::replace(&mut slot.fate, Fate::Decided);
            specs.push(if let Fate::Run(spec, start) = fate {
                slot.record.status = ToolStatus::Started;
                let key = slot.record.idempotency_key.clone().unwrap_or_default();
                due.push(Due {
                    spec,
                    id: &call.id,
                    call: Call {
                        key,
                        caller: self.caller.clone(),
                    },
                    start,
                });
                Some(spec)
            } else {
                slot.fate = fate;
                None
            });
        }

        running.extend(slots.iter().map(|slot| slot.record.clone()));
        let mut ends = execute(due, time_left).await.into_iter();
        running.clear();

        for (mut slot, spec) in slots.into_iter().zip(specs) {
            if let Some((spec, (end, latency))) = spec.and_then(|spec| Some((spec, ends.next()?))) {
                slot.record.latency = latency;
                slot = conclude(slot, spec, end, &mut settled.stop);
            } else if let Fate::Follows(first) = slot.fate {
                slot = slot.repeat(&settled.records[first]);
            }
            if slot.is_final && slot.record.idempotency_key.is_some() {
                settled.writes.push(Write {
                    canonical: slot.canonical,
                    record: slot.record.clone(),
                });
            }
            settled.records.push(slot.record);
        }
        settled
    }

    /// Returns true if every authorizer allows these calls now. It starts none of them.
    pub(crate) async fn authorizes(&self, calls: &[ToolCall]) -> bool {
        let proposals = join_all(
            calls
                .iter()
                .enumerate()
                .map(|(at, call)| self.propose(call, at)),
        )
        .await;
        proposals.iter().all(|proposal| {
            matches!(
                proposal,
                Some(Ok(Proposal {
                    denial: None,
                    fault: None,
                    ..
                }))
            )
        })
    }

    fn tool(&self, name: &str) -> Option<&'a dyn AnyTool> {
        self.tools
            .iter()
            .map(Arc::as_ref)
            .find(|tool| tool.spec().name() == name)
    }

    /// A checkpoint may come from a release, or from a version of a tool, that spelt arguments otherwise.
    fn respelt_ledger(&self) -> Vec<Write> {
        let respelt = |write: &Write| {
            let spelling = self
                .tool(&write.record.name)
                .and_then(|tool| tool.spell(&write.record.arguments));
            Write {
                canonical: spelling.unwrap_or_else(|| write.canonical.clone()),
                record: write.record.clone(),
            }
        };
        self.ledger.iter().map(respelt).collect()
    }

    /// What the call at this place was when the run paused.
    fn paused(&self, call: &ToolCall, at: usize) -> Option<&'a ToolRecord> {
        self.paused
            .get(at)
            .filter(|paused| paused.name == call.name)
    }

    /// The place of the call that this one repeated when the run paused, if a person has edited that.
    fn edited_twin(&self, own: &ToolRecord, at: usize) -> Option<usize> {
        let key = own
            .idempotency_key
            .as_ref()
            .filter(|_| own.status == ToolStatus::Skipped)?;
        let is_it = |first: &ToolRecord| {
            first.name == own.name && first.idempotency_key.as_ref() == Some(key)
        };
        self.paused
            .iter()
            .take(at)
            .position(|first| first.is_edited() && is_it(first))
    }

    fn reading(&self, spec: &'a ToolSpec) -> Reading<'a> {
        Reading {
            sources: Some(self.sources),
            exact: self.exact,
            ..Reading::new(&spec.contract)
        }
    }

    /// `None` if there is no such tool.
    async fn propose(
        &self,
        call: &ToolCall,
        at: usize,
    ) -> Option<Result<Proposal, Vec<Violation>>> {
        let tool = self.tool(&call.name)?;
        let spec = tool.spec();
        let proposal = match self.paused(call, at).filter(|paused| paused.is_edited()) {
            // `quoted` keeps a model from making values up, and says nothing of a person's.
            Some(edited) => plain_to_wire(&spec.contract, &edited.arguments)
                .map_err(|violations| violations.0)
                .and_then(|text| tool.propose(&Reading::new(&spec.contract), &text, self.caller)),
            None => tool.propose(&self.reading(spec), &call.arguments, self.caller),
        };
        Some(match proposal {
            Ok(proposal) => Ok(proposal.heard(spec.timeout.min(self.time_left)).await),
            Err(violations) => Err(violations),
        })
    }

    /// Returns why every call of this tool needs approval, whatever its rules say.
    fn reason_to_wait(&self, tool: &str) -> Option<&'static str> {
        // A model that rewords its arguments gets another key, so the key cannot catch its retry.
        let earlier = || {
            self.ledger
                .iter()
                .map(|write| &write.record)
                .filter(|record| record.name == tool)
        };
        if earlier().any(ToolRecord::is_in_doubt) {
            return Some("an earlier call of this tool failed, and may have taken effect");
        }
        if earlier().any(|record| record.status == ToolStatus::Rejected || record.is_edited()) {
            return Some("a person has rejected or changed an earlier call of this tool");
        }
        let lacks_rule = self.tools_without_rules.iter().any(|name| name == tool);
        lacks_rule.then_some("this tool lacks an approval rule that it had when the run paused")
    }

    fn vet(
        &self,
        call: &ToolCall,
        proposal: Option<Result<Proposal, Vec<Violation>>>,
        ledger: &[Write],
        earlier: &[Slot<'_>],
    ) -> Slot<'a> {
        let record = ToolRecord::new(call, ToolStatus::Skipped, STOPPED);
        let mut slot = Slot {
            record,
            canonical: String::new(),
            is_final: false,
            fate: Fate::Decided,
        };
        if earlier.len() >= MAX_CALLS {
            return slot.decide(
                ToolStatus::Skipped,
                format!("Not run: a turn may make at most {MAX_CALLS} calls."),
            );
        }
        let Some((tool, proposal)) = self.tool(&call.name).zip(proposal) else {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.spec().name()).collect();
            return slot.decide(
                ToolStatus::Unknown,
                format!(
                    "There is no such tool. The tools are: {}.",
                    names.join(", ")
                ),
            );
        };
        let (spec, decision) = (tool.spec(), self.decisions.get(&call.id));
        let paused = self.paused(call, earlier.len());
        if let Some(at) = paused.and_then(|paused| self.edited_twin(paused, earlier.len())) {
            slot.record
                .idempotency_key
                .clone_from(&earlier[at].record.idempotency_key);
            return Slot {
                canonical: earlier[at].canonical.clone(),
                fate: Fate::Follows(at),
                ..slot
            };
        }
        slot.record.decision = paused.and_then(|paused| paused.decision.clone());
        let edited = paused.filter(|paused| paused.is_edited());
        if let Some(edited) = edited {
            slot.record.arguments.clone_from(&edited.arguments);
        }
        let approved = paused.filter(|_| matches!(decision, Some(Word::Approved)));
        let outdated = |slot, why| {
            Slot {
                fate: Fate::Outdated,
                ..slot
            }
            .decide(ToolStatus::Skipped, why)
        };
        let reading = self.reading(spec);
        let proposal = match proposal {
            Ok(proposal) => proposal,
            Err(violations) if approved.is_some() => {
                return outdated(slot, list(&violations, "; "));
            }
            Err(violations) => {
                let feedback = self
                    .phrases
                    .say(Phrase::BadArguments, &feedback(&violations));
                return slot.decide(ToolStatus::BadArguments, feedback);
            }
        };
        let checked = || {
            reading
                .align(&call.arguments)
                .tree
                .to_sorted_text(Style::Whole)
        };
        let json = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
        if edited.is_none()
            && approved.is_some_and(|approved| {
                !agree(&json(&checked()), &json(&approved.arguments), Value::eq)
            })
        {
            return outdated(slot, "its arguments are now read otherwise".to_owned());
        }
        if let Some(denial) = proposal.denial {
            let reason = reading.redacted(&slot.record.arguments, denial);
            return slot.decide(ToolStatus::Denied, reason);
        }
        if let Some(fault) = proposal.fault {
            return Slot {
                fate: Fate::Unjudged(reading.redacted(&slot.record.arguments, fault)),
                ..slot
            };
        }
        if proposal
            .key
            .as_ref()
            .is_some_and(|key| key.trim().is_empty())
        {
            let fault = "its idempotency key is empty, and would be every user's".to_owned();
            return Slot {
                fate: Fate::Unjudged(fault),
                ..slot
            };
        }
        if self.read_only && (spec.writes || proposal.needs_approval) {
            return slot.decide(ToolStatus::Skipped, READ_ONLY);
        }
        // A rule may answer otherwise by now, and a call that waited still needs its decision.
        let mut needs_approval = proposal.needs_approval
            || paused.is_some_and(|paused| paused.status == ToolStatus::Pending);
        if let Some((spelling, identity)) = proposal.spelling {
            let is_named = proposal.key.is_some();
            let key = paused
                .filter(|_| edited.is_none())
                .and_then(|paused| paused.idempotency_key.clone())
                .or(proposal.key);
            slot.record.idempotency_key =
                Some(key.unwrap_or_else(|| sha256([self.key_scope, &call.name, &spelling])));
            slot.canonical = identity;
            let past = ledger
                .iter()
                .map(|write| (&write.record, &write.canonical, None));
            let twins = earlier
                .iter()
                .enumerate()
                .map(|(at, twin)| (&twin.record, &twin.canonical, Some(at)));
            let (same, others): (Vec<_>, Vec<_>) = (past.chain(twins))
                .filter(|(first, ..)| {
                    first.name == call.name && first.status != ToolStatus::Conflict
                })
                .filter(|(first, canonical, _)| {
                    first.idempotency_key == slot.record.idempotency_key
                        || (!is_named && **canonical == slot.canonical)
                })
                .partition(|(_, canonical, _)| **canonical == slot.canonical);
            if let Some(&(first, _, twin)) = same.first() {
                slot.record
                    .idempotency_key
                    .clone_from(&first.idempotency_key);
                return match twin {
                    Some(twin) => Slot {
                        fate: Fate::Follows(twin),
                        ..slot
                    },
                    None => slot.repeat(first),
                };
            }
            if others
                .iter()
                .any(|(first, ..)| first.status != ToolStatus::Rejected)
            {
                return slot.decide(
                    ToolStatus::Conflict,
                    "Not run: this action was already requested with other arguments.",
                );
            }
            // Nothing has run under this key, but a person has refused it once.
            needs_approval |= !others.is_empty();
        }

        let reason_to_wait = self.reason_to_wait(&call.name);
        match decision {
            Some(Word::Rejected(reason)) => Slot {
                is_final: true,
                ..slot
            }
            .decide(
                ToolStatus::Rejected,
                format!("A person rejected this call: {reason}"),
            ),
            None if needs_approval || reason_to_wait.is_some() => {
                slot.record.arguments = checked();
                slot.decide(ToolStatus::Pending, reason_to_wait.unwrap_or_default())
            }
            _ if self.is_dry_run && spec.writes => Slot {
                is_final: true,
                ..slot
            }
            .decide(ToolStatus::Skipped, READ_ONLY),
            _ => Slot {
                fate: Fate::Run(spec, proposal.start),
                ..slot
            },
        }
    }
}

fn conclude<'a>(
    mut slot: Slot<'a>,
    spec: &ToolSpec,
    end: End,
    stop: &mut Option<Failure>,
) -> Slot<'a> {
    slot.is_final = true;
    let unknown = if spec.writes {
        " It may have taken effect, and will not be run again."
    } else {
        ""
    };
    let (status, result) = match end {
        End::Returned(Ok(result)) => (ToolStatus::Ok, result),
        End::Returned(Err(error)) => {
            slot.is_final = !matches!(error.severity, Severity::Unapplied | Severity::Denied);
            if error.severity == Severity::Fatal {
                let error = Reading::new(&spec.contract)
                    .redacted(&slot.record.arguments, error.to_string());
                let message = format!("the tool `{}` failed: {error}", spec.name());
                stop.get_or_insert(Failure::new(ErrorKind::CheckFailed, message));
            }
            if matches!(error.severity, Severity::Internal | Severity::Fatal) {
                slot.record.cause = Some(capped(error.message, spec.max_result_bytes));
                (ToolStatus::Failed, format!("{INTERNAL_ERROR}.{unknown}"))
            } else {
                (ToolStatus::Failed, format!("{FAILED}{error}"))
            }
        }
        End::Panicked => (ToolStatus::Panicked, format!("The tool crashed.{unknown}")),
        End::TimedOut => (
            ToolStatus::TimedOut,
            format!("The tool timed out.{unknown}"),
        ),
    };
    slot.decide(status, capped(result, spec.max_result_bytes))
}

fn capped(result: String, limit: usize) -> String {
    if result.len() <= limit {
        return result;
    }
    let kept = (0..=limit)
        .rev()
        .find_map(|end| result.get(..end))
        .unwrap_or_default();
    format!("{kept}\n[cut: {}{CUT_MARK_END}", result.len() - kept.len())
}
