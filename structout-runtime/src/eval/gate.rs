//! A quality gate for tests and CI: thresholds that a run's metrics must meet.
//!
//! A slice is the cases that a metric is measured on: all of them, or those with one tag.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::file::normalise_line_ends;
use super::{EvalError, Metric, Run, Slice, Summary, Unit};
use crate::escape::escape_controls;

/// Thresholds on a run's metrics, overall or within tags.
///
/// As text, it has one threshold a line: `correct >= 0.8`, `invented[missing] <= 0.05`, or
/// `accuracy[*] >= 0.7` for every tag. A rate's limit is from 0 to 1. A line that starts with `#`
/// is a comment.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Gate {
    thresholds: Vec<MetricThreshold>,
    /// True if a rate's whole interval has to meet its threshold.
    confident: bool,
}

/// A limit on one metric, such as `correct[injection] >= 0.8`.
#[derive(Clone, Debug, PartialEq)]
struct MetricThreshold {
    metric: String,
    /// The tag that the limit applies to, or [`EVERY_TAG`]. `None` means the whole run.
    tag: Option<String>,
    bound: Bound,
    limit: f64,
}

/// The side of its limit that a metric must be on.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Bound {
    AtLeast,
    AtMost,
}

impl Bound {
    fn operator(self) -> &'static str {
        match self {
            Self::AtLeast => ">=",
            Self::AtMost => "<=",
        }
    }

    fn allows(self, value: f64, limit: f64) -> bool {
        match self {
            Self::AtLeast => value >= limit,
            Self::AtMost => value <= limit,
        }
    }
}

/// The outcome of checking a run against a [`Gate`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[must_use = "call `passed` or `assert`"]
pub struct Verdict {
    /// One check for each threshold and slice, and a failed one for each misspelt column.
    pub checks: Vec<GateCheck>,
    /// The run's own notes, such as on columns that were not read.
    pub notes: Vec<String>,
}

/// The outcome of one threshold on one slice.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GateCheck {
    /// The threshold as text, with the tag that it was applied to, or else what is wrong with a
    /// column.
    pub threshold: String,
    /// The metric that was measured. It is `None` if the run has no such metric or tag, which fails
    /// the check.
    pub measured: Option<Metric>,
    /// True if the threshold was met.
    pub passed: bool,
    /// True if the check reports a misspelt column of the case file, and not a threshold.
    #[serde(skip)]
    is_misspelt_column: bool,
}

/// The wildcard in place of a tag. It applies a threshold to each tag separately, and makes
/// `Comparison::broken_in` look at every case.
pub(super) const EVERY_TAG: &str = "*";

impl Gate {
    /// Returns a gate with no thresholds. Nothing passes it until it has one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Requires `metric`, such as `correct`, `correct[injection]` or `correct[*]`, to be `limit` or
    /// more.
    pub fn at_least(self, metric: &str, limit: f64) -> Self {
        self.with(MetricThreshold::new(metric, Bound::AtLeast, limit))
    }

    /// Requires `metric` to be `limit` or less.
    pub fn at_most(self, metric: &str, limit: f64) -> Self {
        self.with(MetricThreshold::new(metric, Bound::AtMost, limit))
    }

    /// Requires a rate's whole 95% interval to meet its threshold, so that a small sample cannot
    /// pass by luck.
    pub fn confident(mut self, confident: bool) -> Self {
        self.confident = confident;
        self
    }

    fn with(mut self, threshold: MetricThreshold) -> Self {
        self.thresholds.push(threshold);
        self
    }

    /// Returns the first of `required`'s thresholds that this gate lacks, or has only with a looser
    /// limit. The registry uses it to hold a passed gate to an environment's demands.
    #[cfg(all(feature = "bundle", any(feature = "sqlite", feature = "postgres")))]
    pub(crate) fn first_missing_threshold(&self, required: &Self) -> Option<String> {
        for wanted in &required.thresholds {
            let is_as_strict = |own: &MetricThreshold| {
                own.metric == wanted.metric
                    && own.tag == wanted.tag
                    && own.bound == wanted.bound
                    && wanted.bound.allows(own.limit, wanted.limit)
            };
            if !self.thresholds.iter().any(is_as_strict) {
                return Some(wanted.text(wanted.tag.as_deref()));
            }
        }
        None
    }

    /// Applies every threshold to a run.
    pub fn check(&self, run: &Run) -> Verdict {
        let summary = run.summary();
        let answered_tags: BTreeSet<&str> = run
            .results
            .iter()
            .filter(|result| result.answered || result.is_correct())
            .flat_map(|result| result.case.tags.iter().map(String::as_str))
            .collect();

        let mut checks = Vec::new();
        for threshold in &self.thresholds {
            let earlier_checks = checks.len();
            for slice in threshold.slices(&summary) {
                let tag = slice.tag.as_deref();
                let metric = slice.metric(&threshold.metric);
                // A tag with nothing to measure is skipped, unless none of its cases got an answer.
                let has_no_answers = tag.is_some_and(|tag| !answered_tags.contains(tag));
                if metric.is_some() || has_no_answers {
                    checks.push(threshold.check(tag, metric, self.confident));
                }
            }

            // A threshold that found nothing to measure fails.
            if checks.len() == earlier_checks {
                checks.push(threshold.check(threshold.tag.as_deref(), None, self.confident));
            }
        }

        for problem in &run.misspelt {
            checks.push(GateCheck {
                threshold: problem.clone(),
                measured: None,
                passed: false,
                is_misspelt_column: true,
            });
        }
        Verdict {
            checks,
            notes: run.notes.clone(),
        }
    }
}

