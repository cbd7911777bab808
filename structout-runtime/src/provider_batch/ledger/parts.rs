//! The table of parts, and which requests are in them.
//!
//! A part is a sub-batch: one batch at the provider or, offline, one file of requests that the user
//! runs elsewhere. It is open until no more of its results are awaited, and then closed. It is
//! unconfirmed while the provider has not returned an id for it, as when that reply was lost.
//!
//! A request whose column `part` is null is still in the queue.

use std::collections::HashSet;

use serde::Deserialize;

use super::{Ledger, int, json};
use crate::model::Failure;
use crate::provider::RemoteBatch;
use crate::store::params;

/// A part that has not been closed.
#[derive(Deserialize)]
pub(crate) struct OpenPart {
    pub(crate) number: u64,
    pub(crate) model: String,
    /// The number of requests that the part was sent with.
    pub(crate) requests: u64,
    /// The number of the part's requests that have no result in the ledger.
    pub(crate) outstanding: u64,
    /// True if the part is an offline file of requests, and not a batch at the provider.
    pub(crate) is_file: bool,
    /// The provider's id for the batch. It is `None` for a file, and until the provider has
    /// confirmed the batch.
    pub(crate) remote_id: Option<String>,
    /// The hash of the credentials that the part was sent with.
    pub(crate) account: Option<String>,
    /// The provider's own name for the batch's state, at the last poll.
    pub(crate) state: Option<String>,
    /// The number of requests that the provider had finished at the last poll.
    pub(crate) finished: u64,
    /// For an unconfirmed part, the ids of the running batches that it may be. Its column is
    /// `suspects`.
    pub(crate) candidates: Option<Vec<String>>,
}

impl Ledger {
    /// Returns a page of a model's queue: each request's number and JSON line. The page starts
    /// after the number `after`, and has at most `rows` requests.
    pub(crate) async fn queued(
        &self,
        model: &str,
        after: u64,
        rows: u64,
    ) -> Result<Vec<(u64, String)>, Failure> {
        const QUEUED: &str = "SELECT json_array(number, line) AS row FROM requests
            WHERE part IS NULL AND model = $1 AND number > $2 ORDER BY number LIMIT $3";
        self.select(QUEUED, params![model, int(after), int(rows)])
            .await
    }

    /// Returns the first free number for a part.
    pub(crate) async fn next_part(&self) -> Result<u64, Failure> {
        self.select_one("SELECT json_quote(coalesce(max(number), 0) + 1) AS row FROM parts")
            .await
    }

    /// Makes a part of the model's queued requests up to the number `last`. With no `account`, it
    /// is an offline file.
    pub(crate) async fn create_part(
        &self,
        part: u64,
        model: &str,
        last: u64,
        account: Option<&str>,
    ) -> Result<(), Failure> {
        const TAKE: &str =
            "UPDATE requests SET part = $1 WHERE part IS NULL AND model = $2 AND number <= $3";
        // An empty account stands for none.
        const INSERT: &str = "INSERT INTO parts (number, model, requests, is_file, account)
            SELECT $1, $2, count(*), $3 = '', nullif($3, '') FROM requests WHERE part = $1";
        let part = int(part);
        self.write([
            (TAKE, params![part, model, int(last)]),
            (INSERT, params![part, model, account.unwrap_or_default()]),
        ])
        .await
    }

    /// Returns the parts that have not been closed, oldest first.
    pub(crate) async fn open_parts(&self) -> Result<Vec<OpenPart>, Failure> {
        const PARTS: &str = "SELECT json_object(
                'number', number, 'model', model, 'requests', requests,
                'outstanding', (SELECT count(*) FROM requests WHERE part = parts.number),
                'is_file', json(iif(is_file, 'true', 'false')),
                'remote_id', remote_id, 'account', account,
                'state', state, 'finished', finished, 'candidates', json(suspects)
            ) AS row FROM parts WHERE is_open ORDER BY number";
        self.select(PARTS, params![]).await
    }

    /// Records the id, the state and the progress that the provider reports for a part.
    pub(crate) async fn record_remote(
        &self,
        part: u64,
        remote: &RemoteBatch,
    ) -> Result<(), Failure> {
        const RECORD: &str =
            "UPDATE parts SET remote_id = $2, state = $3, finished = $4 WHERE number = $1";
        self.write([(
            RECORD,
            params![int(part), &remote.id, &remote.state, int(remote.finished)],
        )])
        .await
    }

    /// Counts a download that had fewer answers than the provider reports, and returns how many
    /// such downloads the part has had.
    pub(crate) async fn count_short_fetch(&self, part: u64) -> Result<u64, Failure> {
        const COUNT: &str = "UPDATE parts SET short_fetches = short_fetches + 1 WHERE number = $1
            RETURNING json_quote(short_fetches) AS row";
        self.select(COUNT, params![int(part)])
            .await?
            .pop()
            .ok_or_else(|| self.damaged())
    }

    /// Closes a part, and puts its requests that have no result back into the queue.
    pub(crate) async fn requeue(&self, part: u64) -> Result<(), Failure> {
        const REQUEUE: &str = "UPDATE requests SET part = NULL WHERE part = $1";
        const CLOSE: &str = "UPDATE parts SET is_open = 0 WHERE number = $1";
        self.write([(REQUEUE, params![int(part)]), (CLOSE, params![int(part)])])
            .await
    }

    /// Records how many requests the provider's queue takes at once, in the column `room`.
    pub(crate) async fn set_capacity(&self, requests: u64) -> Result<(), Failure> {
        self.write([("UPDATE batch SET room = $1", params![int(requests)])])
            .await
    }

    /// Returns the provider's ids of all parts, open or closed.
    pub(crate) async fn remote_ids(&self) -> Result<HashSet<String>, Failure> {
        const IDS: &str =
            "SELECT json_quote(remote_id) AS row FROM parts WHERE remote_id IS NOT NULL";
        Ok(self.select(IDS, params![]).await?.into_iter().collect())
    }

    /// Returns how long an unconfirmed part has been searched for. The first call stores the
    /// search's start time, in the column `sought_ms`.
    pub(crate) async fn millis_searched(&self, part: u64) -> Result<u64, Failure> {
        const SEEK: &str =
            "UPDATE parts SET sought_ms = coalesce(sought_ms, {now}) WHERE number = $1
            RETURNING json_quote(max({now} - sought_ms, 0)) AS row";
        self.select(SEEK, params![int(part)])
            .await?
            .pop()
            .ok_or_else(|| self.damaged())
    }

    /// Records the ids of the running batches that an unconfirmed part may be, in the column
    /// `suspects`.
    pub(crate) async fn set_candidates(&self, part: u64, ids: &[String]) -> Result<(), Failure> {
        self.write([(
            "UPDATE parts SET suspects = $2 WHERE number = $1",
            vec![int(part).into(), json(&ids)],
        )])
        .await
    }
}
