//! The review queue, its counts, and the random sample of accepted records.
//!
//! A record that no name leads to, since its file has changed, is in none of them.

use std::collections::BTreeMap;

use rusqlite::named_params;
use serde::{Deserialize, Serialize};
use structout_runtime::eval::wilson_interval;

use super::{Job, Status};

const SAMPLE_RATE: &str = "sample_rate";
const IS_NAMED: &str = "EXISTS (SELECT 1 FROM names WHERE names.record = records.id)";
/// Each record has a fixed random number, so records that come later join the sample at the same rate, and
/// it stays uniform.
const IS_IN_SAMPLE: &str = "extracted = 'accepted'
    AND draw <= (SELECT CAST(value AS REAL) FROM settings WHERE name = 'sample_rate')";

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    All,
    Sample,
    #[serde(untagged)]
    Status(Status),
}

#[derive(Serialize)]
pub struct Entry {
    id: i64,
    name: String,
    status: Status,
    reason: Option<String>,
}

#[derive(Serialize)]
pub struct Progress {
    pub counts: BTreeMap<Status, u32>,
    /// How many records were held, whether or not a person has decided on them since.
    held: u32,
    sample: Sample,
}

#[derive(Serialize)]
struct Sample {
    drawn: u32,
    checked: u32,
    wrong: u32,
    /// The 95% confidence interval of the share of accepted records that are wrong.
    interval: Option<(f64, f64)>,
}

/// The records that can count toward a guarantee, as conditions in SQL.
pub struct RandomSample {
    /// Holds for the sample's records, in the order of their random numbers, up to the first that has no
    /// decision. A reviewer may have passed over that one for a reason.
    pub drawn: String,
    /// Holds for every record, if all have a decision.
    pub census: String,
    /// How many of the sample's records have no decision.
    pub missing: u32,
}

impl Job {
    /// Returns the first `count` records that pass a filter and have the `search` text in a name or their
    /// reason. The most doubtful come first.
    pub fn entries(
        &self,
        filter: Filter,
        search: &str,
        count: u32,
    ) -> rusqlite::Result<Vec<Entry>> {
        let (condition, order) = match filter {
            Filter::All => ("TRUE".to_owned(), "id"),
            Filter::Sample => (IS_IN_SAMPLE.to_owned(), "decided IS NOT NULL, draw"),
            Filter::Status(status) => (format!("status = '{}'", status.as_str()), "certainty, id"),
        };
        let sql = format!(
            "SELECT id, (SELECT shown FROM names WHERE record = records.id ORDER BY names.id), status, reason
             FROM records WHERE {condition} AND EXISTS (SELECT 1 FROM names WHERE record = records.id
                 AND instr(lower(shown || ' ' || coalesce(reason, '')), lower(:search)))
             ORDER BY {order} LIMIT :count"
        );
        let entry = |row: &rusqlite::Row| {
            let (id, name, status, reason) = row.try_into()?;
            Ok(Entry {
                id,
                name,
                status,
                reason,
            })
        };
        let parameters = named_params! { ":search": search, ":count": count };
        self.database()
            .prepare_cached(&sql)?
            .query_map(parameters, entry)?
            .collect()
    }

    pub fn names_of(&self, record: i64) -> rusqlite::Result<Vec<String>> {
        let sql = "SELECT shown FROM names WHERE record = ?1 ORDER BY id LIMIT 10";
        self.database()
            .prepare_cached(sql)?
            .query_map([record], |row| row.get(0))?
            .collect()
    }

    pub fn progress(&self) -> rusqlite::Result<Progress> {
        let database = self.database();
        let sql = format!(
            "SELECT status, count(*), sum(extracted = 'needs_review') FROM records WHERE {IS_NAMED} GROUP BY status"
        );
        let groups: Vec<(Status, u32, u32)> = database
            .prepare(&sql)?
            .query_map([], |row| row.try_into())?
            .collect::<Result<_, _>>()?;

        let sql = format!(
            "SELECT count(*), count(decided), count(*) FILTER (WHERE
                 (SELECT is_correction FROM decisions_in_force WHERE record = records.id))
             FROM records WHERE {IS_IN_SAMPLE} AND {IS_NAMED}"
        );
        let (drawn, checked, wrong): (u32, u32, u32) =
            database.query_row(&sql, [], |row| row.try_into())?;
        let interval = (checked > 0)
            .then(|| wilson_interval(f64::from(wrong) / f64::from(checked), checked.into()));
        Ok(Progress {
            counts: groups
                .iter()
                .map(|(status, count, _)| (*status, *count))
                .collect(),
            held: groups.iter().map(|(.., held)| held).sum(),
            sample: Sample {
                drawn,
                checked,
                wrong,
                interval,
            },
        })
    }

    /// Returns which records are a random sample of all inputs, held or accepted.
    pub fn random_sample(&self) -> rusqlite::Result<RandomSample> {
        let rate = self.setting(SAMPLE_RATE)?.unwrap_or(0.0_f64);
        let answered = format!("extracted IN ('accepted', 'needs_review') AND {IS_NAMED}");
        let sql = format!(
            "SELECT min(draw), count(*) FILTER (WHERE draw <= ?1) FROM records WHERE {answered} AND decided IS NULL"
        );
        let (first_undecided, missing): (Option<f64>, u32) =
            (self.database()).query_row(&sql, [rate], |row| row.try_into())?;

        let limit = rate.min(first_undecided.unwrap_or(1.0));
        Ok(RandomSample {
            drawn: format!("{answered} AND draw <= {limit:?}"),
            census: format!("{answered} AND {}", first_undecided.is_none()),
            missing,
        })
    }

    /// Adds `count` accepted records to the sample, or as many as are left.
    pub fn draw_sample(&self, count: u32) -> rusqlite::Result<()> {
        let rate = self.setting(SAMPLE_RATE)?.unwrap_or(0.0_f64);
        let sql = format!(
            "SELECT max(draw) FROM (SELECT draw FROM records
             WHERE extracted = 'accepted' AND draw > ?1 AND {IS_NAMED} ORDER BY draw LIMIT ?2)"
        );
        let last: Option<f64> = self
            .database()
            .query_row(&sql, (rate, count), |row| row.get(0))?;
        // The margin keeps the last record in, however SQLite rounds the rate when it reads it.
        self.set(SAMPLE_RATE, last.map_or(rate, |last| last + 1e-12))
    }
}
