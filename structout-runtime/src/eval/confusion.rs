//! The confusion matrix of a field with a fixed set of values, and the scores of its classes.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::{CaseResult, Metric, Unit};

/// How often each labelled value of one field was answered with each value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Confusion {
    /// The field.
    pub field: String,
    /// The values that were labelled or answered, sorted. Null is the class `(null)`.
    pub classes: Vec<String>,
    /// A row for each labelled class, with a column for each answered class and a last one for no answer.
    pub counts: Vec<Vec<usize>>,
    /// `precision.FIELD.CLASS`, `recall.FIELD.CLASS` and `f1.FIELD.CLASS`.
    pub metrics: Vec<Metric>,
    /// A report leaves such a matrix out, since with few cases it gives their values away.
    #[serde(skip)]
    pub(super) is_sensitive: bool,
}

fn class(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "(null)".to_owned(),
        other => other.to_string(),
    }
}

impl Confusion {
    pub(super) fn of(field: &str, results: &[&CaseResult]) -> Option<Self> {
        let pairs: Vec<(String, Option<String>)> = results
            .iter()
            .filter_map(|result| {
                let field = result.field(field).filter(|field| field.categorical)?;
                Some((
                    class(&field.expected),
                    result.answered.then(|| class(&field.actual)),
                ))
            })
            .collect();
        if pairs.is_empty() {
            return None;
        }
        let mut classes = BTreeSet::new();
        for (expected, actual) in &pairs {
            classes.insert(expected.clone());
            if let Some(actual) = actual {
                classes.insert(actual.clone());
            }
        }
        let classes: Vec<String> = classes.into_iter().collect();
        let position = |class: &String| classes.partition_point(|other| other < class);
        let mut counts = vec![vec![0_usize; classes.len() + 1]; classes.len()];
        for (expected, actual) in &pairs {
            counts[position(expected)][actual.as_ref().map_or(classes.len(), position)] += 1;
        }
        let mut metrics = Vec::new();
        for (at, class) in classes.iter().enumerate() {
            let hits = counts[at][at];
            let labelled = counts[at].iter().sum::<usize>();
            let answered: usize = counts.iter().map(|row| row[at]).sum();
            metrics.extend(Metric::share(
                format!("precision.{field}.{class}"),
                hits,
                answered,
            ));
            metrics.extend(Metric::share(
                format!("recall.{field}.{class}"),
                hits,
                labelled,
            ));
            metrics.extend(
                Metric::share(
                    format!("f1.{field}.{class}"),
                    hits,
                    labelled + answered - hits,
                )
                .map(Metric::into_f1),
            );
        }
        let is_sensitive = results
            .iter()
            .filter_map(|result| result.field(field))
            .any(|field| field.is_sensitive);
        Some(Self {
            field: field.to_owned(),
            classes,
            counts,
            metrics,
            is_sensitive,
        })
    }

    /// The unweighted mean over the classes. Its interval is the mean of theirs, which errs on the wide side.
    pub(super) fn macro_f1(&self) -> Option<Metric> {
        let mut value = 0.0;
        let mut low = 0.0;
        let mut high = 0.0;
        for metric in self
            .metrics
            .iter()
            .filter(|metric| metric.name.starts_with("f1."))
        {
            let interval = metric.interval?;
            value += metric.value;
            low += interval.0;
            high += interval.1;
        }
        let classes = self.classes.len() as f64;
        Some(Metric {
            name: format!("f1.{}", self.field),
            value: value / classes,
            unit: Unit::Rate,
            n: self.counts.iter().flatten().sum(),
            interval: Some((low / classes, high / classes)),
            trivial: None,
        })
    }
}
