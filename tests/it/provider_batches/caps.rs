//! Half the price, and a cap on it.

use structout_runtime::{Defaults, ErrorKind, Price, Prices};

use super::{Site, calls, gather, kinds, right};
use crate::eval_support::assert_close;
use crate::support::formats::{WIRES, Wire};

/// A reply then costs 2 by itself, and 1 in a batch.
async fn priced(wire: Wire) -> Site {
    let mut site = Site::new(wire, right).await;
    let prices = Prices::new().price(site.client.model().profile().id(), Price::per_million(0.0, 400_000.0));
    site.client = site.client.clone().prices(prices);
    site
}

#[tokio::test]
async fn reports_and_the_status_have_half_the_price() {
    for wire in WIRES {
        let site = priced(wire).await;
        assert_close(site.run(3).await[&0].as_ref().unwrap().report.cost().unwrap(), 1.0);
        site.run(3).await;
        assert_close(site.open().await.status().await.unwrap().cost.unwrap(), 3.0);
    }
}

#[tokio::test]
async fn with_no_price_the_cost_is_unknown_and_a_cap_is_refused() {
    let site = Site::new(Wire::Chat, right).await;
    let capped = site.open().await.max_cost(5.0).submit(calls(&site.client, 1)).await;
    assert_eq!((capped.unwrap_err().kind(), site.server.count()), (ErrorKind::Config, 0));
    site.run(1).await;
    assert_eq!(site.open().await.status().await.unwrap().cost, None);
}

#[tokio::test]
async fn a_cap_holds_across_processes_until_it_is_raised() {
    let site = priced(Wire::Anthropic).await;
    for _ in 0..2 {
        let results = gather(site.open().await.max_cost(19.5).run(|| calls(&site.client, 50))).await.unwrap();
        assert_eq!(kinds(&results), [[None; 20].as_slice(), &[Some(ErrorKind::Budget); 30]].concat());
        // The first round is cautious, since a reply might be long.
        assert_eq!(site.service().sizes(), [1, 19]);
    }
    let results = gather(site.open().await.max_cost(100.0).run(|| calls(&site.client, 50))).await.unwrap();
    assert_eq!((kinds(&results), site.service().sizes()), (vec![None; 50], vec![1, 19, 30]));
}

#[tokio::test]
async fn a_cap_that_fits_the_longest_replies_takes_one_round() {
    let mut site = priced(Wire::Gemini).await;
    site.client = site.client.clone().defaults(Defaults::new().max_tokens(10));
    gather(site.open().await.max_cost(200.0).run(|| calls(&site.client, 50))).await.unwrap();
    assert_eq!(site.service().sizes(), [50]);
}

#[tokio::test]
async fn a_calls_own_cap_stops_its_reask() {
    let mut site = priced(Wire::Chat).await;
    site.client = site.client.clone().defaults(Defaults::new().max_cost(1.5));
    let refuse =
        |call: structout_runtime::Extract<_>| call.check(|_| Err(structout_runtime::Violation::new("no")));
    let results = gather(site.open().await.run(|| super::calls_with(&site.client, 1, refuse))).await.unwrap();
    assert_eq!((kinds(&results), site.service().sizes()), (vec![Some(ErrorKind::Budget)], vec![1, 1]));
}
