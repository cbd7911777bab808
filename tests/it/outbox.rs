//! Tests the outbox under injected faults. This file has the helpers that those tests share.
//!
//! Whatever the fault, an intent has to end as one ticket, with the same result for every caller.

mod callbacks;
mod concurrency;
mod dead_letters;
mod intents;
mod leases;
mod lookups;
mod store;

use std::time::Duration;

use serde_json::{Value, json};
use structout_runtime::outbox::{Dispatcher, Entry, Intent, Outbox};

use crate::support::databases::Database;
use crate::support::helpdesk::{Fault, Helpdesk};

/// The idempotency key of the intent that most tests record.
const KEY: &str = "ticket:shop-7:message-1";
const ACTION: &str = "create_ticket";
const HOUR: Duration = Duration::from_secs(3600);

/// Returns an intent to create a ticket, whose arguments are the same for every key.
fn intent(key: &str) -> Intent {
    Intent::new(
        key,
        ACTION,
        json!({ "order": "A-102", "summary": "The grinder is stuck" }),
    )
    .unwrap()
}

async fn open(database: &Database) -> Outbox {
    Outbox::open(database.store().await).await.unwrap()
}

/// Returns an outbox with one recorded intent, and a helpdesk that fails in these ways.
async fn outbox_with_intent(database: &Database, faults: &[Fault]) -> (Outbox, Helpdesk) {
    let outbox = open(database).await;
    assert!(!is_repeat(&outbox, &intent(KEY)).await);
    (outbox, Helpdesk::new(database.folder(), faults))
}

/// Returns a dispatcher with no backoff, so that `drain` takes an entry to its final state.
fn dispatcher(outbox: &Outbox, helpdesk: &Helpdesk) -> Dispatcher<Helpdesk> {
    outbox
        .dispatcher(ACTION, helpdesk.clone())
        .backoff(Duration::ZERO)
        .timeout(Duration::from_millis(20))
        .lease(HOUR)
}

/// Ends every lease and backoff, as waiting would.
async fn make_entries_due(database: &Database) {
    database
        .sql("UPDATE structout_outbox SET due_ms = 0 WHERE due_ms IS NOT NULL")
        .await;
}

/// Records an intent, and returns true if it had been recorded before.
async fn is_repeat(outbox: &Outbox, intent: &Intent) -> bool {
    outbox.record(intent).await.unwrap().repeated
}

/// Returns the entry under `KEY`.
async fn entry(outbox: &Outbox) -> Entry {
    outbox.get(KEY).await.unwrap().unwrap()
}

/// Asserts that the intent was delivered exactly once, and that a repeat gets its result and sends
/// nothing.
async fn assert_one_ticket(database: &Database, helpdesk: &Helpdesk) {
    let outbox = open(database).await;
    let repeat = outbox.record(&intent(KEY)).await.unwrap();
    assert!(repeat.repeated && !repeat.entry.in_doubt);
    assert_eq!(
        repeat.entry.result::<Value>().unwrap(),
        Some(json!({ "ticket": 1 }))
    );

    make_entries_due(database).await;
    assert_eq!(dispatcher(&outbox, helpdesk).drain().await.unwrap(), 0);
    assert_eq!(helpdesk.tickets(), [KEY]);
    let counts = outbox.counts().await.unwrap();
    assert_eq!((counts.backlog, counts.delivered, counts.dead), (0, 1, 0));
}

/// Empties the outbox and the helpdesk, for the next round of a test.
async fn reset(database: &Database) {
    database.sql("DELETE FROM structout_outbox").await;
    std::fs::remove_file(database.folder().join("tickets.txt")).unwrap();
}
