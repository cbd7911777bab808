//! The majority baseline: the answer that has each field's most common label, whatever the input.
//!
//! Reports call it the trivial answer, and show its scores beside the model's.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::comparer::Comparers;
use super::summary::TOOL_RATES;
use super::{Bucket, CaseResult, Metric};

/// The prefixes of the metrics that say how right the values are. A fixed answer has no
/// meaningful score on the others, such as `latency` or `schema_pass`.
const FAMILIES_WITH_BASELINE: [&str; 9] = [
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

/// An answer that is the same for every input, as a value for each field's path.
type FixedAnswer<'a> = BTreeMap<&'a str, &'a Value>;

/// Returns the first of the items whose `key` is the most common.
fn most_common<'a, T>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&T) -> String,
) -> Option<&'a T> {
    let mut counts = HashMap::new();
    for (index, item) in items.into_iter().enumerate() {
        let (count, _, _) = counts.entry(key(item)).or_insert((0, index, item));
        *count += 1;
    }

    let (_, _, item) = counts
        .into_values()
        .max_by_key(|&(count, first_index, _)| (count, Reverse(first_index)))?;
    Some(item)
}

/// Returns each field's most common label, from pairs of a field's path and a label.
pub(super) fn most_common_labels<'a>(
    labels: impl Iterator<Item = (&'a str, &'a Value)>,
) -> FixedAnswer<'a> {
    let mut by_field = BTreeMap::<&str, Vec<&Value>>::new();
    for (field, label) in labels {
        by_field.entry(field).or_default().push(label);
    }

    let mut answer = FixedAnswer::new();
    for (field, labels) in by_field {
        if let Some(label) = most_common(labels, Value::to_string) {
            answer.insert(field, label);
        }
    }
    answer
}

/// Iterates over the paths and labels of a result's fields.
fn labels_of(result: &CaseResult) -> impl Iterator<Item = (&str, &Value)> {
    result
        .fields
        .iter()
        .map(|field| (field.name.as_str(), &field.expected))
}

/// Returns the results that a run would have had with each field's most common label.
///
/// The most common labels of two fields may never occur together. So the most common whole answer
/// is tried too. If it gets more cases entirely right, it decides each result's `failure`, and with
/// that the baseline of `correct`.
pub(super) fn results(real: &[CaseResult]) -> Vec<CaseResult> {
    let mut answer = most_common_labels(real.iter().flat_map(labels_of));
    let mut by_field = results_with_answer(real, &answer);

    let labelled = real.iter().filter(|result| !result.fields.is_empty());
    if let Some(typical) = most_common(labelled, |result| result.case.expected.to_string()) {
        answer.extend(labels_of(typical));
    }
    let by_case = results_with_answer(real, &answer);

    if count_correct(&by_case) > count_correct(&by_field) {
        for (result, better) in by_field.iter_mut().zip(by_case) {
            result.failure = better.failure;
        }
    }
    by_field
}

fn count_correct(results: &[CaseResult]) -> usize {
    results.iter().filter(|result| result.is_correct()).count()
}

/// Scores every case again as if it had got `answer`, with no tool calls. Values are compared
/// exactly.
fn results_with_answer(real: &[CaseResult], answer: &FixedAnswer<'_>) -> Vec<CaseResult> {
    let mut results = real.to_vec();
    for result in &mut results {
        result.answered = true;
        for field in &mut result.fields {
            let value = answer.get(field.name.as_str()).copied();
            field.actual = value.cloned().unwrap_or(Value::Null);
            field.right = Comparers::default().matches(&field.expected, &field.actual);
            field.partial_credit = None;
        }

        // With no calls, a tool's arguments are right only if its label is the empty list of calls.
        result.tool_calls.clear();
        if let Some(wrong_arguments) = &mut result.wrong_arguments {
            wrong_arguments.clear();
            for (tool, label) in &result.case.tool_arguments {
                if !label.as_array().is_some_and(Vec::is_empty) {
                    wrong_arguments.push(tool.clone());
                }
            }
        }

        let is_wrong = result.has_wrong_part() || result.case.refusal;
        result.failure = is_wrong.then_some(Bucket::Semantic);
    }
    results
}

/// Sets [`Metric::trivial`] in each metric that scores values, from the baseline's metric of the
/// same name.
pub(super) fn attach<'a>(
    metrics: impl Iterator<Item = &'a mut Metric>,
    baseline: impl Iterator<Item = &'a Metric>,
) {
    let values: HashMap<&str, f64> = baseline
        .map(|metric| (metric.name.as_str(), metric.value))
        .collect();

    for metric in metrics {
        let name = metric.name.as_str();
        let has_baseline = FAMILIES_WITH_BASELINE.contains(&metric.family())
            || TOOL_RATES.iter().any(|(tool_rate, _)| *tool_rate == name);
        if has_baseline {
            // An answer that states nothing has no precision, and its F1 is zero.
            let is_f1 = name.split('.').take(2).any(|part| part == "f1");
            metric.trivial = values.get(name).copied().or(is_f1.then_some(0.0));
        }
    }
}
