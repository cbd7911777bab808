//! Tests that a reopened folder keeps its spending cap, and tells one account or address from
//! another.

use std::sync::Mutex;

use structout_runtime::{Client, Defaults, ErrorKind, Media, Price, Prices};

use super::{
    Fixture, calls, calls_with, collect_results, error_kinds, invalid_at_first, open, valid_ticket,
};
use crate::support::batch_service::{BatchService, CreationFault, ScriptedResult};
use crate::support::desk::{KEY, connect_to};
use crate::support::formats::{WIRES, Wire};
use crate::support::server::Server;

/// Returns a fixture in which a reply costs 1 in a batch, and is as long as `max_tokens` allows.
async fn priced() -> Fixture {
    let mut fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    let prices = Prices::new().price("openai-chat:gpt-4.1", Price::per_million(0.0, 400_000.0));
    let client = connect_to("openai-chat:gpt-4.1", &fixture.server);
    fixture.client = client
        .prices(prices)
        .defaults(Defaults::new().max_tokens(5));
    fixture
}

#[tokio::test]
async fn a_folder_keeps_its_cap_until_it_is_given_another() {
    let fixture = priced().await;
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
    let mut fixture = priced().await;
    *fixture.service() = BatchService::new(Wire::Chat, |body| match valid_ticket(body) {
        ScriptedResult::Answers(turn) => ScriptedResult::Answers(turn.usage(1_000_000, 5)),
        other => other,
    });
    // A reply then costs 1 in a batch, nearly all of it for the attachment.
    fixture.client = fixture
        .client
        .clone()
        .prices(Prices::new().price("openai-chat:gpt-4.1", Price::per_million(2.0, 0.0)));
    let scan = Media::from_bytes(b"%PDF-1.7 a long scan").unwrap();
    let scans = || calls_with(&fixture.client, 100, |call| call.attach(scan.clone()));

    collect_results(fixture.open().await.max_cost(10.0).run(scans))
        .await
        .unwrap();

    let cost = fixture.open().await.status().await.unwrap().cost.unwrap();
    assert!((9.0..=11.0).contains(&cost), "{cost}");
}

#[tokio::test]
async fn an_unconfirmed_batch_is_not_sent_again_under_another_key() {
    for wire in WIRES {
        let mut fixture = Fixture::new(wire, valid_ticket).await;
        let own_account = fixture.service.clone();
        let other_account = std::sync::Arc::new(Mutex::new(BatchService::new(wire, valid_ticket)));
        let shared = other_account.clone();
        fixture.server = Server::from_fn(move |request| {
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
        fixture.client = connect_to(&model, &fixture.server);
        fixture.service().creation_faults = [CreationFault::LostReply].into();

        fixture.submit(3).await.unwrap_err();

        let other = Client::builder(model)
            .base_url(fixture.server.url())
            .api_key("another-key")
            .build()
            .unwrap();

        let batch = open(&other, &fixture.folder).await;
        let error = collect_results(batch.run(|| calls(&other, 3)))
            .await
            .unwrap_err();

        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("key"),
            "{wire:?}: {error}"
        );
        assert_eq!(other_account.lock().unwrap().sizes(), [0; 0], "{wire:?}");

        batch.cancel().await.unwrap();
        batch.retry().await.unwrap();
        assert_eq!(
            error_kinds(
                &collect_results(batch.run(|| calls(&other, 3)))
                    .await
                    .unwrap()
            ),
            [None; 3],
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn one_model_at_two_addresses_falls_back_to_the_second() {
    let mut fixture = Fixture::new(Wire::Chat, |_| ScriptedResult::Fails(503)).await;

    let fallback = Fixture::new(Wire::Chat, invalid_at_first(|_| true)).await;
    fixture.client = fixture
        .client
        .clone()
        .fallback(fallback.client.clone())
        .defaults(Defaults::new().retries(0));

    assert_eq!(error_kinds(&fixture.run(2).await), [None; 2]);
    assert_eq!(
        (fixture.service().sizes(), fallback.service().sizes()),
        (vec![2], vec![2, 2])
    );
}
