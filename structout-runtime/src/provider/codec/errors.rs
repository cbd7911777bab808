//! Classifies a provider's error by its status and codes. Errors that only their wording identifies
//! are listed in the provider spec.

use std::time::Duration;

use structout_core::json::Json;

use crate::model::{ErrorKind, Failure, Finish, Reply};
use crate::provider::Provider;
use crate::provider::spec::ErrorPattern;

/// Returns the object that has an error's codes and message.
fn error_object<'b, 'a>(body: &'b Json<'a>) -> &'b Json<'a> {
    // Gemini's compatible endpoint wraps its errors in a list.
    let outer = body.items().first().unwrap_or(body);
    outer
        .get("error")
        .filter(|error| matches!(error, Json::Object(_)))
        .unwrap_or(outer)
}

/// Returns an error's codes, with the most specific first.
fn codes<'b>(error: &'b Json<'_>) -> impl Iterator<Item = &'b str> {
    let own = ["code", "type", "status"].map(|key| error.text(key));
    error
        .get_or_null("details")
        .text("error_code")
        .into_iter()
        .chain(own.into_iter().flatten())
}

fn message<'b>(error: &'b Json<'_>) -> Option<&'b str> {
    ["message", "error", "detail"]
        .into_iter()
        .find_map(|key| error.text(key))
}

/// Translates an error's body or event. An error that is the model's own doing, such as a refusal,
/// becomes a reply.
pub(super) fn read(
    spec: &Provider,
    status: Option<u16>,
    body: &Json<'_>,
) -> Result<Reply, Failure> {
    let error = error_object(body);
    // A gateway passes on the error of the provider behind it, as text or as an object.
    let metadata = error.get_or_null("metadata");
    let parsed = metadata.text("raw").map(Json::parse);
    let cause = error_object(parsed.as_ref().unwrap_or(metadata.get_or_null("raw")));

    let codes: Vec<_> = codes(error).chain(codes(cause)).collect();
    let messages: Vec<_> = message(error)
        .into_iter()
        .chain(message(cause).or(metadata.text("raw")))
        .collect();
    let text = messages.join(": ");
    if let Some(reply) = as_reply(error, &text).or_else(|| as_reply(cause, &text)) {
        return Ok(reply);
    }

    // Google's `details` are not taken from the cause. A quota or a delay there is that of one
    // provider behind the gateway, which may send the next request to another.
    let code = codes.first().copied();
    let kind = classify(spec, status, error, &codes, &text);
    let code_label = code.map(|code| format!("[{code}]")).unwrap_or_default();
    let message = format!("{}: {text} {code_label}", summary(kind));
    let mut failure = Failure::new(kind, message.trim_end_matches([':', ' ']));
    failure.status = status;
    failure.code = code.map(Into::into);
    failure.retry_after = error
        .list("details")
        .iter()
        .find_map(|detail| parse_seconds(detail.text("retryDelay")?.strip_suffix('s')?));
    Err(failure)
}

/// Returns the reply that an error stands for, if its code blames the model's output or a content
/// filter.
fn as_reply(error: &Json<'_>, text: &str) -> Option<Reply> {
    let generated = error.text("failed_generation").unwrap_or_default();
    let (output, finish) = match codes(error).next()? {
        "json_validate_failed" => (generated, Finish::Stop),
        "tool_use_failed" => (generated, Finish::MalformedCall),
        "content_filter"
        | "content_policy_violation"
        | "image_content_policy_violation"
        | "misalignment_policy_violation"
        | "bio_policy"
        | "invalid_prompt"
        | "data_inspection_failed" => ("", Finish::Refusal(text.to_owned())),
        _ => return None,
    };

    let mut reply = Reply::text(output);
    reply.finish = finish;
    Some(reply)
}

/// Chooses an error's kind from the most reliable evidence that it has.
fn classify(
    spec: &Provider,
    status: Option<u16>,
    error: &Json<'_>,
    codes: &[&str],
    text: &str,
) -> ErrorKind {
    // An error inside a successful response may give a status as its code.
    let status = status.or_else(|| u16::try_from(error.number("code")?).ok());

    by_spec(spec, status, codes, text)
        .or_else(|| codes.iter().find_map(|code| by_overriding_code(code)))
        .or_else(|| error.list("details").iter().find_map(by_google_detail))
        .or_else(|| status.map(by_status))
        .or_else(|| codes.iter().find_map(|code| by_common_code(code)))
        .unwrap_or(ErrorKind::Unavailable)
}

/// Classifies an error that matches one of the provider spec's own patterns.
fn by_spec(spec: &Provider, status: Option<u16>, codes: &[&str], text: &str) -> Option<ErrorKind> {
    let text = text.to_lowercase();
    let is_match = |pattern: &ErrorPattern| match pattern {
        ErrorPattern::Code(code) => codes.contains(code),
        ErrorPattern::Message(with_status, words) => {
            status == Some(*with_status) && text.contains(words)
        }
    };
    spec.quirks
        .errors
        .iter()
        .find(|(pattern, _)| is_match(pattern))
        .map(|(_, kind)| *kind)
}

/// Classifies an error by a code that overrides its status, as `insufficient_quota` does a 429.
fn by_overriding_code(code: &str) -> Option<ErrorKind> {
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

/// Classifies Google's details for a daily quota and for a bad key, whose statuses would mislead.
fn by_google_detail(detail: &Json<'_>) -> Option<ErrorKind> {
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

/// Classifies an error by a common code. This is for an error inside a successful response, which
/// has no status.
fn by_common_code(code: &str) -> Option<ErrorKind> {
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

/// Returns the start of a failure's message, which says what to do about it.
#[allow(
    clippy::wildcard_enum_match_arm,
    reason = "the last text suits any kind"
)]
fn summary(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Config => {
            "the server redirects, and keys do not follow redirects; \
             set the base URL to the new address"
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

/// Parses a delay that is written as a number of seconds.
pub(in crate::provider) fn parse_seconds(text: &str) -> Option<Duration> {
    let seconds = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|seconds| *seconds >= 0.0)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}
