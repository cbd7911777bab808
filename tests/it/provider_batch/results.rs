//! Tests that a call in a provider batch gives the same requests and results as a live call.

use std::sync::mpsc::channel;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use structout_runtime::AttemptOutcome::{Invalid, ToolCalls, Valid};
use structout_runtime::eval::{Case, Cases};
use structout_runtime::{
    Client, Defaults, Effort, ErrorKind, Extract, Method, Violation, llm_output,
};

use super::{
    Fixture, call, call_number, calls_with, collect_results, error_kinds,
    every_third_invalid_at_first, is_reask, open, ticket, try_run, valid_ticket,
};
use crate::support::batch_service::ScriptedResult;
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::Server;
use crate::support::tickets::{
    Counter, Ticket, VALID_REPLY, connect_to, find_order, outcomes, tokens,
};

#[tokio::test]
async fn rejected_answers_go_back_in_a_smaller_batch() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, every_third_invalid_at_first).await;
        let results = fixture.run(600).await;
        assert_eq!(error_kinds(&results), [None; 600], "{wire:?}");
        assert_eq!(fixture.service().sizes(), [600, 200]);

        let report = |id| &results[&id].as_ref().unwrap().report;
        assert_eq!(
            (outcomes(report(3)), tokens(report(3))),
            (vec![Invalid, Valid], (20, 10))
        );
        assert_eq!(outcomes(report(4)), [Valid]);
    }
}

#[tokio::test]
async fn a_batched_request_equals_the_live_request_byte_for_byte() {
    for (wire, provider) in [
        (Wire::Responses, "openai"),
        (Wire::Chat, "openai-chat"),
        (Wire::Anthropic, "anthropic"),
    ] {
        let (sender, bodies) = channel();
        let fixture = Fixture::new(wire, move |body| {
            sender.send(body.to_owned()).unwrap();
            every_third_invalid_at_first(body)
        })
        .await;
        let live =
            Server::from_fn(
                move |request| match every_third_invalid_at_first(&request.body) {
                    ScriptedResult::Answers(turn) => wire.reply(&turn),
                    _ => unreachable!(),
                },
            )
            .await;
        let add_prompt = |call: Extract<Ticket>| {
            call.instructions("File it.")
                .context("Terms", "a\nb")
                .example_json("Drip", &json!({"title": "0", "priority": 1}))
        };

        let outcome = add_prompt(call(&connect_to(&format!("{provider}:m"), &live), 0))
            .run()
            .await
            .unwrap();
        let results = fixture.run_with(1, add_prompt).await;
        let sent: Vec<_> = live
            .requests()
            .into_iter()
            .map(|request| request.body)
            .collect();

        assert_eq!(bodies.try_iter().collect::<Vec<_>>(), sent);

        let batched = results[&0].as_ref().unwrap();
        assert_eq!(json!(batched.history), json!(outcome.history));
        assert_eq!(batched.report.notes, outcome.report.notes);
    }
}

#[tokio::test]
async fn a_calls_own_checks_run_and_it_ends_as_invalid_when_its_reasks_are_spent() {
    let fixture = Fixture::new(Wire::Responses, valid_ticket).await;
    let reject = |title: &'static str| {
        move |ticket: &Ticket| {
            if ticket.title == title {
                Err(Violation::new("no"))
            } else {
                Ok(())
            }
        }
    };
    let checked = |call: Extract<Ticket>| {
        call.check(reject("1"))
            .check_async(move |ticket| async move { Ok(reject("2")(&ticket)?) })
    };

    let results = fixture.run_with(3, checked).await;
    assert_eq!(
        error_kinds(&results),
        [None, Some(ErrorKind::Invalid), Some(ErrorKind::Invalid)]
    );
    assert_eq!(
        results[&1]
            .as_ref()
            .unwrap_err()
            .rejected::<Ticket>()
            .unwrap()
            .title,
        "1"
    );
    assert_eq!(fixture.service().sizes(), [3, 2, 2]);
}

#[tokio::test]
async fn a_stored_answer_is_checked_again_with_the_current_checks() {
    let fixture = Fixture::new(Wire::Chat, |body| {
        ticket(call_number(body), if is_reask(body) { 4 } else { 2 })
    })
    .await;

    fixture.run(1).await;

    let is_urgent = |ticket: &Ticket| {
        if ticket.priority < 3 {
            Err(Violation::new("higher"))
        } else {
            Ok(())
        }
    };
    let results = fixture.run_with(1, |call| call.check(is_urgent)).await;

    assert_eq!(results[&0].as_ref().unwrap().value.priority, 4);
}

