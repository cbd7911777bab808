//! Selective prediction: how the error rate changes when only the surer answers are accepted.

use super::{CaseResult, Metric, Unit};

/// An answer's confidence, and whether the answer is right.
#[derive(Clone, Copy)]
pub(super) struct Prediction {
    pub(super) confidence: f64,
    pub(super) is_right: bool,
}

/// The answers that one case can get. The ranker's own is accepted if it reaches the threshold. Otherwise
/// the model is asked, and that answer is accepted if it does.
pub(super) struct Chain {
    pub(super) alone: Option<Prediction>,
    pub(super) asked: Option<Prediction>,
}

/// What a threshold at one confidence would accept. It is a point of the risk-coverage curve.
#[derive(Clone, Copy, Default)]
pub(super) struct OperatingPoint {
    pub(super) confidence: f64,
    /// The number of answers that have this confidence or more.
    pub(super) accepted: usize,
    /// The number of accepted answers that are wrong.
    pub(super) wrong: usize,
}

impl OperatingPoint {
    /// Returns the number of accepted answers that are right.
    fn right(&self) -> usize {
        self.accepted - self.wrong
    }
}

/// Returns a point for each distinct confidence, the highest first. The last accepts every answer.
pub(super) fn operating_points(predictions: Vec<Prediction>) -> Vec<OperatingPoint> {
    chain_points(predictions.into_iter().map(|asked| Chain {
        alone: None,
        asked: Some(asked),
    }))
}

/// Returns a point for each confidence at which some case gets another answer, the highest first.
pub(super) fn chain_points(chains: impl Iterator<Item = Chain>) -> Vec<OperatingPoint> {
    // Each change is a confidence, the answer that is accepted from there down, and the one it replaces.
    let mut changes = Vec::new();
    for Chain { alone, mut asked } in chains {
        asked.take_if(|asked| alone.is_some_and(|alone| alone.confidence >= asked.confidence));
        changes.extend(asked.map(|asked| (asked, None)));
        changes.extend(alone.map(|alone| (alone, asked)));
    }
    changes.sort_by(|a, b| b.0.confidence.total_cmp(&a.0.confidence));

    let mut points = Vec::new();
    let mut point = OperatingPoint::default();
    for tied in changes.chunk_by(|a, b| a.0.confidence == b.0.confidence) {
        for (answer, replaced) in tied {
            point.confidence = answer.confidence;
            point.accepted += usize::from(replaced.is_none());
            point.wrong += usize::from(!answer.is_right);
            point.wrong -= usize::from(replaced.is_some_and(|replaced| !replaced.is_right));
        }
        points.push(point);
    }
    points
}

/// Returns the area under the ROC curve: the chance that a right answer is surer than a wrong one,
/// with a tie counting half. It needs both a right and a wrong answer.
pub(super) fn auroc(points: &[OperatingPoint]) -> Option<Metric> {
    let all = points.last()?;
    if all.wrong == 0 || all.right() == 0 {
        return None;
    }

    // The area is a sum of trapezoids, with the wrong answers across and the right ones upward.
    let mut area = 0.0;
    let mut previous = OperatingPoint::default();
    for point in points {
        let width = (point.wrong - previous.wrong) as f64;
        area += width * (previous.right() + point.right()) as f64 / 2.0;
        previous = *point;
    }

    let value = area / (all.wrong as f64 * all.right() as f64);
    Some(Metric {
        trivial: Some(0.5),
        ..Metric::plain("calibration.auroc", value, Unit::Number, all.accepted)
    })
}

/// Returns `accepted`, the share of calls that ended without an error, and `accepted.wrong`, the
/// share of those that are wrong. They show what the calls' own thresholds let through, and are
/// left out if no call measured a confidence.
pub(super) fn measure(results: &[&CaseResult]) -> Vec<Metric> {
    if results
        .iter()
        .all(|result| result.setup.confidence.is_none())
    {
        return Vec::new();
    }

    let is_accepted = results.iter().map(|result| result.error.is_none());
    let is_wrong = results
        .iter()
        .filter(|result| result.error.is_none() && result.is_labelled())
        .map(|result| !result.is_correct());
    let metrics = [
        Metric::rate("accepted", is_accepted),
        Metric::rate("accepted.wrong", is_wrong),
    ];
    metrics.into_iter().flatten().collect()
}
