//! Tests the fallback chain: when the next model takes over, what it is sent, and that one budget
//! and one report cover every model.

use std::time::Duration;

use structout_runtime::model::{Failure, Message, Profile, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Client, ErrorKind, Mode};

use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::script::{script, tool_calls};
use crate::support::server::{Response, Server};
use crate::support::tickets::{
    Counter, INVALID_REPLY, KEY, VALID_REPLY, ask, connect, find_order, finish, good_ticket, tokens,
};

/// The signature of a turn's reasoning. A request that has it has the reasoning too.
const SIGNATURE: &str = "c2lnLTE=";

/// Returns a model of the provider `name` that fails every request with `kind`.
fn failing(name: &str, kind: ErrorKind) -> Scripted {
    Scripted::from_fn(move |_| Err(Failure::new(kind, "scripted fault")))
        .with_profile(Profile::new(name, "m"))
}

#[tokio::test]
async fn by_default_the_next_model_takes_over_only_after_a_transient_error() {
    let wire = Wire::Chat;
    // Each case has the first model's response, the requests that it gets, and the error if the run
    // ends there.
    let cases = [
        (wire.error(503), 3, None),
        (wire.error(429), 3, None),
        (wire.error(429).header("retry-after", "3600"), 1, None),
        (wire.error(401), 1, Some(ErrorKind::Auth)),
        (wire.error(400), 1, Some(ErrorKind::BadRequest)),
        (wire.reply(&Turn::refusal()), 1, Some(ErrorKind::Refused)),
        (
            wire.reply(&Turn::text(INVALID_REPLY)),
            3,
            Some(ErrorKind::Invalid),
        ),
    ];
    for (response, requests, expected_error) in cases {
        let first = Server::always(response).await;
        let (second, next) = Wire::Anthropic.serve_turns([Turn::text(VALID_REPLY)]).await;

        let result = ask(&connect("openai-chat", &first).fallback(next))
            .run()
            .await;

        assert_eq!(
            result.as_ref().err().map(|error| error.kind()),
            expected_error
        );
        assert_eq!(
            (first.count(), second.count()),
            (requests, usize::from(expected_error.is_none())),
            "{expected_error:?}"
        );
        if let Ok(outcome) = result {
            let models: Vec<_> = outcome
                .report
                .attempts
                .iter()
                .map(|attempt| attempt.model.as_str())
                .collect();
            assert_eq!(
                models,
                [vec!["openai-chat:m"; requests], vec!["anthropic:m"]].concat()
            );
            assert_eq!(outcome.report.model, "anthropic:m");
        }
    }
}

#[tokio::test]
async fn with_a_fallback_on_invalid_answers_the_next_model_gets_its_own_reasks() {
    for streamed in [false, true] {
        let (first, client) = Wire::Chat
            .serve_turns([INVALID_REPLY; 3].map(Turn::text))
            .await;
        let (second, next) = Wire::Gemini
            .serve_turns([INVALID_REPLY, VALID_REPLY].map(Turn::text))
            .await;
        let client = client.fallback(next).fallback_on([ErrorKind::Invalid]);

        let outcome = finish(ask(&client), streamed).await.unwrap();

        assert_eq!(
            (outcome.value, first.count(), second.count()),
            (good_ticket(), 3, 2)
        );
        // Each of the five replies has 10 input tokens and 5 output tokens.
        assert_eq!(tokens(&outcome.report), (50, 25));
    }
}

#[tokio::test]
async fn one_budget_and_one_report_cover_every_model() {
    let models = [
        ("a", ErrorKind::Unavailable),
        ("b", ErrorKind::Timeout),
        ("c", ErrorKind::RateLimited),
    ];
    let [a, b, c] = models.map(|(name, kind)| failing(name, kind));
    let client = a.client().fallback(b.client()).fallback(c.client());

    let error = ask(&client).max_requests(4).await.unwrap_err();
    assert_eq!(
        (
            error.kind(),
            [&a, &b, &c].map(|model| model.requests().len())
        ),
        (ErrorKind::Budget, [3, 1, 0])
    );

    let error = ask(&client).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.report().attempts.len()),
        (ErrorKind::RateLimited, 9)
    );
}

