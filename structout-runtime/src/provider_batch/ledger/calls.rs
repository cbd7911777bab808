//! The calls, their requests and their deliveries.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Ledger, int, json};
use crate::model::Failure;
use crate::store::params;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallState {
    /// It needs a reply.
    Waiting,
    /// Something has come back, and has not been checked.
    Delivered,
    Accepted,
    Failed,
}

#[derive(Deserialize)]
pub(crate) struct StoredCall {
    pub(crate) number: u64,
    pub(crate) digest: String,
    pub(crate) turn: u64,
    pub(crate) state: CallState,
    /// The part that its request is in.
    pub(crate) part: Option<u64>,
    pub(crate) checkpoint: Option<String>,
    pub(crate) delivery: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Change {
    pub(crate) number: u64,
    pub(crate) id: String,
    pub(crate) digest: String,
    pub(crate) state: CallState,
    /// The run has moved on to `checkpoint`, and its delivery is spent.
    pub(crate) has_moved: bool,
    pub(crate) checkpoint: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct NewRequest {
    pub(crate) number: u64,
    pub(crate) model: String,
    pub(crate) custom_id: String,
    pub(crate) estimate: f64,
    pub(crate) line: String,
}

/// A request that has no result yet.
#[derive(Deserialize)]
pub(crate) struct Outstanding {
    pub(crate) number: u64,
    pub(crate) part: Option<u64>,
    pub(crate) model: String,
    pub(crate) estimate: f64,
}

#[derive(Serialize)]
pub(crate) struct Arrival {
    pub(crate) number: u64,
    pub(crate) delivery: String,
}

impl Ledger {
    /// Empties the queue, which the pass fills again from the calls that it is given. It gives the first free number, and
    /// the estimate of the requests under way.
    pub(crate) async fn begin_pass(&self) -> Result<(u64, f64), Failure> {
        self.write([
            ("DELETE FROM seen", params![]),
            ("DELETE FROM requests WHERE part IS NULL", params![]),
        ])
        .await?;
        self.one(
            "SELECT json_array((SELECT coalesce(max(number), 0) + 1 FROM calls), (SELECT total(estimate) FROM requests))
            AS row",
        )
        .await
    }

    /// Those of the ids that this pass had not met.
    pub(crate) async fn meet(&self, ids: &[String]) -> Result<Vec<String>, Failure> {
        const MEET: &str = "INSERT OR IGNORE INTO seen SELECT value FROM json_each($1) RETURNING json_quote(id) AS row";
        self.select(MEET, vec![json(&ids)]).await
    }

    /// Without `whole`, only a call that has not ended comes with its run.
    pub(crate) async fn calls(
        &self,
        ids: &[String],
        whole: bool,
    ) -> Result<HashMap<String, StoredCall>, Failure> {
        const CALLS: &str = "SELECT json_array(id, json_object(
                'number', number, 'digest', digest, 'turn', turn, 'state', state, 'part', part,
                'checkpoint', iif($2 OR state IN ('waiting', 'delivered'), checkpoint, NULL),
                'delivery', iif($2 OR state = 'delivered', delivery, NULL)
            )) AS row FROM calls LEFT JOIN requests USING (number) WHERE id IN (SELECT value FROM json_each($1))";
        let rows: Vec<(String, StoredCall)> = self
            .select(CALLS, vec![json(&ids), i64::from(whole).into()])
            .await?;
        Ok(rows.into_iter().collect())
    }

    pub(crate) async fn save(
        &self,
        changes: &[Change],
        requests: &[NewRequest],
    ) -> Result<(), Failure> {
        const CHANGE: &str = "INSERT INTO calls (number, id, digest, state)
            SELECT value->>'number', value->>'id', value->>'digest', value->>'state' FROM json_each($1) WHERE true
            ON CONFLICT (number) DO UPDATE SET digest = excluded.digest, state = excluded.state";
        const MOVE: &str = "UPDATE calls SET checkpoint = value->>'checkpoint', delivery = NULL
            FROM json_each($1) WHERE number = value->>'number'";
        const QUEUE: &str = "INSERT INTO requests (number, model, custom_id, estimate, line)
            SELECT value->>'number', value->>'model', value->>'custom_id', value->>'estimate', value->>'line'
            FROM json_each($1)";
        if changes.is_empty() {
            return Ok(());
        }
        let moved: Vec<_> = changes.iter().filter(|change| change.has_moved).collect();
        self.write([
            (CHANGE, vec![json(&changes)]),
            (MOVE, vec![json(&moved)]),
            (QUEUE, vec![json(&requests)]),
        ])
        .await
    }

