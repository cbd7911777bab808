//! Tests which bundle a router serves to canary keys, to old and new programs and to resumed runs,
//! and how it counts runs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use structout_runtime::bundle::{Router, Stage, Traffic};
use structout_runtime::{Checkpoint, Decision, ErrorKind};

use super::{
    assert_refused, caching_router, deprecate_and_disable, refund_tool, refunding_model,
    start_trial, two_versions_with_a_tool, uncached_router, version_served,
};
use crate::support::bundles::{
    BundleFiles, Refund, Ticket, WiderTicket, fixed_model, node, registry_with, versions,
};
use crate::support::databases::{Database, on_both_databases};
use crate::support::tickets::customer;

on_both_databases!(
    a_canary_is_sticky_and_grows_without_losing_keys,
    old_and_new_programs_each_get_a_bundle_that_fits,
    a_router_sets_the_variables_that_a_bundle_has_and_ignores_the_others,
    a_checkpoint_keeps_its_version_and_holds_its_bundle,
    counts_can_be_limited_to_a_time_window
);

/// Returns those of the keys 0 to 99 that get version 2.
async fn keys_on_v2(router: &Router) -> BTreeSet<u8> {
    let mut keys = BTreeSet::new();
    for key in 0..100 {
        let served = version_served::<Ticket>(router, &key.to_string()).await;
        if served.version == "2" {
            keys.insert(key);
        }
    }
    keys
}

async fn a_canary_is_sticky_and_grows_without_losing_keys(database: &Database) {
    let registry = registry_with(database, &versions(2)).await;
    let router = uncached_router(&registry);

    start_trial(&registry, "2", Traffic::Percent(20)).await;
    let few = keys_on_v2(&router).await;

    assert!((5..=40).contains(&few.len()), "{few:?}");
    assert_eq!(keys_on_v2(&uncached_router(&registry)).await, few);

    start_trial(&registry, "2", Traffic::Percent(60)).await;
    let more = keys_on_v2(&router).await;

    assert!(more.is_superset(&few) && more.len() > few.len());

    start_trial(
        &registry,
        "2",
        Traffic::Tenants(vec!["7".into(), "42".into()]),
    )
    .await;

    assert_eq!(keys_on_v2(&router).await, BTreeSet::from([7, 42]));
}

async fn old_and_new_programs_each_get_a_bundle_that_fits(database: &Database) {
    let bundles = [
        BundleFiles::of::<Ticket>("1"),
        BundleFiles::of::<WiderTicket>("2"),
        BundleFiles::of::<WiderTicket>("3"),
    ];
    let registry = registry_with(database, &bundles).await;
    let router = uncached_router(&registry);
    let model = fixed_model();

    // No bundle for the new type has been released yet.
    let early = router
        .run("key", model.client().extract::<WiderTicket>("Help."))
        .await;

    assert_eq!(
        early.err().map(|error| error.kind()),
        Some(ErrorKind::Config)
    );
    assert!(model.requests().is_empty());

    registry.promote(&node(), "triage", "2").await.unwrap();
    registry.promote(&node(), "triage", "3").await.unwrap();

    assert_eq!(version_served::<Ticket>(&router, "key").await.version, "1");
    assert_eq!(
        version_served::<WiderTicket>(&router, "key").await.version,
        "3"
    );

    // The rollback changes only the release for the new type.
    registry.rollback(&node()).await.unwrap();
    assert_eq!(version_served::<Ticket>(&router, "key").await.version, "1");
    assert_eq!(
        version_served::<WiderTicket>(&router, "key").await.version,
        "2"
    );
}

async fn a_router_sets_the_variables_that_a_bundle_has_and_ignores_the_others(database: &Database) {
    let registry = registry_with(database, &versions(1)).await;
    let model = fixed_model();
    let router = uncached_router(&registry)
        .variable("shop", "Globex")
        .variable("only_in_a_later_version", "yes");

    router
        .run("key", model.client().extract::<Ticket>("Help."))
        .await
        .unwrap();

    assert!(
        model.requests()[0]
            .instructions
            .contains("Prompt v1 for Globex.")
    );
}

async fn a_checkpoint_keeps_its_version_and_holds_its_bundle(database: &Database) {
    let registry = registry_with(database, &two_versions_with_a_tool())
        .await
        .retention(Duration::ZERO);
    let router = uncached_router(&registry);
    let model = refunding_model();
    let refunds = Arc::new(AtomicUsize::new(0));
    let tool = || refund_tool(&refunds).needs_approval(|_: &Refund| true);

    let call = model
        .client()
        .extract::<Ticket>("Refund me.")
        .caller(customer())
        .tool(tool());
    let paused = router.run("key", call).await.err().unwrap();
    let saved = serde_json::to_string(paused.checkpoint().unwrap()).unwrap();

    // While the run is paused, its version is replaced and cannot be deleted.
    registry.promote(&node(), "triage", "2").await.unwrap();
    deprecate_and_disable(&registry, "1").await;

    assert_refused(
        registry.retire("triage", "1", Stage::Deleted).await,
        "held by checkpoint:",
    );

    let mut checkpoint: Checkpoint = serde_json::from_str(&saved).unwrap();
    checkpoint
        .decide("call-1", Decision::approve("lead"))
        .unwrap();

    // A resumed run must have no shadow, which would send the checkpoint's conversation
    // unredacted.
    let third = BundleFiles::of::<Ticket>("3").with_refund_tool().bundle();
    registry.publish(&third).await.unwrap();
    start_trial(&registry, "3", Traffic::Shadow(100)).await;
    let router = router.redact(str::to_owned);

    let resumed = model
        .client()
        .resume::<Ticket>(checkpoint)
        .tool(tool())
        .bundle(&third);
    let outcome = router.run("key", resumed).await.unwrap();
    router.flush().await.unwrap();

    let counts = registry.counts(&node()).await.unwrap();
    let counted: Vec<_> = counts
        .iter()
        .map(|counts| (counts.runs(), counts.ok(), counts.requests))
        .collect();

    assert_eq!(counted, [(1, 1, 2)]);
    assert_eq!(
        (counts[0].outcomes["paused"], model.requests().len()),
        (1, 2)
    );
    assert_eq!(outcome.report.prompt_version.unwrap().version, "1");
    assert!(
        model
            .requests()
            .iter()
            .all(|request| request.instructions.contains("Prompt v1"))
    );

    // The run has finished and given up its hold on version 1, so that version can be deleted.
    let retired = registry
        .retire("triage", "1", Stage::Deleted)
        .await
        .unwrap();

    assert_eq!(retired.stage, Stage::Deleted);
}

async fn counts_can_be_limited_to_a_time_window(database: &Database) {
    let registry = registry_with(database, &versions(1)).await;
    let router = caching_router(&registry);

    for _ in 0..2 {
        // The counts so far become two hours older.
        database
            .sql("UPDATE structout_bundle_tallies SET start_ms = start_ms - 7200000")
            .await;
        router
            .run("key", fixed_model().client().extract::<Ticket>("Help."))
            .await
            .unwrap();
        router.flush().await.unwrap();
    }

    for (hours, runs) in [(1, 1), (3, 2)] {
        let window = Duration::from_secs(hours * 3600);
        let counts = registry.counts_since(&node(), window).await.unwrap();
        assert_eq!(counts[0].runs(), runs);
    }

    assert_eq!(registry.counts(&node()).await.unwrap()[0].runs(), 2);
}
