//! Tests the registry's rules for publishing, rollback, gates and retirement.

use std::time::Duration;

use structout_runtime::bundle::{Bundle, BundleError, Node, Registry, Release, Stage, Traffic};
use structout_runtime::eval::{Case, Cases, Eval, Gate, Run};
use tokio::task::JoinSet;

use crate::support::bundles::{
    BundleFiles, Ticket, WiderTicket, fixed_model, node, registry_with, versions,
};
use crate::support::databases::{Database, on_both_databases};

on_both_databases!(
    a_published_version_never_changes,
    concurrent_publishers_lose_no_change,
    rollback_ends_a_trial_and_then_returns_to_earlier_bundles,
    a_gate_counts_only_for_the_exact_content_and_cases,
    deletion_waits_for_every_reference_and_the_retention,
);

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, BundleError>, cause: &str) {
    assert!(
        matches!(&result, Err(BundleError::Refused(why)) if why.contains(cause)),
        "{result:?}"
    );
}

/// Returns a release's stable version, and whether it has a trial.
fn stable_and_trial(release: Result<Release, BundleError>) -> (String, bool) {
    let release = release.unwrap();
    (release.stable.version, release.trial.is_some())
}

async fn evaluate(bundle: &Bundle, cases: Cases<Ticket>) -> Run {
    let client = fixed_model().client();
    let extract = |case: &Case| client.extract::<Ticket>(case.input.as_str()).bundle(bundle);
    Eval::new("triage", cases).run(extract).await.unwrap()
}

async fn a_published_version_never_changes(database: &Database) {
    let first = BundleFiles::of::<Ticket>("1");
    let registry = registry_with(database, std::slice::from_ref(&first)).await;

    registry.publish(&first.bundle()).await.unwrap();
    assert_refused(
        registry
            .publish(&first.clone().with("instructions.jinja", "Other.").bundle())
            .await,
        "other content",
    );
    assert_eq!(
        registry.get("triage", "1").await.unwrap().files(),
        first.bundle().files()
    );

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
            let contested =
                BundleFiles::of::<Ticket>("contested").with("instructions.jinja", own.version());
            registry.publish(&contested.bundle()).await.is_ok()
        });
    }

    assert_eq!(
        publishers
            .join_all()
            .await
            .into_iter()
            .filter(|won| *won)
            .count(),
        1
    );

    let registry = Registry::open(database.store().await).await.unwrap();
    let release = registry.releases().await.unwrap().remove(0);
    let stable_in_turn: Vec<String> = release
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
    assert_eq!(stable_in_turn, promoted);
}

async fn rollback_ends_a_trial_and_then_returns_to_earlier_bundles(database: &Database) {
    let registry = registry_with(database, &versions(5)).await;
    let node = node();
    for version in ["2", "3", "4"] {
        registry.promote(&node, "triage", version).await.unwrap();
    }
    registry
        .retire("triage", "3", Stage::Deprecated)
        .await
        .unwrap();
    registry
        .retire("triage", "3", Stage::Disabled)
        .await
        .unwrap();

    assert_eq!(
        stable_and_trial(
            registry
                .canary(&node, "triage", "5", Traffic::Percent(10))
                .await
        ),
        ("4".into(), true)
    );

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
    assert_eq!(
        stable_and_trial(registry.rollback(&node).await),
        ("2".into(), false)
    );
    for _ in 0..2 {
        assert_eq!(
            stable_and_trial(registry.rollback_to(&node, "triage", "1").await),
            ("1".into(), false)
        );
    }
    assert_refused(registry.rollback(&node).await, "no bundle before triage@1");

    registry
        .publish(&BundleFiles::of::<WiderTicket>("6").bundle())
        .await
        .unwrap();
    let other_structure = registry
        .canary(&node, "triage", "6", Traffic::Percent(10))
        .await;
    assert!(matches!(other_structure, Err(BundleError::NotFound(_))));
    let too_many = registry
        .canary(&node, "triage", "5", Traffic::Percent(101))
        .await;
    assert!(matches!(too_many, Err(BundleError::Invalid(_))));
}

async fn a_gate_counts_only_for_the_exact_content_and_cases(database: &Database) {
    let set = r#"{"id": "a", "input": "Slow.", "expected": {"urgency": 2}}
{"id": "b", "input": "Down!", "expected": {"urgency": 3}}"#;
    let bundles: Vec<BundleFiles> = versions(2)
        .into_iter()
        .map(|files| {
            files
                .with_manifest_line(r#"evaluation = "set.jsonl""#)
                .with("set.jsonl", set)
        })
        .collect();
    let registry = registry_with(database, &bundles)
        .await
        .retention(Duration::ZERO);
    let cases = || Cases::<Ticket>::from_jsonl(set).unwrap();
    let lenient = Gate::new().at_least("correct", 0.5);
    let strict = Gate::new().at_least("correct", 0.9);

    registry
        .demand(
            "production",
            Some(&structout_runtime::bundle::Demands::new()),
        )
        .await
        .unwrap();
    assert_refused(
        registry.promote(&node(), "triage", "2").await,
        "has none recorded",
    );

    let edited = evaluate(
        &bundles[1]
            .clone()
            .with("instructions.jinja", "Edited.")
            .bundle(),
        cases(),
    )
    .await;
    assert_refused(
        registry.record_gate(&edited, &lenient, None).await,
        "other content",
    );
    let sampled = evaluate(&bundles[1].bundle(), cases().sample(1)).await;
    assert_refused(
        registry.record_gate(&sampled, &lenient, None).await,
        "evaluation set",
    );

    let baseline = evaluate(&bundles[0].bundle(), cases()).await;
    let run = evaluate(&bundles[1].bundle(), cases()).await;
    assert!(
        !registry
            .record_gate(&run, &strict, None)
            .await
            .unwrap()
            .passed()
    );
    assert_refused(
        registry.promote(&node(), "triage", "2").await,
        "failed its latest",
    );
    let staging = Node::new("staging", "triage").unwrap();
    assert_eq!(
        stable_and_trial(registry.promote(&staging, "triage", "2").await),
        ("2".into(), false)
    );

    assert!(
        registry
            .record_gate(&run, &lenient, Some(&baseline))
            .await
            .unwrap()
            .passed()
    );
    assert_eq!(
        stable_and_trial(registry.promote(&node(), "triage", "2").await),
        ("2".into(), false)
    );

    registry
        .retire("triage", "1", Stage::Deprecated)
        .await
        .unwrap();
    registry
        .retire("triage", "1", Stage::Disabled)
        .await
        .unwrap();
    assert_refused(
        registry.retire("triage", "1", Stage::Deleted).await,
        "held by baseline:triage",
    );
}

async fn deletion_waits_for_every_reference_and_the_retention(database: &Database) {
    let registry = registry_with(database, &versions(2)).await;
    let node = node();
    registry
        .canary(&node, "triage", "2", Traffic::Shadow(5))
        .await
        .unwrap();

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
