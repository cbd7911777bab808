//! Turns the ranker's scores into probabilities that fit its cross-validated results: temperature
//! scaling, and a rate at which the label is something else whatever the scores say.

use super::regression::softmax;

const TEMPERATURES: [f32; 7] = [0.7, 0.85, 1.0, 1.25, 1.5, 2.0, 3.0];
const MISS_RATES: [f64; 11] = [
    0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1, 0.2, 0.4,
];
/// The chance that one plausible value is the label, given that the ranker has missed that.
pub(super) const SHARE_OF_MISSES: f64 = 0.2;

/// What a ranker that has not learned from a case makes of it.
pub(super) struct Prediction {
    /// The scores of the best candidates, the highest first and that of none last. Each has whether
    /// it is the label.
    pub(super) options: Vec<(f32, bool)>,
}

#[derive(Clone, Copy)]
pub(super) struct Calibration {
    temperature: f32,
    pub(super) miss_rate: f64,
}

impl Calibration {
    /// Returns the calibration under which the labels are likeliest.
    pub(super) fn fit(predictions: &[Prediction]) -> Self {
        let grid = TEMPERATURES.into_iter().flat_map(|temperature| {
            MISS_RATES.map(|miss_rate| Self {
                temperature,
                miss_rate,
            })
        });
        let scored = grid.map(|own| (own.log_likelihood(predictions), own));
        let best = scored.max_by(|a, b| a.0.total_cmp(&b.0));
        best.expect("the grid is not empty").1
    }

    fn log_likelihood(self, predictions: &[Prediction]) -> f64 {
        // One more miss is counted, so that a few right cases cannot make a value look certain.
        let mut sum = self.miss_rate.ln();
        for Prediction { options } in predictions {
            let probabilities = self.probabilities(options.iter().map(|(score, _)| *score));
            let of_label: f64 = (options.iter().zip(probabilities))
                .filter_map(|((_, is_label), probability)| is_label.then_some(probability))
                .sum();
            sum += (of_label + self.miss_rate * SHARE_OF_MISSES).ln();
        }
        sum
    }

    /// Returns the probability of each score's option. They add up to 1 less the miss rate.
    pub(super) fn probabilities(self, scores: impl Iterator<Item = f32>) -> Vec<f64> {
        let shares = softmax(scores.map(|score| score / self.temperature));
        let scaled = |share| f64::from(share) * (1.0 - self.miss_rate);
        shares.into_iter().map(scaled).collect()
    }
}
