//! Counts the requests spent for each right value, over a fixed mix of faulty replies.
//!
//! A stack is a library under test. Each array of three results is in the order structout,
//! rstructor, hand-made. A script is one fault, injected into a call's first reply or into all of
//! them.

use std::time::Duration;

use futures_util::future::join_all;
use rstructor::LLMClient;
use serde::Serialize;
use serde_json::Value;

use crate::faults::{self, Script};
use crate::ledger::{Ledger, valid_reply};
use crate::measure::{row, runtime};
use crate::stacks::{hand_made, structout};
use crate::{Fallible, stacks};

/// How long a call may take. This is longer than any stack's own backoff, which is left at its
/// default.
const TIMEOUT: Duration = Duration::from_secs(25);

/// How a call ended: with the right value, with a wrong one, or with none.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Right,
    Wrong,
    Failed,
}

/// How one stack's call went against one script.
#[derive(Clone, Copy)]
struct CallResult {
    ending: Ending,
    requests: u32,
}

pub fn run() -> Fallible {
    let (ledger, loopback) = Ledger::serve()?;
    let runtime = runtime()?;
    let _context = runtime.enter();
    let base_url = loopback.server.url();
    let our_client = &structout::client(&base_url)?;
    let their_client = &stacks::rstructor::client(&base_url)?;
    let hand_client = &hand_made::client(&base_url);
    let ledger = &*ledger;

    let play_all = |number: usize, script: Script| async move {
        let (ours, theirs, by_hand) = tokio::join!(
            play(ledger, 3 * number, script, |question| async move {
                structout::extract(our_client, &question).await.ok()
            }),
            play(ledger, 3 * number + 1, script, |question| async move {
                their_client
                    .materialize::<stacks::rstructor::Ticket>(&question)
                    .await
                    .ok()
            }),
            play(ledger, 3 * number + 2, script, |question| async move {
                hand_made::extract(hand_client, &question).await.ok()
            }),
        );
        [ours, theirs, by_hand]
    };

    let mix = faults::common();
    let scripts = [false, true]
        .into_iter()
        .flat_map(|lasting| mix.iter().map(move |&fault| Script::new(fault, lasting)));
    let results = runtime.block_on(join_all(
        scripts
            .enumerate()
            .map(|(number, script)| play_all(number, script)),
    ));

    let (once, always) = results.split_at(mix.len());
    for ((fault, once), always) in mix.iter().zip(once).zip(always) {
        let cell = |stack: usize| format!("{} / {}", once[stack].show(), always[stack].show());
        eprintln!("| {} | {} |", fault.name, [0, 1, 2].map(cell).join(" | "));
    }

    for (when, results) in [("the first reply", once), ("every reply", always)] {
        let work = format!(
            "Requests per right value: {} faults, each in {when}",
            mix.len()
        );
        row(&work, &[0, 1, 2].map(|stack| summary(results, stack)));
    }
    Ok(())
}

/// Makes one call with `ask`, while the server plays `script` to it.
async fn play<F, T>(
    ledger: &Ledger,
    call: usize,
    script: Script,
    ask: impl FnOnce(String) -> F,
) -> CallResult
where
    F: Future<Output = Option<T>>,
    T: Serialize,
{
    let question = ledger.open(call, Some(script), false);
    let value = tokio::time::timeout(TIMEOUT, ask(question))
        .await
        .ok()
        .flatten();

    let expected = serde_json::from_str::<Value>(&valid_reply(call)).ok();
    let ending = match value {
        Some(value) if serde_json::to_value(&value).ok() == expected => Ending::Right,
        Some(_) => Ending::Wrong,
        None => Ending::Failed,
    };
    CallResult {
        ending,
        requests: ledger.close(call),
    }
}

/// Returns the table's cell for the stack at index `stack` of each result.
fn summary(results: &[[CallResult; 3]], stack: usize) -> String {
    let count = |ending: Ending| {
        results
            .iter()
            .filter(|call| call[stack].ending == ending)
            .count()
    };
    let requests: u32 = results.iter().map(|call| call[stack].requests).sum();
    let (right, wrong) = (count(Ending::Right), count(Ending::Wrong));
    format!(
        "{:.2} ({requests} requests, {right} right, {wrong} wrong)",
        f64::from(requests) / right as f64
    )
}

impl CallResult {
    fn show(self) -> String {
        format!("{:?} in {}", self.ending, self.requests)
    }
}
