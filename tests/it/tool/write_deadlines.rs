//! Tests that a write does not start after the deadline, and always finishes once it has started.

use std::time::Duration;

use futures_util::StreamExt;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Batch, ErrorKind, Extract, Tool};
use tokio::time::sleep;

use super::fixtures::{Refund, ask_as_customer, refund_call, valid_answer};
use crate::support::script::{script, statuses};
use crate::support::tickets::{Counter, Ticket};

/// Returns a write that counts once as it starts and once as it ends, `seconds` later.
fn slow_write(steps: &Counter, seconds: u64) -> Tool<Refund> {
    let steps = steps.clone();
    Tool::write(move |_: Refund, _| {
        let steps = steps.clone();
        async move {
            steps.add();
            for _ in 0..seconds {
                sleep(Duration::from_secs(1)).await;
            }
            Ok(steps.add())
        }
    })
}

/// Returns a call in which the model uses a [`slow_write`] once, and then answers.
fn call_with_slow_write(steps: &Counter, seconds: u64) -> Extract<Ticket> {
    let client = script([refund_call("a", "5"), valid_answer()]).client();
    ask_as_customer(&client).tool(slow_write(steps, seconds))
}

#[tokio::test(start_paused = true)]
async fn a_write_that_has_started_finishes_past_the_deadline() {
    let steps = Counter::default();
    let call = call_with_slow_write(&steps, 5).deadline(Duration::from_secs(2));

    let error = call.await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert_eq!(statuses(error.report()), [ToolStatus::Ok]);
    assert_eq!(steps.get(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_has_started_finishes_after_its_run_is_dropped() {
    let steps = Counter::default();
    let run = call_with_slow_write(&steps, 5).run();

    tokio::time::timeout(Duration::from_secs(2), run)
        .await
        .unwrap_err();
    sleep(Duration::from_secs(10)).await;

    assert_eq!(steps.get(), 2);
}

#[tokio::test]
async fn a_write_that_is_due_after_the_deadline_does_not_start() {
    let steps = Counter::default();
    let slow_to_authorize = slow_write(&steps, 1).authorize(|_, _| {
        std::thread::sleep(Duration::from_millis(600));
        Ok(())
    });
    let call = ask_as_customer(&script([refund_call("a", "5")]).client())
        .deadline(Duration::from_millis(500));

    let error = call.tool(slow_to_authorize).await.unwrap_err();

    assert_eq!((error.kind(), steps.get()), (ErrorKind::Timeout, 0));
}

#[tokio::test(start_paused = true)]
async fn a_write_finishes_while_a_batchs_consumer_pauses() {
    let steps = Counter::default();
    let call = |seconds| call_with_slow_write(&steps, seconds).deadline(Duration::from_secs(600));
    let mut results = Batch::new().run([call(1), call(5)]);

    results.next().await.unwrap().1.unwrap();
    // The pause is longer than a tool's default timeout of 60 seconds.
    sleep(Duration::from_secs(100)).await;
    let report = results.next().await.unwrap().1.unwrap().report;

    assert_eq!((statuses(&report), steps.get()), (vec![ToolStatus::Ok], 4));
}
