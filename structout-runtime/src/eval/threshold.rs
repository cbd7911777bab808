//! Finds a confidence threshold with a guarantee from the results of a run.

use std::collections::{BTreeSet, HashSet};

use structout_core::path::is_within;

use super::fields::ROOT_NAME;
use super::learn_then_test::{certify, more_cases_needed};
use super::opinions::cross_validate;
use super::risk_coverage::{Chain, OperatingPoint, Prediction, chain_points};
use super::{Case, CaseResult, EvalError, Run};
use crate::{Guarantee, Method, Threshold};

impl Run {
    /// Returns the run with only the cases in which this `provider:model` was the last to be asked.
    #[must_use]
    pub fn of_model(&self, model: &str) -> Self {
        let mut run = self.clone();
        run.results.retain(|result| result.setup.model == model);
        run
    }

    /// Returns the lowest threshold for which, at a statistical confidence level of 95%, at most
    /// `error_rate` of the accepted answers are wrong. It covers the fields that have a label in
    /// every case. Cases with equal inputs count once, and those tagged [`Case::NOT_RANDOM`] do not count. The calls must have been made
    /// [`with_confidence`](crate::Extract::with_confidence).
    ///
    /// # Errors
    /// Fails if there is no such threshold, and then says how many more cases it takes, or that no
    /// number would do. Also fails if the run had several models or prompts.
    #[doc(alias("calibrate", "conformal", "learn then test"))]
    pub fn threshold(&self, error_rate: f64) -> Result<Threshold, EvalError> {
        if !(error_rate > 0.0 && error_rate < 1.0) {
            return Err(EvalError::new(
                "the error rate must be between 0 and 1, such as 0.05 for 5%",
            ));
        }
        let (model, prompt) = self.single_model_and_prompt()?;
        if self.covered.is_empty() {
            return Err(EvalError::new(
                "no field has a label in every case, so a threshold could cover none",
            ));
        }

        if (self.results.iter()).any(|result| result.setup.confidence == Some(Method::Ranker)) {
            return Err(EvalError::new(
                "the ranker answered some cases alone, under a threshold; evaluate without that",
            ));
        }

        let (not_random, mut cases): (Vec<&CaseResult>, Vec<_>) = self
            .results
            .iter()
            .filter(|result| result.is_labelled() && !result.is_lost_to_outage())
            .partition(|result| result.case.tags.contains(Case::NOT_RANDOM));
        let has_ranker = cases.iter().any(|result| result.opinions.is_some());
        let fitted = has_ranker.then(|| cross_validate(&cases, &self.covered));
        if let Some((_, recombined)) = &fitted {
            cases = recombined.iter().collect();
        }
        let copies = remove_copies(&mut cases, &self.covered);

        let method = prevailing_method(&cases);
        let chains = || {
            cases
                .iter()
                .map(|result| chain(result, method, &self.covered))
        };
        let points = chain_points(chains());
        let Some(point) = certify(&points, error_rate) else {
            let mut message = why_no_threshold(&points, cases.len(), error_rate);
            if let count @ 1.. = not_random.len() {
                message += &format!("; {count} cases are no random sample, and do not count");
            }
            if copies > 0 {
                message += &format!("; equal inputs count once, which leaves out {copies}");
            }
            return Err(EvalError::new(message));
        };

        let alone = chains().filter_map(|chain| chain.alone);
        let guarantee = Guarantee {
            error_rate,
            model,
            prompt,
            method,
            cases: cases.len(),
            accepted: point.accepted,
            wrong: point.wrong,
            without_request: alone
                .filter(|own| own.confidence >= point.confidence)
                .count(),
            weights: fitted.as_ref().map(|(weights, _)| *weights),
        };
        Ok(Threshold::guaranteed(
            point.confidence,
            self.covered.clone(),
            guarantee,
        ))
    }

    /// Returns the model and the prompt digest of the answers that have a confidence. Fails unless
    /// there is exactly one of each.
    fn single_model_and_prompt(&self) -> Result<(String, String), EvalError> {
        let scored = || {
            self.results
                .iter()
                .map(|result| &result.setup)
                .filter(|setup| setup.confidence.is_some())
        };
        let mut models: BTreeSet<String> = scored().map(|setup| setup.model.clone()).collect();
        let mut prompts: BTreeSet<String> = scored()
            .filter_map(|setup| setup.prompt_digest.clone())
            .collect();

        if models.len() > 1 {
            let models = Vec::from_iter(models).join(" and ");
            return Err(EvalError::new(format!(
                "the run has answers of {models}, and a threshold is for one model; \
                 name it with `of_model` or --model"
            )));
        }
        if prompts.len() > 1 {
            return Err(EvalError::new(
                "the cases had different prompts or settings, and a threshold is for one",
            ));
        }

        let (Some(model), Some(prompt)) = (models.pop_first(), prompts.pop_first()) else {
            return Err(EvalError::new(
                "no answer of the run has a confidence; \
                 evaluate with `with_confidence` or --confidence",
            ));
        };
        Ok((model, prompt))
    }
}

