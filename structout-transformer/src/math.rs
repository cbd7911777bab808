//! Softmax, SwiGLU and RMSNorm, written as loops that the compiler can vectorize.

use std::f32::consts::{LN_2, LOG2_E};

use crate::cpu::LANES;

/// The constant 1.5 * 2^23. Adding it to a small float rounds that float to an integer, which is
/// left in the low bits of the sum.
pub(crate) const ROUNDING_BIAS: f32 = (3 << 22) as f32;

pub(crate) fn add(sums: &mut [f32], values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value;
    }
}

/// Approximates `e^power` to within 2 parts in a million.
///
/// The power is clamped to between -60 and 60. Below that range, products with the result could be
/// subnormal, which is slow.
#[inline(always)]
fn exp(power: f32) -> f32 {
    // Split the result into `2^n * e^remainder`, where `n` is an integer.
    let base_2_power = power.clamp(-60.0, 60.0) * LOG2_E;
    let biased_n = base_2_power + ROUNDING_BIAS;
    let remainder = (base_2_power - (biased_n - ROUNDING_BIAS)) * LN_2;

    // The remainder is small, so a short Taylor series gives its exponential.
    let mut series = 1.0 / 720.0;
    for factorial in [120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series * remainder + 1.0 / factorial;
    }

    // `2^n` is the float with `n` in its exponent bits.
    series * f32::from_bits(biased_n.to_bits().wrapping_add(127) << 23)
}

/// Multiplies each value by the SiLU of its gate.
#[inline(always)]
pub(crate) fn swiglu(values: &mut [f32], gates: &[f32]) {
    for (value, gate) in values.iter_mut().zip(gates) {
        *value *= gate / (1.0 + exp(-gate));
    }
}

/// Replaces each score by the numerator of its softmax, and returns the denominator.
#[inline(always)]
pub(crate) fn unnormalized_softmax(scores: &mut [f32]) -> f32 {
    let larger = |a: f32, b: f32| if b > a { b } else { a };
    let max = fold_lanes(scores, f32::MIN, larger)
        .into_iter()
        .fold(f32::MIN, larger);

    for score in scores.iter_mut() {
        *score = exp(*score - max);
    }
    fold_lanes(scores, 0.0, |sum, score| sum + score)
        .iter()
        .sum()
}

/// Folds `values` into one result for each SIMD lane. The compiler may not reorder float
/// operations, so it could not vectorize a fold into a single result.
#[inline(always)]
fn fold_lanes(values: &[f32], initial: f32, combine: impl Fn(f32, f32) -> f32) -> [f32; LANES] {
    let mut results = [initial; LANES];
    let (vectors, rest) = values.as_chunks::<LANES>();
    for vector in vectors {
        for (result, value) in results.iter_mut().zip(vector) {
            *result = combine(*result, *value);
        }
    }
    for (result, value) in results.iter_mut().zip(rest) {
        *result = combine(*result, *value);
    }
    results
}

/// RMSNorm, which divides a vector by its root mean square and multiplies it by learned weights.
pub(crate) struct RmsNorm {
    pub(crate) weights: Vec<f32>,
    pub(crate) epsilon: f32,
}

impl RmsNorm {
    /// Normalizes each of `vectors`, which lie end to end and are as long as the weights.
    pub(crate) fn apply(&self, vectors: &[f32]) -> Vec<f32> {
        let mut normalized = Vec::with_capacity(vectors.len());
        for vector in vectors.chunks(self.weights.len()) {
            let squares = fold_lanes(vector, 0.0, |sum, value| sum + value * value);
            let mean_square = squares.iter().sum::<f32>() / vector.len() as f32;
            let scale = (mean_square + self.epsilon).sqrt().recip();

            let weighted = vector.iter().zip(&self.weights);
            normalized.extend(weighted.map(|(value, weight)| value * scale * weight));
        }
        normalized
    }
}
