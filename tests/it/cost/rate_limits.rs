//! Tests of a client's limits on requests and tokens per minute. The clock is paused throughout.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt};
use structout_runtime::model::{Failure, Profile, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, Client, ErrorKind};
use tokio::time::Instant;

use super::{paid, prices};
use crate::support::desk::{BAD, GOOD, Ticket, ask};

/// The second at which each request came.
#[derive(Clone, Default)]
struct Arrivals(Arc<Mutex<Vec<u64>>>);

impl Arrivals {
    /// Returns a client whose requests are recorded here. `reply` gets each one's number, from 1.
    fn client(&self, provider: &str, reply: fn(usize) -> Result<Reply, Failure>) -> Client {
        let (seconds, started) = (self.0.clone(), Instant::now());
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
        .client("a", |number| Ok(paid(if number == 1 { BAD } else { GOOD })))
        .requests_per_minute(6);
    let batch = Batch::new().run([ask(&client), ask(&client)]).count();
    let (own, _) = tokio::join!(ask(&client.clone()).run(), batch);

    assert_eq!(own.unwrap().report.attempts.len(), 2);
    assert_eq!(arrivals.seconds(), [0, 10, 20, 30]);
}

#[tokio::test(start_paused = true)]
async fn tokens_are_spaced_by_what_the_provider_counts() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |_| Ok(paid(GOOD)))
        .tokens_per_minute(1500)
        .requests_per_minute(600);

    for _ in 0..4 {
        ask(&client).await.unwrap();
    }

    assert_eq!(arrivals.seconds(), [0, 30, 60, 90]);
}

#[tokio::test(start_paused = true)]
async fn requests_that_start_together_are_spaced_by_their_size() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |_| Ok(Reply::text(GOOD)))
        .tokens_per_minute(60_000);

    join_all([0; 3].map(|_| client.extract::<Ticket>("leak".repeat(20_000)).run())).await;
    assert_eq!(arrivals.seconds(), [0, 20, 40]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_would_wait_past_its_deadline_goes_to_the_fallback_which_has_its_own_limit() {
    let first = Arrivals::default();
    let second = Arrivals::default();
    let fallback = second
        .client("b", |_| Ok(paid(GOOD)))
        .requests_per_minute(20);
    let client = first
        .client("a", |_| Ok(paid(GOOD)))
        .requests_per_minute(1)
        .fallback(fallback);

    let results =
        join_all([0; 4].map(|_| ask(&client).deadline(Duration::from_secs(5)).run())).await;
    assert_eq!((first.seconds(), second.seconds()), (vec![0], vec![0, 3]));

    let error = results[3].as_ref().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::RateLimited);
    assert_eq!(error.retry_after().unwrap().as_secs(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_batchs_calls_wait_past_their_deadlines() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |_| Ok(paid(GOOD)))
        .requests_per_minute(1);
    let results = Batch::new().run([0; 3].map(|_| ask(&client).deadline(Duration::from_secs(5))));

    assert!(results.all(async |(_, result)| result.is_ok()).await);
    assert_eq!(arrivals.seconds(), [0, 60, 120]);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_gives_its_turn_back() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |_| Ok(paid(GOOD)))
        .requests_per_minute(6);

    for _ in 0..4 {
        ask(&client).run().now_or_never();
    }

    ask(&client).await.unwrap();
    assert_eq!(arrivals.seconds(), [0, 10]);
}

#[tokio::test(start_paused = true)]
async fn calls_that_were_not_polled_at_their_turns_do_not_go_together() {
    let arrivals = Arrivals::default();
    let client = arrivals
        .client("a", |_| Ok(paid(GOOD)))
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
            Ok(paid(GOOD))
        }
    });
    let client = client.requests_per_minute(6);

    join_all([0; 4].map(|_| ask(&client).retries(0).run())).await;
    assert_eq!(arrivals.seconds(), [0, 10, 35, 45]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_has_spent_its_cap_does_not_wait_for_a_turn() {
    let client = Scripted::new([Ok(paid(BAD))])
        .client()
        .prices(prices())
        .requests_per_minute(1);

    let error = ask(&client).max_cost(1.0).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.report().elapsed),
        (ErrorKind::Budget, Duration::ZERO)
    );
}
