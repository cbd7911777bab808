//! Learns one field from labelled texts, and cross-validates what it has learned.

use std::ops::Range;

use super::calibration::{Calibration, Prediction};
use super::candidates::{Candidate, evidence_for};
use super::features::extract;
use super::fields::Field;
use super::grid::{Grid, hash};
use super::novelty::Vocabulary;
use super::regression::{Row, TrainingText, Weights};

/// The number of folds in the cross-validation.
pub(super) const FOLDS: usize = 5;
/// A field is learned only if this many texts have evidence for its label.
const MIN_TEXTS_WITH_EVIDENCE: usize = 10;
/// A field is learned only if, in cross-validation, the best candidate is right for this share of the
/// labels that are not null.
const MIN_RECALL: f64 = 0.5;
/// About how many of a text's wrong candidates are learned from.
const NEGATIVE_SAMPLES: usize = 128;
/// The most places of a label that are learned from.
const MAX_PLACES: usize = 32;
/// How many of a text's candidates are kept once they have been scored.
const KEPT_CANDIDATES: usize = 64;

/// What has been learned of one field.
pub(super) struct FieldModel {
    pub(super) field: Field,
    /// For each fold, the weights that were fitted without its texts.
    by_fold: Vec<Weights>,
    /// The mean of those weights, for a text that is in no fold.
    mean: Weights,
    pub(super) calibration: Calibration,
    pub(super) patterns: Vocabulary,
}

/// A text's candidates for one field, and which of them are evidence for its label.
pub(super) struct Labelled<'a> {
    grid: &'a Grid<'a>,
    candidates: &'a [Candidate<'a>],
    is_right: Vec<bool>,
    is_null: bool,
    fold: usize,
}

/// Learns a field in two passes over the texts, so that only one text's candidates are in memory.
pub(super) struct Trainer {
    pub(super) field: Field,
    /// The texts of the first pass, each with its fold.
    texts: Vec<(usize, TrainingText)>,
    patterns: Vocabulary,
    by_fold: Vec<Weights>,
    /// The predictions of the second pass, each with whether its label is null.
    predictions: Vec<(Prediction, bool)>,
}

/// Returns the indices and scores of the best candidates, the highest first.
pub(super) fn best(
    weights: &Weights,
    grid: &Grid<'_>,
    candidates: &[Candidate<'_>],
) -> Vec<(usize, f32)> {
    let mut features = Vec::new();
    let score = |candidate| {
        features.clear();
        extract(grid, candidate, &mut features);
        weights.score(&features)
    };
    let mut scored: Vec<_> = candidates.iter().map(score).enumerate().collect();
    let highest_first =
        |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    if scored.len() > KEPT_CANDIDATES {
        scored.select_nth_unstable_by(KEPT_CANDIDATES, highest_first);
        scored.truncate(KEPT_CANDIDATES);
    }
    scored.sort_by(highest_first);
    scored
}

impl FieldModel {
    /// Returns the weights for a text. With a `fold`, they owe nothing to that fold's texts.
    pub(super) fn weights(&self, fold: Option<usize>) -> &Weights {
        fold.map_or(&self.mean, |fold| &self.by_fold[fold])
    }
}

impl<'a> Labelled<'a> {
    pub(super) fn new(
        field: &Field,
        label: Option<&str>,
        grid: &'a Grid<'a>,
        candidates: &'a [Candidate<'a>],
        fold: usize,
    ) -> Self {
        let is_right = match label {
            Some(label) => evidence_for(label, candidates, &grid.sources, field.quoting),
            None => vec![false; candidates.len()],
        };
        Self {
            grid,
            candidates,
            is_right,
            is_null: label.is_none(),
            fold,
        }
    }

    /// Iterates over the first candidates that are evidence for the label.
    pub(super) fn evidence(&self) -> impl Iterator<Item = &Candidate<'a>> {
        let all = self.candidates.iter().zip(&self.is_right);
        let right = all.filter_map(|(candidate, is_right)| is_right.then_some(candidate));
        right.take(MAX_PLACES)
    }

    /// Keeps the right candidates, those that overlap them, and a sample of the rest.
    fn sample(&self) -> TrainingText {
        let all = || self.candidates.iter().zip(self.is_right.iter().copied());
        let right: Vec<_> = self.evidence().collect();
        // The candidates that overlap a right one teach where a value starts and ends.
        let is_near = |wrong: &Candidate<'_>| {
            let Range { start, end } = wrong.tokens;
            (right.iter().take(2)).any(|own| own.tokens.start < end && start < own.tokens.end)
        };

        // A whole cell is the likeliest kind of wrong value, so such candidates are sampled apart.
        let is_whole =
            |own: &Candidate<'_>| self.grid.cell_of(own.tokens.start).tokens == own.tokens;
        let whole_count = self.candidates.iter().filter(|own| is_whole(own)).count();
        let counts = [self.candidates.len() - whole_count, whole_count];
        let strides = counts.map(|count| count.div_ceil(NEGATIVE_SAMPLES));

        let mut text = TrainingText::default();
        let mut add = |candidate, is_right, stride: usize| {
            let start = text.features.len();
            extract(self.grid, candidate, &mut text.features);
            text.rows.push(Row {
                features: start..text.features.len(),
                is_right,
                log_count: (stride as f32).ln(),
            });
        };
        right.iter().for_each(|candidate| add(candidate, true, 1));
        for (index, (candidate, _)) in (0..).zip(all().filter(|(_, is_right)| !is_right)) {
            let stride = if is_near(candidate) {
                1
            } else {
                strides[usize::from(is_whole(candidate))]
            };
            if hash([index]).is_multiple_of(stride as u64) {
                add(candidate, false, stride);
            }
        }
        text.features.shrink_to_fit();
        text
    }
}

