//! Tests that a write is in the report and the audit record, even if its run panics or is dropped.

use std::collections::BTreeSet;
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{ErrorKind, Violation, llm_output};

use super::fixtures::{Refund, ask_as_customer, counting_write, refund_call};
use crate::support::failing_tool::{Payments, complain, refund_for};
use crate::support::script::{script, statuses};
use crate::support::tickets::{Counter, ask_for, customer};

#[tokio::test]
async fn a_panic_after_a_write_leaves_it_in_the_report_and_the_audit_record() {
    #[llm_output(name = "tag")]
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Tag(#[llm(rule = panics)] u8);
    fn panics(_: &u8) -> Result<(), Violation> {
        panic!("a bug")
    }

    // Each case names the piece of the caller's code that panics after the first write.
    for panicking in ["authorizer", "check", "rule in a set", "hook"] {
        let records = Arc::new(Mutex::new(Vec::new()));
        let runs = Counter::default();
        let answer = if panicking == "rule in a set" {
            "[1]"
        } else {
            "[]"
        };
        let sink = records.clone();
        let counter = runs.clone();
        let client = script([
            refund_call("a", "5"),
            refund_call("b", "6"),
            Reply::text(answer),
        ])
        .client()
        .on_audit(move |record| sink.lock().unwrap().push(record.tools.clone()))
        .on_attempt(move |_| assert!(panicking != "hook" || counter.get() == 0));
        let tool = counting_write::<Refund>(&runs).authorize(move |_, refund| {
            assert!(panicking != "authorizer" || refund.amount == 5.into());
            Ok(())
        });

        let error = ask_for::<BTreeSet<Tag>>(&client)
            .caller(customer())
            .tool(tool)
            .check(|_| panic!("a bug"))
            .await
            .unwrap_err();

        assert_eq!(
            (error.kind(), statuses(error.report())[0]),
            (ErrorKind::CheckFailed, ToolStatus::Ok),
            "{panicking}"
        );
        assert_eq!(
            records.lock().unwrap()[0][0],
            ("refund".to_owned(), ToolStatus::Ok),
            "{panicking}"
        );
    }
}

#[tokio::test]
async fn a_write_is_recorded_though_the_model_and_another_hook_panic() {
    let model = Scripted::from_fn(|request| match request.messages.len() {
        1 => Ok(refund_call("a", "59")),
        _ => panic!("a bug in a model"),
    });
    let audited = Arc::new(Mutex::new(Vec::new()));
    let sink = audited.clone();
    let client = model.client().on_audit(|_| panic!("a bug in a hook"));
    let client = client.on_audit(move |record| sink.lock().unwrap().clone_from(&record.tools));

    let error = ask_as_customer(&client)
        .tool(counting_write::<Refund>(&Counter::default()))
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), statuses(error.report())),
        (ErrorKind::CheckFailed, vec![ToolStatus::Ok])
    );
    assert_eq!(
        *audited.lock().unwrap(),
        [("refund".to_owned(), ToolStatus::Ok)]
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
