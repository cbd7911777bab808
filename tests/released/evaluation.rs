//! Cases, runs, comparisons and gates.

use std::path::Path;

use serde_json::json;
use structout_runtime::eval::{
    Bin, Bucket, Case, CaseResult, Cases, Comparer, Comparison, Confusion, Corrections, Eval, EvalError,
    FieldResult, Flip, Gate, GateCheck, Metric, Paired, Price, Progress, Run, Setup, Slice, Summary, Unit,
    Verdict,
};
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, llm_output};

#[llm_output]
struct Sorted {
    urgent: bool,
    topic: String,
    sure: f64,
}

async fn evaluate(cases: Cases<Sorted>, urgent: bool, path: &Path) -> Result<Run, EvalError> {
    let reply = json!({"urgent": urgent, "topic": "ROOF", "sure": 0.9}).to_string();
    Eval::new("sorting", cases)
        .compare_all(Comparer::exact().within(0.1).unordered())
        .compare("topic", Comparer::default().normalised())
        .confidence("sure")
        .score_reviews(true)
        .price("scripted:model", Price::per_million(1.0, 2.0).cached(0.1))
        .batch(Batch::new())
        .save(path)
        .on_progress(|Progress { done, failed, total, .. }| assert!(failed <= done && done <= total))
        .run(|case: &Case| Scripted::texts([&reply]).client().extract(&case.input))
        .await
}

pub async fn run(folder: &Path) -> crate::Outcome {
    let case =
        |id: u8| Case::new(id.to_string(), "A leak.", json!({"urgent": true, "topic": "roof"})).tag("wet");
    Case::save_all(&[case(1), case(2)], folder.join("cases.jsonl"))?;
    let cases = Cases::<Sorted>::read(folder.join("cases.jsonl"))?;
    assert_eq!(cases.fingerprint(), "9d27f90d4dc0188a");
    assert_eq!(Cases::<Sorted>::new([case(2), case(1)])?.fingerprint(), cases.fingerprint());
    assert!(cases.notes().is_empty() && cases.clone().sample(1).iter().len() == 1);
    let table = Cases::<Sorted>::from_csv("id,input,urgent\n1,A leak.,true\n")?;
    let Case { id, expected, tags, refusal, tools, .. } = table.iter().next().unwrap();
    assert!(id == "1" && expected["urgent"] == true && tags.is_empty() && !refusal && tools.is_none());
    assert!(!Cases::<Sorted>::from_jsonl("{").unwrap_err().problems().is_empty());
    assert!(Comparer::exact().matches(&json!(1), &json!(1)));

    let good = evaluate(cases.clone(), true, &folder.join("good.json")).await?;
    evaluate(cases, false, &folder.join("bad.json")).await?;
    let bad = Run::load(folder.join("bad.json"))?;
    good.save(folder.join("copy.json"))?;
    let copy = Run::from_json(&std::fs::read_to_string(folder.join("copy.json"))?)?;
    let Run {
        version,
        name,
        unix_ms,
        schema_name,
        schema_fingerprint,
        cases_fingerprint,
        scoring,
        notes,
        ..
    } = &copy;
    assert!(
        *version >= 1 && name == "sorting" && *unix_ms > 0 && schema_name == "Sorted" && notes.is_empty()
    );
    assert!(!schema_fingerprint.is_empty() && cases_fingerprint == "9d27f90d4dc0188a" && scoring.len() == 3);
    assert!(
        good.prompt_version().is_none() && bad.failed_cases().len() == 2 && bad.to_html().contains("sorting")
    );
    results(&bad.results[0]);

    let summary: Summary = good.summary();
    let Metric { name, value, unit, n, interval, .. } = summary.metric("correct").unwrap();
    assert!(name == "correct" && *value == 1.0 && *unit == Unit::Rate && *n == 2 && interval.is_some());
    let Slice { tag, metrics, confusions, calibration, .. } = summary.tag("wet").unwrap();
    assert!(
        tag.is_some()
            && !metrics.is_empty()
            && summary.tags.len() == 1
            && summary.overall.metric("cost").is_some()
    );
    let Confusion { field, classes, counts, metrics, .. } = &confusions[0];
    assert!(field == "urgent" && classes.len() == counts.len() && !metrics.is_empty());
    assert!(calibration.iter().any(|Bin { confidence, correct, .. }| *confidence > 0.8 && correct.n == 2));

    let comparison: Comparison = good.compare(&bad)?;
    let paired @ Paired { name, before, after, fixed, broken, p_value, .. } =
        comparison.metric("correct").unwrap();
    assert!(
        name == "correct" && before.value > after.value && (*fixed, *broken) == (0, 2) && *p_value > 0.05
    );
    assert!(!paired.is_worse() && !comparison.is_worse() && !comparison.metrics.is_empty());
    let Flip { before, after, .. } = &comparison.flips[0];
    assert!(before.is_correct() && !after.is_correct());

    let gate = Gate::new().at_least("correct", 0.9).at_most("cost", 1.0).confident(false);
    gate.check(&good).assert();
    let verdict: Verdict = "correct >= 0.9".parse::<Gate>()?.check(&bad);
    let GateCheck { threshold, measured, passed, .. } = &verdict.checks[0];
    assert!(!verdict.passed() && !passed && threshold.contains("correct") && measured.is_some());

    let Corrections { cases, rate, without_input, .. } = Corrections::from_audit([]);
    assert!(cases.is_empty() && rate.is_none() && without_input == 0);
    Ok(())
}

fn results(result: &CaseResult) {
    let Setup { model, mode, prompt_fingerprint, prompt_version, .. } = &result.setup;
    assert!(
        model == "scripted:model"
            && mode.is_some()
            && !prompt_fingerprint.is_empty()
            && prompt_version.is_none()
    );
    let wrong = result.fields.iter().find(|field| !field.right).unwrap();
    let FieldResult { name, expected, actual, nullable, categorical, .. } = wrong;
    assert!(name == "urgent" && *expected == true && *actual == false && !nullable && *categorical);
    assert_eq!((result.failure, result.case.id.as_str(), result.requests), (Some(Bucket::Semantic), "1", 1));
    assert!(!matches!(result.failure, Some(Bucket::Schema | Bucket::Safety | Bucket::Dependency)));
    assert!(result.answered && result.first_schema_pass && result.final_schema_pass && result.rule_pass);
    assert!(
        result.reply.is_some()
            && result.error.is_none()
            && result.message.is_none()
            && result.tool_calls.is_empty()
    );
    assert_eq!((result.confidence, result.cost, result.usage.total()), (Some(0.9), Some(0.0), 0));
    assert!(result.latency_ms >= 0.0);
}