    /// By custom id.
    pub(crate) async fn outstanding(
        &self,
        numbers: &[u64],
    ) -> Result<HashMap<String, Outstanding>, Failure> {
        const FIND: &str = "SELECT json_array(custom_id, json_object('number', number, 'part', part, 'model', model, 'estimate', estimate))
            AS row FROM requests WHERE number IN (SELECT value FROM json_each($1))";
        let rows: Vec<(String, Outstanding)> = self.select(FIND, vec![json(&numbers)]).await?;
        Ok(rows.into_iter().collect())
    }

    /// `cost` and `estimate` are their sums.
    pub(crate) async fn deliver(
        &self,
        arrivals: &[Arrival],
        cost: Option<f64>,
        estimate: f64,
    ) -> Result<(), Failure> {
        const DELIVER: &str =
            "UPDATE calls SET delivery = value->>'delivery', state = 'delivered', turn = turn + 1
            FROM json_each($1) WHERE number = value->>'number'";
        const FORGET: &str =
            "DELETE FROM requests WHERE number IN (SELECT value FROM json_each($1))";
        const PAY: &str = "UPDATE batch SET cost = cost + ($1->>0), estimate = estimate + ($1->>1)";
        let numbers: Vec<_> = arrivals.iter().map(|arrival| arrival.number).collect();
        self.write([
            (DELIVER, vec![json(&arrivals)]),
            (FORGET, vec![json(&numbers)]),
            (PAY, vec![json(&(cost, estimate))]),
        ])
        .await
    }

    /// Closes a part, and gives this to each of its requests that has had no result. The provider has billed `lost` of
    /// those, which are paid for at the dearest estimates.
    pub(crate) async fn close(
        &self,
        part: u64,
        delivery: String,
        lost: u64,
    ) -> Result<(), Failure> {
        const PAY: &str = "UPDATE batch SET cost = cost + lost, estimate = estimate + lost FROM (
            SELECT total(one) AS lost FROM (SELECT estimate AS one FROM requests WHERE part = $1 ORDER BY one DESC LIMIT $2)
        )";
        const DELIVER: &str = "UPDATE calls SET delivery = $2, state = 'delivered', turn = turn + 1
            WHERE number IN (SELECT number FROM requests WHERE part = $1)";
        const FORGET: &str = "DELETE FROM requests WHERE part = $1";
        // The provider's queue may take more than it last did.
        const WIDEN: &str =
            "UPDATE batch SET room = room + (SELECT requests FROM parts WHERE number = $1)";
        const CLOSE: &str = "UPDATE parts SET is_open = 0 WHERE number = $1";
        let part = int(part);
        self.write([
            (PAY, params![part, int(lost)]),
            (DELIVER, params![part, delivery]),
            (FORGET, params![part]),
            (WIDEN, params![part]),
            (CLOSE, params![part]),
        ])
        .await
    }

    pub(crate) async fn reopen_unanswered(&self) -> Result<(), Failure> {
        const REOPEN: &str = "UPDATE calls SET state = 'waiting', delivery = NULL
            WHERE state IN ('delivered', 'failed') AND (delivery IS NULL OR delivery->'failed' IS NOT NULL)";
        self.write([
            (REOPEN, params![]),
            ("UPDATE batch SET is_cancelled = 0", params![]),
        ])
        .await
    }

    /// How many calls are in each state, and how many of the waiting ones have a request in a part.
    pub(crate) async fn counts(&self) -> Result<(HashMap<CallState, u64>, u64), Failure> {
        self.one(
            "SELECT json_array(
                json((SELECT json_group_object(state, count) FROM (SELECT state, count(*) AS count FROM calls GROUP BY state))),
                (SELECT count(*) FROM requests WHERE part IS NOT NULL)
            ) AS row",
        )
        .await
    }
}
