//! Scores the ticket or the product example on its 50 model-labelled cases.
//!
//! ```sh
//! cargo run --features local,eval --example evaluate -- ticket ticket-run.json
//! cargo run --features local,eval --example evaluate -- product_qa product-run.json
//! ```
//!
//! The scores go to standard output. With a file name the run is also saved, for `structout report`
//! and `structout compare`, and an interrupted run resumes.

#[path = "product_qa/assistant/mod.rs"]
mod assistant;
mod common;

use std::io::Write;
use std::process::ExitCode;

use common::{Fallible, ticket};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use structout_runtime::eval::{Cases, Eval, Run};
use structout_runtime::{Batch, Client, Extract, LlmOutput};

const USAGE: &str = "usage: evaluate ticket|product_qa [RUN.json]";

/// The number of calls at a time. On a local model, concurrent calls would slow each other, which
/// would count as latency.
const CONCURRENCY: usize = 1;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}

async fn run() -> Fallible {
    let arguments = common::arguments()?;
    let (set, path) = match arguments.as_slice() {
        [set] => (set.as_str(), None),
        [set, path] => (set.as_str(), Some(path.as_str())),
        _ => return Err(USAGE.into()),
    };

    let run = match set {
        "ticket" => {
            // Holding a billing ticket with no order number for review is the right outcome, so its
            // fields are scored.
            let eval = Eval::new(set, Cases::from_jsonl(include_str!("cases/ticket.jsonl"))?);
            score(eval.score_reviews(true), ticket::extract, path).await?
        }
        "product_qa" => {
            let eval = Eval::new(
                set,
                Cases::from_jsonl(include_str!("cases/product_qa.jsonl"))?,
            );
            score(eval.confidence("confidence"), assistant::ask, path).await?
        }
        _ => return Err(USAGE.into()),
    };

    writeln!(std::io::stdout(), "{run}")?;
    Ok(())
}

/// Runs `eval` with a progress bar, and saves it to `path` if there is one. `ask` makes each case's
/// call.
async fn score<T>(
    mut eval: Eval<T>,
    ask: fn(&Client, &str) -> Extract<T>,
    path: Option<&str>,
) -> Fallible<Run>
where
    T: LlmOutput + Serialize + Send + Sync,
{
    let client = common::client()?;
    if let Some(path) = path {
        eval = eval.save(path);
    }

    let style = ProgressStyle::with_template("{bar:40} {msg}")?;
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let eval = eval
        .batch(Batch::new().concurrency(CONCURRENCY))
        .on_progress(move |progress| {
            bar.set_length(progress.total as u64);
            bar.set_position(progress.done as u64);
            bar.set_message(progress.to_string());
        });

    Ok(eval.run(|case| ask(&client, &case.input)).await?)
}
