//! The confusion matrix of a field with a fixed set of values, and the scores of its classes.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::{CaseResult, Metric, Unit};

/// How often each labelled value of one field was answered with each value.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[doc(alias = "confusion matrix")]
pub struct Confusion {
    /// The field's path.
    pub field: String,
    /// The values that were labelled or answered, sorted. Null is the class `(null)`.
    pub classes: Vec<String>,
    /// A row for each labelled class, with a column for each answered class and a last one for no
    /// answer.
    pub counts: Vec<Vec<usize>>,
    /// The metrics `precision.FIELD.CLASS`, `recall.FIELD.CLASS` and `f1.FIELD.CLASS`.
    pub metrics: Vec<Metric>,
    /// True if the field is sensitive. A report then leaves the matrix out, since with few cases it
    /// gives their values away.
    #[serde(skip)]
    pub(super) is_sensitive: bool,
}

/// Returns the name of the class that a value belongs to.
fn class_name(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "(null)".to_owned(),
        other => other.to_string(),
    }
}

impl Confusion {
    /// Returns the matrix of a field, or `None` if the field is not categorical or has no label.
    pub(super) fn of(name: &str, results: &[&CaseResult]) -> Option<Self> {
        // Each pair is a case's labelled class and, if the case has an answer, its answered class.
        let mut pairs = Vec::new();
        let mut is_sensitive = false;
        for result in results {
            let Some(field) = result.field(name) else {
                continue;
            };
            is_sensitive |= field.is_sensitive;
            if field.categorical {
                let answered = result.answered.then(|| class_name(&field.actual));
                pairs.push((class_name(&field.expected), answered));
            }
        }
        if pairs.is_empty() {
            return None;
        }

        let mut classes = BTreeSet::new();
        for (labelled, answered) in &pairs {
            classes.insert(labelled.clone());
            classes.extend(answered.clone());
        }
        let classes = Vec::from_iter(classes);

        let index_of = |class: &String| classes.partition_point(|other| other < class);
        let no_answer = classes.len();
        let mut counts = vec![vec![0; classes.len() + 1]; classes.len()];
        for (labelled, answered) in &pairs {
            counts[index_of(labelled)][answered.as_ref().map_or(no_answer, index_of)] += 1;
        }

        Some(Self {
            field: name.to_owned(),
            metrics: class_metrics(name, &classes, &counts),
            classes,
            counts,
            is_sensitive,
        })
    }

    /// Returns the unweighted mean of the classes' F1. Its interval is the mean of their intervals,
    /// which errs on the wide side.
    pub(super) fn macro_f1(&self) -> Option<Metric> {
        let mut value = 0.0;
        let mut low = 0.0;
        let mut high = 0.0;
        for metric in &self.metrics {
            if metric.name.starts_with("f1.") {
                let interval = metric.interval?;
                value += metric.value;
                low += interval.0;
                high += interval.1;
            }
        }

        let class_count = self.classes.len() as f64;
        Some(Metric {
            name: format!("f1.{}", self.field),
            value: value / class_count,
            unit: Unit::Rate,
            n: self.counts.iter().flatten().sum(),
            interval: Some((low / class_count, high / class_count)),
            trivial: None,
        })
    }

    /// Iterates over the names of the columns of `counts`.
    pub(super) fn column_headings(&self) -> impl Iterator<Item = &str> {
        self.classes
            .iter()
            .map(String::as_str)
            .chain(["(no answer)"])
    }

    /// Returns the cells off the diagonal as `(label, answer, count)`, the largest count first.
    pub(super) fn mistakes(&self) -> Vec<(&str, &str, usize)> {
        let mut mistakes = Vec::new();
        for (row, (label, counts)) in self.classes.iter().zip(&self.counts).enumerate() {
            for (column, (answer, &count)) in self.column_headings().zip(counts).enumerate() {
                if row != column && count > 0 {
                    mistakes.push((label.as_str(), answer, count));
                }
            }
        }
        mistakes.sort_by_key(|&(_, _, count)| Reverse(count));
        mistakes
    }

    /// Returns a class's precision, recall and F1.
    pub(super) fn class_scores(&self, class: &str) -> [Option<&Metric>; 3] {
        ["precision", "recall", "f1"].map(|score| {
            let name = format!("{score}.{}.{class}", self.field);
            self.metrics.iter().find(|metric| metric.name == name)
        })
    }
}

/// Computes the precision, recall and F1 of each class from a matrix's counts.
fn class_metrics(field: &str, classes: &[String], counts: &[Vec<usize>]) -> Vec<Metric> {
    let mut metrics = Vec::new();
    for (index, class) in classes.iter().enumerate() {
        let hits = counts[index][index];
        let labelled: usize = counts[index].iter().sum();
        let answered: usize = counts.iter().map(|row| row[index]).sum();

        let hits_among = |score, n| Metric::proportion(format!("{score}.{field}.{class}"), hits, n);
        metrics.extend(hits_among("precision", answered));
        metrics.extend(hits_among("recall", labelled));
        metrics.extend(hits_among("f1", labelled + answered - hits).map(Metric::jaccard_to_f1));
    }
    metrics
}
