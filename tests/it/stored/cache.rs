//! Tests that the entries in the cache's version 1 table are still found.

use std::time::Duration;

use structout_runtime::Cache;
use structout_runtime::testing::Scripted;

use super::shop::{track, track_with_lookup};
use super::tables::restore;
use crate::support::databases::{Database, on_both_databases};

on_both_databases!(version_1_cache_entries_answer_calls,);

async fn version_1_cache_entries_answer_calls(database: &Database) {
    let century = Duration::from_secs(100 * 365 * 24 * 3600);
    let cache = Cache::open(&restore(database, "store-2").await)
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
