//! The score that always giving the most common label would get, which a metric has as `trivial`.

use serde_json::json;
use structout_runtime::eval::Eval;

use crate::support::evaluations::{Ticket, assert_close, cases, run, ticket};

#[tokio::test]
async fn each_score_has_its_majority_baseline() {
    let labels = [
        ("billing", None),
        ("billing", None),
        ("billing", Some("A")),
        ("other", Some("B")),
    ];
    let rows = labels.map(|(category, id)| {
        (
            ticket(category, id),
            json!({"category": category, "order_id": id}),
        )
    });

    let run = run(Eval::new("tickets", cases::<Ticket>(rows))).await;

    let summary = run.summary();
    let baseline = |name| summary.metric(name).unwrap().trivial;
    for (name, expected) in [
        ("correct", 0.5),
        ("accuracy", 0.625),
        ("missed", 1.0),
        ("stated.f1", 0.6),
        ("stated.f1.order_id", 0.0),
    ] {
        assert_close(baseline(name).unwrap(), expected);
    }

    assert_eq!(baseline("rule_pass"), None);
    assert!(
        run.to_string()
            .lines()
            .any(|line| line.starts_with("accuracy ") && line.ends_with("62.5%"))
    );
    assert!(run.to_html().contains("trivial 62.5%"));
}

#[tokio::test]
async fn the_baseline_for_whole_cases_does_not_lower_a_fields_baseline() {
    let labels = [
        ("billing", "A"),
        ("billing", "B"),
        ("billing", "C"),
        ("other", "D"),
        ("other", "D"),
    ];
    let rows = labels.map(|(category, id)| {
        (
            ticket(category, None),
            json!({"category": category, "order_id": id}),
        )
    });

    let summary = run(Eval::new("tickets", cases::<Ticket>(rows)))
        .await
        .summary();

    // The most common whole case is `other` with `D`, and the most common category is `billing`.
    let baselines =
        ["correct", "accuracy.category"].map(|name| summary.metric(name).unwrap().trivial);

    assert_eq!(baselines, [Some(0.4), Some(0.6)]);
}
