//! Tests a run's limits on time, requests, tokens and size.

use std::time::Duration;

use serde_json::json;
use structout_runtime::testing::Scripted;
use structout_runtime::{CheckError, ErrorKind, Extract};

use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::{Response, Server};
use crate::support::tickets::{INPUT, INVALID_REPLY, Ticket, VALID_REPLY, ask, connect, finish};

#[tokio::test]
async fn a_silent_server_times_out_at_the_request_timeout_or_the_deadline() {
    let short = Duration::from_millis(100);
    for response in [
        Response::silent(),
        Wire::Chat.reply(&Turn::text(VALID_REPLY)).then_stall(),
    ] {
        let server = Server::always(response).await;
        let client = connect("openai-chat", &server);

        let error = ask(&client).request_timeout(short).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.report().attempts.len()),
            (ErrorKind::Timeout, 3)
        );

        let error = ask(&client).deadline(short).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout);
        assert!(error.report().attempts.len() <= 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_covers_a_check_that_hangs() {
    let hang = |_: Ticket| std::future::pending::<Result<(), CheckError>>();

    let error = Scripted::texts([VALID_REPLY])
        .client()
        .extract::<Ticket>(INPUT)
        .check_async(hang)
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Timeout);
}

#[tokio::test]
async fn one_budget_covers_reasks_and_retries() {
    type Setting = fn(Extract<Ticket>) -> Extract<Ticket>;
    // Each case has a limit, the error that ends the run, and the number of requests. The first
    // request fails with a 500, and each later one gets an invalid answer that costs 15 tokens.
    let cases: [(Setting, ErrorKind, usize); 4] = [
        (|run| run.reasks(0), ErrorKind::Invalid, 2),
        (|run| run.reasks(4), ErrorKind::Invalid, 6),
        (|run| run.reasks(9).max_requests(3), ErrorKind::Budget, 3),
        (
            |run| run.reasks(9).max_total_tokens(40),
            ErrorKind::Budget,
            4,
        ),
    ];
    for (setting, kind, requests) in cases {
        let mut script = vec![Wire::Chat.reply(&Turn::text(INVALID_REPLY)); 10];
        script[0] = Wire::Chat.error(500);
        let (server, client) = Wire::Chat.serve_responses(script).await;

        let error = setting(ask(&client)).await.unwrap_err();

        assert_eq!(
            (error.kind(), server.count(), error.report().attempts.len()),
            (kind, requests, requests)
        );
    }
}

#[tokio::test]
async fn input_that_is_too_large_is_never_sent() {
    let long = "x".repeat(5000);
    let (server, client) = Wire::Chat.serve_turns([]).await;

    for run in [
        client.extract::<Ticket>(long.clone()),
        ask(&client).context("manual", long.clone()),
    ] {
        let error = run.max_input_bytes(4000).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooLarge);
    }
    assert_eq!(server.count(), 0);
}

#[tokio::test]
async fn a_reply_that_is_too_large_or_too_deep_is_not_retried() {
    let too_large = json!({"title": "x".repeat(5000), "priority": 1}).to_string();
    let too_deep = r#"{"title":["#.repeat(2000);
    for (wire, streamed) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, false), (wire, true)])
    {
        let (server, client) = wire
            .serve_turns([Turn::text(&too_large), Turn::text(&too_deep)])
            .await;

        let error = finish(ask(&client).max_reply_bytes(4000), streamed)
            .await
            .unwrap_err();
        assert_eq!(
            (error.kind(), server.count()),
            (ErrorKind::TooLarge, 1),
            "{wire:?} {streamed}"
        );

        let error = finish(ask(&client), streamed).await.unwrap_err();
        assert_eq!(
            (error.kind(), server.count()),
            (ErrorKind::TooLarge, 2),
            "{wire:?} {streamed}"
        );
    }
}
