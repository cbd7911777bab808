//! Stores and reads a job's records.

use rusqlite::{Connection, OptionalExtension, Row};
use serde_json::Value;
use structout_runtime::eval::Case;

use super::decisions::Decision;
use super::line::{Line, Reason};
use super::pages::Page;
use super::{Job, Json, Status};

const FOLLOWS_DECISION: &str = "the file has changed since a person decided on it";

/// The columns that [`Record::of_row`] reads.
pub const RECORD_COLUMNS: &str =
    "records.id, records.input AS hash, records.status, extracted, revision, options, checks,
    line, later_reasons, decision.value, decision.reviewer, decision.at";
/// The joins that those columns need, after `records`.
pub const RECORD_JOINS: &str = "LEFT JOIN answers ON answers.record = records.id
    LEFT JOIN decisions_in_force AS decision ON decision.record = records.id";

pub struct Record {
    pub id: i64,
    /// The hash of the input's content.
    pub hash: String,
    pub status: Status,
    pub revision: i64,
    /// The hash of the options that it was extracted with.
    pub options: Option<String>,
    /// The hash of the checks that it has last been through.
    pub checks: Option<String>,
    /// The line as `extract` has made it.
    pub line: Line,
    /// The reasons for which the threshold, or checks that were added later, hold it.
    pub later_reasons: Vec<Reason>,
    pub decision: Option<Decision>,
}

/// What `extract` has made of an input.
pub struct Extraction<'a> {
    pub hash: &'a str,
    pub status: Status,
    /// The queue starts with the records for which this is lowest.
    pub certainty: f64,
    pub line: Line,
    /// The reasons for which it is held that later checks may lift.
    pub later_reasons: Vec<Reason>,
    pub input: &'a Case,
    pub pages: &'a [Page],
    /// The hashes of the options and of the checks.
    pub options: &'a str,
    pub checks: &'a str,
}

impl Record {
    pub fn of_row(row: &Row) -> rusqlite::Result<Self> {
        let decision = match row.get::<_, Option<Json<Value>>>("value")? {
            Some(Json(value)) => Some(Decision {
                value,
                reviewer: row.get("reviewer")?,
                at: row.get("at")?,
            }),
            None => None,
        };
        let pending = || Line::without_run("pending", "it has no answer yet; run `extract` again");
        Ok(Self {
            id: row.get("id")?,
            hash: row.get("hash")?,
            status: row.get("status")?,
            revision: row.get("revision")?,
            options: row.get("options")?,
            checks: row.get("checks")?,
            line: row
                .get::<_, Option<Json<_>>>("line")?
                .map_or_else(pending, |line| line.0),
            later_reasons: row
                .get::<_, Option<Json<_>>>("later_reasons")?
                .map(|reasons| reasons.0)
                .unwrap_or_default(),
            decision,
        })
    }

    /// Returns the line that the checks leave, whatever a person has decided.
    pub fn checked_line(&self) -> Line {
        let mut line = self.line.clone();
        line.hold(self.later_reasons.clone());
        line
    }

    /// Returns the line with any decision in it.
    pub fn current_line(&self) -> Line {
        match (&self.decision, self.status) {
            (Some(decision), Status::Confirmed) => Line {
                value: Some(decision.value.clone()),
                ..Line::default()
            },
            (Some(decision), _) => Line::without_run(
                "rejected",
                &format!("{} has rejected it", decision.reviewer),
            ),
            (None, _) => self.checked_line(),
        }
    }
}

fn first_reason(line: &Line) -> Option<String> {
    line.reasons().first().map(Reason::to_string)
}

/// Stores an extraction in its input's record. A decision on that record stays in force.
pub fn save(database: &Connection, mut extraction: Extraction) -> rusqlite::Result<()> {
    let (id, follows_decision): (i64, bool) = database
        .prepare_cached("SELECT id, follows_decision FROM records WHERE input = ?1")?
        .query_row([extraction.hash], |row| row.try_into())?;
    if follows_decision && extraction.line.error.is_none() {
        extraction
            .line
            .hold(vec![Reason::of_whole(FOLLOWS_DECISION)]);
        extraction.status = Status::NeedsReview;
    }

    let Extraction {
        status,
        certainty,
        line,
        later_reasons,
        input,
        pages,
        options,
        checks,
        ..
    } = extraction;
    let reason = first_reason(&line).or(later_reasons.first().map(Reason::to_string));
    database
        .prepare_cached("UPDATE records SET extracted = ?2, reason = ?3, certainty = ?4, options = ?5, checks = ?6,
             revision = revision + 1 WHERE id = ?1")?
        .execute((id, status, reason, certainty, options, checks))?;
    database
        .prepare_cached("INSERT OR REPLACE INTO answers VALUES (?1, ?2, ?3, ?4)")?
        .execute((id, Json(line), Json(later_reasons), Json(input)))?;
    super::pages::save(database, id, pages)
}

impl Job {
    pub fn record(&self, id: i64) -> rusqlite::Result<Option<Record>> {
        let sql =
            format!("SELECT {RECORD_COLUMNS} FROM records {RECORD_JOINS} WHERE records.id = ?1");
        self.database()
            .prepare_cached(&sql)?
            .query_row([id], Record::of_row)
            .optional()
    }

    pub fn record_of(&self, hash: &str) -> rusqlite::Result<Record> {
        let sql =
            format!("SELECT {RECORD_COLUMNS} FROM records {RECORD_JOINS} WHERE records.input = ?1");
        self.database()
            .prepare_cached(&sql)?
            .query_row([hash], Record::of_row)
    }

    /// Returns the text that a record's model was given, with any context and history.
    pub fn input_of(&self, record: i64) -> rusqlite::Result<Case> {
        let input = (self
            .database()
            .prepare_cached("SELECT input FROM answers WHERE record = ?1")?)
        .query_row([record], |row| row.get(0));
        Ok(input.optional()?.map(|Json(case)| case).unwrap_or_default())
    }

    /// Stores what new `checks` have found in a record whose answer was accepted.
    pub fn set_later_reasons(
        &self,
        record: &mut Record,
        reasons: Vec<Reason>,
        checks: &str,
    ) -> rusqlite::Result<()> {
        let is_changed = record.later_reasons != reasons;
        let status = if reasons.is_empty() {
            Status::Accepted
        } else {
            Status::NeedsReview
        };
        record.later_reasons = reasons;
        record.status = status;
        self.transact(|database| {
            database.execute(
                "UPDATE records SET extracted = ?2, reason = ?3, checks = ?4, revision = revision + ?5 WHERE id = ?1",
                (record.id, status, first_reason(&record.checked_line()), checks, is_changed),
            )?;
            let sql = "UPDATE answers SET later_reasons = ?2 WHERE record = ?1";
            database.execute(sql, (record.id, Json(&record.later_reasons))).map(drop)
        })
    }
}
