//! Tests serving released bundles: canaries, shadows, deploys, outages and checkpoints.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use structout_runtime::bundle::{BundleError, Registry, Router, Stage, Traffic};
use structout_runtime::model::{Message, Reply, Request, ToolCall};
use structout_runtime::testing::Scripted;
use structout_runtime::tool::Call;
use structout_runtime::{
    CheckError, Checkpoint, Decision, ErrorKind, LlmOutput, PromptVersion, Tool, ToolError,
    Violation,
};
use tokio::sync::Semaphore;

use crate::support::bundles::{
    ANSWER, BundleFiles, Refund, Ticket, WiderTicket, fixed_model, node, registry_with, versions,
};
use crate::support::databases::{Database, on_both_databases};
use crate::support::desk::customer;

on_both_databases!(
    a_canary_is_sticky_and_grows_without_losing_keys,
    old_and_new_programs_each_get_a_bundle_that_fits,
    a_shadow_is_redacted_and_has_no_side_effects,
    a_shadow_neither_delays_nor_fails_the_answer,
    an_outage_serves_the_last_stable_bundle_as_degraded,
    damaged_data_is_a_storage_error_and_a_warm_router_still_serves,
    a_registry_from_a_newer_release_is_a_storage_error,
    a_checkpoint_keeps_its_version_and_holds_its_bundle,
);

/// Returns a router that reads the release again for every run.
fn uncached_router(registry: &Registry) -> Router {
    Router::new(registry, &node())
        .pointer_lifetime(Duration::ZERO)
        .registry_timeout(Duration::from_secs(60))
}

/// Runs a call for `key`, and returns the bundle version that it got.
async fn version_served<T: LlmOutput + Send>(router: &Router, key: &str) -> PromptVersion {
    let outcome = router
        .run(key, fixed_model().client().extract::<T>("Help."))
        .await
        .unwrap();
    outcome.report.prompt_version.unwrap()
}

/// Returns those of the keys 0 to 99 that get version 2.
async fn keys_on_v2(router: &Router) -> BTreeSet<u8> {
    let mut keys = BTreeSet::new();
    for key in 0..100 {
        if version_served::<Ticket>(router, &key.to_string())
            .await
            .version
            == "2"
        {
            keys.insert(key);
        }
    }
    keys
}

