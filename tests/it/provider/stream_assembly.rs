//! How the deltas of a Chat Completions stream are assembled into one reply.

use serde_json::{Value, json};
use structout_runtime::stream::Event;

use crate::support::formats::{Turn, Wire, event};
use crate::support::server::Response;
use crate::support::tickets::{Counter, VALID_REPLY, ask, ask_for, find_order, finish, serve};

/// Returns a Chat Completions stream with an event for each delta, followed by `ending`. `<U>` in
/// a delta becomes `\u`, because a Rust string cannot hold half of a surrogate pair.
fn chat_stream(deltas: &[Value], ending: &str) -> Response {
    let events: String = deltas
        .iter()
        .map(|delta| event(&json!({"choices": [{"delta": delta}]})))
        .collect();
    Response::events((events + ending).replace("<U>", "\\u"))
}

/// The events that end a stream normally.
const STOP_EVENTS: &str =
    "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";

/// The event that reports a stream's usage.
const USAGE_EVENT: &str = "data: {\"choices\":[],\"usage\":{\"completion_tokens\":5}}\n\n";

#[tokio::test]
async fn a_stream_with_no_stop_reason_gives_an_answer_if_complete_but_runs_no_tool() {
    // A stream with no stop reason is complete only if it has both its usage and `[DONE]`.
    let usage_and_done = format!("{USAGE_EVENT}data: [DONE]\n\n");
    let text = [json!({"content": VALID_REPLY})];
    let call = [json!({
        "tool_calls": [
            {"id": "c1", "function": {"name": "find_order", "arguments": "{\"id\":7}"}},
        ],
    })];

    for (response, succeeds) in [
        (chat_stream(&text, &usage_and_done), true),
        (chat_stream(&text, USAGE_EVENT), false),
        (chat_stream(&text, "data: [DONE]\n\n"), false),
        (chat_stream(&call, &usage_and_done), false),
    ] {
        let (server, client) = Wire::Chat.serve_responses([response]).await;
        let runs = Counter::default();

        let result = finish(ask(&client).retries(0).tool(find_order(&runs)), true).await;

        assert_eq!(
            (result.is_ok(), runs.get(), server.count()),
            (succeeds, 0, 1)
        );
    }
}

#[tokio::test]
async fn deltas_with_different_ids_are_one_tool_call_until_a_new_name() {
    let delta = |id: &str, function: Value| {
        json!({
            "tool_calls": [{"index": 0, "id": id, "function": function}],
        })
    };
    let deltas = [
        delta("a", json!({"name": "find_order", "arguments": ""})),
        delta("b", json!({"arguments": "{\"id\""})),
        delta("c", json!({"name": "", "arguments": ":7}"})),
        delta(
            "d",
            json!({"name": "find_order", "arguments": "{\"id\":8}"}),
        ),
    ];
    let (_server, client) = Wire::Chat
        .serve_responses([
            chat_stream(&deltas, STOP_EVENTS),
            Wire::Chat.stream(&Turn::text(VALID_REPLY)),
        ])
        .await;

    let report = finish(ask(&client).tool(find_order(&Counter::default())), true)
        .await
        .unwrap()
        .report;
    let calls: Vec<_> = report
        .tool_calls
        .iter()
        .map(|call| (call.id.as_str(), call.result.as_str()))
        .collect();

    assert_eq!(
        calls,
        [("a", "order 7 has shipped"), ("d", "order 8 has shipped")]
    );
}

#[tokio::test]
async fn a_surrogate_pair_that_is_split_between_events_is_joined() {
    // The pieces spell two emoji, each split between its surrogates, and then an escaped backslash
    // before text that only looks like a surrogate.
    let pieces = [
        r#"{"value":"a<U>d83d"#,
        "<U>de00<U>D83C",
        "",
        r#"<U>df89 \\ud83d"}"#,
    ];
    let as_text = pieces.map(|piece| json!({"content": piece}));
    let as_call = pieces.map(|piece| {
        json!({
            "tool_calls": [{"id": "c", "function": {"name": "String", "arguments": piece}}],
        })
    });

    for deltas in [as_text, as_call] {
        let (_server, client) = Wire::Chat
            .serve_responses([chat_stream(&deltas, STOP_EVENTS)])
            .await;
        let mut events = ask_for::<String>(&client).stream();

        let mut shown = String::new();
        while let Some(event) = events.next().await {
            match event.unwrap() {
                Event::Text { text, .. } => shown += &text,
                Event::Done(outcome) => assert_eq!(outcome.value, r"a😀🎉 \ud83d"),
                _ => {}
            }
        }

        assert_eq!(shown, r"a😀🎉 \ud83d");
    }
}

#[tokio::test]
async fn an_unpaired_surrogate_in_a_stream_is_an_error() {
    for halves in [
        ["<U>d83d", ""],
        ["", "<U>de00"],
        ["<U>d83d", "<U>d83d"],
        ["<U>d83dx", "<U>de00"],
    ] {
        let deltas =
            [r#"{"value":""#, halves[0], halves[1], r#""}"#].map(|piece| json!({"content": piece}));
        let (_server, client) = Wire::Chat
            .serve_responses([chat_stream(&deltas, STOP_EVENTS)])
            .await;

        let error = finish(ask_for::<String>(&client).retries(0), true)
            .await
            .unwrap_err();

        assert!(
            error.to_string().contains("half of a character"),
            "{halves:?}: {error}"
        );
    }
}

#[tokio::test]
async fn streamed_reasoning_goes_back_merged_by_index_and_type() {
    let detail = |members: Value| json!({"reasoning_details": [members]});
    let deltas = [
        detail(json!({"type": "reasoning.text", "index": 0, "text": "Look ", "signature": null})),
        detail(json!({"type": "reasoning.encrypted", "index": 0, "data": "AAA"})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "it up."})),
        detail(json!({"type": "reasoning.encrypted", "index": 0, "data": "BBB"})),
        detail(json!({"type": "reasoning.text", "index": 0, "signature": "c2ln"})),
        detail(json!({"type": "reasoning.text", "index": 1, "text": "Now."})),
        json!({
            "tool_calls": [
                {"id": "c", "function": {"name": "find_order", "arguments": "{\"id\":7}"}},
            ],
        }),
    ];
    let (server, client) = serve(
        "openrouter:m",
        [
            chat_stream(&deltas, STOP_EVENTS),
            Wire::Chat.stream(&Turn::text(VALID_REPLY)),
        ],
    )
    .await;

    finish(ask(&client).tool(find_order(&Counter::default())), true)
        .await
        .unwrap();

    let merged = json!([
        {"type": "reasoning.text", "index": 0, "text": "Look it up.", "signature": "c2ln"},
        {"type": "reasoning.encrypted", "index": 0, "data": "AAA"},
        {"type": "reasoning.encrypted", "index": 0, "data": "BBB"},
        {"type": "reasoning.text", "index": 1, "text": "Now."},
    ]);

    assert_eq!(
        Wire::Chat.conversation(&server.body(1))[1]["reasoning_details"],
        merged
    );
}
