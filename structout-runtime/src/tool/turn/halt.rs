//! Decides whether a planned turn may start. One call that halts it keeps all of its calls from
//! running. A slot is one call with its planned action.

use std::time::Duration;

use super::slot::{Action, Slot};
use crate::model::{ErrorKind, Failure};
use crate::tool::{ToolRecord, ToolStatus};

/// Returns the reason why no call of the turn may start, if there is one. Of several reasons, the
/// first in this order is given.
pub(super) fn reason(slots: &[Slot<'_>], time_left: Duration) -> Option<Failure> {
    outdated_approval(slots)
        .or_else(|| denial(slots))
        .or_else(|| policy_error(slots))
        .or_else(|| pending_approval(slots))
        .or_else(|| passed_deadline(time_left))
}

/// Returns the failure for a call that a person approved, and that can no longer run as approved.
fn outdated_approval(slots: &[Slot<'_>]) -> Option<Failure> {
    let slot = slots
        .iter()
        .find(|slot| matches!(slot.action, Action::HaltOutdated))?;
    let ToolRecord { name, result, .. } = &slot.record;
    Some(Failure::config(format!(
        "the call to `{name}` cannot run as it was approved: {result}; \
         resume with the tool as it was, or reject the call"
    )))
}

fn denial(slots: &[Slot<'_>]) -> Option<Failure> {
    let ToolRecord { name, result, .. } = first_with_status(slots, ToolStatus::Denied)?;
    let message = format!("the call to `{name}` was denied: {result}");
    Some(Failure::new(ErrorKind::Refused, message))
}

/// Returns the failure for an authorizer, approval rule or idempotency key that could not be used.
fn policy_error(slots: &[Slot<'_>]) -> Option<Failure> {
    for slot in slots {
        if let Action::HaltPolicyError(error) = &slot.action {
            let name = &slot.record.name;
            let message = format!("a policy of the tool `{name}` could not run: {error}");
            return Some(Failure::new(ErrorKind::CheckFailed, message));
        }
    }
    None
}

fn pending_approval(slots: &[Slot<'_>]) -> Option<Failure> {
    let ToolRecord { name, result, .. } = first_with_status(slots, ToolStatus::Pending)?;
    // A pending call's result is the reason for the wait, or empty if an approval rule asked for
    // it.
    let why = if result.is_empty() {
        String::new()
    } else {
        format!(", because {result}")
    };
    let message =
        format!("the call to `{name}` needs approval{why}; decide in the checkpoint and resume");
    Some(Failure::new(ErrorKind::Paused, message))
}

fn passed_deadline(time_left: Duration) -> Option<Failure> {
    let message = "the run passed its deadline before its tool calls could start; raise `deadline`";
    time_left
        .is_zero()
        .then(|| Failure::new(ErrorKind::Timeout, message))
}

fn first_with_status<'s>(slots: &'s [Slot<'_>], status: ToolStatus) -> Option<&'s ToolRecord> {
    slots
        .iter()
        .map(|slot| &slot.record)
        .find(|record| record.status == status)
}
