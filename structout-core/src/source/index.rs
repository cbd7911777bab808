//! The sources in the forms that can be searched. Each form is made when it is first needed.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use suffix::SuffixTable;

use super::fold::{Broken, Folded, characters, fold, unescaped};
use super::locale::Locale;
use super::script::splits_word;
use super::{Passage, Place, Source, Statement, date, number, time};
use crate::tree::Quoting;

/// A few short quotes are found sooner by reading through the text than by sorting its suffixes.
const SCANS: usize = 32;
const LONGEST_SCANNED: usize = 256;

/// Whether a quote may start or end at a place.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    No,
    Doubtful,
    Yes,
}

pub(super) struct Index {
    pub(super) folded: Folded,
    /// The stretch of the folded text that each source has, and the locale that it is read in.
    passages: Vec<(Range<usize>, Option<Locale>)>,
    /// For each byte of the folded text, and for its end.
    pub(super) cuts: Vec<Cut>,
    broken: Broken,
    scans: AtomicUsize,
    suffixes: OnceLock<SuffixTable<'static, 'static>>,
    values: [OnceLock<HashMap<String, Arc<[Place]>>>; Quoting::ALL.len()],
}

/// A text that is equal for equal values of one kind.
fn key(quoting: Quoting, value: &str) -> String {
    match quoting {
        Quoting::Exact => {
            let (whole, fraction) = value.split_once('.').unwrap_or((value, ""));
            number::spelling(
                whole.starts_with('-'),
                whole.trim_start_matches('-'),
                fraction,
                0,
            )
        }
        // Adding zero turns minus zero into it.
        Quoting::Double => (value.parse().unwrap_or(f64::NAN) + 0.0).to_string(),
        Quoting::Single => (value.parse().unwrap_or(f32::NAN) + 0.0).to_string(),
        Quoting::Instant => time::instant(value).unwrap_or_else(|| value.to_owned()),
        Quoting::Time | Quoting::Local => time::split_offset(value).0.to_owned(),
        Quoting::Text | Quoting::Date => value.to_owned(),
    }
}

fn cuts(folded: &Folded, hyphens: impl Iterator<Item = usize>) -> Vec<Cut> {
    let text = &folded.text;
    let mut cuts = vec![Cut::No; text.len() + 1];
    cuts[0] = Cut::Yes;
    for (at, c) in text.char_indices() {
        let end = at + c.len_utf8();
        cuts[end] = if splits_word(c, &text[end..]) {
            Cut::No
        } else {
            Cut::Yes
        };
    }
    // `well-` and `known` on two lines may be two words.
    hyphens.for_each(|at| cuts[at] = Cut::Doubtful);
    for run in number::runs(folded, 0..text.len()) {
        let first_digit = run.range.start + 1;
        cuts[run.minus.map_or(first_digit, |minus| minus + 1)..run.range.end].fill(Cut::No);
        run.loose
            .iter()
            .for_each(|&at| cuts[at..=at + 1].fill(Cut::Doubtful));
    }
    cuts
}

impl Index {
    pub(super) fn new(sources: &[Source], locale: Option<Locale>) -> Self {
        let fold_all = |broken: &Broken| {
            let (mut folded, mut passages) = (Folded::default(), Vec::new());
            for source in sources {
                let start = folded.text.len();
                folded.append(characters(&source.text, source.start), broken);
                folded.end_source();
                if source.is_tool_result && source.text.contains('\\') {
                    folded.append(unescaped(&source.text, source.start), broken);
                    folded.end_source();
                }
                // A program writes its numbers in one way, whatever the country.
                passages.push((
                    start..folded.text.len(),
                    locale.filter(|_| !source.is_tool_result),
                ));
            }
            (folded, passages)
        };
        let (mut folded, mut passages) = fold_all(&Broken::new());
        let broken = std::mem::take(&mut folded.broken);
        if !broken.is_empty() {
            (folded, passages) = fold_all(&broken);
        }
        let is_hyphen = |written: &Range<usize>| {
            let (source, bytes) = Source::holding(sources, written);
            source
                .text
                .get(bytes)
                .is_some_and(|omitted| omitted.contains(['-', '‐']))
        };
        let hyphens = folded
            .omissions()
            .filter(|(_, written)| is_hyphen(written))
            .map(|(at, _)| at);
        let cuts = cuts(&folded, hyphens);
        let (scans, suffixes, values) = Default::default();
        Self {
            folded,
            passages,
            cuts,
            broken,
            scans,
            suffixes,
            values,
        }
    }

