//! Matches a list's items with their labels one to one, and counts the values that are right.
//!
//! A fact is one scalar of an item, written with its path as in `.price=12`. Comparing facts finds
//! the likely partners of an item without testing it against every label.

use std::collections::HashMap;

use serde_json::Value;
use structout_core::contract::plain::Key;

use super::comparer::{CanonicalScalar, Comparers};
use crate::bipartite_matching::{Facts, Matching};

/// Counts the stated values in `value`, which are its scalars other than null, at any depth.
pub(super) fn count_stated(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::Array(items) => items.iter().map(count_stated).sum(),
        Value::Object(members) => members.values().map(count_stated).sum(),
        _ => 1,
    }
}

impl Comparers<'_> {
    /// Adds a fact for each stated value: its path and its canonical form. A number that a
    /// tolerance applies to gives only its path as a fact, and is added to `numbers`.
    fn add_facts(&self, value: &Value, path: &str, facts: &mut Facts, numbers: &mut Vec<f64>) {
        match value {
            Value::Null => {}
            Value::Array(items) => {
                let inner = self.enter(Key::Item(0));
                for item in items {
                    inner.add_facts(item, path, facts, numbers);
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    let inner = self.enter(Key::Name(name));
                    inner.add_facts(member, &format!("{path}.{name}"), facts, numbers);
                }
            }
            scalar => match self.current.canonical(scalar) {
                CanonicalScalar::Text(text) => facts.push(format!("{path}={text}")),
                CanonicalScalar::Approximate(number) => {
                    facts.push(format!("{path}~"));
                    numbers.push(number);
                }
            },
        }
    }

    /// Returns a value's facts, and its numbers that a tolerance applies to. Both are sorted.
    fn facts(&self, value: &Value) -> (Facts, Vec<f64>) {
        let mut facts = Facts::new();
        let mut numbers = Vec::new();
        self.add_facts(value, "", &mut facts, &mut numbers);

        facts.sort();
        facts.dedup();
        numbers.sort_by(f64::total_cmp);
        (facts, numbers)
    }

    /// Matches as many labels (left) as possible with items (right) that are entirely right.
    pub(super) fn match_items(&self, labels: &[Value], items: &[Value]) -> Matching {
        // Only values with the same facts can match, so each such block is matched by itself.
        let mut blocks = HashMap::<Facts, Block>::new();
        for (index, label) in labels.iter().enumerate() {
            let (facts, numbers) = self.facts(label);
            let block = blocks.entry(facts).or_default();
            block.labels.push(Candidate { index, numbers });
        }
        for (index, item) in items.iter().enumerate() {
            let (facts, numbers) = self.facts(item);
            let block = blocks.entry(facts).or_default();
            block.items.push(Candidate { index, numbers });
        }

        let mut matching = Matching::empty(labels.len(), items.len());
        let fits = |label: usize, item: usize| self.matches(&labels[label], &items[item]);
        for block in blocks.into_values() {
            block.add_matches(&mut matching, &fits);
        }
        matching
    }

    /// Counts the label's stated values that the answer has right.
    pub(super) fn count_right_values(&self, label: &Value, answer: &Value) -> usize {
        match (label, answer) {
            (Value::Object(labels), Value::Object(_)) => labels
                .iter()
                .map(|(name, label)| {
                    self.enter(Key::Name(name))
                        .count_right_values(label, &answer[name])
                })
                .sum(),
            (Value::Array(labels), Value::Array(items)) => {
                self.enter(Key::Item(0)).count_right_in_list(labels, items)
            }
            _ if self.matches(label, answer) => count_stated(label),
            _ => 0,
        }
    }

    /// Counts the right values in a list. Items that are entirely right are matched first, and the
    /// rest by what they have in common.
    fn count_right_in_list(&self, labels: &[Value], items: &[Value]) -> usize {
        let fully_right = self.match_items(labels, items);
        let mut right = 0;
        let mut unmatched_labels = Vec::new();
        for (index, label) in labels.iter().enumerate() {
            match fully_right.right_of(index) {
                Some(_) => right += count_stated(label),
                None => unmatched_labels.push(label),
            }
        }
        let unmatched_items: Vec<&Value> = (0..items.len())
            .filter(|&index| fully_right.left_of(index).is_none())
            .map(|index| &items[index])
            .collect();

        let facts = |values: &[&Value]| -> Vec<Facts> {
            values.iter().map(|value| self.facts(value).0).collect()
        };
        let partial =
            Matching::by_shared_facts(&facts(&unmatched_labels), &facts(&unmatched_items));
        for (index, label) in unmatched_labels.iter().enumerate() {
            if let Some(item) = partial.right_of(index) {
                right += self.count_right_values(label, unmatched_items[item]);
            }
        }
        right
    }
}

/// The labels and the items that have the same facts.
#[derive(Default)]
struct Block {
    labels: Vec<Candidate>,
    items: Vec<Candidate>,
}

/// A label or an item that is to be matched.
struct Candidate {
    /// The candidate's index in its list.
    index: usize,
    /// The candidate's numbers that a tolerance applies to, sorted.
    numbers: Vec<f64>,
}

impl Block {
    /// Adds a maximum matching of this block to `matching`.
    fn add_matches(mut self, matching: &mut Matching, fits: &dyn Fn(usize, usize) -> bool) {
        let smallest = |candidate: &Candidate| candidate.numbers.first().copied().unwrap_or(0.0);
        for side in [&mut self.labels, &mut self.items] {
            side.sort_by(|a, b| smallest(a).total_cmp(&smallest(b)));
        }

        // One pass over both sorted sides finds nearly all matches, in linear time.
        let mut labels = self.labels.iter().peekable();
        let mut items = self.items.iter().peekable();
        while let (Some(label), Some(item)) = (labels.peek(), items.peek()) {
            if fits(label.index, item.index) {
                matching.insert(label.index, item.index);
                labels.next();
                items.next();
            } else if label.numbers < item.numbers {
                labels.next();
            } else {
                items.next();
            }
        }

        // With a tolerance, that greedy pass may give one label the only item that fits another, so
        // the matching is then maximised.
        let labels: Vec<usize> = self.labels.iter().map(|label| label.index).collect();
        let items: Vec<usize> = self.items.iter().map(|item| item.index).collect();
        matching.maximize(&labels, &items, fits);
    }
}
