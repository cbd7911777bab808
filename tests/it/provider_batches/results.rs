//! The same results as a live call's.

use std::sync::mpsc::channel;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use structout_runtime::AttemptOutcome::{Invalid, ToolCalls, Valid};
use structout_runtime::eval::{Case, Cases};
use structout_runtime::{Client, Defaults, ErrorKind, Violation, llm_output};

use super::{Site, call, calls, calls_with, gather, is_reask, kinds, number, open, right, ticket};
use crate::support::batch_service::Fate;
use crate::support::desk::{GOOD, Runs, Ticket, connect_to, find_order, outcomes, tokens};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::Server;

fn wrong_at_first_in_three(body: &str) -> Fate {
    ticket(
        number(body),
        if number(body).is_multiple_of(3) && !is_reask(body) {
            9
        } else {
            2
        },
    )
}

#[tokio::test]
async fn rejected_answers_go_back_in_a_smaller_batch() {
    for wire in WIRES {
        let site = Site::new(wire, wrong_at_first_in_three).await;
        let results = site.run(600).await;
        assert_eq!(kinds(&results), [None; 600], "{wire:?}");
        assert_eq!(site.service().sizes(), [600, 200]);
        let report = |id| &results[&id].as_ref().unwrap().report;
        assert_eq!(
            (outcomes(report(3)), tokens(report(3))),
            (vec![Invalid, Valid], (20, 10))
        );
        assert_eq!(outcomes(report(4)), [Valid]);
    }
}

