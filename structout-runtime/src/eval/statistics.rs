//! The statistical formulas behind intervals, comparisons and thresholds.
//!
//! A trial is one yes-or-no observation, and a hit is a trial that came out true.

/// The normal quantile for a two-sided 95% interval.
const Z: f64 = 1.959_963_984_540_054;

/// Returns the number of trials that are true, and the number of all trials.
pub(super) fn tally(trials: impl Iterator<Item = bool>) -> (usize, usize) {
    let mut hits = 0;
    let mut n = 0;
    for hit in trials {
        hits += usize::from(hit);
        n += 1;
    }
    (hits, n)
}

/// Returns the 95% Wilson score interval of a proportion `p`. Its width is above zero even at 0%
/// and 100%.
#[doc(hidden)]
pub fn wilson_interval(p: f64, n: f64) -> (f64, f64) {
    let weight = Z * Z / n;
    let centre = (p + weight / 2.0) / (1.0 + weight);
    let half_width = Z * (p * (1.0 - p) / n + weight / (4.0 * n)).sqrt() / (1.0 + weight);

    // Rounding must not put an end outside 0 to 1, or leave `p` outside the interval.
    let low = (centre - half_width).max(0.0).min(p);
    let high = (centre + half_width).min(1.0).max(p);
    (low, high)
}

/// Returns how many independent trials would give the cluster-robust variance of these clusters, up
/// to `n`. Each cluster is `(hits, trials)`, and together they have `n` trials and the proportion
/// `p`.
pub(super) fn effective_sample_size(clusters: &[(usize, usize)], p: f64, n: f64) -> f64 {
    let squared_residuals: f64 = clusters
        .iter()
        .map(|&(hits, trials)| (hits as f64 - p * trials as f64).powi(2))
        .sum();

    // With no variance to go by, each cluster counts as one trial.
    let size = if squared_residuals > 1e-12 {
        p * (1.0 - p) * n * n / squared_residuals
    } else {
        clusters.len() as f64
    };
    size.min(n)
}

/// Returns the quantile `q` of sorted values, interpolating between the two nearest.
pub(super) fn quantile(sorted: &[f64], q: f64) -> Option<f64> {
    let rank = q * sorted.len().checked_sub(1)? as f64;
    let below = sorted.get(rank.floor() as usize)?;
    let above = sorted.get(rank.ceil() as usize)?;
    Some(below + (above - below) * rank.fract())
}

/// Returns the two-sided p-value of McNemar's exact test, from the pairs that changed each way.
pub(super) fn mcnemar_p_value(fixed: usize, broken: usize) -> f64 {
    let changed = fixed + broken;

    // The terms are computed as logarithms, because 2^-n underflows past a thousand pairs.
    let mut log_term = -(changed as f64) * std::f64::consts::LN_2;
    let mut tail = log_term.exp();
    for k in 1..=fixed.min(broken) {
        log_term += ((changed - k + 1) as f64 / k as f64).ln();
        tail += log_term.exp();
    }
    (2.0 * tail).min(1.0)
}

/// Returns the probability of at most `events` in `trials`, if each has the probability `p`.
pub(super) fn binomial_cdf(events: f64, trials: f64, p: f64) -> f64 {
    // The terms are computed as logarithms, because the first ones underflow past a few thousand
    // trials.
    let mut log_term = trials * (-p).ln_1p();
    let mut cdf = log_term.exp();
    for k in (1..=events as u32).map(f64::from) {
        log_term += ((trials - k + 1.0) / k * p / (1.0 - p)).ln();
        cdf += log_term.exp();
    }
    cdf
}
