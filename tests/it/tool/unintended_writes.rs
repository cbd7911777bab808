//! Tests that, with default settings, no write runs that nobody meant, and none runs without a
//! record.

use std::sync::mpsc::channel;
use std::time::Duration;

use serde_json::{Value, json};
use structout_runtime::bundle::{Router, Traffic};
use structout_runtime::eval::{Cases, Eval};
use structout_runtime::model::{Message, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Caller, Decision, ErrorKind, Output, Tool};

use crate::support::bundles::{self, ANSWER, BundleFiles, Ticket, node, registry_with};
use crate::support::databases::Database;
use crate::support::desk::Counter;
use crate::support::refunds::{Payments, complain, refund_for};
use crate::support::script::{script, statuses, tool_calls};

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
    assert_eq!(payments.reasons(), [""; 0]);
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
    for ending in ["reset", "error", "panic", "hang"] {
        let payments = Payments::default();
        let client = script([
            refund_for(ending),
            refund_for("second try"),
            refund_for("third try"),
        ])
        .client();

        let error = complain(&client).tool(payments.tool()).await.unwrap_err();
        assert_eq!(
            (error.kind(), payments.reasons()),
            (ErrorKind::Paused, vec![ending.to_owned()])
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
        assert_eq!(payments.reasons(), [ending, "second try"]);
    }
}

#[tokio::test]
async fn a_write_that_surely_had_no_effect_holds_nothing_up() {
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

#[tokio::test(start_paused = true)]
async fn a_run_that_is_dropped_during_a_write_leaves_an_audit_record() {
    let (sender, records) = channel();
    let client = script([refund_for("broken"), refund_for("hang")]).client();
    let client = client.on_audit(move |record| sender.send(record.clone()).unwrap());
    let run = complain(&client).tool(Payments::default().tool()).run();

    tokio::time::timeout(Duration::from_secs(1), run)
        .await
        .unwrap_err();

    let record = records.try_recv().unwrap();
    assert_eq!(
        (record.error, record.tools.len()),
        (Some(ErrorKind::Cancelled), 2)
    );
    assert_eq!(
        (record.idempotency_keys.len(), record.tools[0].1),
        (2, ToolStatus::Ok)
    );
    assert!(records.try_recv().is_err());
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

#[tokio::test]
async fn a_write_from_a_json_schema_is_not_repeated_for_another_form_of_its_value() {
    let uuid = "67e55044-10b1-426f-9247-bb680e5fe0c8";
    // Each case has a format, two values, and how often the write runs.
    for (format, first, second, runs) in [
        ("uuid", uuid, &*uuid.to_uppercase(), 1),
        (
            "date-time",
            "2026-01-01T10:00:00Z",
            "2026-01-01T11:00:00+01:00",
            1,
        ),
        (
            "note",
            "2026-01-01 10:00 12 apples",
            "2026-01-01 10:00 12 pears",
            2,
        ),
        (
            "date-time",
            "2026-01-01T10:00:00.1Z",
            "2026-01-01T10:00:00.2Z",
            2,
        ),
        (
            "date-time",
            "2026-01-01T10:00:00Z",
            "2026-01-01T10:00:01Z",
            2,
        ),
    ] {
        let schema =
            json!({"properties": {"n": {"type": "string", "format": format}}, "required": ["n"]});
        let arguments = Output::from_json_schema(&schema.to_string())
            .unwrap()
            .name("book");
        let tool = Tool::write(async |_: Value, _| Ok("booked")).arguments(&arguments);
        let book = |id, n| tool_calls(&[(id, "book", &json!({ "n": n }).to_string())]);
        let client = script([book("1", first), book("2", second), Reply::text("Booked.")]).client();

        let made = complain(&client)
            .tool(tool)
            .run()
            .await
            .unwrap()
            .report
            .tool_calls;

        assert_eq!(
            made.iter()
                .filter(|call| call.status == ToolStatus::Ok)
                .count(),
            runs,
            "{second}"
        );
    }
}
