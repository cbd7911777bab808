//! Precision, recall and F1, over the values that are stated and over the items of lists.

use std::collections::BTreeSet;

use serde_json::Value;
use structout_core::contract::plain::Key;

use super::comparer::Comparers;
use super::lists::stated;
use super::{CaseResult, FieldResult, Metric};

/// What of one label is right, has been answered, and has been labelled.
#[derive(Clone, Copy, Default)]
struct Counts {
    right: usize,
    answered: usize,
    labelled: usize,
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// How many of a label's values, and of its items, an answer has right.
pub(super) fn partly_right(
    comparers: &Comparers<'_>,
    label: &Value,
    answer: &Value,
) -> (usize, usize) {
    let matched = comparers
        .enter(Key::Item(0))
        .match_items(items(label), items(answer));
    (comparers.right_values(label, answer), matched.pair_count())
}

impl FieldResult {
    fn partly_right(&self) -> (usize, usize) {
        match self.partly_right {
            _ if self.right => (stated(&self.expected), items(&self.expected).len()),
            Some(counts) => counts,
            // The run is from a release that did not count them.
            None if self.expected.is_array() || self.expected.is_object() => {
                partly_right(&Comparers::new(&[]), &self.expected, &self.actual)
            }
            None => (0, 0),
        }
    }

    fn counts(&self, right: usize, size: fn(&Value) -> usize) -> Counts {
        // A judge of the caller's own may accept an answer of another size.
        let answered = if self.right {
            right
        } else {
            size(&self.actual).max(right)
        };
        Counts {
            right,
            answered,
            labelled: size(&self.expected).max(right),
        }
    }

    fn values(&self) -> Counts {
        self.counts(self.partly_right().0, stated)
    }

    fn items(&self) -> Counts {
        self.counts(self.partly_right().1, |value| items(value).len())
    }
}

pub(super) fn measure(names: &BTreeSet<&str>, results: &[&CaseResult]) -> Vec<Metric> {
    let mut metrics = Vec::new();
    for (family, count) in [
        ("stated", FieldResult::values as fn(&FieldResult) -> Counts),
        ("items", FieldResult::items),
    ] {
        let by_case = |only: Option<&str>| {
            let mut all = Vec::new();
            for result in results {
                let mut sum = Counts::default();
                for field in result
                    .fields
                    .iter()
                    .filter(|field| only.is_none_or(|name| name == field.name))
                {
                    let own = count(field);
                    sum.right += own.right;
                    sum.answered += own.answered;
                    sum.labelled += own.labelled;
                }
                all.push(sum);
            }
            all
        };
        metrics.extend(scores(family, "", &by_case(None)));
        for name in names {
            // For a field that always has one value, all three are its accuracy.
            let varies = |field: &FieldResult| {
                field.nullable || field.expected.is_array() || field.expected.is_object()
            };
            if results
                .iter()
                .filter_map(|result| result.field(name))
                .any(varies)
            {
                metrics.extend(scores(family, &format!(".{name}"), &by_case(Some(name))));
            }
        }
    }
    metrics
}

fn scores(family: &str, suffix: &str, cases: &[Counts]) -> impl Iterator<Item = Metric> {
    let share = |score: &str, trials: fn(&Counts) -> usize| {
        Metric::pooled(
            &format!("{family}.{score}{suffix}"),
            cases.iter().map(|case| (case.right, trials(case))),
        )
    };
    let scores = [
        share("precision", |case| case.answered),
        share("recall", |case| case.labelled),
        share("f1", |case| case.answered + case.labelled - case.right).map(Metric::into_f1),
    ];
    scores.into_iter().flatten()
}