#[tokio::test]
async fn the_next_model_gets_the_tool_results_but_not_the_reasoning_or_the_key() {
    for (from, to) in WIRES
        .into_iter()
        .flat_map(|from| WIRES.map(|to| (from, to)))
    {
        let call = Turn::call("c1", "find_order", r#"{"id":7}"#).signed(SIGNATURE);
        let (_first, client) = from
            .serve_responses([from.reply(&call), from.error(503)])
            .await;
        let (second, _) = to.serve_turns([Turn::answer(VALID_REPLY)]).await;
        let next = Client::builder(format!("{}:other", to.provider()))
            .base_url(second.url())
            .api_key("second-key");
        let runs = Counter::default();
        let run = ask(&client.fallback(next.build().unwrap()))
            .retries(0)
            .tool(find_order(&runs));

        assert_eq!(
            (run.await.unwrap(), runs.get()),
            (good_ticket(), 1),
            "{from:?} to {to:?}"
        );

        let request = second.requests().remove(0);
        assert_eq!(to.tool_results(&request.json())[0].1, "order 7 has shipped");
        let sent = format!("{request:?}");
        assert!(
            !sent.contains(SIGNATURE) && !sent.contains(KEY) && sent.contains("second-key"),
            "{sent}"
        );
    }
}

#[tokio::test]
async fn the_next_model_gets_no_rejected_turn() {
    for rejected in [
        Reply::text(INVALID_REPLY),
        tool_calls(&[("1", "Ticket", INVALID_REPLY)]),
    ] {
        let first = script(vec![rejected; 3]);
        let next = Scripted::texts([VALID_REPLY]);
        let client = first
            .client()
            .fallback(next.client())
            .fallback_on([ErrorKind::Invalid]);

        assert_eq!(ask(&client).mode(Mode::Tool).await.unwrap(), good_ticket());
        assert!(matches!(
            next.requests()[0].messages[..],
            [Message::User(_)]
        ));
    }
}

#[tokio::test]
async fn a_calls_headers_and_extra_fields_are_not_sent_to_another_provider() {
    let (_down, first) = Wire::Responses
        .serve_responses([Wire::Responses.error(500)])
        .await;
    let (server, next) = Wire::Chat.serve_turns([Turn::answer(VALID_REPLY)]).await;
    let call = ask(&first.fallback(next))
        .retries(0)
        .header("authorization", "Bearer own")
        .extra_body("seed", 1);

    call.await.unwrap();

    assert_eq!(
        server.requests()[0].header("authorization"),
        Some(format!("Bearer {KEY}").as_str())
    );
    assert!(server.body(0).get("seed").is_none());
}

#[tokio::test]
async fn clones_with_different_fallbacks_share_no_connection() {
    let base = Scripted::texts([VALID_REPLY]).client();
    for _tenant in 0..2 {
        let (server, own) = Wire::Chat.serve_turns([Turn::answer(VALID_REPLY)]).await;

        ask(&base.clone().fallback(own))
            .model("openai-chat:other")
            .await
            .unwrap();

        assert_eq!(server.body(0)["model"], "other");
    }
}

#[tokio::test]
async fn a_hung_model_leaves_the_next_one_time() {
    let hung = Server::always(Response::silent()).await;
    let client = connect("openai", &hung).fallback(Scripted::texts([VALID_REPLY]).client());
    // A second timeout would leave less time than one request may take, so the first model is not
    // retried.
    let call = ask(&client)
        .request_timeout(Duration::from_secs(1))
        .deadline(Duration::from_millis(2900));

    assert_eq!((call.await.unwrap(), hung.count()), (good_ticket(), 1));
}
