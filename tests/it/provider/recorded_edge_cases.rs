//! Replays real provider replies from `STRUCTOUT_SHARED` that are easy to misread, and real errors
//! for a prompt that exceeds the context window.

use serde_json::Value;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Client, ErrorKind, Mode, Tool, llm_output};

use crate::support::formats::{Turn, Wire};
use crate::support::script::statuses;
use crate::support::server::{Response, Server};
use crate::support::tickets::{Counter, VALID_REPLY, ask, ask_for, finish, serve, tokens};

/// Returns the exchanges in a traffic file, each with its `request`, `status` and `body`.
pub fn traffic_exchanges(name: &str) -> Vec<Value> {
    let folder = std::env::var("STRUCTOUT_SHARED").expect("STRUCTOUT_SHARED is set");
    let text = std::fs::read_to_string(format!("{folder}/traffic/{name}.json")).unwrap();
    serde_json::from_str::<Value>(&text).unwrap()["exchanges"]
        .as_array()
        .unwrap()
        .clone()
}

/// Starts a server that gives the traffic file's responses at these positions and then `last`, and
/// returns it with a client for `model`.
pub async fn serve_traffic(
    model: &str,
    name: &str,
    positions: &[usize],
    last: impl IntoIterator<Item = Response>,
) -> (Server, Client) {
    let exchanges = traffic_exchanges(name);
    let response = |index: &usize| {
        let status = exchanges[*index]["status"].as_u64().unwrap();
        let body = exchanges[*index]["body"].as_str().unwrap();
        let content_type = if body.starts_with('{') {
            "application/json"
        } else {
            "text/event-stream"
        };

        // Chunks of 61 bytes split the events at arbitrary places.
        Response::new(status.try_into().unwrap(), content_type, body).chunks([61])
    };
    serve(model, positions.iter().map(response).chain(last)).await
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_tool_call_that_groq_rejected_gets_feedback_on_its_arguments() {
    #[llm_output]
    struct Person {
        name: String,
    }

    #[llm_output(name = "get_something_by_name")]
    struct Lookup {
        name: String,
    }

    let answer = Wire::Chat.reply(&Turn::text(r#"{"name":"test"}"#));
    let (server, client) = serve_traffic(
        "groq:m",
        "misread--groq-failed-call-to-a-tool",
        &[0, 1, 2],
        Some(answer),
    )
    .await;
    let call = ask_for::<Person>(&client).tool(Tool::read_only(|lookup: Lookup, _| async {
        Ok(lookup.name)
    }));

    let outcome = call.run().await.unwrap();

    assert_eq!(
        (outcome.value.name.as_str(), statuses(&outcome.report)),
        ("test", vec![ToolStatus::BadArguments, ToolStatus::Ok])
    );
    assert!(
        Wire::Chat
            .last_turn(&server.body(1))
            .contains("expected fields: name")
    );
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_truncated_replies_are_truncation_errors() {
    #[llm_output(name = "file_report")]
    #[derive(Debug)]
    struct Incident {
        summary: String,
    }

    // The last column has the input and output tokens of both attempts together.
    for (name, streamed, expected_tokens) in [
        ("cut-call", false, (216, 32)),
        ("length-then-error", true, (86, 20)),
    ] {
        let (_server, client) = serve_traffic(
            "openrouter:m",
            &format!("misread--openrouter-{name}"),
            &[0, 0],
            None,
        )
        .await;

        let error = finish(ask_for::<Incident>(&client).mode(Mode::Tool), streamed)
            .await
            .unwrap_err();

        assert_eq!(
            (error.kind(), tokens(error.report())),
            (ErrorKind::Truncated, expected_tokens),
            "{name}"
        );
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_signed_reasoning_is_sent_back_as_the_provider_accepted_it() {
    #[llm_output(name = "lookup")]
    struct Lookup {
        value: String,
    }

    let name = "misread--openrouter-signed-reasoning";
    let answer = Wire::Chat.stream(&Turn::text(VALID_REPLY));
    let (server, client) = serve_traffic(
        "openrouter:anthropic/claude-haiku-4.5",
        name,
        &[0],
        Some(answer),
    )
    .await;
    let runs = Counter::default();

    finish(
        ask(&client).tool(Tool::read_only(move |_: Lookup, _| {
            std::future::ready(Ok(runs.add()))
        })),
        true,
    )
    .await
    .unwrap();

    // The file's second request is one that the provider accepted.
    let [sent, accepted] = [
        server.body(1),
        traffic_exchanges(name)[1]["request"].clone(),
    ]
    .map(|body| {
        let details = body["messages"][2]["reasoning_details"]
            .as_array()
            .unwrap()
            .clone();
        details
            .iter()
            .map(|detail| ["type", "index", "text", "signature"].map(|key| detail[key].clone()))
            .collect::<Vec<_>>()
    });

    assert_eq!(sent, accepted);
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_stream_without_a_stop_reason_is_complete() {
    let (_server, client) = serve_traffic(
        "compatible:m",
        "misread--stream-without-finish-reason",
        &[0],
        None,
    )
    .await;

    let outcome = finish(ask_for::<u8>(&client), true).await.unwrap();

    assert_eq!((outcome.value, tokens(&outcome.report)), (4, (22, 5)));
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_context_overflows_let_a_larger_model_take_over() {
    for provider in ["anthropic", "deepseek", "openrouter"] {
        let (_server, client) = serve_traffic(
            &format!("{provider}:m"),
            &format!("overflow--{provider}"),
            &[0, 0],
            None,
        )
        .await;

        assert_eq!(
            ask(&client).await.unwrap_err().kind(),
            ErrorKind::TooLarge,
            "{provider}"
        );

        let (_large_server, fallback) = Wire::Gemini.serve_turns([Turn::text(VALID_REPLY)]).await;

        let outcome = ask(&client.fallback(fallback).fallback_on([ErrorKind::TooLarge]))
            .run()
            .await
            .unwrap();

        assert_eq!(outcome.report.model, "gemini:m");
    }
}
