//! `structout extract`: one line of JSON for each input, in order.

mod inputs;
mod journal;
mod pages;

use std::io::{self, Write};
use std::path::PathBuf;

use futures_util::StreamExt;
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::{Error, ErrorKind, Outcome};

use self::inputs::{BYTE_ORDER_MARK, Input};
use self::journal::{Journal, hash};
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
        let json = format!(r#"{{"id":{},"value":{},"evidence":{evidence}}}"#, input.id, outcome.value);
        Self { has_value: true, json }
    }

    fn of_error(input: &Input, kind: impl Serialize, message: &str) -> Self {
        let error = json!({ "kind": kind, "message": message });
        Self { has_value: false, json: format!(r#"{{"id":{},"error":{error}}}"#, input.id) }
    }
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

/// Such an error may say nothing about the input, so another run sends it again.
fn is_outage(error: &Error) -> bool {
    use ErrorKind::{Auth, BadRequest, Quota, RateLimited, Timeout, Unavailable};
    matches!(error.kind(), Auth | BadRequest | Quota | RateLimited | Timeout | Unavailable)
}

pub async fn run(Arguments { options, jsonl, files }: Arguments) -> Exit {
    let bar = asking::progress_bar();
    let asking = options.open(&bar)?;
    if let Some(page) = &options.html {
        vet_target(page, files.iter().chain(&jsonl).chain(options.source()))?;
    }
    let inputs = match &jsonl {
        Some(path) => inputs::from_lines(path)?,
        None => inputs::from_files(&files)?,
    };
    let pages = options.html.as_deref().map(|path| Pages::new(path, inputs.len())).transpose()?;
    asking.start(&bar, inputs.len()).await?;
    let mut journal = None;
    if inputs.len() > 1 {
        let folder = std::env::current_dir().ok();
        let paths = folder.iter().chain(&jsonl).chain(&files).chain(&options.html);
        match Journal::open(&(asking.setup(), paths.map(|path| path.to_string_lossy()).collect::<Vec<_>>())) {
            Ok(opened) => journal = Some(opened),
            Err(error) => eprintln!("warning: this run cannot be resumed: {error}"),
        }
    }
    let mut printer =
        Printer { bar, waiting: vec![None; inputs.len()], have_values: Vec::new(), done: 0, failed: 0 };
    match extract_all(&asking, &inputs, pages.as_ref(), journal, &mut printer).await {
        // A reader such as `head` has all that it wants.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {}
        finished => {
            finished?;
            pages.map(|pages| pages.finish(&inputs, &printer.have_values)).transpose()?;
        }
    }
    printer.bar.finish_and_clear();
    Ok(exit_code(printer.failed == 0))
}

async fn extract_all(
    asking: &Asking,
    inputs: &[Input],
    pages: Option<&Pages<'_>>,
    mut journal: Option<Journal>,
    printer: &mut Printer,
) -> Result<(), Box<dyn std::error::Error>> {
    let mut pending = Vec::new();
    let mut kept = 0;
    for (position, input) in inputs.iter().enumerate() {
        // A page is named by its position, so with pages an input that has moved is another.
        let key = hash(&(&input.id, &input.text, pages.map(|_| position)));
        match (&input.text, journal.as_ref().and_then(|journal| journal.get(&key))) {
            (Err(why), _) => printer.add(position, Line::of_error(input, "unreadable", why))?,
            (_, Some(line)) => {
                kept += 1;
                printer.add(position, line.clone())?;
            }
            (Ok(text), None) => {
                pending.push(((position, key), text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)))
            }
        }
    }
    if let Some(journal) = journal.as_ref().filter(|_| kept > 0) {
        let note = format!(
            "an unfinished run had done {kept} of the inputs; to start anew, delete {}",
            journal.path.display()
        );
        printer.bar.suspend(|| eprintln!("{note}"));
    }

    let calls = pending.into_iter().map(|(key, text)| (key, asking.call(text)));
    let mut results = asking.batch().ordered(false).run_keyed(calls);
    let mut had_outage = false;
    while let Some(((position, key), result)) = results.next().await {
        let line = match &result {
            Ok(outcome) => {
                pages.map(|pages| pages.add(position, &outcome.quotes)).transpose()?;
                Line::of_value(&inputs[position], outcome)
            }
            Err(error) => Line::of_error(&inputs[position], error.kind(), &error.to_string()),
        };
        if result.as_ref().is_err_and(is_outage) {
            had_outage = true;
        } else if let Some(journal) = &mut journal {
            journal.keep(&key, &line)?;
        }
        printer.add(position, line)?;
    }
    journal.map(|journal| journal.close(had_outage)).transpose()?;
    Ok(())
}
