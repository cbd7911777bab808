//! A turn in the format of Anthropic's Messages API.

use serde_json::{Value, json};

use super::sse::pieces;
use super::turn::{Stop, THOUGHT, Turn};

/// Returns the body of a response that is not streamed.
pub(super) fn body(turn: &Turn) -> Value {
    let mut content = Vec::new();
    if let Some(signature) = &turn.signature {
        content.push(json!({"type": "thinking", "thinking": THOUGHT, "signature": signature}));
    }
    if !turn.text.is_empty() {
        content.push(json!({"type": "text", "text": turn.text}));
    }
    for call in &turn.calls {
        let input = call.arguments_object();
        content.push(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input}));
    }

    let stop = match turn.stop {
        Stop::Length => "max_tokens",
        Stop::Refusal | Stop::Filter => "refusal",
        Stop::Done if turn.calls.is_empty() => "end_turn",
        Stop::Done => "tool_use",
    };
    let usage = json!({"input_tokens": turn.input_tokens, "output_tokens": turn.output_tokens});
    json!({
        "type": "message", "id": "msg_1", "role": "assistant", "content": content,
        "stop_reason": stop, "usage": usage,
    })
}

/// Returns the data of a stream's events, with text in pieces of `size` characters.
pub(super) fn events(turn: &Turn, size: usize) -> Vec<Value> {
    let whole = body(turn);
    // The first event counts one output token, and `message_delta` has the final count.
    let usage = json!({"input_tokens": turn.input_tokens, "output_tokens": 1});
    let message = json!({
        "type": "message", "id": "msg_1", "role": "assistant", "content": [], "usage": usage,
    });
    let mut events = vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "ping"}),
    ];

    let mut calls = turn.calls.iter();
    for (index, block) in whole["content"].as_array().unwrap().iter().enumerate() {
        // A block is first sent empty, and its `text` follows in the `field` of deltas of `kind`.
        let (opening, kind, field, text) = match block["type"].as_str().unwrap() {
            "thinking" => (
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                "thinking_delta",
                "thinking",
                THOUGHT,
            ),
            "text" => (
                json!({"type": "text", "text": ""}),
                "text_delta",
                "text",
                turn.text.as_str(),
            ),
            _ => {
                let call = calls.next().unwrap();
                let opening =
                    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
                (
                    opening,
                    "input_json_delta",
                    "partial_json",
                    call.arguments.as_str(),
                )
            }
        };

        let delta =
            |delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events
            .push(json!({"type": "content_block_start", "index": index, "content_block": opening}));
        events.extend(
            pieces(text, size)
                .into_iter()
                .map(|piece| delta(json!({"type": kind, field: piece}))),
        );
        if let Some(signature) = block.get("signature") {
            events.push(delta(
                json!({"type": "signature_delta", "signature": signature}),
            ));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }

    let usage = json!({"output_tokens": turn.output_tokens});
    let delta = json!({"stop_reason": whole["stop_reason"]});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}
