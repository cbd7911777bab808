//! Tests when a failed request is retried, and how long the run waits before that.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use structout_runtime::ErrorKind;
use structout_runtime::model::Failure;
use structout_runtime::testing::Scripted;
use tokio::time::Instant;

use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::Response;
use crate::support::tickets::{INPUT, Ticket, VALID_REPLY, ask, good_ticket};

#[tokio::test]
async fn the_http_client_makes_no_retries_of_its_own() {
    for wire in WIRES {
        for response in [wire.error(429), wire.error(500), Response::dropped()] {
            let (server, client) = wire.serve_responses(vec![response; 4]).await;

            ask(&client).retries(0).await.unwrap_err();

            assert_eq!(server.count(), 1, "{wire:?}");
        }
    }
}

#[tokio::test]
async fn the_servers_retry_header_overrules_the_status() {
    for (status, should_retry, requests) in [(500, "false", 1), (400, "true", 3)] {
        let response = Wire::Chat
            .error(status)
            .header("x-should-retry", should_retry);
        let (server, client) = Wire::Chat.serve_responses(vec![response; 4]).await;

        ask(&client).await.unwrap_err();

        assert_eq!(server.count(), requests, "{status}");
    }
}

#[tokio::test]
async fn a_broken_connection_is_retried_and_spends_no_reask() {
    for wire in WIRES {
        let good = wire.reply(&Turn::text(VALID_REPLY));
        for fault in [
            Response::dropped(),
            good.clone().then_cut(),
            Response::new(200, "text/html", "<html>"),
        ] {
            let (server, client) = wire
                .serve_responses([fault.clone(), fault, good.clone()])
                .await;

            assert_eq!(
                ask(&client).reasks(0).await.unwrap(),
                good_ticket(),
                "{wire:?}"
            );
            assert_eq!((server.count(), server.body(0)), (3, server.body(2)));
        }
    }
}

#[tokio::test]
async fn a_retry_after_past_the_deadline_fails_at_once_and_is_reported() {
    let limited = || Wire::Chat.error(429);
    let info = json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "90s"});
    let gemini = json!({
        "error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "x", "details": [info]},
    });
    // Each case has a wire format, a response, and the delay that it asks for in milliseconds.
    // `None` stands for a date far in the future.
    let cases = [
        (
            Wire::Chat,
            limited().header("retry-after", "90"),
            Some(90_000),
        ),
        (
            Wire::Chat,
            limited().header("retry-after", "90.5"),
            Some(90_500),
        ),
        (
            Wire::Chat,
            limited()
                .header("retry-after", "1")
                .header("retry-after-ms", "95000"),
            Some(95_000),
        ),
        (
            Wire::Chat,
            limited().header("retry-after", "Fri, 31 Dec 2100 23:59:59 GMT"),
            None,
        ),
        (
            Wire::Anthropic,
            Wire::Anthropic.error(429).header("retry-after", "90"),
            Some(90_000),
        ),
        (Wire::Gemini, Response::json(429, &gemini), Some(90_000)),
    ];

    for (wire, response, millis) in cases {
        let (server, client) = wire.serve_responses([response]).await;

        let error = ask(&client).await.unwrap_err();

        assert_eq!(
            (error.kind(), server.count()),
            (ErrorKind::RateLimited, 1),
            "{millis:?}"
        );
        let delay = error.retry_after().unwrap();
        match millis {
            Some(millis) => assert_eq!(delay.as_millis(), millis),
            None => assert!(delay > Duration::from_secs(24 * 60 * 60), "{delay:?}"),
        }
    }
}

#[tokio::test]
async fn a_malformed_retry_after_is_still_a_rate_limit() {
    for malformed in ["soon", "-5", "NaN", "1e400"] {
        let response = Wire::Chat.error(429).header("retry-after", malformed);
        let (server, client) = Wire::Chat.serve_responses(vec![response; 3]).await;

        let error = ask(&client).await.unwrap_err();

        assert_eq!(error.kind(), ErrorKind::RateLimited, "{malformed}");
        assert!(server.count() <= 3);
    }
}

/// Returns the milliseconds between the requests of a run that meets `failure` each time. The
/// caller has to pause tokio's clock.
async fn backoff_delays(failure: Failure, retries: u8) -> Vec<u128> {
    let times = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&times);
    let model = Scripted::from_fn(move |_| {
        log.lock().unwrap().push(Instant::now());
        Err(failure.clone())
    });

    model
        .client()
        .extract::<Ticket>(INPUT)
        .retries(retries.into())
        .await
        .unwrap_err();

    let times = times.lock().unwrap();
    times
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).as_millis())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn backoff_doubles_to_a_cap_with_jitter() {
    let waited = backoff_delays(Failure::new(ErrorKind::Unavailable, "down"), 7).await;

    // Jitter takes up to a quarter off each delay, and the timer rounds up to a millisecond.
    let without_jitter = [500, 1000, 2000, 4000, 8000, 8000, 8000];
    assert_eq!(waited.len(), without_jitter.len());
    assert!(
        waited
            .iter()
            .zip(without_jitter)
            .all(|(wait, full)| (full * 3 / 4..=full + 1).contains(wait)),
        "{waited:?}"
    );
    assert_ne!(waited, without_jitter, "there is jitter");
}

#[tokio::test(start_paused = true)]
async fn backoff_honours_the_servers_delay() {
    let mut limited = Failure::new(ErrorKind::RateLimited, "slow down");
    limited.retry_after = Some(Duration::from_secs(20));

    let waited = backoff_delays(limited, 2).await;

    assert!(
        waited.len() == 2 && waited.iter().all(|wait| (20_000..=26_000).contains(wait)),
        "{waited:?}"
    );
}
