//! The next model takes over under one budget and one report, and the probe tells which models enforce a schema.

use structout_runtime::model::{Failure, Format, Profile, Reply, Request, ToolCall};
use structout_runtime::testing::Scripted;
use structout_runtime::{Client, ErrorKind, Mode};

use crate::support::desk::{
    BAD, GOOD, KEY, Runs, Ticket, ask, connect, find_order, finish, leak, tokens,
};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::Server;

fn failing(name: &str, kind: ErrorKind) -> Scripted {
    Scripted::from_fn(move |_| Err(Failure::new(kind, "scripted fault")))
        .with_profile(Profile::new(name, "m"))
}

#[tokio::test]
async fn only_an_unavailable_model_falls_through_by_default() {
    let wire = Wire::Chat;
    let cases = [
        (wire.error(503), 3, None),
        (wire.error(429), 3, None),
        (wire.error(429).header("retry-after", "3600"), 1, None),
        (wire.error(401), 1, Some(ErrorKind::Auth)),
        (wire.error(400), 1, Some(ErrorKind::BadRequest)),
        (wire.reply(&Turn::refusal()), 1, Some(ErrorKind::Refused)),
        (wire.reply(&Turn::text(BAD)), 3, Some(ErrorKind::Invalid)),
    ];
    for (response, requests, stops) in cases {
        let first = Server::always(response).await;
        let (second, next) = Wire::Anthropic.say([Turn::text(GOOD)]).await;
        let result = ask(&connect("openai-chat", &first).fallback(next))
            .run()
            .await;
        assert_eq!(result.as_ref().err().map(|error| error.kind()), stops);
        assert_eq!(
            (first.count(), second.count()),
            (requests, usize::from(stops.is_none())),
            "{stops:?}"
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
async fn the_caller_can_fall_through_on_invalid_replies_and_the_next_model_gets_its_own_reasks() {
    for streamed in [false, true] {
        let (first, client) = Wire::Chat.say([BAD; 3].map(Turn::text)).await;
        let (second, next) = Wire::Gemini.say([BAD, GOOD].map(Turn::text)).await;
        let client = client.fallback(next).fallback_on([ErrorKind::Invalid]);
        let outcome = finish(ask(&client), streamed).await.unwrap();
        assert_eq!(
            (outcome.value, first.count(), second.count()),
            (leak(), 3, 2)
        );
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
        let call = Turn::call("c1", "find_order", r#"{"id":7}"#).signed("c2lnLTE=");
        let (_first, client) = from.respond([from.reply(&call), from.error(503)]).await;
        let (second, _) = to.say([Turn::answer(GOOD)]).await;
        let next = Client::builder(format!("{}:other", to.provider()))
            .base_url(second.url())
            .api_key("second-key");
        let runs = Runs::default();
        let run = ask(&client.fallback(next.build().unwrap()))
            .retries(0)
            .tool(find_order(&runs));
        assert_eq!(
            (run.await.unwrap(), runs.get()),
            (leak(), 1),
            "{from:?} to {to:?}"
        );
        let request = second.requests().remove(0);
        assert_eq!(to.tool_results(&request.json())[0].1, "order 7 has shipped");
        let sent = format!("{request:?}");
        assert!(
            !sent.contains("c2lnLTE=") && !sent.contains(KEY) && sent.contains("second-key"),
            "{sent}"
        );
    }
}

#[tokio::test]
async fn the_probe_takes_one_request_and_tells_whether_the_schema_is_enforced() {
    for wire in WIRES {
        for (reply, enforced) in [
            (GOOD, true),
            ("Hello there.", false),
            (r#"{"other":1}"#, false),
        ] {
            let (server, client) = wire.say([Turn::text(reply)]).await;
            let probe = client.probe::<Ticket>().await.unwrap();
            assert_eq!(
                (probe.accepted, probe.enforced, probe.mode == Mode::Native),
                (true, enforced, enforced),
                "{reply}"
            );
            assert_eq!((server.count(), probe.usage.total()), (1, 15));
            let body = server.body(0);
            assert!(
                wire.schema(&body).is_object() && wire.token_cap(&body).is_number(),
                "{body}"
            );
            assert!(
                !wire.instructions(&body).contains("priority"),
                "an obedient model would pass for an enforced one"
            );
        }
    }
}

#[tokio::test]
async fn the_probe_reports_a_refused_schema_and_passes_other_failures_on() {
    let (server, client) = Wire::Chat
        .respond([Wire::Chat.error(400), Wire::Chat.error(401)])
        .await;
    let probe = client.probe::<Ticket>().await.unwrap();
    assert_eq!(
        (probe.accepted, probe.enforced, server.count()),
        (false, false, 1)
    );
    assert!(
        probe.mode != Mode::Native && probe.detail.contains("scripted fault"),
        "{probe:?}"
    );
    assert_eq!(
        client.probe::<Ticket>().await.unwrap_err().kind(),
        ErrorKind::Auth
    );
}

#[tokio::test]
async fn the_mode_that_the_probe_names_works_where_the_native_one_does_not() {
    let model =
        Scripted::from_fn(
            |request: &Request| match (&request.format, request.tools.first()) {
                (Format::Schema(_), _) => {
                    Err(Failure::new(ErrorKind::BadRequest, "no schemas here"))
                }
                (_, Some(tool)) => Ok(Reply::calls([ToolCall::new("c1", tool.name(), GOOD)])),
                _ => Ok(Reply::text(GOOD)),
            },
        );
    let client = model.client();
    let probe = client.probe::<Ticket>().await.unwrap();
    assert_eq!(ask(&client).mode(probe.mode).await.unwrap(), leak());
}
