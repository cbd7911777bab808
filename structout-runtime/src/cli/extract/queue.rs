//! The inputs of one run and their lines, in a temporary table of the job's database. Memory so does
//! not grow with their number.

use std::error::Error;
use std::ffi::OsString;

use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};
use structout_runtime::eval::Case;

use crate::job::line::{Cause, Line};
use crate::job::{Job, Json, Status};

const TABLE: &str = "
    CREATE TEMP TABLE queue (
        position INTEGER PRIMARY KEY,
        -- The id as JSON, and how many earlier inputs have the same id and the same content.
        id TEXT NOT NULL, same_id INTEGER NOT NULL, same_content INTEGER NOT NULL,
        hash TEXT NOT NULL,
        name TEXT NOT NULL, shown TEXT NOT NULL, source TEXT,
        -- The order in which the inputs are sent. One that need not be sent has none.
        turn INTEGER
    );
    CREATE INDEX queue_id ON queue (id, same_id);
    CREATE INDEX queue_hash ON queue (hash, same_content);
    CREATE INDEX queue_name ON queue (name);
    CREATE INDEX queue_turn ON queue (turn);
    CREATE TEMP TABLE contents (position INTEGER PRIMARY KEY, origin TEXT NOT NULL, bytes BLOB NOT NULL);
    CREATE TEMP TABLE results (hash TEXT PRIMARY KEY, line TEXT NOT NULL, status TEXT NOT NULL, has_page INTEGER NOT NULL);";

#[derive(Clone)]
pub(super) struct Queue {
    pub(super) job: Job,
}

/// Where an input's content is to be had.
#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    pub(super) place: Place,
    /// The text of a line that has one, and any context and history.
    pub(super) case: Case,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Place {
    /// A file, which had this hash when it was found.
    File {
        path: OsString,
        hash: String,
    },
    /// The bytes that are in the queue, since a pipe can be read only once.
    Queue {
        name: String,
    },
    Line,
    Nowhere(Cause),
}

/// What an input is called in a job, which keeps one row for each name.
pub(super) enum Name {
    /// A file, by its path from the job.
    File(String),
    /// A line of the file with this path, by its id.
    Line(String),
    /// An input that only its content tells from others.
    Content,
}

pub(super) struct Entry {
    /// The id that the output line repeats. It is kept as JSON, so that a number keeps its digits.
    pub(super) id: String,
    pub(super) hash: String,
    pub(super) name: Name,
    /// The name that people are shown.
    pub(super) shown: String,
    pub(super) origin: Origin,
    pub(super) bytes: Vec<u8>,
}

/// An input whose turn has come.
pub(super) struct Waiting {
    pub(super) turn: i64,
    pub(super) position: i64,
    pub(super) id: String,
    pub(super) same_id: i64,
    pub(super) hash: String,
    pub(super) origin: Origin,
    pub(super) bytes: Vec<u8>,
}

/// The result of an input, for printing.
pub(super) struct Finished {
    pub(super) id: String,
    pub(super) line: Line,
    pub(super) status: Status,
    /// True if an earlier input has the same content.
    pub(super) is_copy: bool,
}

pub(super) fn add(database: &Connection, entry: Entry) -> rusqlite::Result<()> {
    let Entry {
        id,
        hash,
        name,
        shown,
        origin,
        bytes,
    } = entry;
    let (same_id, same_content): (i64, i64) = database
        .prepare_cached(
            "SELECT coalesce((SELECT max(same_id) + 1 FROM queue WHERE id = ?1), 0),
             coalesce((SELECT max(same_content) + 1 FROM queue WHERE hash = ?2), 0)",
        )?
        .query_row([&id, &hash], |row| row.try_into())?;
    let (name, source) = match name {
        Name::File(path) => (path.clone(), Some(path)),
        Name::Line(path) => (format!("line {same_id} {id} {path}"), Some(path)),
        Name::Content => (format!("content {same_content} {hash}"), None),
    };

    let position = database
        .prepare_cached("INSERT INTO queue (id, same_id, same_content, hash, name, shown, source) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)")?
        .insert((id, same_id, same_content, hash, name, shown, source))?;
    if same_content == 0 {
        (database.prepare_cached("INSERT INTO contents VALUES (?1, ?2, ?3)")?).execute((
            position,
            Json(origin),
            bytes,
        ))?;
    }
    Ok(())
}

