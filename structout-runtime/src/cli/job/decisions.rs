//! What people decide about records.

use rusqlite::Connection;
use serde_json::Value;

use super::{Job, Json, Status};

pub struct Decision {
    /// The confirmed value, which is null if the record was rejected.
    pub value: Value,
    pub reviewer: String,
    /// The time in Unix seconds.
    pub at: i64,
}

pub enum Action {
    /// `is_correction` is true if the value differs from the model's.
    Confirm {
        value: Value,
        is_correction: bool,
    },
    Reject,
    /// Takes back the decision in force, so that the one before it is in force again.
    Undo,
}

impl Job {
    /// Applies an action to a record. Returns false, and changes nothing, if the record has changed since
    /// the reviewer saw this `revision` of it.
    pub fn decide(
        &self,
        record: i64,
        revision: i64,
        action: Action,
        reviewer: &str,
    ) -> rusqlite::Result<bool> {
        self.transact(|database| {
            let sql = "UPDATE records SET revision = revision + 1 WHERE id = ?1 AND revision = ?2";
            if database.execute(sql, (record, revision))? == 0 {
                return Ok(false);
            }

            apply(database, record, action, reviewer)?;
            database.execute(
                "UPDATE records SET decided = (SELECT status FROM decisions_in_force WHERE record = ?1) WHERE id = ?1",
                [record],
            )?;
            Ok(true)
        })
    }
}

fn apply(
    database: &Connection,
    record: i64,
    action: Action,
    reviewer: &str,
) -> rusqlite::Result<usize> {
    let (status, value, is_correction) = match action {
        Action::Confirm {
            value,
            is_correction,
        } => (Status::Confirmed, value, is_correction),
        Action::Reject => (Status::Rejected, Value::Null, true),
        Action::Undo => {
            return database.execute(
                "UPDATE decisions SET undone_by = ?2, undone_at = unixepoch()
                 WHERE id = (SELECT id FROM decisions_in_force WHERE record = ?1)",
                (record, reviewer),
            );
        }
    };
    database.execute(
        "INSERT INTO decisions (record, status, value, is_correction, reviewer) VALUES (?1, ?2, ?3, ?4, ?5)",
        (record, status, Json(value), is_correction, reviewer),
    )
}
