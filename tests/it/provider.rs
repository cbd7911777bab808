//! The hosted providers: their wire formats, connections, keys and errors. This file has the
//! helpers that several of the modules share.

mod api_keys;
#[cfg(feature = "bridges")]
mod async_openai_bridge;
mod attachments;
pub mod child_process;
mod client_settings;
mod clouds;
mod conformance;
mod errors;
mod http_settings;
mod irregular_responses;
mod model_overrides;
mod rate_limits;
mod reasoning_effort;
mod reasoning_replay;
mod reasoning_text;
pub mod recorded_edge_cases;
mod recordings;
mod request_validity;
mod specs;
mod stop_reasons;
mod stream_assembly;
mod truncated_input;
mod usage;

use serde_json::Value;
use structout_runtime::{Client, ClientBuilder};

use crate::support::formats::{WIRES, Wire};
use crate::support::server::Server;

/// Yields each wire format with `streamed` false and true. Each case is printed, so that a failing
/// test's output names it.
fn wires_streamed_and_not() -> impl Iterator<Item = (Wire, bool)> {
    WIRES
        .into_iter()
        .flat_map(|wire| [(wire, false), (wire, true)])
        .inspect(|(wire, streamed)| println!("{wire:?}, streamed: {streamed}"))
}

/// Returns a builder for `model` that sends its requests to the mock server.
fn builder_for(model: &str, server: &Server) -> ClientBuilder {
    Client::builder(model).base_url(server.url())
}

/// Returns the cap on output tokens in a request's body, in whichever field its format has it.
fn token_cap(body: &Value) -> Option<&Value> {
    [
        "/max_tokens",
        "/max_completion_tokens",
        "/max_output_tokens",
        "/generationConfig/maxOutputTokens",
    ]
    .into_iter()
    .find_map(|pointer| body.pointer(pointer))
}
