//! Tests of how attempts are priced, and of price lists in the genai-prices format.

use std::sync::mpsc::channel;

use serde_json::{Value, json};
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::model::{Failure, Profile, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, Price, Prices, Usage};

use super::{load_prices, paid_reply, prices};
use crate::support::evaluations::assert_close;
use crate::support::script::script;
use crate::support::tickets::{INVALID_REPLY, Ticket, VALID_REPLY, ask};

#[tokio::test]
async fn every_attempt_is_priced_by_its_own_model() {
    let first = Scripted::new([
        Ok(paid_reply(INVALID_REPLY)),
        Err(Failure::new(ErrorKind::Unavailable, "down")),
    ]);
    let second = script([paid_reply(VALID_REPLY)]).with_profile(Profile::new("other", "large"));
    let prices = prices().price("other:large", Price::per_million(10_000.0, 20_000.0));
    let (sender, records) = channel();
    let client = first.client().fallback(second.client()).prices(prices);
    let client = client.on_audit(move |record| sender.send(record.cost).unwrap());

    let report = ask(&client).retries(0).run().await.unwrap().report;
    let costs: Vec<_> = report.attempts.iter().map(|attempt| attempt.cost).collect();

    assert_eq!(costs, [Some(1.0), Some(0.0), Some(10.0)]);
    assert_eq!(
        (report.cost(), records.recv().unwrap()),
        (Some(11.0), Some(11.0))
    );
}

#[tokio::test]
async fn an_unknown_price_or_count_is_not_zero() {
    let unpriced = script([paid_reply(VALID_REPLY)]).client();

    assert_eq!(ask(&unpriced).run().await.unwrap().report.cost(), None);

    let uncounted = script([paid_reply(INVALID_REPLY), Reply::text(VALID_REPLY)])
        .client()
        .prices(prices());

    assert_eq!(ask(&uncounted).run().await.unwrap().report.cost(), None);
}

#[tokio::test]
async fn a_price_that_is_negative_or_not_a_number_is_a_config_error() {
    for price in [
        Price::per_million(f64::NAN, 1.0),
        Price::per_million(1.0, 1.0).cache_write(-1.0),
    ] {
        let prices = Prices::new().price("scripted:model", price);
        assert_eq!(prices.cost("scripted:model", Usage::new(1, 1)), None);
        assert_eq!(
            ask(&script([]).client().prices(prices))
                .vet()
                .unwrap_err()
                .kind(),
            ErrorKind::Config
        );
    }
}

#[tokio::test]
async fn an_evaluation_takes_the_clients_prices() {
    let client = script([paid_reply(VALID_REPLY)]).client().prices(prices());
    let cases = Cases::<Ticket>::new([Case::new("a", "A leak", json!({"priority": 2}))]).unwrap();

    let run = Eval::new("cost", cases)
        .run(|_| ask(&client))
        .await
        .unwrap();

    assert_eq!(run.summary().metric("cost").unwrap().value, 1.0);
}

/// Returns the cost of `usage`, by a list that has one model with these prices.
fn cost_by_list(prices: Value, usage: Usage) -> Option<f64> {
    let list = json!([{"id": "openai", "models": [{"match": {"equals": "m"}, "prices": prices}]}]);
    load_prices(&list.to_string())
        .unwrap()
        .cost("openai:m", usage)
}

/// Returns rates with this price for a million input tokens, and free output.
fn input_rate(input: f64) -> Value {
    json!({"input_mtok": input, "output_mtok": 0})
}

const MILLION: u64 = 1_000_000;

#[test]
fn each_kind_of_token_has_its_own_rate() {
    let mut usage = Usage::new(10 * MILLION, 3 * MILLION);
    usage.cached_tokens = 4 * MILLION;
    usage.cache_write_tokens = 3 * MILLION;
    usage.reasoning_tokens = MILLION;
    let in_code = Prices::new().price(
        "a:b",
        Price::per_million(1.0, 5.0).cached(0.1).cache_write(1.25),
    );

    // The terms are for uncached input, cache reads, cache writes and output.
    assert_close(in_code.cost("a:b", usage).unwrap(), 3.0 + 0.4 + 3.75 + 15.0);

    let mut rates = json!({
        "input_mtok": 1,
        "output_mtok": 5,
        "cache_read_mtok": 0.1,
        "cache_write_mtok": 1.25,
    });

    assert_eq!(
        cost_by_list(rates.clone(), usage),
        in_code.cost("a:b", usage)
    );

    // The cost of one-hour cache writes is unknown if the list has no rate for them.
    usage.long_cache_write_tokens = 2 * MILLION;
    assert_eq!(cost_by_list(rates.clone(), usage), None);

    rates["cache_write_1h_mtok"] = json!(2);
    rates["output_reasoning_mtok"] = json!(7);
    rates["requests_kcount"] = json!(500);

    // The terms are for uncached input, cache reads, short and long cache writes, plain output,
    // reasoning, and the request itself.
    assert_close(
        cost_by_list(rates, usage).unwrap(),
        3.0 + 0.4 + 1.25 + 4.0 + 10.0 + 7.0 + 0.5,
    );
}