#[tokio::test]
async fn hooks_are_called_once_for_each_attempt_and_each_finished_call() {
    let mut fixture = Fixture::new(Wire::Gemini, every_third_invalid_at_first).await;
    let attempts = Counter::default();
    let audits = Counter::default();
    let on_attempt = attempts.clone();
    let on_audit = audits.clone();
    fixture.client = fixture
        .client
        .clone()
        .on_attempt(move |_| _ = on_attempt.add())
        .on_audit(move |record| {
            assert_eq!(record.input_digest.len(), 64);
            on_audit.add();
        });

    fixture.run(3).await;
    fixture.run(3).await;

    // Call 0 took two attempts, and the second run called no hook.
    assert_eq!((attempts.get(), audits.get()), (4, 3));
}

#[tokio::test]
async fn a_quote_is_checked_and_has_its_evidence() {
    #[llm_output]
    struct Order {
        #[llm(quoted)]
        id: String,
    }

    let model = |body: &str| {
        ScriptedResult::Answers(Turn::text(if is_reask(body) {
            r#"{"id":"A-7"}"#
        } else {
            r#"{"id":"B-1"}"#
        }))
    };
    let fixture = Fixture::new(Wire::Anthropic, model).await;
    let calls = || stream::iter([("a", fixture.client.extract::<Order>("Where is A-7?"))]);

    let (_, result) = fixture
        .open()
        .await
        .run(calls)
        .next()
        .await
        .unwrap()
        .unwrap();

    assert_eq!(result.unwrap().evidence("id").unwrap().chars, 9..12);
}

#[tokio::test]
async fn a_tool_call_takes_a_round_and_runs_once() {
    let model = |body: &str| {
        if body.contains("has shipped") {
            valid_ticket(body)
        } else {
            ScriptedResult::Answers(Turn::call("c1", "find_order", r#"{"id":7}"#))
        }
    };
    let fixture = Fixture::new(Wire::Responses, model).await;
    let runs = Counter::default();

    for _ in 0..2 {
        let calls = || calls_with(&fixture.client, 2, |call| call.tool(find_order(&runs)));
        let results = collect_results(fixture.open().await.run(calls))
            .await
            .unwrap();

        assert_eq!(
            outcomes(&results[&1].as_ref().unwrap().report),
            [ToolCalls, Valid]
        );
    }

    assert_eq!((runs.get(), fixture.service().sizes()), (2, vec![2, 2]));
}

#[tokio::test]
async fn the_report_names_the_examples_that_were_picked_for_the_request() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    let answer: Value = serde_json::from_str(VALID_REPLY).unwrap();
    let cases = [
        Case::new("near", "A fault", answer.clone()),
        Case::new("far", "Rain", answer),
    ];
    let pool = Cases::<Ticket>::new(cases).unwrap().to_examples().unwrap();
    let calls = || calls_with(&fixture.client, 1, |call| call.examples_from(&pool, 1));

    let results = collect_results(fixture.open().await.run(calls))
        .await
        .unwrap();
    let report = &results[&0].as_ref().unwrap().report;

    assert_eq!(
        (&report.examples[..], &report.notes[..]),
        (&["near".to_owned()][..], &[][..])
    );
}

#[tokio::test]
async fn a_fallback_on_another_provider_gets_a_batch_of_its_own() {
    let first = Fixture::new(Wire::Gemini, |body| {
        ticket(
            call_number(body),
            if call_number(body) == 1 { 9 } else { 2 },
        )
    })
    .await;
    let second = Fixture::new(Wire::Anthropic, valid_ticket).await;
    let client: Client = first
        .client
        .clone()
        .fallback(second.client.clone())
        .fallback_on([ErrorKind::Invalid]);
    let client = client.defaults(Defaults::new().reasks(0));

    let results = try_run(&open(&client, &first.folder).await, &client, 3)
        .await
        .unwrap();
    assert_eq!(results[&1].as_ref().unwrap().report.model, "anthropic:m");
    assert_eq!(
        (first.service().sizes(), second.service().sizes()),
        (vec![3], vec![1])
    );
}

#[tokio::test]
async fn a_reply_without_logprobs_is_voted_on_in_the_next_round() {
    let fixture = Fixture::non_reasoning(Wire::Chat, valid_ticket).await;
    let confident = |call: Extract<Ticket>| call.reasoning(Effort::Off).with_confidence();

    let results = fixture.run_with(1, confident).await;
    let report = &results[&0].as_ref().unwrap().report;

    assert_eq!(
        report.confidence.as_ref().unwrap().method(),
        Method::Votes(5)
    );
    assert_eq!(fixture.service().sizes(), [1, 4]);
    assert!(
        fixture
            .server
            .requests()
            .iter()
            .all(|request| !request.path.contains("completions"))
    );
}
