//! A turn in the format of OpenAI's Responses API.

use serde_json::{Value, json};

use super::sse::pieces;
use super::turn::{REFUSAL, Stop, THOUGHT, Turn};

/// Returns the body of a response that is not streamed.
pub(super) fn body(turn: &Turn) -> Value {
    let message = |part: Value| {
        json!({
            "type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
            "content": [part],
        })
    };

    let mut output = Vec::new();
    if let Some(signature) = &turn.signature {
        let summary = json!([{"type": "summary_text", "text": THOUGHT}]);
        output.push(json!({
            "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": signature,
        }));
    }
    if turn.stop == Stop::Refusal {
        output.push(message(json!({"type": "refusal", "refusal": REFUSAL})));
    } else if !turn.text.is_empty() {
        output.push(message(
            json!({"type": "output_text", "text": turn.text, "annotations": [], "logprobs": []}),
        ));
    }
    for call in &turn.calls {
        output.push(json!({
            "type": "function_call", "id": format!("fc_{}", call.id), "call_id": call.id,
            "name": call.name, "arguments": call.arguments,
        }));
    }

    let (status, details) = match turn.stop {
        Stop::Length => ("incomplete", json!({"reason": "max_output_tokens"})),
        Stop::Filter => ("incomplete", json!({"reason": "content_filter"})),
        Stop::Done | Stop::Refusal => ("completed", Value::Null),
    };
    let usage = json!({"input_tokens": turn.input_tokens, "output_tokens": turn.output_tokens});
    json!({
        "id": "resp_1", "model": "m", "status": status, "incomplete_details": details,
        "output": output, "usage": usage,
    })
}

/// Returns the data of a stream's events, with text in pieces of `size` characters.
pub(super) fn events(turn: &Turn, size: usize) -> Vec<Value> {
    let whole = body(turn);
    let created = json!({"id": "resp_1", "status": "in_progress", "output": []});
    let mut events = vec![json!({"type": "response.created", "response": created})];

    for (index, item) in whole["output"].as_array().unwrap().iter().enumerate() {
        // An item is first sent with its content left empty, and that `text` follows in deltas.
        let mut opening = item.clone();
        let part = &item["content"][0];
        let (kind, text) = match item["type"].as_str().unwrap() {
            "reasoning" => {
                opening["encrypted_content"] = Value::Null;
                ("reasoning_summary_text", &item["summary"][0]["text"])
            }
            "function_call" => {
                opening["arguments"] = json!("");
                ("function_call_arguments", &item["arguments"])
            }
            _ if turn.stop == Stop::Refusal => {
                opening["content"] = json!([]);
                ("refusal", &part["refusal"])
            }
            _ => {
                opening["content"] = json!([]);
                ("output_text", &part["text"])
            }
        };

        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": opening}),
        );
        for piece in pieces(text.as_str().unwrap(), size) {
            let kind = format!("response.{kind}.delta");
            events.push(
                json!({"type": kind, "output_index": index, "item_id": item["id"], "delta": piece}),
            );
        }
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }

    let kind = format!("response.{}", whole["status"].as_str().unwrap());
    events.push(json!({"type": kind, "response": whole}));
    events
}