/// Keeps one case for each input, since a copy is no independent trial, and returns how many were
/// removed. If any of the copies is wrong, the surest of the wrong ones is kept.
fn remove_copies(cases: &mut Vec<&CaseResult>, covered: &[String]) -> usize {
    // Wrong answers sort first, the surest at the front. The sort is stable, so if all copies of an
    // input are right, the first is kept.
    let confidence_if_wrong = |result: &CaseResult| {
        let answers = [answer_alone(result), answer_asked(result, covered)];
        let wrong = answers
            .into_iter()
            .flatten()
            .filter(|answer| !answer.is_right);
        wrong.map(|answer| answer.confidence).fold(-1.0, f64::max)
    };
    cases.sort_by(|a, b| confidence_if_wrong(b).total_cmp(&confidence_if_wrong(a)));

    let count = cases.len();
    let mut seen = HashSet::new();
    cases.retain(|CaseResult { case, .. }| {
        let lowercase = case.input.to_lowercase();
        let input = Vec::from_iter(lowercase.split_whitespace()).join(" ");
        seen.insert((input, &case.history, &case.context))
    });
    count - cases.len()
}

/// Returns the method by which most confidences were measured. A tie goes to votes.
fn prevailing_method(cases: &[&CaseResult]) -> Method {
    // The cases have one prompt, so there are at most two methods, and the median is the majority.
    let mut methods: Vec<Method> = cases
        .iter()
        .filter_map(|result| result.setup.confidence)
        .collect();
    methods.sort_by_key(|method| *method != Method::Probabilities);
    let median = methods.get(methods.len() / 2);
    median.copied().unwrap_or(Method::Probabilities)
}

/// Returns the answers that a threshold for `method` can accept for a case. It never accepts a model's
/// answer that was measured in another way.
fn chain(result: &CaseResult, method: Method, covered: &[String]) -> Chain {
    let is_comparable = result.setup.confidence == Some(method);
    Chain {
        alone: answer_alone(result),
        asked: answer_asked(result, covered).filter(|_| is_comparable),
    }
}

fn answer_alone(result: &CaseResult) -> Option<Prediction> {
    let (confidence, is_right) = result.opinions.as_ref()?.alone?;
    Some(Prediction {
        confidence,
        is_right,
    })
}

fn answer_asked(result: &CaseResult, covered: &[String]) -> Option<Prediction> {
    Some(Prediction {
        confidence: result.measured_confidence?,
        is_right: is_right_where_covered(result, covered),
    })
}

/// Returns true if a case counts as right for the threshold, which makes a promise only about the
/// `covered` fields. A wrong value in another field is forgiven, and a wrong tool call is not.
fn is_right_where_covered(result: &CaseResult, covered: &[String]) -> bool {
    if result.is_correct() {
        return true;
    }

    let is_covered = |name: &str| {
        let overlaps = |path: &String| is_within(path, name) || is_within(name, path);
        name == ROOT_NAME || covered.iter().any(overlaps)
    };
    let wrong_fields: Vec<_> = result.fields.iter().filter(|field| !field.right).collect();
    !wrong_fields.is_empty()
        && !wrong_fields.iter().any(|field| is_covered(&field.name))
        && result.chose_right_tools() != Some(false)
        && result.had_right_arguments() != Some(false)
}

/// Returns a message that says why no threshold passes its test, and what would help.
fn why_no_threshold(points: &[OperatingPoint], cases: usize, error_rate: f64) -> String {
    if points.is_empty() {
        return "no labelled case has an answer; if a threshold held them, evaluate without it"
            .into();
    }

    // An `f32` prints 7% as 7, where an `f64` would print 7.000000000000001.
    let percent = (error_rate * 100.0) as f32;
    if let Some(more) = more_cases_needed(points, cases, error_rate) {
        return format!(
            "{cases} cases are too few to promise at most {percent}% wrong; \
             it takes about {more} more that go as these did"
        );
    }

    // The surest eighth of the answers shows whether the confidence sets any of them apart.
    let answers = points.last().map_or(0, |all| all.accepted);
    let surest_eighth = points.iter().find(|point| point.accepted * 8 >= answers);
    let OperatingPoint {
        accepted, wrong, ..
    } = surest_eighth.copied().unwrap_or_default();
    format!(
        "no threshold keeps the errors to {percent}%, with a million cases or fewer: \
         {wrong} of the {accepted} surest answers are wrong; \
         improve the prompt or the model, or allow more errors"
    )
}
