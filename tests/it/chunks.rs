//! A long input in chunks: where it is cut, how the answers become one, and what becomes of a chunk that fails.

mod failures;
mod lists;
mod merging;
mod repeats;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use structout_runtime::model::{Message, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, llm_output};

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
struct Payment {
    #[llm(quoted)]
    payee: String,
    #[llm(quoted)]
    amount: u32,
}

/// A document, and its payments, each with the bytes of its payee and of its amount.
#[derive(Default)]
struct Ledger {
    text: String,
    payments: Vec<Payment>,
    places: Vec<Range<usize>>,
}

impl Ledger {
    /// Payees and amounts are few, so that equal payments stand side by side. `breaks` are what may follow a sentence.
    fn new(bytes: usize, seed: u64, breaks: &[&str]) -> Self {
        let (mut ledger, mut random) = (Self::default(), fastrand::Rng::with_seed(seed));
        while ledger.text.len() < bytes {
            if random.bool() {
                ledger.text += random
                    .choice(["Nothing else happened.", "Café closed… 休业。"])
                    .unwrap();
            } else {
                let payee = random
                    .choice(["Ada", "Björn Åberg", "Chen"])
                    .unwrap()
                    .to_owned();
                let amount = random.u32(1..5) * 25;
                for (before, value) in [("Paid ", &payee), (" $", &amount.to_string())] {
                    ledger.text += before;
                    ledger
                        .places
                        .push(ledger.text.len()..ledger.text.len() + value.len());
                    ledger.text += value;
                }
                ledger.text += " today.";
                ledger.payments.push(Payment { payee, amount });
            }
            ledger.text += random.choice(breaks).unwrap();
        }
        ledger
    }

    fn prose(bytes: usize) -> Self {
        Self::new(bytes, 1, &[" ", " ", " ", "\n", "\n\n"])
    }
}

fn input(request: &Request) -> &str {
    let mut turns = request.messages.iter().filter_map(|message| match message {
        Message::User(turn) => Some(&turn.text),
        _ => None,
    });
    turns.next().unwrap()
}

fn payments(text: &str) -> Vec<Value> {
    static PAYMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"Paid ([^$]+) \$(\d+) today").unwrap());
    let found = PAYMENT.captures_iter(text);
    found
        .map(|found| json!({"payee": &found[1], "amount": found[2].parse::<u32>().unwrap()}))
        .collect()
}

fn perfect_reply(request: &Request) -> Reply {
    Reply::text(json!({ "items": payments(input(request)) }).to_string())
}

fn perfect_reader() -> Scripted {
    Scripted::from_fn(|request| Ok(perfect_reply(request)))
}

/// A document with a chunk for each of these, and a model that gives each its answer. Any other request gets `other`.
fn paragraphs(each: &[(&str, Value)], other: Value) -> (String, Scripted) {
    let padded: Vec<_> = each.iter().map(|(text, _)| format!("{text:<60}")).collect();
    let answers: Vec<_> = each
        .iter()
        .map(|(text, answer)| (text.to_string(), answer.clone()))
        .collect();
    let model = Scripted::from_fn(move |request| {
        let own = answers
            .iter()
            .find(|(text, _)| input(request).trim().ends_with(text.as_str()));
        Ok(Reply::text(
            own.map_or(&other, |(_, answer)| answer).to_string(),
        ))
    });
    (padded.join("\n\n"), model)
}

fn by_paragraph() -> Chunks {
    Chunks::chars(100).overlap(0)
}
