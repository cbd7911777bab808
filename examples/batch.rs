//! Turns a JSON Lines file of messages into a JSON Lines file of tickets, and resumes where it
//! stopped.
//!
//! ```sh
//! cargo run --features local --example batch -- examples/cases/ticket.jsonl tickets.jsonl
//! ```
//!
//! Each input line is a string, or an object with a `message` (or `input` or `text`) and an
//! optional `id`. Results are written in input order, so the output is its own checkpoint and
//! neither file is held in memory.

mod common;

use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use common::Fallible;
use common::lines::{Line, Lines};
use common::ticket::{self, Ticket};
use futures_util::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use structout_runtime::{Batch, Error, ErrorKind, Outcome};

const CONCURRENCY: usize = 4;
/// The version of the output's format, which each of its lines states.
const VERSION: u32 = 1;

/// One line of the input.
struct Job {
    line: u64,
    id: Value,
    message: String,
}

/// One line of the output. It has either a ticket or an error.
#[derive(Serialize, Deserialize)]
struct ResultLine {
    version: u32,
    line: u64,
    id: Value,
    message: String,
    ticket: Option<Ticket>,
    error: Option<Rejection>,
}

/// The reason why a message gave no ticket.
#[derive(Serialize, Deserialize)]
struct Rejection {
    kind: ErrorKind,
    message: String,
}

/// The counts of the results in the output.
#[derive(Default)]
struct Tally {
    /// All results, including the failed ones.
    done: u64,
    failed: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}

async fn run() -> Fallible {
    let [input, output]: [String; 2] = common::arguments()?
        .try_into()
        .map_err(|_| "usage: batch MESSAGES.jsonl RESULTS.jsonl")?;

    // A first pass finds a bad line before any request is paid for.
    let total = read_jobs(&input)?.try_fold(0_u64, |count, job| job.map(|_| count + 1))?;
    if total == 0 {
        return Err(format!("{input} has no messages").into());
    }

    let client = common::client()?;
    let mut jobs = read_jobs(&input)?;
    let (mut file, mut tally) = resume(&output, &mut jobs)?;

    let style = ProgressStyle::with_template("{bar:40} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(total)
        .with_style(style)
        .with_position(tally.done);
    bar.reset_eta();

    // If the input turns unreadable now, the calls end there and the error is reported last.
    let unreadable = Arc::new(OnceLock::<String>::new());
    let first_error = Arc::clone(&unreadable);
    let calls = jobs.map_while(move |job| {
        let job = job.map_err(|problem| first_error.set(problem)).ok()?;
        let call = ticket::extract(&client, &job.message);
        Some((job, call))
    });

    let mut results = Batch::new().concurrency(CONCURRENCY).run_keyed(calls);
    while let Some((job, result)) = results.next().await {
        let result_line = ResultLine::new(job, result)?;
        let line = serde_json::to_string(&result_line)? + "\n";
        file.write_all(line.as_bytes())
            .map_err(|error| format!("cannot write {output}: {error}"))?;
        tally.add(&result_line);
        bar.inc(1);
    }
    bar.finish_and_clear();

    if let Some(problem) = unreadable.get() {
        return Err(problem.clone().into());
    }
    eprintln!("{} tickets are in {output}", tally.done - tally.failed);
    let failed = tally.failed;
    if failed > 0 {
        return Err(
            format!("{failed} of {total} messages gave no ticket; {output} says why").into(),
        );
    }
    Ok(())
}

/// Opens the input, and returns an iterator that reads one job at a time.
fn read_jobs(path: &str) -> Fallible<impl Iterator<Item = Result<Job, String>> + Send + use<>> {
    let unreadable = |error: std::io::Error| format!("cannot read {path}: {error}");
    if !std::fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err(format!("{path} is not a regular file, and it has to be read twice").into());
    }
    let file = File::open(path).map_err(unreadable)?;
    Ok(Lines::new(path, BufReader::new(file)).map(|line| Job::parse(&line?)))
}

