//! Tests that a run's spans have the GenAI attributes, name its bundle, and hold no content.

use std::io;
use std::sync::{Arc, Mutex};

use tracing::field::{Field, Visit};
use tracing::span;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::bundles::{self, BundleFiles, fixed_model};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::Response;
use crate::support::tickets::{INPUT, KEY, VALID_REPLY, ask};

/// A log in memory that all its clones write to.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns a spare subscriber, which a test has to keep alive while it traces. With a single
/// subscriber alive, tracing lets another test's thread switch a call site off for good.
pub(super) fn keep_call_sites_enabled() -> tracing::Dispatch {
    tracing::Dispatch::new(tracing_subscriber::registry())
}

/// Returns everything that is traced on this thread while `work` runs, without quotation marks.
pub async fn capture_traces(work: impl Future<Output = ()>) -> String {
    let _spare = keep_call_sites_enabled();

    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_ansi(false)
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(move || writer.clone())
        .finish();

    let guard = tracing::subscriber::set_default(subscriber);
    work.await;
    drop(guard);

    let bytes = log.0.lock().unwrap().clone();
    String::from_utf8(bytes).unwrap().replace('"', "")
}

#[tokio::test]
async fn spans_have_the_genai_attributes_and_no_content() {
    // The provider and operation names are in the order of `WIRES`.
    let names = [
        ("openai", "chat"),
        ("openai", "chat"),
        ("anthropic", "chat"),
        ("gcp.gemini", "generate_content"),
    ];
    for (wire, (provider, operation)) in WIRES.into_iter().zip(names) {
        let garbled = Response::new(200, "application/json", "private words");
        let good = Turn::text(r#"{"title":"private words","priority":1}"#).usage(123, 45);
        let (_server, client) = wire
            .serve_responses([garbled, wire.error(429), wire.reply(&good)])
            .await;

        let log = capture_traces(async { drop(ask(&client).await.unwrap()) }).await;

        let attributes: [&str; 7] = [
            &format!("gen_ai.provider.name={provider}"),
            &format!("gen_ai.operation.name={operation}"),
            "gen_ai.request.model=m",
            "gen_ai.usage.input_tokens=123",
            "gen_ai.usage.output_tokens=45",
            "server.address=127.0.0.1",
            "error.type=",
        ];
        for attribute in attributes {
            assert!(log.contains(attribute), "{attribute} is not in {log}");
        }
        assert!(
            [INPUT, KEY, "private words"]
                .iter()
                .all(|private| !log.contains(private)),
            "{log}"
        );
    }
}

/// A tracing layer that collects the names of the span fields that are recorded as signed numbers.
#[derive(Clone, Default)]
struct SignedFields(Arc<Mutex<Vec<&'static str>>>);

impl Visit for SignedFields {
    fn record_i64(&mut self, field: &Field, _: i64) {
        self.0.lock().unwrap().push(field.name());
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}

impl<S: tracing::Subscriber> Layer<S> for SignedFields {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, _: &span::Id, _: Context<'_, S>) {
        attributes.record(&mut self.clone());
    }

    fn on_record(&self, _: &span::Id, values: &span::Record<'_>, _: Context<'_, S>) {
        values.record(&mut self.clone());
    }
}

#[tokio::test]
async fn counts_are_signed_so_that_opentelemetry_exports_them_as_numbers() {
    let _spare = keep_call_sites_enabled();
    let signed = SignedFields::default();
    let _guard =
        tracing::subscriber::set_default(tracing_subscriber::registry().with(signed.clone()));
    let (_server, client) = Wire::Chat.serve_turns([Turn::text(VALID_REPLY)]).await;

    ask(&client).max_tokens(9).await.unwrap();

    let wanted = [
        "gen_ai.request.max_tokens",
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.output_tokens",
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.reasoning.output_tokens",
        "structout.attempts",
    ];
    assert_eq!(*signed.0.lock().unwrap(), wanted);
}

#[tokio::test]
async fn a_runs_span_names_its_bundle() {
    let bundle = BundleFiles::of::<bundles::Ticket>("1").bundle();
    let call = fixed_model()
        .client()
        .extract::<bundles::Ticket>("Help.")
        .bundle(&bundle);

    let mut run_id = String::new();
    let log = capture_traces(async { run_id = call.run().await.unwrap().report.run_id }).await;

    for field in [
        format!("structout.run_id={run_id}"),
        "structout.bundle.id=triage".to_owned(),
        format!("structout.bundle.hash={}", bundle.hash()),
        "structout.bundle.degraded=false".to_owned(),
    ] {
        assert!(log.contains(&field), "{field} in {log}");
    }
}
