//! Chunked and voted calls that are cancelled, retried, limited or changed between their rounds.

use futures_util::stream;
use serde_json::json;
use structout_runtime::{
    Chunks, Client, ErrorKind, Extract, LlmOutput, Price, Prices, ProviderBatch, Violation,
};

use super::chunk_fixtures::{chunked_call, document, list_numbers, numbers_in, priced_client};
use super::{Fixture, call, is_reask, open, run_one};
use crate::support::batch_service::ScriptedResult;
use crate::support::formats::{Turn, Wire};
use crate::support::tickets::{Counter, Ticket, connect};

/// Returns a reply of 110 tokens with a ticket of this priority.
fn with_priority(priority: u32) -> ScriptedResult {
    let ticket = json!({"title": "Leak", "priority": priority});
    ScriptedResult::Answers(Turn::text(&ticket.to_string()).usage(100, 10))
}

/// A model that gives each chunk a different priority, and answers 2 when it is asked to resolve
/// the conflict.
fn conflicting_priorities(body: &str) -> ScriptedResult {
    if body.contains("right_priority") {
        return ScriptedResult::Answers(Turn::text(r#"{"right_priority": 2}"#));
    }
    with_priority(numbers_in(body)[0] + 1)
}

/// Returns a call with two chunks, whose answers from [`conflicting_priorities`] conflict.
fn conflicting_call(client: &Client) -> Extract<Ticket> {
    client
        .extract(document(2))
        .chunked(Chunks::chars(300).overlap(0))
}

/// Runs one round with one call.
async fn submit_one<T: LlmOutput + Send>(batch: &ProviderBatch, call: &Extract<T>) {
    batch
        .submit(stream::iter([("only", call.clone())]))
        .await
        .unwrap();
}

/// Returns the client with hooks that count its attempts and its audit records.
fn with_counting_hooks(client: Client) -> (Client, Counter, Counter) {
    let attempts = Counter::default();
    let audits = Counter::default();
    let on_attempt = attempts.clone();
    let on_audit = audits.clone();
    let client = client
        .on_attempt(move |_| _ = on_attempt.add())
        .on_audit(move |_| _ = on_audit.add());
    (client, attempts, audits)
}

/// Returns a client that falls back from the first service's model to the second's when an answer's
/// confidence is low. A token costs 1 in a batch.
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
async fn a_cancelled_vote_resumes_after_a_retry_and_is_not_passed_to_the_fallback() {
    let first = Fixture::new(Wire::Anthropic, |_| with_priority(2)).await;
    let second = Fixture::new(Wire::Gemini, |_| with_priority(5)).await;
    let client = with_fallback(&first, &second);
    let batch = open(&client, &first.folder).await;
    let call = call(&client, 0).votes(3).review_below(0.9);

    // The first round asks for the answer, and the second for the other samples.
    submit_one(&batch, &call).await;
    submit_one(&batch, &call).await;

    batch.cancel().await.unwrap();
    let error = run_one(&batch, call.clone()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert_eq!(error.unfinished().unwrap().value["priority"], 2);

    batch.retry().await.unwrap();
    assert_eq!(run_one(&batch, call).await.unwrap().value.priority, 2);
    assert_eq!(first.service().sizes(), [1, 2, 1]);
    assert_eq!(second.server.count(), 0);
}

#[tokio::test]
async fn a_vote_that_a_cost_limit_stopped_resumes_without_the_limit() {
    let first = Fixture::new(Wire::Anthropic, |_| with_priority(2)).await;
    let second = Fixture::new(Wire::Gemini, |_| with_priority(5)).await;
    let client = with_fallback(&first, &second);
    let batch = open(&client, &first.folder).await;
    let call = call(&client, 0).votes(3).review_below(0.9).max_tokens(50);

    let error = run_one(&batch, call.clone().max_cost(100.0))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Budget);

    submit_one(&batch, &call).await;
    assert!(!batch.status().await.unwrap().is_done());
    assert_eq!(run_one(&batch, call).await.unwrap().value.priority, 2);
    assert_eq!(first.service().sizes(), [1, 2]);
}

#[tokio::test]
async fn a_cancelled_conflict_keeps_the_chunks_and_is_resolved_after_a_retry() {
    let fixture = Fixture::new(Wire::Anthropic, conflicting_priorities).await;
    let batch = fixture.open().await;
    let call = conflicting_call(&fixture.client);

    // The first round asks for the chunks, and the second for the resolution of their conflict.
    submit_one(&batch, &call).await;
    submit_one(&batch, &call).await;

    batch.cancel().await.unwrap();
    let error = run_one(&batch, call.clone()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert_eq!(error.unfinished().unwrap().value["title"], "Leak");

    batch.retry().await.unwrap();
    assert_eq!(run_one(&batch, call).await.unwrap().value.priority, 2);
    assert_eq!(fixture.service().sizes(), [2, 1, 1]);
}

#[tokio::test]
async fn a_stricter_check_reasks_the_answer_and_keeps_its_samples() {
    let fixture = Fixture::new(Wire::Anthropic, |body| {
        with_priority(if is_reask(body) { 3 } else { 2 })
    })
    .await;
    let client = priced_client(&fixture);
    let batch = open(&client, &fixture.folder).await;
    let call = call(&client, 0).votes(5);
    run_one(&batch, call.clone()).await.unwrap();

    let stricter = call.check(|ticket| match ticket.priority {
        2 => Err(Violation::new("must not be 2")),
        _ => Ok(()),
    });
    let held = run_one(&batch, stricter).await.unwrap_err();

    // The samples still say 2, so the new answer is in doubt.
    assert_eq!(held.kind(), ErrorKind::NeedsReview);
    assert_eq!(held.unfinished().unwrap().value["priority"], 3);
    assert_eq!(fixture.service().sizes(), [1, 4, 1]);
    assert_eq!(held.report().cost(), batch.status().await.unwrap().cost);
}

#[tokio::test]
async fn a_retry_skips_a_failed_call_whose_chunks_all_have_replies() {
    let fixture = Fixture::new(Wire::Anthropic, conflicting_priorities).await;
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
async fn a_retry_skips_a_call_that_its_fallback_answered_after_a_sample_failed() {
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
    // A request with three lines or more is too large, and the first half fails once after the
    // split.
    let mut has_failed = false;
    let fixture = Fixture::new(Wire::Chat, move |body| match numbers_in(body)[..] {
        [_, _, _, ..] => ScriptedResult::Fails(413),
        [0, ..] if !std::mem::replace(&mut has_failed, true) => ScriptedResult::Fails(400),
        _ => list_numbers(body),
    })
    .await;
    let batch = fixture.open().await;
    let call = chunked_call(&fixture.client, 4).chunked(Chunks::chars(5000).overlap(0));
    run_one(&batch, call.clone()).await.unwrap_err();

    batch.retry().await.unwrap();

    assert_eq!(run_one(&batch, call).await.unwrap().value, [0, 1, 2, 3]);
    assert_eq!(fixture.service().sizes(), [1, 2, 1]);
}

#[tokio::test]
async fn hooks_get_the_replies_that_arrived_while_the_id_had_another_input() {
    for lines in [1, 3] {
        let fixture = Fixture::new(Wire::Chat, list_numbers).await;
        let (client, attempts, audits) = with_counting_hooks(fixture.client.clone());
        let batch = open(&client, &fixture.folder).await;
        submit_one(&batch, &chunked_call(&client, lines)).await;
        submit_one(&batch, &chunked_call(&client, 4)).await;
        assert_eq!(batch.status().await.unwrap().failed, 1);

        run_one(&batch, chunked_call(&client, lines)).await.unwrap();

        assert_eq!((attempts.get(), audits.get()), (lines as usize, 1));
    }
}
