//! Tests that a delivery whose effect is unknown is looked up before it is sent again.

use super::{assert_one_ticket, dispatcher, entry, outbox_with_intent, reset};
use crate::support::databases::{Database, on_both_databases};
use crate::support::helpdesk::Fault;

on_both_databases!(
    a_timeout_before_the_write_is_looked_up_and_resent,
    a_reply_lost_after_the_write_is_found_by_lookup,
    nothing_is_resent_while_the_lookup_fails,
);

async fn a_timeout_before_the_write_is_looked_up_and_resent(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[Fault::HangBeforeWrite]).await;

    dispatcher(&outbox, &helpdesk).drain().await.unwrap();

    assert_eq!(helpdesk.calls(), ["deliver", "look up", "deliver"]);
    assert_eq!(
        entry(&outbox).await.last_error.unwrap(),
        "the delivery timed out after 20ms"
    );
    assert_one_ticket(database, &helpdesk).await;
}

async fn a_reply_lost_after_the_write_is_found_by_lookup(database: &Database) {
    for fault in [
        Fault::LoseReply,
        Fault::HangAfterWrite,
        Fault::PanicAfterWrite,
    ] {
        let (outbox, helpdesk) = outbox_with_intent(database, &[fault]).await;

        dispatcher(&outbox, &helpdesk).drain().await.unwrap();

        assert_eq!(helpdesk.calls(), ["deliver", "look up"], "{fault:?}");
        assert_one_ticket(database, &helpdesk).await;
        reset(database).await;
    }
}

async fn nothing_is_resent_while_the_lookup_fails(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[Fault::LoseReply]).await;
    let helpdesk = helpdesk.failing_lookups(2);

    dispatcher(&outbox, &helpdesk).drain().await.unwrap();

    assert_eq!(
        helpdesk.calls(),
        ["deliver", "look up", "look up", "look up"]
    );
    assert_one_ticket(database, &helpdesk).await;
}
