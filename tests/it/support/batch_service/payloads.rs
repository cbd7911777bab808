//! The JSON in which each provider describes a batch and a result.

use serde_json::{Value, json};

use super::super::formats::Wire;
use super::{Batch, ERRORS, ScriptedResult, State};

// Gemini reports a batch's errors with these gRPC status codes.
const INVALID_ARGUMENT: u8 = 3;
const UNAVAILABLE: u8 = 14;

/// Returns the provider's description of a batch.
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
    let failed = results[ERRORS].len();
    let (openai_status, gemini_state) = match state {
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
            "status": openai_status,
            "metadata": label,
            "errors": code.map(|code| {
                json!({"data": [{"code": code, "message": "scripted fault"}]})
            }),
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
            let cancelled_at = (*state == State::Cancelled).then_some("2026-01-01T00:00:00Z");
            json!({
                "id": id,
                "processing_status": status,
                "cancel_initiated_at": cancelled_at,
                "request_counts": {
                    "processing": running,
                    "succeeded": succeeded,
                    "errored": size - running - succeeded,
                },
            })
        }
        Wire::Gemini => {
            let mut metadata = json!({
                "displayName": label,
                "state": format!("BATCH_STATE_{gemini_state}"),
                "batchStats": {
                    "requestCount": size.to_string(),
                    "successfulRequestCount": succeeded.to_string(),
                },
            });
            let lines = results
                .iter()
                .flatten()
                .map(|line| serde_json::from_str::<Value>(line).unwrap_or_default());
            if succeeded + failed > 0 {
                metadata["output"] = if batch.is_inline {
                    json!({"inlinedResponses": {"inlinedResponses": lines.collect::<Value>()}})
                } else {
                    json!({"responsesFile": id.replace("batches", "files")})
                };
            }
            let error = code.map(|code| json!({"code": INVALID_ARGUMENT, "message": code}));
            json!({"name": id, "metadata": metadata, "error": error})
        }
    }
}

/// Returns the result line of the request `id`, if the provider writes one. With no `scripted`
/// result, the request had not run when its batch ended in `state`.
pub(super) fn result(
    wire: Wire,
    id: &str,
    scripted: Option<ScriptedResult>,
    state: State,
    is_inline: bool,
) -> Option<Value> {
    let has_expired = state == State::Expired;
    let mut line = match (wire, scripted) {
        (_, Some(ScriptedResult::Missing)) | (Wire::Gemini, None) => return None,
        (Wire::Gemini, Some(ScriptedResult::Answers(turn))) => {
            json!({"response": wire.body(&turn)})
        }
        (Wire::Gemini, Some(ScriptedResult::Fails(status))) => {
            let code = if status == 400 {
                INVALID_ARGUMENT
            } else {
                UNAVAILABLE
            };
            json!({"error": {"code": code, "message": "scripted fault"}})
        }
        (Wire::Anthropic, Some(ScriptedResult::Answers(turn))) => {
            json!({"result": {"type": "succeeded", "message": wire.body(&turn)}})
        }
        (Wire::Anthropic, Some(ScriptedResult::Fails(status))) => {
            json!({"result": {"type": "errored", "error": wire.error_body(status)}})
        }
        (Wire::Anthropic, None) => {
            json!({"result": {"type": if has_expired { "expired" } else { "canceled" }}})
        }
        (_, Some(ScriptedResult::Answers(turn))) => {
            let body = wire.body(&turn);
            let response = json!({"status_code": 200, "request_id": "req_1", "body": body});
            json!({"response": response, "error": null})
        }
        (_, Some(ScriptedResult::Fails(status))) => {
            json!({"response": {"status_code": status, "body": wire.error_body(status)}})
        }
        (_, None) => {
            let code = if has_expired {
                "batch_expired"
            } else {
                "batch_cancelled"
            };
            json!({"response": null, "error": {"code": code}})
        }
    };

    match wire {
        Wire::Gemini if is_inline => line["metadata"] = json!({"custom_id": id}),
        Wire::Gemini => line["key"] = json!(id),
        _ => line["custom_id"] = json!(id),
    }
    Some(line)
}
