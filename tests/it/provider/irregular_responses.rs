//! Responses that deviate from their wire format, as gateways and compatible servers send them.

use serde_json::{Value, json};
use structout_runtime::tool::ToolStatus;
use structout_runtime::{AttemptOutcome, ErrorKind, Mode, Tool, ToolError, llm_output};

use crate::support::formats::{Turn, Wire, event};
use crate::support::server::Response;
use crate::support::tickets::{
    Counter, INVALID_REPLY, VALID_REPLY, ask, find_order, finish, good_ticket, outcomes,
};

/// Returns a Chat Completions body with one choice, which has this finish reason and message.
fn chat_body(finish_reason: &str, message: Value) -> Value {
    json!({"choices": [{"finish_reason": finish_reason, "message": message}]})
}

fn http_200(body: &Value) -> Response {
    Response::json(200, body)
}

#[tokio::test]
async fn a_200_with_no_answer_is_classified_by_the_error_in_its_body() {
    use ErrorKind::{Quota, RateLimited, Refused, Unavailable};

    let failed = |code: &str| {
        json!({
            "status": "failed",
            "output": [],
            "error": {"code": code, "message": "went away"},
        })
    };

    // Each case is a format, a body, the error's kind, and the number of requests, which is 3 for a
    // transient error.
    let cases = [
        (
            Wire::Chat,
            json!({"error": {"code": 502, "message": "upstream went away"}}),
            Unavailable,
            3,
        ),
        (
            Wire::Chat,
            json!({"error": {"code": 429, "message": "went away"}}),
            RateLimited,
            3,
        ),
        (
            Wire::Chat,
            json!({"error": {"code": 402, "message": "went away"}}),
            Quota,
            1,
        ),
        (
            Wire::Chat,
            json!({"id": null, "choices": null, "usage": null}),
            Unavailable,
            3,
        ),
        (Wire::Chat, json!({"choices": []}), Unavailable, 3),
        (
            Wire::Chat,
            chat_body("error", json!({"content": VALID_REPLY})),
            Unavailable,
            3,
        ),
        (
            Wire::Chat,
            chat_body("insufficient_system_resource", json!({"content": "{\"ti"})),
            Unavailable,
            3,
        ),
        (Wire::Responses, failed("server_error"), Unavailable, 3),
        (
            Wire::Responses,
            failed("rate_limit_exceeded"),
            RateLimited,
            3,
        ),
        (Wire::Responses, failed("invalid_prompt"), Refused, 1),
        (Wire::Responses, json!({}), Unavailable, 3),
        (Wire::Anthropic, json!({}), Unavailable, 3),
        (Wire::Gemini, json!({}), Unavailable, 3),
    ];

    for (wire, body, kind, requests) in cases {
        let (server, client) = wire.serve_responses(vec![http_200(&body); 4]).await;

        let error = ask(&client).await.unwrap_err();

        assert_eq!(
            (error.kind(), server.count()),
            (kind, requests),
            "{wire:?} {body}"
        );
        assert_eq!(
            server.body(0),
            server.body(requests - 1),
            "a retry repeats the request, unlike a re-ask"
        );

        // Any error but a refusal must repeat the provider's message, if there is one.
        assert!(
            kind == Refused
                || body.get("error").is_none()
                || error.to_string().contains("went away"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn unusual_envelopes_around_a_valid_answer_succeed() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let thinking = json!({"type": "thinking", "thinking": [text(INVALID_REPLY)]});
    let message = |phase: &str, text: &str| {
        json!({
            "type": "message",
            "phase": phase,
            "content": [{"type": "output_text", "text": text}],
        })
    };
    let draft = r#"{"title":"draft","priority":5}"#;
    let output = [
        json!({"type": "new_kind_of_item"}),
        message("commentary", draft),
        message("final_answer", VALID_REPLY),
    ];
    let cases = [
        (
            Wire::Chat,
            json!({
                "service_tier": "on_demand",
                "choices": [{"finish_reason": "eos_token", "message": {"content": VALID_REPLY}}],
            }),
        ),
        (
            Wire::Chat,
            json!({
                "id": 7,
                "error": null,
                "usage": {"prompt_tokens": null},
                "choices": [{"message": {"content": VALID_REPLY}}],
            }),
        ),
        (
            Wire::Chat,
            chat_body(
                "stop",
                json!({"content": VALID_REPLY, "refusal": "", "tool_calls": null}),
            ),
        ),
        (
            Wire::Chat,
            chat_body(
                "stop",
                json!({"content": [thinking, text(&VALID_REPLY[..9]), text(&VALID_REPLY[9..])]}),
            ),
        ),
        (
            Wire::Responses,
            json!({"status": "completed", "error": null, "output": output}),
        ),
        (
            Wire::Anthropic,
            json!({
                "content": [{"type": "redacted_thinking", "data": "eA=="}, text(VALID_REPLY)],
                "stop_reason": "end_turn",
            }),
        ),
    ];

    for (wire, body) in cases {
        let (_server, client) = wire.serve_responses([http_200(&body)]).await;
        assert_eq!(
            ask(&client)
                .await
                .unwrap_or_else(|error| panic!("{body}: {error}")),
            good_ticket()
        );
    }
}

#[tokio::test]
async fn other_stop_reasons_for_the_token_limit_are_truncation() {
    let cases = [
        (
            Wire::Chat,
            chat_body("model_length", json!({"content": "{\"ti"})),
        ),
        (
            Wire::Anthropic,
            json!({
                "content": [{"type": "text", "text": "{\"ti"}],
                "stop_reason": "model_context_window_exceeded",
            }),
        ),
    ];

    for (wire, body) in cases {
        let (_server, client) = wire.serve_responses(vec![http_200(&body); 2]).await;
        assert_eq!(
            ask(&client).await.unwrap_err().kind(),
            ErrorKind::Truncated,
            "{body}"
        );
    }
}

#[llm_output(name = "list_queues")]
struct ListQueues {}

#[tokio::test]
async fn tool_calls_with_irregular_arguments_and_ids_are_run_and_answered() {
    // The arguments are an object, empty, `null` and absent. The ids are repeated, empty and
    // absent.
    let calls = json!([
        {"id": "a", "type": "function", "function": {"name": "find_order", "arguments": {"id": 7}}},
        {"id": "a", "type": "function", "function": {"name": "list_queues", "arguments": ""}},
        {"id": "", "function": {"name": "list_queues", "arguments": "null"}},
        {"function": {"name": "list_queues"}},
    ]);
    let script = [
        http_200(&chat_body("stop", json!({"tool_calls": calls}))),
        Wire::Chat.reply(&Turn::text(VALID_REPLY)),
    ];
    let (server, client) = Wire::Chat.serve_responses(script).await;
    let queues =
        Tool::read_only(|_: ListQueues, _| async { Ok::<_, ToolError>(["roofs", "doors"]) });

    let report = ask(&client)
        .tool(find_order(&Counter::default()))
        .tool(queues)
        .run()
        .await
        .unwrap()
        .report;

    assert_eq!(
        report
            .tool_calls
            .iter()
            .map(|call| call.status)
            .collect::<Vec<_>>(),
        [ToolStatus::Ok; 4]
    );

    // The calls go back in the regular form, each with an id of its own.
    let body = server.body(1);
    let replayed = Wire::Chat.conversation(&body)[1]["tool_calls"]
        .as_array()
        .unwrap()
        .clone();

    assert!(
        replayed
            .iter()
            .all(|call| call["type"] == "function" && call["function"]["arguments"].is_string()),
        "{body}"
    );

    let mut ids: Vec<_> = replayed
        .iter()
        .map(|call| call["id"].as_str().unwrap().to_owned())
        .collect();

    assert_eq!(Wire::Chat.answered_ids(&body), ids);

    ids.retain(|id| !id.is_empty());
    assert_eq!(
        ids.iter().collect::<std::collections::HashSet<_>>().len(),
        4,
        "{ids:?}"
    );
}

#[tokio::test]
async fn a_thought_signature_on_a_chat_tool_call_is_sent_back() {
    let extra = json!({"google": {"thought_signature": "c2lnLTE="}});
    let function = json!({"name": "find_order", "arguments": "{\"id\":7}"});
    let calls = json!([
        {"index": 0, "id": "a", "type": "function", "function": function, "extra_content": extra},
    ]);
    let chunk =
        json!({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "tool_calls"}]});
    let unstreamed = [
        http_200(&chat_body("tool_calls", json!({"tool_calls": calls}))),
        Wire::Chat.reply(&Turn::text(VALID_REPLY)),
    ];
    let stream = [
        Response::events(event(&chunk) + "data: [DONE]\n\n"),
        Wire::Chat.stream(&Turn::text(VALID_REPLY)),
    ];

    for (script, streamed) in [(unstreamed, false), (stream, true)] {
        let (server, client) = Wire::Chat.serve_responses(script).await;

        finish(ask(&client).tool(find_order(&Counter::default())), streamed)
            .await
            .unwrap();

        assert_eq!(
            Wire::Chat.conversation(&server.body(1))[1]["tool_calls"][0]["extra_content"],
            extra
        );
    }
}

#[tokio::test]
async fn a_generation_that_the_provider_rejected_is_reasked() {
    let rejected = |code: &str| {
        Response::json(
            400,
            &json!({"error": {"code": code, "message": "x", "failed_generation": INVALID_REPLY}}),
        )
    };
    let malformed = http_200(&json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}));
    let cases = [
        (Wire::Chat, Mode::Native, rejected("json_validate_failed")),
        (Wire::Chat, Mode::Tool, rejected("tool_use_failed")),
        (Wire::Gemini, Mode::Tool, malformed),
    ];

    for (wire, mode, response) in cases {
        let good = if mode == Mode::Tool {
            Turn::call("c1", "Ticket", VALID_REPLY)
        } else {
            Turn::text(VALID_REPLY)
        };
        let (server, client) = wire.serve_responses([response, wire.reply(&good)]).await;

        let report = ask(&client)
            .mode(mode)
            .retries(0)
            .run()
            .await
            .unwrap()
            .report;

        assert_eq!(
            outcomes(&report),
            [AttemptOutcome::Invalid, AttemptOutcome::Valid],
            "{wire:?} {mode:?}"
        );
        assert_ne!(server.body(0), server.body(1));
    }
}

