//! Tests that an outbox goes on from its version 1 table.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use structout_runtime::outbox::{
    Delivery, DeliveryError, Destination, Entry, Intent, Outbox, OutboxError,
};

use super::tables::restore;
use crate::support::databases::{Database, on_both_databases};

on_both_databases!(a_version_1_outbox_finishes_its_work_and_repeats_none,);

/// A destination that records its deliveries, and whose lookup says that any entry is paid.
#[derive(Clone, Default)]
struct Bank {
    delivered: Arc<Mutex<Vec<String>>>,
}

impl Destination for Bank {
    async fn deliver(&self, entry: &Entry) -> Result<Delivery, DeliveryError> {
        self.delivered.lock().unwrap().push(entry.key.clone());
        Ok(Delivery::Done(json!("paid now")))
    }

    async fn look_up(&self, _: &Entry) -> Result<Option<Value>, DeliveryError> {
        Ok(Some(json!("paid before")))
    }
}

/// Returns an intent with the arguments that the stored entries have.
fn intent(key: &str) -> Intent {
    Intent::new(
        key,
        "pay",
        json!({"to": "Zoë 李", "cents": u64::MAX, "share": 0.1, "tags": ["b", "a"]}),
    )
    .unwrap()
}

async fn a_version_1_outbox_finishes_its_work_and_repeats_none(database: &Database) {
    let outbox = Outbox::open(restore(database, "store-1").await)
        .await
        .unwrap();

    let repeat = outbox.record(&intent("delivered")).await.unwrap();
    assert!(repeat.repeated);
    assert_eq!(repeat.entry.result_json(), Some(r#"{"receipt":17}"#));

    let other = outbox
        .record(&Intent::new("delivered", "pay", 1).unwrap())
        .await;
    assert!(matches!(other, Err(OutboxError::Conflict { .. })));

    // The stored entries have ids up to 9.
    let later = outbox.record(&intent("later")).await.unwrap();
    assert!(later.entry.id > 9, "ids go on from the stored ones");

    // Each stored entry's key names its state. An entry that may have been sent is looked up, and
    // not sent again.
    for dead in ["dead", "dead in doubt"] {
        outbox.retry(dead).await.unwrap();
    }
    let bank = Bank::default();
    outbox
        .dispatcher("pay", bank.clone())
        .drain()
        .await
        .unwrap();

    let mut delivered = bank.delivered.lock().unwrap().clone();
    delivered.sort();
    assert_eq!(delivered, ["dead", "later", "new", "not applied"]);
    for in_doubt in ["in doubt", "sending", "accepted", "dead in doubt"] {
        assert_eq!(
            outbox.get(in_doubt).await.unwrap().unwrap().result_json(),
            Some(r#""paid before""#)
        );
    }
}
