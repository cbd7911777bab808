//! Chunks, votes and the ranker in a provider's batch: each child run's request is sent and paid for once.

use std::sync::{Arc, Mutex};

use futures_util::stream;
use serde_json::json;
use structout_runtime::{Chunks, ErrorKind, Examples, Extract, Method};

use super::chunk_fixtures::{chunked_call, list_numbers, numbers_in, priced_client};
use super::{Fixture, call, is_reask, open, run_one, ticket};
use crate::support::batch_service::ScriptedResult;
use crate::support::formats::{Turn, Wire};
use crate::support::purchase_orders::{labels, text};
use crate::support::tickets::{Counter, Ticket, connect, find_order};

/// Returns a model that answers with each of these priorities in turn.
fn priorities(all: &'static [u8]) -> impl FnMut(&str) -> ScriptedResult + Send + 'static {
    let mut all = all.iter();
    move |_| ticket(0, *all.next().expect("one request too many"))
}

#[tokio::test]
async fn all_chunks_go_in_one_round_and_only_a_wrong_one_is_asked_again() {
    for wire in [Wire::Responses, Wire::Anthropic, Wire::Gemini] {
        let fixture = Fixture::new(wire, |body| {
            if numbers_in(body) == [3] && !is_reask(body) {
                return ScriptedResult::Answers(Turn::text(r#"{"items": ["three"]}"#));
            }
            list_numbers(body)
        })
        .await;

        let outcome = run_one(&fixture.open().await, chunked_call(&fixture.client, 6))
            .await
            .unwrap();

        assert_eq!(outcome.value, [0, 1, 2, 3, 4, 5]);
        assert_eq!(outcome.report.attempts.len(), 7);
        assert_eq!(fixture.service().sizes(), [6, 1]);
    }
}

#[tokio::test]
async fn a_finished_call_is_replayed_from_the_folder_and_hooks_get_each_reply_once() {
    let fixture = Fixture::new(Wire::Anthropic, list_numbers).await;
    let hook_calls = Arc::new(Mutex::new(Vec::new()));
    let attempts = hook_calls.clone();
    let audits = hook_calls.clone();
    let client = fixture
        .client
        .clone()
        .on_attempt(move |_| attempts.lock().unwrap().push("attempt"))
        .on_audit(move |_| audits.lock().unwrap().push("audit"));

    for _ in 0..2 {
        let outcome = run_one(
            &open(&client, &fixture.folder).await,
            chunked_call(&client, 2).votes(3),
        )
        .await
        .unwrap();
        assert_eq!(outcome.value, [0, 1]);
        assert_eq!(outcome.confidence("[1]"), Some(1.0));
    }

    // The first round has the two chunks, and the second has two more samples of each.
    assert_eq!(fixture.service().sizes(), [2, 4]);
    assert_eq!(
        *hook_calls.lock().unwrap(),
        [["attempt"; 6].as_slice(), &["audit"]].concat()
    );
}

#[tokio::test]
async fn hooks_get_each_reply_once_although_another_input_was_given_under_the_id_meanwhile() {
    // The wrong input comes after the first answer's round, or after the samples' round.
    for rounds_before in [1, 2] {
        let fixture = Fixture::new(Wire::Chat, |_| ticket(0, 2)).await;
        let heard = Arc::new(Mutex::new(0));
        let count = heard.clone();
        let client = fixture.client.clone();
        let client = client.on_attempt(move |_| *count.lock().unwrap() += 1);
        let batch = open(&client, &fixture.folder).await;
        for _ in 0..rounds_before {
            let calls = stream::iter([("only", call(&client, 0).votes(3))]);
            batch.submit(calls).await.unwrap();
        }

        let wrong = run_one(&batch, call(&client, 1).votes(3)).await;
        let right = run_one(&batch, call(&client, 0).votes(3)).await;

        assert_eq!(wrong.unwrap_err().kind(), ErrorKind::Config);
        assert_eq!(right.unwrap().report.attempts.len(), 3);
        assert_eq!(*heard.lock().unwrap(), 3, "{rounds_before}");
    }
}

#[tokio::test]
async fn the_status_counts_calls_and_not_their_chunks() {
    let fixture = Fixture::new(Wire::Chat, list_numbers).await;
    let batch = fixture.open().await;
    let calls = || stream::iter([(1, chunked_call(&fixture.client, 5))]);

    let sent = batch.submit(calls()).await.unwrap();
    let done = batch.submit(calls()).await.unwrap();

    assert_eq!(
        (sent.waiting, sent.running, sent.parts[0].requests),
        (0, 1, 5)
    );
    assert_eq!((done.accepted, done.is_done()), (1, true));
}

#[tokio::test]
async fn a_truncated_chunk_is_split_in_the_next_round() {
    let fixture = Fixture::new(Wire::Chat, |body| match numbers_in(body).len() {
        3.. => ScriptedResult::Answers(Turn::text(r#"{"items": ["#).truncated()),
        _ => list_numbers(body),
    })
    .await;
    let call = chunked_call(&fixture.client, 4).chunked(Chunks::chars(5000).overlap(0));

    let outcome = run_one(&fixture.open().await, call).await.unwrap();

    assert_eq!(outcome.value, [0, 1, 2, 3]);
    assert_eq!(fixture.service().sizes(), [1, 2]);
}

#[tokio::test]
async fn a_failed_chunk_keeps_the_others_and_a_retry_sends_only_that_one() {
    let mut has_failed = false;
    let fixture = Fixture::new(Wire::Chat, move |body| {
        if numbers_in(body) == [0] && !std::mem::replace(&mut has_failed, true) {
            return ScriptedResult::Fails(401);
        }
        list_numbers(body)
    })
    .await;
    let batch = fixture.open().await;

    let error = run_one(&batch, chunked_call(&fixture.client, 8))
        .await
        .unwrap_err();
    assert_eq!(
        error.unfinished().unwrap().value,
        json!([1, 2, 3, 4, 5, 6, 7])
    );

    batch.retry().await.unwrap();
    assert_eq!(batch.status().await.unwrap().waiting, 1);
    let outcome = run_one(&batch, chunked_call(&fixture.client, 8))
        .await
        .unwrap();
    assert_eq!(outcome.value, [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(fixture.service().sizes(), [8, 1]);
}

#[tokio::test]
async fn a_cancelled_call_keeps_the_chunks_that_were_read() {
    let fixture = Fixture::new(Wire::Chat, list_numbers).await;
    let batch = fixture.open().await;
    batch
        .submit(stream::iter([("only", chunked_call(&fixture.client, 4))]))
        .await
        .unwrap();

    batch.cancel().await.unwrap();
    let error = run_one(&batch, chunked_call(&fixture.client, 4))
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Cancelled);

    // The fake service has run the first half of a batch that is cancelled.
    assert_eq!(error.unfinished().unwrap().value, json!([0, 1]));
    assert_eq!(fixture.service().sizes(), [4]);
}

#[tokio::test]
async fn another_input_under_the_id_of_an_answered_chunked_call_is_refused() {
    let fixture = Fixture::new(Wire::Chat, list_numbers).await;
    let batch = fixture.open().await;
    run_one(&batch, chunked_call(&fixture.client, 3))
        .await
        .unwrap();

    let error = run_one(&batch, chunked_call(&fixture.client, 4))
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Config);
    assert_eq!(
        run_one(&batch, chunked_call(&fixture.client, 3))
            .await
            .unwrap()
            .value,
        [0, 1, 2]
    );
    assert_eq!(fixture.service().sizes(), [3]);
}

#[tokio::test]
async fn a_calls_own_limits_hold_although_its_chunks_could_all_be_sent_at_once() {
    type Limit = fn(Extract<Vec<u32>>) -> Extract<Vec<u32>>;
    let limits: [Limit; 2] = [
        |call| call.max_cost(500.0),
        |call| call.max_total_tokens(500),
    ];
    for limit in limits {
        let fixture = Fixture::new(Wire::Anthropic, list_numbers).await;
        let client = priced_client(&fixture);
        let batch = open(&client, &fixture.folder).await;
        let call = chunked_call(&client, 20).max_tokens(50);

        let error = run_one(&batch, limit(call.clone())).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Budget);
        assert_eq!(error.unfinished().unwrap().value, json!([0, 1, 2, 3, 4]));

        // Without the limit, only the other chunks are sent.
        assert_eq!(run_one(&batch, call).await.unwrap().value.len(), 20);
        assert_eq!(fixture.service().sizes().iter().sum::<usize>(), 20);
    }
}

#[tokio::test]
async fn the_batchs_cap_holds_for_chunks() {
    let fixture = Fixture::new(Wire::Anthropic, list_numbers).await;
    let client = priced_client(&fixture);
    let batch = open(&client, &fixture.folder).await.max_cost(1000.0);

    let error = run_one(&batch, chunked_call(&client, 20).max_tokens(50))
        .await
        .unwrap_err();

    let cost = batch.status().await.unwrap().cost.unwrap();
    assert_eq!(error.kind(), ErrorKind::Budget);
    assert!((500.0..=1000.0).contains(&cost), "{cost}");
    assert_eq!(error.report().cost(), Some(cost));
}

#[tokio::test]
async fn the_majority_of_the_samples_wins_and_an_invalid_sample_is_asked_again() {
    // The priority 9 is invalid.
    let fixture = Fixture::new(Wire::Anthropic, priorities(&[1, 4, 9, 4])).await;

    let outcome = run_one(&fixture.open().await, call(&fixture.client, 0).votes(3))
        .await
        .unwrap();

    assert_eq!(outcome.value.priority, 4);
    assert_eq!(outcome.confidence("priority"), Some(2.0 / 3.0));
    assert_eq!(
        outcome.report.confidence.unwrap().method(),
        Method::Votes(3)
    );
    assert_eq!(fixture.service().sizes(), [1, 2, 1]);
}

#[tokio::test]
async fn a_low_confidence_answer_goes_to_the_next_model_which_has_samples_of_its_own() {
    let first = Fixture::new(Wire::Anthropic, priorities(&[1, 2, 3])).await;
    let second = Fixture::new(Wire::Gemini, priorities(&[5, 5, 5])).await;
    let client = first
        .client
        .clone()
        .fallback(connect("gemini", &second.server))
        .fallback_on([ErrorKind::NeedsReview]);

    let call = call(&client, 0).votes(3).review_below(0.9);
    let outcome = run_one(&open(&client, &first.folder).await, call)
        .await
        .unwrap();

    assert_eq!(
        (outcome.value.priority, outcome.report.attempts.len()),
        (5, 6)
    );
    assert_eq!(first.service().sizes(), [1, 2]);
    assert_eq!(second.service().sizes(), [1, 2]);
}

#[tokio::test]
async fn a_tool_runs_once_although_its_call_goes_through_rounds_of_votes() {
    let fixture = Fixture::new(Wire::Chat, |body| {
        if body.contains("has shipped") {
            ticket(0, 2)
        } else {
            ScriptedResult::Answers(Turn::call("c1", "find_order", r#"{"id": 7}"#))
        }
    })
    .await;
    let runs = Counter::default();
    let call: Extract<Ticket> = call(&fixture.client, 0).tool(find_order(&runs)).votes(3);

    let outcome = run_one(&fixture.open().await, call).await.unwrap();

    assert_eq!((outcome.confidence("priority"), runs.get()), (Some(1.0), 1));
    assert_eq!(fixture.service().sizes(), [1, 1, 2]);
}

#[tokio::test]
async fn the_ranker_has_its_say_in_each_round() {
    #[structout_runtime::llm_output]
    struct Order {
        #[llm(quoted)]
        total: f64,
    }
    let case = |index: usize| (index.to_string(), text(index), labels(index));
    let pool = Examples::new((0..20).map(case));
    // The first answer is in no line of the order, and the second is its tax.
    let fixture = Fixture::new(Wire::Chat, |body| {
        assert_eq!(body.contains("Thank you"), is_reask(body), "{body}");
        let total = if is_reask(body) { 20 } else { 7 };
        ScriptedResult::Answers(Turn::text(&json!({ "total": total }).to_string()))
    })
    .await;

    let call = || (fixture.client.extract::<Order>(text(50))).examples_from(&pool, 1);
    let outcome = run_one(&fixture.open().await, call()).await.unwrap();

    assert_eq!(outcome.value.total, labels(50)["total"]);
    assert_eq!(fixture.service().sizes(), [1, 1]);
}
