//! Whether a confidence matches how often the case is correct.

use serde::Serialize;

use super::selection::{auroc, cuts};
use super::{CaseResult, Metric, Unit};

/// The answers within one tenth of the confidence scale.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bin {
    /// Their mean confidence.
    pub confidence: f64,
    /// The share of them that is correct.
    pub correct: Metric,
}

/// The confidence of each answer that has one, and whether it is right.
pub(super) fn answers(results: &[&CaseResult]) -> Vec<(f64, bool)> {
    results
        .iter()
        .filter_map(|result| {
            Some((
                result.confidence.or(result.measured_confidence)?,
                result.is_correct(),
            ))
        })
        .filter(|(confidence, _)| (0.0..=1.0).contains(confidence))
        .collect()
}

pub(super) fn measure(results: &[&CaseResult]) -> (Vec<Bin>, Vec<Metric>) {
    if results
        .iter()
        .all(|result| result.confidence.is_none() && result.measured_confidence.is_none())
    {
        return (Vec::new(), Vec::new());
    }
    let points = answers(results);
    let mut tenths: [Vec<(f64, bool)>; 10] = Default::default();
    for &(confidence, right) in &points {
        // The margin keeps an `f32` such as 0.8, which widens to a little more, in the bin of its `f64`.
        let edges_passed = (1..10)
            .filter(|edge| confidence > f64::from(*edge) / 10.0 + 1e-6)
            .count();
        tenths[edges_passed].push((confidence, right));
    }
    let mut bins = Vec::new();
    for tenth in &tenths {
        if let Some(correct) = Metric::rate("correct", tenth.iter().map(|&(_, right)| right)) {
            let total: f64 = tenth.iter().map(|&(confidence, _)| confidence).sum();
            bins.push(Bin {
                confidence: total / tenth.len() as f64,
                correct,
            });
        }
    }
    let n = points.len();
    let mut metrics = Vec::new();
    metrics.extend(Metric::share("calibration.coverage", n, results.len()));
    if n > 0 {
        let squares: f64 = points
            .iter()
            .map(|&(stated, right)| (stated - f64::from(u8::from(right))).powi(2))
            .sum();
        let gaps: f64 = bins
            .iter()
            .map(|bin| (bin.confidence - bin.correct.value).abs() * bin.correct.n as f64)
            .sum();
        metrics.push(Metric::plain(
            "calibration.brier",
            squares / n as f64,
            Unit::Number,
            n,
        ));
        metrics.push(Metric::plain(
            "calibration.ece",
            gaps / n as f64,
            Unit::Number,
            n,
        ));
    }
    metrics.extend(auroc(&cuts(points)));
    (bins, metrics)
}
