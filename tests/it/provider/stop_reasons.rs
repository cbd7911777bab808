//! Stop reasons and stream assembly: tools run only if their reply is known to have ended cleanly,
//! and a stream's deltas add up to one reply.

use serde_json::{Value, json};
use structout_runtime::stream::Event;
use structout_runtime::{ErrorKind, Usage};

use crate::support::desk::{Counter, GOOD, ask, ask_for, find_order, finish, good_ticket, serve};
use crate::support::formats::{Turn, WIRES, Wire, event};
use crate::support::server::{Response, Server};

/// Returns the response for a turn, with `reason` in place of its normal stop reason.
fn with_stop_reason(wire: Wire, turn: &Turn, reason: &str, streamed: bool) -> Response {
    let text = if streamed {
        wire.events(turn, 4).concat()
    } else {
        wire.body(turn).to_string()
    };

    let clean_reason = concat!(
        r#""(finish_reason|stop_reason|finishReason|status)":"#,
        r#""(stop|tool_calls|end_turn|tool_use|STOP|completed)""#,
    );
    let text = regex::Regex::new(clean_reason)
        .unwrap()
        .replace_all(&text, format!(r#""$1":"{reason}""#))
        .into_owned();

    if streamed {
        Response::events(text)
    } else {
        Response::new(200, "application/json", text)
    }
}

fn tool_call() -> Turn {
    Turn::call("c1", "find_order", r#"{"id":7}"#)
}

#[tokio::test]
async fn no_tool_call_runs_unless_its_reply_ended_cleanly() {
    use ErrorKind::{BadRequest, Invalid, Refused, Truncated, Unavailable};

    let mut cases = vec![
        (Wire::Anthropic, "schema_enforcement_failed", Unavailable),
        (Wire::Anthropic, "pause_turn", Unavailable),
        (Wire::Gemini, "CONTINUATION", Truncated),
        (Wire::Gemini, "MALFORMED_RESPONSE", Unavailable),
        (Wire::Gemini, "MISSING_THOUGHT_SIGNATURE", BadRequest),
        (Wire::Gemini, "ESCALATION", Refused),
        (Wire::Gemini, "PUP_LIMITED_DISABLED", Refused),
        (Wire::Gemini, "UNEXPECTED_TOOL_CALL", Invalid),
    ];
    cases.extend(WIRES.map(|wire| (wire, "a_reason_of_next_year", Unavailable)));

    for ((wire, reason, kind), streamed) in cases
        .into_iter()
        .flat_map(|case| [(case, false), (case, true)])
    {
        let (_server, client) = wire
            .serve_responses(vec![
                with_stop_reason(wire, &tool_call(), reason, streamed);
                3
            ])
            .await;
        let runs = Counter::default();

        let error = finish(ask(&client).tool(find_order(&runs)), streamed)
            .await
            .unwrap_err();

        assert_eq!(
            (error.kind(), runs.get()),
            (kind, 0),
            "{wire:?} {reason}: {error}"
        );

        // A failed attempt's tokens are still counted.
        assert_eq!(
            error.report().usage.input_tokens,
            10 * error.report().attempts.len() as u64
        );
    }
}

#[tokio::test]
async fn an_answer_is_accepted_under_an_unknown_stop_reason() {
    for wire in WIRES {
        let (_server, client) = wire
            .serve_responses([with_stop_reason(
                wire,
                &Turn::text(GOOD),
                "done_for_now",
                false,
            )])
            .await;

        assert_eq!(ask(&client).await.unwrap(), good_ticket());
    }
}

#[tokio::test]
async fn an_answer_is_retried_under_a_stop_reason_that_voids_it() {
    for reason in ["schema_enforcement_failed", "pause_turn"] {
        let draft = with_stop_reason(
            Wire::Anthropic,
            &Turn::text(r#"{"title":"draft","priority":5}"#),
            reason,
            false,
        );
        let (server, client) = Wire::Anthropic
            .serve_responses([draft, Wire::Anthropic.reply(&Turn::text(GOOD))])
            .await;

        assert_eq!(
            (ask(&client).await.unwrap(), server.body(0)),
            (good_ticket(), server.body(1))
        );
    }
}

#[tokio::test]
async fn the_upstream_stop_reason_overrides_a_gateways_clean_one() {
    for (native, kind) in [
        ("max_output_tokens", ErrorKind::Truncated),
        ("MAX_TOKENS", ErrorKind::Truncated),
        ("SAFETY", ErrorKind::Refused),
    ] {
        let mut body = Wire::Chat.body(&tool_call());
        body["choices"][0]["native_finish_reason"] = json!(native);
        let (_server, client) = serve("openrouter:m", vec![Response::json(200, &body); 2]).await;
        let runs = Counter::default();

        assert_eq!(
            (
                ask(&client)
                    .tool(find_order(&runs))
                    .await
                    .unwrap_err()
                    .kind(),
                runs.get()
            ),
            (kind, 0)
        );
    }
}

#[tokio::test]
async fn any_sign_of_truncation_stops_the_tool_calls() {
    let mut native_reason = Wire::Chat.body(&tool_call());
    native_reason["choices"][0]["finish_reason"] = Value::Null;
    native_reason["choices"][0]["native_finish_reason"] = json!("max_output_tokens");

    let mut incomplete_item = Wire::Responses.body(&tool_call());
    let items = incomplete_item["output"].as_array_mut().unwrap();
    items.last_mut().unwrap()["status"] = json!("incomplete");

    let mut incomplete_details = Wire::Responses.body(&tool_call());
    incomplete_details["status"] = Value::Null;
    incomplete_details["incomplete_details"] = json!({"reason": "max_output_tokens"});

    for (wire, body) in [
        (Wire::Chat, native_reason),
        (Wire::Responses, incomplete_item),
        (Wire::Responses, incomplete_details),
    ] {
        let (_server, client) = wire
            .serve_responses(vec![Response::json(200, &body); 2])
            .await;
        let runs = Counter::default();

        let error = ask(&client).tool(find_order(&runs)).await.unwrap_err();

        assert_eq!(
            (error.kind(), runs.get()),
            (ErrorKind::Truncated, 0),
            "{body}"
        );
    }
}

/// Returns a Chat Completions stream with an event for each delta, followed by `ending`. `HALF` in
/// a delta becomes `\u`, because a Rust string cannot hold half of a surrogate pair.
fn chat_stream(deltas: &[Value], ending: &str) -> Response {
    let events: String = deltas
        .iter()
        .map(|delta| event(&json!({"choices": [{"delta": delta}]})))
        .collect();
    Response::events((events + ending).replace("HALF", "\\u"))
}

/// The events that end a stream normally.
const STOP_EVENTS: &str =
    "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";
const USAGE_EVENT: &str = "data: {\"choices\":[],\"usage\":{\"completion_tokens\":5}}\n\n";

#[tokio::test]
async fn a_stream_with_no_stop_reason_gives_an_answer_if_complete_but_runs_no_tool() {
    // Such a stream counts as complete only if it has both its usage and `[DONE]`.
    let whole = format!("{USAGE_EVENT}data: [DONE]\n\n");
    let text = [json!({"content": GOOD})];
    let call = [json!({
        "tool_calls": [
            {"id": "c1", "function": {"name": "find_order", "arguments": "{\"id\":7}"}},
        ],
    })];

    for (response, succeeds) in [
        (chat_stream(&text, &whole), true),
        (chat_stream(&text, USAGE_EVENT), false),
        (chat_stream(&text, "data: [DONE]\n\n"), false),
        (chat_stream(&call, &whole), false),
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
    let piece = |id: &str, function: Value| {
        json!({
            "tool_calls": [{"index": 0, "id": id, "function": function}],
        })
    };
    let pieces = [
        piece("a", json!({"name": "find_order", "arguments": ""})),
        piece("b", json!({"arguments": "{\"id\""})),
        piece("c", json!({"name": "", "arguments": ":7}"})),
        piece(
            "d",
            json!({"name": "find_order", "arguments": "{\"id\":8}"}),
        ),
    ];
    let (_server, client) = Wire::Chat
        .serve_responses([
            chat_stream(&pieces, STOP_EVENTS),
            Wire::Chat.stream(&Turn::text(GOOD)),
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
    let pieces = [
        r#"{"value":"aHALFd83d"#,
        "HALFde00HALFD83C",
        "",
        r#"HALFdf89 \\ud83d"}"#,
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
        ["HALFd83d", ""],
        ["", "HALFde00"],
        ["HALFd83d", "HALFd83d"],
        ["HALFd83dx", "HALFde00"],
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
            Wire::Chat.stream(&Turn::text(GOOD)),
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

#[tokio::test]
async fn each_providers_own_usage_fields_and_request_id_are_read() {
    let counts = |usage: Usage| {
        (
            usage.input_tokens,
            usage.output_tokens,
            usage.cached_tokens,
            usage.reasoning_tokens,
        )
    };

    for (model, usage, expected) in [
        (
            "compatible:m",
            json!({"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109}),
            (35, 74, 0, 62),
        ),
        (
            "mistral:m",
            json!({"prompt_tokens": 90, "completion_tokens": 5, "num_cached_tokens": 64}),
            (90, 5, 64, 0),
        ),
        (
            "anthropic:m",
            json!({
                "input_tokens": 9,
                "output_tokens": 70,
                "output_tokens_details": {"thinking_tokens": 59},
            }),
            (9, 70, 0, 59),
        ),
    ] {
        let mut body = Wire::of(model).body(&Turn::text(GOOD));
        body["usage"] = usage;
        let server =
            Server::always(Response::json(200, &body).header("mistral-correlation-id", "m-1"))
                .await;

        let report = ask(&crate::support::desk::connect_to(model, &server))
            .run()
            .await
            .unwrap()
            .report;

        assert_eq!(
            (
                counts(report.usage),
                report.attempts[0].request_id.as_deref()
            ),
            (expected, Some("m-1")),
            "{model}"
        );
    }
}
