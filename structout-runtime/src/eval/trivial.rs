//! The trivial answer, which is the same whatever the input, and beside whose scores the model's stand.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::comparer::Comparers;
use super::{Bucket, CaseResult, Metric};

/// The metrics that say how right the values are. The others say how a run went, and no answer changes them.
const SCORES: [&str; 9] = [
    "correct",
    "accuracy",
    "invented",
    "missed",
    "stated",
    "items",
    "precision",
    "recall",
    "f1",
];

/// Of equally common ones, the first.
fn commonest<'a, T>(all: impl Iterator<Item = (String, &'a T)>) -> Option<&'a T> {
    let mut counts = HashMap::new();
    for (at, (key, one)) in all.enumerate() {
        counts
            .entry(key)
            .or_insert((0, std::cmp::Reverse(at), one))
            .0 += 1;
    }
    counts
        .into_values()
        .max_by_key(|(count, place, _)| (*count, *place))
        .map(|(.., one)| one)
}

/// Each field's commonest label.
pub(super) fn answer<'a>(
    labels: impl Iterator<Item = (&'a str, &'a Value)>,
) -> BTreeMap<&'a str, &'a Value> {
    let mut by_field = BTreeMap::<&str, Vec<&Value>>::new();
    for (field, label) in labels {
        by_field.entry(field).or_default().push(label);
    }
    let mut answer = BTreeMap::new();
    for (field, labels) in by_field {
        if let Some(label) = commonest(labels.into_iter().map(|label| (label.to_string(), label))) {
            answer.insert(field, label);
        }
    }
    answer
}

fn labels(result: &CaseResult) -> impl Iterator<Item = (&str, &Value)> {
    result
        .fields
        .iter()
        .map(|field| (field.name.as_str(), &field.expected))
}

/// What the run would have been with each field's commonest label. If the commonest labels of a whole case get more
/// cases right, the verdicts on whole cases are those, so that no score has a lower baseline than it could.
pub(super) fn results(real: &[CaseResult]) -> Vec<CaseResult> {
    let mut fixed = answer(real.iter().flat_map(labels));
    let mut by_field = answering(real, &fixed);
    let labelled = real.iter().filter(|result| !result.fields.is_empty());
    if let Some(whole) =
        commonest(labelled.map(|result| (result.case.expected.to_string(), result)))
    {
        fixed.extend(labels(whole));
    }
    let by_case = answering(real, &fixed);
    let right =
        |results: &[CaseResult]| results.iter().filter(|result| result.is_correct()).count();
    if right(&by_case) > right(&by_field) {
        for (result, better) in by_field.iter_mut().zip(by_case) {
            result.failure = better.failure;
        }
    }
    by_field
}

fn answering(real: &[CaseResult], answer: &BTreeMap<&str, &Value>) -> Vec<CaseResult> {
    let mut results = real.to_vec();
    for result in &mut results {
        for field in &mut result.fields {
            field.actual = answer
                .get(field.name.as_str())
                .map_or(Value::Null, |label| (*label).clone());
            field.right = Comparers::new(&[]).matches(&field.expected, &field.actual);
            field.partly_right = None;
        }
        result.answered = true;
        result.tool_calls.clear();
        let is_no_call = |label: &Value| label.as_array().is_some_and(Vec::is_empty);
        let missing = result
            .case
            .tool_arguments
            .iter()
            .filter(|(_, label)| !is_no_call(label));
        let missing = missing.map(|(name, _)| name.clone()).collect();
        result.wrong_arguments = result.wrong_arguments.is_some().then_some(missing);
        let is_wrong = result.has_wrong_part();
        result.failure = (is_wrong || result.case.refusal).then_some(Bucket::Semantic);
    }
    results
}

/// Puts the trivial answer's score beside each of the model's.
pub(super) fn set_beside<'a>(
    metrics: impl Iterator<Item = &'a mut Metric>,
    trivial: &HashMap<&str, f64>,
) {
    for metric in metrics {
        let family = metric.name.split('.').next().unwrap_or_default();
        if SCORES.contains(&family)
            || matches!(metric.name.as_str(), "tool.choice" | "tool.arguments")
        {
            // An answer that states nothing has no precision, and none of its F1 is above zero.
            let is_f1 = metric.name.split('.').take(2).any(|part| part == "f1");
            metric.trivial = trivial
                .get(metric.name.as_str())
                .copied()
                .or(is_f1.then_some(0.0));
        }
    }
}
