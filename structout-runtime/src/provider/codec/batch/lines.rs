//! One request and one result of a batch.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use structout_core::json::{Json, object};

use super::status_of_grpc;
use crate::model::{ErrorKind, Failure, Request};
use crate::provider::codec::body;
use crate::provider::{Api, Provider};

const GRPC_CANCELLED: u64 = 1;

/// What came back for one request. A batch's folder holds it in this form.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Delivery {
    /// What the same request would have got by itself.
    Response {
        status: u16,
        body: Box<RawValue>,
        request_id: Option<String>,
    },
    Failed(Failure),
}

impl Delivery {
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

pub(in crate::provider) fn endpoint(api: Api) -> &'static str {
    if api == Api::Responses {
        "/v1/responses"
    } else {
        "/v1/chat/completions"
    }
}

pub(in crate::provider) fn request_line(
    row: &Provider,
    request: &Request,
    client_extra: &Map<String, Value>,
    id: &str,
) -> String {
    let body = body(row, request, client_extra, false);
    let line = match row.api {
        Api::Anthropic => object! { "custom_id": id, "params": body },
        Api::Gemini => object! { "key": id, "request": body },
        api => object! { "custom_id": id, "method": "POST", "url": endpoint(api), "body": body },
    };
    // A provider's own turn goes back as it came, and may have come indented.
    line.to_text().replace(['\n', '\r'], " ")
}

/// The lines of a file for Gemini, as they go into the request itself.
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

/// A request's id and its result. `None` if the line is no result.
pub(crate) fn result_line(api: Api, line: &str) -> Option<(String, Delivery)> {
    match api {
        Api::Anthropic => anthropic(line),
        Api::Gemini => gemini(line),
        Api::Responses | Api::Chat | _ => openai(line),
    }
}

fn openai(line: &str) -> Option<(String, Delivery)> {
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
            let said = Json::parse(error.get());
            match said.text("code") {
                Some("batch_expired") => return Some((custom_id, Delivery::expired())),
                Some("batch_cancelled") => return Some((custom_id, Delivery::cancelled())),
                // vLLM gives the whole envelope, the error in it, or only its words.
                _ if said.get("error").is_some() => error.clone(),
                _ => object! { "error": &*error }.to_raw(),
            }
        }
        (None, None) => Json::Null.to_raw(),
    };
    // A line of the request file has neither.
    let status = status_code.or((body.get() != "null").then_some(200))?;
    Some((
        custom_id,
        Delivery::Response {
            status,
            body,
            request_id,
        },
    ))
}

fn anthropic(line: &str) -> Option<(String, Delivery)> {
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
    let delivery = match result.r#type.as_str() {
        "succeeded" => Delivery::response(200, &result.message?),
        "expired" => Delivery::expired(),
        "canceled" => Delivery::cancelled(),
        _ => {
            let envelope = result.error?;
            let status = match Json::parse(envelope.get()).object("error").text("type") {
                Some("invalid_request_error") => 400,
                Some("authentication_error") => 401,
                Some("billing_error") => 402,
                Some("permission_error") => 403,
                Some("not_found_error") => 404,
                Some("rate_limit_error") => 429,
                _ => 500,
            };
            Delivery::response(status, &envelope)
        }
    };
    Some((custom_id, delivery))
}

fn gemini(line: &str) -> Option<(String, Delivery)> {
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
    let delivery = match error {
        None => Delivery::response(200, &response?),
        Some(error) => match Json::parse(error.get()).count("code") {
            GRPC_CANCELLED => Delivery::cancelled(),
            code => Delivery::response(status_of_grpc(code), &error),
        },
    };
    Some((
        key.or(metadata.map(|metadata| metadata.custom_id))?,
        delivery,
    ))
}
