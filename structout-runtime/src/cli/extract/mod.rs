//! `structout extract`: one line of JSON for each input, in order.

mod inputs;
mod journal;
mod pages;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::StreamExt;
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::{Client, Error, ErrorKind, Outcome, Report};

use self::inputs::{BYTE_ORDER_MARK, Input};
use self::journal::{Journal, Journaled};
use self::pages::Pages;
use crate::asking::{self, Asking, Options};
use crate::files::vet_target;
use crate::output::{Exit, exit_code};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Take each line of this file, with "input" and an optional "id", as an input; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "files")]
    jsonl: Option<PathBuf>,
    /// Text files, each one input [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// What is printed for one input.
#[derive(Clone)]
struct Line {
    has_value: bool,
    json: String,
}

#[derive(Serialize)]
struct Place<'a> {
    path: &'a str,
    source: &'a str,
    chars: [usize; 2],
    bytes: [usize; 2],
}

impl Line {
    fn of_value(input: &Input, outcome: &Outcome<Value>) -> Self {
        // The model is not shown the mark, but an offset has to fit the file.
        let mark = input.text.as_ref().is_ok_and(|text| text.starts_with(BYTE_ORDER_MARK));
        let (chars, bytes) = if mark { (1, BYTE_ORDER_MARK.len()) } else { (0, 0) };
        let places = outcome.quotes.iter().map(|evidence| Place {
            path: &evidence.plain_path,
            source: &evidence.source,
            chars: [evidence.chars.start + chars, evidence.chars.end + chars],
            bytes: [evidence.bytes.start + bytes, evidence.bytes.end + bytes],
        });
        let evidence = serde_json::to_string(&places.collect::<Vec<_>>()).unwrap_or_default();
        let known = known(&outcome.report);
        let json = format!(r#"{{"id":{},"value":{},"evidence":{evidence}{known}}}"#, input.id, outcome.value);
        Self { has_value: true, json }
    }

    fn of_error(input: &Input, error: &Error) -> Self {
        let mut cause = json!({ "kind": error.kind(), "message": error.to_string() });
        if error.kind() == ErrorKind::NeedsReview
            && let Some(held) = error.rejected::<Value>()
        {
            cause["held"] = held;
        }
        Self::of_cause(input, &cause, &known(error.report()))
    }

    fn of_cause(input: &Input, cause: &Value, known: &str) -> Self {
        Self { has_value: false, json: format!(r#"{{"id":{},"error":{cause}{known}}}"#, input.id) }
    }
}

/// A line's last members, each after its comma: the confidence and the picked examples, where there are any.
fn known(report: &Report) -> String {
    let mut members = String::new();
    if let Some(confidence) = &report.confidence {
        let fields: Value = confidence.iter_plain().collect();
        members += &format!(r#","confidence":{fields},"confidence_from":{}"#, json!(confidence.method()));
    }
    if !report.examples.is_empty() {
        members += &format!(r#","examples":{}"#, json!(report.examples));
    }
    members
}

/// Prints each line as soon as those before it are there.
struct Printer {
    bar: ProgressBar,
    waiting: Vec<Option<Line>>,
    /// Of those that have been printed.
    have_values: Vec<bool>,
    done: usize,
    failed: usize,
}

impl Printer {
    fn add(&mut self, position: usize, line: Line) -> io::Result<()> {
        self.done += 1;
        self.failed += usize::from(!line.has_value);
        self.waiting[position] = Some(line);
        while let Some(line) = self.waiting.get_mut(self.have_values.len()).and_then(Option::take) {
            self.bar.suspend(|| writeln!(io::stdout(), "{}", line.json))?;
            self.have_values.push(line.has_value);
        }
        asking::advance(&self.bar, self.done, self.failed);
        Ok(())
    }
}

/// Such an error may say nothing about the input, so the journal is kept for another try.
fn is_outage(error: &Error) -> bool {
    use ErrorKind::{Auth, BadRequest, Quota, RateLimited, Timeout, Unavailable};
    matches!(error.kind(), Auth | BadRequest | Quota | RateLimited | Timeout | Unavailable)
}

pub async fn run(Arguments { options, jsonl, files }: Arguments) -> Exit {
    let bar = asking::progress_bar();
    let mut asking = options.open()?;
    if let Some(page) = &options.html {
        vet_target(page, files.iter().chain(&jsonl).chain(options.sources()))?;
    }
    let inputs = match &jsonl {
        Some(path) => inputs::from_lines(path)?,
        None => inputs::from_files(&files)?,
    };
    let pages = options.html.as_deref().map(|path| Pages::new(path, inputs.len())).transpose()?;
    asking.start(&bar, inputs.len()).await?;
    let is_long = inputs.len() > 1 || options.chunk_chars.is_some();
    let journal = if is_long { open_journal(&asking, files.iter().chain(&jsonl), &bar) } else { None };
    if let Some(journal) = &journal {
        asking.client = Client::from_model(Journaled(asking.client.model(), journal.clone()));
    }
    asking.count_requests(&bar);
    let mut printer =
        Printer { bar, waiting: vec![None; inputs.len()], have_values: Vec::new(), done: 0, failed: 0 };
    match extract_all(&asking, &inputs, pages.as_ref(), &mut printer).await {
        // A reader such as `head` has all that it wants.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {}
        finished => {
            let had_outage = finished?;
            if let Some(journal) = journal {
                journal.close(had_outage)?;
            }
            if let Some(pages) = pages {
                pages.finish(&inputs, &printer.have_values)?;
            }
        }
    }
    printer.bar.finish_and_clear();
    Ok(exit_code(printer.failed == 0))
}

fn open_journal<'a>(
    asking: &Asking,
    files: impl Iterator<Item = &'a PathBuf>,
    bar: &ProgressBar,
) -> Option<Arc<Journal>> {
    let folder = std::env::current_dir().unwrap_or_default();
    let files: Vec<_> = files.map(|file| folder.join(file).to_string_lossy().into_owned()).collect();
    match Journal::open(&(asking.setup(), files)) {
        Ok((journal, earlier)) => {
            if earlier > 0 {
                let path = journal.path.display();
                bar.suspend(|| eprintln!("going on from an unfinished run; to start anew, delete {path}"));
            }
            Some(Arc::new(journal))
        }
        Err(error) => {
            bar.suspend(|| eprintln!("warning: this run cannot be resumed: {error}"));
            None
        }
    }
}

/// Says whether any input met an outage.
async fn extract_all(
    asking: &Asking,
    inputs: &[Input],
    pages: Option<&Pages<'_>>,
    printer: &mut Printer,
) -> Result<bool, Box<dyn std::error::Error>> {
    let mut texts = Vec::new();
    for (position, input) in inputs.iter().enumerate() {
        match &input.text {
            Ok(text) => texts.push((position, text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text))),
            Err(why) => printer
                .add(position, Line::of_cause(input, &json!({ "kind": "unreadable", "message": why }), ""))?,
        }
    }
    let calls = texts.into_iter().map(|(position, text)| (position, asking.call(text)));
    let mut results = asking.batch().ordered(false).run_keyed(calls);
    let mut had_outage = false;
    while let Some((position, result)) = results.next().await {
        had_outage |= result.as_ref().is_err_and(is_outage);
        if let (Some(pages), Ok(outcome)) = (pages, &result) {
            pages.add(position, &outcome.quotes)?;
        }
        let line = match &result {
            Ok(outcome) => Line::of_value(&inputs[position], outcome),
            Err(error) => Line::of_error(&inputs[position], error),
        };
        printer.add(position, line)?;
    }
    Ok(had_outage)
}
