//! Tests that spans have the status and the attribute names of OpenTelemetry's current conventions.

use structout_runtime::{Tool, ToolError};

use crate::run::observability::capture_traces;
use crate::support::formats::{Turn, Wire};
use crate::support::tickets::{FindOrder, VALID_REPLY, ask};

/// Returns the fields that each span of this name had when it closed.
fn closed_spans<'a>(log: &'a str, name: &str) -> Vec<&'a str> {
    let lines = log.lines().filter(|line| line.contains(": close"));
    let innermost = lines.filter_map(|line| line.rsplit_once('{'));
    innermost
        .filter(|(before, _)| before.ends_with(name))
        .map(|(_, fields)| fields)
        .collect()
}

#[tokio::test]
async fn a_failed_span_has_a_status_and_the_errors_type() {
    let tool_call = Wire::Chat.reply(&Turn::call("1", "find_order", r#"{"id": 7}"#));
    let (_server, client) = Wire::Chat
        .serve_responses([tool_call, Wire::Chat.error(401)])
        .await;
    let broken = Tool::read_only(async |_: FindOrder, _| Err::<(), _>(ToolError::new("no")));

    let log = capture_traces(async { drop(ask(&client).tool(broken).await) }).await;

    let has_failed =
        |fields: &&str| fields.contains("otel.status_code=ERROR") && fields.contains("error.type=");
    // Each row has a span's name, and whether each span of that name has failed.
    for (name, wanted) in [
        ("chat", &[false, true][..]),
        ("execute_tool", &[true]),
        ("extract", &[true]),
    ] {
        assert_eq!(
            closed_spans(&log, name)
                .iter()
                .map(has_failed)
                .collect::<Vec<_>>(),
            wanted,
            "{name} in {log}"
        );
    }
}

#[tokio::test]
async fn tokens_written_to_a_prompt_cache_are_named_cache_write() {
    let (_server, client) = Wire::Anthropic.serve_turns([Turn::text(VALID_REPLY)]).await;

    let log = capture_traces(async { drop(ask(&client).await.unwrap()) }).await;

    assert!(
        log.contains("gen_ai.usage.cache_write.input_tokens=0") && !log.contains("cache_creation"),
        "{log}"
    );
}

#[cfg(feature = "opentelemetry")]
#[tokio::test]
async fn an_exported_span_has_a_list_of_finish_reasons_and_a_status() {
    use opentelemetry::trace::{Status, TracerProvider};
    use opentelemetry::{Array, Value};
    use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider};
    use tracing_subscriber::layer::SubscriberExt;

    use crate::run::observability::keep_call_sites_enabled;

    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder()
        .with_simple_exporter(exporter.clone())
        .build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let _guard = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));
    let _spare = keep_call_sites_enabled();

    let (_server, client) = Wire::Chat
        .serve_responses([Wire::Chat.reply(&Turn::text("No.")), Wire::Chat.error(401)])
        .await;

    ask(&client).await.unwrap_err();

    let mut spans = exporter.get_finished_spans().unwrap();
    spans.retain(|span| span.name == "chat m");
    let reasons: Vec<_> = spans[0]
        .attributes
        .iter()
        .filter(|pair| pair.key.as_str() == "gen_ai.response.finish_reasons")
        .map(|pair| pair.value.clone())
        .collect();
    assert_eq!(reasons, [Value::Array(Array::String(vec!["stop".into()]))]);
    assert_eq!(
        (&spans[0].status, &spans[1].status),
        (&Status::Unset, &Status::error(""))
    );
}
