//! Tests of rate limits: a client's own on requests and tokens per minute, and a provider's. The
//! clock is paused throughout.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use structout_runtime::model::{Failure, Profile, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, Chunks, Client, ErrorKind};
use tokio::time::Instant;

use super::{paid_reply, prices};
use crate::support::tickets::{INVALID_REPLY, Ticket, VALID_REPLY, ask};

/// The second at which each request came.
#[derive(Clone, Default)]
struct Arrivals(Arc<Mutex<Vec<u64>>>);

impl Arrivals {
    /// Returns a client whose requests are recorded here. `reply` gets each one's number, from 1.
    fn client(&self, provider: &str, reply: fn(usize) -> Result<Reply, Failure>) -> Client {
        let seconds = self.0.clone();
        let started = Instant::now();
        let model = Scripted::from_fn(move |_| {
            let mut seconds = seconds.lock().unwrap();
            seconds.push(started.elapsed().as_secs());
            reply(seconds.len())
        });
        model.with_profile(Profile::new(provider, "m")).client()
    }

    fn seconds(&self) -> Vec<u64> {
        self.0.lock().unwrap().clone()
    }
}

#[tokio::test(start_paused = true)]
async fn requests_are_spaced_over_calls_clones_reasks_and_batches() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |number| {
            Ok(paid_reply(if number == 1 {
                INVALID_REPLY
            } else {
                VALID_REPLY
            }))
        })
        .requests_per_minute(6);
    let batch = Batch::new().run([ask(&client), ask(&client)]).count();

    let (single, _) = tokio::join!(ask(&client.clone()).run(), batch);

    assert_eq!(single.unwrap().report.attempts.len(), 2);
    assert_eq!(arrivals.seconds(), [0, 10, 20, 30]);
}

#[tokio::test(start_paused = true)]
async fn tokens_are_spaced_by_what_the_provider_counts() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |_| Ok(paid_reply(VALID_REPLY)))
        .tokens_per_minute(1500)
        .requests_per_minute(600);

    for _ in 0..4 {
        ask(&client).await.unwrap();
    }

    // Each reply counts 750 tokens, which is half of a minute's limit.
    assert_eq!(arrivals.seconds(), [0, 30, 60, 90]);
}

#[tokio::test(start_paused = true)]
async fn requests_that_start_together_are_spaced_by_their_size() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |_| Ok(Reply::text(VALID_REPLY)))
        .tokens_per_minute(60_000);

    // Each input is estimated at 20,000 tokens, which is a third of a minute's limit.
    join_all([0; 3].map(|_| client.extract::<Ticket>("leak".repeat(20_000)).run())).await;
    assert_eq!(arrivals.seconds(), [0, 20, 40]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_would_wait_past_its_deadline_goes_to_the_fallback_which_has_its_own_limit() {
    let first = Arrivals::default();
    let second = Arrivals::default();
    let fallback = second
        .client("b", |_| Ok(paid_reply(VALID_REPLY)))
        .requests_per_minute(20);
    let client = first
        .client("a", |_| Ok(paid_reply(VALID_REPLY)))
        .requests_per_minute(1)
        .fallback(fallback);

    let results =
        join_all([0; 4].map(|_| ask(&client).deadline(Duration::from_secs(5)).run())).await;

    assert_eq!((first.seconds(), second.seconds()), (vec![0], vec![0, 3]));

    // The fourth call's slot at the fallback would be at 6 seconds, past its deadline.
    let error = results[3].as_ref().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::RateLimited);
    assert_eq!(error.retry_after().unwrap().as_secs(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_batchs_calls_wait_past_their_deadlines() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |_| Ok(paid_reply(VALID_REPLY)))
        .requests_per_minute(1);
    let results = Batch::new().run([0; 3].map(|_| ask(&client).deadline(Duration::from_secs(5))));

    assert!(results.all(async |(_, result)| result.is_ok()).await);
    assert_eq!(arrivals.seconds(), [0, 60, 120]);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_frees_its_slot() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |_| Ok(paid_reply(VALID_REPLY)))
        .requests_per_minute(6);

    // Each call is polled once and dropped. Only the first gets to send its request.
    for _ in 0..4 {
        ask(&client).run().now_or_never();
    }

    ask(&client).await.unwrap();
    assert_eq!(arrivals.seconds(), [0, 10]);
}

