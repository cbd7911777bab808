//! Tests that the default settings let no write run that nobody meant: in an evaluation, in a
//! shadow run, after an unknown outcome, or without a key.

use std::time::Duration;

use structout_runtime::bundle::{Router, Traffic};
use structout_runtime::eval::{Cases, Eval};
use structout_runtime::model::{Message, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Caller, Decision, ErrorKind, Tool};

use crate::support::bundles::{self, ANSWER, BundleFiles, Ticket, node, registry_with};
use crate::support::databases::Database;
use crate::support::failing_tool::{Payments, complain, refund_for};
use crate::support::script::{script, statuses, tool_calls};
use crate::support::tickets::Counter;

/// An evaluation case that expects a refund on A-102.
const CASE: &str = concat!(
    r#"{"input": "A-102 came broken.", "tools": ["refund"], "#,
    r#""tool_arguments": {"refund": {"order": "A-102"}}}"#,
);

#[tokio::test]
async fn an_evaluation_scores_a_write_and_does_not_run_it() {
    let payments = Payments::default();
    for is_required in [false, true] {
        let client = script([refund_for("broken"), Reply::text("Refunded.")]).client();
        let eval = Eval::new("refunds", Cases::<String>::from_jsonl(CASE).unwrap());
        let call = complain(&client).tool(payments.tool());
        let call = if is_required {
            call.require_tool("refund")
        } else {
            call
        };

        let summary = eval.run(|_| call.clone()).await.unwrap().summary();

        for metric in ["correct", "tool.choice", "tool.arguments", "tool.success"] {
            assert_eq!(summary.metric(metric).unwrap().value, 1.0, "{metric}");
        }
    }
    assert!(payments.reasons().is_empty());
}

#[tokio::test]
async fn an_evaluation_runs_writes_if_it_asks_for_that() {
    let payments = Payments::default();
    let client = script([refund_for("broken"), Reply::text("Refunded.")]).client();
    let eval = Eval::new("refunds", Cases::<String>::from_jsonl(CASE).unwrap()).run_writes(true);

    eval.run(|_| complain(&client).tool(payments.tool()))
        .await
        .unwrap();

    assert_eq!(payments.reasons(), ["broken"]);
}

#[tokio::test(start_paused = true)]
async fn after_a_write_with_an_unknown_outcome_the_next_waits_for_approval() {
    // The refund's reason tells the tool how to fail.
    for failure in ["reset", "error", "panic", "hang"] {
        let payments = Payments::default();
        let client = script([
            refund_for(failure),
            refund_for("second try"),
            refund_for("third try"),
        ])
        .client();

        let error = complain(&client).tool(payments.tool()).await.unwrap_err();
        assert_eq!(
            (error.kind(), payments.reasons()),
            (ErrorKind::Paused, vec![failure.to_owned()])
        );
        assert!(
            error.to_string().contains("may have taken effect"),
            "{error}"
        );

        // An approval covers one call.
        let mut checkpoint = error.checkpoint().unwrap().clone();
        checkpoint
            .decide("second try", Decision::approve("lead"))
            .unwrap();
        let error = client
            .resume::<String>(checkpoint)
            .tool(payments.tool())
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Paused);
        assert_eq!(payments.reasons(), [failure, "second try"]);
    }
}

#[tokio::test]
async fn after_a_write_that_surely_had_no_effect_the_next_needs_no_approval() {
    let payments = Payments::default();
    let client = script([
        refund_for("unapplied"),
        refund_for("broken"),
        Reply::text("Refunded."),
    ])
    .client();

    let report = complain(&client)
        .tool(payments.tool())
        .run()
        .await
        .unwrap()
        .report;

    assert_eq!(statuses(&report), [ToolStatus::Failed, ToolStatus::Ok]);
}

#[tokio::test]
async fn a_write_with_the_default_key_needs_a_caller() {
    let payments = Payments::default();
    let model = Scripted::from_fn(|_| Ok(Reply::text("Hello.")));
    let anonymous = || model.client().extract::<String>("Cancel my plan.");

    for call in [
        anonymous(),
        anonymous().caller(Caller::new("").role("agent")),
    ] {
        let error = call.tool(payments.tool()).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("`caller`"),
            "{error}"
        );
    }
    assert_eq!(model.requests().len(), 0);

    // A custom key needs no caller, and neither does a read-only call.
    anonymous()
        .tool(
            payments
                .tool()
                .idempotency_key(|_, refund| refund.order.clone()),
        )
        .await
        .unwrap();
    anonymous().tool(payments.tool()).read_only().await.unwrap();
}

#[tokio::test]
async fn a_shadow_run_records_a_required_write_and_goes_on() {
    let database = Database::sqlite();
    let bundles = ["1", "2"].map(|version| BundleFiles::of::<Ticket>(version).with_refund_tool());
    let registry = registry_with(&database, &bundles).await;
    registry
        .canary(&node(), "triage", "2", Traffic::Shadow(100))
        .await
        .unwrap();
    let router = Router::new(&registry, &node())
        .registry_timeout(Duration::from_secs(60))
        .redact(str::to_owned);

    let model = Scripted::from_fn(|request: &Request| match request.messages.last() {
        Some(Message::ToolResults(_)) => Ok(Reply::text(ANSWER)),
        _ => Ok(tool_calls(&[("1", "refund", r#"{"order": "A-1"}"#)])),
    });
    let runs = Counter::default();
    let counter = runs.clone();
    let refund = Tool::write(move |_: bundles::Refund, _| std::future::ready(Ok(counter.add())));
    let call = model
        .client()
        .extract::<Ticket>("Help.")
        .caller(Caller::new("u7"));

    router
        .run("key", call.tool(refund).require_tool("refund"))
        .await
        .unwrap();
    router.flush().await.unwrap();

    let shadow = registry.counts(&node()).await.unwrap().pop().unwrap();
    assert_eq!(
        (shadow.ok(), shadow.agreement.agreed, runs.get()),
        (1, 1, 1)
    );
}

#[tokio::test]
async fn a_write_does_not_run_under_an_empty_key() {
    let payments = Payments::default();
    let tool = payments
        .tool()
        .idempotency_key(|caller, _| caller.id().to_owned());

    let error = script([refund_for("broken")])
        .client()
        .extract::<String>("Refund.")
        .tool(tool)
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), payments.reasons().len()),
        (ErrorKind::CheckFailed, 0)
    );
}
