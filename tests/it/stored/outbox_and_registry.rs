//! Tests that the outbox's and the registry's version 1 tables still work, with rows in every
//! state.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use structout_runtime::Checkpoint;
use structout_runtime::Decision;
use structout_runtime::approvals::Approvals;
use structout_runtime::bundle::{BundleError, Node, Registry, Router, Stage};
use structout_runtime::model::Reply;
use structout_runtime::outbox::{
    Delivery, DeliveryError, Destination, Entry, Intent, Outbox, OutboxError, State,
};
use structout_runtime::store::Store;
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;

use super::shop::{RESOLVED, Resolution, pay, resolve};
use super::{path, read_json};
use crate::support::databases::{Database, on_both_databases};
use crate::support::script::{script, statuses, tool_calls};

on_both_databases!(
    version_1_tables_read_whole,
    a_version_1_outbox_finishes_its_work_and_repeats_none,
    a_version_1_registry_serves_and_rolls_back,
    a_version_1_checkpoint_resumes_and_ends_its_hold,
    version_1_tables_read_whole_without_a_migration,
);

/// Restores the tables of `store-1` into `database`, and opens it.
async fn restored(database: &Database) -> Store {
    database
        .restore(&path("store-1/sqlite.db"), &path("store-1/postgres.sql"))
        .await;
    database.store().await
}

/// Returns the name of the stored JSON file `name` for this kind of database.
fn file_of(database: &Database, name: &str) -> String {
    let kind = if database.is_postgres() {
        "postgres"
    } else {
        "sqlite"
    };
    format!("store-1/{kind}-{name}.json")
}

fn node(name: &str) -> Node {
    name.parse().unwrap()
}

/// Returns all that the API shows of the tables.
async fn contents(outbox: Outbox, registry: Registry) -> Value {
    let mut entries = Vec::new();
    for state in [
        State::Pending,
        State::Sending,
        State::Accepted,
        State::Delivered,
        State::Dead,
    ] {
        let listed = outbox.list(state, None, 100).await.unwrap();
        assert!(!listed.is_empty(), "{state}");
        entries.extend(listed);
    }

    json!({
        "entries": entries,
        "bundles": registry.list().await.unwrap(),
        "releases": registry.releases().await.unwrap(),
        "counts": registry.counts(&node("production/desk")).await.unwrap(),
        "shadow counts": registry.counts(&node("staging/shadow")).await.unwrap(),
        "history": registry.history(1000).await.unwrap(),
    })
}

/// Asserts that `now` has everything in `pinned`. A later release may show more.
pub(super) fn assert_includes(now: &Value, pinned: &Value) {
    match (now, pinned) {
        (Value::Array(now), Value::Array(pinned)) if now.len() == pinned.len() => {
            for (now, pinned) in now.iter().zip(pinned) {
                assert_includes(now, pinned);
            }
        }
        (_, Value::Object(members)) => {
            for (key, pinned) in members {
                assert_includes(&now[key], pinned);
            }
        }
        _ => assert_eq!(now, pinned),
    }
}

async fn version_1_tables_read_whole(database: &Database) {
    let store = restored(database).await;
    Approvals::open(store.clone()).await.unwrap();
    let now = contents(
        Outbox::open(store.clone()).await.unwrap(),
        Registry::open(store).await.unwrap(),
    );
    assert_includes(&now.await, &read_json(&file_of(database, "contents")));
}

