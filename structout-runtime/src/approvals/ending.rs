//! What becomes of a run in the store once it has been resumed.

use super::{Approval, ApprovalError, State, table};
use crate::store::{Store, Tx};
use crate::{Checkpoint, Error, ErrorKind, Report};

/// `taken` is the run as it was taken up.
pub(super) async fn record(
    store: &Store,
    taken: Approval,
    error: Option<&Error>,
) -> Result<(), ApprovalError> {
    let mut tx = table::begin(store).await?;
    let now = table::find(&mut tx, &taken.id).await?;
    let is_still_ours = now.state == State::Resuming && now.releases == taken.releases;
    match error {
        Some(error) if error.report().run_id != taken.checkpoint.run_id() => {}
        Some(error) if !has_moved_on(&taken.checkpoint, error) => {
            if is_still_ours {
                give_back(&mut tx, taken, error).await?;
            }
        }
        _ => table::set_state(&mut tx, &taken.id, State::Done).await?,
    }
    if let Some(paused) = error.and_then(Error::checkpoint) {
        table::add(&mut tx, paused).await?;
    }
    Ok(tx.commit().await?)
}

/// Whether the turn that the run had paused at has been carried out.
fn has_moved_on(resumed: &Checkpoint, error: &Error) -> bool {
    let ran = |report: &Report| {
        report
            .tool_calls
            .iter()
            .filter(|call| call.has_run())
            .count()
    };
    let (before, after) = (resumed.report(), error.report());
    after.attempts.len() > before.attempts.len() || ran(after) > ran(before)
}

/// For a run that ended before any of its calls started.
async fn give_back(tx: &mut Tx, mut taken: Approval, error: &Error) -> Result<(), ApprovalError> {
    if let Some(paused) = error.checkpoint() {
        return Ok(table::save(tx, paused).await?);
    }
    let turn = error
        .report()
        .tool_calls
        .get(taken.checkpoint.settled_calls()..)
        .unwrap_or_default();
    let original = table::as_added(tx, &taken.id).await?;
    let mut has_reopened = false;
    // A decision that a dead process may have carried out has to stand.
    for edit in turn
        .iter()
        .filter(|call| call.is_edited() && call.was_turned_down() && taken.releases == 0)
    {
        has_reopened |= taken.checkpoint.reopen(&edit.id, &original);
    }
    if error.kind() == ErrorKind::Refused && !has_reopened {
        return Ok(table::set_state(tx, &taken.id, State::Done).await?);
    }
    Ok(table::save(tx, &taken.checkpoint).await?)
}