/// Opens and locks the output, and skips those of `jobs` that it already answers.
fn resume(
    path: &str,
    jobs: &mut impl Iterator<Item = Result<Job, String>>,
) -> Fallible<(File, Tally)> {
    let opened = common::private_file_options().read(true).open(path);
    let mut file = opened.map_err(|error| format!("cannot open {path}: {error}"))?;
    file.try_lock()
        .map_err(|error| format!("cannot lock {path}; is another run writing it? ({error})"))?;

    let mut tally = Tally::default();
    let mut half_written = None;
    for line in Lines::new(path, BufReader::new(&file)) {
        let line = line?;
        if is_half_written(&line) {
            half_written = Some(line.offset);
            break;
        }

        let result_line = ResultLine::parse(&line)?;
        let job = jobs.next().transpose()?;
        if !job.is_some_and(|job| job.id == result_line.id && job.message == result_line.message) {
            let problem = line.problem("this result is for other input; name a new output file");
            return Err(problem.into());
        }
        tally.add(&result_line);
    }

    if let Some(offset) = half_written {
        eprintln!("the last line of {path} is unfinished, so its message is asked again");
        file.set_len(offset)?;
    }
    file.seek(SeekFrom::End(0))?;
    Ok((file, tally))
}

/// Returns true if `line` is the start of one of this program's results. Nothing else is ever cut
/// from the output.
fn is_half_written(line: &Line) -> bool {
    let opening = format!("{{\"version\":{VERSION},\"line\":").into_bytes();
    !line.bytes.ends_with(b"\n")
        && (line.bytes.starts_with(&opening) || opening.starts_with(&line.bytes))
}

impl Job {
    /// Parses one line of the input. Field names are matched whatever their case.
    fn parse(line: &Line) -> Result<Self, String> {
        let value: Value = serde_json::from_str(line.text()?).map_err(|error| {
            let cause = error.to_string().replace(" at line 1 column", " at column");
            line.problem(format!(
                "{cause}; each line must hold one whole JSON object or string"
            ))
        })?;

        let field = |name: &str| {
            let mut fields = value.as_object()?.iter();
            fields
                .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))
                .map(|(_, value)| value)
        };

        let message = ["message", "input", "text"]
            .into_iter()
            .find_map(field)
            .unwrap_or(&value);
        let Some(message) = message.as_str() else {
            return Err(line.problem("it needs a string under \"message\", \"input\" or \"text\""));
        };
        if message.trim().is_empty() {
            return Err(line.problem("the message is empty"));
        }

        let id = field("id").cloned().unwrap_or_default();
        // serde_json would round a fraction or an integer past 64 bits.
        if id.is_f64() {
            return Err(line.problem("this id is not a 64-bit integer; put it in quotes"));
        }

        Ok(Self {
            line: line.number,
            id,
            message: message.to_owned(),
        })
    }
}

impl ResultLine {
    /// Parses one line of the output, which has to be a whole result of this version.
    fn parse(line: &Line) -> Result<Self, String> {
        match serde_json::from_str::<Self>(line.text()?) {
            Ok(result_line) if result_line.version == VERSION && line.bytes.ends_with(b"\n") => {
                Ok(result_line)
            }
            _ => Err(line.problem("this is not a result of this program; name a new output file")),
        }
    }

    /// Makes the output line of a finished job. Fails if the provider or the set-up is at fault.
    /// Nothing is written then, so the next run tries the message again.
    fn new(job: Job, result: Result<Outcome<Ticket>, Error>) -> Result<Self, String> {
        let Job { line, id, message } = job;
        let (ticket, error) = match result {
            Ok(outcome) => (Some(outcome.value), None),
            Err(error) if would_fail_for_any_message(&error) => {
                return Err(format!(
                    "stopped at line {line}: {error}\nThe same command resumes there."
                ));
            }
            Err(error) => (
                None,
                Some(Rejection {
                    kind: error.kind(),
                    message: error.to_string(),
                }),
            ),
        };
        Ok(Self {
            version: VERSION,
            line,
            id,
            message,
            ticket,
            error,
        })
    }
}

/// Returns true if the provider or the set-up is at fault. A 404 means an unknown model or URL.
fn would_fail_for_any_message(error: &Error) -> bool {
    use ErrorKind::{Auth, Config, Quota, RateLimited, Unavailable};
    matches!(
        error.kind(),
        Auth | Config | Quota | RateLimited | Unavailable
    ) || error.status() == Some(404)
}

impl Tally {
    fn add(&mut self, result_line: &ResultLine) {
        self.done += 1;
        self.failed += u64::from(result_line.error.is_some());
    }
}
