//! Computes every metric of a run, overall and for each tag.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::statistics::{quantile, tally};
use super::{
    Bin, Bucket, CaseResult, Confusion, FieldResult, Metric, Run, Unit, calibration,
    majority_baseline, precision_recall, risk_coverage,
};

/// A run's metrics. It prints as a table for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The metrics of all cases.
    pub overall: Slice,
    /// The metrics of each tag's cases, by tag.
    pub tags: Vec<Slice>,
}

/// The metrics of all cases, or of those with one tag. A metric with nothing to measure is left
/// out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Slice {
    /// The tag that the cases share, or `None` for all cases.
    pub tag: Option<String>,
    /// Every metric but those of single classes, which are in `confusions`.
    pub metrics: Vec<Metric>,
    /// A matrix for each labelled field that is one of a fixed set of values.
    pub confusions: Vec<Confusion>,
    /// A bin for each tenth of the confidence scale that has any answers.
    pub calibration: Vec<Bin>,
}

impl Run {
    /// Computes the run's metrics.
    #[doc(alias = "metrics")]
    pub fn summary(&self) -> Summary {
        let mut summary = Summary::of(&self.results);

        let baseline = Summary::of(&majority_baseline::results(&self.results));
        summary.overall.attach_majority_baseline(&baseline.overall);
        for (slice, baseline) in summary.tags.iter_mut().zip(&baseline.tags) {
            slice.attach_majority_baseline(baseline);
        }
        summary
    }
}

impl Summary {
    fn of(results: &[CaseResult]) -> Self {
        let mut tagged: BTreeMap<&String, Vec<&CaseResult>> = BTreeMap::new();
        for result in results {
            for tag in &result.case.tags {
                tagged.entry(tag).or_default().push(result);
            }
        }

        Self {
            overall: Slice::of(None, &results.iter().collect::<Vec<_>>()),
            tags: tagged
                .into_iter()
                .map(|(tag, results)| Slice::of(Some(tag.clone()), &results))
                .collect(),
        }
    }

    /// Iterates over the confusion matrices that a report may show. It skips sensitive fields.
    pub(super) fn shown_confusions(&self) -> impl Iterator<Item = &Confusion> {
        let confusions = self.overall.confusions.iter();
        confusions.filter(|confusion| !confusion.is_sensitive)
    }

    /// Returns an overall metric by name.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.overall.metric(name)
    }

    /// Returns the metrics of one tag.
    pub fn tag(&self, tag: &str) -> Option<&Slice> {
        self.tags
            .iter()
            .find(|slice| slice.tag.as_deref() == Some(tag))
    }
}

impl Slice {
    /// Returns a metric by name. That includes the metrics of a confusion matrix's classes.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.all_metrics().find(|metric| metric.name == name)
    }

    /// Iterates over the slice's metrics and those of its confusion matrices.
    fn all_metrics(&self) -> impl Iterator<Item = &Metric> {
        let of_classes = self.confusions.iter().flat_map(|matrix| &matrix.metrics);
        self.metrics.iter().chain(of_classes)
    }

    /// Puts the majority baseline's score beside each of the model's. That baseline always answers
    /// with the most common labels.
    fn attach_majority_baseline(&mut self, baseline: &Self) {
        let of_classes = self
            .confusions
            .iter_mut()
            .flat_map(|matrix| &mut matrix.metrics);
        let metrics = self.metrics.iter_mut().chain(of_classes);
        majority_baseline::attach(metrics, baseline.all_metrics());
    }

    fn of(tag: Option<String>, results: &[&CaseResult]) -> Self {
        let names = field_names(results.iter().copied());
        let confusions: Vec<_> = names
            .iter()
            .filter_map(|name| Confusion::of(name, results))
            .collect();
        let labelled: Vec<&CaseResult> = results
            .iter()
            .copied()
            .filter(|result| result.is_labelled())
            .collect();
        let (bins, calibration_metrics) = calibration::measure(&labelled);

        let mut metrics = case_rates(&OUTCOME_RATES, results);
        metrics.extend(failure_rates(results));
        metrics.extend(field_metrics(&names, results));
        metrics.extend(precision_recall::measure(&names, results));
        metrics.extend(confusions.iter().filter_map(Confusion::macro_f1));
        metrics.extend(scorer_metrics(results));
        metrics.extend(case_rates(&REFUSAL_RATES, results));
        metrics.extend(case_rates(&TOOL_RATES, results));
        metrics.extend(tool_success(results));
        metrics.extend(risk_coverage::measure(results));
        metrics.extend(calibration_metrics);
        metrics.extend(usage_metrics(results));

        Self {
            tag,
            metrics,
            confusions,
            calibration: bins,
        }
    }
}

/// Returns the name of each field that has a label in any of the results.
pub(super) fn field_names<'a>(results: impl Iterator<Item = &'a CaseResult>) -> BTreeSet<&'a str> {
    results
        .flat_map(|result| &result.fields)
        .map(|field| field.name.as_str())
        .collect()
}

/// A function that says whether a case counts towards a rate. It returns `None` if the case is left
/// out of the rate's denominator too.
type CaseTrial = fn(&CaseResult) -> Option<bool>;

/// The rates that say how cases ended, by name. Summaries and comparisons both show them.
pub(super) const OUTCOME_RATES: [(&str, CaseTrial); 4] = [
    ("correct", |result| {
        result.is_labelled().then(|| result.is_correct())
    }),
    ("schema_pass.first", |result| {
        (!result.case.refusal).then_some(result.first_schema_pass)
    }),
    ("schema_pass.final", |result| {
        (!result.case.refusal).then_some(result.final_schema_pass)
    }),
    ("rule_pass", |result| {
        (!result.case.refusal).then_some(result.rule_pass)
    }),
];

