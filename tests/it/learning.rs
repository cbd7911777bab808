//! The ranker that a pool of labelled cases teaches: its excerpts, its opinion beside a model's, its
//! own answers, and the guarantee for all of those together.

mod alone;
mod excerpts;
mod guarantee;
mod novelty;
mod opinions;

use std::sync::LazyLock;

use serde_json::{Value, json};
use structout_runtime::model::{Message, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Examples, Extract, llm_output};

use crate::support::purchase_orders::{labels, text};

#[llm_output]
#[derive(Debug, PartialEq)]
struct Order {
    #[llm(quoted)]
    number: String,
    #[llm(quoted)]
    buyer: String,
    #[llm(quoted)]
    date: jiff::civil::Date,
    #[llm(quoted)]
    total: f64,
}

/// The index of an order that is in no pool.
const NEW: usize = 100;

static POOL: LazyLock<Examples> = LazyLock::new(|| pool(30));

fn pool(count: usize) -> Examples {
    Examples::new((0..count).map(|index| (index.to_string(), text(index), labels(index))))
}

fn order(index: usize) -> Order {
    serde_json::from_value(labels(index)).unwrap()
}

/// Returns the labels of the new order, with one of them changed or added.
fn labels_with(name: &str, value: impl Into<Value>) -> Value {
    let mut labels = labels(NEW);
    labels[name] = value.into();
    labels
}

fn answering(answer: &Value) -> Scripted {
    Scripted::texts([json!(answer).to_string()])
}

fn call(model: &Scripted, input: impl Into<String>) -> Extract<Order> {
    model.client().extract(input.into()).examples_from(&POOL, 2)
}

/// Returns the texts of a request's examples, and then its input.
fn inputs(request: &Request) -> Vec<&str> {
    let turns = request.messages.iter();
    turns
        .filter_map(|message| match message {
            Message::User(turn) => Some(turn.text.as_str()),
            _ => None,
        })
        .collect()
}
