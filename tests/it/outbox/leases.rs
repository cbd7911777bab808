//! Tests the lease by which one worker at a time owns an entry, when workers die or stall.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::Value;
use structout_runtime::outbox::{Delivery, DeliveryError, Destination, Entry, Outbox, State};
use structout_runtime::store::Store;
use tokio::sync::Notify;

use super::{
    ACTION, HOUR, KEY, assert_one_ticket, dispatcher, entry, make_entries_due, outbox_with_intent,
    reset,
};
use crate::support::databases::{Database, on_both_databases};
use crate::support::helpdesk::Helpdesk;

on_both_databases!(
    a_killed_workers_entry_is_delivered_once_by_its_successor,
    a_worker_that_lost_its_lease_cannot_change_the_entry,
    a_lease_too_short_for_an_attempt_is_refused,
);

/// The variable that makes the test process play the worker, and holds its store's location.
const WORKER_STORE: &str = "STRUCTOUT_TEST_WORKER_STORE";

/// The variable that holds the helpdesk's folder, if the worker is to make the ticket.
const WORKER_HELPDESK: &str = "STRUCTOUT_TEST_WORKER_HELPDESK";

/// The line by which the worker says that it is ready to be killed.
const MID_DELIVERY: &str = "the worker is in mid-delivery";

/// A destination that blocks in mid-delivery, after making the ticket if it has a helpdesk.
struct BlocksUntilKilled(Option<Helpdesk>);

impl Destination for BlocksUntilKilled {
    async fn deliver(&self, entry: &Entry) -> Result<Delivery, DeliveryError> {
        if let Some(helpdesk) = &self.0 {
            helpdesk.create(&entry.key);
        }
        println!("{MID_DELIVERY}");
        // This blocks until the worker is killed, or until the pipe closes because the test has
        // failed.
        std::io::stdin().read_line(&mut String::new())?;
        std::process::exit(1)
    }

    async fn look_up(&self, _entry: &Entry) -> Result<Option<Value>, DeliveryError> {
        Ok(None)
    }
}

/// This test runs itself in a child process, where it acts as the worker that is killed.
async fn a_killed_workers_entry_is_delivered_once_by_its_successor(database: &Database) {
    if let Some(location) = std::env::var_os(WORKER_STORE) {
        let outbox = Outbox::open(Store::open(location).await.unwrap())
            .await
            .unwrap();
        let helpdesk = std::env::var(WORKER_HELPDESK)
            .ok()
            .map(|folder| Helpdesk::new(folder.as_ref(), &[]));
        let attempts = outbox
            .dispatcher(ACTION, BlocksUntilKilled(helpdesk))
            .lease(HOUR)
            .drain()
            .await;
        panic!("the worker should have been killed, but ended with {attempts:?}");
    }

    // Each row says whether the worker has created the ticket, and which calls its successor makes.
    for (after_the_write, calls) in [
        (true, &["look up"][..]),
        (false, &["look up", "deliver"][..]),
    ] {
        let (outbox, helpdesk) = outbox_with_intent(database, &[]).await;
        kill_a_worker(database, after_the_write);
        assert_eq!(helpdesk.tickets().len(), usize::from(after_the_write));
        assert_eq!(entry(&outbox).await.state, State::Sending);

        let successor = dispatcher(&outbox, &helpdesk);
        assert_eq!(
            successor.drain().await.unwrap(),
            0,
            "the dead worker's lease still holds"
        );

        make_entries_due(database).await;
        successor.drain().await.unwrap();
        assert_eq!(helpdesk.calls(), calls);
        assert_one_ticket(database, &helpdesk).await;
        reset(database).await;
    }
}

/// Starts a worker in a child process, and kills it in mid-delivery.
fn kill_a_worker(database: &Database, after_the_write: bool) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        "--exact",
        "outbox::leases::a_killed_workers_entry_is_delivered_once_by_its_successor::sqlite_store",
        "--nocapture",
    ]);
    // A killed process leaves its scratch files behind, so they go where this test cleans up.
    command
        .env(WORKER_STORE, database.location())
        .env("TMPDIR", database.folder());
    if after_the_write {
        command.env(WORKER_HELPDESK, database.folder());
    }

    let mut worker = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();

    let mut lines = BufReader::new(worker.stdout.take().unwrap())
        .lines()
        .map_while(Result::ok);
    let reached = lines.any(|line| line.contains(MID_DELIVERY));
    worker.kill().unwrap();
    worker.wait().unwrap();

    assert!(reached, "the worker ended before it began the delivery");
}

/// A destination that waits in mid-delivery until it is told to go on, and then fails permanently.
#[derive(Clone, Default)]
struct Stalled {
    reached: Arc<Notify>,
    resume: Arc<Notify>,
}

impl Destination for Stalled {
    async fn deliver(&self, _entry: &Entry) -> Result<Delivery, DeliveryError> {
        self.reached.notify_one();
        self.resume.notified().await;
        Err(DeliveryError::permanent("a late failure"))
    }

    async fn look_up(&self, _entry: &Entry) -> Result<Option<Value>, DeliveryError> {
        Ok(None)
    }
}

async fn a_worker_that_lost_its_lease_cannot_change_the_entry(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[]).await;

    // Two workers stall in mid-delivery. The second takes over when the first one's lease ends.
    let mut workers = Vec::new();
    for _ in 0..2 {
        make_entries_due(database).await;
        let stalled = Stalled::default();
        let worker = outbox
            .dispatcher(ACTION, stalled.clone())
            .timeout(HOUR)
            .lease(HOUR * 3);
        let task = tokio::spawn(async move { worker.step().await });
        stalled.reached.notified().await;
        workers.push((stalled, task));
    }

    // The first worker's failure comes while the second holds the lease.
    for ((stalled, task), state) in workers.into_iter().zip([State::Sending, State::Dead]) {
        stalled.resume.notify_one();
        assert!(task.await.unwrap().unwrap());
        assert_eq!(entry(&outbox).await.state, state);
    }

    outbox.retry(KEY).await.unwrap();
    dispatcher(&outbox, &helpdesk).drain().await.unwrap();
    assert_one_ticket(database, &helpdesk).await;
}

async fn a_lease_too_short_for_an_attempt_is_refused(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[]).await;

    let error = dispatcher(&outbox, &helpdesk)
        .timeout(HOUR)
        .run(std::future::pending())
        .await
        .unwrap_err();

    assert_eq!(
        error.to_string(),
        "a dispatcher's lease (3600s) must be more than twice its time-out (3600s)"
    );
    assert_eq!(entry(&outbox).await.attempts, 0);
}
