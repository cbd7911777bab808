//! A k-nearest-neighbour vote: the labels of the examples that are nearest to an input adjust the
//! probability of the option that the model chose.

use serde_json::Value;
use structout_core::tree::Tree;

/// The number of votes that are spread evenly over the options before any example has voted. Among
/// few options, examples often agree by chance. Each option then starts with more votes, so the
/// examples count for less.
const PRIOR_VOTES: f64 = 8.0;

/// The examples' labels for one value in the answer, each with the weight of its vote.
#[derive(Default)]
pub(crate) struct Neighbours<'a>(Vec<(&'a Value, f64)>);

impl<'a> Neighbours<'a> {
    /// Takes each example's whole answer and weight. `wrapper` is the field that wraps a root value
    /// which is not an object.
    pub(crate) fn new(answers: &'a [(Value, f64)], wrapper: Option<&str>) -> Self {
        let labels = answers.iter().map(|(answer, weight)| (answer, *weight));
        let whole = Self(labels.collect());
        match wrapper {
            Some(wrapper) => whole.of_field(wrapper),
            None => whole,
        }
    }

    /// Returns the labels of one field. An example that has no label for it has no vote on it.
    pub(super) fn of_field(&self, field: &str) -> Self {
        let labels = self
            .0
            .iter()
            .filter_map(|(label, weight)| Some((label.get(field)?, *weight)));
        Self(labels.collect())
    }

    /// Returns the total weight of the examples whose label is `option`.
    fn votes_for(&self, option: &Value) -> f64 {
        self.0
            .iter()
            .filter(|(label, _)| *label == option)
            .map(|(_, weight)| weight)
            .sum()
    }

    /// Updates the model's `probability` of the chosen option with the votes, by Bayes' rule.
    ///
    /// It is not known which other options the rest of the probability was for, so all of it goes
    /// to the alternative with the most votes.
    pub(super) fn posterior(&self, chosen: &Tree, probability: f64) -> f64 {
        if chosen.option_count < 2 || self.0.is_empty() {
            return probability;
        }

        let prior = PRIOR_VOTES / chosen.option_count as f64;
        let chosen = Value::from(chosen.text());
        let alternative_votes = self
            .0
            .iter()
            .filter(|(label, _)| **label != chosen)
            .map(|(label, _)| self.votes_for(label))
            .fold(0.0, f64::max);

        let for_chosen = probability * (prior + self.votes_for(&chosen));
        let for_alternative = (1.0 - probability) * (prior + alternative_votes);
        for_chosen / (for_chosen + for_alternative)
    }
}
