//! Tests when a reply in prose is accepted as the answer.

use structout_runtime::model::{Finish, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Client, Extract, LlmOutput, Prose, llm_output};

use crate::support::approval_tool::{Ledger, refund_of};
use crate::support::formats::{Turn, WIRES};
use crate::support::script::script;
use crate::support::tickets::{Ticket, customer, finish};

// A step is either a result or a question back to the user, in prose.
#[llm_output]
#[derive(Debug, PartialEq)]
enum Step {
    Refunded { cents: u32 },
    Ask(Prose),
}

/// Returns a call in which the model has to use the ledger's refund tool before it answers.
fn requiring_a_refund<T: LlmOutput + Send + Sync>(client: &Client, ledger: &Ledger) -> Extract<T> {
    client
        .extract("Refund A-1.")
        .caller(customer())
        .tool(ledger.tool())
        .require_tool("refund")
}

#[tokio::test]
async fn a_question_takes_one_request_even_with_a_required_tool() {
    for (wire, streamed) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, false), (wire, true)])
    {
        let (_server, client) = wire.serve_turns([Turn::text("Which order?")]).await;
        let call = requiring_a_refund::<Step>(&client, &Ledger::default());

        let outcome = finish(call, streamed).await.unwrap();

        assert_eq!(
            (outcome.value, outcome.report.attempts.len()),
            (Step::Ask(Prose("Which order?".to_owned())), 1),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn an_answer_that_is_not_a_question_waits_for_the_required_tool() {
    let refunded = || Reply::text(r#"{"Refunded": {"cents": 5}}"#);
    let client = script([refunded(), refund_of(5), refunded()]).client();
    let ledger = Ledger::default();

    let step: Step = requiring_a_refund(&client, &ledger).await.unwrap();

    assert_eq!(step, Step::Refunded { cents: 5 });
    assert_eq!(ledger.paid(), [5]);
}

#[tokio::test]
async fn prose_for_a_string_waits_for_the_required_tool() {
    let client = script([
        Reply::text("I refunded it."),
        refund_of(7),
        Reply::text("Now I have."),
    ])
    .client();
    let ledger = Ledger::default();

    let answer: String = requiring_a_refund(&client, &ledger).await.unwrap();

    assert_eq!(answer, "Now I have.");
    assert_eq!(ledger.paid(), [7]);
}

#[tokio::test]
async fn prose_is_accepted_as_a_string() {
    for (reply, value) in [
        ("Hello, Zoë.\n", "Hello, Zoë."),
        (r#"{"value": "Hi."}"#, "Hi."),
        ("Use {name}.", "Use {name}."),
        ("`A-1` or `A-2`?", "`A-1` or `A-2`?"),
    ] {
        let client = Scripted::texts([reply]).client();

        assert_eq!(client.extract::<String>("Hi.").await.unwrap(), value);
    }
}

#[tokio::test]
async fn invalid_json_a_blank_reply_or_a_truncated_one_is_not_prose() {
    let mut truncated = Reply::text("I have not");
    truncated.finish = Finish::Length;
    for reply in [
        Reply::text(r#"Here: {"Refunded": {"cents": -1}}"#),
        Reply::text(" "),
        truncated,
    ] {
        let result = script([reply])
            .client()
            .extract::<Step>("Hi.")
            .reasks(0)
            .retries(0)
            .await;
        assert!(result.is_err(), "{result:?}");
    }
}

#[tokio::test]
async fn prose_is_rejected_for_a_type_with_no_place_for_it() {
    let client = Scripted::texts(["Which?"]).client();

    let result = client.extract::<Ticket>("Hi.").reasks(0).await;

    assert!(result.is_err());
}

#[tokio::test]
async fn a_question_that_mentions_another_variant_is_the_question() {
    for question in [
        "Did you mean {Refunded: {cents: 12}}?",
        r#"Did you mean: {"Refunded": {"cents": 12}}?"#,
        r#"I can do {"Refunded": {"cents": 12}} once you confirm."#,
    ] {
        let step = Scripted::texts([question]).client().extract::<Step>("Hi.");

        assert_eq!(step.await.unwrap(), Step::Ask(Prose(question.to_owned())));
    }

    for answer in [
        r#"Done: {"Refunded": {"cents": 12}}"#,
        "Done.\n```json\n{\"Refunded\": {\"cents\": 12}}\n```",
    ] {
        let step = Scripted::texts([answer]).client().extract::<Step>("Hi.");

        assert_eq!(step.await.unwrap(), Step::Refunded { cents: 12 });
    }
}

#[tokio::test]
async fn a_string_keeps_the_words_around_its_json() {
    for text in [
        r#"Put {"value": "off"} in the file, and then restart."#,
        r#"Put this in the file: {"value": "off"} Then restart."#,
        r#"The server sends: {"status": 200}"#,
        "Put this in the file:\n```json\n{\"value\": \"off\"}\n```",
        "```json\n{\"value\": \"off\"}\n```\nPut that in the file.",
    ] {
        let answer = Scripted::texts([text]).client().extract::<String>("Hi.");

        assert_eq!(answer.await.unwrap(), text);
    }

    for wrapped in [
        "```json\n{\"value\": \"off\"}\n```",
        r#"<think>Say off.</think>{"value": "off"}"#,
        r#"Here is my answer: {"value": "off"}"#,
    ] {
        let answer = Scripted::texts([wrapped]).client().extract::<String>("Hi.");

        assert_eq!(answer.await.unwrap(), "off");
    }
}
