//! Combines the ranker's and a model's opinions on one field, by Bayes' rule. The ranker's
//! probabilities are the prior, and the model's choice multiplies that of its value.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A model whose confidence was not measured is taken to have this one.
const ASSUMED_CONFIDENCE: f64 = 0.99;
/// A model's confidence counts as no nearer to 0 or 1 than this.
const MARGIN: f64 = 0.001;

/// What the two say of a field. The serde form is stored in evaluation runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Opinions {
    /// The ranker's probability of the model's value.
    pub(crate) prior: f64,
    /// The ranker's probability of its own value, or zero if that is the model's.
    pub(crate) rival: f64,
    /// True if the ranker has another value that may replace the model's.
    pub(crate) can_rival_win: bool,
    /// The model's confidence in its value, if that was measured.
    pub(crate) model: Option<f64>,
}

/// How much a model's opinion counts. The logarithm of its likelihood ratio is `intercept`, plus
/// `slope` times the log odds of its confidence. The serde form is stored in thresholds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelWeights {
    pub(crate) intercept: f64,
    pub(crate) slope: f64,
}

/// The weights of a model that has not been evaluated.
impl Default for ModelWeights {
    fn default() -> Self {
        Self {
            intercept: 0.5,
            slope: 0.25,
        }
    }
}

/// The ranker's and the model's answers to one input, for an evaluation to score apart.
#[derive(Clone, Default)]
pub(crate) struct BothOpinions {
    /// The ranker's own answer and its confidence, if it has one that passes the checks.
    pub(crate) alone: Option<(Value, f64)>,
    /// The model's answer, and the same with the ranker's value in each field that this has learned.
    pub(crate) values: [Value; 2],
    /// The path of each of those fields, and the opinions on it.
    pub(crate) fields: Vec<(String, Opinions)>,
}

/// Leaves out the values, which may be sensitive.
impl fmt::Debug for BothOpinions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BothOpinions").finish_non_exhaustive()
    }
}

impl Opinions {
    /// Returns the probability that the model's value is right, and that the ranker's other value is.
    pub(crate) fn posteriors(&self, weights: ModelWeights) -> [f64; 2] {
        let confidence = self.model.unwrap_or(ASSUMED_CONFIDENCE);
        let confidence = confidence.clamp(MARGIN, 1.0 - MARGIN);
        let log_odds = (confidence / (1.0 - confidence)).ln();
        let for_model = self.prior * (weights.intercept + weights.slope * log_odds).exp();

        let total = for_model + (1.0 - self.prior).max(self.rival);
        [for_model / total, self.rival / total]
    }

    /// Returns whether the ranker's value replaces the model's, and the confidence of the result.
    pub(crate) fn verdict(&self, weights: ModelWeights) -> (bool, f64) {
        let [model, rival] = self.posteriors(weights);
        if self.can_rival_win && rival > model {
            (true, rival)
        } else {
            (false, model)
        }
    }
}