/// Returns a model that calls `refund`, and answers once it has the result.
fn refunding_model() -> Scripted {
    Scripted::from_fn(|request: &Request| {
        Ok(match request.messages.last() {
            Some(Message::ToolResults(_)) => Reply::text(ANSWER),
            _ => Reply::calls([ToolCall::new("call-1", "refund", r#"{"order": "A-1"}"#)]),
        })
    })
}

/// Returns a write tool that counts its calls in `made`.
fn refund_tool(made: &Arc<AtomicUsize>) -> Tool<Refund> {
    let made = Arc::clone(made);
    Tool::write(move |refund: Refund, _: Call| {
        made.fetch_add(1, Ordering::SeqCst);
        async move { Ok::<_, ToolError>(refund.order) }
    })
}

fn two_versions_with_a_tool() -> Vec<BundleFiles> {
    versions(2)
        .into_iter()
        .map(BundleFiles::with_refund_tool)
        .collect()
}

async fn a_canary_is_sticky_and_grows_without_losing_keys(database: &Database) {
    let registry = registry_with(database, &versions(2)).await;
    let router = uncached_router(&registry);

    registry
        .canary(&node(), "triage", "2", Traffic::Percent(20))
        .await
        .unwrap();
    let few = keys_on_v2(&router).await;
    assert!((5..=40).contains(&few.len()), "{few:?}");
    assert_eq!(keys_on_v2(&uncached_router(&registry)).await, few);

    registry
        .canary(&node(), "triage", "2", Traffic::Percent(60))
        .await
        .unwrap();
    let more = keys_on_v2(&router).await;
    assert!(more.is_superset(&few) && more.len() > few.len());

    registry
        .canary(
            &node(),
            "triage",
            "2",
            Traffic::Tenants(vec!["7".into(), "42".into()]),
        )
        .await
        .unwrap();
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

    registry.rollback(&node()).await.unwrap();
    assert_eq!(version_served::<Ticket>(&router, "key").await.version, "1");
    assert_eq!(
        version_served::<WiderTicket>(&router, "key").await.version,
        "2"
    );

    let router = router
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

async fn a_shadow_is_redacted_and_has_no_side_effects(database: &Database) {
    let registry = registry_with(database, &two_versions_with_a_tool()).await;
    registry
        .canary(&node(), "triage", "2", Traffic::Shadow(100))
        .await
        .unwrap();
    let router = uncached_router(&registry).redact(|text| text.replace("4111", "[card]"));
    let model = refunding_model();
    let refunds = Arc::new(AtomicUsize::new(0));

    let extract = model
        .client()
        .extract::<Ticket>("Refund card 4111.")
        .caller(customer())
        .tool(refund_tool(&refunds));
    let outcome = router.run("key", extract).await.unwrap();
    router.flush().await.unwrap();

    assert_eq!(outcome.report.prompt_version.unwrap().version, "1");
    assert_eq!(refunds.load(Ordering::SeqCst), 1);
    let shadowed: Vec<Request> = model
        .requests()
        .into_iter()
        .filter(|request| request.instructions.contains("Prompt v2"))
        .collect();
    assert_eq!(shadowed.len(), 2);
    let in_shadow: Vec<bool> = model
        .requests()
        .iter()
        .map(|request| request.instructions.contains("Prompt v2"))
        .collect();
    assert_eq!(
        in_shadow,
        [false, false, true, true],
        "the answer's requests come first"
    );
    assert!(
        shadowed
            .iter()
            .all(|request| request.sources()[0] == "Refund card [card].")
    );

    let counts = registry.counts(&node()).await.unwrap();
    let counted: Vec<_> = counts
        .iter()
        .map(|counts| (&*counts.version, counts.shadow, counts.ok()))
        .collect();
    assert_eq!(counted, [("1", false, 1), ("2", true, 1)]);
}

async fn a_shadow_neither_delays_nor_fails_the_answer(database: &Database) {
    let registry = registry_with(database, &versions(2)).await;
    registry
        .canary(&node(), "triage", "2", Traffic::Shadow(100))
        .await
        .unwrap();
    let model = Scripted::from_fn(|request: &Request| {
        Ok(Reply::text(if request.instructions.contains("Prompt v2") {
            r#"{"urgency": 3}"#
        } else {
            ANSWER
        }))
    });
    // The candidate's answers hang in this check until it is closed, and then fail.
    let barrier = Arc::new(Semaphore::new(0));
    let waiting = Arc::clone(&barrier);
    let extract = model
        .client()
        .extract::<Ticket>("Help.")
        .check_async(move |ticket: Ticket| {
            let waiting = Arc::clone(&waiting);
            async move {
                if ticket.urgency == 3 && waiting.acquire().await.is_err() {
                    return Err(CheckError::from(Violation::new("is too urgent")));
                }
                Ok(())
            }
        });

    let unredacted = uncached_router(&registry);
    unredacted.run("key", extract.clone()).await.unwrap();
    let router = unredacted.redact(str::to_owned);
    for _ in 0..20 {
        assert_eq!(
            router
                .run("key", extract.clone())
                .await
                .unwrap()
                .value
                .urgency,
            2
        );
    }
    barrier.close();
    router.flush().await.unwrap();

    let counts = registry.counts(&node()).await.unwrap();
    assert_eq!((counts[0].runs(), counts[0].ok()), (21, 21));
    // One shadow was skipped because there was no redactor, and four because sixteen were running.
    assert_eq!(
        (counts[1].outcomes["invalid"], counts[1].outcomes["skipped"]),
        (16, 5)
    );
}

async fn an_outage_serves_the_last_stable_bundle_as_degraded(database: &Database) {
    let registry = registry_with(database, &versions(2)).await;
    registry
        .canary(&node(), "triage", "2", Traffic::Percent(100))
        .await
        .unwrap();
    let router = uncached_router(&registry);
    let caching = uncached_router(&registry).pointer_lifetime(Duration::from_secs(3600));

    assert_eq!(version_served::<Ticket>(&router, "key").await.version, "2");
    let cached = version_served::<Ticket>(&caching, "key").await;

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

async fn damaged_data_is_a_storage_error_and_a_warm_router_still_serves(database: &Database) {
    let registry = registry_with(database, &versions(1)).await;
    let warm = uncached_router(&registry);
    version_served::<Ticket>(&warm, "key").await;

    // Each statement damages something that is read earlier than the one before.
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
    database
        .sql("UPDATE structout_migrations SET version = 99")
        .await;

    let opened = Registry::open(database.store().await).await;

    assert!(matches!(opened, Err(BundleError::Storage(_))), "{opened:?}");
}

async fn a_checkpoint_keeps_its_version_and_holds_its_bundle(database: &Database) {
    let registry = registry_with(database, &two_versions_with_a_tool())
        .await
        .retention(Duration::ZERO);
    let router = uncached_router(&registry);
    let model = refunding_model();
    let refunds = Arc::new(AtomicUsize::new(0));
    let tool = || refund_tool(&refunds).needs_approval(|_: &Refund| true);

    let paused = router
        .run(
            "key",
            model
                .client()
                .extract::<Ticket>("Refund me.")
                .caller(customer())
                .tool(tool()),
        )
        .await
        .err()
        .unwrap();
    let saved = serde_json::to_string(paused.checkpoint().unwrap()).unwrap();

    registry.promote(&node(), "triage", "2").await.unwrap();
    registry
        .retire("triage", "1", Stage::Deprecated)
        .await
        .unwrap();
    registry
        .retire("triage", "1", Stage::Disabled)
        .await
        .unwrap();
    let refusal = registry
        .retire("triage", "1", Stage::Deleted)
        .await
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("held by checkpoint:"), "{refusal}");

    let mut checkpoint: Checkpoint = serde_json::from_str(&saved).unwrap();
    checkpoint
        .decide("call-1", Decision::approve("lead"))
        .unwrap();
    // A shadow of a resumed run would send the checkpoint's conversation, which no redactor has
    // seen.
    let third = BundleFiles::of::<Ticket>("3").with_refund_tool().bundle();
    registry.publish(&third).await.unwrap();
    registry
        .canary(&node(), "triage", "3", Traffic::Shadow(100))
        .await
        .unwrap();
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

    assert_eq!(
        registry
            .retire("triage", "1", Stage::Deleted)
            .await
            .unwrap()
            .stage,
        Stage::Deleted
    );
}