#[test]
fn past_a_tier_all_tokens_have_its_price() {
    let tiers = json!([{"start": 2 * MILLION, "price": 4}, {"start": MILLION, "price": 2}]);
    let rates = json!({
        "input_mtok": {"base": 1, "tiers": tiers},
        "output_mtok": {"base": 10, "tiers": [{"start": MILLION, "price": 20}]},
    });

    // Each row is the millions of input tokens, and their cost with a million output tokens.
    for (millions, cost) in [(1, 11.0), (2, 24.0), (3, 32.0)] {
        assert_eq!(
            cost_by_list(rates.clone(), Usage::new(millions * MILLION, MILLION)),
            Some(cost)
        );
    }
}

#[test]
fn the_last_price_whose_constraint_holds_applies() {
    let hour = |from_now: i64| {
        (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(from_now))
            .strftime("%H:%M:%SZ")
            .to_string()
    };
    let between = |start, end| json!({"start_time": hour(start), "end_time": hour(end)});

    // Two of the time ranges include the present and two do not. Whatever the time of day, some of
    // them span midnight.
    for (constraint, cost) in [
        (json!({"start_date": "2020-01-01"}), Some(2.0)),
        (json!({"start_date": "2999-01-01"}), Some(1.0)),
        (between(-1, 22), Some(2.0)),
        (between(-22, 1), Some(2.0)),
        (between(1, 23), Some(1.0)),
        (between(1, 2), Some(1.0)),
        (json!({"weekday": "Sunday"}), None),
    ] {
        let constrained = json!({"constraint": constraint, "prices": input_rate(2.0)});
        let prices = json!([{"prices": input_rate(1.0)}, constrained]);
        assert_eq!(
            cost_by_list(prices, Usage::new(MILLION, 0)),
            cost,
            "{constraint}"
        );
    }
}

#[test]
fn rates_that_are_missing_or_below_zero_are_unknown() {
    for rates in [
        json!({}),
        json!({"input_mtok": 1}),
        input_rate(-1.0),
        json!("free"),
        json!([]),
    ] {
        assert_eq!(cost_by_list(rates, Usage::new(1, 1)), None);
    }
}

#[test]
fn a_model_is_looked_up_under_its_provider_and_then_under_the_fallback_providers() {
    let not_speech = json!({"and": [{"starts_with": "Flash"}, {"regex": "^(?!.*-tts$)"}]});
    let providers = json!([
        {"id": "anthropic", "models": [
            {"match": {"or": [{"equals": "x"}, {"contains": "haiku"}]}, "prices": input_rate(3.0)},
        ]},
        {"id": "google", "fallback_model_providers": ["anthropic"], "models": [
            {"match": not_speech, "prices": input_rate(1.0)},
            {"match": {"ends_with": "-tts"}, "prices": input_rate(2.0)},
        ]},
    ]);

    // A list is an array of providers, or an object that has one. The second text also has a byte
    // order mark and a Windows line ending.
    for text in [
        providers.to_string(),
        format!(
            "\u{feff}{:#}\r\n",
            json!({"units": {}, "providers": providers})
        ),
    ] {
        let prices = load_prices(&text)
            .unwrap()
            .price("gemini:flash-own", Price::per_million(9.0, 0.0));

        for (model, cost) in [
            ("gemini:models/FLASH-2", Some(1.0)),
            ("vertex:flash-2-tts", Some(2.0)),
            ("vertex-anthropic:claude-haiku", Some(3.0)),
            ("gemini:flash-own", Some(9.0)),
            ("anthropic:flash-2", None),
            ("ollama:haiku", None),
        ] {
            assert_eq!(prices.cost(model, Usage::new(MILLION, 0)), cost, "{model}");
        }
    }
}

#[test]
fn a_file_in_another_format_is_refused_with_the_expected_formats_name() {
    for text in [
        "",
        r#"{"gpt-5": {"input_cost_per_token": 1e-6}}"#,
        r#"[{"id": "a"}]"#,
    ] {
        assert!(
            load_prices(text)
                .unwrap_err()
                .message
                .contains("not a genai-prices list")
        );
    }
}

#[test]
fn the_frozen_edition_of_the_genai_prices_list_is_refused() {
    // The frozen edition has extractors, and has no rate for Anthropic's one-hour cache writes.
    let load_with = |rates| {
        let models = json!([{"match": {"equals": "m"}, "prices": rates}]);
        let extractors = json!([{"root": "usage", "mappings": []}]);
        let list = json!([{"id": "anthropic", "extractors": extractors, "models": models}]);
        load_prices(&list.to_string())
    };
    let mut rates = json!({"input_mtok": 1, "output_mtok": 5, "cache_write_mtok": 1.25});

    let error = load_with(rates.clone()).unwrap_err();
    assert!(error.to_string().contains("prices/new_data/"), "{error}");

    rates["cache_write_1h_mtok"] = json!(2);
    assert!(load_with(rates).is_ok());
}
