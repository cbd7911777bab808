//! Sends a million inputs through a batch service on loopback, with a client that is killed ten
//! times.

mod client;
mod supervisor;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};

use serde_json::json;

use self::supervisor::{KillPoint, Supervisor, lock};
use crate::Fallible;
use crate::loopback::{BatchService, Loopback, ScriptedResult, Turn, Wire};
use crate::measure::{ensure, row};

/// The variable that makes this process the client, and holds its settings.
const CLIENT: &str = "STRUCTOUT_BENCH_CLIENT";
/// The prices of a million input tokens and of a million output tokens.
const PRICES: [f64; 2] = [1.0, 5.0];
const BYTES_PER_TOKEN: u64 = 4;
/// The most requests that the client makes for one input.
const MAX_TRIES: usize = 3;

/// The replies that the service has given, and their cost.
struct Bill {
    /// The number of replies to each input.
    replies: Vec<usize>,
    /// What those replies would cost at the price of direct calls, which is twice that of a batch.
    direct_cost: f64,
}

/// Returns true if this try at an input gets an invalid answer, as one in twenty does.
fn is_faulty(number: usize, try_number: usize) -> bool {
    BuildHasherDefault::<DefaultHasher>::default()
        .hash_one((number, try_number))
        .is_multiple_of(20)
}

/// Returns how many replies an input needs, and how it has to end.
fn expected(number: usize) -> (usize, String) {
    match (0..MAX_TRIES).find(|try_number| !is_faulty(number, *try_number)) {
        Some(try_number) => (try_number + 1, format!("A-{number}")),
        None => (MAX_TRIES, "Invalid".to_owned()),
    }
}

/// Answers one request, and adds it to `bill`. A faulty answer has an order that is not in the
/// input.
fn answer(body: &str, bill: &mut Bill) -> Option<ScriptedResult> {
    let number: usize = body
        .split_once("Order A-")?
        .1
        .split(' ')
        .next()?
        .parse()
        .ok()?;
    // Each re-ask starts with these words and stays in the conversation, so they count the tries.
    let try_number = body.matches("That answer").count();
    let letter = if is_faulty(number, try_number) {
        'B'
    } else {
        'A'
    };

    let text = json!({"order_id": format!("{letter}-{number}"), "topic": "billing"}).to_string();
    let input = body.len() as u64 / BYTES_PER_TOKEN;
    let output = text.len() as u64 / BYTES_PER_TOKEN;
    bill.replies[number] += 1;
    bill.direct_cost += (input as f64 * PRICES[0] + output as f64 * PRICES[1]) / 1e6;
    Some(ScriptedResult::Answers(
        Turn::text(&text).usage(input, output),
    ))
}

pub fn run() -> Fallible {
    if let Ok(settings) = std::env::var(CLIENT) {
        return client::run(&settings);
    }
    for (provider, wire) in [
        ("openai", Wire::Responses),
        ("anthropic", Wire::Anthropic),
        ("gemini", Wire::Gemini),
    ] {
        for inputs in [100_000, 1_000_000] {
            row(&format!("`{provider}`"), &measure(provider, wire, inputs)?);
        }
    }
    Ok(())
}

/// Runs the benchmark for one provider and size, checks the totals, and returns the row's cells.
fn measure(provider: &str, wire: Wire, inputs: usize) -> Fallible<Vec<String>> {
    let bill = Arc::new(Mutex::new(Bill {
        replies: vec![0; inputs],
        direct_cost: 0.0,
    }));
    let billing = bill.clone();
    let mut service = BatchService::new(wire, move |body| {
        answer(body, &mut lock(&billing)).unwrap_or(ScriptedResult::Fails(400))
    });
    // The first batch expires with half of its requests run.
    service.expiring = vec![0];

    let service = Arc::new(Mutex::new(service));
    let supervisor = Arc::new(Supervisor::default());
    let serving = service.clone();
    let killing = supervisor.clone();
    let loopback =
        Loopback::start(move |request| killing.serve(request, || lock(&serving).respond(request)))?;

    let folder = tempfile::tempdir()?;
    let settings = json!([
        format!("{provider}:m"),
        loopback.server.url(),
        inputs,
        folder.path()
    ])
    .to_string();

    let mut peak = 0.0_f64;
    for moment in KillPoint::schedule(inputs) {
        let killed = supervisor.run_client(&settings, inputs, Some(moment))?;
        ensure(
            killed.cost.is_none(),
            format!("the client ended before it could be killed at {moment:?}"),
        )?;
        peak = peak.max(killed.peak_mib);
    }
    let last = supervisor.run_client(&settings, inputs, None)?;

    let service = lock(&service);
    let bill = lock(&bill);
    ensure(
        last.ended == inputs,
        format!("{} of {inputs} inputs ended", last.ended),
    )?;
    ensure(
        service.repeats == 0,
        format!("{} requests were submitted twice", service.repeats),
    )?;
    let wrongly_billed = (0..inputs)
        .filter(|number| bill.replies[*number] != expected(*number).0)
        .count();
    ensure(
        wrongly_billed == 0,
        format!("{wrongly_billed} inputs had more or fewer replies than they needed"),
    )?;
    let cost = last.cost.unwrap_or(f64::NAN);
    ensure(
        (cost / bill.direct_cost - 0.5).abs() < 1e-6,
        format!("the status gave a cost of {cost}"),
    )?;

    Ok(vec![
        inputs.to_string(),
        service.batches.len().to_string(),
        bill.replies.iter().sum::<usize>().to_string(),
        (0..inputs)
            .filter(|number| expected(*number).1 == "Invalid")
            .count()
            .to_string(),
        format!("{:.0} MiB", peak.max(last.peak_mib)),
        format!(
            "{} MiB",
            std::fs::metadata(folder.path().join("state.db"))?.len() >> 20
        ),
        format!("${cost:.2} against ${:.2}", bill.direct_cost),
    ])
}
