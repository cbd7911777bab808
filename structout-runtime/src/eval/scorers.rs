//! Scores of the caller's own.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fields::steps;
use super::{Case, Cases, EvalError, Score, trivial};
use crate::LlmOutput;

type Scorer<T> = dyn Fn(&Case, &T) -> f64 + Send + Sync;

pub(super) struct Scorers<T> {
    pub(super) by_name: BTreeMap<String, Box<Scorer<T>>>,
    trivial: Option<T>,
}

impl<T: LlmOutput> Scorers<T> {
    pub(super) fn new() -> Self {
        Self {
            by_name: BTreeMap::new(),
            trivial: None,
        }
    }

    pub(super) fn find_trivial(&mut self, cases: &Cases<T>) {
        if self.by_name.is_empty() {
            return;
        }
        let labels = cases.entries.iter().flat_map(|entry| &entry.labels);
        let mut whole = Value::Null;
        // An object's label comes before those of its fields, which replace it.
        for (path, label) in trivial::answer(labels.map(|(path, label)| (path.as_str(), label))) {
            let mut place = &mut whole;
            for step in steps(path) {
                if !place.is_object() {
                    *place = Value::Null;
                }
                place = &mut place[step];
            }
            *place = label.clone();
        }
        self.trivial = serde_json::from_value(whole).ok();
    }

    pub(super) fn score(
        &self,
        case: &Case,
        value: Option<&T>,
    ) -> Result<BTreeMap<String, Score>, EvalError> {
        let mut scores = BTreeMap::new();
        for (name, scorer) in &self.by_name {
            let value = value.map_or(0.0, |value| scorer(case, value));
            if !(0.0..=1.0).contains(&value) {
                let id = &case.id;
                return Err(EvalError::new(format!(
                    "the scorer `{name}` gave `{id}` {value}, which is not from 0 to 1"
                )));
            }
            let trivial = self.trivial.as_ref().map(|trivial| scorer(case, trivial));
            scores.insert(
                name.clone(),
                Score {
                    value,
                    trivial: trivial.filter(|score| (0.0..=1.0).contains(score)),
                },
            );
        }
        Ok(scores)
    }
}
