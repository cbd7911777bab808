//! Keeps the records of a run that has `--job`: gives each input its record, passes over those that have
//! an answer, and stores the new answers.

use std::error::Error;
use std::fs::File;
use std::path::Path;

use rusqlite::Connection;
use structout_core::path::is_within;
use structout_runtime::Threshold;

use super::Arguments;
use super::content::Input;
use super::queue::Queue;
use crate::call_builder::CallBuilder;
use crate::files::json_hash;
use crate::job::draft::{Checked, Checker};
use crate::job::line::{Line, Reason};
use crate::job::records::{self, Extraction, Record};
use crate::job::{Job, Status, replies};
use crate::output::escape_controls;

const LOCK: &str = "extract.lock";

pub(super) struct Keeper {
    job: Job,
    /// The hash of the options that shape an answer, and of those that decide whether it is held.
    options: String,
    checks: String,
    redoes: bool,
}

impl Keeper {
    pub(super) fn new(job: Job, builder: &CallBuilder, arguments: &Arguments) -> Self {
        let documents = &arguments.options.documents;
        let reading = (
            &documents.language,
            documents.skip_unreadable,
            arguments.page_images,
        );
        Self {
            job,
            options: json_hash(&(
                builder.identity_and_address(),
                builder.threshold.is_some(),
                reading,
            )),
            checks: json_hash(&(&builder.form.schema, &builder.threshold)),
            redoes: arguments.redo,
        }
    }

    /// Locks the job, gives each input its record, and each that has an answer its line.
    pub(super) fn start(
        &self,
        queue: &Queue,
        builder: &CallBuilder,
    ) -> Result<File, Box<dyn Error>> {
        let lock = self.job.lock(LOCK)?;
        self.job.set_form(&builder.form)?;
        self.job.transact(register)?;
        self.skip_finished()?;

        let checker = Checker::new(&builder.form)?;
        let mut position = 0;
        while let Some((next, hash)) = self.next_skipped(position)? {
            position = next;
            let mut record = self.job.record_of(&hash)?;
            if record.decision.is_none()
                && record.line.error.is_none()
                && record.checks.as_ref() != Some(&self.checks)
            {
                let reasons = recheck(&record.line, &checker, builder.threshold.as_ref());
                self.job
                    .set_later_reasons(&mut record, reasons, &self.checks)?;
            }
            queue.finish(&hash, &record.current_line(), record.status, false)?;
        }
        Ok(lock)
    }

    /// Takes the turn from each input that has an answer or a decision.
    pub(super) fn skip_finished(&self) -> rusqlite::Result<()> {
        let sql = "UPDATE queue SET turn = NULL WHERE EXISTS (SELECT 1 FROM records WHERE input = hash
            AND (decided IS NOT NULL OR extracted IN ('accepted', 'needs_review') AND NOT (?1 AND options != ?2)))";
        self.job
            .database()
            .execute(sql, (self.redoes, &self.options))
            .map(drop)
    }

    fn next_skipped(&self, position: i64) -> rusqlite::Result<Option<(i64, String)>> {
        let sql = "SELECT position, hash FROM queue NOT INDEXED
            WHERE position > ?1 AND turn IS NULL AND same_content = 0 ORDER BY position LIMIT 1";
        rusqlite::OptionalExtension::optional(
            self.job
                .database()
                .prepare_cached(sql)?
                .query_row([position], |row| row.try_into()),
        )
    }

    /// Stores an input's result, and returns its record as it is now. The replies that have led to an
    /// answer go in the same step.
    pub(super) fn save(
        &self,
        input: &Input,
        line: Line,
        status: Status,
        certainty: f64,
    ) -> Result<Record, Box<dyn Error>> {
        let mut record = self.job.record_of(&input.hash)?;
        // A failure to redo an input leaves the answer that it had.
        if status == Status::Failed
            && matches!(record.status, Status::Accepted | Status::NeedsReview)
        {
            (record.line, record.status) = (line, status);
            return Ok(record);
        }

        let pages = match &input.document {
            Ok(Some(document)) => self.job.keep_pages(document)?,
            _ => Vec::new(),
        };
        self.job.transact(|database| {
            if status != Status::Failed {
                replies::discard(database, &input.hash, None, line.cost.unwrap_or(0.0))?;
            }
            let Self {
                options, checks, ..
            } = self;
            let extraction = Extraction {
                hash: &input.hash,
                status,
                certainty,
                line,
                input: &input.case,
                pages: &pages,
                options,
                checks,
            };
            records::save(database, extraction)
        })?;
        Ok(self.job.record_of(&input.hash)?)
    }

    /// Prints how many records the job has of each status, and what to do next.
    pub(super) fn summarise(&self) -> Result<(), Box<dyn Error>> {
        let sql = "SELECT count(*) FROM records WHERE status IN ('accepted', 'needs_review') AND options != ?1
            AND input IN (SELECT hash FROM queue)";
        let older: u32 = self
            .job
            .database()
            .query_row(sql, [&self.options], |row| row.get(0))?;
        if older > 0 {
            eprintln!(
                "{older} of the inputs were extracted with other options before; --redo asks about them again"
            );
        }

        let counts = self.job.progress()?.counts;
        let parts: Vec<_> = counts
            .iter()
            .map(|(status, count)| format!("{count} {}", status.as_str()))
            .collect();
        eprintln!("the job has {}", parts.join(", "));
        if counts.contains_key(&Status::NeedsReview) {
            eprintln!(
                "check them with: structout review {}",
                escape_controls(&self.job.folder.to_string_lossy())
            );
        }
        Ok(())
    }
}

