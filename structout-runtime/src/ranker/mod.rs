//! The ranker: it learns from a pool of labelled cases where each `quoted` field stands, and then
//! ranks the candidates for that field in a new text. It needs no language model.
//!
//! A threshold's guarantee depends on its weights, its probabilities and the excerpts that it picks,
//! so none of them depends on chance or on the order of a hash map.

mod calibration;
mod candidates;
mod excerpt;
mod features;
mod fields;
mod grid;
mod novelty;
mod ranking;
mod regression;
mod training;

use std::collections::HashMap;
use std::ops::Range;

use structout_core::source::{Locale, Sources, normalized_words};
use structout_core::tree::Tree;

use self::candidates::candidates;
pub(crate) use self::excerpt::Passages;
pub(crate) use self::fields::Fields;
use self::grid::{Grid, hash};
use self::novelty::Vocabulary;
use self::ranking::FieldRanking;
pub(crate) use self::ranking::Ranking;
use self::training::{FOLDS, FieldModel, Labelled, Trainer};

/// A longer text is neither learned from nor ranked.
const MAX_TEXT_BYTES: usize = 1 << 17;
/// The most texts that are learned from. They are the pool's last.
const MAX_TEXTS: usize = 2000;
/// The most bytes of text whose cross-validated predictions calibrate the probabilities, beyond
/// the first hundred texts.
const CALIBRATION_BYTES: usize = 1 << 20;
/// A text is unfamiliar if it has more unseen words than this percentage of the pool's texts.
const FAMILIAR_PERCENT: usize = 95;

/// The fields of one type that a pool has taught. The default has learned none.
#[derive(Default)]
pub(crate) struct Ranker {
    models: Vec<FieldModel>,
    /// True if the type has no other value than those fields.
    is_complete: bool,
    vocabulary: Vocabulary,
    /// The most unseen words that a familiar text has.
    max_unseen: usize,
}

/// Returns a hash of a text's words. It decides the text's fold in the cross-validation, so that copies
/// share a fold, and a new case moves no other.
pub(crate) fn text_key(text: &str) -> u64 {
    hash(normalized_words(text).bytes().map(u64::from))
}

fn fold_of(key: u64) -> usize {
    (key % FOLDS as u64) as usize
}

/// Shows a text to each trainer for whose field the `answer` has a label. Returns its grid and its fold,
/// and the places of its labels.
fn show<'a>(
    (text, answer): &(&'a str, Tree),
    locale: Option<Locale>,
    trainers: &mut [Trainer],
    step: fn(&mut Trainer, &Labelled<'_>),
) -> (Grid<'a>, usize, Vec<Range<usize>>) {
    let grid = Grid::new(text, Sources::of_input(text, locale));
    let fold = fold_of(text_key(text));
    let mut by_kind = HashMap::new();
    let mut places = Vec::new();
    for trainer in trainers {
        let field = &trainer.field;
        if let Some(label) = field.get(answer) {
            let all =
                (by_kind.entry(field.quoting)).or_insert_with(|| candidates(&grid, field.quoting));
            let labelled = Labelled::new(field, label.as_deref(), &grid, all, fold);
            step(trainer, &labelled);
            places.extend(labelled.evidence().next().map(|own| own.bytes.clone()));
        }
    }
    (grid, fold, places)
}

impl Ranker {
    /// Learns the `fields` from each case's text and answer.
    pub(crate) fn learn<'a>(
        fields: &Fields,
        cases: impl DoubleEndedIterator<Item = (&'a str, Tree)>,
        locale: Option<Locale>,
    ) -> Self {
        if fields.all.is_empty() {
            return Self::default();
        }
        let cases = cases.rev().filter(|(text, _)| text.len() <= MAX_TEXT_BYTES);
        let cases: Vec<_> = cases.take(MAX_TEXTS).collect();

        let mut trainers: Vec<_> = fields.all.iter().cloned().map(Trainer::new).collect();
        let mut vocabulary = Vocabulary::default();
        for case in cases.iter().rev() {
            let (grid, fold, _) = show(case, locale, &mut trainers, Trainer::add);
            vocabulary.add_words(&grid, fold);
        }

        let mut trainers: Vec<_> = trainers.into_iter().filter_map(Trainer::fit).collect();
        let bytes: usize = cases.iter().map(|(text, _)| text.len()).sum();
        let stride = (bytes / CALIBRATION_BYTES).min(cases.len() / 100).max(1);
        let mut unseen_counts = Vec::new();
        for case in cases.iter().step_by(stride) {
            let (grid, fold, labels) = show(case, locale, &mut trainers, Trainer::predict);
            unseen_counts.push(
                vocabulary
                    .unseen_in(&grid, Some(fold))
                    .count(&grid, &labels),
            );
        }
        unseen_counts.sort_unstable();
        let max_unseen = unseen_counts.get(unseen_counts.len() * FAMILIAR_PERCENT / 100);

        let models: Vec<_> = trainers.into_iter().filter_map(Trainer::finish).collect();
        Self {
            is_complete: !fields.has_others && models.len() == fields.all.len(),
            models,
            vocabulary,
            max_unseen: max_unseen.copied().unwrap_or_default(),
        }
    }

    /// Ranks the candidates in a text. It uses no weights that were fitted on the case whose
    /// [`text_key`] is `held_out`.
    pub(crate) fn rank(
        &self,
        text: &str,
        locale: Option<Locale>,
        held_out: Option<u64>,
    ) -> Ranking {
        let sources = Sources::of_input(text, locale);
        if self.models.is_empty() || text.len() > MAX_TEXT_BYTES {
            return Ranking::empty(sources);
        }

        let grid = Grid::new(text, sources);
        let mut by_kind = HashMap::new();
        let fold = held_out.map(fold_of);
        let mut fields = Vec::new();
        for model in &self.models {
            let quoting = model.field.quoting;
            let all = (by_kind.entry(quoting)).or_insert_with(|| candidates(&grid, quoting));
            fields.push(FieldRanking::new(model, &grid, all, fold));
        }

        let unseen = self.vocabulary.unseen_in(&grid, fold);
        let values: Vec<_> = fields.iter().filter_map(FieldRanking::best_place).collect();
        Ranking {
            is_familiar: unseen.count(&grid, &values) <= self.max_unseen,
            sources: grid.sources.clone(),
            fields,
            is_complete: self.is_complete,
            unseen,
        }
    }
}
