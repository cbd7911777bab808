//! Tests that the approvals' table, the cache's table and the registry's added tables still work,
//! with rows in every state.

use std::time::Duration;

use serde_json::{Value, json};
use structout_runtime::approvals::{Approvals, State};
use structout_runtime::bundle::{BundleError, Registry, Traffic};
use structout_runtime::model::Reply;
use structout_runtime::outbox::{self, Outbox};
use structout_runtime::store::Store;
use structout_runtime::testing::Scripted;
use structout_runtime::{Cache, Decision, Report};

use super::outbox_and_registry::assert_includes;
use super::shop::{RESOLVED, Resolution, pay, resolved, track, track_with_lookup};
use super::{path, read_json};
use crate::support::bundles::node;
use crate::support::databases::{Database, on_both_databases};
use crate::support::script::script;

on_both_databases!(
    version_1_service_tables_read_whole,
    version_1_approvals_are_decided_and_resumed,
    version_1_cache_entries_serve,
    version_1_demands_hold_and_a_change_is_undone,
);

/// Restores the tables of `store-2` into `database`, and opens it.
async fn restored(database: &Database) -> Store {
    database
        .restore(&path("store-2/sqlite.db"), &path("store-2/postgres.sql"))
        .await;
    database.store().await
}

/// Returns all that the API shows of the tables.
async fn contents(store: Store) -> Value {
    let approvals = Approvals::open(store.clone()).await.unwrap();
    let mut runs = Vec::new();
    for state in [
        State::Waiting,
        State::Expired,
        State::Decided,
        State::Resuming,
        State::Done,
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

async fn version_1_service_tables_read_whole(database: &Database) {
    let name = if database.is_postgres() {
        "postgres"
    } else {
        "sqlite"
    };
    let pinned = read_json(&format!("store-2/{name}-contents.json"));
    assert_includes(&contents(restored(database).await).await, &pinned);
}

/// Resumes a decided run, asserts that it gives the right answer, and returns its report.
async fn resume(approvals: &Approvals, id: &str) -> Report {
    let client = script([Reply::text(RESOLVED)]).client();
    let resumed = approvals.resume(id, |paused| {
        client.resume::<Resolution>(paused).tool(pay()).run()
    });
    let outcome = resumed.await.unwrap().unwrap();
    assert_eq!(outcome.value, resolved());
    outcome.report
}

async fn version_1_approvals_are_decided_and_resumed(database: &Database) {
    let approvals = Approvals::open(restored(database).await).await.unwrap();
    let first_in = async |state| approvals.list(state, None, 100).await.unwrap().remove(0);

    let edited = first_in(State::Decided).await;
    let call = resume(&approvals, &edited.id).await.tool_calls.remove(0);
    assert!(
        call.status.is_success() && call.arguments.contains("150"),
        "{call:?}"
    );
    assert_eq!(
        call.decision.unwrap().reason.as_deref(),
        Some("only the lid")
    );

    // This run had no caller.
    let waiting = first_in(State::Waiting).await;
    approvals
        .decide(&waiting.id, "1", Decision::approve("lead"))
        .await
        .unwrap();
    let abandoned = approvals
        .release(&first_in(State::Resuming).await.id)
        .await
        .unwrap();
    for run in [waiting, abandoned] {
        let key = run.checkpoint.pending()[0].idempotency_key.clone().unwrap();
        assert_eq!(resume(&approvals, &run.id).await.tool_calls[0].result, key);
    }

    let expired = first_in(State::Expired).await;
    assert!(
        approvals
            .decide(&expired.id, "1", Decision::approve("lead"))
            .await
            .is_err()
    );
}

async fn version_1_cache_entries_serve(database: &Database) {
    let century = Duration::from_secs(100 * 365 * 24 * 3600);
    let cache = Cache::open(&restored(database).await)
        .await
        .unwrap()
        .expiry(century);
    // The model has no replies, so every answer has to come from the cache.
    let client = Scripted::texts([""; 0]).client().cache(cache);

    let voted = track(&client).votes(2).run().await.unwrap();
    assert_eq!(
        (voted.report.is_cached, voted.confidence("status")),
        (true, Some(1.0))
    );
    assert_eq!(voted.evidence("status").unwrap().source, "input");

    let looked_up = track_with_lookup(&client).run().await.unwrap();
    assert_eq!(
        (looked_up.report.is_cached, looked_up.value.status.as_str()),
        (true, "shipped")
    );
    assert_eq!(looked_up.evidence("status").unwrap().source, "find_parcel");
}

async fn version_1_demands_hold_and_a_change_is_undone(database: &Database) {
    let registry = Registry::open(restored(database).await).await.unwrap();
    let undone = registry.undo(&node()).await.unwrap().unwrap();
    assert!(undone.trial.is_none());

    // Version 2 passed a gate that is too lax, and version 3 the demanded one.
    let canary = async |version| {
        registry
            .canary(&node(), "triage", version, Traffic::Percent(5))
            .await
    };
    assert!(matches!(canary("2").await, Err(BundleError::Refused(_))));
    canary("3").await.unwrap();
}
