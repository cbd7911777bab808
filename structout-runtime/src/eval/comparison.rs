//! The paired comparison of two runs, on the cases that they have in common.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::gate::EVERY_TAG;
use super::report::Metadata;
use super::statistics::mcnemar_p_value;
use super::summary::{OUTCOME_RATES, TOOL_RATES, field_names};
use super::{CaseResult, EvalError, FieldResult, Metric, Run};

/// How a run differs from its baseline. It prints as a table for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The rates for whole cases, for passing the schema and the rules, for tool calls, for each
    /// field and for each tag.
    pub metrics: Vec<Paired>,
    /// The cases in which the verdict on the case or on a field changed.
    pub flips: Vec<Flip>,
    /// Notes on the cases that were left out, and why.
    pub notes: Vec<String>,
    /// What was run in the baseline and in the candidate, for the head of the HTML page.
    #[serde(skip)]
    pub(super) metadata: [Metadata; 2],
}

/// One rate in both runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Paired {
    /// The rate's name as a gate writes it, such as `correct[injection]`.
    pub name: String,
    /// The baseline's rate.
    pub before: Metric,
    /// The candidate's rate.
    pub after: Metric,
    /// The number of cases that went from wrong to right.
    pub fixed: usize,
    /// The number of cases that went from right to wrong.
    pub broken: usize,
    /// The two-sided p-value of McNemar's exact test.
    pub p_value: f64,
}

/// A case whose verdict changed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Flip {
    /// The baseline's result.
    pub before: CaseResult,
    /// The candidate's result.
    pub after: CaseResult,
}

/// A note on the cases that were left out names at most this many of them.
const MAX_SHOWN_IDS: usize = 5;

/// The p-value under which a fall counts as a regression.
const SIGNIFICANCE: f64 = 0.05;

/// One case's results in the baseline and in the candidate.
type Pair<'a> = (&'a CaseResult, &'a CaseResult);

/// The ids of the cases that a comparison leaves out, by the reason for it.
type LeftOut<'a> = BTreeMap<&'static str, Vec<&'a str>>;

impl Run {
    /// Compares `candidate` with this run as the baseline, on the cases that are the same in both.
    ///
    /// # Errors
    /// Fails if the runs have no such case or were scored in different ways, or if an outage left
    /// the baseline unfinished.
    #[doc(alias("regression", "mcnemar"))]
    pub fn compare(&self, candidate: &Run) -> Result<Comparison, EvalError> {
        check_comparable(self, candidate)?;

        let (pairs, left_out) = pair_by_id(self, candidate);
        let mut notes = left_out_notes(&left_out);
        if pairs.is_empty() {
            let reasons = notes.join("; ");
            return Err(EvalError::new(format!(
                "the runs have no case in common: {reasons}"
            )));
        }
        if !notes.is_empty() {
            let count = pairs.len();
            notes.insert(0, format!("compared the {count} cases that both runs have"));
        }

        Ok(Comparison {
            metrics: paired_rates(self, &pairs),
            flips: flips(&pairs),
            notes,
            metadata: [self.metadata(), candidate.metadata()],
        })
    }
}

/// Fails if the runs were scored in different ways, or if the baseline is unfinished.
fn check_comparable(baseline: &Run, candidate: &Run) -> Result<(), EvalError> {
    if baseline.scoring != candidate.scoring {
        return Err(EvalError::new(format!(
            "the runs were scored in different ways: [{}] and [{}]",
            baseline.scoring.join("; "),
            candidate.scoring.join("; ")
        )));
    }
    if let Some(outage) = baseline.outage() {
        return Err(EvalError::new(format!(
            "the baseline is unfinished: {outage}; run it again"
        )));
    }
    Ok(())
}

/// Pairs the results of the cases that are the same in both runs, and collects the other cases'
/// ids.
fn pair_by_id<'a>(baseline: &'a Run, candidate: &'a Run) -> (Vec<Pair<'a>>, LeftOut<'a>) {
    let is_same_set = baseline.cases_fingerprint == candidate.cases_fingerprint;
    let mut unpaired: BTreeMap<&str, &CaseResult> = candidate
        .results
        .iter()
        .map(|result| (result.case.id.as_str(), result))
        .collect();

    let mut pairs = Vec::new();
    let mut left_out = LeftOut::new();
    for before in &baseline.results {
        let id = before.case.id.as_str();
        let reason = match unpaired.remove(id) {
            None => "only in the baseline",
            Some(after) if !is_same_set && after.case != before.case => {
                "with another input, label or tag"
            }
            Some(_) if before.is_lost_to_outage() => "that the baseline lost to an outage",
            Some(after) => {
                pairs.push((before, after));
                continue;
            }
        };
        left_out.entry(reason).or_default().push(id);
    }

    if !unpaired.is_empty() {
        left_out.insert("only in the candidate", unpaired.into_keys().collect());
    }
    (pairs, left_out)
}

