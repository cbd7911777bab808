//! A turn in the format of OpenAI's Chat Completions API.

use serde_json::{Value, json};

use super::sse::pieces;
use super::turn::{Call, REFUSAL, Stop, THOUGHT, Turn};

/// Returns the body of a response that is not streamed.
pub(super) fn body(turn: &Turn) -> Value {
    let mut message =
        json!({"role": "assistant", "content": (!turn.text.is_empty()).then_some(&turn.text)});
    let call = |call: &Call| {
        let function = json!({"name": call.name, "arguments": call.arguments});
        json!({"id": call.id, "type": "function", "function": function})
    };
    if !turn.calls.is_empty() {
        message["tool_calls"] = turn.calls.iter().map(call).collect();
    }
    if let Some(signature) = &turn.signature {
        message["reasoning_content"] = json!(format!("{THOUGHT} {signature}"));
    }
    if turn.stop == Stop::Refusal {
        message["refusal"] = json!(REFUSAL);
    }

    let finish = match turn.stop {
        Stop::Length => "length",
        Stop::Filter => "content_filter",
        _ if turn.calls.is_empty() => "stop",
        _ => "tool_calls",
    };
    let usage =
        json!({"prompt_tokens": turn.input_tokens, "completion_tokens": turn.output_tokens});
    let choice = json!({"index": 0, "message": message, "finish_reason": finish});
    json!({"id": "chatcmpl-1", "model": "m", "choices": [choice], "usage": usage})
}

/// Returns the data of a stream's events, with text in pieces of `size` characters.
pub(super) fn events(turn: &Turn, size: usize) -> Vec<Value> {
    let whole = body(turn);
    let choice = &whole["choices"][0];
    let chunk = |delta: Value| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": null});
        json!({"id": "chatcmpl-1", "choices": [choice]})
    };

    let mut events = vec![chunk(json!({"role": "assistant"}))];
    for field in ["reasoning_content", "refusal", "content"] {
        for piece in pieces(choice["message"][field].as_str().unwrap_or_default(), size) {
            events.push(chunk(json!({field: piece})));
        }
    }

    for (index, call) in turn.calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": ""});
        let opening =
            json!({"index": index, "id": call.id, "type": "function", "function": function});
        events.push(chunk(json!({"tool_calls": [opening]})));
        for piece in pieces(&call.arguments, size) {
            events.push(chunk(
                json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
            ));
        }
    }

    events.push(
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}),
    );
    events.push(json!({"choices": [], "usage": whole["usage"]}));
    events
}
