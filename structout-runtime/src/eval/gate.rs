//! Thresholds that a run must meet.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::text::printable;
use super::{EvalError, Metric, Run, Slice, Unit};

/// Thresholds on a run's metrics, overall or within tags.
///
/// As text, it has one threshold a line: `correct >= 0.8`, `invented[missing] <= 0.05`, or `accuracy[*] >= 0.7`
/// for every tag. A rate's limit is from 0 to 1. A line that starts with `#` is a comment.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Gate {
    thresholds: Vec<Threshold>,
    confident: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Threshold {
    metric: String,
    tag: Option<String>,
    at_least: bool,
    limit: f64,
}

/// What a gate found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[must_use = "call `passed` or `assert`"]
pub struct Verdict {
    /// One check for each threshold and slice.
    pub checks: Vec<GateCheck>,
    /// The run's own notes, such as on columns that were not read.
    pub notes: Vec<String>,
}

/// One threshold on one slice.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GateCheck {
    /// The threshold as text, with the tag that it was applied to, or else what is wrong with a column.
    pub threshold: String,
    /// What was measured. `None` if the run has no such metric or tag, which fails.
    pub measured: Option<Metric>,
    /// Whether the threshold was met.
    pub passed: bool,
    #[serde(skip)]
    is_of_column: bool,
}

const EVERY_TAG: &str = "*";

impl Gate {
    /// A gate with no thresholds. Nothing passes it until it has one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Requires `metric`, such as `correct`, `correct[injection]` or `correct[*]`, to be `limit` or more.
    pub fn at_least(self, metric: &str, limit: f64) -> Self {
        self.with(metric, true, limit)
    }

    /// Requires `metric` to be `limit` or less.
    pub fn at_most(self, metric: &str, limit: f64) -> Self {
        self.with(metric, false, limit)
    }

    /// Requires a rate's whole 95% interval to meet its threshold, so that a small sample cannot pass by luck.
    pub fn confident(mut self, confident: bool) -> Self {
        self.confident = confident;
        self
    }

    fn with(mut self, metric: &str, at_least: bool, limit: f64) -> Self {
        let (metric, tag) = match metric
            .trim()
            .strip_suffix(']')
            .and_then(|rest| rest.split_once('['))
        {
            Some((metric, tag)) => (metric, Some(tag.trim().to_owned())),
            None => (metric, None),
        };
        self.thresholds.push(Threshold {
            metric: metric.trim().to_owned(),
            tag,
            at_least,
            limit,
        });
        self
    }

    /// The first of `required`'s thresholds that this gate has neither as it is nor with a stricter limit.
    #[cfg(all(feature = "bundle", any(feature = "sqlite", feature = "postgres")))]
    pub(crate) fn lacks(&self, required: &Self) -> Option<String> {
        let is_covered = |wanted: &&Threshold| {
            self.thresholds.iter().any(|own| {
                let is_as_strict = if own.at_least {
                    own.limit >= wanted.limit
                } else {
                    own.limit <= wanted.limit
                };
                (&own.metric, &own.tag, own.at_least)
                    == (&wanted.metric, &wanted.tag, wanted.at_least)
                    && is_as_strict
            })
        };
        required
            .thresholds
            .iter()
            .find(|wanted| !is_covered(wanted))
            .map(|wanted| wanted.text(wanted.tag.as_deref()))
    }

    /// Applies every threshold to a run.
    pub fn check(&self, run: &Run) -> Verdict {
        let summary = run.summary();
        let working = run
            .results
            .iter()
            .filter(|result| result.answered || result.is_correct());
        let working: BTreeSet<&String> = working.flat_map(|result| &result.case.tags).collect();
        let mut checks = Vec::new();
        for threshold in &self.thresholds {
            let tag = threshold.tag.as_deref();
            let slices: Vec<&Slice> = match tag {
                None => vec![&summary.overall],
                Some(EVERY_TAG) => summary.tags.iter().collect(),
                Some(tag) => summary.tag(tag).into_iter().collect(),
            };
            let before = checks.len();
            for slice in slices {
                let metric = slice.metric(&threshold.metric);
                // A tag may have nothing to measure, but not because every one of its cases gave no answer.
                if metric.is_some() || slice.tag.as_ref().is_some_and(|tag| !working.contains(tag))
                {
                    checks.push(threshold.check(slice.tag.as_deref(), metric, self.confident));
                }
            }
            if checks.len() == before {
                checks.push(threshold.check(tag, None, self.confident));
            }
        }
        for problem in &run.misspelt {
            checks.push(GateCheck {
                threshold: problem.clone(),
                measured: None,
                passed: false,
                is_of_column: true,
            });
        }
        Verdict {
            checks,
            notes: run.notes.clone(),
        }
    }
}

