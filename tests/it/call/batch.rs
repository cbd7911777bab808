//! Tests that a `Batch` bounds its work, shares one rate limit, and loses no result.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use structout_runtime::model::{BoxFuture, Failure, Model, Profile, Reply, Request, Sink};
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, Client, ErrorKind, Extract};
use tokio::time::{Instant, sleep};

use crate::support::tickets::Ticket;

/// What the [`Echo`] model has seen of its requests.
#[derive(Default)]
struct Traffic {
    /// When each request started.
    starts: Mutex<Vec<Instant>>,
    active: AtomicUsize,
    /// The most requests that have been active at once.
    peak: AtomicUsize,
}

/// A model that takes as many milliseconds as the input says, and answers with the input as the
/// title. The input `limited` gets a 429 if it is the first request, and `refused` always fails.
struct Echo {
    profile: Profile,
    traffic: Arc<Traffic>,
}

impl Model for Echo {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        _: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let input = request.sources()[0].to_string();
            let traffic = &self.traffic;
            traffic.starts.lock().unwrap().push(Instant::now());
            let is_first = traffic.starts.lock().unwrap().len() == 1;

            let active = traffic.active.fetch_add(1, SeqCst) + 1;
            traffic.peak.fetch_max(active, SeqCst);
            sleep(Duration::from_millis(input.parse().unwrap_or(1))).await;
            traffic.active.fetch_sub(1, SeqCst);

            match input.as_str() {
                "refused" => Err(Failure::new(ErrorKind::BadRequest, "no")),
                "limited" if is_first => {
                    let mut failure = Failure::new(ErrorKind::RateLimited, "slow down");
                    failure.retry_after = Some(Duration::from_secs(30));
                    Err(failure)
                }
                _ => Ok(Reply::text(
                    json!({"title": input, "priority": 1}).to_string(),
                )),
            }
        })
    }
}

/// Returns a call to an [`Echo`] model for each input, and the model's traffic.
fn echo_calls(inputs: &[&str]) -> (Vec<Extract<Ticket>>, Arc<Traffic>) {
    let traffic = Arc::new(Traffic::default());
    let client = Client::from_model(Echo {
        profile: Profile::new("echo", "m"),
        traffic: Arc::clone(&traffic),
    });
    (
        inputs
            .iter()
            .map(|input| client.extract::<Ticket>(*input))
            .collect(),
        traffic,
    )
}

#[tokio::test(start_paused = true)]
async fn results_come_in_input_order_or_as_they_finish() {
    let inputs = ["300", "refused", "200", "100"];
    for (ordered, expected) in [(true, [0, 1, 2, 3]), (false, [1, 3, 2, 0])] {
        let results: Vec<_> = Batch::new()
            .ordered(ordered)
            .run(echo_calls(&inputs).0)
            .collect()
            .await;

        assert_eq!(
            results.iter().map(|(index, _)| *index).collect::<Vec<_>>(),
            expected
        );

        for (index, result) in results {
            let title = result
                .map(|outcome| outcome.value.title)
                .map_err(|error| error.kind());

            assert_eq!(
                title,
                if index == 1 {
                    Err(ErrorKind::BadRequest)
                } else {
                    Ok(inputs[index].to_owned())
                }
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_batch_gives_no_results() {
    assert_eq!(Batch::new().run(echo_calls(&[]).0).count().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_key_comes_back_with_its_result() {
    let keyed = ["slow", "quick"]
        .into_iter()
        .zip(echo_calls(&["200", "100"]).0);
    let results = Batch::new().ordered(false).run_keyed(keyed);

    let titles: Vec<_> = results
        .map(|(key, result)| format!("{key} {}", result.unwrap().value.title))
        .collect()
        .await;

    assert_eq!(titles, ["quick 100", "slow 200"]);
}

#[tokio::test(start_paused = true)]
async fn the_concurrency_limit_is_reached_and_never_exceeded() {
    for ordered in [true, false] {
        let (calls, traffic) = echo_calls(&["10"; 40]);

        let results = Batch::new().concurrency(3).ordered(ordered).run(calls);

        assert_eq!(results.count().await, 40);
        assert_eq!(traffic.peak.load(SeqCst), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_concurrency_of_zero_does_not_hang() {
    let (calls, _) = echo_calls(&["10"]);

    assert_eq!(Batch::new().concurrency(0).run(calls).count().await, 1);
}

#[tokio::test(start_paused = true)]
async fn inputs_are_taken_lazily_even_behind_a_slow_call() {
    // The first call takes a minute, and every other one a millisecond.
    let (calls, _) = echo_calls(&["60000", "1"]);
    let taken = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&taken);
    let inputs = (0..100_000).map(move |index: usize| {
        counter.fetch_add(1, SeqCst);
        calls[index.min(1)].clone()
    });
    let mut results = Batch::new().concurrency(4).run(inputs);

    assert_eq!(results.next().await.unwrap().0, 0);
    assert!(taken.load(SeqCst) <= 1000, "{taken:?} inputs are in memory");
}

#[tokio::test(start_paused = true)]
async fn the_rate_limit_is_shared() {
    let (calls, traffic) = echo_calls(&["1"; 25]);
    assert_eq!(Batch::new().per_minute(10).run(calls).count().await, 25);

    let starts = traffic.starts.lock().unwrap();
    // No eleven requests start within one minute, and the batch is no slower than it has to be.
    assert!(
        starts
            .windows(11)
            .all(|span| span[10] - span[0] >= Duration::from_millis(59_900))
    );
    assert!(starts[24] - starts[0] <= Duration::from_secs(150));
}

#[tokio::test(start_paused = true)]
async fn one_429_delays_every_call() {
    let (calls, traffic) = echo_calls(&["limited", "10", "10", "10", "10"]);
    let results: Vec<_> = Batch::new()
        .concurrency(2)
        .ordered(false)
        .run(calls)
        .collect()
        .await;

    assert!(results.iter().all(|(_, result)| result.is_ok()));

    let starts = traffic.starts.lock().unwrap();
    // The limited call is sent twice. Only the first two requests start before its 429 arrives.
    assert_eq!(starts.len(), 6);
    assert!(
        starts[2..]
            .iter()
            .all(|start| *start - starts[0] >= Duration::from_secs(30)),
        "{starts:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_long_retry_after_delays_other_calls_in_full_only_if_its_own_call_waits() {
    // With one request, the limited call fails, and the other call waits only a minute. With two,
    // the limited call waits all 400 seconds, and so does the other.
    for (max_requests, seconds) in [(1, 60), (2, 400)] {
        let mut limited = Failure::new(ErrorKind::RateLimited, "slow down");
        limited.retry_after = Some(Duration::from_secs(400));
        let client =
            Scripted::new([Err(limited), Ok(Reply::text("1")), Ok(Reply::text("1"))]).client();
        let calls = [0, 1].map(|_| client.extract::<u8>("one").max_requests(max_requests));

        let started = Instant::now();
        let mut results = Batch::new().concurrency(2).ordered(false).run(calls);

        // The loop ends at the result of the second call.
        while results.next().await.unwrap().0 != 1 {}

        assert_eq!(started.elapsed().as_secs(), seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_a_batch_starts_nothing_more() {
    let (calls, traffic) = echo_calls(&["10"; 50]);
    let mut results = Batch::new().concurrency(2).run(calls);

    results.next().await.unwrap().1.unwrap();
    drop(results);
    let started = traffic.starts.lock().unwrap().len();
    sleep(Duration::from_secs(60)).await;

    assert!(started < 10 && traffic.starts.lock().unwrap().len() == started);
}
