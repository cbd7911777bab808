//! A file of numbered orders and a mock model that reports usage, for tests of costs and batches.

use serde_json::{Value, json};

use crate::command::CommandOutput;
use crate::fixture::Fixture;
use crate::support::batch_service::ScriptedResult;
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;

const EXTRACT: &str = "extract --schema schema.json --jsonl in.jsonl";

/// A price at which each reply of the mock model costs 2, for its 5 output tokens.
pub const PRICE: &str = "--price 0,400000";

/// The mock model, which lists the input's order. For A-2 it invents an order until it gets a
/// re-ask, which starts with "That answer".
pub fn list_order(body: &str) -> ScriptedResult {
    let (_, rest) = body.split_once("Order A-").unwrap();
    let order = format!("A-{}", rest.split('.').next().unwrap());
    let order = if order == "A-2" && !body.contains("That answer") {
        "B-0"
    } else {
        &order
    };
    ScriptedResult::Answers(Turn::text(
        &json!({"orders": [order], "note": null}).to_string(),
    ))
}

/// Writes `in.jsonl`, with one input for each order number.
pub fn write_inputs(fixture: &Fixture, orders: impl IntoIterator<Item = usize>) {
    let line = |order| {
        format!(
            "{}\n",
            json!({"id": order, "input": format!("Order A-{order}.")})
        )
    };
    fixture.write("in.jsonl", orders.into_iter().map(line).collect::<String>());
}

/// Creates a fixture with this many inputs, whose server answers direct requests.
pub async fn direct_fixture(inputs: usize) -> Fixture {
    let mut fixture = Fixture::new().await;
    fixture.server = Server::from_fn(|request| match list_order(&request.body) {
        ScriptedResult::Answers(turn) => Wire::Chat.reply(&turn),
        _ => unreachable!(),
    })
    .await;
    // The numbers start above 2, so that no input needs a re-ask.
    write_inputs(&fixture, 10..10 + inputs);
    fixture
}

/// Runs `extract` on `in.jsonl`, with more options.
pub async fn extract(fixture: &Fixture, options: &str) -> CommandOutput {
    fixture.run(&format!("{EXTRACT} {options}")).await
}

/// Returns each line's order, or the kind of its error.
pub fn outcomes(output: &CommandOutput) -> Vec<String> {
    let outcome = |line: &Value| {
        line["value"]["orders"][0]
            .as_str()
            .or(line["error"]["kind"].as_str())
            .unwrap()
            .to_owned()
    };
    output.lines().iter().map(outcome).collect()
}
