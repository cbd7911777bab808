//! Scores the ranker's and the model's opinions on a case apart, and fits the weights that combine them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::CaseResult;
use super::cases::LabelledCase;
use super::score::failure_bucket;
use crate::confidence::{BothOpinions, ModelWeights, Opinions};

/// The number of folds in the cross-validation of the model's weights.
const FOLDS: usize = 5;
/// The standard deviations of the prior for those weights.
const INTERCEPT_DEVIATION: f64 = 2.0;
const SLOPE_DEVIATION: f64 = 0.5;

/// What the ranker and the model each made of a case. The serde form is stored in runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ScoredOpinions {
    /// The confidence of the ranker's own answer and whether that is right in the covered fields, if it
    /// has one that passes the checks.
    pub(super) alone: Option<(f64, bool)>,
    /// The labelled fields that the ranker has learned, if the model has answered.
    fields: Vec<ScoredField>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ScoredField {
    name: String,
    opinions: Opinions,
    is_model_right: bool,
    is_ranker_right: bool,
}

impl ScoredOpinions {
    /// Scores a case's opinions. `is_right` takes a field's path, its label and a whole answer.
    pub(super) fn new(
        both: &BothOpinions,
        entry: &LabelledCase,
        covered: &[String],
        is_right: impl Fn(&str, &Value, &Value) -> bool,
    ) -> Self {
        let is_right_where_covered = |answer| {
            let mut labels = entry
                .labels
                .iter()
                .filter(|(path, _)| covered.contains(path));
            !entry.case.refusal && labels.all(|(path, label)| is_right(path, label, answer))
        };
        let alone = both.alone.as_ref();

        let mut fields = Vec::new();
        for (name, opinions) in &both.fields {
            if let Some(label) = entry.labels.get(name) {
                fields.push(ScoredField {
                    name: name.clone(),
                    opinions: *opinions,
                    is_model_right: is_right(name, label, &both.values[0]),
                    is_ranker_right: is_right(name, label, &both.values[1]),
                });
            }
        }
        Self {
            alone: alone.map(|(answer, confidence)| (*confidence, is_right_where_covered(answer))),
            fields,
        }
    }
}

impl ScoredField {
    /// Returns the probability that these weights give to which of the two values was right.
    fn likelihood(&self, weights: ModelWeights) -> f64 {
        let [model, rival] = self.opinions.posteriors(weights);
        let likelihood = match (self.is_model_right, self.is_ranker_right) {
            (true, true) => model + rival,
            (true, false) => model,
            (false, true) => rival,
            (false, false) => 1.0 - model - rival,
        };
        likelihood.max(1e-6)
    }
}

/// Returns a note that scores the model and the ranker apart, if the ranker has had a say in any case.
pub(super) fn comparison<'a>(results: impl Iterator<Item = &'a CaseResult>) -> Option<String> {
    let cases = results.filter_map(|result| Some(&result.opinions.as_ref()?.fields));
    let cases: Vec<_> = cases.filter(|fields| !fields.is_empty()).collect();
    let count: usize = cases.iter().map(|fields| fields.len()).sum();
    let score = |is_right: fn(&ScoredField) -> bool| {
        let right = cases
            .iter()
            .copied()
            .flatten()
            .filter(|field| is_right(field));
        let whole = cases.iter().filter(|fields| fields.iter().all(is_right));
        format!("{} right ({} cases wholly)", right.count(), whole.count())
    };

    (count > 0).then(|| {
        format!(
            "of {count} values in {} cases, the model alone had {}, and the ranker alone {}",
            cases.len(),
            score(|field| field.is_model_right),
            score(|field| field.is_ranker_right),
        )
    })
}

/// Returns the model's weights to try, each with its log prior, which is normal around the default.
fn grid() -> impl Iterator<Item = (ModelWeights, f64)> {
    let steps = (-8..=28).flat_map(|row| (-2..=10).map(move |column| (row, column)));
    steps.map(|(row, column)| {
        let [intercept, slope] = [f64::from(row) / 4.0, f64::from(column) / 8.0];
        let mut weights = ModelWeights::default();
        weights.intercept += intercept;
        weights.slope += slope;
        let deviations = [intercept / INTERCEPT_DEVIATION, slope / SLOPE_DEVIATION];
        (
            weights,
            -(deviations[0].powi(2) + deviations[1].powi(2)) / 2.0,
        )
    })
}

/// Returns the likeliest weights for the model, and each case as it would have been with weights that were
/// fitted on the other folds. No case's own label then has a say in its confidence.
pub(super) fn cross_validate(
    cases: &[&CaseResult],
    covered: &[String],
) -> (ModelWeights, Vec<CaseResult>) {
    let mut table = Vec::new();
    for (weights, log_prior) in grid() {
        let mut by_fold = [0.0; FOLDS];
        for (index, case) in cases.iter().enumerate() {
            for field in case.opinions.iter().flat_map(|scored| &scored.fields) {
                by_fold[index % FOLDS] += field.likelihood(weights).ln();
            }
        }
        table.push((weights, log_prior + by_fold.iter().sum::<f64>(), by_fold));
    }
    let fit = |left_out: Option<usize>| {
        let scored = (table.iter()).map(|(weights, all, by_fold)| {
            (*weights, all - left_out.map_or(0.0, |fold| by_fold[fold]))
        });
        let best = scored.max_by(|a, b| a.1.total_cmp(&b.1));
        best.unwrap_or_default().0
    };

    let by_fold: [_; FOLDS] = std::array::from_fn(|fold| fit(Some(fold)));
    let with_weights = cases.iter().zip(by_fold.into_iter().cycle());
    let cases = with_weights.map(|(case, weights)| recombined(case, weights, covered));
    (fit(None), cases.collect())
}

/// Returns a result as it would have been with these weights.
fn recombined(result: &CaseResult, weights: ModelWeights, covered: &[String]) -> CaseResult {
    let mut recombined = result.clone();
    let scored = result.opinions.iter().flat_map(|all| &all.fields);
    if result.measured_confidence.is_none() || scored.clone().next().is_none() {
        return recombined;
    }

    for scored in scored {
        let (is_replaced, confidence) = scored.opinions.verdict(weights);
        for field in (recombined.fields.iter_mut()).filter(|field| field.name == scored.name) {
            field.confidence = Some(confidence);
            field.right = if is_replaced {
                scored.is_ranker_right
            } else {
                scored.is_model_right
            };
        }
    }

    let in_covered = (recombined.fields.iter()).filter(|field| covered.contains(&field.name));
    let confidences = in_covered.filter_map(|field| field.confidence);
    recombined.measured_confidence = confidences.reduce(f64::min).or(result.measured_confidence);
    recombined.failure = failure_bucket(&recombined);
    recombined
}
