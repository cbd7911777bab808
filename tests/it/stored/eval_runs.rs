//! Tests that a saved evaluation run still reads, and that the journal of an unfinished one
//! resumes.

use std::path::Path;

use serde_json::{Value, json};
use structout_runtime::Batch;
use structout_runtime::eval::{Case, Cases, Comparer, Eval, EvalError, Price, Run};
use structout_runtime::testing::Scripted;

use super::path;
use super::shop::{RESOLVED, Resolution, pay, resolve};

const VERSION_1_RUN: &str = include_str!("../../stored/run-1.json");

#[test]
fn a_version_1_run_loses_nothing_when_read() {
    let run = Run::from_json(VERSION_1_RUN).unwrap();

    assert_eq!(
        serde_json::to_value(run).unwrap(),
        serde_json::from_str::<Value>(VERSION_1_RUN).unwrap()
    );
}

#[test]
fn a_version_1_run_gives_the_same_metrics() {
    let summary = Run::from_json(VERSION_1_RUN).unwrap().summary();
    // Each row has a metric's name, its value, and the number of cases that it is measured on.
    let expected = [
        ("correct", 2.0 / 3.0, 3),
        ("accuracy", 0.5, 2),
        ("invented.order_id", 1.0, 1),
        ("refusal.missing", 0.0, 1),
        ("tool.choice", 1.0, 1),
        ("calibration.brier", 0.156_25, 2),
        ("cost", 0.75, 3),
        ("latency.p50", 200.0, 3),
    ];

    for (name, value, n) in expected {
        assert_eq!(
            summary.metric(name).map(|metric| (metric.value, metric.n)),
            Some((value, n)),
            "{name}"
        );
    }
}

/// Runs the evaluation that wrote the stored journal. The journal's `temperature` was 0.
async fn evaluate(model: &Scripted, saved: &Path, temperature: f64) -> Result<Run, EvalError> {
    let case = |id: &str| Case::new(id, "A leak.", json!({"order": 7, "tags": ["roof"]}));
    Eval::new("shop", Cases::<Resolution>::new(["a", "b", "c"].map(case))?)
        .compare_all(Comparer::exact().within(0.5))
        .compare("tags", Comparer::exact().normalised().unordered())
        .score_reviews(true)
        .price("scripted:model", Price::per_million(1.0, 2.5).cached(1e-7))
        .batch(Batch::new().concurrency(1))
        .save(saved)
        .run(|_| {
            let call = resolve(&model.client())
                .tool(pay())
                .instructions("Be fair.")
                .extra_body("seed", 7);
            call.choices("remedy", ["refund"]).temperature(temperature)
        })
        .await
}

#[tokio::test]
async fn a_version_1_journal_resumes_only_with_the_settings_that_wrote_it() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("run.json");
    std::fs::copy(
        path("journal-1.jsonl"),
        folder.path().join("run.json.partial"),
    )
    .unwrap();
    let model = Scripted::texts([RESOLVED]);

    let error = evaluate(&model, &saved, 0.7).await.unwrap_err();
    assert!(error.to_string().contains("request setting"), "{error}");

    // The journal has two of the three cases, so only one request is sent.
    let run = evaluate(&model, &saved, 0.0).await.unwrap();
    let correct = run.results.iter().filter(|result| result.is_correct());
    assert_eq!(correct.count(), 3);
    assert_eq!(model.requests().len(), 1);
}
