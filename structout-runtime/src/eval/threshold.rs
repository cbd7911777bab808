//! Finds a threshold by Learn-then-Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021).
//!
//! Each candidate gets an exact binomial test of "more than the error rate of the answers above it are wrong". They are
//! tested from the strictest down, and a chain of tests stops at its first failure, so the whole chain spends the risk of
//! one. Few answers prove little, so a chain starts well down the list, at a place that the labels have no part in. With
//! enough cases there are several chains, which share the risk.

use std::collections::BTreeSet;

use super::fields::steps;
use super::selection::{Cut, cuts};
use super::{CaseResult, EvalError, Run};
use crate::{Guarantee, Threshold};

/// The chance that a threshold does not keep its promise.
const RISK: f64 = 0.05;
/// A chain goes down by at least one in so many of the answers.
const STEPS: f64 = 40.0;
const MOST_CASES: f64 = 1e6;

/// The chance of at most `wrong` mistakes in `answers`, if each is one at `rate`.
fn binomial_tail(wrong: f64, answers: f64, rate: f64) -> f64 {
    // In logarithms, because the first terms underflow past a few thousand answers.
    let mut log_term = answers * (-rate).ln_1p();
    let mut tail = log_term.exp();
    for k in (1..=wrong as u32).map(f64::from) {
        log_term += ((answers - k + 1.0) / k * rate / (1.0 - rate)).ln();
        tail += log_term.exp();
    }
    tail
}

/// The fewest answers that can pass a test, which takes all of them right.
fn fewest(risk: f64, rate: f64) -> f64 {
    (risk.ln() / (-rate).ln_1p()).ceil()
}

/// How many answers each chain starts with: a half of them, a quarter and an eighth, while that is enough to pass with
/// a mistake or two. The largest is first.
fn starts(answers: f64, rate: f64) -> Vec<f64> {
    let mut starts = vec![(answers / 2.0).max(fewest(RISK, rate))];
    for share in [4.0, 8.0] {
        if answers / share >= 2.0 * fewest(RISK / (starts.len() + 1) as f64, rate) {
            starts.push(answers / share);
        }
    }
    starts
}

/// The lowest cut that passes, if there were `scale` cases like each of these.
fn certify(cuts: &[Cut], rate: f64, scale: f64) -> Option<Cut> {
    let size = |count: usize| (count as f64 * scale).round();
    let answers = size(cuts.last()?.accepted);
    let mut starts = starts(answers, rate);
    let share = RISK / starts.len() as f64;
    let mut risk = 0.0;
    let mut tested = 0.0;
    let mut passed = None;
    for cut in cuts {
        let accepted = size(cut.accepted);
        let mut is_due = risk > 0.0 && (accepted >= tested + answers / STEPS || accepted == answers);
        // A chain that has held so far hands its share of the risk to the one that starts here.
        while starts.pop_if(|start| accepted >= *start).is_some() {
            risk += share;
            is_due = true;
        }
        if !is_due {
            continue;
        }
        tested = accepted;
        let wrong = size(cut.wrong);
        if wrong < accepted * rate && binomial_tail(wrong, accepted, rate) <= risk {
            passed = Some(*cut);
        } else {
            risk = 0.0;
        }
    }
    passed
}

/// Why no cut passes, and what would help.
fn shortfall(cuts: &[Cut], cases: usize, rate: f64) -> String {
    let percent = (rate * 1e8).round() / 1e6;
    let mut more = 1;
    while ((cases + more) as f64) < MOST_CASES {
        if certify(cuts, rate, (cases + more) as f64 / cases as f64).is_some() {
            return format!(
                "{cases} cases are too few to promise at most {percent}% wrong; it takes about {more} more that go as \
                 these did"
            );
        }
        more += 1 + more / 50;
    }
    let answers = cuts.last().map_or(0, |all| all.accepted);
    let surest =
        cuts.iter().find(|cut| cut.accepted * 8 >= answers).map_or((0, 0), |cut| (cut.wrong, cut.accepted));
    format!(
        "no threshold keeps the errors to {percent}%, and more cases would not help: {} of the {} surest answers are \
         wrong; improve the prompt or the model, or allow more errors",
        surest.0, surest.1
    )
}

