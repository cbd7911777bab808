//! The approvals' SQL.

use std::time::Duration;

use super::{Approval, ApprovalError, State};
use crate::Checkpoint;
use crate::store::{Row, Store, StoreError, Tx, params};

/// `added` is the checkpoint as it came, and `decided` the same with its decisions. An expired row's state is `waiting`.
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

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT * FROM (
                SELECT number, id, state AS stored_state, state_ms, releases, COALESCE(decided, added) AS checkpoint,
                    CASE WHEN state = 'waiting' AND expires_ms <= {now} THEN 'expired' ELSE state END AS state
                FROM structout_approvals
            ) AS approvals ",
            $rest
        )
    };
}

const FIND: &str = select!("WHERE id = $1");
const NAMES: [(State, &str); 5] = [
    (State::Waiting, "waiting"),
    (State::Expired, "expired"),
    (State::Decided, "decided"),
    (State::Resuming, "resuming"),
    (State::Done, "done"),
];

fn name(state: State) -> &'static str {
    NAMES
        .iter()
        .find(|(known, _)| *known == state)
        .map_or("", |(_, name)| name)
}

fn state_of(checkpoint: &Checkpoint) -> &'static str {
    name(if checkpoint.undecided().is_empty() {
        State::Decided
    } else {
        State::Waiting
    })
}

fn text(checkpoint: &Checkpoint) -> Result<String, StoreError> {
    serde_json::to_string(checkpoint)
        .map_err(|error| StoreError::data(error.to_string()).caused_by(error))
}

fn read(row: &Row) -> Result<Approval, StoreError> {
    let id = row.text("id")?;
    let unreadable = |why: &dyn std::fmt::Display| {
        StoreError::data(format!("the paused run {id:?} is unreadable: {why}"))
    };
    let state = row.text("state")?;
    let state = NAMES
        .iter()
        .find(|(_, name)| *name == state)
        .ok_or_else(|| unreadable(&"its state is unknown"))?
        .0;
    let checkpoint =
        serde_json::from_str(&row.text("checkpoint")?).map_err(|error| unreadable(&error))?;
    let since_unix_ms = u64::try_from(row.int("state_ms")?).unwrap_or(0);
    Ok(Approval {
        number: row.int("number")?,
        id,
        state,
        since_unix_ms,
        checkpoint,
        releases: u64::try_from(row.int("releases")?).unwrap_or(0),
    })
}

fn only(rows: &[Row], id: &str) -> Result<Approval, ApprovalError> {
    Ok(read(rows.first().ok_or_else(|| {
        ApprovalError::NotFound { id: id.to_owned() }
    })?)?)
}

/// Changes from any number of processes apply one after the other.
pub(super) async fn begin(store: &Store) -> Result<Tx, StoreError> {
    store.write("approvals").await
}

pub(super) async fn get(store: &Store, id: &str) -> Result<Approval, ApprovalError> {
    only(&store.query(FIND, params![id]).await?, id)
}

pub(super) async fn find(tx: &mut Tx, id: &str) -> Result<Approval, ApprovalError> {
    only(&tx.query(FIND, params![id]).await?, id)
}

pub(super) async fn list(
    store: &Store,
    state: State,
    after: i64,
    limit: i64,
) -> Result<Vec<Approval>, StoreError> {
    const LIST: &str =
        select!("WHERE stored_state = $1 AND state = $2 AND number > $3 ORDER BY number LIMIT $4");
    let stored = if state == State::Expired {
        State::Waiting
    } else {
        state
    };
    store
        .query(LIST, params![name(stored), name(state), after, limit])
        .await?
        .iter()
        .map(read)
        .collect()
}

pub(super) async fn add(tx: &mut Tx, checkpoint: &Checkpoint) -> Result<(), StoreError> {
    const ADD: &str = "INSERT INTO structout_approvals (id, state, state_ms, expires_ms, added)
        VALUES ($1, $2, {now}, $3, $4) ON CONFLICT (id) DO NOTHING";
    let expires = checkpoint
        .expires_unix_ms()
        .map(|end| i64::try_from(end).unwrap_or(i64::MAX));
    tx.execute(
        ADD,
        params![
            checkpoint.id(),
            state_of(checkpoint),
            expires,
            text(checkpoint)?
        ],
    )
    .await
    .map(drop)
}

pub(super) async fn save(tx: &mut Tx, checkpoint: &Checkpoint) -> Result<(), StoreError> {
    const SAVE: &str =
        "UPDATE structout_approvals SET decided = $2, state = $3, state_ms = {now} WHERE id = $1";
    tx.execute(
        SAVE,
        params![checkpoint.id(), text(checkpoint)?, state_of(checkpoint)],
    )
    .await
    .map(drop)
}

pub(super) async fn as_added(tx: &mut Tx, id: &str) -> Result<Checkpoint, ApprovalError> {
    const ADDED: &str = "SELECT number, id, state, state_ms, releases, added AS checkpoint FROM structout_approvals WHERE id = $1";
    Ok(only(&tx.query(ADDED, params![id]).await?, id)?.checkpoint)
}

pub(super) async fn set_state(tx: &mut Tx, id: &str, state: State) -> Result<(), StoreError> {
    const SET: &str = "UPDATE structout_approvals SET state = $2, state_ms = {now} WHERE id = $1";
    tx.execute(SET, params![id, name(state)]).await.map(drop)
}

/// Moves a run that is in the one state to the other.
pub(super) async fn turn(
    store: &Store,
    id: &str,
    from: State,
    to: State,
) -> Result<Approval, ApprovalError> {
    let mut tx = begin(store).await?;
    let approval = find(&mut tx, id).await?;
    if approval.state != from {
        return Err(ApprovalError::WrongState(approval.state));
    }
    set_state(&mut tx, id, to).await?;
    if from == State::Resuming {
        tx.execute(
            "UPDATE structout_approvals SET releases = releases + 1 WHERE id = $1",
            params![id],
        )
        .await?;
    }
    let approval = find(&mut tx, id).await?;
    tx.commit().await?;
    Ok(approval)
}

pub(super) async fn purge(store: &Store, age: Duration) -> Result<u64, StoreError> {
    const PURGE: &str = "DELETE FROM structout_approvals
        WHERE (state = 'done' AND state_ms <= {now} - $1) OR (state = 'waiting' AND expires_ms <= {now} - $1)";
    let mut tx = begin(store).await?;
    let deleted = tx
        .execute(PURGE, params![age.as_millis().min(1 << 60) as i64])
        .await?;
    tx.commit().await?;
    Ok(deleted)
}
