//! The providers and models that use each wire format, and mock servers that stand in for them.

use std::collections::VecDeque;
use std::sync::Mutex;

use structout_runtime::Client;
use structout_runtime::provider::{Api, Provider};

use super::formats::{Turn, Wire};
use super::server::{Response, SCRIPT_EXHAUSTED, Server};
use super::tickets::connect;

impl Wire {
    /// Returns a model that takes a temperature, and reasons only when it is asked to.
    pub fn non_reasoning_model(self) -> &'static str {
        match self {
            Self::Responses => "openai:gpt-5.4",
            Self::Chat => "openai-chat:gpt-5.4",
            Self::Anthropic => "anthropic:claude-sonnet-4-6",
            Self::Gemini => "gemini:gemini-2.5-flash-lite",
        }
    }

    /// Returns the name of a provider that uses this format.
    pub fn provider(self) -> &'static str {
        match self {
            Self::Responses => "openai",
            Self::Chat => "openai-chat",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }

    /// Returns the format that `provider:model` uses.
    pub fn of(model: &str) -> Self {
        let (provider, name) = model.split_once(':').unwrap();
        match Provider::named(provider).unwrap().for_model(name).api {
            Api::Responses => Self::Responses,
            Api::Anthropic => Self::Anthropic,
            Api::Gemini => Self::Gemini,
            _ => Self::Chat,
        }
    }

    /// Returns a server that gives these responses, and a client for it.
    pub async fn serve_responses(
        self,
        script: impl IntoIterator<Item = Response>,
    ) -> (Server, Client) {
        let server = Server::start(script).await;
        let client = connect(self.provider(), &server);
        (server, client)
    }

    /// Returns a server that replies with these turns, each streamed if its request asks for that,
    /// and a client for it.
    pub async fn serve_turns(self, turns: impl IntoIterator<Item = Turn>) -> (Server, Client) {
        let turns = Mutex::new(turns.into_iter().enumerate().collect::<VecDeque<_>>());
        let server = Server::from_fn(move |request| {
            let Some((index, turn)) = turns.lock().unwrap().pop_front() else {
                return self.error(SCRIPT_EXHAUSTED);
            };

            let body = request.json();
            let turn = turn.for_tools(&self.tool_names(&body), &format!("answer_{index}"));
            let streamed = body["stream"] == true || request.path.contains("streamGenerateContent");
            if streamed {
                self.stream(&turn)
            } else {
                self.reply(&turn)
            }
        })
        .await;

        let client = connect(self.provider(), &server);
        (server, client)
    }
}
