//! Tests that an approval runs one write, with the arguments and the key that were approved.

use std::collections::HashSet;

use rust_decimal::Decimal;
use structout_runtime::model::Reply;
use structout_runtime::tool::ToolStatus::{self, Pending, Rejected, Skipped};
use structout_runtime::{Checkpoint, Decision, ErrorKind, LlmOutput, Tool, llm_output};

use super::fixtures::{Refund, ask_as_customer, counting_write, refund_call, resume, valid_answer};
use crate::support::script::{script, statuses, tool_calls};
use crate::support::tickets::Counter;

/// Returns the checkpoint of a run in which `reply` calls `tool`, which is made to need approval.
async fn pause_at<A: LlmOutput + Send>(reply: Reply, tool: Tool<A>) -> Checkpoint {
    let error = ask_as_customer(&script([reply]).client())
        .tool(tool.needs_approval(|_| true))
        .await
        .unwrap_err();
    error.checkpoint().unwrap().clone()
}

#[tokio::test]
async fn one_approval_runs_one_write_whatever_ids_the_model_gives() {
    let runs = Counter::default();
    let five = r#"{"amount":"5"}"#;
    let six = r#"{"amount":"6"}"#;

    // One call has no id, and the other has the id that the library would generate for it.
    let generated = pause_at(refund_call("", "5"), counting_write::<Refund>(&runs))
        .await
        .pending()[0]
        .id
        .clone();
    let checkpoint = pause_at(
        tool_calls(&[("", "refund", five), (&generated, "refund", six)]),
        counting_write::<Refund>(&runs),
    )
    .await;
    let ids: HashSet<_> = checkpoint
        .pending()
        .iter()
        .map(|call| call.id.clone())
        .collect();
    assert_eq!(ids.len(), 2);

    // Even if a stored checkpoint has one id twice, one approval does not run both calls.
    let other = ids.iter().find(|id| **id != generated).unwrap();
    let mut clashing: Checkpoint = serde_json::from_str(
        &serde_json::to_string(&checkpoint)
            .unwrap()
            .replace(other, &generated),
    )
    .unwrap();
    clashing
        .decide(&generated, Decision::approve("lead"))
        .unwrap();

    let error = resume([valid_answer()], &clashing)
        .tool(counting_write::<Refund>(&runs).needs_approval(|_| true))
        .await
        .unwrap_err();
    assert_eq!(
        (statuses(error.report()), runs.get()),
        (vec![Skipped, Pending], 0)
    );
}

#[tokio::test]
async fn after_a_rejection_other_arguments_under_the_same_key_pause_again() {
    let runs = Counter::default();
    let tool = || counting_write::<Refund>(&runs).idempotency_key(|_, _| "refund/7".into());
    let mut checkpoint = pause_at(refund_call("a", "5900"), tool()).await;
    checkpoint
        .decide("a", Decision::reject("lead", "too much"))
        .unwrap();

    let error = resume(
        [refund_call("b", "5900"), refund_call("c", "2000")],
        &checkpoint,
    )
    .tool(tool())
    .await
    .unwrap_err();
    assert_eq!(statuses(error.report()), [Rejected, Rejected, Pending]);

    let mut checkpoint = error.checkpoint().unwrap().clone();
    checkpoint.decide("c", Decision::approve("lead")).unwrap();
    let report = resume([refund_call("d", "900"), valid_answer()], &checkpoint)
        .tool(tool())
        .run()
        .await
        .unwrap()
        .report;
    assert_eq!(
        (&statuses(&report)[2..], runs.get()),
        (&[ToolStatus::Ok, ToolStatus::Conflict][..], 1)
    );
}

#[tokio::test]
async fn an_approved_write_runs_as_approved_under_its_first_key_or_not_at_all() {
    // The type of the arguments can change in these three ways while the run is paused.
    #[llm_output(name = "refund")]
    struct WithOptionalField {
        amount: Decimal,
        reason: Option<String>,
    }
    #[llm_output(name = "refund")]
    struct WithRequiredField {
        amount: Decimal,
        reason: String,
    }
    #[llm_output(name = "refund")]
    struct WithRenamedField {
        #[serde(alias = "amount")]
        cents: u32,
    }

    let runs = Counter::default();
    let mut checkpoint = pause_at(refund_call("a", "59"), counting_write::<Refund>(&runs)).await;
    checkpoint.decide("a", Decision::approve("lead")).unwrap();
    let resumed = || resume([valid_answer()], &checkpoint);

    for incompatible in [
        resumed().tool(counting_write::<WithRequiredField>(&runs)),
        resumed().tool(counting_write::<WithRenamedField>(&runs)),
    ] {
        let error = incompatible.await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("as it was approved"),
            "{error}"
        );
    }

    let report = resumed()
        .tool(counting_write::<WithOptionalField>(&runs))
        .run()
        .await
        .unwrap()
        .report;
    assert_eq!(
        (Some(&report.tool_calls[0].result), runs.get()),
        (checkpoint.pending()[0].idempotency_key.as_ref(), 1)
    );
}
