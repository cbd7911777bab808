//! Tests the error that each HTTP failure becomes, and how many requests the run makes for it.

use serde_json::json;
use structout_runtime::{Client, ErrorKind};

use crate::support::formats::{WIRES, Wire};
use crate::support::server::Response;
use crate::support::tickets::{KEY, ask};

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
    // Each case has a status, its error kind, and the number of requests that the run makes.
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
async fn a_429_is_classified_by_its_code_and_never_by_its_wording() {
    let spend_cap = json!({
        "type": "rate_limit_error",
        "message": "x",
        "details": {"error_code": "enforced_spend_limit_reached"},
    });
    // Each case has a wire format, an error body, and whether that means an exhausted quota.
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

        let error = ask(&client).await.unwrap_err();

        let expected = if is_quota {
            (ErrorKind::Quota, 1)
        } else {
            (ErrorKind::RateLimited, 3)
        };
        assert_eq!((error.kind(), server.count()), expected, "{body}");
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
async fn no_part_of_an_echoed_key_is_printed() {
    // An error's message is cut at 700 characters, of which the library's own summary takes 60. The
    // padding moves the key across that point.
    let mut printed = Vec::new();
    for padding in 560..=640 {
        let body = json!({"error": {"message": format!("{}{KEY}", "x".repeat(padding))}});
        let (_server, client) = Wire::Chat
            .serve_responses([Response::json(401, &body)])
            .await;

        printed.push(ask(&client).await.unwrap_err().to_string());
    }

    for message in &printed {
        assert!(!message.contains(&KEY[..4]), "{message}");
    }
    assert!(
        printed[0].contains("[key]"),
        "the first key is before the cut"
    );
    assert!(
        !printed.last().unwrap().contains("[key]"),
        "the last key is after the cut"
    );
}
