//! Finds a threshold by Learn-then-Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021).
//!
//! Each candidate gets an exact binomial test of "more than the error rate of the answers above it are wrong". They are
//! tested from the strictest down, and a chain of tests stops at its first failure, so the whole chain spends the risk of
//! one. Few answers prove little, so a chain starts well down the list, at a place that the labels have no part in. With
//! enough cases there are several chains, which share the risk.

use std::collections::BTreeSet;

use structout_core::path::is_within;

use super::fields::WHOLE;
use super::selection::{Cut, cuts};
use super::{CaseResult, EvalError, Run};
use crate::{Guarantee, Method, Threshold};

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
        let mut is_due =
            risk > 0.0 && (accepted >= tested + answers / STEPS || accepted == answers);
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
    let percent = (rate * 100.0) as f32;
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
    let surest = cuts
        .iter()
        .find(|cut| cut.accepted * 8 >= answers)
        .map_or((0, 0), |cut| (cut.wrong, cut.accepted));
    format!(
        "no threshold keeps the errors to {percent}%, with a million cases or fewer: {} of the {} surest answers are \
         wrong; improve the prompt or the model, or allow more errors",
        surest.0, surest.1
    )
}

/// A wrong value counts only in a field that the threshold covers.
fn is_right(result: &CaseResult, covered: &[String]) -> bool {
    let is_covered = |name: &str| {
        name == WHOLE
            || covered
                .iter()
                .any(|path| is_within(path, name) || is_within(name, path))
    };
    let wrong: Vec<&str> = result
        .fields
        .iter()
        .filter(|field| !field.right)
        .map(|field| field.name.as_str())
        .collect();
    result.is_correct()
        || (!wrong.is_empty()
            && !wrong.into_iter().any(is_covered)
            && result.chose_tools() != Some(false))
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
    /// covers the fields that have a label in every case. The calls must have been made [with confidence](crate::Extract::with_confidence).
    ///
    /// # Errors
    /// If there is none. The error says how many more cases it takes, or that no number would do. Also if the run had
    /// several models or prompts.
    pub fn threshold(&self, error_rate: f64) -> Result<Threshold, EvalError> {
        if !(error_rate > 0.0 && error_rate < 1.0) {
            return Err(EvalError::new(
                "the error rate must be between 0 and 1, such as 0.05 for 5%",
            ));
        }
        let (model, prompt) = self.one_setup()?;
        if self.covered.is_empty() {
            return Err(EvalError::new(
                "no field has a label in every case, so a threshold could cover none",
            ));
        }
        let cases: Vec<&CaseResult> = self
            .results
            .iter()
            .filter(|result| result.is_labelled() && !result.is_lost())
            .collect();
        // An answer that was measured in another way than most is never accepted.
        let measured = |method| {
            cases
                .iter()
                .filter(move |result| result.setup.confidence == Some(method))
        };
        let mut methods: Vec<Method> = cases
            .iter()
            .filter_map(|result| result.setup.confidence)
            .collect();
        methods.sort_by_key(|method| *method != Method::Probabilities);
        let method = methods
            .get(methods.len() / 2)
            .copied()
            .unwrap_or(Method::Probabilities);
        let answers = measured(method).filter_map(|result| {
            Some((result.measured_confidence?, is_right(result, &self.covered)))
        });
        let cuts = cuts(answers.collect());
        if cuts.is_empty() {
            return Err(EvalError::new(
                "no labelled case has an answer; if a threshold held them, evaluate without it",
            ));
        }
        let Some(Cut {
            confidence,
            accepted,
            wrong,
        }) = certify(&cuts, error_rate, 1.0)
        else {
            return Err(EvalError::new(shortfall(&cuts, cases.len(), error_rate)));
        };
        let mut threshold = Threshold::from(confidence);
        threshold.fields.clone_from(&self.covered);
        threshold.guarantee = Some(Guarantee {
            error_rate,
            model,
            prompt,
            method,
            cases: cases.len(),
            accepted,
            wrong,
        });
        Ok(threshold)
    }

    /// The model and the prompt of all the answers that have a confidence.
    fn one_setup(&self) -> Result<(String, String), EvalError> {
        let weighed = || {
            self.results
                .iter()
                .map(|result| &result.setup)
                .filter(|setup| setup.confidence.is_some())
        };
        let mut models: BTreeSet<String> = weighed().map(|setup| setup.model.clone()).collect();
        let mut prompts: BTreeSet<String> = weighed()
            .filter_map(|setup| setup.prompt_digest.clone())
            .collect();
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
