//! Measures learning from a pool of made-up orders, and a call's own time with it.

use std::fmt::Write;
use std::time::Instant;

use serde_json::{Value, json};
use structout_runtime::testing::Scripted;
use structout_runtime::{Examples, llm_output};

use crate::Fallible;
use crate::measure::{ensure, peak_mib, row, runtime};

const NEW_ORDERS: u64 = 200;

#[llm_output]
struct Order {
    #[llm(quoted)]
    number: String,
    #[llm(quoted)]
    buyer: String,
    #[llm(quoted)]
    items: u32,
    #[llm(quoted)]
    net: f64,
    #[llm(quoted)]
    total: f64,
}

/// Returns an order of about 6,000 bytes in one of 20 layouts, and its labels.
fn order(seed: u64) -> Fallible<(String, Value)> {
    let words = |random: &mut fastrand::Rng, count: usize| {
        let word = |_| {
            (0..random.usize(3..9))
                .map(|_| random.lowercase())
                .collect()
        };
        (0..count).map(word).collect::<Vec<String>>().join(" ")
    };
    let mut layout = fastrand::Rng::with_seed(seed % 20);
    let mut random = fastrand::Rng::with_seed(seed + 20);
    let net = f64::from(random.u32(10_000..90_000)) + 0.25;
    let labels = json!({
        "number": format!("K{}", random.u32(1000..9999)),
        "buyer": words(&mut random, 3).to_uppercase(),
        "items": random.u32(200..900),
        "net": net,
        "total": net + 500.0,
    });

    let mut text = String::new();
    for label in labels.as_object().ok_or("no object")?.values() {
        let value = label.as_str().map_or(label.to_string(), str::to_owned);
        writeln!(text, "{}\t{value}", words(&mut layout, 2))?;
        for _ in 0..20 {
            let [count, price] = [1..99, 1..999].map(|range| random.u32(range));
            writeln!(text, "{count}\t{}\t{price}.50", words(&mut random, 8))?;
        }
    }
    Ok((text, labels))
}

pub fn run() -> Fallible {
    let runtime = runtime()?;

    for count in [100, 1000] {
        let mut cases = Vec::new();
        for seed in 0..count {
            let (text, labels) = order(seed)?;
            cases.push((seed.to_string(), text, labels));
        }
        let pool = Examples::new(cases);

        let mut times = Vec::new();
        for seed in count..=count + NEW_ORDERS {
            let (text, labels) = order(seed)?;
            // An unfamiliar order goes to this model, which is right in each of five votes.
            let client = Scripted::texts(vec![labels.to_string(); 5]).client();
            let call = client.extract::<Order>(text).examples_from(&pool, 2);
            let start = Instant::now();
            let outcome = runtime.block_on(call.review_below(0.0).run())?;
            times.push(start.elapsed().as_secs_f64());
            ensure(outcome.value.total == labels["total"], "a wrong total")?;
        }

        let later = times[1..].iter().sum::<f64>() / NEW_ORDERS as f64;
        let cells = [
            format!("{:.1} s", times[0]),
            format!("{:.0} ms", later * 1e3),
            format!("{:.0} MiB", peak_mib()?),
        ];
        row(&format!("{count} orders"), &cells);
    }
    Ok(())
}
