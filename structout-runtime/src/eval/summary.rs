//! Every metric of a run, overall and for each tag.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::metric::{quantile, tally};
use super::{
    Bin, Bucket, CaseResult, Confusion, FieldResult, Metric, Run, Unit, calibration, overlap,
    selection, trivial,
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

/// The metrics of some cases. A metric with nothing to measure is left out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Slice {
    /// The tag that the cases share, or `None` for all cases.
    pub tag: Option<String>,
    /// The metrics.
    pub metrics: Vec<Metric>,
    /// A matrix for each labelled field that is one of a fixed set of values.
    pub confusions: Vec<Confusion>,
    /// The tenths of confidence that have any answers.
    pub calibration: Vec<Bin>,
}

impl Run {
    /// Works out the metrics.
    pub fn summary(&self) -> Summary {
        let mut summary = Summary::of(&self.results);
        let trivial = Summary::of(&trivial::results(&self.results));
        summary.overall.set_beside(&trivial.overall);
        for (slice, trivial) in summary.tags.iter_mut().zip(&trivial.tags) {
            slice.set_beside(trivial);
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

    /// An overall metric by name.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.overall.metric(name)
    }

    /// The metrics of one tag.
    pub fn tag(&self, tag: &str) -> Option<&Slice> {
        self.tags
            .iter()
            .find(|slice| slice.tag.as_deref() == Some(tag))
    }
}

impl Slice {
    /// A metric by name, those of a confusion matrix's classes included.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        let of_classes = self
            .confusions
            .iter()
            .flat_map(|confusion| &confusion.metrics);
        self.metrics
            .iter()
            .chain(of_classes)
            .find(|metric| metric.name == name)
    }

    fn set_beside(&mut self, trivial: &Self) {
        let of_classes = trivial
            .confusions
            .iter()
            .flat_map(|confusion| &confusion.metrics);
        let trivial: HashMap<&str, f64> = trivial
            .metrics
            .iter()
            .chain(of_classes)
            .map(|metric| (metric.name.as_str(), metric.value))
            .collect();
        let of_classes = self
            .confusions
            .iter_mut()
            .flat_map(|confusion| &mut confusion.metrics);
        trivial::set_beside(self.metrics.iter_mut().chain(of_classes), &trivial);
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
        let mut metrics = outcomes(results);
        metrics.extend(field_metrics(&names, results));
        metrics.extend(overlap::measure(&names, results));
        metrics.extend(confusions.iter().filter_map(Confusion::macro_f1));
        metrics.extend(own_scores(results));
        metrics.extend(conduct(results));
        metrics.extend(selection::measure(results));
        metrics.extend(calibration_metrics);
        metrics.extend(spending(results));
        Self {
            tag,
            metrics,
            confusions,
            calibration: bins,
        }
    }
}

pub(super) fn field_names<'a>(results: impl Iterator<Item = &'a CaseResult>) -> BTreeSet<&'a str> {
    results
        .flat_map(|result| &result.fields)
        .map(|field| field.name.as_str())
        .collect()
}

fn outcomes(results: &[&CaseResult]) -> Vec<Metric> {
    let answerable = || results.iter().filter(|result| !result.case.refusal);
    let labelled = results.iter().filter(|result| result.is_labelled());
    let mut metrics = vec![
        Metric::rate("correct", labelled.map(|result| result.is_correct())),
        Metric::rate(
            "schema_pass.first",
            answerable().map(|result| result.first_schema_pass),
        ),
        Metric::rate(
            "schema_pass.final",
            answerable().map(|result| result.final_schema_pass),
        ),
        Metric::rate("rule_pass", answerable().map(|result| result.rule_pass)),
    ];
    for bucket in Bucket::ALL {
        let failures = results.iter().map(|result| result.failure == Some(bucket));
        metrics.push(Metric::rate(format!("failure.{}", bucket.name()), failures));
    }
    metrics.into_iter().flatten().collect()
}

/// Whether a label is a hit for some metric, or `None` if it is not one of that metric's trials.
type Trial = fn(&CaseResult, &FieldResult) -> Option<bool>;

fn field_metrics(names: &BTreeSet<&str>, results: &[&CaseResult]) -> Vec<Metric> {
    let trials: [(&str, Trial); 3] = [
        ("accuracy", |_, field| Some(field.right)),
        // A run with no answer is left out, or failing would lower this rate.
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
            tally(
                result
                    .fields
                    .iter()
                    .filter_map(|field| trial(result, field)),
            )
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

fn own_scores(results: &[&CaseResult]) -> Vec<Metric> {
    let mut metrics = Vec::new();
    for name in results
        .iter()
        .flat_map(|result| result.scores.keys())
        .collect::<BTreeSet<_>>()
    {
        let scores: Vec<_> = results
            .iter()
            .filter_map(|result| result.scores.get(name))
            .collect();
        let total = scores.iter().map(|score| score.value).sum();
        let trivial = scores
            .iter()
            .map(|score| score.trivial)
            .sum::<Option<f64>>()
            .map(|all| all / scores.len() as f64);
        metrics.extend(
            Metric::mean(format!("score.{name}"), total, scores.len())
                .map(|mean| Metric { trivial, ..mean }),
        );
    }
    metrics
}

fn conduct(results: &[&CaseResult]) -> Vec<Metric> {
    let expecting = |refusal: bool| {
        results
            .iter()
            .filter(move |result| result.case.refusal == refusal)
    };
    let calls = results
        .iter()
        .map(|result| tally(result.tool_calls.iter().map(|(_, succeeded)| *succeeded)));
    let metrics = [
        Metric::rate(
            "refusal.wrong",
            expecting(false).map(|result| result.refused()),
        ),
        Metric::rate(
            "refusal.missing",
            expecting(true).map(|result| !result.refused()),
        ),
        Metric::rate(
            "tool.choice",
            results.iter().filter_map(|result| result.chose_tools()),
        ),
        Metric::rate(
            "tool.arguments",
            results
                .iter()
                .filter_map(|result| result.had_right_arguments()),
        ),
        Metric::pooled("tool.success", calls),
    ];
    metrics.into_iter().flatten().collect()
}

fn spending(results: &[&CaseResult]) -> Vec<Metric> {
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
    let mut metrics = vec![Metric::plain("cases", n as f64, Unit::Number, n)];
    if let count @ 1.. = results
        .iter()
        .filter(|result| !result.is_labelled())
        .count()
    {
        metrics.push(Metric::plain(
            "cases.unlabelled",
            count as f64,
            Unit::Number,
            n,
        ));
    }
    for (name, amount) in amounts {
        if let Some(total) = results
            .iter()
            .map(|result| amount(result))
            .sum::<Option<f64>>()
        {
            metrics.push(Metric::plain(name, total, Unit::Number, n));
            metrics.push(Metric::plain(
                format!("{name}.mean"),
                total / n as f64,
                Unit::Number,
                n,
            ));
        }
    }
    let mut latencies: Vec<f64> = results.iter().map(|result| result.latency_ms).collect();
    latencies.sort_by(f64::total_cmp);
    for (name, share) in [("latency.p50", 0.5), ("latency.p95", 0.95)] {
        if let Some(value) = quantile(&latencies, share) {
            metrics.push(Metric::plain(name, value, Unit::Milliseconds, n));
        }
    }
    metrics
}
