//! Tests of a provider batch's cost, which is half the live price, and of its spending cap.

use structout_runtime::{Defaults, ErrorKind, Extract, Media, Price, Prices, Violation};

use super::{
    Fixture, Results, call_number, calls, calls_with, collect_results, error_kinds, open,
    valid_ticket,
};
use crate::support::batch_service::{BatchService, ScriptedResult, State};
use crate::support::evaluations::assert_close;
use crate::support::formats::{WIRES, Wire};
use crate::support::tickets::connect_to;

/// Returns a fixture in which a reply of 5 output tokens costs 2 in a live call, and 1 in a batch.
/// Input is free.
async fn priced_fixture(wire: Wire) -> Fixture {
    let mut fixture = Fixture::non_reasoning(wire, valid_ticket).await;
    let prices = Prices::new().price(
        fixture.client.model().profile().id(),
        Price::per_million(0.0, 400_000.0),
    );
    fixture.client = fixture.client.clone().prices(prices);
    fixture
}

/// Runs `count` calls to their end, under the spending cap `max_cost`.
async fn run_with_cap(fixture: &Fixture, max_cost: f64, count: usize) -> Results {
    let batch = fixture.open().await.max_cost(max_cost);
    let results = batch.run(|| calls(&fixture.client, count));
    collect_results(results).await.unwrap()
}

/// Returns what the batch has cost so far, according to its status.
async fn total_cost(fixture: &Fixture) -> Option<f64> {
    fixture.open().await.status().await.unwrap().cost
}

#[tokio::test]
async fn reports_and_the_status_have_half_the_price() {
    for wire in WIRES {
        let fixture = priced_fixture(wire).await;
        let results = fixture.run(3).await;
        assert_close(results[&0].as_ref().unwrap().report.cost().unwrap(), 1.0);

        fixture.run(3).await;
        assert_close(total_cost(&fixture).await.unwrap(), 3.0);
    }
}

#[tokio::test]
async fn with_no_price_the_cost_is_unknown_and_a_cap_is_refused() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    let capped = fixture
        .open()
        .await
        .max_cost(5.0)
        .submit(calls(&fixture.client, 1))
        .await;

    assert_eq!(
        (capped.unwrap_err().kind(), fixture.server.count()),
        (ErrorKind::Config, 0)
    );

    fixture.run(1).await;
    assert_eq!(total_cost(&fixture).await, None);
}

#[tokio::test]
async fn a_cap_holds_across_processes_until_it_is_raised() {
    let mut fixture = priced_fixture(Wire::Anthropic).await;

    // A cap needs `max_tokens`, which bounds the cost of a reply.
    let error = fixture
        .open()
        .await
        .max_cost(39.5)
        .submit(calls(&fixture.client, 1))
        .await
        .unwrap_err();

    assert!(error.to_string().contains("`max_tokens`"), "{error}");

    fixture.set_defaults(Defaults::new().max_tokens(10));

    // A request reserves 2 and costs 1, so the cap has no room for a request after the 38th.
    let results = run_with_cap(&fixture, 39.5, 50).await;
    assert_eq!(
        error_kinds(&results),
        [[None; 38].as_slice(), &[Some(ErrorKind::Budget); 12]].concat()
    );
    // Each reply is half as long as `max_tokens` allows, so each round leaves room for another.
    assert_eq!(fixture.service().sizes(), [9, 15, 7, 4, 2, 1]);

    let results = run_with_cap(&fixture, 100.0, 50).await;
    assert_eq!(
        (error_kinds(&results), fixture.service().sizes()[6]),
        (vec![None; 50], 12)
    );
}

#[tokio::test]
async fn short_replies_at_first_do_not_let_long_ones_pass_the_cap() {
    // At the prices below, the first ten replies cost 0.01 each, and the later ones cost 1 each.
    let model = |body: &str| {
        let ScriptedResult::Answers(turn) = valid_ticket(body) else {
            unreachable!()
        };
        ScriptedResult::Answers(turn.usage(10, if call_number(body) < 10 { 1 } else { 100 }))
    };

    let mut fixture = Fixture::non_reasoning(Wire::Chat, model).await;
    let prices = Prices::new().price(
        Wire::Chat.non_reasoning_model(),
        Price::per_million(0.0, 20_000.0),
    );
    fixture.client = fixture
        .client
        .clone()
        .prices(prices)
        .defaults(Defaults::new().max_tokens(100));
    run_with_cap(&fixture, 20.0, 300).await;

    // The cap has room for the ten short replies and 19 long ones.
    assert_close(total_cost(&fixture).await.unwrap(), 19.1);
}

#[tokio::test]
async fn a_batch_that_had_prices_is_not_collected_without_them() {
    let mut fixture = priced_fixture(Wire::Chat).await;
    fixture.set_defaults(Defaults::new().max_tokens(10));

    fixture.submit(2).await.unwrap();
    let unpriced = fixture.client.clone().prices(Prices::new());
    let error = open(&unpriced, &fixture.folder)
        .await
        .submit(calls(&unpriced, 2))
        .await
        .unwrap_err();

    assert!(error.to_string().contains("had a price"), "{error}");
    assert_close(fixture.submit(2).await.unwrap().cost.unwrap(), 2.0);
}

