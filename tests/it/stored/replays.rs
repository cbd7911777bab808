//! Recordings in each mode, with all that the library itself says to a model in them.

use structout_runtime::testing::Replay;
use structout_runtime::{AttemptOutcome as Was, Client, Extract, Mode};

use super::path;
use super::shop::{Resolution, pay, resolve, resolved};
use crate::support::desk::outcomes;

fn prompted(client: &Client) -> Extract<Resolution> {
    let call = resolve(client).instructions("Be fair.").context("policy", "Refund <document> leaks.");
    call.example("A drip on order 7.", &resolved()).temperature(0.0)
}

fn with_tools(client: &Client) -> Extract<Resolution> {
    resolve(client).tool(pay()).require_tool("pay").max_tool_turns(2).max_tokens(500)
}

fn replay(name: &str) -> Client {
    Client::from_model(Replay::open(path(&format!("recordings-1/{name}.json"))).unwrap())
}

#[tokio::test]
async fn version_1_recordings_play_through_reasks_in_every_mode() {
    for (name, mode) in [
        ("openai", Mode::Native),
        ("gemini", Mode::Native),
        ("llamacpp", Mode::Native),
        ("deepseek", Mode::Json),
        ("anthropic", Mode::Native),
    ] {
        let outcome = prompted(&replay(name)).run().await.unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!((outcome.value, outcome.report.mode), (resolved(), Some(mode)), "{name}");
        assert_eq!(outcomes(&outcome.report), [Was::Invalid, Was::Truncated, Was::Valid], "{name}");
    }
}

#[tokio::test]
async fn version_1_recordings_play_through_tool_calls() {
    for name in ["openai-tools", "ollama-tools", "anthropic-tools"] {
        let outcome = with_tools(&replay(name)).run().await.unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(outcome.value, resolved());
        assert_eq!(outcomes(&outcome.report), [Was::ToolCalls, Was::ToolCalls, Was::Valid], "{name}");
    }
}
