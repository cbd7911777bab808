//! Tests of `Extract::estimate`, which predicts a call's tokens and cost without a request.

use serde_json::json;
use structout_runtime::testing::{Recorder, Scripted};
use structout_runtime::{Caller, Chunks, Client, ErrorKind, Price, Prices};

use super::{load_prices, prices};
use crate::support::evaluations::assert_close;
use crate::support::failing_tool::Payments;
use crate::support::server::Server;
use crate::support::tickets::{Counter, Ticket, ask, connect, connect_to, find_order};

/// Returns a client with prices, whose model has no replies to give.
fn priced_client() -> Client {
    Scripted::new([]).client().prices(prices())
}

#[tokio::test]
async fn an_estimate_grows_with_the_input_and_is_priced() {
    // The estimate counts four characters as a token, so the long input has 1,000 tokens more.
    let short = priced_client()
        .extract::<Ticket>("word".repeat(10))
        .estimate()
        .await
        .unwrap();
    let long = priced_client()
        .extract::<Ticket>("word".repeat(1010))
        .estimate()
        .await
        .unwrap();

    assert_eq!(
        (
            long.requests,
            long.usage.input_tokens - short.usage.input_tokens
        ),
        (1, 1000)
    );
    assert_close(long.cost.unwrap() - short.cost.unwrap(), 1.0);
    assert_eq!(long.batch_cost, None);
}

#[tokio::test]
async fn an_estimate_has_no_cost_without_a_price() {
    let unpriced = Scripted::new([]).client();

    let estimate = ask(&unpriced).estimate().await.unwrap();

    assert_eq!(estimate.cost, None);
}

#[tokio::test]
async fn the_estimated_output_is_as_long_as_the_examples_and_within_max_tokens() {
    // This answer has 400 characters of JSON, which count as 100 tokens.
    let answer = json!({"title": "x".repeat(375), "priority": 1});
    let call = ask(&priced_client()).example_json("A leak", &answer);

    let unlimited = call.clone().estimate().await.unwrap();
    let limited = call.max_tokens(30).estimate().await.unwrap();

    assert_eq!(unlimited.usage.output_tokens, 100);
    assert_eq!(limited.usage.output_tokens, 30);
}

#[tokio::test]
async fn each_chunk_and_vote_pays_for_the_prompt() {
    // The instructions count as 1,000 tokens, and the input has 510 characters.
    let call = priced_client()
        .extract::<Ticket>("Seven ate nine.\n\n".repeat(30))
        .instructions("rule".repeat(1000));

    let whole = call.clone().estimate().await.unwrap();
    let voted = call.clone().votes(3).estimate().await.unwrap();

    assert_eq!(
        (voted.requests, voted.usage.total()),
        (3, whole.usage.total() * 3)
    );

    let chunked = call
        .chunked(Chunks::chars(170).overlap(0))
        .estimate()
        .await
        .unwrap();

    assert_eq!(chunked.requests, 3);
    assert!(
        (3000..whole.usage.input_tokens * 3).contains(&chunked.usage.input_tokens),
        "{chunked:?}"
    );
}

#[tokio::test]
async fn only_a_provider_with_batches_has_a_batch_cost() {
    let server = Server::start([]).await;

    // Each row is a model, and its batch cost as a share of its usual cost.
    for (model, share) in [
        ("anthropic:m", Some(0.5)),
        ("gemini:m", Some(0.5)),
        ("groq:m", None),
    ] {
        let prices = Prices::new().price(model, Price::per_million(1.0, 2.0));
        let client = connect_to(model, &server).prices(prices);

        let estimate = ask(&client).estimate().await.unwrap();
        assert_eq!(
            estimate.batch_cost,
            share.map(|share| share * estimate.cost.unwrap()),
            "{model}"
        );

        let voted = ask(&client).votes(2).estimate().await.unwrap();
        assert_eq!(voted.batch_cost, estimate.batch_cost.map(|cost| 2.0 * cost));

        // A call with its own header cannot go into a batch.
        let with_header = ask(&client)
            .header("x-tenant", "a")
            .estimate()
            .await
            .unwrap();

        assert_eq!(with_header.batch_cost, None);
    }
}

#[tokio::test]
async fn a_price_lists_own_batch_rates_apply_from_their_start_date() {
    let server = Server::start([]).await;

    // This closure returns the batch cost as a share of the usual cost, given the price variants.
    let share = async |variants| {
        let prices = json!({"input_mtok": 8, "output_mtok": 8});
        let model = json!({"match": {"equals": "m"}, "prices": prices, "price_variants": variants});
        let list = json!([{"id": "openai", "models": [model]}]);
        let client = connect("openai", &server).prices(load_prices(&list.to_string()).unwrap());

        let estimate = ask(&client).estimate().await.unwrap();
        estimate.batch_cost.unwrap() / estimate.cost.unwrap()
    };
    let variant = |when, rate: u8, from| {
        let prices = json!({"input_mtok": rate, "output_mtok": rate});
        json!({"when": when, "prices": prices, "constraint": {"start_date": from}})
    };
    let batch = || json!({"processing": "batch"});

    // Where no batch variant applies, a batch costs half.
    assert_close(share(json!(null)).await, 0.5);
    assert_close(
        share(json!([
            variant(batch(), 2, "2020-01-01"),
            variant(batch(), 6, "2019-01-01")
        ]))
        .await,
        0.25,
    );
    assert_close(share(json!([variant(batch(), 2, "2999-01-01")])).await, 0.5);
    assert_close(
        share(json!([variant(json!({"speed": "fast"}), 16, "2020-01-01")])).await,
        0.5,
    );
}

#[tokio::test]
async fn a_misconfigured_call_has_no_estimate() {
    let blank_input = priced_client().extract::<Ticket>(" ");
    let unknown_field = ask(&priced_client()).choices("nothing", ["a"]);

    for call in [blank_input, unknown_field] {
        assert_eq!(call.estimate().await.unwrap_err().kind(), ErrorKind::Config);
    }
}

#[tokio::test]
async fn an_estimate_has_no_batch_price_for_a_call_that_a_batch_refuses() {
    let server = Server::start([]).await;
    let prices = Prices::new().price("openai:m", Price::per_million(1.0, 1.0));
    let client = connect("openai", &server).prices(prices.clone());
    let wrapped =
        Client::from_model(Recorder::new(client.model(), "never-written.json")).prices(prices);
    let unbatchable = [
        ask(&client)
            .caller(Caller::new("u7"))
            .tool(Payments::default().tool()),
        ask(&client).tool(find_order(&Counter::default()).needs_approval(|_| true)),
        ask(&client).header("x-team", "north"),
        ask(&client.clone().fallback(connect("groq", &server))),
        ask(&wrapped),
    ];

    for (index, call) in unbatchable.into_iter().enumerate() {
        let estimate = call.estimate().await.unwrap();
        assert_eq!(
            (estimate.cost.is_some(), estimate.batch_cost),
            (true, None),
            "call {index}"
        );
    }

    let with_read_only_tool = ask(&client).tool(find_order(&Counter::default()));
    let estimate = with_read_only_tool.estimate().await.unwrap();

    assert!(estimate.batch_cost.is_some());
}
