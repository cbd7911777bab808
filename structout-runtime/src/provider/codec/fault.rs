//! Classes a provider's error by its status and codes. Where only the wording tells, that is in the provider's row.

use std::time::Duration;

use structout_core::json::Json;

use crate::model::{ErrorKind, Failure, Finish, Reply};
use crate::provider::Provider;
use crate::provider::row::Sign;

/// The object that has an error's codes and message.
fn inner<'b, 'a>(body: &'b Json<'a>) -> &'b Json<'a> {
    // Gemini's compatible endpoint wraps its errors in a list.
    let outer = body.items().first().unwrap_or(body);
    outer
        .get("error")
        .filter(|error| matches!(error, Json::Object(_)))
        .unwrap_or(outer)
}

fn codes<'b>(error: &'b Json<'_>) -> impl Iterator<Item = &'b str> {
    let own = ["code", "type", "status"].map(|key| error.text(key));
    error
        .object("details")
        .text("error_code")
        .into_iter()
        .chain(own.into_iter().flatten())
}

fn message<'b>(error: &'b Json<'_>) -> Option<&'b str> {
    ["message", "error", "detail"]
        .into_iter()
        .find_map(|key| error.text(key))
}

/// What an error's body or event comes to. Some are the model's own doing, and so are replies.
pub(super) fn read(row: &Provider, status: Option<u16>, body: &Json<'_>) -> Result<Reply, Failure> {
    let error = inner(body);
    // A gateway passes on the error of the provider behind it, as text or as an object.
    let metadata = error.object("metadata");
    let parsed = metadata.text("raw").map(Json::parse);
    let cause = inner(parsed.as_ref().unwrap_or(metadata.object("raw")));
    let codes: Vec<_> = codes(error).chain(codes(cause)).collect();
    let said: Vec<_> = message(error)
        .into_iter()
        .chain(message(cause).or(metadata.text("raw")))
        .collect();
    let said = said.join(": ");
    match codes.first().copied() {
        Some(code @ ("json_validate_failed" | "tool_use_failed")) => {
            let finish = if code == "tool_use_failed" {
                Finish::MalformedCall
            } else {
                Finish::Stop
            };
            let mut reply = Reply::text(error.text("failed_generation").unwrap_or_default());
            reply.finish = finish;
            return Ok(reply);
        }
        Some(
            "content_filter"
            | "content_policy_violation"
            | "image_content_policy_violation"
            | "misalignment_policy_violation"
            | "bio_policy"
            | "invalid_prompt"
            | "data_inspection_failed",
        ) => {
            let mut reply = Reply::default();
            reply.finish = Finish::Refusal(said);
            return Ok(reply);
        }
        _ => {}
    }
    let details = error.list("details");
    let stated = status.or_else(|| {
        error
            .number("code")
            .and_then(|code| u16::try_from(code).ok())
    });
    let kind = by_row(row, stated, &codes, &said)
        .or_else(|| codes.iter().find_map(|code| decisive(code)))
        .or_else(|| details.iter().find_map(google_detail))
        .or_else(|| stated.map(by_status))
        .or_else(|| codes.iter().find_map(|code| by_code(code)))
        .unwrap_or(ErrorKind::Unavailable);
    let code = codes
        .first()
        .map(|code| format!("[{code}]"))
        .unwrap_or_default();
    let mut failure = Failure::new(
        kind,
        format!("{}: {said} {code}", summary(kind)).trim_end_matches([':', ' ']),
    );
    failure.status = status;
    failure.code = codes.first().map(|code| (*code).into());
    failure.retry_after = details
        .iter()
        .find_map(|detail| seconds(detail.text("retryDelay")?.strip_suffix('s')?));
    Err(failure)
}

fn by_row(row: &Provider, status: Option<u16>, codes: &[&str], said: &str) -> Option<ErrorKind> {
    let said = said.to_lowercase();
    let shows = |sign: &Sign| match sign {
        Sign::Code(code) => codes.contains(code),
        Sign::Words(with_status, words) => status == Some(*with_status) && said.contains(words),
    };
    row.quirks
        .errors
        .iter()
        .find(|(sign, _)| shows(sign))
        .map(|(_, kind)| *kind)
}

/// Codes that overrule the status.
fn decisive(code: &str) -> Option<ErrorKind> {
    match code {
        "insufficient_quota"
        | "credit_balance_exhausted"
        | "organization_spend_limit_exceeded"
        | "project_spend_limit_exceeded"
        | "organization_usage_limit_exceeded"
        | "enforced_spend_limit_reached"
        | "billing_error" => Some(ErrorKind::Quota),
        "context_length_exceeded" | "exceed_context_size_error" | "request_too_large" => {
            Some(ErrorKind::TooLarge)
        }
        _ => None,
    }
}

fn google_detail(detail: &Json<'_>) -> Option<ErrorKind> {
    let is_daily = |violation: &Json<'_>| {
        violation
            .text("quotaId")
            .is_some_and(|id| id.contains("PerDay"))
    };
    if detail.list("violations").iter().any(is_daily) {
        return Some(ErrorKind::Quota);
    }
    (detail.text("reason")? == "API_KEY_INVALID").then_some(ErrorKind::Auth)
}

fn by_status(status: u16) -> ErrorKind {
    match status {
        300..400 => ErrorKind::Config,
        401 | 403 => ErrorKind::Auth,
        402 => ErrorKind::Quota,
        408 => ErrorKind::Timeout,
        409 => ErrorKind::Unavailable,
        413 => ErrorKind::TooLarge,
        429 => ErrorKind::RateLimited,
        400..500 => ErrorKind::BadRequest,
        _ => ErrorKind::Unavailable,
    }
}

/// For errors inside a successful response, which have no status.
fn by_code(code: &str) -> Option<ErrorKind> {
    match code {
        "rate_limit_exceeded" | "rate_limit_error" | "slow_down" => Some(ErrorKind::RateLimited),
        "authentication_error" | "permission_error" | "invalid_api_key" => Some(ErrorKind::Auth),
        "image_too_large" | "image_file_too_large" => Some(ErrorKind::TooLarge),
        "invalid_request_error" | "not_found_error" | "data_residency_mismatch" => {
            Some(ErrorKind::BadRequest)
        }
        // Responses has a dozen codes for an image that it cannot use.
        _ if code.split('_').any(|word| word == "image") => Some(ErrorKind::BadRequest),
        _ => None,
    }
}

fn summary(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Config => {
            "the server redirects, and keys do not follow redirects; set the base URL to the new address"
        }
        ErrorKind::Auth => "the provider refused the key; check it and what it may use",
        ErrorKind::Quota => "the account is out of credit or quota; add some or raise its limit",
        ErrorKind::RateLimited => "the provider's rate limit was hit; slow down or try later",
        ErrorKind::TooLarge => "the request is too large for the model; shorten the input",
        ErrorKind::BadRequest => {
            "the provider rejected the request; check the model's name, the base URL and the mode"
        }
        ErrorKind::Timeout => "the provider timed out; try later",
        _ => "the provider failed; try later or add a fallback model",
    }
}

/// A delay that is written as a number of seconds.
pub(in crate::provider) fn seconds(text: &str) -> Option<Duration> {
    let seconds = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|seconds| *seconds >= 0.0)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}
