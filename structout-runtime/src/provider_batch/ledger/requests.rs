//! The requests that have no result yet, and the results when they come.
//!
//! A part is a sub-batch: one batch at the provider or, offline, one file of requests.
//!
//! A delivery is a request's result, stored with its run until that run comes to a new request.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Ledger, int, json};
use crate::model::Failure;
use crate::provider::BatchResult;
use crate::store::params;

/// A request for the queue, under the number of its run.
#[derive(Serialize)]
pub(crate) struct NewRequest {
    pub(crate) number: u64,
    pub(crate) model: String,
    /// The id that matches the provider's result to this request.
    pub(crate) custom_id: String,
    /// The cost that is reserved for the request under the spending cap.
    pub(crate) estimate: f64,
    /// The request as it goes into the provider's batch.
    pub(crate) line: String,
}

/// A request that has no result yet.
#[derive(Deserialize)]
pub(crate) struct Outstanding {
    pub(crate) number: u64,
    /// The part that holds the request. It is `None` while the request is queued.
    pub(crate) part: Option<u64>,
    pub(crate) model: String,
    pub(crate) estimate: f64,
}

/// A result to store, under the number of its run.
#[derive(Serialize)]
pub(crate) struct NewResult {
    pub(crate) number: u64,
    /// The `BatchResult`, as JSON.
    pub(crate) delivery: String,
}

impl Ledger {
    /// Returns the requests of these runs that have no result, by custom id.
    pub(crate) async fn outstanding(
        &self,
        numbers: &[u64],
    ) -> Result<HashMap<String, Outstanding>, Failure> {
        const FIND: &str = "SELECT json_array(custom_id, json_object(
                'number', number, 'part', part, 'model', model, 'estimate', estimate
            )) AS row FROM requests WHERE number IN (SELECT value FROM json_each($1))";
        let rows: Vec<(String, Outstanding)> = self.select(FIND, vec![json(&numbers)]).await?;
        Ok(rows.into_iter().collect())
    }

    /// Stores the results, and adds their total `cost` and `estimate` to the batch's.
    pub(crate) async fn deliver(
        &self,
        new_results: &[NewResult],
        cost: Option<f64>,
        estimate: f64,
    ) -> Result<(), Failure> {
        const DELIVER: &str =
            "UPDATE calls SET delivery = value->>'delivery', state = 'delivered', turn = turn + 1
            FROM json_each($1) WHERE number = value->>'number'";
        const FORGET: &str =
            "DELETE FROM requests WHERE number IN (SELECT value FROM json_each($1))";
        // An unknown `cost` is null, which makes the batch's cost null from then on.
        const PAY: &str = "UPDATE batch SET cost = cost + ($1->>0), estimate = estimate + ($1->>1)";

        let numbers: Vec<_> = new_results.iter().map(|result| result.number).collect();
        self.write([
            (DELIVER, vec![json(&new_results)]),
            (FORGET, vec![json(&numbers)]),
            (PAY, vec![json(&(cost, estimate))]),
        ])
        .await
    }

    /// Closes a part, and delivers `unanswered` to each of its requests that has had no result.
    ///
    /// `lost` is how many of those requests the provider has billed all the same. It is not known
    /// which they are, so the highest estimates are added to the cost.
    pub(crate) async fn close(
        &self,
        part: u64,
        unanswered: &BatchResult,
        lost: u64,
    ) -> Result<(), Failure> {
        const PAY: &str = "UPDATE batch SET cost = cost + lost, estimate = estimate + lost FROM (
            SELECT total(one) AS lost FROM (
                SELECT estimate AS one FROM requests WHERE part = $1 ORDER BY one DESC LIMIT $2
            )
        )";
        const DELIVER: &str = "UPDATE calls SET delivery = $2, state = 'delivered', turn = turn + 1
            WHERE number IN (SELECT number FROM requests WHERE part = $1)";
        const FORGET: &str = "DELETE FROM requests WHERE part = $1";
        // The provider's queue may take more than it last did, so its known capacity (`room`)
        // grows.
        const WIDEN: &str =
            "UPDATE batch SET room = room + (SELECT requests FROM parts WHERE number = $1)";
        const CLOSE: &str = "UPDATE parts SET is_open = 0 WHERE number = $1";

        let part = int(part);
        self.write([
            (PAY, params![part, int(lost)]),
            (DELIVER, vec![part.into(), json(unanswered)]),
            (FORGET, params![part]),
            (WIDEN, params![part]),
            (CLOSE, params![part]),
        ])
        .await
    }
}
