//! The outbox's SQL. Each change is one statement whose `WHERE` holds its precondition, so none
//! needs a transaction. The store replaces `{now}` and the like with each database's own SQL.
//!
//! Each row is an entry: a recorded intent to carry out a side effect. A lease reserves an entry
//! for one worker, and the column `lease` counts the leases, so that a former worker's update
//! matches no row. An entry is in doubt if an attempt may have taken effect without giving a
//! result.

use std::time::Duration;

use serde_json::value::RawValue;

use super::canonical::Canonical;
use super::entry::{Counts, Entry, Recorded, State};
use super::error::OutboxError;
use super::intent::Intent;
use crate::store::{Connection, Param, Row, Store, StoreError, params};

/// The name under which the store keeps the version of the outbox's table.
pub(super) const COMPONENT: &str = "outbox";

/// The steps that create the outbox's table.
///
/// `due_ms` is when a dispatcher may next claim the entry: the end of its backoff, of its lease or
/// of the wait for its callback. It is null once the entry is delivered, dead or cancelled.
pub(super) const MIGRATIONS: &[&str] = &["
    CREATE TABLE structout_outbox (
        id {serial},
        intent_key TEXT NOT NULL UNIQUE,
        action TEXT NOT NULL,
        arguments TEXT NOT NULL,
        state TEXT NOT NULL,
        attempts BIGINT NOT NULL DEFAULT 0,
        lease BIGINT NOT NULL DEFAULT 0,
        in_doubt BIGINT NOT NULL DEFAULT 0,
        conflicts BIGINT NOT NULL DEFAULT 0,
        result TEXT,
        last_error TEXT,
        created_ms BIGINT NOT NULL,
        due_ms BIGINT,
        delivered_ms BIGINT
    );
    CREATE INDEX structout_outbox_due ON structout_outbox (action, due_ms, id) WHERE due_ms IS NOT NULL;
    CREATE INDEX structout_outbox_state ON structout_outbox (state, id)"];

/// Lists the columns that `read_entry` reads. They are named because PostgreSQL fails a prepared
/// statement with `*` once a later migration has changed the columns.
macro_rules! columns {
    () => {
        " id, intent_key, action, arguments, state, attempts, lease, in_doubt, conflicts, result, \
         last_error, created_ms "
    };
}

/// A stored error message is truncated after this many characters.
const MAX_ERROR_CHARS: usize = 2000;

/// Inserts an intent, or compares it with the entry that already has its key.
pub(super) async fn record(
    mut connection: Connection<'_>,
    intent: &Intent,
) -> Result<Recorded, OutboxError> {
    const INSERT: &str = concat!(
        "INSERT INTO structout_outbox (intent_key, action, arguments, state, created_ms, due_ms)
         VALUES ($1, $2, $3, 'pending', {now}, {now}) \
         ON CONFLICT (intent_key) DO NOTHING RETURNING",
        columns!()
    );

    // The insert is tried twice, since the entry that blocked it may be purged before `find` reads
    // it.
    for _ in 0..2 {
        let values = params![&intent.key, &intent.action, &intent.arguments.json];
        let inserted = connection.query(INSERT, values).await?;
        if let Some(entry) = first_entry(inserted)? {
            return Ok(Recorded {
                entry,
                repeated: false,
            });
        }

        let Some(entry) = find(&mut connection, &intent.key).await? else {
            continue;
        };
        if entry.action == intent.action && intent.arguments.repeats(entry.arguments_json()) {
            return Ok(Recorded {
                entry,
                repeated: true,
            });
        }

        count_conflict(&mut connection, entry.id).await?;
        return Err(OutboxError::Conflict { key: entry.key });
    }
    Err(OutboxError::not_found(&intent.key))
}

pub(super) async fn find(
    connection: &mut Connection<'_>,
    key: &str,
) -> Result<Option<Entry>, StoreError> {
    const FIND: &str = concat!(
        "SELECT",
        columns!(),
        "FROM structout_outbox WHERE intent_key = $1"
    );
    first_entry(connection.query(FIND, params![key]).await?)
}

/// Logs a conflict and adds it to the entry's count.
async fn count_conflict(connection: &mut Connection<'_>, id: i64) -> Result<(), StoreError> {
    tracing::warn!(
        entry = id,
        "an outbox key came again with other arguments or another result"
    );
    connection
        .execute(
            "UPDATE structout_outbox SET conflicts = conflicts + 1 WHERE id = $1",
            params![id],
        )
        .await?;
    Ok(())
}

/// Takes a lease on the entry that has been due the longest. An entry whose last lease or wait for
/// a callback ran out is marked as in doubt.
pub(super) async fn claim(
    store: &Store,
    action: &str,
    lease: Duration,
) -> Result<Option<Entry>, StoreError> {
    const CLAIM: &str = concat!(
        "UPDATE structout_outbox SET
             in_doubt = CASE WHEN state = 'pending' THEN in_doubt ELSE 1 END,
             last_error = CASE state
                 WHEN 'sending' THEN 'the lease ran out before its worker reported'
                 WHEN 'accepted' THEN 'no callback came in time'
                 ELSE last_error END,
             state = 'sending', attempts = attempts + 1, lease = lease + 1, due_ms = {now} + $2
         WHERE id = (
             SELECT id FROM structout_outbox WHERE action = $1 AND due_ms <= {now}
             ORDER BY due_ms, id LIMIT 1 {skip_locked})
         RETURNING",
        columns!()
    );
    first_entry(store.query(CLAIM, params![action, lease]).await?)
}

/// The changes to an entry when its lease is released, after an attempt that gave no result.
pub(super) struct LeaseRelease {
    pub(super) state: State,
    /// The delay until the next attempt, or `None` for a dead letter.
    pub(super) due_in: Option<Duration>,
    pub(super) in_doubt: bool,
    /// The attempt's error. `None` keeps the entry's last error.
    pub(super) error: Option<String>,
}

impl LeaseRelease {
    pub(super) fn dead_letter(in_doubt: bool, error: Option<String>) -> Self {
        Self {
            state: State::Dead,
            due_in: None,
            in_doubt,
            error,
        }
    }
}

/// Ends a lease. It changes nothing if another worker has taken the entry over or a result has
/// come.
pub(super) async fn release(
    store: &Store,
    entry: &Entry,
    release: LeaseRelease,
) -> Result<(), StoreError> {
    const RELEASE: &str = "UPDATE structout_outbox
        SET state = $3, due_ms = {now} + $4, in_doubt = $5, last_error = COALESCE($6, last_error)
        WHERE id = $1 AND lease = $2 AND state = 'sending'";

    let due_in = release.due_in.map_or(Param::Int(None), Param::from);
    let in_doubt = i64::from(release.in_doubt);
    let error = release.error.as_deref().map(storable_error);
    let values = params![
        entry.id,
        entry.fencing_token,
        release.state.to_string(),
        due_in,
        in_doubt,
        error
    ];
    store.execute(RELEASE, values).await?;
    Ok(())
}

/// Stores a result, or compares it with the one that the entry already has. It needs no lease,
/// because a result is valid whichever worker or callback reports it.
pub(super) async fn complete(
    store: &Store,
    key: &str,
    result: &Canonical,
) -> Result<Recorded, OutboxError> {
    const COMPLETE: &str = concat!(
        "UPDATE structout_outbox
         SET state = 'delivered', result = $2, in_doubt = 0, due_ms = NULL, delivered_ms = {now}
         WHERE intent_key = $1 AND state <> 'delivered' RETURNING",
        columns!()
    );

    let mut pooled = store.acquire().await?;
    let mut connection = pooled.as_connection();
    let completed = connection
        .query(COMPLETE, params![key, &result.json])
        .await?;
    if let Some(entry) = first_entry(completed)? {
        return Ok(Recorded {
            entry,
            repeated: false,
        });
    }

    // The update changed no row, so the entry was delivered or did not exist. An entry in any other
    // state was recorded after the update, so it counts as not found.
    let found = find(&mut connection, key)
        .await?
        .filter(|entry| entry.state == State::Delivered);
    let entry = found.ok_or_else(|| OutboxError::not_found(key))?;
    if entry
        .result_json()
        .is_some_and(|stored| result.repeats(stored))
    {
        return Ok(Recorded {
            entry,
            repeated: true,
        });
    }

    count_conflict(&mut connection, entry.id).await?;
    Err(OutboxError::ResultConflict { key: entry.key })
}

/// Makes a dead or cancelled entry pending again. Returns `None` if there is no such entry.
pub(super) async fn retry(store: &Store, key: &str) -> Result<Option<Entry>, StoreError> {
    const RETRY: &str = concat!(
        "UPDATE structout_outbox SET state = 'pending', attempts = 0, due_ms = {now}
         WHERE intent_key = $1 AND state IN ('dead', 'cancelled') RETURNING",
        columns!()
    );
    first_entry(store.query(RETRY, params![key]).await?)
}

/// Cancels an entry that is pending, dead or already cancelled. Returns `None` if there is no such
/// entry.
pub(super) async fn cancel(
    store: &Store,
    key: &str,
    reason: &str,
) -> Result<Option<Entry>, StoreError> {
    const CANCEL: &str = concat!(
        "UPDATE structout_outbox SET state = 'cancelled', due_ms = NULL, last_error = $2
         WHERE intent_key = $1 AND state IN ('pending', 'dead', 'cancelled') RETURNING",
        columns!()
    );
    let values = params![key, storable_error(reason)];
    first_entry(store.query(CANCEL, values).await?)
}

/// Returns up to `limit` entries in `state` whose id is above `after`, oldest first.
pub(super) async fn list(
    store: &Store,
    state: State,
    after: i64,
    limit: i64,
) -> Result<Vec<Entry>, StoreError> {
    const LIST: &str = concat!(
        "SELECT",
        columns!(),
        "FROM structout_outbox WHERE state = $1 AND id > $2 ORDER BY id LIMIT $3"
    );
    let rows = store
        .query(LIST, params![state.to_string(), after, limit])
        .await?;
    rows.iter().map(read_entry).collect()
}

pub(super) async fn counts(store: &Store) -> Result<Counts, StoreError> {
    const COUNT: &str =
        "SELECT state, COUNT(*) AS entries, CAST(SUM(conflicts) AS BIGINT) AS conflicts,
        {now} - MIN(created_ms) AS age_ms FROM structout_outbox GROUP BY state";

    let mut counts = Counts::default();
    for row in store.query(COUNT, Vec::new()).await? {
        let entries = row.unsigned("entries")?;
        counts.conflicts += row.unsigned("conflicts")?;
        match read_state(&row)? {
            State::Delivered => counts.delivered = entries,
            State::Dead => counts.dead = entries,
            State::Cancelled => counts.cancelled = entries,
            State::Pending | State::Sending | State::Accepted => {
                counts.backlog += entries;
                let age = Duration::from_millis(row.unsigned("age_ms")?);
                counts.oldest = counts.oldest.max(Some(age));
            }
        }
    }
    Ok(counts)
}

/// Deletes the entries that were delivered at least `age` ago, and returns their number.
pub(super) async fn purge(store: &Store, age: Duration) -> Result<u64, StoreError> {
    const PURGE: &str =
        "DELETE FROM structout_outbox WHERE state = 'delivered' AND delivered_ms <= {now} - $1";
    store.execute(PURGE, params![age]).await
}

fn first_entry(rows: Vec<Row>) -> Result<Option<Entry>, StoreError> {
    rows.first().map(read_entry).transpose()
}

fn read_entry(row: &Row) -> Result<Entry, StoreError> {
    let id = row.int("id")?;
    let json = |text: String| {
        RawValue::from_string(text).map_err(|error| {
            StoreError::data(format!("outbox entry {id} holds broken JSON: {error}"))
                .caused_by(error)
        })
    };

    Ok(Entry {
        id,
        key: row.text("intent_key")?,
        action: row.text("action")?,
        state: read_state(row)?,
        attempts: row.unsigned("attempts")?,
        in_doubt: row.int("in_doubt")? != 0,
        last_error: row.optional_text("last_error")?,
        conflicts: row.unsigned("conflicts")?,
        created_unix_ms: row.unsigned("created_ms")?,
        arguments: json(row.text("arguments")?)?,
        result: row.optional_text("result")?.map(json).transpose()?,
        fencing_token: row.int("lease")?,
    })
}

fn read_state(row: &Row) -> Result<State, StoreError> {
    let name = row.text("state")?;
    serde_json::from_value(name.as_str().into())
        .map_err(|_| StoreError::data(format!("an outbox entry has the unknown state {name:?}")))
}

/// Truncates a message and escapes its NULs, which PostgreSQL refuses. Otherwise a destination's
/// message could keep an attempt from being recorded.
fn storable_error(message: &str) -> String {
    let mut text = message.chars().take(MAX_ERROR_CHARS).collect::<String>();
    if text.len() < message.len() {
        text.push_str(" [cut]");
    }
    text.replace('\0', "\\0")
}
