//! Tests that a registry goes on from its version 1 tables.

use std::time::Duration;

use structout_runtime::bundle::{BundleError, Registry, Router, Stage, Traffic};
use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Checkpoint, Decision};

use super::read_json;
use super::shop::{RESOLVED, Resolution, pay, resolve};
use super::tables::{node_named, restore, stored_file};
use crate::support::bundles::node;
use crate::support::databases::{Database, on_both_databases};
use crate::support::script::{script, statuses, tool_calls};

on_both_databases!(
    a_version_1_registry_serves_and_rolls_back,
    a_version_1_checkpoint_resumes_and_ends_its_hold,
    a_version_1_registry_undoes_a_change_and_keeps_its_gate_demands,
);

/// Returns the versions that the node `name` serves to twenty keys, one digit for each.
async fn served_versions(registry: &Registry, name: &str) -> String {
    let client = Scripted::from_fn(|_| Ok(Reply::text(RESOLVED))).client();
    let router = Router::new(registry, &node_named(name))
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
    let registry = Registry::open(restore(database, "store-1").await)
        .await
        .unwrap();

    // Each key stays with the version that it had: under a canary by percentage, under one by
    // tenant, and under a shadow.
    assert_eq!(
        served_versions(&registry, "production/desk").await,
        "33222322333323322332"
    );
    assert_eq!(
        served_versions(&registry, "staging/tenants").await,
        "23222222222222222222"
    );
    assert_eq!(
        served_versions(&registry, "staging/shadow").await,
        "2".repeat(20)
    );

    for version in ["1", "2", "3", "4"] {
        assert_eq!(registry.get("desk", version).await.unwrap().check(), []);
    }
    assert!(matches!(
        registry.get("desk", "5").await,
        Err(BundleError::NotFound(_))
    ));

    let production = node_named("production/desk");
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

    // A stored hold, whose reason is an audit, keeps version 4 from being deleted.
    let refusal = registry
        .retention(Duration::ZERO)
        .retire("desk", "4", Stage::Deleted)
        .await
        .unwrap_err();
    assert!(refusal.to_string().contains("audit"), "{refusal}");
}

async fn a_version_1_checkpoint_resumes_and_ends_its_hold(database: &Database) {
    let registry = Registry::open(restore(database, "store-1").await)
        .await
        .unwrap();
    let mut checkpoint: Checkpoint = read_json(&stored_file(database, "store-1", "checkpoint"));
    let key = checkpoint.pending()[0].idempotency_key.clone().unwrap();
    checkpoint
        .decide("large", Decision::approve("lead"))
        .unwrap();

    let model = script([
        tool_calls(&[("again", "pay", r#"{"order":7,"amount":"5.50"}"#)]),
        Reply::text(RESOLVED),
    ]);
    let router = Router::new(&registry, &node_named("production/desk"))
        .registry_timeout(Duration::from_secs(60));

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

async fn a_version_1_registry_undoes_a_change_and_keeps_its_gate_demands(database: &Database) {
    let registry = Registry::open(restore(database, "store-2").await)
        .await
        .unwrap();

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
