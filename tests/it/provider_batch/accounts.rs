//! Tests that a provider batch tells one account or address from another, and never stores its key.

use std::sync::{Arc, Mutex};

use structout_runtime::{Client, Defaults, ErrorKind};

use super::{Fixture, error_kinds, intercept, invalid_at_first, open, try_run, valid_ticket};
use crate::support::batch_service::{BatchService, CreationFault, ScriptedResult};
use crate::support::formats::{WIRES, Wire};
use crate::support::server::{Response, Server};
use crate::support::tickets::{KEY, connect_to};

#[tokio::test]
async fn an_unconfirmed_batch_is_not_sent_again_under_another_key() {
    for wire in WIRES {
        let mut fixture = Fixture::new(wire, valid_ticket).await;
        let own_account = fixture.service.clone();
        let other_account = Arc::new(Mutex::new(BatchService::new(wire, valid_ticket)));
        let shared = other_account.clone();
        fixture.server = Server::from_fn(move |request| {
            let is_own = request
                .headers
                .iter()
                .any(|(_, value)| value.ends_with(KEY));
            let account = if is_own { &own_account } else { &shared };
            account.lock().unwrap().respond(request)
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
        let error = try_run(&batch, &other, 3).await.unwrap_err();

        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("key"),
            "{wire:?}: {error}"
        );
        assert!(other_account.lock().unwrap().sizes().is_empty(), "{wire:?}");

        batch.cancel().await.unwrap();
        batch.retry().await.unwrap();
        assert_eq!(
            error_kinds(&try_run(&batch, &other, 3).await.unwrap()),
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

#[tokio::test]
async fn a_batch_that_the_provider_does_not_have_is_sent_again_only_after_cancel_and_retry() {
    let fixture = Fixture::new(Wire::Responses, valid_ticket).await;
    fixture.submit(2).await.unwrap();
    let other_account = Fixture::new(Wire::Responses, valid_ticket).await;
    let batch = open(&other_account.client, &fixture.folder).await;
    let run = async || try_run(&batch, &other_account.client, 2).await;

    assert!(
        run()
            .await
            .unwrap_err()
            .to_string()
            .contains("check the key")
    );
    assert_eq!(other_account.service().batches.len(), 0);

    batch.cancel().await.unwrap();
    assert_eq!(
        batch.status().await.unwrap().parts[0].state.as_deref(),
        Some("not found")
    );

    batch.retry().await.unwrap();
    assert_eq!(error_kinds(&run().await.unwrap()), [None; 2]);
}

#[tokio::test]
async fn the_key_appears_in_no_error_and_no_file() {
    for wire in WIRES {
        let mut fixture = Fixture::new(wire, valid_ticket).await;
        let body = serde_json::json!({"error": {"message": format!("{KEY} is wrong")}});
        intercept(&mut fixture, move |_, _| Response::json(401, &body)).await;

        let error = fixture.submit(1).await.unwrap_err().to_string();
        assert!(error.contains("[key] is wrong"), "{error}");

        for file in std::fs::read_dir(fixture.folder.path().join("batch")).unwrap() {
            assert!(
                !String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap())
                    .contains(KEY)
            );
        }
    }
}