fn left_out_notes(left_out: &LeftOut<'_>) -> Vec<String> {
    let mut notes = Vec::new();
    for (reason, ids) in left_out {
        let count = ids.len();
        let shown = ids[..count.min(MAX_SHOWN_IDS)].join("`, `");
        let more = if count > MAX_SHOWN_IDS {
            " and more"
        } else {
            ""
        };
        notes.push(format!("left out {count} {reason}: `{shown}`{more}"));
    }
    notes
}

/// Compares the overall rates, the accuracy of each field, and the share correct in each tag.
fn paired_rates(baseline: &Run, pairs: &[Pair<'_>]) -> Vec<Paired> {
    let mut rates = Vec::new();
    let mut add = |name: &str, is_hit: &dyn Fn(&CaseResult) -> Option<bool>| {
        rates.extend(Paired::of(name, pairs, is_hit));
    };

    for (name, trial) in OUTCOME_RATES.iter().chain(&TOOL_RATES) {
        add(name, trial);
    }

    for name in field_names(baseline.results.iter()) {
        add(&format!("accuracy.{name}"), &|result| {
            result.field(name).map(|field| field.right)
        });
    }

    let tags = baseline.results.iter().flat_map(|result| &result.case.tags);
    for tag in BTreeSet::from_iter(tags) {
        add(&format!("correct[{tag}]"), &|result| {
            (result.is_labelled() && result.case.tags.contains(tag)).then(|| result.is_correct())
        });
    }
    rates
}

/// Returns the pairs in which the verdict on the case or on any field changed.
fn flips(pairs: &[Pair<'_>]) -> Vec<Flip> {
    let is_right = |field: &FieldResult| field.right;
    let mut flips = Vec::new();
    for &(before, after) in pairs {
        let fields_before = before.fields.iter().map(is_right);
        let fields_after = after.fields.iter().map(is_right);
        if before.is_correct() != after.is_correct() || fields_before.ne(fields_after) {
            flips.push(Flip {
                before: before.clone(),
                after: after.clone(),
            });
        }
    }
    flips
}

impl Paired {
    /// Compares the share of results for which `is_hit` is true. A pair is left out if it gives
    /// `None` for either result. Returns `None` if no pair is left.
    fn of(
        name: &str,
        pairs: &[Pair<'_>],
        is_hit: &dyn Fn(&CaseResult) -> Option<bool>,
    ) -> Option<Self> {
        let verdicts: Vec<(bool, bool)> = pairs
            .iter()
            .filter_map(|&(before, after)| Some((is_hit(before)?, is_hit(after)?)))
            .collect();

        let count = |change: (bool, bool)| verdicts.iter().filter(|pair| **pair == change).count();
        let fixed = count((false, true));
        let broken = count((true, false));

        Some(Self {
            name: name.to_owned(),
            before: Metric::rate(name, verdicts.iter().map(|pair| pair.0))?,
            after: Metric::rate(name, verdicts.iter().map(|pair| pair.1))?,
            fixed,
            broken,
            p_value: mcnemar_p_value(fixed, broken),
        })
    }

    /// Returns true if more cases broke than were fixed, at a p-value under 0.05.
    pub fn is_worse(&self) -> bool {
        self.broken > self.fixed && self.p_value < SIGNIFICANCE
    }
}

impl Comparison {
    /// Returns one paired rate by name.
    pub fn metric(&self, name: &str) -> Option<&Paired> {
        self.metrics.iter().find(|paired| paired.name == name)
    }

    /// Returns the rates that fell by 20 points or more, on too few cases to [be
    /// worse](Paired::is_worse). A tag of five cases cannot be worse, even if all five break.
    pub fn warnings(&self) -> Vec<&Paired> {
        // A fall of 20 percentage points is a net loss of a fifth of the cases.
        let fell =
            |paired: &Paired| paired.broken.saturating_sub(paired.fixed) * 5 >= paired.before.n;
        self.metrics
            .iter()
            .filter(|paired| fell(paired) && !paired.is_worse())
            .collect()
    }

    /// Returns the cases with this tag that went from right to wrong, for a tag that must have no
    /// regressions. `*` stands for every case.
    ///
    /// # Errors
    /// Fails if no case that was compared has the tag.
    pub fn broken_in(&self, tag: &str) -> Result<Vec<&Flip>, EvalError> {
        if tag != EVERY_TAG && self.metric(&format!("correct[{tag}]")).is_none() {
            return Err(EvalError::new(format!(
                "no case that both runs have is tagged `{tag}`"
            )));
        }

        let has_tag = |flip: &Flip| tag == EVERY_TAG || flip.before.case.tags.contains(tag);
        Ok(self
            .flips
            .iter()
            .filter(|flip| has_tag(flip) && flip.before.is_correct() && !flip.after.is_correct())
            .collect())
    }

    /// Returns true if any rate [is worse](Paired::is_worse). There is no correction for testing
    /// many rates.
    pub fn is_worse(&self) -> bool {
        self.metrics.iter().any(Paired::is_worse)
    }
}