#[tokio::test]
async fn a_request_is_the_live_calls_to_the_byte() {
    for (wire, provider) in [
        (Wire::Responses, "openai"),
        (Wire::Chat, "openai-chat"),
        (Wire::Anthropic, "anthropic"),
    ] {
        let (sender, bodies) = channel();
        let site = Site::new(wire, move |body| {
            sender.send(body.to_owned()).unwrap();
            wrong_at_first_in_three(body)
        })
        .await;
        let live = Server::from_fn(
            move |request| match wrong_at_first_in_three(&request.body) {
                Fate::Says(turn) => wire.reply(&turn),
                _ => unreachable!(),
            },
        )
        .await;
        let dress = |call: structout_runtime::Extract<Ticket>| {
            call.instructions("File it.")
                .context("Terms", "a\nb")
                .example_json("Drip", &json!({"title": "0", "priority": 1}))
        };
        let outcome = dress(call(&connect_to(&format!("{provider}:m"), &live), 0))
            .run()
            .await
            .unwrap();
        let results = gather(site.open().await.run(|| calls_with(&site.client, 1, dress)))
            .await
            .unwrap();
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
async fn one_process_submits_and_another_collects_and_a_third_reads_it_all_again() {
    for wire in WIRES {
        let site = Site::new(wire, wrong_at_first_in_three).await;
        site.service().is_held = true;
        let status = site.submit(6).await.unwrap();
        assert_eq!(
            (status.running, status.parts.len(), status.is_done()),
            (6, 1, false)
        );
        assert_eq!(site.submit(6).await.unwrap().running, 6);
        site.service().is_held = false;
        let early = gather(site.open().await.collect(calls(&site.client, 6)))
            .await
            .unwrap();
        assert_eq!(early.keys().copied().collect::<Vec<_>>(), [1, 2, 4, 5]);
        let status = site.submit(6).await.unwrap();
        assert_eq!((status.accepted, status.is_done()), (6, true));
        let requests = site.server.count();
        assert_eq!(kinds(&site.run(6).await), [None; 6]);
        assert_eq!(
            (site.server.count(), site.service().sizes()),
            (requests, vec![6, 2])
        );
    }
}

#[tokio::test]
async fn calls_are_known_by_id_in_any_order_and_more_can_join() {
    let site = Site::new(Wire::Anthropic, right).await;
    site.submit(3).await.unwrap();
    let backwards = || stream::iter((1..5).rev()).map(|id| (id, call(&site.client, id)));
    assert_eq!(
        kinds(&gather(site.open().await.run(backwards)).await.unwrap()),
        [None; 4]
    );
    assert_eq!(site.service().sizes(), [3, 2]);
}

#[tokio::test]
async fn any_text_is_an_id() {
    let site = Site::new(Wire::Anthropic, right).await;
    let ids = [
        "",
        "1",
        "01",
        "a\0b",
        "'; DROP TABLE calls; --",
        "\"\\",
        "😀",
        &"long".repeat(1000),
    ]
    .map(str::to_owned);
    let calls =
        || stream::iter(ids.iter().enumerate()).map(|(at, id)| (id, call(&site.client, at)));
    let results: Vec<_> = site
        .open()
        .await
        .run(calls)
        .map(Result::unwrap)
        .collect()
        .await;
    let titles: Vec<_> = results
        .into_iter()
        .map(|(id, result)| (id, result.unwrap().value.title))
        .collect();
    assert_eq!(
        titles,
        ids.iter()
            .zip(0..)
            .map(|(id, at)| (id, at.to_string()))
            .collect::<Vec<_>>()
    );
}

#[tokio::test]
async fn the_calls_own_checks_run_and_a_hopeless_answer_ends_as_invalid() {
    let site = Site::new(Wire::Responses, right).await;
    let refuse = |title: &'static str| {
        move |ticket: &Ticket| {
            if ticket.title == title {
                Err(Violation::new("no"))
            } else {
                Ok(())
            }
        }
    };
    let checked = |call: structout_runtime::Extract<Ticket>| {
        call.check(refuse("1"))
            .check_async(move |ticket| async move { Ok(refuse("2")(&ticket)?) })
    };
    let results = gather(
        site.open()
            .await
            .run(|| calls_with(&site.client, 3, checked)),
    )
    .await
    .unwrap();
    assert_eq!(
        kinds(&results),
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
    assert_eq!(site.service().sizes(), [3, 2, 2]);
}

#[tokio::test]
async fn a_stored_answer_has_to_pass_the_checks_of_today() {
    let site = Site::new(Wire::Chat, |body| {
        ticket(number(body), if is_reask(body) { 4 } else { 2 })
    })
    .await;
    site.run(1).await;
    let is_urgent = |ticket: &Ticket| {
        if ticket.priority < 3 {
            Err(Violation::new("higher"))
        } else {
            Ok(())
        }
    };
    let results = gather(
        site.open()
            .await
            .run(|| calls_with(&site.client, 1, |call| call.check(is_urgent))),
    )
    .await;
    assert_eq!(results.unwrap()[&0].as_ref().unwrap().value.priority, 4);
}

#[tokio::test]
async fn hooks_hear_of_each_attempt_and_each_end_once() {
    let mut site = Site::new(Wire::Gemini, wrong_at_first_in_three).await;
    let (attempts, audits) = (Runs::default(), Runs::default());
    let (on_attempt, on_audit) = (attempts.clone(), audits.clone());
    site.client = site
        .client
        .clone()
        .on_attempt(move |_| _ = on_attempt.add())
        .on_audit(move |record| {
            assert_eq!(record.input_digest.len(), 64);
            on_audit.add();
        });
    site.run(3).await;
    site.run(3).await;
    assert_eq!((attempts.get(), audits.get()), (4, 3));
}

#[tokio::test]
async fn a_quote_is_checked_and_placed() {
    #[llm_output]
    struct Order {
        #[llm(quoted)]
        id: String,
    }
    let model = |body: &str| {
        Fate::Says(Turn::text(if is_reask(body) {
            r#"{"id":"A-7"}"#
        } else {
            r#"{"id":"B-1"}"#
        }))
    };
    let site = Site::new(Wire::Anthropic, model).await;
    let calls = || stream::iter([("a", site.client.extract::<Order>("Where is A-7?"))]);
    let (_, result) = site.open().await.run(calls).next().await.unwrap().unwrap();
    assert_eq!(result.unwrap().evidence("id").unwrap().chars, 9..12);
}

#[tokio::test]
async fn a_lookup_takes_a_round_and_runs_once() {
    let model = |body: &str| match body.contains("has shipped") {
        true => right(body),
        false => Fate::Says(Turn::call("c1", "find_order", r#"{"id":7}"#)),
    };
    let site = Site::new(Wire::Responses, model).await;
    let runs = Runs::default();
    for _ in 0..2 {
        let calls = || calls_with(&site.client, 2, |call| call.tool(find_order(&runs)));
        let results = gather(site.open().await.run(calls)).await.unwrap();
        assert_eq!(
            outcomes(&results[&1].as_ref().unwrap().report),
            [ToolCalls, Valid]
        );
    }
    assert_eq!((runs.get(), site.service().sizes()), (2, vec![2, 2]));
}

#[tokio::test]
async fn picked_examples_stay_with_their_request() {
    let site = Site::new(Wire::Chat, right).await;
    let answer: Value = serde_json::from_str(GOOD).unwrap();
    let cases = [
        Case::new("near", "A fault", answer.clone()),
        Case::new("far", "Rain", answer),
    ];
    let pool = Cases::<Ticket>::new(cases).unwrap().to_examples().unwrap();
    let calls = || calls_with(&site.client, 1, |call| call.examples_from(&pool, 1));
    let results = gather(site.open().await.run(calls)).await.unwrap();
    let report = &results[&0].as_ref().unwrap().report;
    assert_eq!(
        (&report.examples[..], &report.notes[..]),
        (&["near".to_owned()][..], &[][..])
    );
}

#[tokio::test]
async fn a_fallback_on_another_provider_gets_a_batch_of_its_own() {
    let first = Site::new(Wire::Gemini, |body| {
        ticket(number(body), if number(body) == 1 { 9 } else { 2 })
    })
    .await;
    let second = Site::new(Wire::Anthropic, right).await;
    let client: Client = first
        .client
        .clone()
        .fallback(second.client.clone())
        .fallback_on([ErrorKind::Invalid]);
    let client = client.defaults(Defaults::new().reasks(0));
    let results = gather(open(&client, &first.folder).await.run(|| calls(&client, 3)))
        .await
        .unwrap();
    assert_eq!(results[&1].as_ref().unwrap().report.model, "anthropic:m");
    assert_eq!(
        (first.service().sizes(), second.service().sizes()),
        (vec![3], vec![1])
    );
}

#[tokio::test]
async fn a_reply_without_probabilities_is_voted_on_in_the_next_round() {
    let site = Site::plain(Wire::Chat, right).await;
    let confident = |call: structout_runtime::Extract<Ticket>| {
        call.reasoning(structout_runtime::Effort::Off)
            .with_confidence()
    };
    let results = gather(
        site.open()
            .await
            .run(|| calls_with(&site.client, 1, confident)),
    )
    .await
    .unwrap();
    let report = &results[&0].as_ref().unwrap().report;
    assert_eq!(
        report.confidence.as_ref().unwrap().method(),
        structout_runtime::Method::Votes(5)
    );
    assert_eq!(site.service().sizes(), [1, 4]);
    assert!(
        site.server
            .requests()
            .iter()
            .all(|request| !request.path.contains("completions"))
    );
}

#[tokio::test]
async fn work_is_split_at_the_part_size() {
    for wire in WIRES {
        let site = Site::new(wire, right).await;
        let results = gather(
            site.open()
                .await
                .part_size(4)
                .run(|| calls(&site.client, 10)),
        )
        .await
        .unwrap();
        assert_eq!(
            (kinds(&results), site.service().sizes()),
            (vec![None; 10], vec![4, 4, 2])
        );
    }
}

#[tokio::test]
async fn a_run_can_be_spawned() {
    let site = Site::new(Wire::Chat, right).await;
    let (batch, client) = (site.open().await, site.client.clone());
    let task = tokio::spawn(async move {
        batch.submit(calls(&client, 2)).await.unwrap();
        batch.run(|| calls(&client, 2)).count().await
    });
    assert_eq!(task.await.unwrap(), 2);
}
