//! Tests callers and workers that use one outbox at the same time.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use structout_runtime::outbox::Intent;
use tokio::sync::{Barrier, watch};

use super::{KEY, assert_one_ticket, dispatcher, intent, is_repeat, open};
use crate::support::databases::{Database, on_both_databases};
use crate::support::helpdesk::{Fault, Helpdesk};

on_both_databases!(
    fifty_concurrent_repeats_make_one_ticket,
    workers_share_a_backlog_without_overlap,
);

async fn fifty_concurrent_repeats_make_one_ticket(database: &Database) {
    let helpdesk = Helpdesk::new(database.folder(), &[Fault::LoseReply]);
    let outboxes = [open(database).await, open(database).await];

    let (stop, stopped) = watch::channel(());
    let workers = outboxes.each_ref().map(|outbox| {
        let worker = dispatcher(outbox, &helpdesk).poll(Duration::from_millis(5));
        let mut stopped = stopped.clone();
        tokio::spawn(async move {
            worker
                .run(async move { stopped.changed().await.unwrap() })
                .await
        })
    });

    let barrier = Arc::new(Barrier::new(50));
    let callers = outboxes.iter().cycle().take(50).map(|outbox| {
        let outbox = outbox.clone();
        let barrier = Arc::clone(&barrier);
        tokio::spawn(async move {
            barrier.wait().await;
            let repeated = is_repeat(&outbox, &intent(KEY)).await;
            let entry = outbox.wait(KEY, Duration::from_secs(120)).await.unwrap();
            (repeated, entry)
        })
    });

    let answers: Vec<_> = join_all(callers)
        .await
        .into_iter()
        .map(Result::unwrap)
        .collect();
    stop.send(()).unwrap();
    for worker in workers {
        worker.await.unwrap().unwrap();
    }

    assert_eq!(answers.iter().filter(|(repeated, _)| !repeated).count(), 1);
    assert!(
        answers
            .iter()
            .all(|(_, entry)| entry.result_json() == Some(r#"{"ticket":1}"#))
    );
    assert_one_ticket(database, &helpdesk).await;
}

async fn workers_share_a_backlog_without_overlap(database: &Database) {
    let outbox = open(database).await;
    let helpdesk = Helpdesk::new(database.folder(), &[]);
    // Every number has two digits, so the keys are in sorted order.
    let keys: Vec<_> = (10..40).map(|number| format!("ticket:{number}")).collect();
    for key in &keys {
        outbox.record(&intent(key)).await.unwrap();
    }
    outbox
        .record(&Intent::new("mail:1", "send_mail", ()).unwrap())
        .await
        .unwrap();

    let worker = dispatcher(&outbox, &helpdesk);
    let attempts = join_all((0..4).map(|_| worker.drain())).await;

    assert_eq!(attempts.into_iter().map(Result::unwrap).sum::<u64>(), 30);
    let mut tickets = helpdesk.tickets();
    tickets.sort();
    assert_eq!(tickets, keys);
    assert_eq!(
        outbox.counts().await.unwrap().backlog,
        1,
        "another action's intent is left alone"
    );
}
