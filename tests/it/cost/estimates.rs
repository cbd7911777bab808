//! Tests of `Extract::estimate`, which predicts a call's tokens and cost without a request.

use serde_json::json;
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, Client, ErrorKind, Price, Prices};

use super::prices;
use crate::support::desk::{Ticket, ask};
use crate::support::evaluations::assert_close;

/// Returns a client with prices, whose model has no replies to give.
fn client() -> Client {
    Scripted::new([]).client().prices(prices())
}

#[tokio::test]
async fn an_estimate_grows_with_the_input_and_is_priced() {
    let short = client()
        .extract::<Ticket>("word".repeat(10))
        .estimate()
        .await
        .unwrap();
    let long = client()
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
    assert_eq!(
        ask(&Scripted::new([]).client())
            .estimate()
            .await
            .unwrap()
            .cost,
        None
    );
}

#[tokio::test]
async fn the_estimated_output_is_as_long_as_the_examples_and_within_max_tokens() {
    let answer = json!({"title": "x".repeat(375), "priority": 1});
    let call = ask(&client()).example_json("A leak", &answer);
    assert_eq!(
        call.clone().estimate().await.unwrap().usage.output_tokens,
        100
    );
    assert_eq!(
        call.max_tokens(30)
            .estimate()
            .await
            .unwrap()
            .usage
            .output_tokens,
        30
    );
}

#[tokio::test]
async fn each_chunk_and_vote_pays_for_the_prompt() {
    let call = client()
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
    for (model, share) in [
        ("anthropic:m", Some(0.5)),
        ("gemini:m", Some(0.5)),
        ("groq:m", None),
    ] {
        let prices = Prices::new().price(model, Price::per_million(1.0, 2.0));
        let client = Client::builder(model)
            .base_url("http://127.0.0.1:1")
            .build()
            .unwrap()
            .prices(prices);

        let estimate = ask(&client).estimate().await.unwrap();
        assert_eq!(
            estimate.batch_cost,
            share.map(|share| share * estimate.cost.unwrap()),
            "{model}"
        );

        let voted = ask(&client).votes(2).estimate().await.unwrap();
        assert_eq!(voted.batch_cost, estimate.batch_cost.map(|cost| 2.0 * cost));

        let refused = ask(&client)
            .header("x-tenant", "a")
            .estimate()
            .await
            .unwrap();

        assert_eq!(refused.batch_cost, None);
    }
}

#[tokio::test]
async fn a_price_lists_own_batch_rates_apply_from_their_start_date() {
    // This gives the batch cost as a share of the live cost, for a list with these variants.
    let share = async |variants| {
        let prices = json!({"input_mtok": 8, "output_mtok": 8});
        let model = json!({"match": {"equals": "m"}, "prices": prices, "price_variants": variants});
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            json!([{"id": "openai", "models": [model]}]).to_string(),
        )
        .unwrap();
        let client = Client::builder("openai:m")
            .base_url("http://127.0.0.1:1")
            .build()
            .unwrap();
        let estimate = ask(&client.prices(Prices::load(&file).unwrap()))
            .estimate()
            .await
            .unwrap();
        estimate.batch_cost.unwrap() / estimate.cost.unwrap()
    };
    let variant = |when, rate: u8, from| {
        let prices = json!({"input_mtok": rate, "output_mtok": rate});
        json!({"when": when, "prices": prices, "constraint": {"start_date": from}})
    };
    let batch = || json!({"processing": "batch"});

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
    assert_eq!(
        client()
            .extract::<Ticket>(" ")
            .estimate()
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Config
    );

    let narrowed = ask(&client()).choices("nothing", ["a"]);
    assert_eq!(
        narrowed.estimate().await.unwrap_err().kind(),
        ErrorKind::Config
    );
}
