//! Precision, recall and F1, over stated (non-null) values and over the items of lists.

use std::collections::BTreeSet;

use serde_json::Value;
use structout_core::contract::plain::Key;

use super::comparer::Comparers;
use super::list_matching::count_stated;
use super::{CaseResult, FieldResult, Metric};

/// What a family of metrics counts.
#[derive(Clone, Copy)]
enum Family {
    /// `stated.*` counts the values other than null, at any depth.
    Stated,
    /// `items.*` counts the items of lists.
    Items,
}

impl Family {
    fn name(self) -> &'static str {
        match self {
            Self::Stated => "stated",
            Self::Items => "items",
        }
    }

    fn count(self, value: &Value) -> usize {
        match self {
            Self::Stated => count_stated(value),
            Self::Items => items(value).len(),
        }
    }
}

/// The numbers of values or items that precision and recall are computed from.
#[derive(Clone, Copy, Default)]
struct Counts {
    /// The true positives.
    right: usize,
    /// The true and the false positives.
    answered: usize,
    /// The true positives and the false negatives.
    labelled: usize,
}

/// Returns a list's items. Any other value has none.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns how many of a label's stated values, and how many of its items, an answer has right.
pub(super) fn partial_credit(
    comparers: &Comparers<'_>,
    label: &Value,
    answer: &Value,
) -> (usize, usize) {
    let right_values = comparers.count_right_values(label, answer);
    let matching = comparers
        .enter(Key::Item(0))
        .match_items(items(label), items(answer));
    (right_values, matching.pair_count())
}

impl FieldResult {
    /// Returns true if the label is a list or an object.
    fn has_compound_label(&self) -> bool {
        self.expected.is_array() || self.expected.is_object()
    }

    /// Counts the field's right, answered and labelled values or items.
    fn counts(&self, family: Family) -> Counts {
        let labelled = family.count(&self.expected);
        if self.right {
            // A right answer counts as having the label's size, since the caller's own predicate
            // may accept an answer of another size.
            return Counts {
                right: labelled,
                answered: labelled,
                labelled,
            };
        }

        let (right_values, right_items) = match self.partial_credit {
            Some(credit) => credit,
            // The majority baseline's results have no stored partial credit, nor do runs that an
            // earlier release saved, so it is counted here with the exact comparer.
            None if self.has_compound_label() => {
                partial_credit(&Comparers::default(), &self.expected, &self.actual)
            }
            None => (0, 0),
        };
        let right = match family {
            Family::Stated => right_values,
            Family::Items => right_items,
        };
        Counts {
            right,
            answered: family.count(&self.actual).max(right),
            labelled: labelled.max(right),
        }
    }
}

/// Returns the `stated.*` and `items.*` metrics, over all fields and for each of `field_names`.
pub(super) fn measure(field_names: &BTreeSet<&str>, results: &[&CaseResult]) -> Vec<Metric> {
    let mut metrics = Vec::new();
    for family in [Family::Stated, Family::Items] {
        metrics.extend(scores(family, None, results));

        for name in field_names {
            // For a field that always has exactly one value, all three scores equal its accuracy.
            let mut fields = results.iter().filter_map(|result| result.field(name));
            if fields.any(|field| field.nullable || field.has_compound_label()) {
                metrics.extend(scores(family, Some(name), results));
            }
        }
    }
    metrics
}

/// Returns the precision, recall and F1 of one field, or of all fields if none is named.
fn scores(family: Family, field_name: Option<&str>, results: &[&CaseResult]) -> Vec<Metric> {
    let cases: Vec<Counts> = results
        .iter()
        .map(|result| case_counts(family, field_name, result))
        .collect();

    let suffix = field_name
        .map(|name| format!(".{name}"))
        .unwrap_or_default();
    let right_among = |score: &str, denominator: fn(&Counts) -> usize| {
        let name = format!("{}.{score}{suffix}", family.name());
        Metric::pooled(
            &name,
            cases.iter().map(|case| (case.right, denominator(case))),
        )
    };
    let precision = right_among("precision", |case| case.answered);
    let recall = right_among("recall", |case| case.labelled);
    let jaccard = right_among("f1", |case| case.answered + case.labelled - case.right);

    let scores = [precision, recall, jaccard.map(Metric::jaccard_to_f1)];
    scores.into_iter().flatten().collect()
}

/// Returns a case's counts for one field, or their sum over all fields if none is named.
fn case_counts(family: Family, field_name: Option<&str>, result: &CaseResult) -> Counts {
    let mut sum = Counts::default();
    for field in &result.fields {
        if field_name.is_none_or(|name| name == field.name) {
            let counts = field.counts(family);
            sum.right += counts.right;
            sum.answered += counts.answered;
            sum.labelled += counts.labelled;
        }
    }
    sum
}
