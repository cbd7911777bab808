//! The ranker's opinion on one text: the likely values of each field, with their probabilities.

use std::ops::Range;

use structout_core::evidence::place_values;
use structout_core::source::{Sources, lookup_key};
use structout_core::tree::Tree;

use super::calibration::SHARE_OF_MISSES;
use super::candidates::{Candidate, stands_for};
use super::excerpt::{Passages, START, possible_places};
use super::features::label_features;
use super::fields::Field;
use super::grid::Grid;
use super::novelty::UnseenWords;
use super::training::{FieldModel, best};
use crate::confidence::Opinions;

/// An excerpt has a field's likeliest values until all the others together have this probability.
const MAX_PROBABILITY_LEFT_OUT: f64 = 0.03;
/// A field that needs more values than this in an excerpt is too uncertain for one.
const MAX_VALUES_SHOWN: usize = 8;
/// So is a field for which no candidate is right with this probability.
const MAX_PROBABILITY_OF_NONE: f64 = 0.3;
/// The most places of a model's value whose surroundings are looked at.
const MAX_PLACES_COMPARED: usize = 64;
/// The ranker has no answer of its own below this probability, however low a threshold is.
const MIN_PROBABILITY_ALONE: f64 = 0.8;

#[derive(Clone)]
pub(crate) struct Ranking {
    /// The text that was ranked.
    pub(crate) sources: Sources,
    /// The fields that the ranker has learned.
    pub(crate) fields: Vec<FieldRanking>,
    /// True if the type has no other value than those fields.
    pub(super) is_complete: bool,
    pub(super) unseen: UnseenWords,
    /// True if the text has no more unseen words than the pool's own texts have.
    pub(super) is_familiar: bool,
}

#[derive(Clone)]
pub(crate) struct FieldRanking {
    pub(crate) field: Field,
    /// The likeliest values first.
    values: Vec<RankedValue>,
    /// The probability that no candidate is right, which for a nullable field means null.
    none: f64,
    /// The probability that the label is something else, whatever the scores say.
    miss_rate: f64,
}

#[derive(Clone)]
struct RankedValue {
    /// The value in its wire form.
    value: String,
    /// The likeliest of its places.
    bytes: Range<usize>,
    /// The probability of all its places together.
    probability: f64,
    /// True if the examples have values like it. Any other is never an answer without a model.
    is_usual: bool,
    /// True if the words before it count for more than those above it.
    is_labelled_on_left: bool,
}

impl FieldRanking {
    /// Ranks `all` the candidates. With a `fold`, the result owes nothing to that fold's texts.
    pub(super) fn new(
        model: &FieldModel,
        grid: &Grid<'_>,
        all: &[Candidate<'_>],
        fold: Option<usize>,
    ) -> Self {
        let weights = model.weights(fold);
        let best = best(weights, grid, all);
        let is_labelled_on_left = |candidate| {
            let [left, above] = label_features(grid, candidate).map(|own| weights.score(&own));
            left > above
        };
        let scores = best.iter().map(|(_, score)| *score).chain([0.0]);
        let probabilities = model.calibration.probabilities(scores);

        let key = |value: &str| lookup_key(model.field.quoting, value);
        let mut values = Vec::<RankedValue>::new();
        for ((index, _), &probability) in best.iter().zip(&probabilities) {
            let Candidate {
                value,
                bytes,
                tokens,
                ..
            } = &all[*index];
            let own_key = key(value);
            match values.iter_mut().find(|known| key(&known.value) == own_key) {
                Some(known) => known.probability += probability,
                None => values.push(RankedValue {
                    value: value.to_string(),
                    bytes: bytes.clone(),
                    probability,
                    is_usual: model.patterns.has_patterns(grid, tokens, fold),
                    is_labelled_on_left: is_labelled_on_left(&all[*index]),
                }),
            }
        }
        values.sort_by(|a, b| b.probability.total_cmp(&a.probability));

        Self {
            field: model.field.clone(),
            values,
            none: probabilities[best.len()],
            miss_rate: model.calibration.miss_rate,
        }
    }

    /// Returns the likeliest value, where `None` is null, and its probability.
    pub(crate) fn best(&self) -> (Option<&str>, f64) {
        let null = if self.field.is_nullable {
            self.none
        } else {
            0.0
        };
        match self.values.first() {
            Some(first) if first.probability > null => (Some(&first.value), first.probability),
            _ => (None, null),
        }
    }

    fn is_best_usual(&self) -> bool {
        self.best().0.is_none() || self.values[0].is_usual
    }

    pub(super) fn best_place(&self) -> Option<Range<usize>> {
        self.best().0.map(|_| self.values[0].bytes.clone())
    }

    /// Returns the index of the ranked value that is the same as `value`.
    fn position(&self, sources: &Sources, value: &str) -> Option<usize> {
        let is_same = stands_for(sources, self.field.quoting, value);
        (self.values.iter()).position(|own| is_same(&own.value, &own.bytes))
    }

    /// Sets the ranker's best value against the `value` of a model that has this `confidence` in it.
    pub(crate) fn against(
        &self,
        ranking: &Ranking,
        value: Option<&str>,
        confidence: Option<f64>,
    ) -> Opinions {
        let (best, of_best) = self.best();
        let position = value.and_then(|value| self.position(&ranking.sources, value));
        let (own, is_agreed) = match value {
            Some(_) => (
                position.map_or(0.0, |index| self.values[index].probability),
                best.is_some() && position == Some(0),
            ),
            None => (self.none, best.is_none()),
        };
        let missed = self.miss_rate
            + if self.field.is_nullable {
                0.0
            } else {
                self.none
            };

        Opinions {
            prior: own + missed * SHARE_OF_MISSES,
            rival: if is_agreed { 0.0 } else { of_best },
            can_rival_win: !is_agreed
                && self.is_best_usual()
                && value.is_some_and(|value| self.may_replace(ranking, value)),
            model: confidence,
        }
    }

    /// Returns true if the ranker has a value, and the examples can speak against the model's `value`. So
    /// null neither replaces a value nor is replaced, since the ranker cannot tell what a text denies.
    fn may_replace(&self, ranking: &Ranking, value: &str) -> bool {
        let (Some(rival), [source]) = (self.best_place(), ranking.sources.all()) else {
            return false;
        };
        let grid = Grid::new(&source.text, ranking.sources.clone());
        let places = ranking.sources.find(self.field.quoting, value);
        let is_novel = |place| ranking.unseen.is_novel(&grid, place, &rival);

        let novel = places
            .ranges()
            .take(MAX_PLACES_COMPARED)
            .filter(|place| is_novel(place))
            .count();
        if ranking.is_familiar {
            novel < places.len().min(MAX_PLACES_COMPARED)
        } else {
            novel == 0
        }
    }

    /// Returns the places that a model has to see, unless the ranker is unsure which those are.
    fn likely_places(&self) -> Option<impl Iterator<Item = Range<usize>>> {
        let mut left_out: f64 = self.values.iter().map(|own| own.probability).sum();
        let is_needed = |own: &&RankedValue| {
            let is_needed = left_out > MAX_PROBABILITY_LEFT_OUT;
            left_out -= own.probability;
            is_needed
        };
        let count = self.values.iter().take_while(is_needed).count();

        let is_sure = self.none <= MAX_PROBABILITY_OF_NONE && count <= MAX_VALUES_SHOWN;
        is_sure.then(|| self.values[..count].iter().map(|own| own.bytes.clone()))
    }
}

impl Ranking {
    /// Returns the ranking of a text for which the ranker stands aside.
    pub(super) fn empty(sources: Sources) -> Self {
        Self {
            sources,
            fields: Vec::new(),
            is_complete: false,
            unseen: UnseenWords::default(),
            is_familiar: false,
        }
    }

