//! Tests `structout probe` against a mock Chat Completions server.

use serde_json::{Value, json};

use crate::command::{BAD_USAGE, CommandOutput, FAILURE, SUCCESS, structout};
use crate::support::server::{Response, Server};

/// The reply to each of the probe's inputs, by a phrase in that input.
const ANSWERS: [(&str, &str); 6] = [
    ("serial is", r#"{"serial":4711,"change":-4,"stars":3}"#),
    ("colour is", r#"{"colour":"red","weight":null}"#),
    (
        "orders A-10",
        r#"{"orders":["A-10","B-22"],"email":"shop@example.com"}"#,
    ),
    (
        "votes:",
        concat!(
            r#"{"votes":[{"key":"yes","value":3},{"key":"no","value":1}],"#,
            r#""point":{"item1":4,"item2":7}}"#
        ),
    ),
    ("250 cents", r#"{"value":{"kind":"refund","cents":250}}"#),
    (
        "folder home",
        r#"{"name":"home","folders":[{"name":"docs","folders":[]}]}"#,
    ),
];

/// Starts a Chat Completions server that rejects any request that contains the text `rejected`.
async fn server_rejecting(rejected: &'static str) -> Server {
    Server::from_fn(move |request| {
        if request.body.contains(rejected) {
            let message = format!("no {rejected} here");
            return Response::json(400, &json!({"error": {"message": message}}));
        }

        let message = assistant_message(&request.body);
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 1});
        let reply = |key: &str| {
            let choice = json!({key: message, "finish_reason": "stop"});
            json!({"choices": [choice], "usage": usage})
        };
        if request.json()["stream"] == true {
            Response::events(format!("data: {}\n\n", reply("delta")))
        } else {
            Response::json(200, &reply("message"))
        }
    })
    .await
}

/// Returns the mock model's message for a request: the tool call that it asks for, or an answer.
fn assistant_message(body: &str) -> Value {
    if body.contains("parcel 7") && !body.contains("tool_call_id") {
        let function = json!({"name": "find_parcel", "arguments": "{\"id\":7}"});
        return json!({"tool_calls": [{"id": "c", "function": function}]});
    }
    let answer = ANSWERS.iter().find(|(phrase, _)| body.contains(phrase));
    json!({"content": answer.map_or(r#"{"name":"Lisbon"}"#, |(_, answer)| answer)})
}

/// Runs the probe of `model` at `server`, with more `options`.
async fn probe(model: &str, server: &Server, options: &[&str]) -> CommandOutput {
    let mut command = structout();
    command
        .env_clear()
        .args(["probe", model, "--base-url", &server.url()])
        .args(options);

    tokio::task::spawn_blocking(move || CommandOutput::of(&mut command, ""))
        .await
        .unwrap()
}

#[tokio::test]
async fn the_table_says_what_works_and_what_it_cost() {
    let server = server_rejecting("nothing at all").await;

    let output = probe("vllm:m", &server, &[]).await;

    let table = output.stdout;
    // There are 15 checks, and the one with a tool takes two requests.
    assert_eq!(output.code, SUCCESS, "{table}");
    assert_eq!(table.matches(" works ").count(), 15, "{table}");
    assert_eq!(server.count(), 16, "{table}");
    assert!(
        table.contains("16 requests, 1600 tokens in and 16 out"),
        "{table}"
    );

    // The mock model's answer about the colour is valid, but is not what the input says.
    let wrong: Vec<_> = table
        .lines()
        .filter(|line| line.contains("not what the input says"))
        .collect();
    assert!(
        matches!(wrong[..], [line] if line.starts_with("options and an enum")),
        "{table}"
    );
}

#[tokio::test]
async fn a_rejected_schema_fails_only_its_own_check() {
    let output = probe(
        "compatible:m",
        &server_rejecting("$defs").await,
        &["--json"],
    )
    .await;

    let findings: Value = serde_json::from_str(&output.stdout).unwrap();
    let failed: Vec<_> = findings["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["verdict"] != "works")
        .collect();
    assert_eq!(
        (output.code, failed.len(), &failed[0]["name"]),
        (FAILURE, 1, &json!("recursion"))
    );
    assert!(
        failed[0]["detail"]
            .as_str()
            .unwrap()
            .contains("no $defs here")
    );
}

#[tokio::test]
async fn a_feature_that_the_provider_lacks_is_not_sent() {
    let output = probe("deepseek:m", &server_rejecting("json_schema").await, &[]).await;

    let table = output.stdout;
    assert_eq!(
        (output.code, table.matches("not offered").count()),
        (SUCCESS, 2),
        "{table}"
    );
}

#[tokio::test]
async fn a_bad_key_or_model_stops_the_probe_at_once() {
    for status in [401, 404] {
        let server = Server::always(Response::json(
            status,
            &json!({"error": {"message": "unknown"}}),
        ))
        .await;

        let output = probe("groq:m", &server, &[]).await;

        assert!(
            output.code == BAD_USAGE
                && output.stdout.is_empty()
                && output.stderr.contains("unknown")
                && server.count() == 1,
            "{output:?}"
        );
    }
}
