//! Measures what the mode, recovery, re-asks and `quoted` do to a model's accuracy on restaurant bookings.
//!
//! ```text
//! cargo run --features local,eval --example bookings_experiment -- CASES SAMPLE FOLDER prompt,json,native,unquoted,quoted
//! ```
//!
//! Each run is saved in FOLDER. Run the same command again to resume, or to print the table again.

mod common;

use std::collections::HashMap;
use std::error::Error;
use std::fs::{self, File, OpenOptions};
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use structout_runtime::eval::{Cases, Comparer, Eval, Run};
use structout_runtime::model::{BoxFuture, Failure, Format, Model, Profile, Reply, Request, Sink};
use structout_runtime::{Client, ErrorKind, LlmOutput, Mode, llm_output};

const USAGE: &str = "usage: bookings_experiment CASES SAMPLE FOLDER ARMS\n\
    CASES is a case file with the fields date, time, people, first_name and last_name.\n\
    ARMS is any of prompt, json, native, unquoted and quoted, with commas between them.";
const INSTRUCTIONS: &str = "Extract the booking details from the customer's message. \
    Copy each value exactly as it is written. Use null for anything that the message does not state.";
const COLUMNS: [(&str, &str); 7] = [
    ("Schema pass, first", "schema_pass.first"),
    ("Accepted", "rule_pass"),
    ("Field accuracy", "accuracy"),
    ("Whole case", "correct"),
    ("Invented", "invented"),
    ("Missed", "missed"),
    ("Requests a case", "requests.mean"),
];

/// The details of a restaurant booking.
#[llm_output(name = "Booking")]
struct Quoted {
    #[llm(quoted)]
    date: Option<String>,
    #[llm(quoted)]
    time: Option<String>,
    /// How many people are coming.
    #[llm(quoted)]
    people: Option<String>,
    #[llm(quoted)]
    first_name: Option<String>,
    #[llm(quoted)]
    last_name: Option<String>,
}

/// The details of a restaurant booking.
#[llm_output(name = "Booking")]
struct Unquoted {
    date: Option<String>,
    time: Option<String>,
    /// How many people are coming.
    people: Option<String>,
    first_name: Option<String>,
    last_name: Option<String>,
}

/// One row of the table.
struct Variant {
    name: String,
    mode: Mode,
    quoted: bool,
    recovery: bool,
    reasks: u32,
}

fn variants(arm: &str) -> Result<Vec<Variant>, String> {
    let mode = match arm {
        "prompt" => Mode::Prompt,
        "json" => Mode::Json,
        "native" => Mode::Native,
        "quoted" | "unquoted" => {
            let (name, quoted) = (arm.to_owned(), arm == "quoted");
            return Ok(vec![Variant { name, mode: Mode::Native, quoted, recovery: true, reasks: 0 }]);
        }
        _ => return Err(format!("`{arm}` is not an arm\n{USAGE}")),
    };
    let settings =
        [("", false, 0), ("+recovery", true, 0), ("+reask", false, 1), ("+recovery+reask", true, 1)];
    let variant = |(suffix, recovery, reasks): (&str, bool, u32)| Variant {
        name: format!("{arm}{suffix}"),
        mode,
        quoted: true,
        recovery,
        reasks,
    };
    Ok(settings.map(variant).into())
}

/// Answers a repeated request from memory. Decoding is greedy, so the variants of a mode can share their
/// replies, and then differ only in what is done with them. Their saved latencies mean nothing.
struct Memo {
    model: Arc<dyn Model>,
    replies: Mutex<HashMap<String, Reply>>,
    log: File,
}

