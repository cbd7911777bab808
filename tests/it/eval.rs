//! Tests of evaluations: cases, runs, scores and statistics. This file has their helpers.

mod agents;
mod cases;
mod comparisons;
mod gates;
mod majority_baselines;
mod matching;
mod new_cases;
mod provider_batch;
mod reports;
mod saved_runs;
mod scoring;
mod statistics;
mod stored_hashes;

use structout_runtime::eval::{Cases, Eval, Run};
use structout_runtime::testing::Scripted;

use crate::support::evaluations::{Ticket, reply_from_script, ticket};

fn metric_value(run: &Run, name: &str) -> f64 {
    run.summary()
        .metric(name)
        .unwrap_or_else(|| panic!("no {name}"))
        .value
}

/// Evaluates the cases of a CSV table against a model that always answers `billing`.
async fn run_csv(table: &str) -> Run {
    let client = Scripted::from_fn(reply_from_script).client();
    let eval = Eval::new("table", Cases::<Ticket>::from_csv(table).unwrap());
    eval.run(|_| client.extract(ticket("billing", None)))
        .await
        .unwrap()
}
