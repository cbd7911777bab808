//! What accepting only the surer answers does to the error rate.

use super::{CaseResult, Metric, Unit};

/// All the answers that have this confidence or more.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub(super) confidence: f64,
    pub(super) accepted: usize,
    pub(super) wrong: usize,
}

/// One for each confidence that an answer has, the highest first. An answer is its confidence, and whether it is right.
pub(super) fn cuts(mut answers: Vec<(f64, bool)>) -> Vec<Cut> {
    answers.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut cuts = Vec::new();
    let mut cut = Cut {
        confidence: 1.0,
        accepted: 0,
        wrong: 0,
    };
    for equal in answers.chunk_by(|a, b| a.0 == b.0) {
        cut.confidence = equal[0].0;
        cut.accepted += equal.len();
        cut.wrong += equal.iter().filter(|(_, is_right)| !is_right).count();
        cuts.push(cut);
    }
    cuts
}

/// The chance that a right answer is surer than a wrong one. A tie counts half.
pub(super) fn auroc(cuts: &[Cut]) -> Option<Metric> {
    let all = cuts
        .last()
        .filter(|all| all.wrong > 0 && all.wrong < all.accepted)?;
    let mut pairs = 0.0;
    let mut before = Cut {
        confidence: 1.0,
        accepted: 0,
        wrong: 0,
    };
    for cut in cuts {
        let right = |cut: &Cut| (cut.accepted - cut.wrong) as f64;
        pairs += (cut.wrong - before.wrong) as f64 * (right(&before) + right(cut)) / 2.0;
        before = *cut;
    }
    let value = pairs / (all.wrong as f64 * (all.accepted - all.wrong) as f64);
    Some(Metric {
        trivial: Some(0.5),
        ..Metric::plain("calibration.auroc", value, Unit::Number, all.accepted)
    })
}

/// What the calls' own thresholds let through.
pub(super) fn measure(results: &[&CaseResult]) -> Vec<Metric> {
    if results
        .iter()
        .all(|result| result.setup.confidence.is_none())
    {
        return Vec::new();
    }
    let accepted = results
        .iter()
        .filter(|result| result.error.is_none() && result.is_labelled());
    let metrics = [
        Metric::rate(
            "accepted",
            results.iter().map(|result| result.error.is_none()),
        ),
        Metric::rate(
            "accepted.wrong",
            accepted.map(|result| !result.is_correct()),
        ),
    ];
    metrics.into_iter().flatten().collect()
}
