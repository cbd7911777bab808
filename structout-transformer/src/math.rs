//! What is done to each value by itself, in loops that the compiler can vectorize.

use std::f32::consts::LOG2_E;

use crate::cpu::LANES;

/// Adding this to a small number rounds it, and leaves the whole number in the sum's low bits.
pub(crate) const ROUNDER: f32 = (3 << 22) as f32;

pub(crate) fn add(sums: &mut [f32], values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value;
    }
}

/// Within 2 parts in a million, for a power between -60 and 60, to which it is held. Below that, products with the
/// result could be subnormal, which is slow.
#[inline(always)]
fn exp(power: f32) -> f32 {
    let twos = power.clamp(-60.0, 60.0) * LOG2_E;
    let rounded = twos + ROUNDER;
    let rest = (twos - (rounded - ROUNDER)) * std::f32::consts::LN_2;
    let mut series = 1.0 / 720.0;
    for factorial in [120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series * rest + 1.0 / factorial;
    }
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// Multiplies each value by the SiLU of its gate.
#[inline(always)]
pub(crate) fn gate(values: &mut [f32], gates: &[f32]) {
    for (value, gate) in values.iter_mut().zip(gates) {
        *value *= gate / (1.0 + exp(-gate));
    }
}

/// Turns scores into weights, whose sum it returns.
#[inline(always)]
pub(crate) fn weigh(scores: &mut [f32]) -> f32 {
    let larger = |a: f32, b: f32| if b > a { b } else { a };
    let top = fold(scores, f32::MIN, larger)
        .into_iter()
        .fold(f32::MIN, larger);
    for score in scores.iter_mut() {
        *score = exp(*score - top);
    }
    fold(scores, 0.0, |sum, weight| sum + weight).iter().sum()
}

/// One running result for each lane, because the compiler may not reorder a single one.
#[inline(always)]
fn fold(values: &[f32], first: f32, next: impl Fn(f32, f32) -> f32) -> [f32; LANES] {
    let mut results = [first; LANES];
    let (vectors, rest) = values.as_chunks::<LANES>();
    for vector in vectors {
        for (result, value) in results.iter_mut().zip(vector) {
            *result = next(*result, *value);
        }
    }
    for (result, value) in results.iter_mut().zip(rest) {
        *result = next(*result, *value);
    }
    results
}

/// Scales values by their root mean square.
pub(crate) struct Norm {
    pub(crate) weights: Vec<f32>,
    pub(crate) epsilon: f32,
}

impl Norm {
    /// Takes each stretch of the weights' length by itself.
    pub(crate) fn apply(&self, values: &[f32]) -> Vec<f32> {
        let mut scaled = Vec::with_capacity(values.len());
        for values in values.chunks(self.weights.len()) {
            let squares: f32 = fold(values, 0.0, |sum, value| sum + value * value)
                .iter()
                .sum();
            let scale = (squares / values.len() as f32 + self.epsilon)
                .sqrt()
                .recip();
            scaled.extend(
                values
                    .iter()
                    .zip(&self.weights)
                    .map(|(value, weight)| value * scale * weight),
            );
        }
        scaled
    }
}