impl MetricThreshold {
    /// Takes a metric's name, which may end in a tag, as in `correct[injection]`.
    fn new(name: &str, bound: Bound, limit: f64) -> Self {
        let name = name.trim();
        let (metric, tag) = match name.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            Some((metric, tag)) => (metric.trim(), Some(tag.trim().to_owned())),
            None => (name, None),
        };
        Self {
            metric: metric.to_owned(),
            tag,
            bound,
            limit,
        }
    }

    /// Parses a line such as `correct >= 0.8`.
    fn parse(line: &str) -> Option<Self> {
        let bound = if line.contains(">=") {
            Bound::AtLeast
        } else {
            Bound::AtMost
        };
        let (name, limit) = line.rsplit_once(bound.operator())?;
        let limit: f64 = limit.trim().parse().ok()?;
        (limit.is_finite() && !name.is_empty()).then(|| Self::new(name, bound, limit))
    }

    /// Returns the slices that the threshold applies to.
    fn slices<'a>(&self, summary: &'a Summary) -> Vec<&'a Slice> {
        match self.tag.as_deref() {
            None => vec![&summary.overall],
            Some(EVERY_TAG) => summary.tags.iter().collect(),
            Some(tag) => summary.tag(tag).into_iter().collect(),
        }
    }

    /// Checks the metric of one tag, or of the whole run. A missing metric fails.
    fn check(&self, tag: Option<&str>, metric: Option<&Metric>, confident: bool) -> GateCheck {
        // A rate's limit outside 0 to 1 fails the check. Reports show percentages, so a user may
        // write `invented <= 5`, which would hold for any run.
        let is_rate = metric.is_some_and(|metric| metric.unit == Unit::Rate);
        let is_off_scale = is_rate && !(0.0..=1.0).contains(&self.limit);

        let mut threshold = self.text(tag);
        if is_off_scale {
            threshold += " (a rate's limit must be from 0 to 1)";
        }
        GateCheck {
            threshold,
            measured: metric.cloned(),
            is_misspelt_column: false,
            passed: !is_off_scale && metric.is_some_and(|metric| self.is_met(metric, confident)),
        }
    }

    /// Returns true if the metric's value is within the limit. If `confident`, both ends of its
    /// interval must be, if it has one.
    fn is_met(&self, metric: &Metric, confident: bool) -> bool {
        let allows = |value| self.bound.allows(value, self.limit);
        match metric.interval {
            Some((low, high)) if confident => allows(low) && allows(high),
            _ => allows(metric.value),
        }
    }

    /// Returns the threshold as a line of a gate, with `tag` in place of its own tag.
    fn text(&self, tag: Option<&str>) -> String {
        let tag = tag.map(|tag| format!("[{tag}]")).unwrap_or_default();
        let operator = self.bound.operator();
        format!("{}{tag} {operator} {}", self.metric, self.limit)
    }
}

/// Prints the thresholds, one a line.
impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for threshold in &self.thresholds {
            writeln!(f, "{}", threshold.text(threshold.tag.as_deref()))?;
        }
        Ok(())
    }
}

impl FromStr for Gate {
    type Err = EvalError;

    fn from_str(text: &str) -> Result<Self, EvalError> {
        let mut gate = Self::new();
        for (index, line) in normalise_line_ends(text).lines().enumerate() {
            let line = line.trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let Some(threshold) = MetricThreshold::parse(line) else {
                return Err(EvalError::new(format!(
                    "line {}: `{line}` is not a threshold; \
                     write `correct >= 0.8` or `invented[TAG] <= 0.1`",
                    index + 1
                )));
            };
            gate.thresholds.push(threshold);
        }

        if gate.thresholds.is_empty() {
            return Err(EvalError::new("the gate has no thresholds"));
        }
        Ok(gate)
    }
}

impl Verdict {
    /// Returns true if there was a threshold, and every one was met.
    pub fn passed(&self) -> bool {
        !self.checks.is_empty() && self.checks.iter().all(|check| check.passed)
    }

    /// Fails a test, showing every check.
    ///
    /// # Panics
    /// Panics if the gate was not passed.
    #[track_caller]
    pub fn assert(&self) {
        assert!(self.passed(), "\n{self}");
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for check in &self.checks {
            let status = if check.passed { "ok  " } else { "FAIL" };
            write!(f, "{status}  {}", escape_controls(&check.threshold))?;
            match &check.measured {
                Some(metric) => match metric.majority_baseline_caption() {
                    Some(caption) => writeln!(f, ": {metric}, {caption}")?,
                    None => writeln!(f, ": {metric}")?,
                },
                None if check.is_misspelt_column => writeln!(f)?,
                None => writeln!(f, ": the run has no such metric or tag")?,
            }
        }
        for note in &self.notes {
            writeln!(f, "note  {}", escape_controls(note))?;
        }

        let failed = self.checks.iter().filter(|check| !check.passed).count();
        if self.checks.is_empty() {
            f.write_str("the gate failed: it has no thresholds")
        } else if failed == 0 {
            f.write_str("the gate passed")
        } else {
            write!(
                f,
                "the gate failed {failed} of {} checks",
                self.checks.len()
            )
        }
    }
}
