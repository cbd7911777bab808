//! Restores the stored databases, and tests that their rows in every state still read.
//!
//! `store-1` has the outbox and the registry. `store-2` adds the approvals, the cache and the
//! registry's later tables. Each folder has a SQLite file and a PostgreSQL dump.

use serde_json::{Value, json};
use structout_runtime::approvals::{self, Approvals};
use structout_runtime::bundle::{Node, Registry};
use structout_runtime::outbox::{self, Outbox};
use structout_runtime::store::Store;

use super::{path, read_json};
use crate::support::bundles::node;
use crate::support::databases::{Database, on_both_databases};

on_both_databases!(
    version_1_outbox_and_registry_tables_lose_nothing_when_read,
    version_1_tables_are_read_without_a_migration,
    version_1_approvals_and_added_tables_lose_nothing_when_read,
);

/// Restores the tables of the stored `folder` into `database`, and opens it.
pub async fn restore(database: &Database, folder: &str) -> Store {
    let sqlite_file = path(&format!("{folder}/sqlite.db"));
    let postgres_dump = path(&format!("{folder}/postgres.sql"));
    database.restore(&sqlite_file, &postgres_dump).await;
    database.store().await
}

/// Returns the name of the JSON file `name` in the stored `folder`, for this kind of database.
pub fn stored_file(database: &Database, folder: &str, name: &str) -> String {
    let kind = if database.is_postgres() {
        "postgres"
    } else {
        "sqlite"
    };
    format!("{folder}/{kind}-{name}.json")
}

/// Parses a node's name, such as `production/desk`.
pub fn node_named(name: &str) -> Node {
    name.parse().unwrap()
}

/// Asserts that `current` has everything in `pinned`. A later release may show more.
fn assert_includes(current: &Value, pinned: &Value) {
    match (current, pinned) {
        (Value::Array(current), Value::Array(pinned)) if current.len() == pinned.len() => {
            for (current, pinned) in current.iter().zip(pinned) {
                assert_includes(current, pinned);
            }
        }
        (_, Value::Object(members)) => {
            for (key, pinned) in members {
                assert_includes(&current[key], pinned);
            }
        }
        _ => assert_eq!(current, pinned),
    }
}

/// Returns all that the API shows of the tables in `store-1`.
async fn store_1_contents(outbox: Outbox, registry: Registry) -> Value {
    let mut entries = Vec::new();
    for state in [
        outbox::State::Pending,
        outbox::State::Sending,
        outbox::State::Accepted,
        outbox::State::Delivered,
        outbox::State::Dead,
    ] {
        let listed = outbox.list(state, None, 100).await.unwrap();
        assert!(!listed.is_empty(), "{state}");
        entries.extend(listed);
    }

    json!({
        "entries": entries,
        "bundles": registry.list().await.unwrap(),
        "releases": registry.releases().await.unwrap(),
        "counts": registry.counts(&node_named("production/desk")).await.unwrap(),
        "shadow counts": registry.counts(&node_named("staging/shadow")).await.unwrap(),
        "history": registry.history(1000).await.unwrap(),
    })
}

/// Returns all that the API shows of the tables in `store-2`.
async fn store_2_contents(store: Store) -> Value {
    let approvals = Approvals::open(store.clone()).await.unwrap();
    let mut runs = Vec::new();
    for state in [
        approvals::State::Waiting,
        approvals::State::Expired,
        approvals::State::Decided,
        approvals::State::Resuming,
        approvals::State::Done,
    ] {
        let listed = approvals.list(state, None, 100).await.unwrap();
        assert!(!listed.is_empty(), "{state:?}");
        for run in listed {
            runs.push(json!([
                run.number,
                run.id,
                run.state,
                run.since_unix_ms,
                run.checkpoint
            ]));
        }
    }

    let outbox = Outbox::open(store.clone()).await.unwrap();
    let registry = Registry::open(store).await.unwrap();
    json!({
        "approvals": runs,
        "cancelled": outbox.list(outbox::State::Cancelled, None, 100).await.unwrap(),
        "releases": registry.releases().await.unwrap(),
        "counts": registry.counts(&node()).await.unwrap(),
        "history": registry.history(1000).await.unwrap(),
    })
}

async fn version_1_outbox_and_registry_tables_lose_nothing_when_read(database: &Database) {
    let store = restore(database, "store-1").await;
    let pinned = read_json(&stored_file(database, "store-1", "contents"));

    // Opening the approvals adds their table, which must leave the other tables alone.
    Approvals::open(store.clone()).await.unwrap();
    let outbox = Outbox::open(store.clone()).await.unwrap();
    let registry = Registry::open(store).await.unwrap();

    assert_includes(&store_1_contents(outbox, registry).await, &pinned);
}

async fn version_1_tables_are_read_without_a_migration(database: &Database) {
    let store = restore(database, "store-1").await;
    let migrations = async || {
        database
            .sql("SELECT component FROM structout_migrations ORDER BY 1")
            .await
    };
    let before = migrations().await;

    let outbox = Outbox::open_existing(store.clone()).await.unwrap().unwrap();
    let registry = Registry::open_existing(store).await.unwrap();
    let dry_run_release = registry
        .clone()
        .dry_run()
        .rollback(&node_named("production/desk"))
        .await
        .unwrap();

    assert!(dry_run_release.trial.is_none());
    assert_includes(
        &store_1_contents(outbox, registry).await,
        &read_json(&stored_file(database, "store-1", "contents")),
    );
    assert_eq!(migrations().await, before);
}

async fn version_1_approvals_and_added_tables_lose_nothing_when_read(database: &Database) {
    let store = restore(database, "store-2").await;
    let pinned = read_json(&stored_file(database, "store-2", "contents"));

    assert_includes(&store_2_contents(store).await, &pinned);
}