impl Threshold {
    fn check(&self, tag: Option<&str>, metric: Option<&Metric>, confident: bool) -> GateCheck {
        // Reports show percentages, and `invented <= 5` would hold for any run.
        let is_off_scale = metric.is_some_and(|metric| metric.unit == Unit::Rate)
            && !(0.0..=1.0).contains(&self.limit);
        let hint = if is_off_scale {
            " (a rate's limit must be from 0 to 1)"
        } else {
            ""
        };
        GateCheck {
            threshold: self.text(tag) + hint,
            measured: metric.cloned(),
            is_of_column: false,
            passed: !is_off_scale && metric.is_some_and(|metric| self.is_met(metric, confident)),
        }
    }

    fn is_met(&self, metric: &Metric, confident: bool) -> bool {
        let (low, high) = match metric.interval {
            Some(interval) if confident => interval,
            _ => (metric.value, metric.value),
        };
        if self.at_least {
            low >= self.limit
        } else {
            high <= self.limit
        }
    }

    fn text(&self, tag: Option<&str>) -> String {
        let tag = tag.map(|tag| format!("[{tag}]")).unwrap_or_default();
        format!(
            "{}{tag} {} {}",
            self.metric,
            if self.at_least { ">=" } else { "<=" },
            self.limit
        )
    }
}

/// Its thresholds, one a line.
impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.thresholds
            .iter()
            .try_for_each(|threshold| writeln!(f, "{}", threshold.text(threshold.tag.as_deref())))
    }
}

impl FromStr for Gate {
    type Err = EvalError;

    fn from_str(text: &str) -> Result<Self, EvalError> {
        let mut gate = Self::new();
        for (index, line) in text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .split(['\n', '\r'])
            .map(str::trim)
            .enumerate()
        {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let at_least = line.contains(">=");
            let parts = line.rsplit_once(if at_least { ">=" } else { "<=" });
            match parts.map(|(metric, limit)| (metric, limit.trim().parse::<f64>())) {
                Some((metric, Ok(limit))) if limit.is_finite() && !metric.is_empty() => {
                    gate = gate.with(metric, at_least, limit);
                }
                _ => {
                    return Err(EvalError::new(format!(
                        "line {}: `{line}` is not a threshold; write `correct >= 0.8` or `invented[TAG] <= 0.1`",
                        index + 1
                    )));
                }
            }
        }
        if gate.thresholds.is_empty() {
            Err(EvalError::new("the gate has no thresholds"))
        } else {
            Ok(gate)
        }
    }
}

impl Verdict {
    /// Whether there was a threshold, and every one was met.
    pub fn passed(&self) -> bool {
        !self.checks.is_empty() && self.checks.iter().all(|check| check.passed)
    }

    /// Fails a test, showing every check.
    ///
    /// # Panics
    /// If the gate was not passed.
    #[track_caller]
    pub fn assert(&self) {
        assert!(self.passed(), "\n{self}");
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for check in &self.checks {
            write!(
                f,
                "{}  {}",
                if check.passed { "ok  " } else { "FAIL" },
                printable(&check.threshold)
            )?;
            match &check.measured {
                Some(metric) => writeln!(f, ": {metric}{}", metric.beside_trivial())?,
                None if check.is_of_column => writeln!(f)?,
                None => writeln!(f, ": the run has no such metric or tag")?,
            }
        }
        for note in &self.notes {
            writeln!(f, "note  {}", printable(note))?;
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
