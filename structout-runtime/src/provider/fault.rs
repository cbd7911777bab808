//! Classes a provider's error by its status and codes, never by its wording.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use super::incoming::In;

use crate::model::{ErrorKind, Failure, Finish, Reply};

/// What an error's body or event comes to. Some are the model's own doing, and so are replies.
pub(super) fn read(status: Option<u16>, body: &In<'_>) -> Result<Reply, Failure> {
    // Gemini's compatible endpoint wraps its errors in a list.
    let outer = body.items().first().unwrap_or(body);
    let error = outer.get("error").filter(|error| matches!(error, In::Object(_))).unwrap_or(outer);
    let codes = [
        error.object("details").text("error_code"),
        error.text("code"),
        error.text("type"),
        error.text("status"),
    ];
    let codes: Vec<_> = codes.into_iter().flatten().collect();
    let said = error.text("message").or_else(|| outer.text("error")).or_else(|| outer.text("detail"));
    let said = said.unwrap_or_default();
    match codes.first().copied() {
        Some(code @ ("json_validate_failed" | "tool_use_failed")) => {
            let finish = if code == "tool_use_failed" { Finish::MalformedCall } else { Finish::Stop };
            return Ok(Reply { finish, ..Reply::text(error.text("failed_generation").unwrap_or_default()) });
        }
        Some("content_filter" | "content_policy_violation" | "invalid_prompt" | "data_inspection_failed") => {
            return Ok(Reply { finish: Finish::Refusal(said.to_owned()), ..Reply::default() });
        }
        _ => {}
    }
    let details = error.list("details");
    let stated = status.or_else(|| error.number("code").and_then(|code| u16::try_from(code).ok()));
    let kind =
        codes.iter().find_map(|code| decisive(code)).or_else(|| details.iter().find_map(google_detail));
    let kind = kind.or_else(|| stated.map(by_status)).or_else(|| codes.iter().find_map(|code| by_code(code)));
    let kind = kind.unwrap_or(ErrorKind::Unavailable);
    let message =
        [summary(kind), said, &codes.first().map(|code| format!("[{code:.80}]")).unwrap_or_default()];
    let mut failure = Failure::new(
        kind,
        format!("{}: {} {}", message[0], message[1], message[2]).trim_end_matches([':', ' ']),
    );
    (failure.status, failure.code) = (status, codes.first().map(|code| format!("{code:.80}").into()));
    failure.retry_after =
        details.iter().find_map(|detail| seconds(detail.text("retryDelay")?.strip_suffix('s')?));
    Err(failure)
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

fn google_detail(detail: &In<'_>) -> Option<ErrorKind> {
    let is_daily = |violation: &In<'_>| violation.text("quotaId").is_some_and(|id| id.contains("PerDay"));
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
        "invalid_request_error" | "not_found_error" => Some(ErrorKind::BadRequest),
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

fn seconds(text: &str) -> Option<Duration> {
    let seconds = text.trim().parse::<f64>().ok().filter(|seconds| *seconds >= 0.0)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Adds what a failed response's headers say about trying again.
pub(super) fn add_hints(failure: &mut Failure, headers: &HeaderMap) {
    let header = |name| headers.get(name)?.to_str().ok();
    let date = |text| {
        Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
    };
    failure.retry_after = (header("retry-after-ms").and_then(seconds).map(|delay| delay / 1000))
        .or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| date(text))))
        .or(failure.retry_after);
    match header("x-should-retry") {
        Some("true") if !matches!(failure.kind, ErrorKind::Quota | ErrorKind::Auth) => {
            failure.retryable = true
        }
        Some("false") => failure.retryable = false,
        _ => {}
    }
}