impl Queue {
    pub(super) fn new(job: Job) -> rusqlite::Result<Self> {
        // A killed process then loses nothing, and a power cut at most the last replies.
        job.database()
            .execute_batch("PRAGMA synchronous = NORMAL")?;
        job.database().execute_batch(TABLE)?;
        Ok(Self { job })
    }

    /// Has `add_all` [`add`] the inputs. Of those with the same content, only the first gets a turn.
    pub(super) fn fill(
        &self,
        add_all: impl FnOnce(&Connection) -> Result<(), Box<dyn Error>>,
    ) -> Result<(), Box<dyn Error>> {
        let mut database = self.job.database();
        // This transaction touches only temporary tables, so it holds up no other process.
        let transaction = database.transaction()?;
        add_all(&transaction)?;
        transaction.execute(
            "UPDATE queue SET turn = position WHERE same_content = 0",
            [],
        )?;
        Ok(transaction.commit()?)
    }

    pub(super) fn len(&self) -> rusqlite::Result<usize> {
        let count: u32 =
            self.job
                .database()
                .query_row("SELECT count(*) FROM queue", [], |row| row.get(0))?;
        Ok(count as usize)
    }

    /// Returns the input whose turn follows this one, and which has no result yet.
    pub(super) fn next_after(&self, turn: i64) -> rusqlite::Result<Option<Waiting>> {
        let sql = "SELECT turn, position, id, same_id, hash, origin, bytes FROM queue JOIN contents USING (position)
            WHERE turn > ?1 AND hash NOT IN (SELECT hash FROM results) ORDER BY turn LIMIT 1";
        let waiting = |row: &rusqlite::Row| {
            let (turn, position, id, same_id, hash, Json(origin), bytes) = row.try_into()?;
            Ok(Waiting {
                turn,
                position,
                id,
                same_id,
                hash,
                origin,
                bytes,
            })
        };
        self.job
            .database()
            .prepare_cached(sql)?
            .query_row([turn], waiting)
            .optional()
    }

    /// Gives the inputs with this content their result.
    pub(super) fn finish(
        &self,
        hash: &str,
        line: &Line,
        status: Status,
        has_page: bool,
    ) -> rusqlite::Result<()> {
        let sql = "INSERT OR REPLACE INTO results VALUES (?1, ?2, ?3, ?4)";
        self.job
            .database()
            .prepare_cached(sql)?
            .execute((hash, Json(line), status, has_page))
            .map(drop)
    }

    /// Gives this line to each input that has none, and returns how many contents that is.
    pub(super) fn finish_rest(&self, line: &Line) -> rusqlite::Result<usize> {
        let sql = "INSERT OR IGNORE INTO results SELECT hash, ?1, ?2, FALSE FROM queue";
        self.job
            .database()
            .execute(sql, (Json(line), Status::Pending))
    }

    /// Returns the result of the input at a position, which counts from 1, if it has one.
    pub(super) fn finished(&self, position: usize) -> rusqlite::Result<Option<Finished>> {
        let sql = "SELECT id, line, status, same_content > 0 FROM queue JOIN results USING (hash) WHERE position = ?1";
        let finished = |row: &rusqlite::Row| {
            let (id, Json(line), status, is_copy) = row.try_into()?;
            Ok(Finished {
                id,
                line,
                status,
                is_copy,
            })
        };
        self.job
            .database()
            .prepare_cached(sql)?
            .query_row([position as i64], finished)
            .optional()
    }
}
