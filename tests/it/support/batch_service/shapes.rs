//! How each provider writes a batch and a result.

use serde_json::{Value, json};

use super::super::formats::Wire;
use super::{Batch, Fate, State};

pub(super) fn batch(wire: Wire, batch: &Batch) -> Value {
    let Batch {
        id,
        state,
        size,
        label,
        succeeded,
        results,
        ..
    } = batch;
    let failed = results[1].len();
    let (word, gemini_word) = match state {
        State::Running => ("in_progress", "RUNNING"),
        State::Complete => ("completed", "SUCCEEDED"),
        State::Expired => ("expired", "EXPIRED"),
        State::Cancelled => ("cancelled", "CANCELLED"),
        State::Failed(_) => ("failed", "FAILED"),
    };
    let code = if let State::Failed(code) = state {
        Some(code)
    } else {
        None
    };
    match wire {
        Wire::Responses | Wire::Chat => json!({
            "id": id,
            "status": word,
            "metadata": label,
            "errors": code.map(|code| json!({"data": [{"code": code, "message": "scripted fault"}]})),
            "request_counts": {"total": size, "completed": succeeded, "failed": failed},
            "output_file_id": (*succeeded > 0).then(|| format!("{id}.answers")),
            "error_file_id": (failed > 0).then(|| format!("{id}.errors")),
        }),
        Wire::Anthropic => {
            let (status, running) = if *state == State::Running {
                ("in_progress", *size)
            } else {
                ("ended", 0)
            };
            json!({
                "id": id,
                "processing_status": status,
                "cancel_initiated_at": (*state == State::Cancelled).then_some("2026-01-01T00:00:00Z"),
                "request_counts": {"processing": running, "succeeded": succeeded, "errored": size - running - succeeded},
            })
        }
        Wire::Gemini => {
            let stats = json!({"requestCount": size.to_string(), "successfulRequestCount": succeeded.to_string()});
            let mut metadata = json!({"displayName": label, "state": format!("BATCH_STATE_{gemini_word}"), "batchStats": stats});
            let lines = results
                .iter()
                .flatten()
                .map(|line| serde_json::from_str::<Value>(line).unwrap_or_default());
            if succeeded + failed > 0 {
                metadata["output"] = match batch.is_inline {
                    true => {
                        json!({"inlinedResponses": {"inlinedResponses": lines.collect::<Value>()}})
                    }
                    false => json!({"responsesFile": id.replace("batches", "files")}),
                };
            }
            json!({"name": id, "metadata": metadata, "error": code.map(|code| json!({"code": 3, "message": code}))})
        }
    }
}

/// With no fate, the request was not run before its batch came to `state`.
pub(super) fn result(
    wire: Wire,
    id: &str,
    fate: Option<Fate>,
    state: State,
    is_inline: bool,
) -> Option<Value> {
    let has_expired = state == State::Expired;
    let mut line = match (wire, fate) {
        (_, Some(Fate::Missing)) | (Wire::Gemini, None) => return None,
        (Wire::Gemini, Some(Fate::Says(turn))) => json!({"response": wire.body(&turn)}),
        (Wire::Gemini, Some(Fate::Fails(status))) => {
            json!({"error": {"code": if status == 400 { 3 } else { 14 }, "message": "scripted fault"}})
        }
        (Wire::Anthropic, Some(Fate::Says(turn))) => {
            json!({"result": {"type": "succeeded", "message": wire.body(&turn)}})
        }
        (Wire::Anthropic, Some(Fate::Fails(status))) => {
            json!({"result": {"type": "errored", "error": wire.error_body(status)}})
        }
        (Wire::Anthropic, None) => {
            json!({"result": {"type": if has_expired { "expired" } else { "canceled" }}})
        }
        (_, Some(Fate::Says(turn))) => {
            json!({"response": {"status_code": 200, "request_id": "req_1", "body": wire.body(&turn)}, "error": null})
        }
        (_, Some(Fate::Fails(status))) => {
            json!({"response": {"status_code": status, "body": wire.error_body(status)}})
        }
        (_, None) => {
            json!({"response": null, "error": {"code": if has_expired { "batch_expired" } else { "batch_cancelled" }}})
        }
    };
    match wire {
        Wire::Gemini if is_inline => line["metadata"] = json!({"custom_id": id}),
        Wire::Gemini => line["key"] = json!(id),
        _ => line["custom_id"] = json!(id),
    }
    Some(line)
}
