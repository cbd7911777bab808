//! Multinomial logistic regression over one text's candidates and the option of none, fitted by
//! stochastic gradient descent with AdaGrad.

use std::ops::Range;

use super::features::{DIMENSIONS, Feature};

const EPOCHS: usize = 8;
const LEARNING_RATE: f32 = 0.1;
/// AdaGrad's sum of squares starts here, so that a tiny first gradient is no full step.
const INITIAL_SQUARES: f32 = 0.1;
/// A candidate whose error is less than this changes no weight, which spares most of the work.
const MIN_ERROR: f32 = 1e-4;
/// The weight of each text's copy that lacks the labelled value. Without those, the best candidate
/// of a text that is like no example would look sure, however poor it is.
const ABSENCE_WEIGHT: f32 = 0.1;
/// The option of none has one feature, which no candidate has. It counts five times, so that its
/// score can move as fast as a candidate's.
const NONE: [Feature; 5] = [DIMENSIONS as Feature; 5];

/// Some of the candidates of one labelled text.
#[derive(Default)]
pub(super) struct TrainingText {
    pub(super) features: Vec<Feature>,
    pub(super) rows: Vec<Row>,
}

/// One candidate of a [`TrainingText`].
pub(super) struct Row {
    /// The indices of its features.
    pub(super) features: Range<usize>,
    /// True if it is evidence for the label.
    pub(super) is_right: bool,
    /// The logarithm of the number of candidates that it stands for, if it was sampled.
    pub(super) log_count: f32,
}

pub(super) struct Weights(Vec<f32>);

/// Turns scores into probabilities. At least one score has to be finite.
pub(super) fn softmax(scores: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut values: Vec<f32> = scores.collect();
    let max = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    for value in &mut values {
        *value = (*value - max).exp();
    }

    let sum: f32 = values.iter().sum();
    for value in &mut values {
        *value /= sum;
    }
    values
}

impl Weights {
    pub(super) fn fit<'a>(texts: impl Iterator<Item = &'a TrainingText> + Clone) -> Self {
        let mut weights = Self(vec![0.0; DIMENSIONS + 1]);
        let mut squares = vec![INITIAL_SQUARES; DIMENSIONS + 1];
        let mut gradient = vec![0.0; DIMENSIONS + 1];
        let mut touched = Vec::<Feature>::new();

        for text in std::iter::repeat_n(texts, EPOCHS).flatten() {
            let rows = (text.rows.iter()).map(|row| &text.features[row.features.clone()]);
            for (features, error) in rows.chain([&NONE[..]]).zip(weights.errors(text)) {
                if error.abs() >= MIN_ERROR {
                    touched.extend(features);
                    (features.iter()).for_each(|feature| gradient[*feature as usize] += error);
                }
            }

            // A feature that is listed again has a gradient of zero by then.
            for feature in touched.drain(..) {
                let index = feature as usize;
                let slope = std::mem::take(&mut gradient[index]);
                squares[index] += slope * slope;
                weights.0[index] -= LEARNING_RATE * slope / squares[index].sqrt();
            }
        }
        weights
    }

    /// Returns the derivative of the log loss by the score of each row, and then of none. The loss is
    /// that of all the right rows together, since it is not known which of a value's places is meant.
    fn errors(&self, text: &TrainingText) -> Vec<f32> {
        let is_absent = !text.rows.iter().any(|row| row.is_right);
        let score = |row: &Row| self.score(&text.features[row.features.clone()]) + row.log_count;
        let mut options: Vec<_> = (text.rows.iter())
            .map(|row| (score(row), row.is_right))
            .collect();
        options.push((0.0, is_absent));

        let softmax_without = |excluded: Option<bool>| {
            softmax(options.iter().map(|(score, is_right)| {
                if Some(*is_right) == excluded {
                    f32::NEG_INFINITY
                } else {
                    *score
                }
            }))
        };
        let mut errors = softmax_without(None);
        for (error, target) in errors.iter_mut().zip(softmax_without(Some(false))) {
            *error -= target;
        }

        if !is_absent {
            for (error, wrong) in errors.iter_mut().zip(softmax_without(Some(true))) {
                *error += ABSENCE_WEIGHT * wrong;
            }
            errors[text.rows.len()] -= ABSENCE_WEIGHT;
        }
        errors
    }

    /// Returns the mean of several models, whose score is the mean of theirs.
    pub(super) fn mean(all: &[Self]) -> Self {
        let mean =
            |index: usize| all.iter().map(|own| own.0[index]).sum::<f32>() / all.len() as f32;
        Self((0..=DIMENSIONS).map(mean).collect())
    }

    /// Returns the log odds of a candidate against none.
    pub(super) fn score(&self, features: &[Feature]) -> f32 {
        let sum = |features: &[Feature]| -> f32 {
            let weights = features.iter().map(|feature| self.0[*feature as usize]);
            weights.sum()
        };
        sum(features) - sum(&NONE)
    }
}