#[tokio::test]
async fn a_stream_may_have_comments_crlf_and_an_empty_finish_reason() {
    let chunk = |text: &str, finish: &str| {
        json!({
            "choices": [{"delta": {"content": text}, "finish_reason": finish}],
        })
    };
    let opening = format!(
        ": busy\r\n\r\ndata:{}\r\n\r\n: busy\n\n{}",
        chunk(&VALID_REPLY[..9], ""),
        event(&chunk(&VALID_REPLY[9..], ""))
    );
    let complete = format!("{opening}{}data: [DONE]\n\n", event(&chunk("", "stop")));
    let (_server, client) = Wire::Chat
        .serve_responses([
            Response::events(complete).chunks([1]),
            Response::events(opening),
        ])
        .await;

    assert_eq!(
        finish(ask(&client), true).await.unwrap().value,
        good_ticket()
    );

    // The second stream has only empty finish reasons, so it is incomplete.
    assert_eq!(
        finish(ask(&client).retries(0), true)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Unavailable
    );
}

#[tokio::test]
async fn an_error_wrapped_in_a_list_keeps_its_message() {
    let body =
        json!([{"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": "Unknown name"}}]);
    let (_server, client) = Wire::Chat
        .serve_responses([Response::json(400, &body)])
        .await;

    let error = ask(&client).await.unwrap_err();

    assert!(
        error.kind() == ErrorKind::BadRequest && error.to_string().contains("Unknown name"),
        "{error}"
    );
}
