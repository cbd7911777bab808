//! A turn in the format of Gemini's `generateContent`.

use serde_json::{Value, json};

use super::sse::pieces;
use super::turn::{Stop, THOUGHT, Turn};

/// Returns the body of a response that is not streamed.
pub(super) fn body(turn: &Turn) -> Value {
    let usage =
        json!({"promptTokenCount": turn.input_tokens, "candidatesTokenCount": turn.output_tokens});
    let finish = match turn.stop {
        Stop::Refusal => {
            return json!({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": usage});
        }
        Stop::Filter => "SAFETY",
        Stop::Length => "MAX_TOKENS",
        Stop::Done => "STOP",
    };

    let content = json!({"role": "model", "parts": parts(turn, usize::MAX)});
    let candidate = json!({"content": content, "finishReason": finish});
    json!({"responseId": "resp_1", "candidates": [candidate], "usageMetadata": usage})
}

/// Returns the data of a stream's events, with text in pieces of `size` characters.
pub(super) fn events(turn: &Turn, size: usize) -> Vec<Value> {
    // The last event has the finish reason and the usage, and repeats no content.
    let mut last = body(turn);
    if turn.stop != Stop::Refusal {
        last["candidates"][0]["content"]["parts"] = json!([{"text": ""}]);
    }

    let chunk =
        |part: Value| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    parts(turn, size)
        .into_iter()
        .map(chunk)
        .chain([last])
        .collect()
}

/// Returns the turn's parts, with text in pieces of `size` characters. A signature goes on the
/// first tool call, or else on the last piece of text.
fn parts(turn: &Turn, size: usize) -> Vec<Value> {
    let mut parts: Vec<_> = pieces(&turn.text, size)
        .into_iter()
        .map(|text| json!({"text": text}))
        .collect();
    let signed_index = parts
        .len()
        .saturating_sub(usize::from(turn.calls.is_empty()));
    for call in &turn.calls {
        let args = call.arguments_object();
        parts.push(json!({"functionCall": {"id": call.id, "name": call.name, "args": args}}));
    }

    if let Some(signature) = &turn.signature {
        parts[signed_index]["thoughtSignature"] = json!(signature);
        parts.insert(0, json!({"text": THOUGHT, "thought": true}));
    }
    parts
}
