//! Tests the evaluation gates that an environment demands of a bundle before its release.

use std::time::Duration;

use structout_runtime::bundle::{Bundle, Demands, Node, Stage, Traffic};
use structout_runtime::eval::{Case, Cases, Eval, Gate, Run};

use super::{assert_refused, deprecate_and_disable, stable_and_trial};
use crate::support::bundles::{BundleFiles, Ticket, fixed_model, node, registry_with, versions};
use crate::support::databases::{Database, on_both_databases};

on_both_databases!(
    a_gate_counts_only_for_the_exact_content_and_cases,
    a_later_demand_adds_to_the_earlier_ones
);

/// Evaluates a bundle against a model that always answers with an urgency of 2.
async fn evaluate(bundle: &Bundle, cases: Cases<Ticket>) -> Run {
    let client = fixed_model().client();
    let extract = |case: &Case| client.extract::<Ticket>(case.input.as_str()).bundle(bundle);
    Eval::new("triage", cases).run(extract).await.unwrap()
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

    // The model is right in one case of the two, so it passes only the lenient gate.
    let lenient = Gate::new().at_least("correct", 0.5);
    let strict = Gate::new().at_least("correct", 0.9);

    registry
        .demand("production", Some(&Demands::new()))
        .await
        .unwrap();

    assert_refused(
        registry.promote(&node(), "triage", "2").await,
        "has none recorded",
    );

    // A run of other content, or on only some of the cases, cannot be recorded.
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

    // A failed gate blocks promotion only in the environment that demands a gate.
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

    // The bundle that a recorded gate has as its baseline cannot be deleted.
    deprecate_and_disable(&registry, "1").await;
    assert_refused(
        registry.retire("triage", "1", Stage::Deleted).await,
        "held by baseline:triage",
    );
}

async fn a_later_demand_adds_to_the_earlier_ones(database: &Database) {
    let case =
        r#"{"input": "Yes.", "context": {"policy": "Be calm."}, "expected": {"urgency": 2}}"#;
    let second = BundleFiles::of::<Ticket>("2")
        .with_manifest_line(r#"evaluation = "cases.jsonl""#)
        .with("cases.jsonl", case);
    let bundle = second.bundle();
    let client = fixed_model().client();
    let registry = registry_with(database, &[BundleFiles::of::<Ticket>("1"), second]).await;
    let strict = Gate::new().at_least("correct", 0.9);

    // Neither of the later demands removes the thresholds, and the last does not exempt canaries.
    for demands in [
        Demands::new().thresholds(strict.clone()),
        Demands::new().of_canaries(),
        Demands::new(),
    ] {
        registry.demand("production", Some(&demands)).await.unwrap();
    }

    let record = async |case: &str, gate: Gate| {
        let eval = Eval::new("triage", Cases::<Ticket>::from_jsonl(case).unwrap());
        let run = eval
            .run(|case| client.extract(&case.input).bundle(&bundle))
            .await
            .unwrap();
        registry.record_gate(&run, &gate, None).await
    };

    // A run on other cases than the bundle's own cannot be recorded.
    assert!(
        record(&case.replace("Be calm.", "Say 2."), strict.clone())
            .await
            .is_err()
    );

    // The run passes both gates, but only the strict one meets the demanded thresholds.
    for (gate, is_enough) in [
        (Gate::new().at_least("correct", 0.0), false),
        (strict, true),
    ] {
        assert!(record(case, gate).await.unwrap().passed());
        assert_eq!(
            registry
                .canary(&node(), "triage", "2", Traffic::Percent(5))
                .await
                .is_ok(),
            is_enough
        );
    }
}
