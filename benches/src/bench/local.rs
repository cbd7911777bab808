//! The ticket example on the embedded model, against the same model in llama.cpp's server.

#[path = "../../../examples/common/ticket.rs"]
mod ticket;

use structout_runtime::{Client, ErrorKind, Report};
use tokio::runtime::Runtime;

use crate::Fallible;
use crate::measure::{medians, peak_mib, row, runtime};

const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const WARM_UP: &str = "Can order Z-1 be delivered on a Saturday?";

/// A new message in each round, so that both sides reuse the prompt's prefix and neither reuses an answer.
const MESSAGES: [&str; 3] = [
    "Order A-102 still shows as unpaid after I renewed.",
    "The licence key from order H-66 is rejected and nobody can work.",
    "Please send a receipt for order C-310 when you have time.",
];

pub fn run() -> Fallible {
    let base_url = std::env::var("STRUCTOUT_BENCH_LLAMACPP")
        .map_err(|_| "set STRUCTOUT_BENCH_LLAMACPP to llama.cpp's base URL, which ends in /v1")?;
    let model = std::env::var("STRUCTOUT_BENCH_LOCAL").unwrap_or_else(|_| DEFAULT_MODEL.to_owned());
    let runtime = runtime()?;
    let _context = runtime.enter();
    let served = Client::builder("llamacpp:served").base_url(base_url.as_str()).build()?;
    let mut served = Contender::warm(&runtime, served)?;
    let mut embedded = Contender::warm(&runtime, Client::new(format!("local:{model}"))?)?;

    let [ours, theirs] = medians(MESSAGES.len(), [&mut || embedded.ask_next(), &mut || served.ask_next()])?;
    let cells = [embedded.cell(ours, theirs), served.cell(theirs, theirs), format!("{:.0} MiB", peak_mib()?)];
    row(&format!("A ticket from {model}"), &cells);
    Ok(())
}

struct Contender<'a> {
    runtime: &'a Runtime,
    client: Client,
    reports: Vec<Report>,
}

impl<'a> Contender<'a> {
    /// Loads the weights and reads the prompt's fixed part.
    fn warm(runtime: &'a Runtime, client: Client) -> Fallible<Self> {
        let contender = Self { runtime, client, reports: Vec::new() };
        contender.ask(WARM_UP)?;
        Ok(contender)
    }

    fn ask_next(&mut self) -> Fallible {
        let report = self.ask(MESSAGES[self.reports.len()])?;
        self.reports.push(report);
        Ok(())
    }

    /// One request each, valid or not, so that the time is the engine's and not a count of re-asks.
    fn ask(&self, message: &str) -> Fallible<Report> {
        let call = ticket::extract(&self.client, message).temperature(0.0).reasks(0);
        match self.runtime.block_on(call.run()) {
            Ok(outcome) => Ok(outcome.report),
            Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NeedsReview) => {
                Ok(error.report().clone())
            }
            Err(error) => Err(error.into()),
        }
    }

    fn cell(&self, time: f64, baseline: f64) -> String {
        let tokens: u64 = self.reports.iter().map(|report| report.usage.output_tokens).sum();
        format!("{:.2}x ({time:.1} s, {} tokens)", time / baseline, tokens / MESSAGES.len() as u64)
    }
}
