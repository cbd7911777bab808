//! Measures how memory grows over a batch of 100,000 inputs.

use futures_util::StreamExt;
use structout_runtime::Batch;

use crate::measure::{ensure, resident_mib, row, runtime};
use crate::stacks::{QUESTION, REPLY, structout};
use crate::{Fallible, in_process};

const INPUTS: usize = 100_000;
const CONCURRENCY: usize = 64;

pub fn run() -> Fallible {
    runtime()?.block_on(run_batch())
}

/// Runs the batch, and compares memory after a tenth of the results with memory after all.
async fn run_batch() -> Fallible {
    let client = in_process::client(REPLY);
    let calls = (0..INPUTS)
        .map(move |number| structout::extract(&client, &format!("{number}: {QUESTION}")));
    let mut results = Batch::new().concurrency(CONCURRENCY).run(calls);

    let mut done = 0;
    let mut early = 0.0;
    let mut late = 0.0;
    while let Some((index, result)) = results.next().await {
        result?;
        ensure(index == done, "a result came out of order")?;
        done += 1;
        if done == INPUTS / 10 {
            early = resident_mib()?;
        } else if done == INPUTS {
            late = resident_mib()?;
        }
    }

    ensure(
        done == INPUTS,
        format!("{INPUTS} inputs gave {done} results"),
    )?;

    let cell = format!("{:.2}x ({early:.1} to {late:.1} MiB)", late / early);
    row("Batch: memory at 100,000 results, against 10,000", &[cell]);
    Ok(())
}