    /// Returns the ranker's own answer with the confidence of its values, if it is sure of every field in a
    /// familiar text.
    pub(crate) fn answer(&self) -> Option<Tree> {
        let is_sure = |ranked: &FieldRanking| {
            ranked.best().1 >= MIN_PROBABILITY_ALONE && ranked.is_best_usual()
        };
        if !(self.is_complete && self.is_familiar && self.fields.iter().all(is_sure)) {
            return None;
        }

        let mut answer = Tree::default();
        for ranked in &self.fields {
            let (value, probability) = ranked.best();
            ranked.field.set(&mut answer, value);
            ranked.field.part(&mut answer).confidence = Some(probability);
        }
        Some(answer)
    }

    /// Returns the passages that a model has to read, if the ranker is sure of them for every field in a
    /// familiar text, and they are much less than that text.
    pub(crate) fn passages(&self) -> Option<Passages> {
        if !(self.is_complete && self.is_familiar) {
            return None;
        }

        let mut places = Vec::new();
        for ranked in &self.fields {
            places.extend(ranked.likely_places()?);
        }
        Passages::around(&self.sources, &places, &[])
    }

    /// Returns the passages of an example that show its `answer`, if they are much less than its text.
    pub(crate) fn passages_showing(&self, mut answer: Tree) -> Option<Passages> {
        self.place_values(&mut answer);
        let (mut places, mut labelled) = (Vec::new(), Vec::new());
        answer.walk("", &mut |path, part| {
            let learned = self.fields.iter().find(|ranked| ranked.field.path == path);
            let is_here = |own: &&RankedValue| {
                (part.place.as_ref()).is_some_and(|place| place.range == own.bytes)
            };
            match learned.and_then(|ranked| ranked.values.iter().find(is_here)) {
                Some(own) if own.is_labelled_on_left => labelled.push(own.bytes.clone()),
                Some(own) => places.push(own.bytes.clone()),
                None => places.extend(possible_places(&self.sources, part)),
            }
        });
        if places.is_empty() && labelled.is_empty() {
            places.push(START);
        }
        Passages::around(&self.sources, &places, &labelled)
    }

    /// Gives each value of an answer its place. Of several places, a learned field gets the one that
    /// the ranker finds likeliest.
    pub(crate) fn place_values(&self, answer: &mut Tree) {
        place_values(answer, &self.sources);
        for ranked in &self.fields {
            if let Some(Some(value)) = ranked.field.get(answer)
                && let Some(index) = ranked.position(&self.sources, &value)
                && let Some(place) = &mut ranked.field.part(answer).place
            {
                place.range = ranked.values[index].bytes.clone();
            }
        }
    }
}
