//! A million inputs through a batch service on loopback, with a client that is killed ten times.

mod client;
mod life;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};

use serde_json::json;

use self::life::{Killer, Moment, lock};
use crate::Fallible;
use crate::loopback::{BatchService, Fate, Loopback, Turn, Wire};
use crate::measure::{ensure, row};

const CLIENT: &str = "STRUCTOUT_BENCH_CLIENT";
/// For a million tokens of input and of output.
const PRICES: [f64; 2] = [1.0, 5.0];
/// An input is asked at most this often.
const TRIES: usize = 3;

/// What the service has run.
struct Bill {
    /// For each input.
    replies: Vec<usize>,
    /// At the price of plain calls.
    plain_cost: f64,
}

fn is_spoilt(number: usize, try_number: usize) -> bool {
    BuildHasherDefault::<DefaultHasher>::default()
        .hash_one((number, try_number))
        .is_multiple_of(20)
}

/// How many replies an input needs, and how it has to end.
fn expected(number: usize) -> (usize, String) {
    match (0..TRIES).find(|try_number| !is_spoilt(number, *try_number)) {
        Some(try_number) => (try_number + 1, format!("A-{number}")),
        None => (TRIES, "Invalid".to_owned()),
    }
}

/// A spoilt answer has an order that is not in the input.
fn answer(body: &str, bill: &mut Bill) -> Option<Fate> {
    let number: usize = body
        .split_once("Order A-")?
        .1
        .split(' ')
        .next()?
        .parse()
        .ok()?;
    let letter = if is_spoilt(number, body.matches("That answer").count()) {
        'B'
    } else {
        'A'
    };
    let text = json!({"order_id": format!("{letter}-{number}"), "topic": "billing"}).to_string();
    let (input, output) = (body.len() as u64 / 4, text.len() as u64 / 4);
    bill.replies[number] += 1;
    bill.plain_cost += (input as f64 * PRICES[0] + output as f64 * PRICES[1]) / 1e6;
    Some(Fate::Says(Turn::text(&text).usage(input, output)))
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

fn measure(provider: &str, wire: Wire, inputs: usize) -> Fallible<Vec<String>> {
    let bill = Arc::new(Mutex::new(Bill {
        replies: vec![0; inputs],
        plain_cost: 0.0,
    }));
    let billing = bill.clone();
    let mut service = BatchService::new(wire, move |body| {
        answer(body, &mut lock(&billing)).unwrap_or(Fate::Fails(400))
    });
    service.expiring = vec![0];
    let service = Arc::new(Mutex::new(service));
    let killer = Arc::new(Killer::default());
    let (serving, killing) = (service.clone(), killer.clone());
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
    for moment in Moment::ten(inputs) {
        let life = killer.live(&settings, inputs, Some(moment))?;
        ensure(
            life.cost.is_none(),
            format!("the client ended before it could be killed at {moment:?}"),
        )?;
        peak = peak.max(life.peak_mib);
    }
    let last = killer.live(&settings, inputs, None)?;

    let (service, bill) = (lock(&service), lock(&bill));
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
        (cost / bill.plain_cost - 0.5).abs() < 1e-6,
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
        format!("${cost:.2} against ${:.2}", bill.plain_cost),
    ])
}
