//! Tests that a fallback client's own budgets and hooks are not dropped, and that a rate limit
//! delays only the model that met it.

use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use structout_runtime::model::{Failure, Profile, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, Chunks, Client, Defaults, ErrorKind, Price};
use tokio::time::Instant;

use super::{paid, prices};
use crate::support::desk::{GOOD, ask};
use crate::support::script::script;

/// Returns the model `other:large`, which always gives a valid answer.
fn fallback_model() -> Scripted {
    Scripted::from_fn(|_| Ok(paid(GOOD))).with_profile(Profile::new("other", "large"))
}

/// Returns a client whose every request fails, with no retries.
fn unavailable() -> Client {
    let client = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "down"))).client();
    client.defaults(Defaults::new().retries(0))
}

#[tokio::test]
async fn a_fallbacks_own_budget_is_refused_unless_the_first_client_has_it_too() {
    let prices = prices().price("other:large", Price::per_million(1.0, 1.0));
    let budgets = [
        (Defaults::new().max_cost(0.5), "max_cost"),
        (Defaults::new().max_total_tokens(100), "max_total_tokens"),
        (Defaults::new().max_requests(5), "max_requests"),
    ];

    for (budget, name) in budgets {
        let model = fallback_model();
        let capped = model
            .client()
            .prices(prices.clone())
            .defaults(budget.clone());

        for client in [
            unavailable().fallback(capped.clone()),
            unavailable().fallback(unavailable().fallback(capped.clone())),
        ] {
            let error = ask(&client).await.unwrap_err();
            assert!(
                error.kind() == ErrorKind::Config && error.to_string().contains(name),
                "{error}"
            );
        }

        assert_eq!(model.requests().len(), 0);

        ask(&unavailable()
            .fallback(capped)
            .prices(prices.clone())
            .defaults(budget.retries(0)))
        .await
        .unwrap();
    }
}

#[tokio::test]
async fn a_fallbacks_own_hooks_are_called_only_for_its_model() {
    let (attempt_sender, attempts) = channel();
    let (record_sender, records) = channel();
    let watched = fallback_model()
        .client()
        .on_attempt(move |attempt| attempt_sender.send(attempt.model.clone()).unwrap());
    let watched = watched.on_audit(move |record| record_sender.send(record.model.clone()).unwrap());

    ask(&script([paid(GOOD)]).client().fallback(watched.clone()))
        .await
        .unwrap();
    ask(&unavailable().fallback(watched.clone())).await.unwrap();
    // A hook that both clients have is called once.
    ask(&watched.clone().fallback(watched)).await.unwrap();

    assert_eq!(attempts.try_iter().collect::<Vec<_>>(), ["other:large"; 2]);
    assert_eq!(records.try_iter().collect::<Vec<_>>(), ["other:large"; 2]);
}

#[tokio::test]
async fn a_fallbacks_audit_hook_is_called_for_a_run_that_went_on_to_another_model() {
    let (sender, records) = channel();
    let second = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "down")));
    let second = second
        .with_profile(Profile::new("second", "model"))
        .client();
    let watched = second.on_audit(move |record| sender.send(record.model.clone()).unwrap());

    ask(&unavailable()
        .fallback(watched)
        .fallback(fallback_model().client()))
    .await
    .unwrap();

    assert_eq!(records.try_iter().collect::<Vec<_>>(), ["other:large"]);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_in_a_chunk_delays_only_the_model_that_met_it() {
    let started = Instant::now();
    let times = Arc::new(Mutex::new(Vec::new()));
    let log = times.clone();
    let first = Scripted::from_fn(move |request: &Request| {
        let input = request.sources().concat();
        if input == "Short." {
            log.lock().unwrap().push(started.elapsed());
            return Ok(Reply::text(r#"{"items": []}"#));
        }
        Err(Failure::new(ErrorKind::TooLarge, "past the context"))
    });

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
    let calls = futures_util::stream::iter([long])
        .chain(futures_util::stream::once(later))
        .enumerate();
    let results: Vec<_> = Batch::new().run_stream(calls).collect().await;

    assert!(results.iter().all(|(_, result)| result.is_ok()));
    assert_eq!(*times.lock().unwrap(), [Duration::from_secs(1)]);
}
