//! The caller's own scoring functions, which give the `score.*` metrics.

use std::collections::BTreeMap;

use super::fields::nest;
use super::majority_baseline::most_common_labels;
use super::{Case, Cases, EvalError, Score};
use crate::LlmOutput;

/// A function that scores a case's value from 0 to 1.
type Scorer<T> = dyn Fn(&Case, &T) -> f64 + Send + Sync;

/// The scorers of an evaluation.
pub(super) struct Scorers<T> {
    pub(super) by_name: BTreeMap<String, Box<Scorer<T>>>,
    /// The majority baseline's answer, which is each field's most common label. It is `None` unless
    /// those make a complete `T`.
    baseline: Option<T>,
}

impl<T: LlmOutput> Scorers<T> {
    pub(super) fn new() -> Self {
        Self {
            by_name: BTreeMap::new(),
            baseline: None,
        }
    }

    /// Builds the majority baseline's answer from the cases' labels, so that it can be scored too.
    pub(super) fn set_majority_baseline(&mut self, cases: &Cases<T>) {
        if self.by_name.is_empty() {
            return;
        }

        let labels = cases.entries.iter().flat_map(|entry| &entry.labels);
        let answer = most_common_labels(labels.map(|(path, label)| (path.as_str(), label)));

        self.baseline = serde_json::from_value(nest(answer)).ok();
    }

    /// Applies each scorer to a case's value. A case with no value gets 0. Fails if a scorer gives
    /// the value a score outside 0 to 1.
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

            let trivial = self
                .baseline
                .as_ref()
                .map(|baseline| scorer(case, baseline))
                .filter(|score| (0.0..=1.0).contains(score));
            scores.insert(name.clone(), Score { value, trivial });
        }
        Ok(scores)
    }
}
