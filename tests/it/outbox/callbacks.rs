//! Tests deliveries whose result comes later, through a callback.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use structout_runtime::outbox::{OutboxError, State};

use super::{KEY, assert_one_ticket, dispatcher, entry, outbox_with_intent};
use crate::support::databases::{Database, on_both_databases};
use crate::support::helpdesk::Fault;

on_both_databases!(
    a_repeated_callback_is_recorded_once,
    a_lost_callback_is_replaced_by_a_lookup,
);

async fn a_repeated_callback_is_recorded_once(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[Fault::AnswerByCallback]).await;

    assert_eq!(dispatcher(&outbox, &helpdesk).drain().await.unwrap(), 1);
    assert_eq!(entry(&outbox).await.state, State::Accepted);

    let callbacks = join_all((0..10).map(|_| outbox.complete(KEY, json!({ "ticket": 1 })))).await;
    let callbacks: Vec<_> = callbacks.into_iter().map(Result::unwrap).collect();
    let firsts = callbacks.iter().filter(|callback| !callback.repeated);
    assert_eq!(firsts.count(), 1);
    assert!(
        callbacks
            .iter()
            .all(|callback| callback.entry.result_json() == Some(r#"{"ticket":1}"#))
    );

    let other = outbox.complete(KEY, json!({ "ticket": 2 })).await;
    assert!(
        matches!(other, Err(OutboxError::ResultConflict { .. })),
        "{other:?}"
    );
    assert_eq!(outbox.counts().await.unwrap().conflicts, 1);

    let unknown_key = outbox.complete("never recorded", 1).await;
    assert!(
        matches!(unknown_key, Err(OutboxError::NotFound { .. })),
        "{unknown_key:?}"
    );

    assert_one_ticket(database, &helpdesk).await;
}

async fn a_lost_callback_is_replaced_by_a_lookup(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[Fault::AnswerByCallback]).await;

    dispatcher(&outbox, &helpdesk)
        .callback_wait(Duration::ZERO)
        .drain()
        .await
        .unwrap();

    assert_eq!(helpdesk.calls(), ["deliver", "look up"]);
    assert_one_ticket(database, &helpdesk).await;
}
