//! A folder that is opened again keeps its cap, and does not take another account's word for what was sent.

use std::sync::Mutex;

use structout_runtime::{Client, Defaults, ErrorKind, Media, Price, Prices};

use super::{Site, calls, calls_with, gather, kinds, open, right};
use crate::support::batch_service::{BatchService, Fate, Mishap};
use crate::support::desk::{KEY, connect_to};
use crate::support::formats::{WIRES, Wire};
use crate::support::server::Server;

/// A reply then costs 1 in a batch, and is as long as it may be.
async fn priced() -> Site {
    let mut site = Site::new(Wire::Chat, right).await;
    let prices = Prices::new().price("openai-chat:gpt-4.1", Price::per_million(0.0, 400_000.0));
    let client = connect_to("openai-chat:gpt-4.1", &site.server);
    site.client = client
        .prices(prices)
        .defaults(Defaults::new().max_tokens(5));
    site
}

#[tokio::test]
async fn a_folder_keeps_its_cap_until_it_is_given_another() {
    let site = priced().await;
    let sent = || site.service().sizes().iter().sum::<usize>();
    site.open()
        .await
        .max_cost(10.0)
        .submit(calls(&site.client, 100))
        .await
        .unwrap();

    let results = site.run(100).await;
    assert_eq!((sent(), kinds(&results)[99]), (10, Some(ErrorKind::Budget)));

    site.open()
        .await
        .max_cost(20.0)
        .submit(calls(&site.client, 100))
        .await
        .unwrap();
    site.run(100).await;
    assert_eq!(sent(), 20);

    let unpriced = site.client.clone().prices(Prices::new());
    let error = open(&unpriced, &site.folder)
        .await
        .submit(calls(&unpriced, 100))
        .await
        .unwrap_err();
    assert_eq!((error.kind(), sent()), (ErrorKind::Config, 20));
}

#[tokio::test]
async fn under_a_cap_one_attachment_is_priced_before_the_rest_are_sent() {
    let mut site = priced().await;
    *site.service() = BatchService::new(Wire::Chat, |body| match right(body) {
        Fate::Says(turn) => Fate::Says(turn.usage(1_000_000, 5)),
        other => other,
    });
    // A reply then costs 1 in a batch, nearly all of it for the attachment.
    site.client = site
        .client
        .clone()
        .prices(Prices::new().price("openai-chat:gpt-4.1", Price::per_million(2.0, 0.0)));
    let scan = Media::from_bytes(b"%PDF-1.7 a long scan").unwrap();
    let scans = || calls_with(&site.client, 100, |call| call.attach(scan.clone()));
    gather(site.open().await.max_cost(10.0).run(scans))
        .await
        .unwrap();

    let cost = site.open().await.status().await.unwrap().cost.unwrap();
    assert!((9.0..=11.0).contains(&cost), "{cost}");
}

#[tokio::test]
async fn an_unconfirmed_batch_is_not_sent_again_under_another_key() {
    for wire in WIRES {
        let mut site = Site::new(wire, right).await;
        let own_account = site.service.clone();
        let other_account = std::sync::Arc::new(Mutex::new(BatchService::new(wire, right)));
        let shared = other_account.clone();
        site.server = Server::from_fn(move |request| {
            let is_own = request
                .headers
                .iter()
                .any(|(_, value)| value.ends_with(KEY));
            if is_own { &own_account } else { &shared }
                .lock()
                .unwrap()
                .respond(request)
        })
        .await;
        let model = format!("{}:m", wire.provider());
        site.client = connect_to(&model, &site.server);
        site.service().mishaps = [Mishap::LostReply].into();
        site.submit(3).await.unwrap_err();

        let other = Client::builder(model)
            .base_url(site.server.url())
            .api_key("another-key")
            .build()
            .unwrap();
        let batch = open(&other, &site.folder).await;
        let error = gather(batch.run(|| calls(&other, 3))).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("key"),
            "{wire:?}: {error}"
        );
        assert_eq!(other_account.lock().unwrap().sizes(), [0; 0], "{wire:?}");

        batch.cancel().await.unwrap();
        batch.retry().await.unwrap();
        assert_eq!(
            kinds(&gather(batch.run(|| calls(&other, 3))).await.unwrap()),
            [None; 3],
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn one_model_at_two_addresses_falls_back_to_the_second() {
    let mut site = Site::new(Wire::Chat, |_| Fate::Fails(503)).await;
    let is_first_try = |body: &str| !super::is_reask(body);
    let spare = Site::new(Wire::Chat, move |body| {
        if is_first_try(body) {
            super::ticket(super::number(body), 9)
        } else {
            right(body)
        }
    })
    .await;
    site.client = site
        .client
        .clone()
        .fallback(spare.client.clone())
        .defaults(Defaults::new().retries(0));

    assert_eq!(kinds(&site.run(2).await), [None; 2]);
    assert_eq!(
        (site.service().sizes(), spare.service().sizes()),
        (vec![2], vec![2, 2])
    );
}
