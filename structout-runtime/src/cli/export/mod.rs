//! `structout export`: a job's records as a table, or the confirmed ones as cases.

mod cases;
mod csv_files;
mod tables;
mod workbook;

use std::error::Error;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use self::tables::Tables;
use crate::files::{in_file, resolve, validate_output_path};
use crate::job::fields::Field;
use crate::job::records::{RECORD_COLUMNS, RECORD_JOINS, Record};
use crate::job::{Job, Status};
use crate::output::{Exit, show};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true).multiple(true))]
pub struct Arguments {
    /// The folder that `extract --job` has made
    job: PathBuf,
    /// Write a row for each input to this .csv, .xlsx or .jsonl file
    #[arg(long, value_name = "FILE", group = "target")]
    out: Option<PathBuf>,
    /// Write what people have confirmed to this .jsonl file, for --examples and `eval`
    #[arg(long, value_name = "FILE", group = "target")]
    cases: Option<PathBuf>,
}

/// One input, as a table has it.
struct Row {
    /// The input's name, which no other row has.
    file: String,
    record: Record,
}

/// A file that takes the place of its target only once it is whole. Only its owner can read it.
struct Staged {
    file: BufWriter<NamedTempFile>,
    target: PathBuf,
}

impl Staged {
    fn new(target: &Path) -> Result<Self, String> {
        let file = NamedTempFile::new_in(resolve(target).with_file_name(""))
            .map_err(|error| in_file(target, error))?;
        Ok(Self {
            file: BufWriter::new(file),
            target: target.to_owned(),
        })
    }

    fn write_line(&mut self, line: &impl serde::Serialize) -> Result<(), Box<dyn Error>> {
        serde_json::to_writer(&mut self.file, line)?;
        Ok(writeln!(self.file)?)
    }

    fn commit(self) -> Result<PathBuf, String> {
        let file = self
            .file
            .into_inner()
            .map_err(|error| in_file(&self.target, error.error()))?;
        file.persist(resolve(&self.target))
            .map_err(|error| in_file(&self.target, error.error))?;
        Ok(self.target)
    }
}

impl Row {
    /// Returns the value, or what there is of it. A rejected record has none, so that no sum includes it.
    fn value(&self) -> Value {
        self.record
            .current_line()
            .any_value()
            .cloned()
            .unwrap_or_default()
    }
}

/// Calls `write` with the row of each input, in the order in which they came into the job.
fn for_each_row(
    job: &Job,
    mut write: impl FnMut(Row) -> Result<(), Box<dyn Error>>,
) -> Result<(), Box<dyn Error>> {
    let sql = format!(
        "SELECT {RECORD_COLUMNS}, shown, rank
         FROM (SELECT *, row_number() OVER (PARTITION BY shown ORDER BY id) AS rank FROM names ORDER BY id) AS names
         CROSS JOIN records ON records.id = names.record {RECORD_JOINS} ORDER BY names.id"
    );
    let database = job.database();
    let mut statement = database.prepare(&sql)?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let shown: String = row.get("shown")?;
        let file = match row.get::<_, i64>("rank")? {
            1 => shown,
            rank => format!("{shown} ({rank})"),
        };
        write(Row {
            file,
            record: Record::of_row(row)?,
        })?;
    }
    Ok(())
}

fn write_jsonl(job: &Job, path: &Path) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let mut out = Staged::new(path)?;
    for_each_row(job, |row| {
        let mut line = json!({ "file": row.file, "status": row.record.status.in_table(), "value": row.value() });
        match &row.record.decision {
            Some(decision) => {
                line["decided_by"] = json!(decision.reviewer);
                line["decided_at"] = json!(jiff::Timestamp::from_second(decision.at)?);
            }
            None if row.record.status != Status::Accepted => {
                line["reasons"] = json!(row.record.checked_line().reasons())
            }
            None => {}
        }
        out.write_line(&line)
    })?;
    Ok(vec![out.commit()?])
}

fn write_table(job: &Job, path: &Path) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let root = Field::of(&job.form()?.output()?);
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    match extension.to_str() {
        Some("csv") => csv_files::write(job, &Tables::of(&root), path),
        Some("xlsx") => workbook::write(job, &Tables::of(&root), path),
        Some("jsonl") => write_jsonl(job, path),
        _ => Err(in_file(path, "the name has to end in .csv, .xlsx or .jsonl").into()),
    }
}

/// Fails if the job has read its inputs from a file, or needs that file itself.
fn validate_target(job: &Job, target: &Path) -> Result<(), Box<dyn Error>> {
    let resolved = resolve(target);
    let sql = "SELECT EXISTS (SELECT 1 FROM names WHERE source = ?1)";
    let is_input: bool = job
        .database()
        .query_row(sql, [job.name_of(&resolved)], |row| row.get(0))?;
    let in_use = [job.folder.join("job.db")]
        .into_iter()
        .chain(is_input.then_some(resolved));
    Ok(validate_output_path(target, in_use)?)
}

pub fn run(Arguments { job, out, cases }: Arguments, json: bool) -> Exit {
    let job = Job::open(&job)?;
    for target in out.iter().chain(&cases) {
        validate_target(&job, target)?;
    }
    if let Some(cases) = &cases {
        validate_output_path(cases, &out)?;
    }

    let mut files = out
        .as_ref()
        .map_or(Ok(Vec::new()), |path| write_table(&job, path))?;
    let case_count = cases
        .as_ref()
        .map(|path| cases::write(&job, path))
        .transpose()?;
    files.extend(cases);
    job.add_exports(&files)?;

    let counts = job.progress()?.counts;
    let mut lines: Vec<_> = files
        .iter()
        .map(|file| format!("wrote {}", file.display()))
        .collect();
    lines.extend(case_count.map(|count| format!("cases: {count}")));
    lines.extend(
        counts
            .iter()
            .map(|(status, count)| format!("{}: {count}", status.as_str())),
    );
    let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    show(
        json,
        &json!({ "files": files, "cases": case_count, "records": counts }),
        lines,
    )
}
