//! Measures what picked examples, a threshold and a stronger model do on two public data sets.
//!
//! ```text
//! cargo run --features local,eval --example accuracy -- \
//!     bookings|banking CASES POOL COUNT FOLDER MODEL [STRONGER]
//! ```
//!
//! Runs and replies are kept in FOLDER. Run the same command again to resume, or to print the table
//! again.

#[path = "../common/mod.rs"]
mod common;
mod reply_cache;

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use common::Fallible;
use reply_cache::ReplyCache;
use serde::Serialize;
use structout_runtime::eval::{Cases, Comparer, Eval, Run};
use structout_runtime::model::{Message, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{
    Batch, Client, ErrorKind, Examples, Extract, LlmOutput, Output, llm_output,
};

const USAGE: &str = "usage: accuracy bookings|banking CASES POOL COUNT FOLDER MODEL [STRONGER]\n\
    Examples come from POOL. A threshold is found on COUNT of its cases, and scores are for CASES.";
/// The share of accepted answers that the confidence threshold allows to be wrong.
const ERROR_RATE: f64 = 0.1;
/// The number of nearest examples that vote in the baseline that needs no model.
const NEIGHBOURS: usize = 8;
/// The metrics that the table shows.
const COLUMNS: [&str; 5] = [
    "correct",
    "stated.f1",
    "calibration.auroc",
    "accepted",
    "accepted.wrong",
];

/// The details of a restaurant booking.
#[llm_output]
struct Booking {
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

// The label of a bank customer's message. The allowed intents are read from the pool.
#[llm_output]
struct Question {
    intent: String,
}

/// One data set, and the prompt that is measured on it.
struct Experiment<'a, T> {
    output: Output<T>,
    instructions: &'a str,
    /// The cases that are scored.
    cases: Cases<T>,
    /// Other labelled cases, which supply the examples and on which the threshold is found.
    pool: Cases<T>,
    /// The pool, indexed for finding the examples nearest to an input.
    examples: Examples,
    /// The folder in which runs and replies are kept.
    folder: &'a Path,
}

impl<'a, T: LlmOutput + Serialize + Send + Sync> Experiment<'a, T> {
    /// Reads the two case files, and creates the folder for results.
    fn new(
        output: Output<T>,
        instructions: &'a str,
        [cases, pool, folder]: [&'a str; 3],
    ) -> Fallible<Self> {
        std::fs::create_dir_all(folder)?;
        let cases = Cases::read_as(&output, cases)?;
        let pool = Cases::read_as(&output, pool)?;
        Ok(Self {
            examples: pool.to_examples()?.without_ranker(),
            output,
            instructions,
            cases,
            pool,
            folder: Path::new(folder),
        })
    }

    /// Returns a client for `model` whose replies are cached in the folder.
    fn client(&self, model: &str) -> Fallible<Client> {
        let model = Client::new(model)?.model();
        let cached = ReplyCache::open(model, &self.folder.join("replies.jsonl"))?;
        Ok(Client::from_model(cached))
    }

    /// Adds the nearest examples to `call`, and has its answer's confidence scored.
    fn with_examples_and_confidence(&self, call: Extract<T>) -> Extract<T> {
        call.examples_from(&self.examples, self.examples.usual_count())
            .with_confidence()
    }

    /// Evaluates `cases`, saves the run, and prints its row of the table. `configure` adds the
    /// row's own settings to each call.
    async fn evaluate(
        &self,
        name: &str,
        cases: &Cases<T>,
        client: &Client,
        configure: impl Fn(Extract<T>) -> Extract<T>,
    ) -> Fallible<Run> {
        let run = Eval::new(name, cases.clone())
            .compare_all(Comparer::exact().normalised())
            .batch(Batch::new().concurrency(4))
            .on_progress(|progress| {
                if std::io::stderr().is_terminal() {
                    eprint!("{progress}\r");
                }
            })
            .run(|case| {
                configure(
                    client
                        .extract_as(&self.output, &case.input)
                        .instructions(self.instructions),
                )
            })
            .await?;

        let file = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        run.save(self.folder.join(format!("{file}.json")))?;

        let summary = run.summary();
        let cells = COLUMNS.map(|name| {
            summary
                .metric(name)
                .map_or_else(|| "-".to_owned(), ToString::to_string)
        });
        println!("| {name} | {} |", cells.join(" | "));
        Ok(run)
    }

    /// Prints the table's rows for `model`. The threshold is found on `threshold_cases` cases of
    /// the pool, and its rows are left out if that is 0.
    async fn measure(
        &self,
        threshold_cases: usize,
        model: &str,
        stronger: Option<&str>,
    ) -> Fallible {
        let client = self.client(model)?;
        self.evaluate(
            &format!("{model}, no examples"),
            &self.cases,
            &client,
            |call| call,
        )
        .await?;

        let run = self
            .evaluate(model, &self.cases, &client, |call| {
                self.with_examples_and_confidence(call)
            })
            .await?;
        print_baseline(&run);
        if threshold_cases == 0 {
            return Ok(());
        }

        let pool_sample = self.pool.clone().sample(threshold_cases);
        let run = self
            .evaluate(
                &format!("{model}, on the pool"),
                &pool_sample,
                &client,
                |call| self.with_examples_and_confidence(call),
            )
            .await?;
        let threshold = run.threshold(ERROR_RATE)?;

        let reviewed = |call| {
            self.with_examples_and_confidence(call)
                .review_below(&threshold)
        };
        self.evaluate(
            &format!("{model}, with the threshold"),
            &self.cases,
            &client,
            reviewed,
        )
        .await?;

        if let Some(stronger) = stronger {
            let with_fallback = client
                .fallback(self.client(stronger)?)
                .fallback_on([ErrorKind::NeedsReview]);
            self.evaluate(
                &format!("{model}, then {stronger}"),
                &self.cases,
                &with_fallback,
                reviewed,
            )
            .await?;
        }

        println!("\nOn the pool, {threshold}.");
        Ok(())
    }

    /// Returns a k-nearest-neighbours baseline in the form of a client. Each of the nearest cases
    /// votes for its label, with a weight of one over its rank.
    fn nearest_neighbours(&self) -> Client {
        let labels: Vec<String> = self
            .pool
            .iter()
            .map(|case| case.expected.to_string())
            .collect();
        let examples = self.examples.clone();

        let vote = Scripted::from_fn(move |request| {
            let Some(Message::User(input)) = request.messages.last() else {
                return Ok(Reply::default());
            };

            let nearest = examples.nearest(&input.text, NEIGHBOURS);
            let mut votes = BTreeMap::<&str, f64>::new();
            for (index, rank) in nearest.into_iter().zip(1..) {
                *votes.entry(&labels[index]).or_default() += 1.0 / f64::from(rank);
            }

            let (winner, _) = votes
                .into_iter()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .unwrap_or_default();
            Ok(Reply::text(winner))
        });
        vote.client()
    }
}

/// Prints the row of the baseline: what a fixed answer scores on the cases of `run`.
fn print_baseline(run: &Run) {
    let summary = run.summary();
    let percent = |name| {
        let baseline = summary.metric(name).and_then(|metric| metric.trivial);
        baseline.unwrap_or_default() * 100.0
    };
    println!(
        "| the trivial answer | {:.1}% | {:.1}% | 0.5 | - | - |",
        percent("correct"),
        percent("stated.f1")
    );
}

async fn run() -> Fallible {
    let arguments = common::arguments()?;
    let [task, cases, pool, count, folder, model, stronger @ ..] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let count = count.parse().map_err(|_| USAGE)?;
    let stronger = stronger.first().map(String::as_str);
    let paths = [cases, pool, folder].map(String::as_str);

    println!(
        "| Run | {} |\n| --- |{}",
        COLUMNS.join(" | "),
        " --- |".repeat(COLUMNS.len())
    );

    match task.as_str() {
        "bookings" => {
            let instructions = "Extract the booking details from the customer's message. Copy \
                each value exactly as it is written, and use null for anything that the message \
                does not state.";
            Experiment::new(Output::<Booking>::new(), instructions, paths)?
                .measure(count, model, stronger)
                .await
        }
        "banking" => {
            let labelled = Cases::<Question>::read(pool)?;
            let intents: BTreeSet<_> = labelled
                .iter()
                .filter_map(|case| case.expected["intent"].as_str())
                .collect();
            let output = Output::<Question>::new().choices("intent", intents)?;
            let banking = Experiment::new(
                output,
                "Classify the bank customer's message by its intent.",
                paths,
            )?;

            banking
                .evaluate(
                    "a vote of the nearest examples",
                    &banking.cases,
                    &banking.nearest_neighbours(),
                    |call| call,
                )
                .await?;
            banking.measure(count, model, stronger).await
        }
        _ => Err(USAGE.into()),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}
