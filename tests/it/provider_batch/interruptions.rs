//! Chunked and voted calls that are cancelled, retried, limited or changed between their rounds.

use futures_util::stream;
use serde_json::json;
use structout_runtime::{
    Chunks, Client, ErrorKind, Extract, LlmOutput, Price, Prices, ProviderBatch, Violation,
};

use super::strategies::{chunked, document, list_faults, numbers_in, priced, run_one};
use super::{Fixture, call, calls, is_reask, open, valid_ticket};
use crate::support::batch_service::ScriptedResult;
use crate::support::desk::{Counter, Ticket, connect};
use crate::support::formats::{Turn, Wire};

/// Returns a reply of 110 tokens with a ticket of this priority.
fn with_priority(priority: u32) -> ScriptedResult {
    let ticket = json!({"title": "Leak", "priority": priority});
    ScriptedResult::Answers(Turn::text(&ticket.to_string()).usage(100, 10))
}

/// Gives each chunk another priority, and resolves that conflict as 2.
fn disagreeing(body: &str) -> ScriptedResult {
    if body.contains("right_priority") {
        return ScriptedResult::Answers(Turn::text(r#"{"right_priority": 2}"#));
    }
    with_priority(numbers_in(body)[0] + 1)
}

fn conflicting_call(client: &Client) -> Extract<Ticket> {
    client
        .extract(document(2))
        .chunked(Chunks::chars(300).overlap(0))
}

/// Does one round with one call.
async fn submit<T: LlmOutput + Send>(batch: &ProviderBatch, call: &Extract<T>) {
    batch
        .submit(stream::iter([("only", call.clone())]))
        .await
        .unwrap();
}

/// Returns the client with hooks that count its attempts and its audit records.
fn counted(client: Client) -> (Client, Counter, Counter) {
    let attempts = Counter::default();
    let audits = Counter::default();
    let (on_attempt, on_audit) = (attempts.clone(), audits.clone());
    let client = client
        .on_attempt(move |_| _ = on_attempt.add())
        .on_audit(move |_| _ = on_audit.add());
    (client, attempts, audits)
}

/// Returns a client whose doubtful answers go from the first service's model to the second's.
fn with_fallback(first: &Fixture, second: &Fixture) -> Client {
    let price = Price::per_million(2e6, 2e6);
    let prices = Prices::new()
        .price("anthropic:m", price)
        .price("gemini:m", price);
    first
        .client
        .clone()
        .fallback(connect("gemini", &second.server))
        .fallback_on([ErrorKind::NeedsReview])
        .prices(prices)
}

#[tokio::test]
async fn a_cancelled_vote_goes_on_after_a_retry_and_is_not_passed_to_the_fallback() {
    let first = Fixture::new(Wire::Anthropic, |_| with_priority(2)).await;
    let second = Fixture::new(Wire::Gemini, |_| with_priority(5)).await;
    let client = with_fallback(&first, &second);
    let batch = open(&client, &first.folder).await;
    let call = call(&client, 0).votes(3).review_below(0.9);
    submit(&batch, &call).await;
    submit(&batch, &call).await;

    batch.cancel().await.unwrap();
    let error = run_one(&batch, call.clone()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);

    batch.retry().await.unwrap();
    assert_eq!(run_one(&batch, call).await.unwrap().value.priority, 2);
    assert_eq!(first.service().sizes(), [1, 2, 1]);
    assert_eq!(second.server.count(), 0);
}

#[tokio::test]
async fn a_vote_that_a_limit_has_stopped_goes_on_once_that_is_raised() {
    let first = Fixture::new(Wire::Anthropic, |_| with_priority(2)).await;
    let second = Fixture::new(Wire::Gemini, |_| with_priority(5)).await;
    let client = with_fallback(&first, &second);
    let batch = open(&client, &first.folder).await;
    let call = call(&client, 0).votes(3).review_below(0.9).max_tokens(50);

    let error = run_one(&batch, call.clone().max_cost(100.0))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Budget);

    submit(&batch, &call).await;
    assert!(!batch.status().await.unwrap().is_done());
    assert_eq!(run_one(&batch, call).await.unwrap().value.priority, 2);
    assert_eq!(first.service().sizes(), [1, 2]);
}

#[tokio::test]
async fn a_cancelled_conflict_keeps_the_chunks_and_is_resolved_after_a_retry() {
    let fixture = Fixture::new(Wire::Anthropic, disagreeing).await;
    let batch = fixture.open().await;
    let call = conflicting_call(&fixture.client);
    submit(&batch, &call).await;
    submit(&batch, &call).await;

    batch.cancel().await.unwrap();
    let error = run_one(&batch, call.clone()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert_eq!(error.unfinished().unwrap().value["title"], "Leak");

    batch.retry().await.unwrap();
    assert_eq!(run_one(&batch, call).await.unwrap().value.priority, 2);
    assert_eq!(fixture.service().sizes(), [2, 1, 1]);
}

#[tokio::test]
async fn a_stricter_check_re_asks_the_answer_and_keeps_its_samples() {
    let fixture = Fixture::new(Wire::Anthropic, |body| {
        with_priority(if is_reask(body) { 3 } else { 2 })
    })
    .await;
    let client = priced(&fixture);
    let batch = open(&client, &fixture.folder).await;
    let call = call(&client, 0).votes(5);
    run_one(&batch, call.clone()).await.unwrap();

    let stricter = call.check(|ticket| match ticket.priority {
        2 => Err(Violation::new("must not be 2")),
        _ => Ok(()),
    });
    let outcome = run_one(&batch, stricter).await.unwrap();

    assert_eq!(outcome.value.priority, 3);
    assert_eq!(fixture.service().sizes(), [1, 4, 1]);
    assert_eq!(outcome.report.cost(), batch.status().await.unwrap().cost);
}

#[tokio::test]
async fn a_retry_leaves_a_failed_call_whose_chunks_all_have_replies() {
    let fixture = Fixture::new(Wire::Anthropic, disagreeing).await;
    let batch = fixture.open().await;
    let call =
        conflicting_call(&fixture.client).chunked(Chunks::chars(300).overlap(0).review_rivals());
    assert_eq!(
        run_one(&batch, call).await.unwrap_err().kind(),
        ErrorKind::NeedsReview
    );

    batch.retry().await.unwrap();

    let status = batch.status().await.unwrap();
    assert_eq!((status.waiting, status.failed), (0, 1));
}

#[tokio::test]
async fn a_retry_leaves_a_call_whose_fallback_has_made_up_for_a_lost_sample() {
    let mut replies = [
        with_priority(2),
        ScriptedResult::Fails(400),
        with_priority(2),
    ]
    .into_iter();
    let first = Fixture::new(Wire::Anthropic, move |_| replies.next().unwrap()).await;
    let second = Fixture::new(Wire::Gemini, |_| with_priority(5)).await;
    let client = with_fallback(&first, &second);
    let batch = open(&client, &first.folder).await;
    let call = call(&client, 0).votes(3).review_below(0.9);
    assert_eq!(run_one(&batch, call).await.unwrap().value.priority, 5);

    batch.retry().await.unwrap();

    assert_eq!(batch.status().await.unwrap().accepted, 1);
}

#[tokio::test]
async fn a_retry_does_not_send_an_input_that_was_too_large_and_has_been_split() {
    let mut has_failed = false;
    let fixture = Fixture::new(Wire::Chat, move |body| match numbers_in(body)[..] {
        [_, _, _, ..] => ScriptedResult::Fails(413),
        [0, ..] if !std::mem::replace(&mut has_failed, true) => ScriptedResult::Fails(400),
        _ => list_faults(body),
    })
    .await;
    let batch = fixture.open().await;
    let call = chunked(&fixture.client, 4).chunked(Chunks::chars(5000).overlap(0));
    run_one(&batch, call.clone()).await.unwrap_err();

    batch.retry().await.unwrap();

    assert_eq!(run_one(&batch, call).await.unwrap().value, [0, 1, 2, 3]);
    assert_eq!(fixture.service().sizes(), [1, 2, 1]);
}

#[tokio::test]
async fn the_hooks_hear_of_replies_that_came_while_another_input_was_given() {
    for faults in [1, 3] {
        let fixture = Fixture::new(Wire::Chat, list_faults).await;
        let (client, attempts, audits) = counted(fixture.client.clone());
        let batch = open(&client, &fixture.folder).await;
        submit(&batch, &chunked(&client, faults)).await;
        submit(&batch, &chunked(&client, 4)).await;
        assert_eq!(batch.status().await.unwrap().failed, 1);

        run_one(&batch, chunked(&client, faults)).await.unwrap();

        assert_eq!((attempts.get(), audits.get()), (faults as usize, 1));
    }
}

#[tokio::test]
async fn a_last_part_of_one_request_waits_for_the_parts_that_filled_the_queue() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    fixture.service().queue_limit = 4;
    let batch = fixture.open().await.part_size(2);

    let results = super::collect_results(batch.run(|| calls(&fixture.client, 7)))
        .await
        .unwrap();

    assert!(results.len() == 7 && results.values().all(Result::is_ok));
}
