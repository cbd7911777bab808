//! Tests what is served when the registry is unreachable, damaged, or from a newer release.

use std::time::Duration;

use structout_runtime::ErrorKind;
use structout_runtime::bundle::{BundleError, Registry, Router, Traffic};

use super::{REGISTRY_TIMEOUT, caching_router, start_trial, uncached_router, version_served};
use crate::support::bundles::{Ticket, fixed_model, node, registry_with, versions};
use crate::support::databases::{Database, on_both_databases};

on_both_databases!(
    an_outage_serves_the_last_stable_bundle_as_degraded,
    damaged_data_is_a_storage_error_and_a_router_with_a_cached_bundle_still_serves,
    a_registry_from_a_newer_release_is_a_storage_error
);

async fn an_outage_serves_the_last_stable_bundle_as_degraded(database: &Database) {
    let registry = registry_with(database, &versions(2)).await;
    start_trial(&registry, "2", Traffic::Percent(100)).await;
    let router = uncached_router(&registry);
    let caching = caching_router(&registry).pointer_lifetime(Duration::from_secs(3600));

    assert_eq!(version_served::<Ticket>(&router, "key").await.version, "2");

    let cached = version_served::<Ticket>(&caching, "key").await;

    // With its table renamed, the registry cannot be read.
    database
        .sql("ALTER TABLE structout_bundle_releases RENAME TO away")
        .await;
    let during = version_served::<Ticket>(&router, "key").await;

    assert_eq!((&*during.version, during.degraded), ("1", true));
    assert_eq!(version_served::<Ticket>(&caching, "key").await, cached);

    let cold = uncached_router(&registry)
        .run("key", fixed_model().client().extract::<Ticket>("Help."))
        .await;

    assert_eq!(
        cold.err().map(|error| error.kind()),
        Some(ErrorKind::Unavailable)
    );

    database
        .sql("ALTER TABLE away RENAME TO structout_bundle_releases")
        .await;
    let after = version_served::<Ticket>(&router, "key").await;

    assert_eq!((&*after.version, after.degraded), ("2", false));
}

#[tokio::test]
async fn the_last_stable_bundle_survives_a_restart_during_an_outage() {
    let database = Database::sqlite();
    let registry = registry_with(&database, &versions(2)).await;
    start_trial(&registry, "2", Traffic::Percent(100)).await;
    let snapshots = database.folder().join("snapshots");

    // This closure starts a router, and returns the version served and whether it is degraded.
    let start = async |location: &std::path::Path| {
        let router = Router::at(location, &node())
            .registry_timeout(REGISTRY_TIMEOUT)
            .keep_spare_in(&snapshots);
        let outcome = router
            .run("key", fixed_model().client().extract::<Ticket>("Help."))
            .await;
        let served = outcome
            .map_err(|error| error.kind())?
            .report
            .prompt_version
            .unwrap();
        Ok((served.version, served.degraded))
    };

    let unreachable = database.folder().join("away.db");
    assert_eq!(start(&unreachable).await, Err(ErrorKind::Unavailable));
    assert_eq!(
        start(database.location().as_ref()).await,
        Ok(("2".to_owned(), false))
    );
    assert_eq!(start(&unreachable).await, Ok(("1".to_owned(), true)));

    // An empty file in place of the registry is an outage too.
    std::fs::write(&unreachable, "").unwrap();
    assert_eq!(start(&unreachable).await, Ok(("1".to_owned(), true)));

    // A snapshot that has been edited is not served.
    let snapshot = std::fs::read_dir(&snapshots)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    std::fs::write(
        &snapshot,
        std::fs::read_to_string(&snapshot)
            .unwrap()
            .replace("Be brief", "Be rude"),
    )
    .unwrap();

    assert_eq!(start(&unreachable).await, Err(ErrorKind::Unavailable));
}

async fn damaged_data_is_a_storage_error_and_a_router_with_a_cached_bundle_still_serves(
    database: &Database,
) {
    let registry = registry_with(database, &versions(1)).await;
    let warm = uncached_router(&registry);
    version_served::<Ticket>(&warm, "key").await;

    // Each statement damages data that is read before what the previous one damaged, so the earlier
    // damage does not hide it.
    for damage in [
        "UPDATE structout_bundles SET files = replace(files, 'brief', 'rude')",
        "UPDATE structout_bundles SET files = '{}'",
        "UPDATE structout_bundle_releases SET manifest = 'not JSON'",
    ] {
        database.sql(damage).await;

        let extract = fixed_model().client().extract::<Ticket>("Help.");
        let cold = uncached_router(&registry).run("key", extract).await;

        assert_eq!(
            cold.err().map(|error| error.kind()),
            Some(ErrorKind::Storage),
            "{damage}"
        );
    }

    assert!(version_served::<Ticket>(&warm, "key").await.degraded);
}

async fn a_registry_from_a_newer_release_is_a_storage_error(database: &Database) {
    registry_with(database, &versions(1)).await;

    // No release has as many as 99 migrations.
    database
        .sql("UPDATE structout_migrations SET version = 99")
        .await;

    let opened = Registry::open(database.store().await).await;

    assert!(matches!(opened, Err(BundleError::Storage(_))), "{opened:?}");
}
