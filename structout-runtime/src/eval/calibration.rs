//! Calibration: how well the confidence of answers agrees with how often they are correct.

use serde::Serialize;

use super::risk_coverage::{Prediction, auroc, operating_points};
use super::{CaseResult, Metric, Unit};

/// The answers within one tenth of the confidence scale.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[doc(alias = "reliability diagram")]
pub struct Bin {
    /// The mean confidence of the answers.
    pub confidence: f64,
    /// The share of the answers that is correct.
    pub correct: Metric,
}

/// Returns a prediction for each result that has a confidence from 0 to 1.
pub(super) fn predictions(results: &[&CaseResult]) -> Vec<Prediction> {
    let mut predictions = Vec::new();
    for result in results {
        if let Some(confidence) = confidence_of(result)
            && (0.0..=1.0).contains(&confidence)
        {
            predictions.push(Prediction {
                confidence,
                is_right: result.is_correct(),
            });
        }
    }
    predictions
}

/// Returns the confidence that the model stated in a field, or else the measured one.
fn confidence_of(result: &CaseResult) -> Option<f64> {
    result.confidence.or(result.measured_confidence)
}

/// Returns the bins that have answers, and the `calibration.*` metrics.
pub(super) fn measure(results: &[&CaseResult]) -> (Vec<Bin>, Vec<Metric>) {
    if results.iter().all(|result| confidence_of(result).is_none()) {
        return (Vec::new(), Vec::new());
    }

    let predictions = predictions(results);
    let bins = bins(&predictions);
    let n = predictions.len();

    let mut metrics = Vec::new();
    metrics.extend(Metric::proportion("calibration.coverage", n, results.len()));
    if n > 0 {
        let brier = brier_score(&predictions);
        let ece = expected_calibration_error(&bins, n);
        metrics.push(Metric::plain("calibration.brier", brier, Unit::Number, n));
        metrics.push(Metric::plain("calibration.ece", ece, Unit::Number, n));
    }
    metrics.extend(auroc(&operating_points(predictions)));
    (bins, metrics)
}

/// Sorts predictions into ten bins of equal width, and returns those that are not empty.
fn bins(predictions: &[Prediction]) -> Vec<Bin> {
    let mut tenths: [Vec<&Prediction>; 10] = Default::default();
    for prediction in predictions {
        // An `f32` such as 0.8 becomes slightly more than 0.8 as an `f64`. The margin keeps it in
        // the same bin as the `f64` 0.8.
        let edges_passed = (1..10)
            .filter(|edge| prediction.confidence > f64::from(*edge) / 10.0 + 1e-6)
            .count();
        tenths[edges_passed].push(prediction);
    }

    let mut bins = Vec::new();
    for tenth in &tenths {
        let verdicts = tenth.iter().map(|prediction| prediction.is_right);
        if let Some(correct) = Metric::rate("correct", verdicts) {
            let total: f64 = tenth.iter().map(|prediction| prediction.confidence).sum();
            bins.push(Bin {
                confidence: total / tenth.len() as f64,
                correct,
            });
        }
    }
    bins
}

/// Returns the mean squared gap between a confidence and its outcome, which is 0 or 1.
fn brier_score(predictions: &[Prediction]) -> f64 {
    let squared_error =
        |prediction: &Prediction| (prediction.confidence - f64::from(prediction.is_right)).powi(2);
    predictions.iter().map(squared_error).sum::<f64>() / predictions.len() as f64
}

/// Returns the mean gap between a bin's confidence and its accuracy, over all `n` predictions.
fn expected_calibration_error(bins: &[Bin], n: usize) -> f64 {
    let weighted_gap =
        |bin: &Bin| (bin.confidence - bin.correct.value).abs() * bin.correct.n as f64;
    bins.iter().map(weighted_gap).sum::<f64>() / n as f64
}
