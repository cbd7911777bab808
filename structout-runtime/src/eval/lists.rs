//! Matches a list's items with their labels one to one, and counts the values that are right.

use std::collections::HashMap;

use serde_json::Value;
use structout_core::contract::plain::Key;

use super::comparer::Comparers;
use crate::pairing::{Facts, pair};

/// How many values other than null it has, at any depth.
pub(super) fn stated(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::Array(items) => items.iter().map(stated).sum(),
        Value::Object(members) => members.values().map(stated).sum(),
        _ => 1,
    }
}

impl Comparers<'_> {
    /// Each value in it after its path, spelled the same for all values that may match. `numbers` gets those that
    /// a tolerance applies to.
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
                    self.enter(Key::Name(name)).add_facts(
                        member,
                        &format!("{path}.{name}"),
                        facts,
                        numbers,
                    );
                }
            }
            scalar => match self.own.spelling(scalar) {
                Ok(text) => facts.push(format!("{path}={text}")),
                Err(number) => {
                    facts.push(format!("{path}~"));
                    numbers.push(number);
                }
            },
        }
    }

    fn facts(&self, value: &Value) -> (Facts, Vec<f64>) {
        let mut facts = Facts::new();
        let mut numbers = Vec::new();
        self.add_facts(value, "", &mut facts, &mut numbers);
        facts.sort();
        facts.dedup();
        numbers.sort_by(f64::total_cmp);
        (facts, numbers)
    }

    /// For each label, the item that matches it whole. As many as can be are matched.
    pub(super) fn match_items(&self, labels: &[Value], items: &[Value]) -> Vec<Option<usize>> {
        let mut alike = HashMap::<Facts, [Vec<(Vec<f64>, usize)>; 2]>::new();
        for (side, values) in [labels, items].into_iter().enumerate() {
            for (at, value) in values.iter().enumerate() {
                let (facts, numbers) = self.facts(value);
                alike.entry(facts).or_default()[side].push((numbers, at));
            }
        }
        let mut matching = Matching {
            item_of: vec![None; labels.len()],
            label_of: vec![None; items.len()],
        };
        let fits = |label: usize, item: usize| self.matches(&labels[label], &items[item]);
        for mut sides in alike.into_values() {
            for side in &mut sides {
                side.sort_by(|a, b| {
                    a.0.first()
                        .unwrap_or(&0.0)
                        .total_cmp(b.0.first().unwrap_or(&0.0))
                });
            }
            matching.add_in_order(&sides, &fits);
            matching.add_rest(
                &sides.map(|side| side.into_iter().map(|(_, at)| at).collect()),
                &fits,
            );
        }
        matching.item_of
    }

    /// How many of the label's stated values the answer has right. Records that do not match whole are matched by
    /// what they have in common.
    pub(super) fn right_values(&self, label: &Value, answer: &Value) -> usize {
        match (label, answer) {
            (Value::Object(labels), Value::Object(_)) => labels
                .iter()
                .map(|(name, label)| {
                    self.enter(Key::Name(name))
                        .right_values(label, &answer[name])
                })
                .sum(),
            (Value::Array(labels), Value::Array(items)) => {
                self.enter(Key::Item(0)).right_in_items(labels, items)
            }
            _ if self.matches(label, answer) => stated(label),
            _ => 0,
        }
    }

    fn right_in_items(&self, labels: &[Value], items: &[Value]) -> usize {
        let mut right = 0;
        let mut missed = Vec::new();
        let mut spare: Vec<Option<&Value>> = items.iter().map(Some).collect();
        for (label, item) in labels.iter().zip(self.match_items(labels, items)) {
            match item {
                Some(item) => {
                    right += stated(label);
                    spare[item] = None;
                }
                None => missed.push(label),
            }
        }
        let spare: Vec<&Value> = spare.into_iter().flatten().collect();
        let facts = |values: &[&Value]| {
            values
                .iter()
                .map(|value| self.facts(value).0)
                .collect::<Vec<_>>()
        };
        for (label, found) in missed.iter().zip(pair(&facts(&missed), &facts(&spare))) {
            if let Some((item, _)) = found {
                right += self.right_values(label, spare[item]);
            }
        }
        right
    }
}

struct Matching {
    item_of: Vec<Option<usize>>,
    label_of: Vec<Option<usize>>,
}

impl Matching {
    /// Walks both sorted sides once, which finds nearly all matches.
    fn add_in_order(
        &mut self,
        [labels, items]: &[Vec<(Vec<f64>, usize)>; 2],
        fits: &dyn Fn(usize, usize) -> bool,
    ) {
        let mut labels = labels.iter().peekable();
        let mut items = items.iter().peekable();
        while let (Some(label), Some(item)) = (labels.peek(), items.peek()) {
            if fits(label.1, item.1) {
                self.item_of[label.1] = Some(item.1);
                self.label_of[item.1] = Some(label.1);
                labels.next();
                items.next();
            } else if label.0 < item.0 {
                labels.next();
            } else {
                items.next();
            }
        }
    }

    /// With a tolerance, the first item that fits one label may be the only one that fits another.
    fn add_rest(&mut self, [labels, items]: &[Vec<usize>; 2], fits: &dyn Fn(usize, usize) -> bool) {
        let mut spare = items
            .iter()
            .filter(|item| self.label_of[**item].is_none())
            .count();
        // An item from which one search found no way on stays a dead end until a search succeeds.
        let mut reached_from = HashMap::new();
        for &start in labels {
            if spare == 0 || self.item_of[start].is_some() {
                continue;
            }
            let mut pending = vec![start];
            let mut free = None;
            'search: while let Some(label) = pending.pop() {
                for &item in items {
                    if !reached_from.contains_key(&item) && fits(label, item) {
                        reached_from.insert(item, label);
                        let Some(holder) = self.label_of[item] else {
                            free = Some(item);
                            break 'search;
                        };
                        pending.push(holder);
                    }
                }
            }
            if free.is_none() {
                continue;
            }
            // Back along the search, each label takes the item that it reached and frees its own.
            while let Some(item) = free {
                let label = reached_from[&item];
                self.label_of[item] = Some(label);
                free = self.item_of[label].replace(item);
            }
            reached_from.clear();
            spare -= 1;
        }
    }
}
