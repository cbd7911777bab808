//! Writes a model's turn in each of the four wire formats, whole or as a stream.

// The benchmarks include this file by `#[path]`, which changes where its modules are looked for.
// Explicit paths work both there and here.
#[path = "formats/anthropic.rs"]
mod anthropic;
#[path = "formats/chat.rs"]
mod chat;
#[path = "formats/errors.rs"]
mod errors;
#[path = "formats/gemini.rs"]
mod gemini;
#[path = "formats/responses.rs"]
mod responses;
#[path = "formats/sse.rs"]
mod sse;
#[path = "formats/turn.rs"]
mod turn;

use serde_json::Value;

use self::sse::named_event;
#[allow(
    unused_imports,
    reason = "the benchmarks and the binary's tests use only a part"
)]
pub use self::{
    sse::event,
    turn::{THOUGHT, Turn},
};
use super::server::Response;

/// The number of characters of text in each event of a stream, unless a test chooses another.
const CHARS_PER_EVENT: usize = 4;

/// A wire format. `Responses` and `Chat` are OpenAI's two APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Responses,
    Chat,
    Anthropic,
    Gemini,
}

pub const WIRES: [Wire; 4] = [Wire::Responses, Wire::Chat, Wire::Anthropic, Wire::Gemini];

impl Wire {
    /// Returns the turn as one JSON response.
    pub fn reply(self, turn: &Turn) -> Response {
        self.with_request_id(Response::json(200, &self.body(turn)))
    }

    /// Returns the turn as a response of server-sent events.
    pub fn stream(self, turn: &Turn) -> Response {
        self.with_request_id(Response::events(
            self.events(turn, CHARS_PER_EVENT).concat(),
        ))
    }

    fn with_request_id(self, response: Response) -> Response {
        let name = match self {
            Self::Anthropic => "request-id",
            _ => "x-request-id",
        };
        response.header(name, "req_1")
    }

    /// Returns the JSON body of [`Self::reply`].
    pub fn body(self, turn: &Turn) -> Value {
        match self {
            Self::Responses => responses::body(turn),
            Self::Chat => chat::body(turn),
            Self::Anthropic => anthropic::body(turn),
            Self::Gemini => gemini::body(turn),
        }
    }

    /// Returns the turn's server-sent events, with text in pieces of `size` characters.
    pub fn events(self, turn: &Turn, size: usize) -> Vec<String> {
        match self {
            Self::Responses => responses::events(turn, size)
                .iter()
                .map(named_event)
                .collect(),
            Self::Anthropic => anthropic::events(turn, size)
                .iter()
                .map(named_event)
                .collect(),
            Self::Gemini => gemini::events(turn, size).iter().map(event).collect(),
            Self::Chat => chat::events(turn, size)
                .iter()
                .map(event)
                .chain(["data: [DONE]\n\n".to_owned()])
                .collect(),
        }
    }

    /// Returns the events of a text turn, without those that say how it ended.
    pub fn unfinished_events(self, text: &str) -> String {
        let events = self.events(&Turn::text(text), CHARS_PER_EVENT);
        // Anthropic ends with `message_delta` and `message_stop`, and Chat with the finish reason,
        // the usage and `[DONE]`.
        let closing_events = match self {
            Self::Responses | Self::Gemini => 1,
            Self::Anthropic => 2,
            Self::Chat => 3,
        };
        events[..events.len() - closing_events].concat()
    }
}
