//! Keeps the replies of inputs that are not finished, and what has been paid for the others.

use rusqlite::Connection;
use structout_runtime::model::Reply;

use super::{Job, Json};

/// How long a run without `--job` can be resumed.
const EXPIRY_SECONDS: i64 = 7 * 24 * 3600;

pub struct StoredReply {
    pub id: i64,
    /// The hash of the request that it answers.
    pub request: String,
    pub reply: Reply,
}

/// Deletes an input's replies, or only those with these `ids`. Their `cost` then counts toward the
/// spending cap until the run has ended.
pub fn discard(
    database: &Connection,
    input: &str,
    ids: Option<&[i64]>,
    cost: f64,
) -> rusqlite::Result<()> {
    database
        .prepare_cached("DELETE FROM replies WHERE input = ?1 AND (?2 IS NULL OR id IN (SELECT value FROM json_each(?2)))")?
        .execute((input, ids.map(Json)))?;
    if cost > 0.0 {
        database
            .prepare_cached("INSERT INTO spending (input, cost) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET cost = cost + ?2")?
            .execute((input, cost))?;
    }
    Ok(())
}

impl Job {
    /// Returns an input's replies, oldest first.
    pub fn replies(&self, input: &str) -> rusqlite::Result<Vec<StoredReply>> {
        let sql = "SELECT id, request, reply FROM replies WHERE input = ?1 ORDER BY id";
        let reply = |row: &rusqlite::Row| {
            let (id, request, Json(reply)) = row.try_into()?;
            Ok(StoredReply { id, request, reply })
        };
        self.database()
            .prepare_cached(sql)?
            .query_map([input], reply)?
            .collect()
    }

    /// Stores a reply, and returns its id.
    pub fn add_reply(&self, input: &str, request: &str, reply: &Reply) -> rusqlite::Result<i64> {
        let sql = "INSERT INTO replies (input, request, reply) VALUES (?1, ?2, ?3)";
        self.database()
            .prepare_cached(sql)?
            .insert((input, request, Json(reply)))
    }

    /// Forgets the unfinished runs that nobody has resumed in time.
    pub fn expire_replies(&self) -> rusqlite::Result<()> {
        self.transact(|database| {
            database.execute(
                "DELETE FROM replies WHERE at < unixepoch() - ?1",
                [EXPIRY_SECONDS],
            )?;
            database
                .execute(
                    "DELETE FROM spending WHERE at < unixepoch() - ?1",
                    [EXPIRY_SECONDS],
                )
                .map(drop)
        })
    }
}
