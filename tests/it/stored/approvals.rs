//! Tests that paused runs in the approvals' version 1 table can be decided and resumed.

use structout_runtime::approvals::{Approvals, State};
use structout_runtime::model::Reply;
use structout_runtime::{Decision, Report};

use super::shop::{RESOLVED, Resolution, pay, resolved};
use super::tables::restore;
use crate::support::databases::{Database, on_both_databases};
use crate::support::script::script;

on_both_databases!(version_1_approvals_are_decided_and_resumed,);

/// Resumes a decided run, asserts that it gives the right answer, and returns its report.
async fn resume(approvals: &Approvals, id: &str) -> Report {
    let client = script([Reply::text(RESOLVED)]).client();
    let resumed = approvals.resume(id, |paused| {
        client.resume::<Resolution>(paused).tool(pay()).run()
    });
    let outcome = resumed.await.unwrap().unwrap();
    assert_eq!(outcome.value, resolved());
    outcome.report
}

async fn version_1_approvals_are_decided_and_resumed(database: &Database) {
    let approvals = Approvals::open(restore(database, "store-2").await)
        .await
        .unwrap();
    let first_in = async |state| approvals.list(state, None, 100).await.unwrap().remove(0);

    // The approver of this run edited its amount to 150.
    let edited = first_in(State::Decided).await;
    let call = resume(&approvals, &edited.id).await.tool_calls.remove(0);
    assert!(
        call.status.is_success() && call.arguments.contains("150"),
        "{call:?}"
    );
    assert_eq!(
        call.decision.unwrap().reason.as_deref(),
        Some("only the lid")
    );

    // The waiting run had no caller, and the resuming run was abandoned by its process.
    let waiting = first_in(State::Waiting).await;
    approvals
        .decide(&waiting.id, "1", Decision::approve("lead"))
        .await
        .unwrap();
    let abandoned = approvals
        .release(&first_in(State::Resuming).await.id)
        .await
        .unwrap();

    for run in [waiting, abandoned] {
        let key = run.checkpoint.pending()[0].idempotency_key.clone().unwrap();
        assert_eq!(resume(&approvals, &run.id).await.tool_calls[0].result, key);
    }

    let expired = first_in(State::Expired).await;
    let late = approvals
        .decide(&expired.id, "1", Decision::approve("lead"))
        .await;
    assert!(late.is_err());
}
