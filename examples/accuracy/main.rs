//! Measures what picked examples, a threshold and a stronger model do on two public data sets.
//!
//! ```text
//! cargo run --features local,eval --example accuracy -- bookings|banking CASES POOL COUNT FOLDER MODEL [STRONGER]
//! ```
//!
//! Runs and replies are kept in FOLDER. Run the same command again to resume, or to print the table again.

#[path = "../common/mod.rs"]
mod common;
mod memo;

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use common::Fallible;
use memo::Memo;
use serde::Serialize;
use structout_runtime::eval::{Cases, Comparer, Eval, Run};
use structout_runtime::model::{Message, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{
    Batch, Client, ErrorKind, Examples, Extract, LlmOutput, Output, llm_output,
};

const USAGE: &str = "usage: accuracy bookings|banking CASES POOL COUNT FOLDER MODEL [STRONGER]\n\
    Examples come from POOL. A threshold is found on COUNT of its cases, and scores are for CASES.";
const ERROR_RATE: f64 = 0.1;
/// How many of the nearest examples vote, where there is no model.
const NEIGHBOURS: usize = 8;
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

#[llm_output]
struct Question {
    intent: String,
}

struct Experiment<'a, T> {
    output: Output<T>,
    instructions: &'a str,
    cases: Cases<T>,
    pool: Cases<T>,
    examples: Examples,
    folder: &'a Path,
}

impl<'a, T: LlmOutput + Serialize + Send + Sync> Experiment<'a, T> {
    fn new(
        output: Output<T>,
        instructions: &'a str,
        [cases, pool, folder]: [&'a str; 3],
    ) -> Fallible<Self> {
        std::fs::create_dir_all(folder)?;
        let cases = Cases::read_as(&output, cases)?;
        let pool = Cases::read_as(&output, pool)?;
        Ok(Self {
            examples: pool.to_examples()?,
            output,
            instructions,
            cases,
            pool,
            folder: Path::new(folder),
        })
    }

    fn client(&self, model: &str) -> Fallible<Client> {
        Ok(Client::from_model(Memo::open(
            Client::new(model)?.model(),
            &self.folder.join("replies.jsonl"),
        )?))
    }

    fn weighed(&self, call: Extract<T>) -> Extract<T> {
        call.examples_from(&self.examples, self.examples.usual_count())
            .with_confidence()
    }

    /// Saves the run, and prints its row.
    async fn run(
        &self,
        name: &str,
        cases: &Cases<T>,
        client: &Client,
        finish: impl Fn(Extract<T>) -> Extract<T>,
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
                finish(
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

    async fn measure(&self, count: usize, model: &str, stronger: Option<&str>) -> Fallible {
        let client = self.client(model)?;
        self.run(
            &format!("{model}, no examples"),
            &self.cases,
            &client,
            |call| call,
        )
        .await?;
        let run = self
            .run(model, &self.cases, &client, |call| self.weighed(call))
            .await?;
        let summary = run.summary();
        let trivial = |name| {
            summary
                .metric(name)
                .and_then(|metric| metric.trivial)
                .unwrap_or_default()
                * 100.0
        };
        println!(
            "| the trivial answer | {:.1}% | {:.1}% | 0.5 | - | - |",
            trivial("correct"),
            trivial("stated.f1")
        );
        if count == 0 {
            return Ok(());
        }

        let others = self.pool.clone().sample(count);
        let run = self
            .run(&format!("{model}, on the pool"), &others, &client, |call| {
                self.weighed(call)
            })
            .await?;
        let threshold = run.threshold(ERROR_RATE)?;
        let reviewed = |call| self.weighed(call).review_below(&threshold);
        self.run(
            &format!("{model}, with the threshold"),
            &self.cases,
            &client,
            reviewed,
        )
        .await?;
        if let Some(stronger) = stronger {
            let both = client
                .fallback(self.client(stronger)?)
                .fallback_on([ErrorKind::NeedsReview]);
            self.run(
                &format!("{model}, then {stronger}"),
                &self.cases,
                &both,
                reviewed,
            )
            .await?;
        }
        println!("\nOn the pool, {threshold}.");
        Ok(())
    }

    /// Answers with the labels that the nearest cases have most. Each has a vote of one over its rank.
    fn neighbours(&self) -> Client {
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
            let mut votes = BTreeMap::<&str, f64>::new();
            for (position, rank) in examples
                .nearest(&input.text, NEIGHBOURS)
                .into_iter()
                .zip(1..)
            {
                *votes.entry(&labels[position]).or_default() += 1.0 / f64::from(rank);
            }
            Ok(Reply::text(
                votes
                    .into_iter()
                    .max_by(|a, b| a.1.total_cmp(&b.1))
                    .unwrap_or_default()
                    .0,
            ))
        });
        vote.client()
    }
}

async fn experiment() -> Fallible {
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
            let instructions = "Extract the booking details from the customer's message. Copy each value exactly as \
                it is written, and use null for anything that the message does not state.";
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
                .run(
                    "a vote of the nearest examples",
                    &banking.cases,
                    &banking.neighbours(),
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
    common::exit(experiment().await)
}
