//! Writes the line of one request in a batch, and reads the line of one result.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use structout_core::json::{Json, object};

use super::status_of_grpc;
use crate::model::{ErrorKind, Failure, Request};
use crate::provider::codec::body;
use crate::provider::{Api, Provider, unknown_variant};

const GRPC_CANCELLED: u64 = 1;

/// The result of one request in a batch. A batch's folder stores it in this form.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BatchResult {
    /// The response that the same request would have got outside a batch.
    Response {
        status: u16,
        body: Box<RawValue>,
        request_id: Option<String>,
    },
    /// The request got no response, as when its batch expired.
    Failed(Failure),
}

impl BatchResult {
    pub(crate) fn expired() -> Self {
        Self::Failed(Failure::new(
            ErrorKind::Timeout,
            "the batch expired before the provider ran this request",
        ))
    }

    pub(crate) fn cancelled() -> Self {
        Self::Failed(Failure::new(
            ErrorKind::Cancelled,
            "the batch was cancelled before this request was run",
        ))
    }

    /// Returns the result of a request that the ended batch has no line for.
    pub(crate) fn missing() -> Self {
        Self::Failed(Failure::new(
            ErrorKind::Unavailable,
            "the batch ended with no result for this request",
        ))
    }

    pub(crate) fn is_success(&self) -> bool {
        matches!(
            self,
            Self::Response {
                status: 200..300,
                ..
            }
        )
    }

    fn response(status: u16, body: &RawValue) -> Self {
        Self::Response {
            status,
            body: body.to_owned(),
            request_id: None,
        }
    }
}

/// Returns the endpoint that the requests of an OpenAI batch name.
pub(in crate::provider) fn endpoint(api: Api) -> &'static str {
    if api == Api::Responses {
        "/v1/responses"
    } else {
        "/v1/chat/completions"
    }
}

/// Encodes a request as one line of a batch, under the `id` that its result will have.
pub(in crate::provider) fn request_line(
    spec: &Provider,
    request: &Request,
    client_extra: &Map<String, Value>,
    id: &str,
) -> String {
    let body = body(spec, request, client_extra, false);
    let line = match spec.api {
        Api::Anthropic => object! { "custom_id": id, "params": body },
        Api::Gemini => object! { "key": id, "request": body },
        Api::Responses | Api::Chat => {
            object! { "custom_id": id, "method": "POST", "url": endpoint(spec.api), "body": body }
        }
        _ => unknown_variant(),
    };

    // An assistant turn is sent back as the provider wrote it, which may be over several lines.
    line.to_text().replace(['\n', '\r'], " ")
}

/// Converts the lines of a file for Gemini to the form that goes inline in the request that creates
/// a batch.
pub(in crate::provider) fn inline_requests(lines: &str) -> serde_json::Result<Json<'_>> {
    #[derive(Deserialize)]
    struct Line<'a> {
        key: &'a str,
        #[serde(borrow)]
        request: &'a RawValue,
    }

    let mut requests = Vec::new();
    for line in lines.lines() {
        let Line { key, request } = serde_json::from_str(line)?;
        requests.push(object! { "request": request, "metadata": object! { "custom_id": key } });
    }
    Ok(object! { "requests": object! { "requests": requests } })
}

/// Reads a request's id and its result from a line, or returns `None` if the line is not a result.
pub(crate) fn result_line(api: Api, line: &str) -> Option<(String, BatchResult)> {
    match api {
        Api::Anthropic => anthropic_result(line),
        Api::Gemini => gemini_result(line),
        Api::Responses | Api::Chat => openai_result(line),
        _ => unknown_variant(),
    }
}

fn openai_result(line: &str) -> Option<(String, BatchResult)> {
    #[derive(Deserialize)]
    struct Line {
        custom_id: String,
        response: Option<Response>,
        error: Option<Box<RawValue>>,
    }
    #[derive(Default, Deserialize)]
    struct Response {
        status_code: Option<u16>,
        request_id: Option<String>,
        body: Option<Box<RawValue>>,
    }

    let Line {
        custom_id,
        response,
        error,
    } = serde_json::from_str(line).ok()?;
    let Response {
        status_code,
        request_id,
        body,
    } = response.unwrap_or_default();

    let body = match (body, error) {
        (Some(body), _) => body,
        (None, Some(error)) => {
            let parsed = Json::parse(error.get());
            match parsed.text("code") {
                Some("batch_expired") => return Some((custom_id, BatchResult::expired())),
                Some("batch_cancelled") => return Some((custom_id, BatchResult::cancelled())),
                // vLLM's `error` may be a whole error body, the object inside one, or only a
                // message. The last two are wrapped to make a body.
                _ if parsed.get("error").is_some() => error.clone(),
                _ => object! { "error": &*error }.to_raw(),
            }
        }
        (None, None) => Json::Null.to_raw(),
    };

    // A line of the request file has neither a status nor a body, and is not a result.
    let status = status_code.or((body.get() != "null").then_some(200))?;
    Some((
        custom_id,
        BatchResult::Response {
            status,
            body,
            request_id,
        },
    ))
}

fn anthropic_result(line: &str) -> Option<(String, BatchResult)> {
    #[derive(Deserialize)]
    struct Line {
        custom_id: String,
        result: Outcome,
    }
    #[derive(Deserialize)]
    struct Outcome {
        r#type: String,
        message: Option<Box<RawValue>>,
        error: Option<Box<RawValue>>,
    }

    let Line { custom_id, result } = serde_json::from_str(line).ok()?;
    let batch_result = match result.r#type.as_str() {
        "succeeded" => BatchResult::response(200, &result.message?),
        "expired" => BatchResult::expired(),
        "canceled" => BatchResult::cancelled(),
        _ => {
            let envelope = result.error?;
            let status = match Json::parse(envelope.get())
                .get_or_null("error")
                .text("type")
            {
                Some("invalid_request_error") => 400,
                Some("authentication_error") => 401,
                Some("billing_error") => 402,
                Some("permission_error") => 403,
                Some("not_found_error") => 404,
                Some("rate_limit_error") => 429,
                _ => 500,
            };
            BatchResult::response(status, &envelope)
        }
    };
    Some((custom_id, batch_result))
}

fn gemini_result(line: &str) -> Option<(String, BatchResult)> {
    #[derive(Deserialize)]
    struct Line {
        key: Option<String>,
        metadata: Option<Metadata>,
        response: Option<Box<RawValue>>,
        error: Option<Box<RawValue>>,
    }
    #[derive(Deserialize)]
    struct Metadata {
        custom_id: String,
    }

    let Line {
        key,
        metadata,
        response,
        error,
    } = serde_json::from_str(line).ok()?;

    let batch_result = match error {
        None => BatchResult::response(200, &response?),
        Some(error) => match Json::parse(error.get()).count("code") {
            GRPC_CANCELLED => BatchResult::cancelled(),
            code => BatchResult::response(status_of_grpc(code), &error),
        },
    };
    let id = key.or(metadata.map(|metadata| metadata.custom_id))?;
    Some((id, batch_result))
}
