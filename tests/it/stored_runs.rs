//! A saved evaluation run that every release must open. Its file is never edited.

use serde_json::Value;
use structout_runtime::eval::Run;

const VERSION_1: &str = include_str!("../stored/run-1.json");

#[test]
fn a_version_1_run_reads_whole() {
    let run = Run::from_json(VERSION_1).unwrap();
    assert_eq!(serde_json::to_value(run).unwrap(), serde_json::from_str::<Value>(VERSION_1).unwrap());
}

#[test]
fn a_version_1_run_gives_the_same_metrics() {
    let summary = Run::from_json(VERSION_1).unwrap().summary();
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
        assert_eq!(summary.metric(name).map(|metric| (metric.value, metric.n)), Some((value, n)), "{name}");
    }
}
