//! Tests retries with backoff, and the dead letters that are left for a person.

use serde_json::json;
use structout_runtime::outbox::{OutboxError, State};

use super::{
    HOUR, KEY, assert_one_ticket, dispatcher, entry, intent, make_entries_due, outbox_with_intent,
};
use crate::support::databases::{Database, on_both_databases};
use crate::support::helpdesk::Fault;

on_both_databases!(
    the_backoff_doubles,
    an_entry_that_keeps_failing_becomes_a_dead_letter,
    a_last_attempt_in_doubt_is_still_looked_up,
    a_retried_entry_in_doubt_is_looked_up_first,
    permanent_failures_are_listed_in_pages,
    a_result_too_large_to_keep_is_not_sent_again,
);

async fn the_backoff_doubles(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[Fault::Unreachable; 3]).await;
    let worker = dispatcher(&outbox, &helpdesk).backoff(HOUR);

    for nominal_minutes in [60, 120, 240] {
        assert_eq!(worker.drain().await.unwrap(), 1);
        let due = database
            .sql("SELECT CAST((due_ms - created_ms) / 60000 AS TEXT) FROM structout_outbox")
            .await;
        let minutes: u64 = due[0].parse().unwrap();
        // Jitter may shorten a backoff by a quarter, and the test itself takes some time.
        assert!(
            (nominal_minutes * 3 / 4..nominal_minutes + 10).contains(&minutes),
            "{minutes} of {nominal_minutes}"
        );
        make_entries_due(database).await;
    }

    worker.drain().await.unwrap();
    assert_eq!(
        helpdesk.calls(),
        ["deliver"; 4],
        "a delivery that certainly had no effect needs no lookup"
    );
    assert_one_ticket(database, &helpdesk).await;
}

async fn an_entry_that_keeps_failing_becomes_a_dead_letter(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[Fault::Unreachable; 4]).await;
    let worker = dispatcher(&outbox, &helpdesk).max_attempts(3);

    assert_eq!(worker.drain().await.unwrap(), 3);
    let dead = outbox.wait(KEY, HOUR).await.unwrap();
    assert_eq!(
        (dead.state, dead.attempts, dead.in_doubt),
        (State::Dead, 3, false)
    );
    assert_eq!(dead.last_error.unwrap(), "connection refused");
    let counts = outbox.counts().await.unwrap();
    assert_eq!((counts.backlog, counts.oldest, counts.dead), (0, None, 1));
    assert_eq!(
        outbox.record(&intent(KEY)).await.unwrap().entry.state,
        State::Dead,
        "recording the intent again does not retry it"
    );

    assert_eq!(outbox.retry(KEY).await.unwrap().state, State::Pending);
    // The first attempt meets the fourth fault, and the second succeeds.
    assert_eq!(worker.drain().await.unwrap(), 2);

    assert!(matches!(
        outbox.retry(KEY).await,
        Err(OutboxError::NotDead {
            state: State::Delivered,
            ..
        })
    ));
    assert!(matches!(
        outbox.retry("never recorded").await,
        Err(OutboxError::NotFound { .. })
    ));
    assert_one_ticket(database, &helpdesk).await;
}

async fn a_last_attempt_in_doubt_is_still_looked_up(database: &Database) {
    let (outbox, helpdesk) =
        outbox_with_intent(database, &[Fault::HangBeforeWrite, Fault::LoseReply]).await;
    let worker = dispatcher(&outbox, &helpdesk).max_attempts(1);

    worker.drain().await.unwrap();
    assert_eq!(helpdesk.calls(), ["deliver", "look up"]);

    assert_eq!(
        outbox.retry(KEY).await.unwrap().last_error.unwrap(),
        "the delivery timed out after 20ms"
    );
    worker.drain().await.unwrap();
    assert_eq!(helpdesk.calls()[2..], ["look up", "deliver", "look up"]);
    assert_one_ticket(database, &helpdesk).await;
}

async fn a_retried_entry_in_doubt_is_looked_up_first(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[Fault::LoseReply]).await;
    let helpdesk = helpdesk.failing_lookups(2);
    let worker = dispatcher(&outbox, &helpdesk).max_attempts(2);

    worker.drain().await.unwrap();
    let dead = entry(&outbox).await;
    assert_eq!((dead.state, dead.in_doubt), (State::Dead, true));

    outbox.retry(KEY).await.unwrap();
    worker.drain().await.unwrap();
    assert_eq!(
        helpdesk.calls(),
        ["deliver", "look up", "look up", "look up"]
    );
    assert_one_ticket(database, &helpdesk).await;
}

async fn permanent_failures_are_listed_in_pages(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[Fault::Reject; 3]).await;
    for key in ["second", "third", "fourth"] {
        outbox.record(&intent(key)).await.unwrap();
    }

    assert_eq!(dispatcher(&outbox, &helpdesk).drain().await.unwrap(), 4);

    let page = outbox.list(State::Dead, None, 2).await.unwrap();
    let rest = outbox
        .list(State::Dead, Some(page[1].id), usize::MAX)
        .await
        .unwrap();
    let keys: Vec<_> = page
        .iter()
        .chain(&rest)
        .map(|entry| entry.key.as_str())
        .collect();
    assert_eq!((page.len(), keys), (2, vec![KEY, "second", "third"]));
    // The NUL in the error's message is stored as an escape.
    assert_eq!(page[0].last_error.as_deref(), Some("no such queue\\0"));
    assert_eq!(
        serde_json::to_value(&page[0]).unwrap()["arguments"]["order"],
        "A-102"
    );
}

async fn a_result_too_large_to_keep_is_not_sent_again(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[Fault::HugeResult]).await;

    dispatcher(&outbox, &helpdesk).drain().await.unwrap();

    let dead = entry(&outbox).await;
    assert_eq!((dead.state, dead.in_doubt), (State::Dead, true));
    assert!(
        dead.last_error
            .unwrap()
            .starts_with("it took effect, but the result must be at most")
    );

    outbox.complete(KEY, json!({ "ticket": 1 })).await.unwrap();
    assert_one_ticket(database, &helpdesk).await;
}
