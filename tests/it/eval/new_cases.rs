//! Making new cases from the failures of a run, and from corrected audit records.

use std::sync::{Arc, Mutex};

use serde_json::json;
use structout_runtime::AuditRecord;
use structout_runtime::eval::{Case, Cases, Corrections};
use structout_runtime::testing::Scripted;

use crate::support::evaluations::{
    Ticket, assert_close, reply_from_script, run_with_verdicts, ticket,
};

#[tokio::test]
async fn failed_cases_export_as_a_case_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("failed.jsonl");

    let run = run_with_verdicts(&[true, false, true]).await;

    Case::save_all(&run.failed_cases(), &path).unwrap();

    let saved = Cases::<Ticket>::read(&path).unwrap();
    assert_eq!(saved.iter().collect::<Vec<_>>(), [&run.results[1].case]);
}

#[tokio::test]
async fn corrected_audit_records_become_cases() {
    let log = Arc::new(Mutex::new(Vec::<AuditRecord>::new()));
    let sink = log.clone();
    let client = Scripted::from_fn(reply_from_script)
        .client()
        .on_audit(move |record: &AuditRecord| sink.lock().unwrap().push(record.clone()));

    for _ in 0..4 {
        client
            .extract::<Ticket>(ticket("other", None))
            .await
            .unwrap();
    }

    // Two of the four records are corrected to another value, and only the first has its input.
    let mut records = log.lock().unwrap().clone();
    records[0].input = Some("I was charged twice".to_owned());
    records[0].correction = Some(json!({"category": "billing", "order_id": "[redacted]"}));
    records[1].correction = Some(json!({"category": "technical"}));
    records[2].correction = Some(json!({"category": "other"}));

    let corrections = Corrections::from_audit(&records);
    assert_close(corrections.rate.unwrap().value, 0.5);
    assert_eq!((corrections.cases.len(), corrections.without_input), (1, 1));
    assert_eq!(
        corrections.cases[0].expected,
        json!({"category": "billing"})
    );
}
