//! Tests the outbox under injected faults. Each test ends with one ticket, and with the same result
//! for every caller.

mod dead_letters;
mod intents;
mod store;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use structout_runtime::outbox::{
    Delivery, DeliveryError, Destination, Dispatcher, Entry, Intent, Outbox, OutboxError, State,
};
use structout_runtime::store::Store;
use tokio::sync::{Barrier, Notify, watch};

use crate::support::databases::{Database, on_both_databases};
use crate::support::helpdesk::{Fault, Helpdesk};

on_both_databases!(
    a_timeout_before_the_write_is_looked_up_and_resent,
    a_reply_lost_after_the_write_is_found_by_lookup,
    nothing_is_resent_while_the_lookup_fails,
    a_worker_killed_mid_delivery,
    a_worker_that_lost_its_lease_cannot_change_the_entry,
    a_repeated_callback_is_recorded_once,
    a_lost_callback_is_replaced_by_a_lookup,
    fifty_concurrent_replays_make_one_ticket,
    workers_share_a_backlog_without_overlap,
);

const KEY: &str = "ticket:shop-7:message-1";
const ACTION: &str = "create_ticket";
const HOUR: Duration = Duration::from_secs(3600);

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
    assert!(!outbox.record(&intent(KEY)).await.unwrap().repeated);
    (outbox, Helpdesk::new(database.folder(), faults))
}

/// Returns a dispatcher with no backoff, so that `drain` takes an entry to its final state.
fn dispatcher(outbox: &Outbox, helpdesk: &Helpdesk) -> Dispatcher<Helpdesk> {
    let dispatcher = outbox.dispatcher(ACTION, helpdesk.clone());
    dispatcher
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

/// Returns the entry under `KEY`.
async fn entry(outbox: &Outbox) -> Entry {
    outbox.get(KEY).await.unwrap().unwrap()
}

/// Asserts that the intent was delivered exactly once, and that a replay gets its result and sends
/// nothing.
async fn assert_one_ticket(database: &Database, helpdesk: &Helpdesk) {
    let outbox = open(database).await;
    let replay = outbox.record(&intent(KEY)).await.unwrap();
    assert!(replay.repeated && !replay.entry.in_doubt);
    assert_eq!(
        replay.entry.result::<Value>().unwrap(),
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

/// The test runs itself in a child process, where it plays the worker.
async fn a_worker_killed_mid_delivery(database: &Database) {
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

    for (after_the_write, calls) in [
        (true, &["look up"][..]),
        (false, &["look up", "deliver"][..]),
    ] {
        let (outbox, helpdesk) = outbox_with_intent(database, &[]).await;
        kill_a_worker(database, after_the_write);
        assert_eq!(helpdesk.tickets().len(), usize::from(after_the_write));
        assert_eq!(entry(&outbox).await.state, State::Sending);

        let survivor = dispatcher(&outbox, &helpdesk);
        assert_eq!(
            survivor.drain().await.unwrap(),
            0,
            "the dead worker's lease still holds"
        );
        make_entries_due(database).await;
        survivor.drain().await.unwrap();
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
        "outbox::a_worker_killed_mid_delivery::sqlite_store",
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
        Err(DeliveryError::permanent("late news"))
    }

    async fn look_up(&self, _entry: &Entry) -> Result<Option<Value>, DeliveryError> {
        Ok(None)
    }
}

async fn a_worker_that_lost_its_lease_cannot_change_the_entry(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[]).await;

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

async fn a_repeated_callback_is_recorded_once(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[Fault::AnswerByCallback]).await;

    assert_eq!(dispatcher(&outbox, &helpdesk).drain().await.unwrap(), 1);
    assert_eq!(entry(&outbox).await.state, State::Accepted);

    let callbacks = join_all((0..10).map(|_| outbox.complete(KEY, json!({ "ticket": 1 })))).await;
    let callbacks: Vec<_> = callbacks.into_iter().map(Result::unwrap).collect();
    assert_eq!(
        callbacks
            .iter()
            .filter(|callback| !callback.repeated)
            .count(),
        1
    );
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

    let stray = outbox.complete("never recorded", 1).await;
    assert!(
        matches!(stray, Err(OutboxError::NotFound { .. })),
        "{stray:?}"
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

async fn fifty_concurrent_replays_make_one_ticket(database: &Database) {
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
            let repeated = outbox.record(&intent(KEY)).await.unwrap().repeated;
            (
                repeated,
                outbox.wait(KEY, Duration::from_secs(120)).await.unwrap(),
            )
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
