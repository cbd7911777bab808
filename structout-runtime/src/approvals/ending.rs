//! Records how a resumed run ended: it is done, it paused again, or it can be resumed once more.
//!
//! A process claims a run by moving it to `Resuming`. A release takes that claim away from a
//! process that is thought to have died, and `releases` counts how often that has happened.

use super::approval::{Approval, State};
use super::error::ApprovalError;
use super::table;
use crate::store::{Store, Tx};
use crate::{Checkpoint, Error, ErrorKind, Report};

/// Updates the store after a resumed run has ended, with `error` or with a value. `claimed` is the
/// run as it was when this process claimed it.
pub(super) async fn record(
    store: &Store,
    claimed: Approval,
    error: Option<&Error>,
) -> Result<(), ApprovalError> {
    let mut tx = table::begin(store).await?;
    let current = table::find(&mut tx, &claimed.id).await?;
    let is_still_ours = current.state == State::Resuming && current.releases == claimed.releases;

    match error {
        // An error from some other run says nothing about this run's calls.
        Some(error) if error.report().run_id != claimed.checkpoint.run_id() => {}
        Some(error) if !has_progressed(&claimed.checkpoint, error) => {
            if is_still_ours {
                unclaim(&mut tx, claimed, error).await?;
            }
        }
        // The run gave a value, or got past its pause before it failed or paused again.
        _ => table::set_state(&mut tx, &claimed.id, State::Done).await?,
    }

    if let Some(paused) = error.and_then(Error::checkpoint) {
        table::add(&mut tx, paused).await?;
    }
    Ok(tx.commit().await?)
}

/// Returns true if the run has made a request or run a tool call since it was resumed.
fn has_progressed(resumed: &Checkpoint, error: &Error) -> bool {
    let calls_run = |report: &Report| {
        report
            .tool_calls
            .iter()
            .filter(|call| call.has_run())
            .count()
    };
    let before = resumed.report();
    let after = error.report();
    after.attempts.len() > before.attempts.len() || calls_run(after) > calls_run(before)
}

/// Gives up the claim on a run that ended before any of its tool calls started. A call whose edited
/// arguments were rejected waits for a new decision, a run that an authorizer denied is done, and
/// any other run can be resumed again.
async fn unclaim(tx: &mut Tx, mut claimed: Approval, error: &Error) -> Result<(), ApprovalError> {
    if let Some(paused) = error.checkpoint() {
        return Ok(table::save(tx, paused).await?);
    }

    let paused_calls = error
        .report()
        .tool_calls
        .get(claimed.checkpoint.settled_calls()..)
        .unwrap_or_default();
    let original = table::original_checkpoint(tx, &claimed.id).await?;
    let mut has_reopened = false;
    // After a release, a dead process may have carried out the decisions, so they have to stand.
    if claimed.releases == 0 {
        for call in paused_calls {
            if call.is_edited() && call.was_invalid_or_denied() {
                has_reopened |= claimed.checkpoint.undo_decision(&call.id, &original);
            }
        }
    }

    if error.kind() == ErrorKind::Refused && !has_reopened {
        return Ok(table::set_state(tx, &claimed.id, State::Done).await?);
    }
    Ok(table::save(tx, &claimed.checkpoint).await?)
}
