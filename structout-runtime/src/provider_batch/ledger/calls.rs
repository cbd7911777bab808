//! The table `calls`, which has a row for each run. A call's own run is in the call's row, and each
//! child run, such as a sample or a chunk, has another.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::requests::NewRequest;
use super::{Ledger, json};
use crate::model::Failure;
use crate::store::params;

/// How far a call, or one of its child runs, has come.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallState {
    /// The run needs a reply, or the replies of other runs of its call.
    Waiting,
    /// A result has come for the run, and no step has taken it yet.
    Delivered,
    /// The call has a value. A child run is never `Accepted`, `Failed` or `Skipped`.
    Accepted,
    Failed,
    /// The call failed without taking a step, as when another input was given under its id. So the
    /// hooks have not been told of its results.
    Skipped,
    /// The call's last step did not use this child run, as when a fallback had taken over.
    Unused,
}

/// What decides whether a known call takes a step.
#[derive(Deserialize)]
pub(crate) struct CallSummary {
    pub(crate) number: u64,
    pub(crate) state: CallState,
    /// True if a request of one of the call's runs is with the provider.
    pub(crate) is_running: bool,
}

/// One run, as it is read from the table.
#[derive(Deserialize)]
pub(crate) struct RunRow {
    pub(crate) number: u64,
    /// The number of the call, if this is a child run.
    pub(crate) parent: Option<u64>,
    /// The call's id as a JSON string, followed by the run's name.
    pub(crate) id: String,
    /// The hash of the call's model, prompt and input, which shows if another call is given under
    /// the same id.
    pub(crate) digest: String,
    /// How many results the run has had.
    pub(crate) turn: u64,
    pub(crate) state: CallState,
    /// The run's state at its last request, as JSON.
    pub(crate) checkpoint: Option<String>,
    /// The result of the run's last request, as a `BatchResult` in JSON.
    pub(crate) delivery: Option<String>,
}

/// The columns of a [`RunRow`] that are written when a run is new, or its digest or state changes.
#[derive(Serialize)]
pub(crate) struct RowUpdate {
    pub(crate) number: u64,
    pub(crate) parent: Option<u64>,
    pub(crate) id: String,
    pub(crate) digest: String,
    pub(crate) state: CallState,
}

/// What one page of calls has to store.
#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) rows: Vec<RowUpdate>,
    /// The number and the checkpoint of each run that has come to a new request. Storing one
    /// deletes the run's last result.
    pub(crate) checkpoints: Vec<(u64, Option<String>)>,
    pub(crate) requests: Vec<NewRequest>,
}

/// How many calls are in each state. The fields are those of the public `Status`.
#[derive(Deserialize)]
pub(crate) struct Counts {
    pub(crate) waiting: u64,
    pub(crate) running: u64,
    pub(crate) unchecked: u64,
    pub(crate) accepted: u64,
    pub(crate) failed: u64,
}

