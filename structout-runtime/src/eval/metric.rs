//! A measured figure with its sample size and interval, and its forms as text.
//!
//! A trial is one yes-or-no observation, such as whether a case is correct, and a hit is a trial
//! that came out true.

use std::fmt;

use serde::Serialize;

use super::statistics::{effective_sample_size, tally, wilson_interval};

/// One figure, with its sample size.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metric {
    /// The metric's name, such as `accuracy.category`.
    pub name: String,
    /// The measured value.
    pub value: f64,
    /// What the value is measured in.
    pub unit: Unit,
    /// The number of cases, labels or calls that the value rests on. It is never zero.
    pub n: usize,
    /// The 95% confidence interval. Every rate has one.
    pub interval: Option<(f64, f64)>,
    /// The majority baseline: what an answer that is the same for every input scores. Only the
    /// metrics that score values have one, and `calibration.auroc`, for which it is 0.5.
    #[doc(alias = "baseline")]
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
    /// Returns a metric that has no interval.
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

    /// Returns the rate of `hits` in `n` independent trials, or `None` if there are no trials.
    pub(super) fn proportion(name: impl Into<String>, hits: usize, n: usize) -> Option<Self> {
        Self::mean(name, hits as f64, n)
    }

    /// Returns the mean of `n` scores from 0 to 1. Scores vary most when each is 0 or 1, so the
    /// interval of a proportion is wide enough.
    pub(super) fn mean(name: impl Into<String>, total: f64, n: usize) -> Option<Self> {
        let value = total / n as f64;
        (n > 0).then(|| Self {
            interval: Some(wilson_interval(value, n as f64)),
            ..Self::plain(name, value, Unit::Rate, n)
        })
    }

    /// Converts the Jaccard index TP / (TP + FP + FN) to F1. F1 is an increasing function of that
    /// plain proportion, so its interval carries over.
    pub(super) fn jaccard_to_f1(self) -> Self {
        let f1 = |jaccard: f64| 2.0 * jaccard / (1.0 + jaccard);
        Self {
            value: f1(self.value),
            interval: self.interval.map(|(low, high)| (f1(low), f1(high))),
            ..self
        }
    }

    /// Returns the share of trials that are true, or `None` if there are no trials.
    pub(super) fn rate(
        name: impl Into<String>,
        trials: impl Iterator<Item = bool>,
    ) -> Option<Self> {
        let (hits, n) = tally(trials);
        Self::proportion(name, hits, n)
    }

    /// Returns a rate over several trials a case, from each case's `(hits, trials)`. A case's
    /// trials tend to fail together, so the interval uses their effective sample size.
    pub(super) fn pooled(name: &str, cases: impl Iterator<Item = (usize, usize)>) -> Option<Self> {
        let cases: Vec<_> = cases.filter(|(_, trials)| *trials > 0).collect();
        let hits = cases.iter().map(|(hits, _)| hits).sum();
        let n: usize = cases.iter().map(|(_, trials)| trials).sum();
        let mut metric = Self::proportion(name, hits, n)?;

        let effective_n = effective_sample_size(&cases, metric.value, n as f64);
        metric.interval = Some(wilson_interval(metric.value, effective_n));
        Some(metric)
    }

    /// Returns the name up to its first dot, such as `accuracy` for `accuracy.category`.
    pub(super) fn family(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub(super) fn value_text(&self) -> String {
        self.format_value(self.value)
    }

    /// Returns the majority baseline's score as text, if the metric has one.
    pub(super) fn majority_baseline_text(&self) -> Option<String> {
        self.trivial.map(|trivial| self.format_value(trivial))
    }

    /// Returns the majority baseline's score as in `trivial 62.5%`, to stand beside the value.
    pub(super) fn majority_baseline_caption(&self) -> Option<String> {
        Some(format!("trivial {}", self.majority_baseline_text()?))
    }

    /// Formats a value in this metric's unit.
    fn format_value(&self, value: f64) -> String {
        match self.unit {
            Unit::Rate => format!("{:.1}%", value * 100.0),
            Unit::Milliseconds => format!("{value:.0} ms"),
            Unit::Number => {
                // The cost of one case is often far below a cent.
                let digits = if value < 1.0 { 6 } else { 2 };
                format!("{value:.digits$}")
                    .trim_end_matches('0')
                    .trim_end_matches('.')
                    .to_owned()
            }
        }
    }

    /// Returns a text such as `67.0 to 88.8`, or an empty string if there is no interval.
    pub(super) fn interval_text(&self) -> String {
        self.interval
            .map(|(low, high)| format!("{:.1} to {:.1}", low * 100.0, high * 100.0))
            .unwrap_or_default()
    }
}

/// Prints the metric without its name, as in `80.0% (67.0 to 88.8, n = 50)`.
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
