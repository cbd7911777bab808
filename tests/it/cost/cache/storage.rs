//! Tests of the cache's size limit and expiry, in memory and in a database, and of a database that
//! fails.

use std::time::Duration;

use structout_runtime::Cache;

use super::{is_cached, valid_model};
use crate::support::databases::{Database, on_both_databases};
use crate::support::tickets::ask;

on_both_databases!(
    a_database_cache_keeps_its_size_limit_and_expiry,
    processes_share_a_database_cache_and_survive_its_failure
);

/// Asserts that the cache evicts its oldest entries when full, expires them, and can be cleared.
async fn assert_size_limit_and_expiry(cache: Cache) {
    let model = valid_model();

    // A miss stores its answer, so this closure also fills the cache.
    let is_kept = async |cache: &Cache, input: usize| {
        is_cached(
            model
                .client()
                .cache(cache.clone())
                .extract(format!("Leak {input}")),
        )
        .await
    };
    let small = cache.clone().max_bytes(1000);

    for input in 0..20 {
        assert!(!is_kept(&small, input).await);
    }

    // This loop counts the entries that are left, from the newest backwards.
    let mut kept = 0;
    while is_kept(&small, 19 - kept).await {
        kept += 1;
    }

    assert!((3..10).contains(&kept), "{kept} answers fit in 1,000 bytes");

    assert!(is_kept(&cache.clone().expiry(Duration::MAX), 19).await);

    tokio::time::sleep(Duration::from_millis(20)).await;
    assert!(!is_kept(&cache.clone().expiry(Duration::from_millis(10)), 19).await);
    assert!(
        !is_kept(&cache, 18).await,
        "what has expired is removed by the next write"
    );

    cache.clear().await.unwrap();
    assert!(!is_kept(&cache, 18).await);
}

#[tokio::test]
async fn an_in_memory_cache_keeps_its_size_limit_and_expiry() {
    assert_size_limit_and_expiry(Cache::in_memory()).await;
}

async fn a_database_cache_keeps_its_size_limit_and_expiry(database: &Database) {
    assert_size_limit_and_expiry(Cache::open(&database.store().await).await.unwrap()).await;
}

async fn processes_share_a_database_cache_and_survive_its_failure(database: &Database) {
    let store = database.store().await;
    let client = valid_model()
        .client()
        .cache(Cache::open(&store).await.unwrap());
    let another = valid_model()
        .client()
        .cache(Cache::open(&database.store().await).await.unwrap());

    assert!(!is_cached(ask(&client)).await && is_cached(ask(&another)).await);

    database.sql("UPDATE structout_cache SET entry = '{'").await;
    assert!(ask(&client).run().await.unwrap().report.notes[0].contains("damaged"));
    assert!(is_cached(ask(&another)).await);

    store.close().await;
    let notes = ask(&client).run().await.unwrap().report.notes;

    assert!(
        notes[0].starts_with("the cache could not be read") && notes[1].contains("written"),
        "{notes:?}"
    );
}
