//! What the examples nearest to an input say of an option that the model has chosen.

use serde_json::Value;
use structout_core::tree::Tree;

/// The votes that the options share before any example has voted. Among few options, examples often agree by chance, and
/// this makes them count for less there.
const PRIOR_VOTES: f64 = 8.0;

/// What the examples have at one place of the answer, each with its vote.
#[derive(Default)]
pub(crate) struct Neighbours<'a>(Vec<(&'a Value, f64)>);

impl<'a> Neighbours<'a> {
    pub(crate) fn new(answers: &'a [(Value, f64)], wrapper: Option<&str>) -> Self {
        let whole = Self(
            answers
                .iter()
                .map(|(answer, vote)| (answer, *vote))
                .collect(),
        );
        match wrapper {
            Some(wrapper) => whole.enter(wrapper),
            None => whole,
        }
    }

    /// An example that has no label for the field has no vote on it.
    pub(super) fn enter(&self, field: &str) -> Self {
        Self(
            self.0
                .iter()
                .filter_map(|(label, vote)| Some((label.get(field)?, *vote)))
                .collect(),
        )
    }

    fn vote_for(&self, option: &Value) -> f64 {
        self.0
            .iter()
            .filter(|(label, _)| *label == option)
            .map(|(_, vote)| vote)
            .sum()
    }

    /// The option's probability once the votes are counted, by Bayes' rule. Which other options the rest of the
    /// probability was for is not known, so all of it goes to the one with the most votes.
    pub(super) fn update(&self, chosen: &Tree, probability: f64) -> f64 {
        if chosen.options < 2 || self.0.is_empty() {
            return probability;
        }
        let prior = PRIOR_VOTES / chosen.options as f64;
        let chosen = Value::from(chosen.text());
        let rivals = self.0.iter().filter(|(label, _)| **label != chosen);
        let rival = prior
            + rivals
                .map(|(rival, _)| self.vote_for(rival))
                .fold(0.0, f64::max);
        let own = probability * (prior + self.vote_for(&chosen));
        own / (own + (1.0 - probability) * rival)
    }
}
