//! Tests `cut_to_fit`, which shortens an input that is past the size limit.

use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, History};

use crate::support::approval_tool::{Ledger, refund_of};
use crate::support::script::{script, tool_results};
use crate::support::tickets::{Ticket, VALID_REPLY, customer};

#[tokio::test]
async fn input_past_the_limit_is_cut_on_request_and_the_report_says_so() {
    let model = Scripted::from_fn(|_| Ok(Reply::text(VALID_REPLY)));
    let history = History::new()
        .user("oldest ".repeat(200))
        .assistant("Yes.")
        .user("newest")
        .assistant("Yes.");
    let call = model
        .client()
        .extract::<Ticket>("Wörter 12345 ".repeat(500))
        .context("note", "short")
        .history(history)
        .max_input_bytes(1000);

    assert_eq!(call.clone().await.unwrap_err().kind(), ErrorKind::TooLarge);

    let report = call.cut_to_fit().run().await.unwrap().report;
    let sent = model.requests()[0].sources().concat();
    assert!(
        sent.len() <= 1000
            && sent.contains("newest")
            && sent.contains("short")
            && !sent.contains("oldest"),
        "{sent}"
    );
    // The cut is between words.
    assert!(
        sent.contains("Wörter\n[cut]")
            || sent.contains("12345\n[cut]")
            || sent.contains(" \n[cut]"),
        "{sent}"
    );
    // The input has 7,000 bytes and the oldest turn 1,400, of which at most 1,000 are left. One
    // note is on the history, and one on the input.
    assert!(
        report.cut_bytes > 7400 && report.notes.len() == 2,
        "{report:?}"
    );
}

#[tokio::test]
async fn input_within_the_limit_is_not_cut() {
    let call = Scripted::texts([VALID_REPLY])
        .client()
        .extract::<Ticket>("Help.");

    let report = call.cut_to_fit().run().await.unwrap().report;

    assert_eq!((report.cut_bytes, report.notes.len()), (0, 0));
}

#[tokio::test]
async fn a_long_turn_is_cut_and_keeps_its_tool_result() {
    let ledger = Ledger::default();
    let model = script([refund_of(5900), Reply::text("Done."), Reply::text("Yes.")]);
    let ask = |text: &str| {
        model
            .client()
            .extract::<String>(text)
            .caller(customer())
            .tool(ledger.tool())
            .max_input_bytes(1000)
            .cut_to_fit()
    };

    let first = ask(&format!("Refund A-1. {}", "Well. ".repeat(500)))
        .run()
        .await
        .unwrap();
    ask("Is it paid?").history(first.history).await.unwrap();

    assert_eq!(tool_results(&model.requests()[2])[0].content, "paid 5900");
}

#[tokio::test]
async fn cutting_to_fit_never_splits_a_number() {
    // The number starts at byte 40, and the limits move the cut across it.
    for limit in 40..70 {
        let model = script([Reply::text("Yes.")]);
        let text = "a;".repeat(20) + "1 250 000.75;" + &"b;".repeat(20);

        model
            .client()
            .extract::<String>(text)
            .max_input_bytes(limit)
            .cut_to_fit()
            .await
            .unwrap();

        let sent = model.requests()[0].sources().concat();
        assert!(
            !sent.contains('1') || sent.contains("1 250 000.75"),
            "{sent}"
        );
    }
}
