//! Half the price, and a cap on it.

use structout_runtime::{Defaults, ErrorKind, Price, Prices};

use super::{Site, calls, gather, kinds, number, right};
use crate::eval_support::assert_close;
use crate::support::batch_service::{Fate, State};
use crate::support::desk::connect_to;
use crate::support::formats::{WIRES, Wire};

/// A reply then costs 2 by itself, and 1 in a batch.
async fn priced(wire: Wire) -> Site {
    let mut site = Site::plain(wire, right).await;
    let prices = Prices::new().price(
        site.client.model().profile().id(),
        Price::per_million(0.0, 400_000.0),
    );
    site.client = site.client.clone().prices(prices);
    site
}

#[tokio::test]
async fn reports_and_the_status_have_half_the_price() {
    for wire in WIRES {
        let site = priced(wire).await;
        assert_close(
            site.run(3).await[&0]
                .as_ref()
                .unwrap()
                .report
                .cost()
                .unwrap(),
            1.0,
        );
        site.run(3).await;
        assert_close(site.open().await.status().await.unwrap().cost.unwrap(), 3.0);
    }
}

#[tokio::test]
async fn with_no_price_the_cost_is_unknown_and_a_cap_is_refused() {
    let site = Site::new(Wire::Chat, right).await;
    let capped = site
        .open()
        .await
        .max_cost(5.0)
        .submit(calls(&site.client, 1))
        .await;
    assert_eq!(
        (capped.unwrap_err().kind(), site.server.count()),
        (ErrorKind::Config, 0)
    );
    site.run(1).await;
    assert_eq!(site.open().await.status().await.unwrap().cost, None);
}

#[tokio::test]
async fn a_cap_holds_across_processes_until_it_is_raised() {
    let mut site = priced(Wire::Anthropic).await;
    let error = site
        .open()
        .await
        .max_cost(39.5)
        .submit(calls(&site.client, 1))
        .await
        .unwrap_err();
    assert!(error.to_string().contains("`max_tokens`"), "{error}");
    site.client = site.client.clone().defaults(Defaults::new().max_tokens(10));
    let results = gather(
        site.open()
            .await
            .max_cost(39.5)
            .run(|| calls(&site.client, 50)),
    )
    .await
    .unwrap();
    assert_eq!(
        kinds(&results),
        [[None; 38].as_slice(), &[Some(ErrorKind::Budget); 12]].concat()
    );
    // Each reply is half as long as it may be.
    assert_eq!(site.service().sizes(), [9, 15, 7, 4, 2, 1]);
    let results = gather(
        site.open()
            .await
            .max_cost(100.0)
            .run(|| calls(&site.client, 50)),
    )
    .await
    .unwrap();
    assert_eq!(
        (kinds(&results), site.service().sizes()[6]),
        (vec![None; 50], 12)
    );
}

#[tokio::test]
async fn short_replies_at_first_do_not_let_long_ones_pass_the_cap() {
    let model = |body: &str| {
        let Fate::Says(turn) = right(body) else {
            unreachable!()
        };
        Fate::Says(turn.usage(10, if number(body) < 10 { 1 } else { 100 }))
    };
    let mut site = Site::plain(Wire::Chat, model).await;
    let prices = Prices::new().price(Wire::Chat.plain_model(), Price::per_million(0.0, 20_000.0));
    site.client = site
        .client
        .clone()
        .prices(prices)
        .defaults(Defaults::new().max_tokens(100));
    gather(
        site.open()
            .await
            .max_cost(20.0)
            .run(|| calls(&site.client, 300)),
    )
    .await
    .unwrap();
    assert_close(
        site.open().await.status().await.unwrap().cost.unwrap(),
        19.1,
    );
}

#[tokio::test]
async fn a_batch_that_had_prices_is_not_collected_without_them() {
    let mut site = priced(Wire::Chat).await;
    site.client = site.client.clone().defaults(Defaults::new().max_tokens(10));
    site.submit(2).await.unwrap();
    let unpriced = site.client.clone().prices(Prices::new());
    let error = super::open(&unpriced, &site.folder)
        .await
        .submit(calls(&unpriced, 2))
        .await
        .unwrap_err();
    assert!(error.to_string().contains("had a price"), "{error}");
    assert_close(site.submit(2).await.unwrap().cost.unwrap(), 2.0);
}

#[tokio::test]
async fn a_cap_that_fits_the_longest_replies_takes_one_round() {
    let mut site = priced(Wire::Gemini).await;
    site.client = site.client.clone().defaults(Defaults::new().max_tokens(10));
    gather(
        site.open()
            .await
            .max_cost(200.0)
            .run(|| calls(&site.client, 50)),
    )
    .await
    .unwrap();
    assert_eq!(site.service().sizes(), [50]);
}

#[tokio::test]
async fn a_calls_own_cap_stops_its_reask() {
    let mut site = priced(Wire::Chat).await;
    site.client = site.client.clone().defaults(Defaults::new().max_cost(1.5));
    let refuse = |call: structout_runtime::Extract<_>| {
        call.check(|_| Err(structout_runtime::Violation::new("no")))
    };
    let results = gather(
        site.open()
            .await
            .run(|| super::calls_with(&site.client, 1, refuse)),
    )
    .await
    .unwrap();
    assert_eq!(
        (kinds(&results), site.service().sizes()),
        (vec![Some(ErrorKind::Budget)], vec![1, 1])
    );
}

#[tokio::test]
async fn a_cap_has_room_for_the_reasoning_that_a_model_does_by_default() {
    for (model, sizes) in [
        ("openai-chat:gpt-5.4", &[3][..]),
        ("openai-chat:gpt-5.6", &[1, 1, 1]),
    ] {
        let mut site = Site::new(Wire::Chat, right).await;
        let prices = Prices::new().price(model, Price::per_million(0.0, 2_000.0));
        site.client = connect_to(model, &site.server)
            .prices(prices)
            .defaults(Defaults::new().max_tokens(10));
        gather(
            site.open()
                .await
                .max_cost(10.0)
                .run(|| calls(&site.client, 3)),
        )
        .await
        .unwrap();
        assert_eq!(site.service().sizes(), sizes, "{model}");
    }
}

#[tokio::test]
async fn answers_that_were_billed_and_never_delivered_count_toward_the_cap() {
    let mut site = priced(Wire::Chat).await;
    site.client = site.client.clone().defaults(Defaults::new().max_tokens(5));
    site.service().is_held = true;
    // A cap holds also if it came before any call.
    site.open()
        .await
        .max_cost(10.0)
        .submit(calls(&site.client, 0))
        .await
        .unwrap();

    for _ in 0..16 {
        drop(site.open().await.submit(calls(&site.client, 100)).await);
        let mut service = site.service();
        for at in 0..service.batches.len() {
            if service.batches[at].state == State::Running {
                service.end(at, State::Complete);
                service.batches[at].results[0].truncate(1);
            }
        }
    }
    assert_eq!(site.service().sizes().iter().sum::<usize>(), 10);
    assert_close(
        site.open().await.status().await.unwrap().cost.unwrap(),
        10.0,
    );
}

#[tokio::test]
async fn a_request_that_expired_does_not_spend_its_calls_own_cap() {
    let mut site = priced(Wire::Chat).await;
    site.client = site
        .client
        .clone()
        .defaults(Defaults::new().max_tokens(5).max_cost(1.0));
    site.service().expiring.push(0);
    assert_eq!(kinds(&site.run(4).await), [None; 4]);
}
