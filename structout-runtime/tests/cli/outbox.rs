//! Tests the `outbox` commands.

use serde_json::{Value, json};
use structout_runtime::outbox::{Delivery, DeliveryError, Destination, Entry, Intent, Outbox};

use crate::command::{BAD_USAGE, FAILURE, SUCCESS};
use crate::project::Project;

/// A destination that rejects every delivery permanently.
struct ClosedAccount;

impl Destination for ClosedAccount {
    async fn deliver(&self, _: &Entry) -> Result<Delivery, DeliveryError> {
        Err(DeliveryError::permanent("the account is closed"))
    }

    async fn look_up(&self, _: &Entry) -> Result<Option<Value>, DeliveryError> {
        Ok(None)
    }
}

#[tokio::test]
async fn a_dead_letter_is_listed_and_retried() {
    let project = Project::empty();
    let outbox = Outbox::open(project.store().await).await.unwrap();
    outbox
        .record(&Intent::new("refund:A-1", "refund", json!({ "cents": 500 })).unwrap())
        .await
        .unwrap();
    outbox
        .dispatcher("refund", ClosedAccount)
        .drain()
        .await
        .unwrap();

    assert_eq!(project.json("outbox status", FAILURE)["dead"], 1);
    project.assert_prints("outbox list", SUCCESS, "the account is closed");
    assert_eq!(
        project.json("outbox show refund:A-1", SUCCESS)["arguments"]["cents"],
        500
    );

    assert_eq!(
        project.json("outbox retry refund:A-1", SUCCESS)["state"],
        "pending"
    );
    project.assert_prints(
        "outbox retry refund:A-1",
        FAILURE,
        "only a dead or cancelled one",
    );
    project.run("outbox retry refund:B-2", BAD_USAGE);
    assert_eq!(project.json("outbox status", SUCCESS)["backlog"], 1);
}

#[tokio::test]
async fn an_entry_is_completed_or_cancelled_and_shown_with_control_characters_escaped() {
    let project = Project::empty();
    let outbox = Outbox::open(project.store().await).await.unwrap();
    // The arguments have a terminal's clear-screen sequence and a right-to-left override.
    for key in ["a", "b"] {
        outbox
            .record(&Intent::new(key, "refund", json!("\u{9b}2J\u{202e}")).unwrap())
            .await
            .unwrap();
    }

    project.assert_prints("outbox show a", SUCCESS, r"\u009b2J\u202e");
    assert_eq!(
        project.json("outbox show a", SUCCESS)["arguments"],
        "\u{9b}2J\u{202e}"
    );

    assert_eq!(
        project.json("outbox cancel a --reason duplicate --dry-run", SUCCESS)["state"],
        "pending"
    );
    assert_eq!(
        project.json("outbox cancel a --reason duplicate", SUCCESS)["last_error"],
        "duplicate"
    );
    assert_eq!(
        project.json("outbox complete b --result 17", SUCCESS)["state"],
        "delivered"
    );
    project.run("outbox cancel b --reason late", FAILURE);
    project.run("outbox complete b --result 18", FAILURE);

    outbox
        .dispatcher("refund", ClosedAccount)
        .drain()
        .await
        .unwrap();
    let status = project.json("outbox status", SUCCESS);
    assert_eq!(
        json!([status["cancelled"], status["delivered"], status["dead"]]),
        json!([1, 1, 0])
    );
    assert_eq!(project.json("outbox retry a", SUCCESS)["state"], "pending");
}
