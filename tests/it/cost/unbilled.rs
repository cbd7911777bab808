//! Tests of costs that no reply states: requests that timed out or are in flight, a stale price
//! list, and calls that cannot be batched.

use std::time::Duration;

use serde_json::json;
use structout_runtime::model::Failure;
use structout_runtime::testing::{Recorder, Scripted};
use structout_runtime::{Caller, Client, ErrorKind, Price, Prices};

use super::prices;
use crate::support::desk::{Counter, GOOD, ask, connect, connect_to, find_order, finish};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::refunds::Payments;
use crate::support::server::{Response, Server};

#[tokio::test]
async fn a_request_that_timed_out_counts_toward_the_cap() {
    let model = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Timeout, "no reply")));
    let call = ask(&model.client().prices(prices()))
        .max_tokens(250)
        .max_cost(1.0);

    let error = call.retries(9).backoff(Duration::ZERO).await.unwrap_err();
    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Budget, 2)
    );
}

#[tokio::test]
async fn an_estimate_has_no_batch_price_for_a_call_that_a_batch_refuses() {
    let server = Server::start([]).await;
    let prices = Prices::new().price("openai:m", Price::per_million(1.0, 1.0));
    let client = connect("openai", &server).prices(prices.clone());
    let wrapped =
        Client::from_model(Recorder::new(client.model(), "never-written.json")).prices(prices);
    let refused = [
        ask(&client)
            .caller(Caller::new("u7"))
            .tool(Payments::default().tool()),
        ask(&client).tool(find_order(&Counter::default()).needs_approval(|_| true)),
        ask(&client).header("x-team", "north"),
        ask(&client.clone().fallback(connect("groq", &server))),
        ask(&wrapped),
    ];

    for (index, call) in refused.into_iter().enumerate() {
        let estimate = call.estimate().await.unwrap();
        assert_eq!(
            (estimate.cost.is_some(), estimate.batch_cost),
            (true, None),
            "call {index}"
        );
    }

    assert!(
        ask(&client)
            .tool(find_order(&Counter::default()))
            .estimate()
            .await
            .unwrap()
            .batch_cost
            .is_some()
    );
}

#[test]
fn the_outdated_price_list_that_is_no_longer_updated_is_refused() {
    let load = |rates| {
        let models = json!([{"match": {"equals": "m"}, "prices": rates}]);
        let extractors = json!([{"root": "usage", "mappings": []}]);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            json!([{"id": "anthropic", "extractors": extractors, "models": models}]).to_string(),
        )
        .unwrap();
        Prices::load(&file)
    };
    let mut rates = json!({"input_mtok": 1, "output_mtok": 5, "cache_write_mtok": 1.25});
    let error = load(rates.clone()).unwrap_err();

    assert!(error.to_string().contains("prices/new_data/"), "{error}");

    rates["cache_write_1h_mtok"] = json!(2);
    assert!(load(rates).is_ok());
}

#[tokio::test]
async fn a_stream_that_stalls_or_is_cut_counts_toward_the_cap() {
    for wire in WIRES {
        let begun = || Response::events(wire.unfinished_events(r#"{"title": "A long"#));
        for response in [begun().then_stall(), begun().then_cut()] {
            let server = Server::always(response).await;
            let prices = Prices::new().price(
                wire.non_reasoning_model(),
                Price::per_million(0.0, 10_000.0),
            );
            let client = connect_to(wire.non_reasoning_model(), &server).prices(prices);
            let call = ask(&client)
                .max_tokens(100)
                .max_cost(0.5)
                .stall_timeout(Duration::from_millis(300));

            let error = finish(call, true).await.unwrap_err();
            assert_eq!(
                (error.kind(), server.count()),
                (ErrorKind::Budget, 1),
                "{wire:?}"
            );
        }
    }
}

#[tokio::test]
async fn only_as_many_votes_run_at_once_as_the_cap_has_room_for() {
    let reply = Wire::Chat
        .reply(&Turn::text(GOOD).usage(10, 10))
        .delay(Duration::from_millis(20));
    let server = Server::always(reply).await;
    let prices = Prices::new().price("openai-chat:m", Price::per_million(0.0, 100_000.0));
    let client = connect("openai-chat", &server).prices(prices);

    drop(ask(&client).max_cost(4.5).votes(40).await);
    assert_eq!(server.count(), 5);
}
