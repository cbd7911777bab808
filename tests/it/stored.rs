//! Tests that what released versions wrote still opens. The files in `tests/stored/` are never
//! edited: a new format version adds files beside them.

mod eval_runs;
mod files;
mod fingerprints;
mod outbox_and_registry;
mod replays;
mod services;
mod shop;

use serde::de::DeserializeOwned;
use structout_runtime::bundle::Bundle;
use structout_runtime::model::Reply;
use structout_runtime::testing::{Replay, Scripted};
use structout_runtime::{AuditRecord, Checkpoint, History, Tool, llm_output};

use crate::support::desk::{GOOD, Ticket, ask, good_ticket};
use crate::support::script::{script, tool_calls};

/// Returns the path of a file or folder in `tests/stored/`.
fn path(name: &str) -> String {
    format!("{}/stored/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Returns the text of a file in `tests/stored/`.
fn text(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

/// Deserializes a JSON file in `tests/stored/`.
pub fn read_json<T: DeserializeOwned>(name: &str) -> T {
    serde_json::from_str(&text(name)).unwrap()
}

/// Copies the files of a folder in `tests/stored/` to `target`, where a test may change them.
pub fn copy_stored_folder(name: &str, target: &std::path::Path) {
    std::fs::create_dir_all(target).unwrap();
    for entry in std::fs::read_dir(path(name)).unwrap() {
        let entry = entry.unwrap();
        std::fs::copy(entry.path(), target.join(entry.file_name())).unwrap();
    }
}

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
        Reply::text(GOOD),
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
    assert_eq!(calls, ["5 Ok", "500 Ok", "5 Repeated"]);
    assert!(model.requests()[0].instructions.starts_with("Be fair."));
}

#[tokio::test]
async fn a_version_1_history_can_be_continued() {
    let model = Scripted::texts([GOOD]);

    ask(&model.client())
        .history(read_json::<History>("history-1.json"))
        .await
        .unwrap();

    assert_eq!(model.requests()[0].messages.len(), 7);
}

#[tokio::test]
async fn a_version_1_recording_plays() {
    let client =
        structout_runtime::Client::from_model(Replay::open(path("recording-1.json")).unwrap());
    assert_eq!(ask(&client).await.unwrap(), good_ticket());
}

#[test]
fn a_version_1_audit_record_reads_whole() {
    let record: AuditRecord = read_json("audit-1.json");
    assert_eq!(
        serde_json::to_value(record).unwrap(),
        read_json::<serde_json::Value>("audit-1.json")
    );
}

#[test]
fn a_version_1_bundle_keeps_its_hash_and_structure() {
    let bundle = Bundle::open(path("bundle-1")).unwrap();

    assert_eq!(
        bundle.hash(),
        "8bd0d9c85753d3eddc29888800faeb39945d26ff40e39ec6ac0aa3fa2753e279"
    );
    assert_eq!(bundle.structure(), "0123456789abcdef+0fd7076765f9352f");
    assert_eq!(
        bundle.instructions().unwrap(),
        "Sort messages to Café Acme. Be brief."
    );
    assert_eq!(bundle.check(), []);
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let newer = |name| text(name).replacen(r#""version": 1"#, r#""version": 2"#, 1);
    for error in [
        serde_json::from_str::<Checkpoint>(&newer("checkpoint-1.json")).unwrap_err(),
        serde_json::from_str::<History>(&newer("history-1.json")).unwrap_err(),
        serde_json::from_str::<AuditRecord>(&newer("audit-1.json")).unwrap_err(),
    ] {
        assert!(error.to_string().contains("format version 2"), "{error}");
    }
}
