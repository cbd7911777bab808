//! Tests how a run handles each kind of failure: its error kind, and how many requests it takes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use structout_runtime::model::{Failure, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{
    CheckError, Client, ErrorKind, Extract, Violation, ViolationKind, llm_output,
};
use tokio::time::Instant;

use crate::support::desk::{BAD, GOOD, INPUT, KEY, Ticket, ask, connect, finish, good_ticket};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::{Response, Server};

#[tokio::test]
async fn each_status_has_its_kind_and_number_of_requests() {
    use ErrorKind::{Auth, BadRequest, Quota, RateLimited, Timeout, Unavailable};
    let permanent = [
        (400, BadRequest),
        (401, Auth),
        (402, Quota),
        (403, Auth),
        (404, BadRequest),
        (422, BadRequest),
    ];
    let transient = [
        (408, Timeout),
        (429, RateLimited),
        (500, Unavailable),
        (503, Unavailable),
        (529, Unavailable),
    ];

    // A transient error is retried twice by default, and a permanent one is not retried.
    let cases = permanent
        .map(|case| (case, 1))
        .into_iter()
        .chain(transient.map(|case| (case, 3)));
    for ((status, kind), requests) in cases {
        for wire in WIRES {
            let (server, client) = wire.serve_responses(vec![wire.error(status); 4]).await;

            let error = ask(&client).await.unwrap_err();

            assert_eq!(
                (error.kind(), error.status(), server.count()),
                (kind, Some(status), requests),
                "{wire:?}"
            );
            assert_eq!(error.report().attempts.len(), requests);
            assert!(error.to_string().contains("scripted fault"), "{error}");
        }
    }
}

