//! Tests what a run reports about itself: spans, the attempt hook and audit records, and what is
//! redacted in them.

use std::io;
use std::sync::{Arc, Mutex};

use serde_json::json;
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{
    Attempt, AttemptOutcome, AuditRecord, Client, ErrorKind, PromptVersion, Violation, llm_output,
};
use tracing::field::{Field, Visit};
use tracing::span;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::support::desk::{
    BAD, Counter, GOOD, INPUT, KEY, Ticket, ask, ask_for, find_order, finish,
};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::Response;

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

/// Returns everything that is traced on this thread while `work` runs, without quotation marks.
pub async fn capture_traces(work: impl Future<Output = ()>) -> String {
    // With a single subscriber alive, tracing lets another test's thread switch a call site off for
    // good.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());

    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_ansi(false);
    let subscriber = subscriber
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(move || writer.clone())
        .finish();

    let guard = tracing::subscriber::set_default(subscriber);
    work.await;
    drop(guard);

    let bytes = log.0.lock().unwrap().clone();
    String::from_utf8(bytes).unwrap().replace('"', "")
}

/// Adds an audit hook to `client`, and returns it with the list that the hook fills.
fn audited(client: Client) -> (Client, Arc<Mutex<Vec<AuditRecord>>>) {
    let records = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&records);
    (
        client.on_audit(move |record: &AuditRecord| sink.lock().unwrap().push(record.clone())),
        records,
    )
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
async fn counts_are_of_the_type_that_opentelemetry_exports_as_a_number() {
    // The second subscriber keeps call sites switched on, as in `capture_traces`.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let signed = SignedFields::default();
    let _guard =
        tracing::subscriber::set_default(tracing_subscriber::registry().with(signed.clone()));
    let (_server, client) = Wire::Chat.serve_turns([Turn::text(GOOD)]).await;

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
async fn the_hook_sees_each_attempt_once() {
    let wire = Wire::Chat;
    let (_server, client) = wire
        .serve_responses([
            wire.error(500),
            wire.reply(&Turn::text(BAD)),
            wire.reply(&Turn::text(GOOD)),
        ])
        .await;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&seen);
    let client = client.on_attempt(move |attempt: &Attempt| {
        sink.lock()
            .unwrap()
            .push((attempt.outcome, attempt.violations.len()))
    });

    ask(&client).await.unwrap();

    assert_eq!(
        *seen.lock().unwrap(),
        [
            (AttemptOutcome::Failed(ErrorKind::Unavailable), 0),
            (AttemptOutcome::Invalid, 1),
            (AttemptOutcome::Valid, 0)
        ]
    );
}

#[tokio::test]
async fn a_run_leaves_one_audit_record_with_no_input_in_it() {
    for streamed in [false, true] {
        let turns = [
            Turn::call("c1", "find_order", r#"{"id":7}"#),
            Turn::answer(GOOD),
        ];
        let (_server, client) = Wire::Chat.serve_turns(turns).await;
        let (client, records) = audited(client);
        let run = ask(&client)
            .tool(find_order(&Counter::default()))
            .tag("team", "roofs");

        let report = finish(
            run.prompt_version(PromptVersion::new("triage", "3", "abc")),
            streamed,
        )
        .await
        .unwrap()
        .report;

        assert_eq!(records.lock().unwrap().len(), 1);
        let text = serde_json::to_string(&records.lock().unwrap()[0]).unwrap();
        let record: AuditRecord = serde_json::from_str(&text).unwrap();
        assert_eq!(
            (
                serde_json::to_value(&record).unwrap()["version"]
                    .as_u64()
                    .unwrap(),
                record.model.as_str(),
                record.schema_name.as_str()
            ),
            (1, "openai-chat:m", "Ticket")
        );
        assert_eq!(record.request_ids, ["req_1", "req_1"]);
        assert_eq!(
            (record.schema_fingerprint, record.prompt_fingerprint),
            (report.schema_fingerprint, report.prompt_fingerprint)
        );
        assert_eq!(record.prompt_version.unwrap().id, "triage");
        assert_eq!(
            (record.result, record.error),
            (Some(json!({"title": "Leak", "priority": 2})), None)
        );
        assert_eq!(record.tools, [("find_order".to_owned(), ToolStatus::Ok)]);
        assert_eq!(
            (
                record.tags["team"].as_str(),
                record.usage.total(),
                record.correction
            ),
            ("roofs", 30, None)
        );
        assert!(
            record.input.is_none() && !text.contains(INPUT) && record.input_digest.len() == 64,
            "{text}"
        );
    }
}

#[tokio::test]
async fn failures_are_audited_and_the_input_and_the_prompt_have_separate_digests() {
    let (client, records) = audited(Scripted::texts([BAD; 3]).client());
    let runs = [
        ask(&client),
        client.extract::<Ticket>("Another input."),
        ask(&client).instructions("Be terse."),
    ];

    for run in runs.into_iter().chain([ask(&client).max_input_bytes(1)]) {
        run.reasks(0).await.unwrap_err();
    }

    let records = records.lock().unwrap();
    let kinds: Vec<_> = records.iter().map(|record| record.error.unwrap()).collect();
    assert_eq!(
        kinds,
        [
            ErrorKind::Invalid,
            ErrorKind::Invalid,
            ErrorKind::Invalid,
            ErrorKind::TooLarge
        ]
    );
    assert_eq!(records[0].violations[0].path(), "priority");

    let same_input_and_prompt = |other: &AuditRecord| {
        (
            other.input_digest == records[0].input_digest,
            other.prompt_fingerprint == records[0].prompt_fingerprint,
        )
    };
    assert_eq!(
        [
            same_input_and_prompt(&records[1]),
            same_input_and_prompt(&records[2])
        ],
        [(false, true), (true, false)]
    );
}

#[llm_output]
#[derive(Debug)]
struct Payment {
    payer: String,
    #[llm(sensitive, pattern = "^[0-9]{16}$")]
    card: String,
}

#[tokio::test]
async fn a_sensitive_field_reaches_the_caller_and_no_record_or_error() {
    let reply = |card: &str| json!({"payer": "Ada", "card": card}).to_string();
    let (good, bad) = (reply("4111111111111111"), reply("4111111111-oops"));
    let (client, records) =
        audited(Scripted::texts([good.as_str(), bad.as_str(), good.as_str()]).client());

    assert_eq!(
        ask_for::<Payment>(&client).await.unwrap().card,
        "4111111111111111"
    );

    let broken = ask_for::<Payment>(&client).reasks(0).await.unwrap_err();
    let blocked = |payment: &Payment| Err(Violation::new(format!("{} is blocked", payment.card)));
    let checked = ask_for::<Payment>(&client)
        .reasks(0)
        .check(blocked)
        .await
        .unwrap_err();
    assert_eq!(
        checked.rejected::<Payment>().unwrap().card,
        "4111111111111111"
    );

    let records = records.lock().unwrap();
    assert_eq!(
        records[0].result,
        Some(json!({"payer": "Ada", "card": "[redacted]"}))
    );
    let printed = format!(
        "{broken} {broken:?} {checked} {checked:?} {}",
        serde_json::to_string(&*records).unwrap()
    );
    assert!(
        printed.contains("is blocked") && !printed.contains("4111111111"),
        "{printed}"
    );
}