impl Ledger {
    /// Empties the queue, which the pass fills again from the calls that it is given.
    ///
    /// Returns the first free number for a run, and the estimated cost of the running requests.
    pub(crate) async fn begin_pass(&self) -> Result<(u64, f64), Failure> {
        self.write([
            ("DELETE FROM seen", params![]),
            ("DELETE FROM requests WHERE part IS NULL", params![]),
        ])
        .await?;
        self.select_one(
            "SELECT json_array(
                (SELECT coalesce(max(number), 0) + 1 FROM calls),
                (SELECT total(estimate) FROM requests)
            ) AS row",
        )
        .await
    }

    /// Records that this pass has met the ids, and returns those that it had not met before.
    pub(crate) async fn mark_seen(&self, ids: &[String]) -> Result<Vec<String>, Failure> {
        const MARK: &str = "INSERT OR IGNORE INTO seen SELECT value FROM json_each($1)
            RETURNING json_quote(id) AS row";
        self.select(MARK, vec![json(&ids)]).await
    }

    /// Returns a summary of each of these calls that the folder knows, by its id.
    pub(crate) async fn summaries(
        &self,
        ids: &[String],
    ) -> Result<HashMap<String, CallSummary>, Failure> {
        const SUMMARIES: &str = "SELECT json_array(id, json_object(
                'number', number, 'state', state,
                'is_running', json(iif(part IS NOT NULL OR EXISTS (
                    SELECT 1 FROM calls AS child JOIN requests AS request USING (number)
                    WHERE child.parent = calls.number AND request.part IS NOT NULL
                ), 'true', 'false'))
            )) AS row FROM calls LEFT JOIN requests USING (number)
            WHERE id IN (SELECT value FROM json_each($1))";
        let rows: Vec<(String, CallSummary)> = self.select(SUMMARIES, vec![json(&ids)]).await?;
        Ok(rows.into_iter().collect())
    }

    /// Returns the rows of these calls and of their child runs, by the call's number.
    pub(crate) async fn runs(&self, calls: &[u64]) -> Result<HashMap<u64, Vec<RunRow>>, Failure> {
        const RUNS: &str = "SELECT json_object(
                'number', number, 'parent', parent, 'id', id, 'digest', digest, 'turn', turn,
                'state', state, 'checkpoint', checkpoint, 'delivery', delivery
            ) AS row FROM calls WHERE number IN (
                SELECT value FROM json_each($1)
                UNION ALL
                SELECT number FROM json_each($1) AS call JOIN calls ON calls.parent = call.value
            )";

        let mut runs = HashMap::<u64, Vec<RunRow>>::new();
        for row in self.select::<RunRow>(RUNS, vec![json(&calls)]).await? {
            runs.entry(row.parent.unwrap_or(row.number))
                .or_default()
                .push(row);
        }
        Ok(runs)
    }

    /// Stores a page's changes in one transaction.
    pub(crate) async fn save(&self, changes: &Changes) -> Result<(), Failure> {
        // SQLite needs `WHERE true` to parse an `ON CONFLICT` that follows a `SELECT`.
        const UPSERT: &str = "INSERT INTO calls (number, parent, id, digest, state)
            SELECT value->>'number', value->>'parent', value->>'id', value->>'digest',
                value->>'state'
            FROM json_each($1) WHERE true
            ON CONFLICT (number) DO UPDATE SET digest = excluded.digest, state = excluded.state";
        const SET_CHECKPOINTS: &str = "UPDATE calls SET checkpoint = value->>1, delivery = NULL
            FROM json_each($1) WHERE number = value->>0";
        const QUEUE: &str = "INSERT INTO requests (number, model, custom_id, estimate, line)
            SELECT value->>'number', value->>'model', value->>'custom_id', value->>'estimate',
                value->>'line'
            FROM json_each($1)";

        let Changes {
            rows,
            checkpoints,
            requests,
        } = changes;
        if rows.is_empty() && checkpoints.is_empty() && requests.is_empty() {
            return Ok(());
        }
        self.write([
            (UPSERT, vec![json(rows)]),
            (SET_CHECKPOINTS, vec![json(checkpoints)]),
            (QUEUE, vec![json(requests)]),
        ])
        .await
    }

    /// Undoes a cancellation, and has every run that got no reply ask again.
    pub(crate) async fn reopen_unanswered(&self) -> Result<(), Failure> {
        // A child run asks again if its result is a failure. The exception is `too_large`: that run
        // has been split, and its halves have been paid for.
        const CHILDREN: &str = "UPDATE calls SET state = 'waiting', delivery = NULL
            WHERE parent IS NOT NULL AND state != 'unused'
            AND delivery->>'$.failed.kind' != 'too_large'";
        // A call's own run asks again if its result is a failure or missing. But a call with
        // children may never have a request of its own, as when it is read in chunks. Its result is
        // missing only if a checkpoint shows that it got as far as a request.
        const CALLS: &str = "UPDATE calls SET state = 'waiting', delivery = NULL
            WHERE parent IS NULL AND state IN ('delivered', 'failed', 'skipped') AND iif(
                number IN (SELECT parent FROM calls WHERE parent IS NOT NULL),
                delivery->>'$.failed.kind' != 'too_large'
                    OR (delivery IS NULL AND checkpoint IS NOT NULL),
                delivery IS NULL OR delivery->'failed' IS NOT NULL
            )";
        // A call that has ended takes another step if one of its children now waits.
        const PARENTS: &str = "UPDATE calls SET state = 'waiting'
            WHERE state IN ('accepted', 'failed', 'skipped') AND number IN (
                SELECT parent FROM calls
                WHERE parent IS NOT NULL AND state = 'waiting' AND delivery IS NULL
            )";
        const UNCANCEL: &str = "UPDATE batch SET is_cancelled = 0";
        self.write([CHILDREN, CALLS, PARENTS, UNCANCEL].map(|sql| (sql, params![])))
            .await
    }

    /// Counts the calls. A call is running or unchecked if any of its runs is.
    pub(crate) async fn counts(&self) -> Result<Counts, Failure> {
        self.select_one(
            "SELECT json_object(
                'waiting', count(*) FILTER (WHERE kind = 'waiting'),
                'running', count(*) FILTER (WHERE kind = 'running'),
                'unchecked', count(*) FILTER (WHERE kind = 'delivered'),
                'accepted', count(*) FILTER (WHERE kind = 'accepted'),
                'failed', count(*) FILTER (WHERE kind IN ('failed', 'skipped'))
            ) AS row FROM (
                SELECT CASE
                    WHEN state IN ('accepted', 'failed', 'skipped') THEN state
                    WHEN number IN (
                        SELECT coalesce(parent, number) FROM requests JOIN calls USING (number)
                        WHERE part IS NOT NULL
                    ) THEN 'running'
                    WHEN number IN (
                        SELECT parent FROM calls WHERE parent IS NOT NULL AND state = 'delivered'
                    ) THEN 'delivered'
                    ELSE state
                END AS kind FROM calls WHERE parent IS NULL
            )",
        )
        .await
    }
}
