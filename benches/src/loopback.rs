//! The tests' loopback server and reply builders, on a thread of their own.

#[cfg(feature = "provider-batch")]
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support/batch_service/mod.rs"]
mod batch_service;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support/formats.rs"]
mod formats;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support/server.rs"]
mod server;

#[cfg(feature = "provider-batch")]
pub use batch_service::{BatchService, ScriptedResult};
pub use formats::{Turn, Wire};
use serde_json::json;
pub use server::{Received, Response, Server};
use tokio::runtime::{Builder, Runtime};

use crate::Fallible;

/// A server on loopback, which stops when this is dropped.
pub struct Loopback {
    pub server: Server,
    /// The server has a runtime of its own, so that its tasks are not counted among the clients'.
    _runtime: Runtime,
}

impl Loopback {
    pub fn start(
        respond: impl Fn(&Received) -> Response + Send + Sync + 'static,
    ) -> Fallible<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        Ok(Self {
            server: runtime.block_on(Server::unrecorded(respond)),
            _runtime: runtime,
        })
    }
}

/// Returns a Chat Completions reply, with the fields that async-openai's types insist on.
pub fn reply(turn: &Turn) -> Response {
    let mut body = Wire::Chat.body(turn);
    body["object"] = json!("chat.completion");
    body["created"] = json!(1);
    body["usage"] = json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 });
    Response::json(200, &body)
}

/// Returns a Chat Completions stream whose deltas have `size` characters.
pub fn streamed(turn: &Turn, size: usize) -> Response {
    Response::events(Wire::Chat.events(turn, size).concat())
}
