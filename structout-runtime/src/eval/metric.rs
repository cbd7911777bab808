//! A measured figure, and the statistics behind its interval.

use std::fmt;

use serde::Serialize;

/// The normal quantile for a two-sided 95% interval.
const Z: f64 = 1.959_963_984_540_054;

/// One figure, with its sample size.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metric {
    /// Its name, such as `accuracy.category`.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// What the value is measured in.
    pub unit: Unit,
    /// How many cases, labels or calls it rests on. It is never zero.
    pub n: usize,
    /// The 95% confidence interval. Every rate has one.
    pub interval: Option<(f64, f64)>,
    /// What an answer that is the same for every input scores, if this is a score of the values.
    pub trivial: Option<f64>,
}

/// What a metric is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    /// A share from 0 to 1.
    Rate,
    /// A count, a mean, a score or an amount of money.
    Number,
    /// Milliseconds.
    Milliseconds,
}

impl Metric {
    pub(super) fn plain(name: impl Into<String>, value: f64, unit: Unit, n: usize) -> Self {
        Self {
            name: name.into(),
            value,
            unit,
            n,
            interval: None,
            trivial: None,
        }
    }

    /// `hits` out of `n` independent trials.
    pub(super) fn share(name: impl Into<String>, hits: usize, n: usize) -> Option<Self> {
        Self::mean(name, hits as f64, n)
    }

    /// The mean of `n` scores from 0 to 1. They vary most when each is 0 or 1, so a share's interval is wide enough.
    pub(super) fn mean(name: impl Into<String>, total: f64, n: usize) -> Option<Self> {
        let value = total / n as f64;
        (n > 0).then(|| Self {
            interval: Some(wilson(value, n as f64)),
            ..Self::plain(name, value, Unit::Rate, n)
        })
    }

    /// F1 is a rising function of TP / (TP + FP + FN), which is a plain share, so that share's interval carries over.
    pub(super) fn into_f1(self) -> Self {
        let f1 = |share: f64| 2.0 * share / (1.0 + share);
        Self {
            value: f1(self.value),
            interval: self.interval.map(|(low, high)| (f1(low), f1(high))),
            ..self
        }
    }

    /// The share of trials that are true.
    pub(super) fn rate(
        name: impl Into<String>,
        trials: impl Iterator<Item = bool>,
    ) -> Option<Self> {
        let (hits, n) = tally(trials);
        Self::share(name, hits, n)
    }

    /// A share over several trials a case, given as each case's `(hits, trials)`. A case's trials tend to fail
    /// together, so the interval uses the sample size that their cluster-robust variance is worth.
    pub(super) fn pooled(name: &str, cases: impl Iterator<Item = (usize, usize)>) -> Option<Self> {
        let cases: Vec<_> = cases.filter(|(_, trials)| *trials > 0).collect();
        let hits = cases.iter().map(|(hits, _)| hits).sum();
        let n: usize = cases.iter().map(|(_, trials)| trials).sum();
        let mut metric = Self::share(name, hits, n)?;
        let share = metric.value;
        let total = n as f64;
        let spread: f64 = cases
            .iter()
            .map(|&(hits, trials)| (hits as f64 - share * trials as f64).powi(2))
            .sum();
        let worth = if spread > 1e-12 {
            share * (1.0 - share) * total * total / spread
        } else {
            cases.len() as f64
        };
        metric.interval = Some(wilson(share, worth.min(total)));
        Some(metric)
    }

    pub(super) fn value_text(&self) -> String {
        self.text_of(self.value)
    }

    pub(super) fn trivial_text(&self) -> String {
        self.trivial
            .map(|trivial| self.text_of(trivial))
            .unwrap_or_default()
    }

    pub(super) fn beside_trivial(&self) -> String {
        self.trivial
            .map(|trivial| format!(", trivial {}", self.text_of(trivial)))
            .unwrap_or_default()
    }

    fn text_of(&self, value: f64) -> String {
        match self.unit {
            Unit::Rate => format!("{:.1}%", value * 100.0),
            Unit::Milliseconds => format!("{value:.0} ms"),
            Unit::Number => {
                let digits = if value < 1.0 { 6 } else { 2 };
                format!("{value:.digits$}")
                    .trim_end_matches('0')
                    .trim_end_matches('.')
                    .to_owned()
            }
        }
    }

    pub(super) fn interval_text(&self) -> String {
        self.interval
            .map(|(low, high)| format!("{:.1} to {:.1}", low * 100.0, high * 100.0))
            .unwrap_or_default()
    }
}

/// The value without the name: `80.0% (67.0 to 88.8, n = 50)`.
impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.interval {
            Some(_) => write!(
                f,
                "{} ({}, n = {})",
                self.value_text(),
                self.interval_text(),
                self.n
            ),
            None => write!(f, "{} (n = {})", self.value_text(), self.n),
        }
    }
}

/// How many trials are true, and how many there are.
pub(super) fn tally(trials: impl Iterator<Item = bool>) -> (usize, usize) {
    let mut hits = 0;
    let mut n = 0;
    for hit in trials {
        hits += usize::from(hit);
        n += 1;
    }
    (hits, n)
}

/// Wilson's score interval, which keeps its width at 0% and 100%.
fn wilson(share: f64, n: f64) -> (f64, f64) {
    let weight = Z * Z / n;
    let centre = (share + weight / 2.0) / (1.0 + weight);
    let reach = Z * (share * (1.0 - share) / n + weight / (4.0 * n)).sqrt() / (1.0 + weight);
    (
        (centre - reach).max(0.0).min(share),
        (centre + reach).min(1.0).max(share),
    )
}

/// A quantile of sorted values, interpolating between the two nearest.
pub(super) fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let rank = share * sorted.len().checked_sub(1)? as f64;
    let below = sorted.get(rank.floor() as usize)?;
    let above = sorted.get(rank.ceil() as usize)?;
    Some(below + (above - below) * rank.fract())
}

/// The two-sided p-value of McNemar's exact test, from the pairs that changed each way.
pub(super) fn mcnemar(fixed: usize, broken: usize) -> f64 {
    let changed = fixed + broken;
    // In logarithms, because 2^-n underflows past a thousand pairs.
    let mut log_term = -(changed as f64) * std::f64::consts::LN_2;
    let mut tail = log_term.exp();
    for k in 1..=fixed.min(broken) {
        log_term += ((changed - k + 1) as f64 / k as f64).ln();
        tail += log_term.exp();
    }
    (2.0 * tail).min(1.0)
}