/// Makes each name in the queue lead to the record of its content, and forgets the earlier name of a
/// file that has moved.
fn register(database: &Connection) -> rusqlite::Result<()> {
    database.execute_batch(
        "INSERT OR IGNORE INTO records (input) SELECT hash FROM queue ORDER BY position;

         UPDATE records SET follows_decision = TRUE WHERE extracted = 'pending' AND input IN (
             SELECT hash FROM queue JOIN names USING (name) JOIN records AS old ON old.id = names.record
             WHERE old.input != hash AND (old.decided IS NOT NULL OR old.follows_decision AND old.status != 'accepted'));

         INSERT INTO names (name, shown, source, record)
             SELECT name, shown, source, records.id FROM queue JOIN records ON input = hash WHERE TRUE ORDER BY position
             ON CONFLICT (name) DO UPDATE SET shown = excluded.shown, record = excluded.record;",
    )?;

    let sql = "SELECT names.id, source FROM names JOIN records ON records.id = record
        WHERE source IS NOT NULL AND input IN (SELECT hash FROM queue) AND name NOT IN (SELECT name FROM queue)";
    for other in database
        .prepare(sql)?
        .query_map([], |row| <(i64, String)>::try_from(row))?
    {
        let (id, source) = other?;
        if !Path::new(&source).exists() {
            database.execute("DELETE FROM names WHERE id = ?1", [id])?;
        }
    }
    Ok(())
}

/// Returns why the schema and the threshold that are given now would hold an accepted `line`.
fn recheck(line: &Line, checker: &Checker, threshold: Option<&Threshold>) -> Vec<Reason> {
    let mut checked = Checked::default();
    checker.check_value(line.value.as_ref().unwrap_or_default(), &mut checked);
    let mut reasons = [checked.errors, checked.broken_rules].concat();

    match (threshold, &line.confidence) {
        (None, _) => {}
        (Some(_), None) => reasons.push(Reason::of_whole(
            "its confidence was not measured; --redo does that",
        )),
        (Some(threshold), Some(confidences)) => {
            let is_covered = |path: &str| {
                // A threshold names the fields of a list's items without an index.
                let field: String = path
                    .split('[')
                    .map(|piece| piece.split_once(']').map_or(piece, |(_, rest)| rest))
                    .collect();
                let overlaps = |own: &String| is_within(&field, own) || is_within(own, &field);
                threshold.fields.is_empty() || threshold.fields.iter().any(overlaps)
            };
            let low = confidences
                .iter()
                .filter(|(path, own)| **own < threshold.confidence && is_covered(path));
            reasons.extend(low.map(|(path, own)| Reason {
                path: path.clone(),
                message: format!(
                    "has a confidence of {own:.3}, and the threshold is {:.3}",
                    threshold.confidence
                ),
            }));
        }
    }
    reasons
}
