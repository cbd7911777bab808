//! The SQL that reads and writes the table of paused runs.

use std::time::Duration;

use super::approval::{Approval, State};
use super::error::ApprovalError;
use crate::Checkpoint;
use crate::store::{Row, Store, StoreError, Tx, params, to_json};

/// The name of the table's migrations and of its lock. Databases store this name, so it cannot
/// change.
pub(super) const COMPONENT: &str = "approvals";

/// The steps that create the table.
///
/// `added` is the checkpoint as it came, and `decided` is the checkpoint with its decisions, or
/// null until there is one. `state_ms` is when the run entered its state. An expired row's state is
/// `waiting`. `releases` counts the calls of `Approvals::release` that have succeeded.
pub(super) const MIGRATIONS: &[&str] = &["
    CREATE TABLE structout_approvals (
        number {serial},
        id TEXT NOT NULL UNIQUE,
        state TEXT NOT NULL,
        state_ms BIGINT NOT NULL,
        expires_ms BIGINT,
        releases BIGINT NOT NULL DEFAULT 0,
        added TEXT NOT NULL,
        decided TEXT
    );
    CREATE INDEX structout_approvals_state ON structout_approvals (state, number)"];

/// Builds a query for the columns that `read_approval` reads, with the expired state worked out.
macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT * FROM (
                SELECT number, id, state AS stored_state, state_ms, releases,
                    COALESCE(decided, added) AS checkpoint,
                    CASE WHEN state = 'waiting' AND expires_ms <= {now} THEN 'expired'
                        ELSE state END AS state
                FROM structout_approvals
            ) AS approvals ",
            $rest
        )
    };
}

const FIND: &str = select!("WHERE id = $1");

/// Each state with its name in SQL.
const STATE_NAMES: [(State, &str); 5] = [
    (State::Waiting, "waiting"),
    (State::Expired, "expired"),
    (State::Decided, "decided"),
    (State::Resuming, "resuming"),
    (State::Done, "done"),
];

fn state_name(state: State) -> &'static str {
    STATE_NAMES
        .iter()
        .find(|(known, _)| *known == state)
        .map_or("", |(_, name)| name)
}

/// Returns the name of the state that a checkpoint's decisions put it in.
fn state_of(checkpoint: &Checkpoint) -> &'static str {
    if checkpoint.undecided().is_empty() {
        state_name(State::Decided)
    } else {
        state_name(State::Waiting)
    }
}

fn read_approval(row: &Row) -> Result<Approval, StoreError> {
    let id = row.text("id")?;
    let unreadable = |why: &dyn std::fmt::Display| {
        StoreError::data(format!("the paused run {id:?} is unreadable: {why}"))
    };

    let stored_state = row.text("state")?;
    let Some(&(state, _)) = STATE_NAMES.iter().find(|(_, name)| *name == stored_state) else {
        return Err(unreadable(&"its state is unknown"));
    };

    let checkpoint =
        serde_json::from_str(&row.text("checkpoint")?).map_err(|error| unreadable(&error))?;
    Ok(Approval {
        number: row.int("number")?,
        id,
        state,
        since_unix_ms: row.unsigned("state_ms")?,
        checkpoint,
        releases: row.unsigned("releases")?,
    })
}

/// Reads the run from the result of a query by `id`, or returns `NotFound`.
fn read_one(rows: &[Row], id: &str) -> Result<Approval, ApprovalError> {
    let Some(row) = rows.first() else {
        return Err(ApprovalError::NotFound { id: id.to_owned() });
    };
    Ok(read_approval(row)?)
}

/// Begins a write transaction. Changes from any number of processes apply one after the other.
pub(super) async fn begin(store: &Store) -> Result<Tx, StoreError> {
    store.begin_write(COMPONENT).await
}

/// Reads a run outside any transaction.
pub(super) async fn get(store: &Store, id: &str) -> Result<Approval, ApprovalError> {
    read_one(&store.query(FIND, params![id]).await?, id)
}

/// Reads a run within a transaction.
pub(super) async fn find(tx: &mut Tx, id: &str) -> Result<Approval, ApprovalError> {
    read_one(&tx.query(FIND, params![id]).await?, id)
}