#[tokio::test(start_paused = true)]
async fn calls_that_missed_their_slots_while_not_polled_are_still_spaced() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |_| Ok(paid_reply(VALID_REPLY)))
        .requests_per_minute(6);
    let mut results = Batch::new().run([0; 5].map(|_| ask(&client)));

    assert_eq!(results.by_ref().take(2).count().await, 2);

    tokio::time::sleep(Duration::from_secs(90)).await;
    results.count().await;

    assert_eq!(arrivals.seconds(), [0, 10, 100, 110, 120]);
}

#[tokio::test(start_paused = true)]
async fn a_providers_retry_after_delays_the_calls_that_are_waiting() {
    let arrivals = Arrivals::default();
    let client = arrivals.client("a", |number| {
        let mut limited = Failure::new(ErrorKind::RateLimited, "slow down");
        limited.retry_after = Some(Duration::from_secs(25));
        if number == 2 {
            Err(limited)
        } else {
            Ok(paid_reply(VALID_REPLY))
        }
    });
    let client = client.requests_per_minute(6);

    join_all([0; 4].map(|_| ask(&client).retries(0).run())).await;
    assert_eq!(arrivals.seconds(), [0, 10, 35, 45]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_has_spent_its_cap_does_not_wait_for_the_rate_limiter() {
    let client = Scripted::new([Ok(paid_reply(INVALID_REPLY))])
        .client()
        .prices(prices())
        .requests_per_minute(1);

    let error = ask(&client).max_cost(1.0).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.report().elapsed),
        (ErrorKind::Budget, Duration::ZERO)
    );
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_in_a_chunk_delays_only_the_model_that_met_it() {
    let started = Instant::now();
    let times = Arc::new(Mutex::new(Vec::new()));
    let log = times.clone();

    // The first model answers only the short input, and records when it was asked.
    let first = Scripted::from_fn(move |request: &Request| {
        let input = request.sources().concat();
        if input == "Short." {
            log.lock().unwrap().push(started.elapsed());
            return Ok(Reply::text(r#"{"items": []}"#));
        }
        Err(Failure::new(ErrorKind::TooLarge, "past the context"))
    });

    // The second model rejects the whole input, and then has a rate limit on the first chunk.
    let mut limited = Failure::new(ErrorKind::RateLimited, "slow down");
    limited.retry_after = Some(Duration::from_secs(30));
    let too_large = Failure::new(ErrorKind::TooLarge, "past the context");
    let empty = std::iter::repeat_n(Ok(Reply::text(r#"{"items": []}"#)), 20);
    let second = Scripted::new(
        [Err(too_large), Err(limited)]
            .into_iter()
            .chain(empty)
            .collect::<Vec<_>>(),
    );
    let second = second.with_profile(Profile::new("other", "large"));

    let client = first
        .client()
        .fallback(second.client())
        .fallback_on([ErrorKind::TooLarge]);

    // The input fits in one chunk, and is split only after both models have rejected it.
    let long = client
        .extract::<Vec<u8>>("A sentence. ".repeat(50))
        .chunked(Chunks::chars(1000).concurrency(1));
    let later = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        client.extract::<Vec<u8>>("Short.")
    };
    let calls = stream::iter([long]).chain(stream::once(later)).enumerate();
    let results: Vec<_> = Batch::new().run_stream(calls).collect().await;

    assert!(results.iter().all(|(_, result)| result.is_ok()));
    assert_eq!(*times.lock().unwrap(), [Duration::from_secs(1)]);
}
