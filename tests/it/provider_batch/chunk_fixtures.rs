//! The document, the model and the prices that the tests of chunked calls share.

use serde_json::json;
use structout_runtime::{Chunks, Client, Extract, Price, Prices};

use super::Fixture;
use crate::support::batch_service::ScriptedResult;
use crate::support::formats::Turn;

/// Returns a document of `lines` numbered lines. Each is so long that a chunk of 300 characters
/// holds only one.
pub(super) fn document(lines: u32) -> String {
    (0..lines)
        .map(|number| format!("Fault no. {number}.{}\n", " Nothing else.".repeat(20)))
        .collect()
}

/// Returns a call that reads each line of the [`document`] as a chunk.
pub(super) fn chunked_call(client: &Client, lines: u32) -> Extract<Vec<u32>> {
    client
        .extract(document(lines))
        .chunked(Chunks::chars(300).overlap(0))
}

/// Returns the numbers of the [`document`]'s lines that a request's body has.
pub(super) fn numbers_in(body: &str) -> Vec<u32> {
    let number = |after: &str| after.split('.').next().unwrap().parse().unwrap();
    body.split("Fault no. ").skip(1).map(number).collect()
}

/// A model that answers with the numbers of all the lines in the request, in a reply of 110 tokens.
pub(super) fn list_numbers(body: &str) -> ScriptedResult {
    ScriptedResult::Answers(
        Turn::text(&json!({"items": numbers_in(body)}).to_string()).usage(100, 10),
    )
}

/// Returns the fixture's client with prices at which a token costs 1 in a batch. A request to
/// [`list_numbers`] then costs 110, and is estimated at a little more.
pub(super) fn priced_client(fixture: &Fixture) -> Client {
    fixture
        .client
        .clone()
        .prices(Prices::new().price("anthropic:m", Price::per_million(2e6, 2e6)))
}
