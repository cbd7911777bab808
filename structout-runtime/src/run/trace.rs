//! Tracing spans with OpenTelemetry's GenAI attribute names. No span holds a user's text or a
//! reply.

use tracing::Span;
use tracing::field::Empty;

use super::Report;
use crate::model::{ErrorKind, Failure, Finish, Profile, Reply, Request};

/// Converts a count to `i64`, because tracing-opentelemetry exports an unsigned number as a string.
fn count(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn record_error(span: &Span, kind: ErrorKind) {
    span.record("otel.status_code", "ERROR");
    span.record("error.type", tracing::field::debug(kind));
}

/// Opens the span of a whole call.
pub(super) fn run(schema: &str, report: &Report) -> Span {
    let bundle = report.prompt_version.as_ref();

    tracing::info_span!(
        "extract",
        structout.schema = schema,
        structout.run_id = report.run_id,
        structout.bundle.id = bundle.map(|bundle| &bundle.id),
        structout.bundle.version = bundle.map(|bundle| &bundle.version),
        structout.bundle.hash = bundle.map(|bundle| &bundle.hash),
        structout.bundle.degraded = bundle.map(|bundle| bundle.degraded),
        structout.attempts = Empty,
        otel.status_code = Empty,
        "error.type" = Empty
    )
}

/// Records the number of attempts, and any error, on the span of a whole call.
pub(super) fn end_run(span: &Span, attempts: usize, error: Option<ErrorKind>) {
    span.record("structout.attempts", count(attempts));
    // A paused run has not failed.
    if let Some(kind) = error.filter(|kind| *kind != ErrorKind::Paused) {
        record_error(span, kind);
    }
}

/// Opens the span of one request.
pub(super) fn request(profile: &Profile, request: &Request, streamed: bool) -> Span {
    let (provider, operation) = match profile.provider.as_str() {
        "gemini" => ("gcp.gemini", "generate_content"),
        "openai-chat" => ("openai", "chat"),
        "vertex" => ("gcp.vertex_ai", "generate_content"),
        "vertex-anthropic" => ("gcp.vertex_ai", "chat"),
        "bedrock" => ("aws.bedrock", "chat"),
        "azure" | "azure-entra" => ("azure.ai.openai", "chat"),
        "mistral" => ("mistral_ai", "chat"),
        other => (other, "chat"),
    };

    tracing::info_span!(
        "chat",
        otel.name = format!("{operation} {}", profile.model),
        otel.kind = "client",
        gen_ai.operation.name = operation,
        gen_ai.provider.name = provider,
        gen_ai.request.model = profile.model,
        gen_ai.request.stream = streamed,
        gen_ai.request.max_tokens = profile.token_cap(request).map(count),
        gen_ai.request.temperature = request.temperature,
        gen_ai.request.top_p = request.top_p,
        gen_ai.request.seed = request.seed,
        "gen_ai.output.type" = "json",
        server.address = profile.server,
        gen_ai.response.id = Empty,
        gen_ai.response.model = Empty,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_write.input_tokens = Empty,
        gen_ai.usage.reasoning.output_tokens = Empty,
        otel.status_code = Empty,
        "error.type" = Empty,
    )
}

/// Records a request's error, or its reply's ids, finish reason and usage.
pub(super) fn end_request(span: &Span, result: &Result<Reply, Failure>) {
    let reply = match result {
        _ if span.is_disabled() => return,
        Ok(reply) => reply,
        Err(failure) => return record_error(span, failure.kind),
    };

    let finish = match reply.finish {
        Finish::Length => "length",
        Finish::Refusal(_) => "content_filter",
        Finish::Stop if reply.turn.calls.is_empty() => "stop",
        Finish::Stop | Finish::MalformedCall => "tool_calls",
        Finish::Unknown(_) | _ => "unknown",
    };
    span.record("gen_ai.response.id", &reply.response_id);
    span.record("gen_ai.response.model", &reply.model);
    record_list(span, "gen_ai.response.finish_reasons", finish);

    span.record("gen_ai.usage.input_tokens", count(reply.usage.input_tokens));
    span.record(
        "gen_ai.usage.output_tokens",
        count(reply.usage.output_tokens),
    );
    span.record(
        "gen_ai.usage.cache_read.input_tokens",
        count(reply.usage.cached_tokens),
    );
    span.record(
        "gen_ai.usage.cache_write.input_tokens",
        count(reply.usage.cache_write_tokens),
    );
    span.record(
        "gen_ai.usage.reasoning.output_tokens",
        count(reply.usage.reasoning_tokens),
    );
}

/// Records a list of one item. A field of tracing cannot hold a list, so any other subscriber gets
/// it as JSON.
fn record_list(span: &Span, name: &'static str, item: &'static str) {
    #[cfg(feature = "tracing-opentelemetry-0_34")]
    {
        use opentelemetry::trace::TraceContextExt;
        use tracing_opentelemetry::OpenTelemetrySpanExt;

        if span.context().has_active_span() {
            let list = opentelemetry::Array::String(vec![item.into()]);
            return span.set_attribute(name, opentelemetry::Value::Array(list));
        }
    }
    span.record(name, format!("[\"{item}\"]"));
}
