//! Tests the registry's rules for publishing, rollback and retirement.

use std::time::Duration;

use structout_runtime::bundle::{BundleError, Registry, Stage, Traffic};
use tokio::task::JoinSet;

use super::{assert_refused, deprecate_and_disable, stable_and_trial, start_trial};
use crate::support::bundles::{BundleFiles, Ticket, WiderTicket, node, registry_with, versions};
use crate::support::databases::{Database, on_both_databases};

on_both_databases!(
    a_published_version_never_changes,
    concurrent_publishers_lose_no_change,
    rollback_ends_a_trial_and_then_returns_to_earlier_bundles,
    a_canary_needs_a_stable_bundle_of_its_structure_and_a_valid_percentage,
    deletion_waits_for_every_reference_and_the_retention
);

async fn a_published_version_never_changes(database: &Database) {
    let first = BundleFiles::of::<Ticket>("1");
    let registry = registry_with(database, std::slice::from_ref(&first)).await;

    registry.publish(&first.bundle()).await.unwrap();

    let edited = first.clone().with("instructions.jinja", "Other.");
    assert_refused(registry.publish(&edited.bundle()).await, "other content");
    assert_eq!(
        registry.get("triage", "1").await.unwrap().files(),
        first.bundle().files()
    );

    // A bundle that fails its checks is neither stored nor logged.
    let broken = BundleFiles::of::<Ticket>("2").with("instructions.jinja", "{{ tone }}");
    assert!(matches!(
        registry.publish(&broken.bundle()).await,
        Err(BundleError::Checks(_))
    ));
    assert!(matches!(
        registry.get("triage", "2").await,
        Err(BundleError::NotFound(_))
    ));

    let history = registry.history(10).await.unwrap();
    let logged: Vec<_> = history
        .iter()
        .map(|entry| (&*entry.actor, &*entry.action))
        .collect();

    assert_eq!(logged, [("ci", "promote"), ("ci", "publish")]);
    assert_eq!(history[0].hash.as_deref(), Some(first.bundle().hash()));

    // An edit in the database is detected when the bundle is read.
    database
        .sql("UPDATE structout_bundles SET files = replace(files, 'brief', 'rude')")
        .await;
    let error = registry.get("triage", "1").await.unwrap_err().to_string();

    assert!(error.contains("do not match its hash"), "{error}");
}

async fn concurrent_publishers_lose_no_change(database: &Database) {
    let mut publishers = JoinSet::new();
    for files in versions(6) {
        let store = database.store().await;
        publishers.spawn(async move {
            let registry = Registry::open(store).await.unwrap();
            let own = files.bundle();
            registry.publish(&own).await.unwrap();
            registry
                .promote(&node(), "triage", own.version())
                .await
                .unwrap();

            // Every publisher also tries to publish its own content under the same version.
            let contested =
                BundleFiles::of::<Ticket>("contested").with("instructions.jinja", own.version());
            registry.publish(&contested.bundle()).await.is_ok()
        });
    }

    let outcomes = publishers.join_all().await;

    assert_eq!(outcomes.into_iter().filter(|won| *won).count(), 1);

    let registry = Registry::open(database.store().await).await.unwrap();
    let release = registry.releases().await.unwrap().remove(0);
    let stable_in_order: Vec<String> = release
        .earlier
        .into_iter()
        .chain([release.stable])
        .map(|version| version.hash)
        .collect();
    let history = registry.history(100).await.unwrap().into_iter().rev();
    let promoted: Vec<String> = history
        .filter(|entry| entry.action == "promote")
        .filter_map(|entry| entry.hash)
        .collect();

    assert_eq!(promoted.len(), 6);
    assert_eq!(stable_in_order, promoted);
}

async fn rollback_ends_a_trial_and_then_returns_to_earlier_bundles(database: &Database) {
    let registry = registry_with(database, &versions(5)).await;
    let node = node();
    for version in ["2", "3", "4"] {
        registry.promote(&node, "triage", version).await.unwrap();
    }
    deprecate_and_disable(&registry, "3").await;

    assert_eq!(
        stable_and_trial(
            registry
                .canary(&node, "triage", "5", Traffic::Percent(10))
                .await
        ),
        ("4".into(), true)
    );

    // The first rollback only ends the trial.
    assert_eq!(
        stable_and_trial(registry.rollback(&node).await),
        ("4".into(), false)
    );
    assert_refused(
        registry.rollback_to(&node, "triage", "3").await,
        "is disabled",
    );
    assert_refused(
        registry.rollback_to(&node, "triage", "5").await,
        "not an earlier bundle",
    );

    // The next rollback skips the disabled version 3.
    assert_eq!(
        stable_and_trial(registry.rollback(&node).await),
        ("2".into(), false)
    );

    // Repeating a rollback to a named version changes nothing.
    for _ in 0..2 {
        assert_eq!(
            stable_and_trial(registry.rollback_to(&node, "triage", "1").await),
            ("1".into(), false)
        );
    }

    assert_refused(registry.rollback(&node).await, "no bundle before triage@1");
}

async fn a_canary_needs_a_stable_bundle_of_its_structure_and_a_valid_percentage(
    database: &Database,
) {
    let registry = registry_with(database, &versions(5)).await;
    let node = node();

    registry
        .publish(&BundleFiles::of::<WiderTicket>("6").bundle())
        .await
        .unwrap();
    let other_structure = registry
        .canary(&node, "triage", "6", Traffic::Percent(10))
        .await;

    assert!(matches!(other_structure, Err(BundleError::NotFound(_))));

    let over_100_percent = registry
        .canary(&node, "triage", "5", Traffic::Percent(101))
        .await;

    assert!(matches!(over_100_percent, Err(BundleError::Invalid(_))));
}

async fn deletion_waits_for_every_reference_and_the_retention(database: &Database) {
    let registry = registry_with(database, &versions(2)).await;
    let node = node();
    start_trial(&registry, "2", Traffic::Shadow(5)).await;

    assert_refused(
        registry.retire("triage", "2", Stage::Deleted).await,
        "it is active",
    );

    for (version, reference) in [
        ("1", "stable on production/triage"),
        ("2", "on trial on production/triage"),
    ] {
        registry
            .retire("triage", version, Stage::Deprecated)
            .await
            .unwrap();

        assert_refused(
            registry.retire("triage", version, Stage::Disabled).await,
            reference,
        );
    }

    assert_refused(
        registry.promote(&node, "triage", "2").await,
        "is deprecated",
    );

    registry.withdraw(&node, "triage", "1").await.unwrap();
    registry
        .retire("triage", "1", Stage::Disabled)
        .await
        .unwrap();

    assert_refused(
        registry.retire("triage", "1", Stage::Deleted).await,
        "retention",
    );

    let registry = registry.retention(Duration::ZERO);
    registry.hold("dispute-7", "triage", "1").await.unwrap();

    assert_refused(
        registry.retire("triage", "1", Stage::Deleted).await,
        "held by dispute-7",
    );
    assert!(registry.unhold("dispute-7").await.unwrap());

    registry
        .retire("triage", "1", Stage::Deleted)
        .await
        .unwrap();

    assert!(matches!(
        registry.get("triage", "1").await,
        Err(BundleError::NotFound(_))
    ));
    assert_refused(
        registry
            .publish(&BundleFiles::of::<Ticket>("1").bundle())
            .await,
        "already deleted",
    );
}
