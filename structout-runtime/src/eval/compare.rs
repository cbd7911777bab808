//! Two runs on the same cases, pair by pair.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::metric::mcnemar;
use super::summary::field_names;
use super::{CaseResult, EvalError, Metric, Run};

/// How a run differs from its baseline. It prints as a table for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Whole cases, the pass rates, each field and each tag.
    pub metrics: Vec<Paired>,
    /// The cases in which the verdict on the case or on a field changed.
    pub flips: Vec<Flip>,
}

/// One rate in both runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Paired {
    /// Its name as a gate spells it, such as `correct[injection]`.
    pub name: String,
    /// The baseline's rate.
    pub before: Metric,
    /// The candidate's rate.
    pub after: Metric,
    /// The cases that went from wrong to right.
    pub fixed: usize,
    /// The cases that went from right to wrong.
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

type Pair<'a> = (&'a CaseResult, &'a CaseResult);

impl Run {
    /// Compares `candidate` with this run as the baseline.
    ///
    /// # Errors
    /// If the two did not run the same cases, or were scored in different ways.
    pub fn compare(&self, candidate: &Run) -> Result<Comparison, EvalError> {
        let pairs = pair(self, candidate)?;
        let mut metrics = Vec::new();
        let mut add = |name: &str, verdict: &dyn Fn(&CaseResult) -> Option<bool>| {
            metrics.extend(Paired::of(name, &pairs, verdict));
        };
        add("correct", &|result| Some(result.is_correct()));
        add("schema_pass.first", &|result| (!result.case.refusal).then_some(result.first_schema_pass));
        add("schema_pass.final", &|result| (!result.case.refusal).then_some(result.final_schema_pass));
        add("rule_pass", &|result| (!result.case.refusal).then_some(result.rule_pass));
        add("tool.choice", &|result| result.chose_tools());
        for name in field_names(self.results.iter()) {
            add(&format!("accuracy.{name}"), &|result| result.field(name).map(|field| field.right));
        }
        for tag in self.results.iter().flat_map(|result| &result.case.tags).collect::<BTreeSet<_>>() {
            add(&format!("correct[{tag}]"), &|result| {
                result.case.tags.contains(tag).then(|| result.is_correct())
            });
        }
        let verdicts = |result: &CaseResult| {
            (result.is_correct(), result.fields.iter().map(|field| field.right).collect::<Vec<_>>())
        };
        let flips = pairs
            .iter()
            .filter(|&&(before, after)| verdicts(before) != verdicts(after))
            .map(|&(before, after)| Flip { before: before.clone(), after: after.clone() })
            .collect();
        Ok(Comparison { metrics, flips })
    }
}

fn pair<'a>(baseline: &'a Run, candidate: &'a Run) -> Result<Vec<Pair<'a>>, EvalError> {
    if baseline.scoring != candidate.scoring {
        return Err(EvalError::new(format!(
            "the runs were scored in different ways: [{}] and [{}]",
            baseline.scoring.join("; "),
            candidate.scoring.join("; ")
        )));
    }
    let same_set = baseline.cases_fingerprint == candidate.cases_fingerprint;
    let differ = |id: &str, how: &str| format!("the runs are not on the same cases: `{id}` {how}");
    let mut unpaired: BTreeMap<&str, &CaseResult> =
        candidate.results.iter().map(|result| (result.case.id.as_str(), result)).collect();
    let mut pairs = Vec::new();
    let mut problems = Vec::new();
    for before in &baseline.results {
        let id = before.case.id.as_str();
        match unpaired.remove(id) {
            None => problems.push(differ(id, "is only in the baseline")),
            Some(after) if !same_set && after.case != before.case => {
                problems.push(differ(id, "has another input, label or tag"))
            }
            Some(after) => pairs.push((before, after)),
        }
    }
    problems.extend(unpaired.into_keys().map(|id| differ(id, "is only in the candidate")));
    EvalError::any(problems)?;
    Ok(pairs)
}

impl Paired {
    fn of(name: &str, pairs: &[Pair<'_>], verdict: &dyn Fn(&CaseResult) -> Option<bool>) -> Option<Self> {
        let verdicts: Vec<(bool, bool)> =
            pairs.iter().filter_map(|&(before, after)| verdict(before).zip(verdict(after))).collect();
        let count = |change: (bool, bool)| verdicts.iter().filter(|pair| **pair == change).count();
        let fixed = count((false, true));
        let broken = count((true, false));
        Some(Self {
            name: name.to_owned(),
            before: Metric::rate(name, verdicts.iter().map(|pair| pair.0))?,
            after: Metric::rate(name, verdicts.iter().map(|pair| pair.1))?,
            fixed,
            broken,
            p_value: mcnemar(fixed, broken),
        })
    }

    /// Whether more cases broke than were fixed, at a p-value under 0.05.
    pub fn is_worse(&self) -> bool {
        self.broken > self.fixed && self.p_value < 0.05
    }
}

impl Comparison {
    /// One paired rate by name.
    pub fn metric(&self, name: &str) -> Option<&Paired> {
        self.metrics.iter().find(|paired| paired.name == name)
    }

    /// Whether any rate [is worse](Paired::is_worse). There is no correction for testing many rates.
    pub fn is_worse(&self) -> bool {
        self.metrics.iter().any(Paired::is_worse)
    }
}