/// A label for an object, such as null, stands for all of its fields.
fn has_label(result: &CaseResult, field: &str) -> bool {
    result.fields.iter().any(|own| steps(&own.name).zip(steps(field)).all(|(a, b)| a == b))
}

impl Run {
    /// The run with only the cases that this `provider:model` had the last word on.
    #[must_use]
    pub fn of_model(&self, model: &str) -> Self {
        let mut run = self.clone();
        run.results.retain(|result| result.setup.model == model);
        run
    }

    /// The lowest threshold for which, at 95% confidence, at most `error_rate` of the accepted answers are wrong. It
    /// covers the fields that have labels, and rests on the cases that have a label for each of them. The calls must
    /// have been made [with confidence](crate::Extract::with_confidence).
    ///
    /// # Errors
    /// If there is none. The error says how many more cases it takes, or that no number would do. Also if the run had
    /// several models or prompts.
    pub fn threshold(&self, error_rate: f64) -> Result<Threshold, EvalError> {
        if !(error_rate > 0.0 && error_rate < 1.0) {
            return Err(EvalError::new("the error rate must be between 0 and 1, such as 0.05 for 5%"));
        }
        let (model, prompt) = self.one_setup()?;
        let fields = super::summary::field_names(self.results.iter());
        let is_whole =
            |result: &&CaseResult| result.case.refusal || fields.iter().all(|field| has_label(result, field));
        let cases: Vec<&CaseResult> =
            self.results.iter().filter(|result| !result.is_lost()).filter(is_whole).collect();
        let answers =
            cases.iter().filter_map(|result| Some((result.measured_confidence?, result.is_correct())));
        let cuts = cuts(answers.collect());
        let Some(cut) = certify(&cuts, error_rate, 1.0).filter(|_| !fields.is_empty()) else {
            let mut problems = vec![match cuts.last() {
                Some(_) if !fields.is_empty() => shortfall(&cuts, cases.len(), error_rate),
                _ => "no case has both labels and an answer with a confidence".to_owned(),
            }];
            for field in fields {
                let lacking =
                    self.results.iter().filter(|result| !result.case.refusal && !has_label(result, field));
                if let count @ 1.. = lacking.count() {
                    problems
                        .push(format!("{count} of the cases have no label for `{field}`, and do not count"));
                }
            }
            return Err(EvalError::new(problems.join("; ")));
        };
        let mut threshold = Threshold::from(cut.confidence);
        // The whole of a type that has no fields is labelled under a name that is no path.
        if !self.results.iter().any(CaseResult::is_labelled_whole) {
            threshold.fields = fields.into_iter().map(str::to_owned).collect();
        }
        let Cut { accepted, wrong, .. } = cut;
        threshold.guarantee =
            Some(Guarantee { error_rate, model, prompt, cases: cases.len(), accepted, wrong });
        Ok(threshold)
    }

    /// The model and the prompt of all the answers that have a confidence.
    fn one_setup(&self) -> Result<(String, String), EvalError> {
        let weighed =
            || self.results.iter().map(|result| &result.setup).filter(|setup| setup.confidence.is_some());
        let mut models: BTreeSet<String> = weighed().map(|setup| setup.model.clone()).collect();
        let mut prompts: BTreeSet<String> =
            weighed().filter_map(|setup| setup.prompt_digest.clone()).collect();
        if models.len() > 1 {
            let models = Vec::from_iter(models).join(" and ");
            return Err(EvalError::new(format!(
                "the run has answers of {models}, and a threshold is for one model; name it with `of_model` or --model"
            )));
        }
        if prompts.len() > 1 {
            return Err(EvalError::new(
                "the cases had different prompts or settings, and a threshold is for one",
            ));
        }
        models.pop_first().zip(prompts.pop_first()).ok_or_else(|| {
            EvalError::new(
                "no answer of the run has a confidence; evaluate with `with_confidence` or --confidence",
            )
        })
    }
}