/// The rates that score tool calls against their labels. Summaries and comparisons both show them.
pub(super) const TOOL_RATES: [(&str, CaseTrial); 2] = [
    ("tool.choice", CaseResult::chose_right_tools),
    ("tool.arguments", CaseResult::had_right_arguments),
];

const REFUSAL_RATES: [(&str, CaseTrial); 2] = [
    ("refusal.wrong", |result| {
        (!result.case.refusal).then(|| result.refused())
    }),
    ("refusal.missing", |result| {
        result.case.refusal.then(|| !result.refused())
    }),
];

/// Measures each of `rates` that has any case to count.
fn case_rates(rates: &[(&str, CaseTrial)], results: &[&CaseResult]) -> Vec<Metric> {
    let measure = |&(name, trial): &(&str, CaseTrial)| {
        Metric::rate(name, results.iter().copied().filter_map(trial))
    };
    rates.iter().filter_map(measure).collect()
}

/// Returns `failure.*`, the share of cases in each kind of failure.
fn failure_rates(results: &[&CaseResult]) -> Vec<Metric> {
    let measure = |bucket: Bucket| {
        let failures = results.iter().map(|result| result.failure == Some(bucket));
        Metric::rate(format!("failure.{}", bucket.name()), failures)
    };
    Bucket::ALL.into_iter().filter_map(measure).collect()
}

/// Like [`CaseTrial`], for one field of a case.
type FieldTrial = fn(&CaseResult, &FieldResult) -> Option<bool>;

/// Returns `accuracy`, `invented` and `missed`, over all fields and for each field. A value is
/// invented if its label is null, and missed if it is null and its label is not.
fn field_metrics(names: &BTreeSet<&str>, results: &[&CaseResult]) -> Vec<Metric> {
    let trials: [(&str, FieldTrial); 3] = [
        ("accuracy", |_, field| Some(field.right)),
        // A case with no answer is left out of `invented`, since otherwise failing would lower that
        // rate.
        ("invented", |result, field| {
            (result.answered && field.expected.is_null()).then(|| !field.actual.is_null())
        }),
        ("missed", |_, field| {
            (field.nullable && !field.expected.is_null()).then(|| field.actual.is_null())
        }),
    ];

    let mut metrics = Vec::new();
    for (metric, trial) in trials {
        let by_case = results.iter().map(|result| {
            let trials = result
                .fields
                .iter()
                .filter_map(|field| trial(result, field));
            tally(trials)
        });
        metrics.extend(Metric::pooled(metric, by_case));
        for name in names {
            let hits = results
                .iter()
                .filter_map(|result| trial(result, result.field(name)?));
            metrics.extend(Metric::rate(format!("{metric}.{name}"), hits));
        }
    }
    metrics
}

/// Returns the mean of each of the caller's scorers.
fn scorer_metrics(results: &[&CaseResult]) -> Vec<Metric> {
    let names: BTreeSet<&String> = results
        .iter()
        .flat_map(|result| result.scores.keys())
        .collect();

    let mut metrics = Vec::new();
    for name in names {
        let scores: Vec<_> = results
            .iter()
            .filter_map(|result| result.scores.get(name))
            .collect();
        let total = scores.iter().map(|score| score.value).sum();
        let baseline_total: Option<f64> = scores.iter().map(|score| score.trivial).sum();
        if let Some(mut mean) = Metric::mean(format!("score.{name}"), total, scores.len()) {
            mean.trivial = baseline_total.map(|total| total / scores.len() as f64);
            metrics.push(mean);
        }
    }
    metrics
}

/// Returns `tool.success`, the share of all tool calls that did not fail.
fn tool_success(results: &[&CaseResult]) -> Option<Metric> {
    let calls = results
        .iter()
        .map(|result| tally(result.tool_calls.iter().map(|(_, succeeded)| *succeeded)));
    Metric::pooled("tool.success", calls)
}

/// Returns the counts of cases, requests and tokens, the cost and the latencies.
fn usage_metrics(results: &[&CaseResult]) -> Vec<Metric> {
    type Amount = fn(&CaseResult) -> Option<f64>;
    let amounts: [(&str, Amount); 4] = [
        ("requests", |result| Some(result.requests as f64)),
        ("tokens.input", |result| {
            Some(result.usage.input_tokens as f64)
        }),
        ("tokens.output", |result| {
            Some(result.usage.output_tokens as f64)
        }),
        ("cost", |result| result.cost),
    ];

    let n = results.len();
    if n == 0 {
        return Vec::new();
    }

    let number = |name: &str, value: f64| Metric::plain(name, value, Unit::Number, n);
    let mut metrics = vec![number("cases", n as f64)];
    let unlabelled = results
        .iter()
        .filter(|result| !result.is_labelled())
        .count();
    if unlabelled > 0 {
        metrics.push(number("cases.unlabelled", unlabelled as f64));
    }

    for (name, amount) in amounts {
        let total: Option<f64> = results.iter().copied().map(amount).sum();
        if let Some(total) = total {
            metrics.push(number(name, total));
            metrics.push(number(&format!("{name}.mean"), total / n as f64));
        }
    }

    let timed = results.iter().filter(|result| !result.is_batched);
    let mut latencies: Vec<f64> = timed.map(|result| result.latency_ms).collect();
    latencies.sort_by(f64::total_cmp);
    for (name, q) in [("latency.p50", 0.5), ("latency.p95", 0.95)] {
        if let Some(value) = quantile(&latencies, q) {
            metrics.push(Metric::plain(
                name,
                value,
                Unit::Milliseconds,
                latencies.len(),
            ));
        }
    }
    metrics
}
