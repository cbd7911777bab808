//! Tests that a stored checkpoint, history and audit record still read.

use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::{AuditRecord, Checkpoint, History, Tool, llm_output};

use super::{read_json, text};
use crate::support::script::{script, tool_calls};
use crate::support::tickets::{Ticket, VALID_REPLY, ask};

#[llm_output(name = "refund")]
struct Refund {
    cents: u32,
}

/// Returns the tool that the stored checkpoint was paused with.
fn refund() -> Tool<Refund> {
    Tool::write(|refund: Refund, _| async move { Ok(refund.cents) })
        .needs_approval(|refund| refund.cents > 100)
}

#[tokio::test]
async fn a_version_1_checkpoint_resumes_and_repeats_no_write() {
    let model = script([
        tool_calls(&[("c", "refund", r#"{"cents":5}"#)]),
        Reply::text(VALID_REPLY),
    ]);
    let checkpoint: Checkpoint = read_json("checkpoint-1.json");

    let outcome = model
        .client()
        .resume::<Ticket>(checkpoint)
        .tool(refund())
        .run()
        .await
        .unwrap();

    let calls: Vec<_> = outcome
        .report
        .tool_calls
        .iter()
        .map(|call| format!("{} {:?}", call.result, call.status))
        .collect();
    // The checkpoint holds the first two calls, and the model then repeats the first.
    assert_eq!(calls, ["5 Ok", "500 Ok", "5 Repeated"]);
    assert!(model.requests()[0].instructions.starts_with("Be fair."));
}

#[tokio::test]
async fn a_version_1_history_can_be_continued() {
    let model = Scripted::texts([VALID_REPLY]);

    ask(&model.client())
        .history(read_json::<History>("history-1.json"))
        .await
        .unwrap();

    // The request has the six stored messages and the new input.
    assert_eq!(model.requests()[0].messages.len(), 7);
}

#[test]
fn a_version_1_audit_record_loses_nothing_when_read() {
    let record: AuditRecord = read_json("audit-1.json");

    assert_eq!(
        serde_json::to_value(record).unwrap(),
        read_json::<serde_json::Value>("audit-1.json")
    );
}

#[test]
fn a_newer_format_version_is_refused_with_its_number() {
    let newer = |name| text(name).replacen(r#""version": 1"#, r#""version": 2"#, 1);

    for error in [
        serde_json::from_str::<Checkpoint>(&newer("checkpoint-1.json")).unwrap_err(),
        serde_json::from_str::<History>(&newer("history-1.json")).unwrap_err(),
        serde_json::from_str::<AuditRecord>(&newer("audit-1.json")).unwrap_err(),
    ] {
        assert!(error.to_string().contains("format version 2"), "{error}");
    }
}
