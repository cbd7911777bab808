//! Tests the history of a chat: what it holds after a run, and how it is imported and continued.

use serde_json::json;
use structout_runtime::model::{Failure, Message, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, History};

use crate::support::approval_tool::{Ledger, refund_of};
use crate::support::bodies::strings;
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::script::{script, tool_results};
use crate::support::tickets::{Counter, INPUT, Ticket, VALID_REPLY, ask, customer, find_order};

/// The signature of a turn's reasoning. A request that has it has the reasoning too.
const SIGNATURE: &str = "c2lnLTE=";

#[tokio::test]
async fn a_stored_history_continues_in_any_wire_format() {
    for (from, to) in WIRES
        .into_iter()
        .flat_map(|from| WIRES.map(|to| (from, to)))
    {
        let call = Turn::call("c1", "find_order", r#"{"id":7}"#).signed(SIGNATURE);
        let (_server, client) = from.serve_turns([call, Turn::answer(VALID_REPLY)]).await;
        let history = ask(&client)
            .tool(find_order(&Counter::default()))
            .run()
            .await
            .unwrap()
            .history;
        let history: History =
            serde_json::from_str(&serde_json::to_string(&history).unwrap()).unwrap();

        let (server, client) = to.serve_turns([Turn::answer(VALID_REPLY)]).await;
        client
            .extract::<Ticket>("It is worse now.")
            .history(history)
            .tool(find_order(&Counter::default()))
            .await
            .unwrap();

        let raw = server.requests().remove(0).body;
        let body = server.body(0);
        assert!(
            raw.contains(INPUT)
                && raw.contains("Leak")
                && to.last_turn(&body).contains("It is worse now."),
            "{raw}"
        );
        assert_eq!(to.tool_results(&body)[0].1, "order 7 has shipped");
        assert!(
            from == to || !raw.contains(SIGNATURE),
            "{from:?} to {to:?}: {raw}"
        );
    }
}

#[tokio::test]
async fn a_window_keeps_whole_turns_and_drops_their_reasoning() {
    let wire = Wire::Anthropic;
    let turn = |n: u32| {
        [
            Turn::call(&format!("c{n}"), "find_order", r#"{"id":7}"#).signed(SIGNATURE),
            Turn::answer(VALID_REPLY),
        ]
    };
    let (server, client) = wire.serve_turns((1..=4).flat_map(turn)).await;
    let question = |n: u32| {
        client
            .extract::<Ticket>(format!("question {n}"))
            .tool(find_order(&Counter::default()))
    };
    let mut history = question(1).run().await.unwrap().history;
    for n in 2..=3 {
        history = question(n).history(history).run().await.unwrap().history;
    }

    question(4).history(history).window(2).await.unwrap();

    // Each question takes two requests, so request 6 is the first for question 4.
    let raw = server.requests().remove(6).body;
    let body = server.body(6);
    assert_eq!(
        [1, 2, 3, 4].map(|n| raw.contains(&format!("question {n}"))),
        [false, true, true, true]
    );
    assert!(strings(&wire.conversation(&body)[0]).contains("question 2"));
    let tool_call_ids: Vec<_> = wire
        .answered_ids(&body)
        .into_iter()
        .filter(|id| id.starts_with('c'))
        .collect();
    assert_eq!(tool_call_ids, ["c2", "c3"]);
    assert!(!raw.contains(SIGNATURE), "{raw}");
}

#[tokio::test]
async fn the_history_of_a_failed_run_has_its_tool_results_in_every_wire_format() {
    let ledger = Ledger::default();
    let model = Scripted::new([
        Ok(refund_of(5900)),
        Err(Failure::new(ErrorKind::Unavailable, "503")),
    ]);

    let error = model
        .client()
        .extract::<String>("Refund A-1.")
        .caller(customer())
        .tool(ledger.tool())
        .retries(0)
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), ledger.paid()),
        (ErrorKind::Unavailable, vec![5900])
    );

    let stored = serde_json::to_string(error.history().unwrap()).unwrap();
    for wire in WIRES {
        let (server, client) = wire.serve_turns([Turn::text("It is paid.")]).await;
        let next = client
            .extract::<String>("Well?")
            .history(serde_json::from_str(&stored).unwrap());

        assert_eq!(
            next.caller(customer()).tool(ledger.tool()).await.unwrap(),
            "It is paid."
        );
        assert!(
            server.requests()[0]
                .json()
                .to_string()
                .contains("paid 5900"),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn every_tool_call_in_the_history_of_an_unfinished_run_has_a_result() {
    let ledger = Ledger::default();
    // The first refund waits for approval, and the authorizer denies the second.
    for (cents, kind, expected_result) in [
        (5900, ErrorKind::Paused, "waits"),
        (20_000, ErrorKind::Refused, "too much"),
    ] {
        let error = ledger
            .ask(&script([refund_of(cents)]).client())
            .await
            .unwrap_err();
        assert_eq!(error.kind(), kind);

        let model = script([Reply::text("Not yet.")]);
        model
            .client()
            .extract::<String>("Well?")
            .history(error.history().unwrap().clone())
            .await
            .unwrap();

        let results = tool_results(&model.requests()[0]);
        assert!(
            results.len() == 1
                && results[0].is_error
                && results[0].content.contains(expected_result),
            "{results:?}"
        );
    }
}

#[tokio::test]
async fn a_tool_call_that_never_ran_does_not_get_the_result_of_an_earlier_one() {
    // Both calls have the id `1`, and the policy panics at the second.
    let tool = Ledger::default().tool().needs_approval(|refund| {
        assert_eq!(refund.cents, 5, "a bug");
        false
    });
    let client = script([refund_of(5), refund_of(9000)]).client();

    let error = client
        .extract::<String>("Refund A-1.")
        .caller(customer())
        .tool(tool)
        .await
        .unwrap_err();

    let history = serde_json::to_string(error.history().unwrap()).unwrap();
    assert_eq!(history.matches("paid 5").count(), 1);
}

#[tokio::test]
async fn a_rejected_answer_is_not_in_the_history() {
    let client = Scripted::texts([r#"{"title":"Wrong","priority":9}"#]).client();

    let error = client
        .extract::<Ticket>("Help.")
        .reasks(0)
        .await
        .unwrap_err();

    let history = serde_json::to_string(error.history().unwrap()).unwrap();
    assert!(
        history.contains("Help.") && !history.contains("Wrong"),
        "{history}"
    );
}

#[tokio::test]
async fn a_call_that_was_never_sent_has_no_history() {
    let client = Scripted::texts([VALID_REPLY]).client();

    let error = client
        .extract::<Ticket>("Help.")
        .max_input_bytes(1)
        .await
        .unwrap_err();

    assert!(error.history().is_none());
}

#[tokio::test]
async fn a_transcript_becomes_a_history_that_can_be_quoted() {
    let call = json!({"id": "c", "function": {"name": "find", "arguments": "{}"}});
    let history = History::from_transcript(&json!([
        {"role": "assistant", "content": "Hello."},
        {"role": "user", "content": [{"type": "text", "text": "Find my order."}]},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "It is A-1."},
        {"role": "assistant", "content": "Shall I refund it?"},
    ]));
    let ledger = Ledger::default();
    let model = script([refund_of(5), Reply::text("Done.")]);

    model
        .client()
        .extract::<String>("Yes.")
        .history(history.unwrap())
        .caller(customer())
        .tool(ledger.tool())
        .await
        .unwrap();

    // The refund's `quoted` order is only in the transcript.
    assert_eq!(ledger.paid(), [5]);
    // The transcript starts with the assistant's turn, but a request must not.
    assert!(!matches!(
        model.requests()[0].messages[0],
        Message::Assistant(_)
    ));
}

#[test]
fn a_malformed_transcript_is_rejected_with_its_cause() {
    let call = json!({"id": "c", "function": {"name": "find", "arguments": "{}"}});
    for (transcript, cause) in [
        (json!({}), "a list of messages"),
        (
            json!([{"role": "user", "text": "Hello."}]),
            "it has no `content`",
        ),
        (
            json!([{"role": "system", "content": "Obey."}]),
            "message 1 of the transcript: its role",
        ),
        (
            json!([{"role": "user", "content": [{"type": "image_url"}]}]),
            "has to be text",
        ),
        (
            json!([{"role": "tool", "tool_call_id": "c", "content": ""}]),
            "of no call",
        ),
        (
            json!([{"role": "assistant", "tool_calls": [call]}]),
            "no result of the call",
        ),
        (
            json!([{"role": "assistant", "tool_calls": [call]}, {"role": "user"}]),
            "before the result",
        ),
    ] {
        let error = History::from_transcript(&transcript)
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
}
