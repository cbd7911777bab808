//! Tests a checkpoint's id, its expiry, and the decisions that it takes: approve, reject and edit.

use std::time::Duration;

use serde_json::json;
use structout_runtime::model::Reply;
use structout_runtime::{Checkpoint, Decision, ErrorKind};

use crate::support::approval_tool::Ledger;
use crate::support::script::{script, tool_calls, tool_results};

/// Returns `checkpoint` after it has been written as JSON and read back.
fn round_trip(checkpoint: &Checkpoint) -> Checkpoint {
    serde_json::from_str(&serde_json::to_string(checkpoint).unwrap()).unwrap()
}

#[tokio::test]
async fn a_checkpoint_keeps_its_id_and_who_decided_and_takes_no_second_decision() {
    let ledger = Ledger::default();
    let mut checkpoint = ledger.pause().await;
    let id = checkpoint.id();
    assert_ne!(id, ledger.pause().await.id());

    checkpoint
        .decide("1", Decision::approve("lead").because("it came broken"))
        .unwrap();
    let mut checkpoint = round_trip(&checkpoint);
    assert_eq!(checkpoint.id(), id);
    assert!(
        checkpoint
            .decide("1", Decision::reject("other", "no"))
            .is_err()
    );

    let report = ledger.resume(checkpoint).run().await.unwrap().report;
    let decision = report.tool_calls[0].decision.as_ref().unwrap();
    assert_eq!(
        (decision.by.as_str(), decision.reason.as_deref()),
        ("lead", Some("it came broken"))
    );
    assert_eq!(ledger.paid(), [5900]);
}

#[test]
fn a_version_1_checkpoint_keeps_its_id_after_a_decision() {
    let mut undecided: serde_json::Value = crate::stored::read_json("checkpoint-1.json");
    undecided["decisions"] = serde_json::json!({});
    let mut checkpoint: Checkpoint = serde_json::from_value(undecided).unwrap();
    let id = checkpoint.id();
    let call = checkpoint.pending()[0].id.clone();

    checkpoint
        .decide(&call, Decision::reject("lead", "no"))
        .unwrap();

    assert_eq!(
        (round_trip(&checkpoint).id(), checkpoint.expires_unix_ms()),
        (id, None)
    );
}

#[tokio::test]
async fn an_expired_checkpoint_can_only_be_rejected() {
    let ledger = Ledger::default();
    let mut checkpoint = round_trip(
        &ledger
            .pause_with(|call| call.approval_expiry(Duration::ZERO))
            .await,
    );
    assert!(checkpoint.decide("1", Decision::approve("lead")).is_err());

    // A longer expiry on the resumed call does not revive the checkpoint.
    let prolonged = ledger
        .resume(checkpoint.clone())
        .approval_expiry(Duration::MAX)
        .await
        .unwrap_err();
    assert!(prolonged.checkpoint().unwrap().has_expired());

    checkpoint
        .decide("1", Decision::reject("lead", "too late"))
        .unwrap();
    ledger.resume(checkpoint).await.unwrap();
    assert!(ledger.paid().is_empty());
}

#[tokio::test]
async fn edited_arguments_are_checked_and_authorized_again_and_the_model_is_told() {
    let ledger = Ledger::default();
    let paused = ledger.pause().await;
    let edited = |arguments| {
        let mut checkpoint = paused.clone();
        checkpoint
            .decide("1", Decision::approve_with("lead", arguments))
            .unwrap();
        round_trip(&checkpoint)
    };

    // The first edit breaks a constraint, the second lacks a field, and the third is denied.
    for (arguments, kind) in [
        (json!({"order": "A-1", "cents": 0}), ErrorKind::Config),
        (json!({"cents": 5}), ErrorKind::Config),
        (json!({"order": "A-1", "cents": 10_001}), ErrorKind::Refused),
    ] {
        assert_eq!(
            ledger.resume(edited(arguments)).await.unwrap_err().kind(),
            kind
        );
    }

    let model = script([Reply::text("Done.")]);
    let resumed = model
        .client()
        .resume::<String>(edited(json!({"order": "B-2", "cents": 2000})));
    let report = resumed
        .tool(ledger.tool_needing_approval())
        .run()
        .await
        .unwrap()
        .report;

    assert_eq!(ledger.paid(), [2000]);
    assert_ne!(
        report.tool_calls[0].idempotency_key,
        paused.pending()[0].idempotency_key
    );
    assert!(
        tool_results(&model.requests()[0])[0]
            .content
            .starts_with("A person changed the arguments")
    );
}

#[tokio::test]
async fn an_edit_survives_serialization_and_is_never_taken_without_its_arguments() {
    let ledger = Ledger::default();
    let paused = ledger.pause().await;
    let sent = json!(Decision::approve_with(
        "lead",
        json!({"order": "A-1", "cents": 2000})
    ));

    let mut checkpoint = paused.clone();
    checkpoint
        .decide("1", serde_json::from_value(sent).unwrap())
        .unwrap();
    let mut report = ledger.resume(checkpoint).run().await.unwrap().report;

    assert_eq!(ledger.paid(), [2000]);

    // The report's copy of the decision has no arguments, so it must not pass for an approval.
    assert!(
        paused
            .clone()
            .decide("1", report.tool_calls.remove(0).decision.unwrap())
            .is_err()
    );
}

#[tokio::test]
async fn a_pending_call_waits_despite_a_policy_change_and_an_edit_covers_its_repeat() {
    let ledger = Ledger::default();
    let arguments = r#"{"order":"A-1","cents":5900}"#;
    let twice = tool_calls(&[("1", "refund", arguments), ("2", "refund", arguments)]);
    let mut checkpoint = ledger
        .ask(&script([twice]).client())
        .await
        .unwrap_err()
        .checkpoint()
        .unwrap()
        .clone();
    // The tool of the resumed run does not ask for approval.
    let resume = |checkpoint| {
        script([Reply::text("Done.")])
            .client()
            .resume::<String>(checkpoint)
            .tool(ledger.tool())
    };

    assert_eq!(
        resume(checkpoint.clone()).await.unwrap_err().kind(),
        ErrorKind::Paused
    );

    checkpoint
        .decide(
            "1",
            Decision::approve_with("lead", json!({"order": "A-1", "cents": 2000})),
        )
        .unwrap();
    resume(checkpoint).await.unwrap();
    assert_eq!(ledger.paid(), [2000]);
}
