//! Two runs on the cases that they have in common, pair by pair.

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
    /// The cases that were left out, and why.
    pub notes: Vec<String>,
    /// What was run, in the baseline and in the candidate.
    #[serde(skip)]
    pub(super) facts: [Vec<(&'static str, String)>; 2],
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

const SHOWN_IDS: usize = 5;

type Pair<'a> = (&'a CaseResult, &'a CaseResult);

impl Run {
    /// Compares `candidate` with this run as the baseline, on the cases that both have alike.
    ///
    /// # Errors
    /// If they have no such case or were scored in different ways, or an outage left the baseline unfinished.
    pub fn compare(&self, candidate: &Run) -> Result<Comparison, EvalError> {
        let (pairs, notes) = pair(self, candidate)?;
        let mut metrics = Vec::new();
        let mut add = |name: &str, verdict: &dyn Fn(&CaseResult) -> Option<bool>| {
            metrics.extend(Paired::of(name, &pairs, verdict));
        };
        add("correct", &|result| {
            result.is_labelled().then(|| result.is_correct())
        });
        add("schema_pass.first", &|result| {
            (!result.case.refusal).then_some(result.first_schema_pass)
        });
        add("schema_pass.final", &|result| {
            (!result.case.refusal).then_some(result.final_schema_pass)
        });
        add("rule_pass", &|result| {
            (!result.case.refusal).then_some(result.rule_pass)
        });
        add("tool.choice", &|result| result.chose_tools());
        add("tool.arguments", &|result| result.had_right_arguments());
        for name in field_names(self.results.iter()) {
            add(&format!("accuracy.{name}"), &|result| {
                result.field(name).map(|field| field.right)
            });
        }
        for tag in self
            .results
            .iter()
            .flat_map(|result| &result.case.tags)
            .collect::<BTreeSet<_>>()
        {
            add(&format!("correct[{tag}]"), &|result| {
                (result.is_labelled() && result.case.tags.contains(tag))
                    .then(|| result.is_correct())
            });
        }
        let verdicts = |result: &CaseResult| {
            (
                result.is_correct(),
                result
                    .fields
                    .iter()
                    .map(|field| field.right)
                    .collect::<Vec<_>>(),
            )
        };
        let flips = pairs
            .iter()
            .filter(|&&(before, after)| verdicts(before) != verdicts(after))
            .map(|&(before, after)| Flip {
                before: before.clone(),
                after: after.clone(),
            })
            .collect();
        Ok(Comparison {
            metrics,
            flips,
            notes,
            facts: [self.facts(), candidate.facts()],
        })
    }
}

fn pair<'a>(
    baseline: &'a Run,
    candidate: &'a Run,
) -> Result<(Vec<Pair<'a>>, Vec<String>), EvalError> {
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
    let same_set = baseline.cases_fingerprint == candidate.cases_fingerprint;
    let mut unpaired: BTreeMap<&str, &CaseResult> = candidate
        .results
        .iter()
        .map(|result| (result.case.id.as_str(), result))
        .collect();
    let mut pairs = Vec::new();
    let mut left_out = BTreeMap::<&str, Vec<&str>>::new();
    for before in &baseline.results {
        let id = before.case.id.as_str();
        let why = match unpaired.remove(id) {
            None => "only in the baseline",
            Some(after) if !same_set && after.case != before.case => {
                "with another input, label or tag"
            }
            Some(_) if before.is_lost() => "that the baseline lost to an outage",
            Some(after) => {
                pairs.push((before, after));
                continue;
            }
        };
        left_out.entry(why).or_default().push(id);
    }
    for id in unpaired.into_keys() {
        left_out
            .entry("only in the candidate")
            .or_default()
            .push(id);
    }
    let mut notes = Vec::new();
    for (why, ids) in left_out {
        let shown = ids[..ids.len().min(SHOWN_IDS)].join("`, `");
        let more = if ids.len() > SHOWN_IDS {
            " and more"
        } else {
            ""
        };
        notes.push(format!("left out {} {why}: `{shown}`{more}", ids.len()));
    }
    if pairs.is_empty() {
        return Err(EvalError::new(format!(
            "the runs have no case in common: {}",
            notes.join("; ")
        )));
    }
    if !notes.is_empty() {
        notes.insert(
            0,
            format!("compared the {} cases that both runs have", pairs.len()),
        );
    }
    Ok((pairs, notes))
}

impl Paired {
    fn of(
        name: &str,
        pairs: &[Pair<'_>],
        verdict: &dyn Fn(&CaseResult) -> Option<bool>,
    ) -> Option<Self> {
        let verdicts: Vec<(bool, bool)> = pairs
            .iter()
            .filter_map(|&(before, after)| verdict(before).zip(verdict(after)))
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

    /// The rates that fell by 20 points or more, on too few cases to [be worse](Paired::is_worse). A tag of five cases
    /// cannot be, even if all five break.
    pub fn warnings(&self) -> Vec<&Paired> {
        let fell =
            |paired: &Paired| paired.broken.saturating_sub(paired.fixed) * 5 >= paired.before.n;
        self.metrics
            .iter()
            .filter(|paired| fell(paired) && !paired.is_worse())
            .collect()
    }

    /// The cases with this tag that went from right to wrong, for a tag in which none may. `*` stands for every case.
    ///
    /// # Errors
    /// If no case that was compared has the tag.
    pub fn broken_in(&self, tag: &str) -> Result<Vec<&Flip>, EvalError> {
        if tag != "*" && self.metric(&format!("correct[{tag}]")).is_none() {
            return Err(EvalError::new(format!(
                "no case that both runs have is tagged `{tag}`"
            )));
        }
        let has_tag = |flip: &Flip| tag == "*" || flip.before.case.tags.contains(tag);
        Ok(self
            .flips
            .iter()
            .filter(|flip| has_tag(flip) && flip.before.is_correct() && !flip.after.is_correct())
            .collect())
    }

    /// Whether any rate [is worse](Paired::is_worse). There is no correction for testing many rates.
    pub fn is_worse(&self) -> bool {
        self.metrics.iter().any(Paired::is_worse)
    }
}