#[tokio::test]
async fn a_cap_that_fits_the_longest_replies_takes_one_round() {
    let mut fixture = priced_fixture(Wire::Gemini).await;
    fixture.set_defaults(Defaults::new().max_tokens(10));

    run_with_cap(&fixture, 200.0, 50).await;
    assert_eq!(fixture.service().sizes(), [50]);
}

#[tokio::test]
async fn a_calls_own_cap_stops_its_reasks() {
    let mut fixture = priced_fixture(Wire::Chat).await;
    fixture.set_defaults(Defaults::new().max_cost(1.5));
    let reject = |call: Extract<_>| call.check(|_| Err(Violation::new("no")));

    let results = fixture.run_with(1, reject).await;
    assert_eq!(error_kinds(&results), [Some(ErrorKind::Budget)]);
    assert_eq!(fixture.service().sizes(), [1, 1]);
}

#[tokio::test]
async fn a_cap_reserves_for_the_reasoning_that_a_model_does_by_default() {
    // Only the second model reasons by default. Its reservation fills most of the cap, so its
    // requests go one at a time.
    for (model, sizes) in [
        ("openai-chat:gpt-5.4", &[3][..]),
        ("openai-chat:gpt-5.6", &[1, 1, 1]),
    ] {
        let mut fixture = Fixture::new(Wire::Chat, valid_ticket).await;
        let prices = Prices::new().price(model, Price::per_million(0.0, 2_000.0));
        fixture.client = connect_to(model, &fixture.server)
            .prices(prices)
            .defaults(Defaults::new().max_tokens(10));

        run_with_cap(&fixture, 10.0, 3).await;
        assert_eq!(fixture.service().sizes(), sizes, "{model}");
    }
}

#[tokio::test]
async fn answers_that_were_billed_and_never_delivered_count_toward_the_cap() {
    let mut fixture = priced_fixture(Wire::Chat).await;
    fixture.set_defaults(Defaults::new().max_tokens(5));
    fixture.service().keeps_running = true;

    // The folder keeps a cap that was set before it had any call.
    fixture
        .open()
        .await
        .max_cost(10.0)
        .submit(calls(&fixture.client, 0))
        .await
        .unwrap();

    // The provider bills every answer of a batch, but each download has only the first. The 16
    // rounds are more than the cap allows.
    for _ in 0..16 {
        drop(
            fixture
                .open()
                .await
                .submit(calls(&fixture.client, 100))
                .await,
        );
        let mut service = fixture.service();
        for index in 0..service.batches.len() {
            if service.batches[index].state == State::Running {
                service.end(index, State::Complete);
                service.batches[index].results[0].truncate(1);
            }
        }
    }

    assert_eq!(fixture.service().sizes().iter().sum::<usize>(), 10);
    assert_close(total_cost(&fixture).await.unwrap(), 10.0);
}

#[tokio::test]
async fn a_request_that_expired_does_not_spend_its_calls_own_cap() {
    let mut fixture = priced_fixture(Wire::Chat).await;
    fixture.set_defaults(Defaults::new().max_tokens(5).max_cost(1.0));
    fixture.service().expiring.push(0);

    assert_eq!(error_kinds(&fixture.run(4).await), [None; 4]);
}

#[tokio::test]
async fn a_folder_keeps_its_cap_until_it_is_given_another() {
    let mut fixture = priced_fixture(Wire::Chat).await;
    fixture.set_defaults(Defaults::new().max_tokens(5));
    let sent = || fixture.service().sizes().iter().sum::<usize>();

    fixture
        .open()
        .await
        .max_cost(10.0)
        .submit(calls(&fixture.client, 100))
        .await
        .unwrap();

    let results = fixture.run(100).await;
    assert_eq!(
        (sent(), error_kinds(&results)[99]),
        (10, Some(ErrorKind::Budget))
    );

    fixture
        .open()
        .await
        .max_cost(20.0)
        .submit(calls(&fixture.client, 100))
        .await
        .unwrap();
    fixture.run(100).await;

    assert_eq!(sent(), 20);

    let unpriced = fixture.client.clone().prices(Prices::new());
    let error = open(&unpriced, &fixture.folder)
        .await
        .submit(calls(&unpriced, 100))
        .await
        .unwrap_err();

    assert_eq!((error.kind(), sent()), (ErrorKind::Config, 20));
}

#[tokio::test]
async fn under_a_cap_one_attachment_is_priced_before_the_rest_are_sent() {
    let mut fixture = priced_fixture(Wire::Chat).await;
    fixture.set_defaults(Defaults::new().max_tokens(5));
    *fixture.service() = BatchService::new(Wire::Chat, |body| match valid_ticket(body) {
        ScriptedResult::Answers(turn) => ScriptedResult::Answers(turn.usage(1_000_000, 5)),
        other => other,
    });

    // At these prices a reply costs 1 in a batch, nearly all of it for the attachment.
    fixture.client = fixture.client.clone().prices(Prices::new().price(
        Wire::Chat.non_reasoning_model(),
        Price::per_million(2.0, 0.0),
    ));
    let scan = Media::from_bytes(b"%PDF-1.7 a long scan").unwrap();
    let scans = || calls_with(&fixture.client, 100, |call| call.attach(scan.clone()));

    collect_results(fixture.open().await.max_cost(10.0).run(scans))
        .await
        .unwrap();

    let cost = fixture.open().await.status().await.unwrap().cost.unwrap();
    assert!((9.0..=11.0).contains(&cost), "{cost}");
}