impl Trainer {
    pub(super) fn new(field: Field) -> Self {
        Self {
            field,
            texts: Vec::new(),
            patterns: Vocabulary::default(),
            by_fold: Vec::new(),
            predictions: Vec::new(),
        }
    }

    /// Takes a text of the first pass.
    pub(super) fn add(&mut self, text: &Labelled<'_>) {
        self.texts.push((text.fold, text.sample()));
        for candidate in text.evidence() {
            (self.patterns).add_patterns(text.grid, &candidate.tokens, text.fold);
        }
    }

    /// Fits the weights between the passes. Returns `None` if too few texts have evidence.
    pub(super) fn fit(mut self) -> Option<Self> {
        let texts = std::mem::take(&mut self.texts);
        let has_evidence = |text: &TrainingText| text.rows.iter().any(|row| row.is_right);
        if texts.iter().filter(|(_, text)| has_evidence(text)).count() < MIN_TEXTS_WITH_EVIDENCE {
            return None;
        }

        for fold in 0..FOLDS {
            let others = texts.iter().filter(|(own, _)| *own != fold);
            self.by_fold
                .push(Weights::fit(others.map(|(_, text)| text)));
        }
        Some(self)
    }

    /// Takes a text of the second pass, and predicts it with the weights that have not seen it.
    pub(super) fn predict(&mut self, text: &Labelled<'_>) {
        let best = best(&self.by_fold[text.fold], text.grid, text.candidates);
        let mut options: Vec<_> = (best.into_iter())
            .map(|(index, score)| (score, text.is_right[index]))
            .collect();
        // For a field that cannot be null, none means that the value is among no candidates.
        let is_absent = !self.field.is_nullable && !text.is_right.contains(&true);
        options.push((0.0, text.is_null || is_absent));
        self.predictions
            .push((Prediction { options }, text.is_null));
    }

    /// Returns what has been learned, unless cross-validation shows that it is too little.
    pub(super) fn finish(self) -> Option<FieldModel> {
        let stated = self.predictions.iter().filter(|(_, is_null)| !is_null);
        let is_found = |(prediction, _): &&(Prediction, bool)| {
            matches!(prediction.options[..], [(_, true), _, ..])
        };
        let recall = stated.clone().filter(is_found).count() as f64 / stated.count().max(1) as f64;
        if recall < MIN_RECALL {
            return None;
        }

        let predictions: Vec<_> = self.predictions.into_iter().map(|(own, _)| own).collect();
        Some(FieldModel {
            field: self.field,
            mean: Weights::mean(&self.by_fold),
            by_fold: self.by_fold,
            patterns: self.patterns,
            calibration: Calibration::fit(&predictions),
        })
    }
}
