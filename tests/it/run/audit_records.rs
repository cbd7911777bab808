//! Tests that audit records and spans identify their run, its caller and its bundle.

use std::sync::{Arc, Mutex};

use structout_runtime::model::Reply;
use structout_runtime::{AuditRecord, Caller, Decision, Usage};

use crate::run::observability::capture_traces;
use crate::support::bundles::{BundleFiles, Ticket, fixed_model};
use crate::support::ledger::{Ledger, refund_of};
use crate::support::script::script;

#[tokio::test]
async fn the_records_of_a_resumed_run_share_its_id_and_add_up() {
    let with_usage = |mut reply: Reply, tokens| {
        reply.usage = Usage::new(tokens, 1);
        reply.model = Some("model-2026-11".to_owned());
        reply
    };
    let records = Arc::new(Mutex::new(Vec::new()));
    let sink = records.clone();
    let client = script([
        with_usage(refund_of(5900), 100),
        with_usage(Reply::text("Done."), 30),
    ])
    .client()
    .on_audit(move |record: &AuditRecord| sink.lock().unwrap().push(record.clone()));
    let ledger = Ledger::default();

    let paused = ledger
        .ask(&client)
        .caller(Caller::new("u7").attribute("plan", "gold"))
        .await
        .unwrap_err();
    let mut checkpoint = paused.checkpoint().unwrap().clone();
    checkpoint.decide("1", Decision::approve("lead")).unwrap();
    let report = client
        .resume::<String>(checkpoint)
        .tool(ledger.tool_needing_approval())
        .run()
        .await
        .unwrap()
        .report;

    let records = records.lock().unwrap();
    let key = report.tool_calls[0].idempotency_key.clone().unwrap();
    assert_eq!(report.run_id.len(), 32);
    for record in records.iter() {
        assert_eq!(
            (&record.run_id, record.caller.as_ref()),
            (&report.run_id, Some(&Caller::new("u7")))
        );
        assert_eq!(
            (record.model_version.as_deref(), record.latency_ms.is_some()),
            (Some("model-2026-11"), true)
        );
        assert_eq!(record.idempotency_keys, [(0, key.clone())]);
    }
    let tokens: Vec<_> = records
        .iter()
        .map(|record| record.usage.input_tokens)
        .collect();
    assert_eq!((tokens, report.usage.input_tokens), (vec![100, 30], 130));
    assert_eq!(records[1].decisions[0].1.by, "lead");
}

#[tokio::test]
async fn a_runs_span_names_its_bundle() {
    let bundle = BundleFiles::of::<Ticket>("1").bundle();
    let call = fixed_model()
        .client()
        .extract::<Ticket>("Help.")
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