/// Returns up to `limit` runs in `state` whose number is above `after`, oldest first.
pub(super) async fn list(
    store: &Store,
    state: State,
    after: i64,
    limit: i64,
) -> Result<Vec<Approval>, StoreError> {
    const LIST: &str =
        select!("WHERE stored_state = $1 AND state = $2 AND number > $3 ORDER BY number LIMIT $4");

    // The filter on the stored state lets the database use its index.
    let stored = if state == State::Expired {
        State::Waiting
    } else {
        state
    };
    let values = params![state_name(stored), state_name(state), after, limit];
    let rows = store.query(LIST, values).await?;
    rows.iter().map(read_approval).collect()
}

/// Inserts a paused run, unless the table has it already.
pub(super) async fn add(tx: &mut Tx, checkpoint: &Checkpoint) -> Result<(), StoreError> {
    const ADD: &str = "INSERT INTO structout_approvals (id, state, state_ms, expires_ms, added)
        VALUES ($1, $2, {now}, $3, $4) ON CONFLICT (id) DO NOTHING";

    let expires = checkpoint
        .expires_unix_ms()
        .map(|end| i64::try_from(end).unwrap_or(i64::MAX));
    let values = params![
        checkpoint.id(),
        state_of(checkpoint),
        expires,
        to_json(checkpoint)?
    ];
    tx.execute(ADD, values).await.map(drop)
}

/// Stores a checkpoint with its decisions, and the state that follows from them.
pub(super) async fn save(tx: &mut Tx, checkpoint: &Checkpoint) -> Result<(), StoreError> {
    const SAVE: &str =
        "UPDATE structout_approvals SET decided = $2, state = $3, state_ms = {now} WHERE id = $1";
    let values = params![checkpoint.id(), to_json(checkpoint)?, state_of(checkpoint)];
    tx.execute(SAVE, values).await.map(drop)
}

/// Returns a run's checkpoint as it was added, before any later decision.
pub(super) async fn original_checkpoint(
    tx: &mut Tx,
    id: &str,
) -> Result<Checkpoint, ApprovalError> {
    const ADDED: &str = "SELECT number, id, state, state_ms, releases, added AS checkpoint \
        FROM structout_approvals WHERE id = $1";
    Ok(read_one(&tx.query(ADDED, params![id]).await?, id)?.checkpoint)
}

pub(super) async fn set_state(tx: &mut Tx, id: &str, state: State) -> Result<(), StoreError> {
    const SET: &str = "UPDATE structout_approvals SET state = $2, state_ms = {now} WHERE id = $1";
    tx.execute(SET, params![id, state_name(state)])
        .await
        .map(drop)
}

/// Moves a `Decided` run to `Resuming`, so that no other process resumes it.
pub(super) async fn claim(store: &Store, id: &str) -> Result<Approval, ApprovalError> {
    let mut tx = begin(store).await?;
    transition(&mut tx, id, State::Decided, State::Resuming).await?;
    commit_and_return(tx, id).await
}

/// Moves a `Resuming` run back to `Decided`, and counts that in `releases`.
pub(super) async fn release(store: &Store, id: &str) -> Result<Approval, ApprovalError> {
    const COUNT: &str = "UPDATE structout_approvals SET releases = releases + 1 WHERE id = $1";

    let mut tx = begin(store).await?;
    transition(&mut tx, id, State::Resuming, State::Decided).await?;
    tx.execute(COUNT, params![id]).await?;
    commit_and_return(tx, id).await
}

/// Moves a run to the state `to`. Returns `WrongState` unless it is in the state `from`.
async fn transition(tx: &mut Tx, id: &str, from: State, to: State) -> Result<(), ApprovalError> {
    let state = find(tx, id).await?.state;
    if state != from {
        return Err(ApprovalError::WrongState(state));
    }
    Ok(set_state(tx, id, to).await?)
}

/// Commits a change, and returns the run as the change has left it.
pub(super) async fn commit_and_return(mut tx: Tx, id: &str) -> Result<Approval, ApprovalError> {
    let approval = find(&mut tx, id).await?;
    tx.commit().await?;
    Ok(approval)
}

/// Deletes the runs that were done, or expired, at least `age` ago, and returns their number.
pub(super) async fn purge(store: &Store, age: Duration) -> Result<u64, StoreError> {
    const PURGE: &str = "DELETE FROM structout_approvals
        WHERE (state = 'done' AND state_ms <= {now} - $1)
            OR (state = 'waiting' AND expires_ms <= {now} - $1)";

    let mut tx = begin(store).await?;
    let deleted = tx.execute(PURGE, params![age]).await?;
    tx.commit().await?;
    Ok(deleted)
}