#[tokio::test]
async fn an_error_body_of_any_form_keeps_its_status() {
    let bodies: [&[u8]; 5] = [
        b"",
        b"<html>Bad gateway</html>",
        b"[]",
        br#"{"error":"plain"}"#,
        b"\xff\xfe",
    ];
    for (status, kind, requests) in [
        (400, ErrorKind::BadRequest, 1),
        (429, ErrorKind::RateLimited, 3),
        (502, ErrorKind::Unavailable, 3),
    ] {
        for (wire, body) in WIRES
            .into_iter()
            .flat_map(|wire| bodies.map(|body| (wire, body)))
        {
            let (server, client) = wire
                .serve_responses(vec![Response::new(status, "text/html", body); 4])
                .await;

            let error = ask(&client).await.unwrap_err();

            assert_eq!(
                (error.kind(), error.status(), server.count()),
                (kind, Some(status), requests),
                "{wire:?} {body:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_429_is_classed_by_its_code_and_never_by_its_wording() {
    let spend_cap = json!({
        "type": "rate_limit_error",
        "message": "x",
        "details": {"error_code": "enforced_spend_limit_reached"},
    });
    let cases = [
        (
            Wire::Responses,
            json!({"error": {"type": "insufficient_quota", "code": null, "message": "x"}}),
            true,
        ),
        (
            Wire::Chat,
            json!({
                "error": {"type": "requests", "code": "credit_balance_exhausted", "message": "x"},
            }),
            true,
        ),
        (
            Wire::Chat,
            json!({"error": {"code": "project_spend_limit_exceeded", "message": "x"}}),
            true,
        ),
        (
            Wire::Anthropic,
            json!({"type": "error", "error": spend_cap}),
            true,
        ),
        (
            Wire::Chat,
            json!({
                "status": 429,
                "error": "INSUFFICIENT QUOTA",
                "message": "too many calls at once",
            }),
            false,
        ),
        (
            Wire::Chat,
            json!({"error": {"code": "rate_limit_exceeded", "message": "insufficient_quota"}}),
            false,
        ),
    ];

    for (wire, body, is_quota) in cases {
        let (server, client) = wire
            .serve_responses(vec![Response::json(429, &body); 4])
            .await;
        let expected = if is_quota {
            (ErrorKind::Quota, 1)
        } else {
            (ErrorKind::RateLimited, 3)
        };
        assert_eq!(
            (ask(&client).await.unwrap_err().kind(), server.count()),
            expected,
            "{body}"
        );
    }
}

#[tokio::test]
async fn nothing_retries_underneath_the_library() {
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
    for (status, retry, requests) in [(500, "false", 1), (400, "true", 3)] {
        let (server, client) = Wire::Chat
            .serve_responses(vec![
                Wire::Chat.error(status).header("x-should-retry", retry);
                4
            ])
            .await;
        ask(&client).await.unwrap_err();
        assert_eq!(server.count(), requests, "{status}");
    }
}

#[tokio::test]
async fn a_broken_connection_is_retried_and_spends_no_reask() {
    for wire in WIRES {
        let good = wire.reply(&Turn::text(GOOD));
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
async fn a_refused_connection_is_unavailable() {
    // The socket is bound and not listening, so the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());

    let client = Client::builder("compatible:m")
        .base_url(url)
        .build()
        .unwrap();

    let error = ask(&client).await.unwrap_err();

    assert_eq!(
        (error.kind(), error.report().attempts.len()),
        (ErrorKind::Unavailable, 3)
    );
}

#[tokio::test]
async fn a_silent_server_meets_the_request_timeout_or_the_deadline() {
    let short = Duration::from_millis(100);
    for response in [
        Response::silent(),
        Wire::Chat.reply(&Turn::text(GOOD)).then_stall(),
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

#[tokio::test]
async fn a_retry_after_past_the_deadline_fails_at_once_and_is_reported() {
    let limited = || Wire::Chat.error(429);
    let info = json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "90s"});
    let gemini = json!({
        "error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "x", "details": [info]},
    });
    // Each case has the delay in milliseconds, or `None` for a date far in the future.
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
            None => assert!(delay.as_secs() > 86_400, "{delay:?}"),
        }
    }
}

#[tokio::test]
async fn a_malformed_retry_after_is_still_a_rate_limit() {
    let limited = || Wire::Chat.error(429);
    for nonsense in ["soon", "-5", "NaN", "1e400"] {
        let (server, client) = Wire::Chat
            .serve_responses(vec![limited().header("retry-after", nonsense); 3])
            .await;
        assert_eq!(
            ask(&client).await.unwrap_err().kind(),
            ErrorKind::RateLimited,
            "{nonsense}"
        );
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

#[tokio::test]
async fn one_budget_covers_reasks_and_retries() {
    type Setting = fn(Extract<Ticket>) -> Extract<Ticket>;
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
        let mut script = vec![Wire::Chat.reply(&Turn::text(BAD)); 10];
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
        assert_eq!(
            run.max_input_bytes(4000).await.unwrap_err().kind(),
            ErrorKind::TooLarge
        );
    }
    assert_eq!(server.count(), 0);
}

#[tokio::test]
async fn a_reply_that_is_too_large_or_too_deep_is_not_retried() {
    let big = json!({"title": "x".repeat(5000), "priority": 1}).to_string();
    for (wire, streamed) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, false), (wire, true)])
    {
        let (server, client) = wire
            .serve_turns([Turn::text(&big), Turn::text(&"{\"title\":[".repeat(2000))])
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

#[tokio::test]
async fn an_invalid_error_keeps_the_last_value_and_prints_no_reply() {
    let reply = r#"{"title":"private words","priority":8}"#;
    let error = ask(&Scripted::texts([BAD, BAD, reply]).client())
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), error.violations()[0].path()),
        (ErrorKind::Invalid, "priority")
    );
    assert_eq!(
        error.rejected::<Ticket>(),
        Some(Ticket {
            title: "private words".to_owned(),
            priority: 8
        })
    );
    assert_eq!(error.report().attempts[2].raw.as_deref(), Some(reply));

    let printed = format!("{error} {error:?} {error:#?}");
    assert!(
        printed.contains("priority")
            && !printed.contains("private words")
            && !printed.contains(INPUT),
        "{printed}"
    );
}

#[llm_output(rule = needs_order)]
#[derive(Debug)]
struct Claim {
    #[llm(quoted)]
    order: Option<String>,
    #[llm(range(max = 5))]
    priority: u8,
}

