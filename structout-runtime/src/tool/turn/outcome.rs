//! Records how a turn's calls ended, and which of them go into the run's ledger: its list of writes
//! (calls with side effects) that must not run again.

use std::time::Duration;

use structout_core::decode::Decoder;

use super::slot::{Action, Slot};
use super::{LedgerEntry, TRUNCATION_MARK_END, TurnOutcome};
use crate::model::{ErrorKind, Failure};
use crate::tool::error::Severity;
use crate::tool::execute::Exit;
use crate::tool::{FAILED, INTERNAL_ERROR, ToolSpec, ToolStatus};

/// Completes every call's record. `exits` has one entry for each call that ran, in order, with its
/// latency.
pub(super) fn settle(slots: Vec<Slot<'_>>, exits: Vec<(Exit, Duration)>) -> TurnOutcome {
    let mut exits = exits.into_iter();
    let mut outcome = TurnOutcome {
        records: Vec::new(),
        writes: Vec::new(),
        stop: None,
    };

    for mut slot in slots {
        if let Action::Running(spec) = slot.action
            && let Some((exit, latency)) = exits.next()
        {
            if outcome.stop.is_none() {
                outcome.stop = fatal_failure(&slot, spec, &exit);
            }
            slot.record.latency = latency;
            record_exit(&mut slot, spec, exit);
        } else if let Action::CopyResult(first) = slot.action {
            slot.copy_result(&outcome.records[first]);
        }

        if slot.is_final && slot.record.idempotency_key.is_some() {
            outcome.writes.push(LedgerEntry {
                canonical: slot.canonical,
                record: slot.record.clone(),
            });
        }
        outcome.records.push(slot.record);
    }
    outcome
}

/// Returns the failure that ends the run, if the tool gave a fatal error.
fn fatal_failure(slot: &Slot<'_>, spec: &ToolSpec, exit: &Exit) -> Option<Failure> {
    let Exit::Returned(Err(error)) = exit else {
        return None;
    };
    if error.severity != Severity::Fatal {
        return None;
    }

    let error =
        Decoder::new(&spec.contract).redact_message(&slot.record.arguments, error.message.clone());
    let message = format!("the tool `{}` failed: {error}", spec.name());
    Some(Failure::new(ErrorKind::CheckFailed, message))
}

/// Sets the status and the result of a call that ran, and whether it may run again.
fn record_exit(slot: &mut Slot<'_>, spec: &ToolSpec, exit: Exit) {
    // Only the tool's own statement that nothing happened lets a write run again.
    slot.is_final = match &exit {
        Exit::Returned(Err(error)) => {
            !matches!(error.severity, Severity::Unapplied | Severity::Denied)
        }
        Exit::Returned(Ok(_)) | Exit::Panicked | Exit::TimedOut => true,
    };

    let warning = if spec.writes {
        " It may have taken effect, and will not be run again."
    } else {
        ""
    };
    let (status, result) = match exit {
        Exit::Returned(Ok(result)) => (ToolStatus::Ok, result),
        Exit::Returned(Err(error)) => match error.severity {
            Severity::Internal | Severity::Fatal => {
                slot.record.cause = Some(truncate(error.message, spec.max_result_bytes));
                (ToolStatus::Failed, format!("{INTERNAL_ERROR}.{warning}"))
            }
            Severity::Denied | Severity::Unapplied | Severity::Failed => {
                (ToolStatus::Failed, format!("{FAILED}{}", error.message))
            }
        },
        Exit::Panicked => (ToolStatus::Panicked, format!("The tool crashed.{warning}")),
        Exit::TimedOut => (
            ToolStatus::TimedOut,
            format!("The tool timed out.{warning}"),
        ),
    };
    slot.set_result(status, truncate(result, spec.max_result_bytes));
}

/// Cuts a text that is longer than `max_bytes` at a character boundary, and marks the cut.
fn truncate(text: String, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text;
    }

    let kept = (0..=max_bytes)
        .rev()
        .find_map(|end| text.get(..end))
        .unwrap_or_default();
    format!(
        "{kept}\n[cut: {}{TRUNCATION_MARK_END}",
        text.len() - kept.len()
    )
}
