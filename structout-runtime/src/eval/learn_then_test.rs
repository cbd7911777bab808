//! Learn-then-Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021), which picks a threshold
//! whose error rate is bounded.
//!
//! Each candidate threshold gets an exact binomial test of the hypothesis that more than the error
//! rate of the answers above it are wrong. This is fixed-sequence testing: candidates are tested
//! from the strictest down, and a sequence stops at its first failure, so the whole sequence spends
//! the significance level of one test.
//!
//! Few answers prove little, so a sequence starts well down the list, at a place that does not
//! depend on the labels. With enough cases there are several sequences, which share the
//! significance level.

use super::risk_coverage::OperatingPoint;
use super::statistics::binomial_cdf;

/// The significance level, which is the chance that a threshold does not keep its guarantee.
const SIGNIFICANCE: f64 = 0.05;
/// Limits the number of tests. From one to the next, the accepted answers grow by at least
/// `1 / MAX_STEPS` of all answers, except at the last point and where a sequence starts.
const MAX_STEPS: f64 = 40.0;
/// The search for the number of cases that would be enough stops here.
const MAX_CASES: f64 = 1e6;

/// Returns the lowest candidate threshold that passes its test. `points` are the candidates, the
/// strictest first.
pub(super) fn certify(points: &[OperatingPoint], error_rate: f64) -> Option<OperatingPoint> {
    certify_scaled(points, error_rate, 1.0)
}

/// Estimates how many more cases it would take to certify a threshold, if they went as the `cases`
/// behind these points did. Returns `None` if [`MAX_CASES`] would not be enough.
pub(super) fn more_cases_needed(
    points: &[OperatingPoint],
    cases: usize,
    error_rate: f64,
) -> Option<usize> {
    let mut more = 1;
    while ((cases + more) as f64) < MAX_CASES {
        let scale = (cases + more) as f64 / cases as f64;
        if certify_scaled(points, error_rate, scale).is_some() {
            return Some(more);
        }
        // The result is an estimate, so steps of 2% are fine enough and keep the search short.
        more += 1 + more / 50;
    }
    None
}

/// Does what [`certify`] does, as if there were `scale` answers like each real one.
fn certify_scaled(
    points: &[OperatingPoint],
    error_rate: f64,
    scale: f64,
) -> Option<OperatingPoint> {
    let scaled = |count: usize| (count as f64 * scale).round();
    let answers = scaled(points.last()?.accepted);
    let mut starts = sequence_starts(answers, error_rate);
    let level_per_sequence = SIGNIFICANCE / starts.len() as f64;

    // The significance level of the next test is zero while no sequence is running.
    let mut level = 0.0;
    let mut last_tested = 0.0;
    let mut certified = None;
    for point in points {
        let accepted = scaled(point.accepted);
        let has_stepped = accepted >= last_tested + answers / MAX_STEPS || accepted == answers;
        let mut is_due = level > 0.0 && has_stepped;

        // A sequence that has held so far hands its level to the one that starts here.
        while starts.pop_if(|start| accepted >= *start).is_some() {
            level += level_per_sequence;
            is_due = true;
        }
        if !is_due {
            continue;
        }

        last_tested = accepted;
        let wrong = scaled(point.wrong);
        if wrong < accepted * error_rate && binomial_cdf(wrong, accepted, error_rate) <= level {
            certified = Some(*point);
        } else {
            level = 0.0;
        }
    }
    certified
}

/// Returns how many accepted answers each sequence starts with, the largest first. That is a half
/// of all answers, a quarter and an eighth, as long as that is enough to pass with a wrong answer
/// or two.
fn sequence_starts(answers: f64, error_rate: f64) -> Vec<f64> {
    let mut starts = vec![(answers / 2.0).max(min_answers(SIGNIFICANCE, error_rate))];
    for divisor in [4.0, 8.0] {
        let start = answers / divisor;
        let level = SIGNIFICANCE / (starts.len() + 1) as f64;
        if start >= 2.0 * min_answers(level, error_rate) {
            starts.push(start);
        }
    }
    starts
}

/// Returns the fewest answers that can pass a test at this significance level. All must be right.
fn min_answers(level: f64, error_rate: f64) -> f64 {
    (level.ln() / (-error_rate).ln_1p()).ceil()
}