/// Sends a claim with no order to a person for review.
fn needs_order(claim: &Claim) -> Result<(), Violation> {
    if claim.order.is_some() {
        Ok(())
    } else {
        Err(Violation::new("give an order id")
            .at("order")
            .needs_review())
    }
}

#[tokio::test]
async fn review_ends_the_run_once_nothing_else_is_wrong() {
    // The first reply misquotes the order, the second is out of range, and the third only needs
    // review.
    let replies = [
        r#"{"order":"A-10","priority":1}"#,
        r#"{"order":null,"priority":9}"#,
        r#"{"order":null,"priority":1}"#,
    ];
    let model = Scripted::texts(replies);

    let error = model
        .client()
        .extract::<Claim>("About A-102.")
        .reasks(5)
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::NeedsReview, 3)
    );
    assert_eq!(
        error.report().attempts[0].violations[0].kind(),
        ViolationKind::Quote
    );
    assert!(
        error
            .rejected::<Claim>()
            .is_some_and(|claim| claim.order.is_none() && claim.priority == 1)
    );
    let sent = serde_json::to_string(&model.requests()[2].messages).unwrap();
    assert!(
        !sent.contains("give an order id"),
        "the model is not pressed to invent: {sent}"
    );
}

#[tokio::test]
async fn a_callers_checks_are_fed_back_to_the_model() {
    let model = Scripted::texts([
        r#"{"title":"Drip","priority":2}"#,
        r#"{"title":"Leak","priority":1}"#,
        GOOD,
    ]);
    let run = ask(&model.client())
        .check(|ticket: &Ticket| {
            if ticket.title == "Leak" {
                Ok(())
            } else {
                Err(Violation::new("no such fault"))
            }
        })
        .check_async(|ticket: Ticket| async move {
            if ticket.priority > 1 {
                Ok(())
            } else {
                Err(CheckError::from(Violation::new("too low for a roof")))
            }
        });

    assert_eq!(run.await.unwrap(), good_ticket());
    let sent = serde_json::to_string(&model.requests()[2].messages).unwrap();
    assert!(
        sent.contains("no such fault") && sent.contains("too low for a roof"),
        "{sent}"
    );
}

#[tokio::test]
async fn a_check_that_cannot_run_ends_the_run() {
    let model = Scripted::new([Ok(Reply::text(GOOD)), Ok(Reply::text(GOOD))]);
    let down = |_: Ticket| async {
        Err::<(), _>(CheckError::from(std::io::Error::other(
            "the database is down",
        )))
    };

    let error = ask(&model.client()).check_async(down).await.unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::CheckFailed, 1)
    );
    assert_eq!(error.report().attempts.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_covers_a_check_that_hangs() {
    let hang = |_: Ticket| std::future::pending::<Result<(), CheckError>>();

    let error = Scripted::texts([GOOD])
        .client()
        .extract::<Ticket>(INPUT)
        .check_async(hang)
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Timeout);
}

#[tokio::test]
async fn no_part_of_an_echoed_key_is_printed() {
    // The padding moves the key across the point at which a provider's message is cut.
    for padding in 560..640 {
        let body = json!({"error": {"message": format!("{}{KEY}", "x".repeat(padding))}});
        let (_server, client) = Wire::Chat
            .serve_responses([Response::json(401, &body)])
            .await;

        assert!(!ask(&client).await.unwrap_err().to_string().contains("sk-t"));
    }
}

#[test]
fn a_missing_file_is_a_config_error_and_an_unreadable_one_a_storage_error() {
    use structout_runtime::testing::Replay;
    use structout_runtime::{ErrorKind, Media, Prices};

    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing");

    // A folder cannot be read as a file, by any user.
    for (path, kind) in [
        (missing.as_path(), ErrorKind::Config),
        (folder.path(), ErrorKind::Storage),
    ] {
        assert_eq!(Media::from_path(path).err().unwrap().kind, kind);
        assert_eq!(Prices::load(path).err().unwrap().kind, kind);
        assert_eq!(Replay::open(path).err().unwrap().kind, kind);
    }
}
