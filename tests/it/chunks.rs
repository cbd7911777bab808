//! Tests of chunked calls: where the input is split, how the answers are merged, and what happens
//! when a chunk fails. This file has their fixtures.

mod context;
mod failures;
mod far_values;
mod lists;
mod long_records;
mod merging;
mod owners;
mod random_documents;
mod repeats;
mod settings;
mod splitting;
mod tables;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use structout_runtime::model::{Message, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, Extract, LlmOutput, llm_output};

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
struct Payment {
    #[llm(quoted)]
    payee: String,
    #[llm(quoted)]
    amount: u32,
}

#[llm_output]
#[derive(Debug, PartialEq)]
struct Party {
    #[llm(quoted)]
    name: String,
    city: Option<String>,
}

#[llm_output]
#[derive(Debug, PartialEq)]
struct Row {
    #[llm(quoted)]
    item: String,
    #[llm(quoted)]
    amount: f64,
}

/// Returns a model that lists one item for each match of `pattern` in its input. `item` makes that
/// item from the match and the whole input.
fn lister(pattern: &str, item: fn(&regex::Captures<'_>, &str) -> Value) -> Scripted {
    let pattern = Regex::new(pattern).unwrap();
    Scripted::from_fn(move |request| {
        let text = input(request);
        let items: Vec<_> = pattern
            .captures_iter(text)
            .map(|found| item(&found, text))
            .collect();
        Ok(Reply::text(json!({ "items": items }).to_string()))
    })
}

/// Returns a model that lists the matches of `pattern`, whose groups are an item and its amount.
fn row_lister(pattern: &str) -> Scripted {
    lister(
        pattern,
        |found, _| json!({"item": &found[1], "amount": found[2].parse::<f64>().unwrap()}),
    )
}

/// A generated document, with the payments that it states.
#[derive(Default)]
struct PaymentLog {
    text: String,
    payments: Vec<Payment>,
    /// The byte ranges of each payment's payee and amount, in order.
    places: Vec<Range<usize>>,
}

impl PaymentLog {
    /// Generates at least `bytes` of text, with one of the `breaks` after each sentence. Payees and
    /// amounts are few, so that equal payments stand side by side.
    fn new(bytes: usize, seed: u64, breaks: &[&str]) -> Self {
        let mut log = Self::default();
        let mut random = fastrand::Rng::with_seed(seed);
        while log.text.len() < bytes {
            if random.bool() {
                // The multi-byte characters make byte offsets differ from character offsets.
                log.text += random
                    .choice(["Nothing else happened.", "Café closed… 休业。"])
                    .unwrap();
            } else {
                let payee = random
                    .choice(["Ada", "Björn Åberg", "Chen"])
                    .unwrap()
                    .to_owned();
                let amount = random.u32(1..5) * 25;
                for (before, value) in [("Paid ", &payee), (" $", &amount.to_string())] {
                    log.text += before;
                    log.places
                        .push(log.text.len()..log.text.len() + value.len());
                    log.text += value;
                }
                log.text += " today.";
                log.payments.push(Payment { payee, amount });
            }
            log.text += random.choice(breaks).unwrap();
        }
        log
    }

    /// Generates a document of lines and paragraphs.
    fn prose(bytes: usize) -> Self {
        Self::new(bytes, 1, &[" ", " ", " ", "\n", "\n\n"])
    }
}

/// Returns the text of a request's first user turn.
fn input(request: &Request) -> &str {
    let mut turns = request.messages.iter().filter_map(|message| match message {
        Message::User(turn) => Some(&turn.text),
        _ => None,
    });
    turns.next().unwrap()
}

/// Returns a request's text without the tags around its table's headings.
fn headings_and_text(input: &str) -> String {
    let lines = input.lines().filter(|line| !line.starts_with('<'));
    lines.collect::<Vec<_>>().join("\n")
}

/// Returns every payment that the text states in full, as JSON.
fn payments(text: &str) -> Vec<Value> {
    static PAYMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"Paid ([^$]+) \$(\d+) today").unwrap());
    let found = PAYMENT.captures_iter(text);
    found
        .map(|found| json!({"payee": &found[1], "amount": found[2].parse::<u32>().unwrap()}))
        .collect()
}

/// Answers with exactly the payments in the request's input.
fn perfect_reply(request: &Request) -> Reply {
    Reply::text(json!({ "items": payments(input(request)) }).to_string())
}

/// Returns a model that gives [`perfect_reply`] to every request.
fn perfect_reader() -> Scripted {
    Scripted::from_fn(|request| Ok(perfect_reply(request)))
}

/// Returns a document with a paragraph for each of these texts, and a model that gives each
/// paragraph its answer. Any other request gets `other`.
fn paragraphs(each: &[(&str, Value)], other: Value) -> (String, Scripted) {
    // Two paragraphs of 60 characters do not fit in one chunk of `by_paragraph`.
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

/// Returns settings that make a chunk of each of the [`paragraphs`].
fn by_paragraph() -> Chunks {
    Chunks::chars(100).overlap(0)
}

/// Returns a call that reads each of the [`paragraphs`] of `text` as a chunk.
fn call_by_paragraph<T: LlmOutput + Send>(model: &Scripted, text: &str) -> Extract<T> {
    model.client().extract(text).chunked(by_paragraph())
}

/// Returns a call that reads the payments of `log` in chunks of `chars` characters.
fn payments_call(model: &Scripted, log: &PaymentLog, chars: usize) -> Extract<Vec<Payment>> {
    model
        .client()
        .extract(&log.text)
        .chunked(Chunks::chars(chars))
}
