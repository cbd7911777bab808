//! Stop reasons: a tool call runs only if its reply is known to have ended normally.

use serde_json::{Value, json};
use structout_runtime::ErrorKind;

use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::Response;
use crate::support::tickets::{Counter, VALID_REPLY, ask, find_order, finish, good_ticket, serve};

/// Returns the response for a turn, with `reason` in place of its normal stop reason.
fn with_stop_reason(wire: Wire, turn: &Turn, reason: &str, streamed: bool) -> Response {
    let text = if streamed {
        wire.events(turn, 4).concat()
    } else {
        wire.body(turn).to_string()
    };

    let normal_reason = concat!(
        r#""(finish_reason|stop_reason|finishReason|status)":"#,
        r#""(stop|tool_calls|end_turn|tool_use|STOP|completed)""#,
    );
    let text = regex::Regex::new(normal_reason)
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
async fn no_tool_call_runs_unless_its_reply_ended_normally() {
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
    cases.extend(WIRES.map(|wire| (wire, "an_unknown_reason", Unavailable)));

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

        // Each failed attempt's 10 input tokens are still counted.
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
                &Turn::text(VALID_REPLY),
                "done_for_now",
                false,
            )])
            .await;

        assert_eq!(ask(&client).await.unwrap(), good_ticket());
    }
}

#[tokio::test]
async fn an_answer_is_retried_if_its_stop_reason_says_that_it_is_not_final() {
    for reason in ["schema_enforcement_failed", "pause_turn"] {
        let draft = with_stop_reason(
            Wire::Anthropic,
            &Turn::text(r#"{"title":"draft","priority":5}"#),
            reason,
            false,
        );
        let (server, client) = Wire::Anthropic
            .serve_responses([draft, Wire::Anthropic.reply(&Turn::text(VALID_REPLY))])
            .await;

        assert_eq!(
            (ask(&client).await.unwrap(), server.body(0)),
            (good_ticket(), server.body(1))
        );
    }
}

#[tokio::test]
async fn the_upstream_stop_reason_overrides_a_gateways_normal_one() {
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
