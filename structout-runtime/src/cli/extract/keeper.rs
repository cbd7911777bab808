//! Keeps the records of a run that has `--job`: gives each input its record, passes over those that have
//! an answer, and stores the new answers.

use std::error::Error;
use std::fs::File;

use rusqlite::Connection;
use structout_runtime::Threshold;

use super::Arguments;
use super::content::Input;
use super::queue::Queue;
use super::recheck::{schema_reasons, take_threshold_reasons, threshold_reasons};
use crate::call_builder::CallBuilder;
use crate::files::json_hash;
use crate::job::draft::Checker;
use crate::job::line::Line;
use crate::job::records::{self, Extraction, Record};
use crate::job::{Job, Status, replies};
use crate::output::escape_controls;

const LOCK: &str = "extract.lock";
const THRESHOLD: &str = "threshold";

pub(super) struct Keeper {
    job: Job,
    /// The hash of the options that shape an answer, and of those that decide whether it is held.
    options: String,
    checks: String,
    /// The threshold that is given, or else the job's last one, so that leaving it out lifts no hold.
    threshold: Option<Threshold>,
    is_threshold_given: bool,
    redoes: bool,
}

impl Keeper {
    pub(super) fn new(
        job: Job,
        builder: &CallBuilder,
        arguments: &Arguments,
    ) -> rusqlite::Result<Self> {
        let threshold = builder
            .threshold
            .clone()
            .or(job.setting(THRESHOLD)?.flatten());
        let documents = &arguments.options.documents;
        let reading = (
            &documents.language,
            documents.skip_unreadable,
            arguments.page_images,
        );
        Ok(Self {
            job,
            options: json_hash(&(
                builder.full_identity(),
                builder.threshold.is_some(),
                reading,
            )),
            checks: json_hash(&(&builder.form.schema, &threshold)),
            threshold,
            is_threshold_given: builder.threshold.is_some(),
            redoes: arguments.redo,
        })
    }

    /// Locks the job, gives each input its record, and each that has an answer its line.
    pub(super) fn start(
        &self,
        queue: &Queue,
        builder: &CallBuilder,
    ) -> Result<File, Box<dyn Error>> {
        let lock = self.job.lock(LOCK)?;
        self.job.set_form(&builder.form)?;
        self.job.set(THRESHOLD, &self.threshold)?;
        let replaced = self
            .job
            .transact(|database| register(&self.job, database))?;
        crate::output::warn(&replaced);
        self.skip_finished()?;

        let checker = Checker::new(&self.job.form()?)?;
        let mut position = 0;
        while let Some((next, hash)) = self.next_skipped(position)? {
            position = next;
            let mut record = self.job.record_of(&hash)?;
            if record.decision.is_none()
                && record.line.error.is_none()
                && record.checks.as_ref() != Some(&self.checks)
            {
                let text = self.job.input_of(record.id)?.input;
                let mut reasons = schema_reasons(&record.line, &text, &checker);
                if let Some(threshold) = self.threshold.as_ref().filter(|own| own.confidence > 0.0)
                {
                    reasons.extend(threshold_reasons(&record.line, threshold));
                    // A guarantee is for one model and one pool, so it lifts no hold on another's answer.
                    let is_own = record.options.as_ref() == Some(&self.options);
                    if reasons.is_empty() && threshold.guarantee.is_some() && !is_own {
                        reasons.clone_from(&record.later_reasons);
                    }
                }
                self.job
                    .set_later_reasons(&mut record, reasons, &self.checks)?;
            }
            queue.finish(&hash, &record.current_line(), record.status, false)?;
        }
        Ok(lock)
    }

    /// Takes the turn from each input that has an answer or a decision. The ranker's own answer is not
    /// kept under a new threshold, which may send its input to the model.
    pub(super) fn skip_finished(&self) -> rusqlite::Result<()> {
        let sql = "UPDATE queue SET turn = NULL WHERE EXISTS (SELECT 1 FROM records WHERE input = hash
            AND (decided IS NOT NULL OR extracted IN ('accepted', 'needs_review') AND NOT (?1 AND options != ?2)
                AND NOT (?3 AND checks != ?4 AND EXISTS (SELECT 1 FROM answers
                    WHERE record = records.id AND json_extract(line, '$.confidence_from') = 'ranker'))))";
        let values = (
            self.redoes,
            &self.options,
            self.is_threshold_given,
            &self.checks,
        );
        self.job.database().execute(sql, values).map(drop)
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
        mut line: Line,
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
        let later_reasons = (self.threshold.as_ref()).map_or_else(Vec::new, |threshold| {
            take_threshold_reasons(&mut line, threshold)
        });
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
                later_reasons,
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
/// file that has moved. Returns a warning if a record so loses its row.
fn register(job: &Job, database: &Connection) -> rusqlite::Result<Option<String>> {
    let sql = "SELECT count(*), count(decided), min(queue.shown)
        FROM queue JOIN names USING (name) JOIN records ON records.id = record
        WHERE status NOT IN ('pending', 'failed') AND input NOT IN (SELECT hash FROM queue)";
    let (changed, decided, example): (u32, u32, Option<String>) =
        database.query_row(sql, [], |row| row.try_into())?;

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
        if !job.folder.join(source).exists() {
            database.execute("DELETE FROM names WHERE id = ?1", [id])?;
        }
    }

    Ok(example.map(|name| {
        format!(
            "the content has changed under {changed} of the names, such as {name}, so new records replace theirs, \
             of which {decided} had a decision; to keep an earlier record too, extract its file under another name"
        )
    }))
}