async fn version_1_tables_read_whole_without_a_migration(database: &Database) {
    let store = restored(database).await;
    let migrations = async || {
        database
            .sql("SELECT component FROM structout_migrations ORDER BY 1")
            .await
    };
    let before = migrations().await;

    let outbox = Outbox::open_existing(store.clone()).await.unwrap().unwrap();
    let registry = Registry::open_existing(store).await.unwrap();
    let rehearsed = registry
        .clone()
        .dry_run()
        .rollback(&node("production/desk"))
        .await
        .unwrap();

    assert!(rehearsed.trial.is_none());
    assert_includes(
        &contents(outbox, registry).await,
        &read_json(&file_of(database, "contents")),
    );
    assert_eq!(migrations().await, before);
}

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
    let outbox = Outbox::open(restored(database).await).await.unwrap();

    let repeat = outbox.record(&intent("delivered")).await.unwrap();
    assert_eq!(
        (repeat.repeated, repeat.entry.result_json()),
        (true, Some(r#"{"receipt":17}"#))
    );
    let other = outbox
        .record(&Intent::new("delivered", "pay", 1).unwrap())
        .await;
    assert!(matches!(other, Err(OutboxError::Conflict { .. })));
    assert!(
        outbox.record(&intent("later")).await.unwrap().entry.id > 9,
        "ids go on from the stored ones"
    );

    // Each stored entry's key names its state. One that may have been sent is looked up, and not
    // sent again.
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

/// Returns the versions that the node `name` serves to twenty keys, one digit for each.
async fn served(registry: &Registry, name: &str) -> String {
    let client = Scripted::from_fn(|_| Ok(Reply::text(RESOLVED))).client();
    let router = Router::new(registry, &node(name))
        .registry_timeout(Duration::from_secs(60))
        .redact(str::to_owned);

    let mut versions = String::new();
    for key in 0..20 {
        let outcome = router
            .run(&format!("t{key}"), resolve(&client).tool(pay()))
            .await
            .unwrap();
        versions += &outcome.report.prompt_version.unwrap().version;
        router.flush().await.unwrap();
    }
    versions
}

async fn a_version_1_registry_serves_and_rolls_back(database: &Database) {
    let registry = Registry::open(restored(database).await).await.unwrap();
    assert_eq!(
        served(&registry, "production/desk").await,
        "33222322333323322332"
    );
    assert_eq!(
        served(&registry, "staging/tenants").await,
        "23222222222222222222"
    );
    assert_eq!(served(&registry, "staging/shadow").await, "2".repeat(20));

    for version in ["1", "2", "3", "4"] {
        assert_eq!(registry.get("desk", version).await.unwrap().check(), []);
    }
    assert!(matches!(
        registry.get("desk", "5").await,
        Err(BundleError::NotFound(_))
    ));

    let production = node("production/desk");
    assert!(matches!(
        registry.promote(&production, "desk", "3").await,
        Err(BundleError::Refused(_))
    ));
    for stable in ["2", "1"] {
        assert_eq!(
            registry.rollback(&production).await.unwrap().stable.version,
            stable
        );
    }

    let held = registry
        .retention(Duration::ZERO)
        .retire("desk", "4", Stage::Deleted)
        .await
        .unwrap_err();
    assert!(held.to_string().contains("audit"), "{held}");
}

async fn a_version_1_checkpoint_resumes_and_ends_its_hold(database: &Database) {
    let registry = Registry::open(restored(database).await).await.unwrap();
    let mut checkpoint: Checkpoint = read_json(&file_of(database, "checkpoint"));
    let key = checkpoint.pending()[0].idempotency_key.clone().unwrap();
    checkpoint
        .decide("large", Decision::approve("lead"))
        .unwrap();

    let model = script([
        tool_calls(&[("again", "pay", r#"{"order":7,"amount":"5.50"}"#)]),
        Reply::text(RESOLVED),
    ]);
    let router =
        Router::new(&registry, &node("production/desk")).registry_timeout(Duration::from_secs(60));

    let resumed = model.client().resume::<Resolution>(checkpoint).tool(pay());
    let report = router.run("t0", resumed).await.unwrap().report;

    assert_eq!(
        statuses(&report),
        [ToolStatus::Ok, ToolStatus::Ok, ToolStatus::Repeated]
    );
    assert_eq!(report.tool_calls[1].result, key);
    assert!(
        model.requests()[0]
            .instructions
            .starts_with("Resolve it for Acme.")
    );
    assert_eq!(registry.history(1).await.unwrap()[0].action, "unhold");
}