impl Memo {
    fn open(model: Arc<dyn Model>, path: &Path) -> std::io::Result<Self> {
        let log = OpenOptions::new().create(true).append(true).open(path)?;
        let lines = fs::read(path)?;
        // A line that an interruption cut short is skipped, and its request is sent again.
        let entries = lines
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<(String, Reply)>(line).ok());
        Ok(Self { model, replies: Mutex::new(entries.collect()), log })
    }

    fn key(&self, request: &Request) -> String {
        let format = match &request.format {
            Format::Schema(schema) => schema.as_json(),
            Format::Json => "json",
            _ => "text",
        };
        let model = self.model.profile().id();
        serde_json::json!([model, format, request.instructions, request.messages, request.max_tokens])
            .to_string()
    }

    fn recall(&self, key: &str) -> Option<Reply> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    fn keep(&self, key: String, reply: &Reply) -> std::io::Result<()> {
        (&self.log).write_all(format!("\n{}", serde_json::json!([key, reply])).as_bytes())?;
        self.replies.lock().unwrap_or_else(PoisonError::into_inner).insert(key, reply.clone());
        Ok(())
    }
}

impl Model for Memo {
    fn profile(&self) -> &Profile {
        self.model.profile()
    }

    fn prepare(&self) -> BoxFuture<'_, Result<(), Failure>> {
        self.model.prepare()
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        _: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let key = self.key(request);
            if let Some(reply) = self.recall(&key) {
                return Ok(reply);
            }
            let reply = self.model.send(request, None).await?;
            self.keep(key, &reply)
                .map_err(|error| Failure::new(ErrorKind::Config, format!("cannot save a reply: {error}")))?;
            Ok(reply)
        })
    }
}

struct Experiment<'a> {
    client: Client,
    cases: &'a Path,
    sample: usize,
    folder: &'a Path,
}

impl Experiment<'_> {
    async fn run<T: LlmOutput + Serialize + Send + Sync>(
        &self,
        variant: &Variant,
    ) -> Result<Run, Box<dyn Error>> {
        let name = variant.name.clone();
        let run = Eval::new(variant.name.as_str(), Cases::<T>::read(self.cases)?.sample(self.sample))
            .compare_all(Comparer::exact().normalised())
            .on_progress(move |progress| {
                if std::io::stderr().is_terminal() {
                    eprint!("\r{name}: {progress}")
                }
            })
            .run(|case| {
                self.client
                    .extract::<T>(case.input.as_str())
                    .instructions(INSTRUCTIONS)
                    .mode(variant.mode)
                    .exact(!variant.recovery)
                    .reasks(variant.reasks)
                    .temperature(0.0)
                    .max_tokens(120)
                    .reask_max_tokens(120)
            })
            .await?;
        eprintln!();
        run.save(self.folder.join(format!("{}.json", variant.name)))?;
        Ok(run)
    }
}

fn print_table(runs: &[Run]) {
    println!("| Variant | {} |", COLUMNS.map(|(heading, _)| heading).join(" | "));
    println!("| --- |{}", " --- |".repeat(COLUMNS.len()));
    for run in runs {
        let summary = run.summary();
        let cells =
            COLUMNS.map(|(_, name)| summary.metric(name).map_or_else(|| "-".to_owned(), ToString::to_string));
        println!("| {} | {} |", run.name, cells.join(" | "));
    }
}

async fn experiment() -> Result<(), Box<dyn Error>> {
    let arguments = common::arguments()?;
    let [cases, sample, folder, arms] = &arguments[..] else { return Err(USAGE.into()) };
    let sample = sample
        .parse::<std::num::NonZeroUsize>()
        .map_err(|_| format!("SAMPLE must be 1 or more\n{USAGE}"))?
        .get();
    let arms = arms.split(',').map(variants).collect::<Result<Vec<_>, _>>()?;
    let folder = Path::new(folder);
    fs::create_dir_all(folder)?;
    let memo = Memo::open(common::client()?.model(), &folder.join("replies-v1.jsonl"))?;
    let model = memo.profile().id();
    let experiment = Experiment { client: Client::from_model(memo), cases: Path::new(cases), sample, folder };
    let mut runs = Vec::new();
    for variant in arms.iter().flatten() {
        runs.push(if variant.quoted {
            experiment.run::<Quoted>(variant).await?
        } else {
            experiment.run::<Unquoted>(variant).await?
        });
    }
    println!("`{model}`, with 95% intervals and sample sizes:\n");
    print_table(&runs);
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(experiment().await)
}