    pub(super) fn fold(&self, quote: &str) -> String {
        fold(quote, &self.broken)
    }

    /// Where a folded quote starts, whether it splits a word there or not.
    fn hits<'s>(&'s self, quote: &'s str) -> Box<dyn Iterator<Item = usize> + 's> {
        let text = &self.folded.text;
        let is_cheap = self.suffixes.get().is_none()
            && quote.len() <= LONGEST_SCANNED
            && self.scans.fetch_add(1, Ordering::Relaxed) < SCANS;
        if is_cheap || u32::try_from(text.len()).is_err() {
            // Two hits may overlap.
            let step = quote.chars().next().map_or(1, char::len_utf8);
            let after = move |at: &usize| Some(at + step + text[at + step..].find(quote)?);
            return Box::new(std::iter::successors(text.find(quote), after));
        }
        let suffixes = self.suffixes.get_or_init(|| SuffixTable::new(text.clone()));
        Box::new(suffixes.positions(quote).iter().map(|at| *at as usize))
    }

    /// The places of a text, from up to `most` hits, and how many hits that took.
    pub(super) fn places_of_text(&self, quote: &str, most: usize) -> (Arc<[Place]>, usize) {
        let (quote, mut places, mut seen) = (self.fold(quote), Vec::new(), 0);
        if quote.is_empty() {
            return Default::default();
        }
        for start in self.hits(&quote).take(most) {
            seen += 1;
            let range = start..start + quote.len();
            let cuts = [self.cuts[range.start], self.cuts[range.end]];
            if !cuts.contains(&Cut::No) {
                places.push(Place {
                    range: self.folded.written(&range),
                    is_doubtful: cuts.contains(&Cut::Doubtful),
                });
            }
        }
        (in_order(places), seen)
    }

    /// All the values of one kind that the sources state, in their wire form.
    pub(super) fn statements(&self, quoting: Quoting) -> impl Iterator<Item = Statement> {
        self.passages.iter().flat_map(move |(range, locale)| {
            let passage = Passage {
                folded: &self.folded,
                range: range.clone(),
                locale: *locale,
            };
            match quoting {
                Quoting::Text => Vec::new(),
                Quoting::Exact | Quoting::Double | Quoting::Single => number::numbers(&passage),
                Quoting::Date => date::dates(&passage),
                Quoting::Time => time::times(&passage),
                Quoting::Local | Quoting::Instant => {
                    time::moments(&passage, quoting == Quoting::Instant)
                }
            }
        })
    }

    pub(super) fn places_of_value(&self, quoting: Quoting, value: &str) -> Arc<[Place]> {
        let values = self.values[quoting as usize].get_or_init(|| {
            let mut values = HashMap::<_, Vec<_>>::new();
            for Statement {
                value,
                range,
                is_doubtful,
            } in self.statements(quoting)
            {
                let place = Place {
                    range: self.folded.written(&range),
                    is_doubtful,
                };
                values.entry(key(quoting, &value)).or_default().push(place);
            }
            values
                .into_iter()
                .map(|(key, places)| (key, in_order(places)))
                .collect()
        });
        // Where the source gives no offset, any is taken.
        let at_any_offset = || {
            values
                .get(time::split_offset(value).0)
                .filter(|_| quoting == Quoting::Instant)
        };
        match (values.get(&key(quoting, value)), at_any_offset()) {
            (Some(exact), Some(more)) => in_order([&exact[..], more].concat()),
            (exact, more) => exact.or(more).cloned().unwrap_or_default(),
        }
    }
}

fn in_order(mut places: Vec<Place>) -> Arc<[Place]> {
    places.sort_by_key(|place| (place.range.start, place.is_doubtful));
    places.dedup_by_key(|place| place.range.start);
    places.into()
}
