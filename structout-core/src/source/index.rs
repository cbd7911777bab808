//! The search index of the sources: their folded text, a suffix array for quotes, and tables of the
//! numbers, dates and times in them. The last two are built when they are first needed.
//!
//! Folded text has its Unicode forms, dashes, digits and white space normalised. A hit is a match
//! in it, and a place is a value's range in the sources as they were written.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use suffix::SuffixTable;

use super::currency::{after_currency, before_currency, split_last_word};
use super::fold::{Folded, HyphenatedWords, characters, fold, unescaped};
use super::locale::Locale;
use super::phone_or_card::phone_and_card_numbers;
use super::places::SortedPlaces;
use super::unicode::splits_word;
use super::utc_offset::{instant_key, split_offset};
use super::{
    FoldedSource, Mention, Place, Source, date, delimiter, digit_run, identifier, number, time,
};
use crate::tree::Quoting;

/// How many quotes are searched for by a linear scan before the suffix array is built. A few short
/// quotes are found sooner that way.
const MAX_SCANS: usize = 32;
/// The length of the longest quote that is searched for by a linear scan.
const MAX_SCANNED_QUOTE_BYTES: usize = 256;

/// Says whether a quote may start or end at an offset. Inside a word or a number it may not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Boundary {
    No,
    /// The offset may be between two words or numbers, or inside one.
    Doubtful,
    Yes,
}

/// All the sources of a call, in the forms that can be searched.
pub(super) struct Index {
    pub(super) folded: Folded,
    /// Each source, with its range in the folded text.
    sources: Vec<(Source, Range<usize>)>,
    locale: Option<Locale>,
    /// The ranges of the identifiers that no value may be a part of, in order of their starts.
    identifiers: Vec<Range<usize>>,
    /// The kind of boundary at each byte of the folded text, and at its end.
    pub(super) boundaries: Vec<Boundary>,
    /// The words that lost a hyphen in the sources, and so must lose it in a quote too.
    hyphenated: HyphenatedWords,
    /// How many linear scans have been made.
    scans: AtomicUsize,
    suffixes: OnceLock<SuffixTable<'static, 'static>>,
    /// For each kind of value, its places by `lookup_key`. Of texts, it has only identifiers.
    values: [OnceLock<HashMap<String, Arc<SortedPlaces>>>; Quoting::ALL.len()],
}

/// Returns a text that is equal for equal values of one kind.
fn lookup_key(quoting: Quoting, value: &str) -> String {
    match quoting {
        Quoting::Exact => {
            let (whole, fraction) = value.split_once('.').unwrap_or((value, ""));
            number::canonical(
                whole.starts_with('-'),
                whole.trim_start_matches('-'),
                fraction,
                0,
            )
        }
        // Adding zero turns -0.0 into 0.0.
        Quoting::Double => (value.parse().unwrap_or(f64::NAN) + 0.0).to_string(),
        Quoting::Single => (value.parse().unwrap_or(f32::NAN) + 0.0).to_string(),
        Quoting::Instant => instant_key(value).unwrap_or_else(|| value.to_owned()),
        Quoting::Time | Quoting::Local => split_offset(value).0.to_owned(),
        Quoting::Text | Quoting::Date => value.to_owned(),
    }
}

/// Returns the kind of boundary at each offset. `hyphens` are the offsets at which folding removed
/// a hyphen.
fn boundaries(
    folded: &Folded,
    hyphens: impl Iterator<Item = usize>,
    identifiers: &[Range<usize>],
) -> Vec<Boundary> {
    let text = &folded.text;
    let mut boundaries = vec![Boundary::No; text.len() + 1];
    boundaries[0] = Boundary::Yes;
    for (offset, c) in text.char_indices() {
        let end = offset + c.len_utf8();
        boundaries[end] = if splits_word(c, &text[end..]) {
            Boundary::No
        } else {
            Boundary::Yes
        };
    }

    // `well-` and `known` on two lines may be two words.
    hyphens.for_each(|offset| boundaries[offset] = Boundary::Doubtful);

    // A quote may not split a number, or take it without its minus sign.
    for run in digit_run::runs(folded, 0..text.len()) {
        let first_digit = run.range.start + 1;
        boundaries[run.minus.map_or(first_digit, |minus| minus + 1)..run.range.end]
            .fill(Boundary::No);
        let between = if run.is_list {
            Boundary::Yes
        } else {
            Boundary::Doubtful
        };

        // The currency of `45.00EUR` is a word of its own, unlike the letters of `RM102`.
        if text[run.range.clone()].contains(['.', ',']) {
            if before_currency(&text[..run.range.start]).is_some() && run.minus.is_none() {
                boundaries[run.range.start] = Boundary::Yes;
            }
            if after_currency(&text[run.range.end..]).is_some() {
                boundaries[run.range.end] = Boundary::Yes;
            }
        }
        // `2 tablet` is not in `1/2 tablet`.
        if run.range.len() == 1
            && matches!(
                text.as_bytes()[..run.range.start],
                [.., b' ', b'1'..=b'9', b'/'] | [b'1'..=b'9', b'/']
            )
        {
            boundaries[run.range.start] = Boundary::No;
        }
        for offset in run.loose {
            boundaries[offset..=offset + 1].fill(between);
        }
    }

    // `refundable` is not in `non-refundable`.
    for (offset, rest) in text.match_indices("on-") {
        let before = text[..offset].strip_suffix(['n', 'N']);
        if before.is_some_and(|before| !before.ends_with(char::is_alphabetic)) {
            boundaries[offset + rest.len()] = Boundary::No;
        }
    }

    // `Brien` is not in `O'Brien`, nor `can` in `can't`.
    for (offset, _) in text.match_indices('\'') {
        let (before, after) = (&text[..offset], &text[offset + 1..]);
        let is_surname = split_last_word(before).1 == "O" && after.starts_with(char::is_uppercase);
        if is_surname || (before.ends_with(['n', 'N']) && after.starts_with(['t', 'T'])) {
            boundaries[offset..=offset + 1].fill(Boundary::No);
        }
    }

    for number in phone_and_card_numbers(folded) {
        let inside = boundaries[number.start + 1..number.end].iter_mut();
        inside.for_each(|boundary| *boundary = Boundary::Doubtful.min(*boundary));
    }

    for identifier in identifiers {
        boundaries[identifier.start + 1..identifier.end].fill(Boundary::No);
    }
    boundaries
}

/// Folds all the sources into one text, and returns each one's range in it. A tool's result that
/// has escapes is added twice: as it is, and unescaped.
fn fold_sources(sources: &[Source], hyphenated: &HyphenatedWords) -> (Folded, Vec<Range<usize>>) {
    let mut folded = Folded::default();
    let mut ranges = Vec::new();
    for source in sources {
        let start = folded.text.len();
        let mut delimiters = delimiter::delimiters(&source.text);
        delimiters
            .iter_mut()
            .for_each(|offset| *offset += source.start);

        folded.append(
            characters(&source.text, source.start),
            hyphenated,
            &delimiters,
        );
        folded.end_source();
        if source.is_tool_result && source.text.contains('\\') {
            folded.append(
                unescaped(&source.text, source.start),
                hyphenated,
                &delimiters,
            );
            folded.end_source();
        }
        ranges.push(start..folded.text.len());
    }
    (folded, ranges)
}

impl Index {
    /// Folds the sources, and finds where a quote may start and end in them.
    pub(super) fn new(sources: &[Source], locale: Option<Locale>) -> Self {
        // The first pass finds the words that are hyphenated at a line's end, and a second one
        // rejoins them everywhere.
        let (mut folded, mut ranges) = fold_sources(sources, &HyphenatedWords::new());
        let hyphenated = std::mem::take(&mut folded.hyphenated);
        if !hyphenated.is_empty() {
            (folded, ranges) = fold_sources(sources, &hyphenated);
        }

        let is_hyphen = |written: &Range<usize>| {
            let (source, bytes) = Source::containing(sources, written);
            source
                .text
                .get(bytes)
                .is_some_and(|omitted| omitted.contains(['-', '‐']))
        };
        let hyphens = folded
            .omissions()
            .filter(|(_, written)| is_hyphen(written))
            .map(|(offset, _)| offset);
        let mut identifiers = identifier::identifiers(&folded);
        identifiers.sort_by_key(|range| range.start);
        let boundaries = boundaries(&folded, hyphens, &identifiers);

        Self {
            folded,
            sources: sources.iter().cloned().zip(ranges).collect(),
            locale,
            identifiers,
            boundaries,
            hyphenated,
            scans: AtomicUsize::new(0),
            suffixes: OnceLock::new(),
            values: Default::default(),
        }
    }

    /// Folds `quote` as the sources were folded.
    pub(super) fn fold(&self, quote: &str) -> String {
        fold(quote, &self.hyphenated)
    }

    /// Returns each offset at which a folded quote occurs, even inside a word.
    fn hits<'s>(&'s self, quote: &'s str) -> Box<dyn Iterator<Item = usize> + 's> {
        let text = &self.folded.text;
        let is_cheap = self.suffixes.get().is_none()
            && quote.len() <= MAX_SCANNED_QUOTE_BYTES
            && self.scans.fetch_add(1, Ordering::Relaxed) < MAX_SCANS;
        if is_cheap || u32::try_from(text.len()).is_err() {
            // Two hits may overlap.
            let step = quote.chars().next().map_or(1, char::len_utf8);
            let after =
                move |offset: &usize| Some(offset + step + text[offset + step..].find(quote)?);
            return Box::new(std::iter::successors(text.find(quote), after));
        }

        let suffixes = self.suffixes.get_or_init(|| SuffixTable::new(text.clone()));
        Box::new(
            suffixes
                .positions(quote)
                .iter()
                .map(|offset| *offset as usize),
        )
    }

    /// Returns the places of `quote` among its first `max_hits` hits, and how many hits were looked
    /// at.
    pub(super) fn places_of_text(
        &self,
        quote: &str,
        max_hits: usize,
    ) -> (Arc<SortedPlaces>, usize) {
        let quote = self.fold(quote);
        if quote.is_empty() {
            return Default::default();
        }

        let is_url = quote.contains("://");
        let amounts = number::bare_amount(&quote)
            .map(|amount| self.places_of_value(Quoting::Exact, &amount))
            .unwrap_or_default();
        let mut places = Vec::new();
        let mut seen = 0;
        for start in self.hits(&quote).take(max_hits) {
            seen += 1;
            let range = start..start + quote.len();
            let boundaries = [self.boundaries[range.start], self.boundaries[range.end]];
            let cuts_url = is_url && identifier::cuts_url(&quote, &self.folded.text[range.end..]);
            if !boundaries.contains(&Boundary::No) && !cuts_url {
                // The text `1.50` is as doubtful in `1.50-` as the number is.
                let range = self.folded.to_written(&range);
                let amount = amounts[amounts.indexes_within(&range)].first();
                places.push(Place {
                    range,
                    is_doubtful: boundaries.contains(&Boundary::Doubtful)
                        || amount.is_some_and(|amount| amount.is_doubtful),
                    is_sure_as_integer: false,
                });
            }
        }

        if let Some(compact) = identifier::without_spaces(&quote) {
            let grouped = self.places_of_value(Quoting::Text, &compact);
            seen += grouped.len().min(max_hits);
            places.extend(grouped.iter().take(max_hits).cloned());
        }
        (SortedPlaces::new(places), seen)
    }

    /// Returns each text that may be a whole identifier, without its spaces, and its range.
    pub(super) fn spaced_identifiers(&self) -> impl Iterator<Item = (String, Range<usize>)> {
        let is_whole = |range: &Range<usize>| {
            self.boundaries[range.start] == Boundary::Yes
                && self.boundaries[range.end] == Boundary::Yes
        };
        let compacted = |range: Range<usize>| {
            Some((
                identifier::without_spaces(&self.folded.text[range.clone()])?,
                range,
            ))
        };
        let ranges = identifier::spaced_identifiers(&self.folded).into_iter();
        ranges.filter(is_whole).filter_map(compacted)
    }

    /// Returns all the values of one kind that the sources mention, each as a model would write it.
    pub(super) fn mentions(&self, quoting: Quoting) -> impl Iterator<Item = Mention> {
        self.sources.iter().flat_map(move |(source, range)| {
            let source = FoldedSource {
                folded: &self.folded,
                written: source,
                range: range.clone(),
                // A program writes its numbers in one way, whatever the country.
                locale: self.locale.filter(|_| !source.is_tool_result),
                identifiers: &self.identifiers,
                is_json: delimiter::is_json(&source.text),
                keeps_every_reading: source.keeps_every_reading,
            };
            match quoting {
                Quoting::Text => Vec::new(),
                Quoting::Exact | Quoting::Double | Quoting::Single => number::numbers(&source),
                Quoting::Date => date::dates(&source),
                Quoting::Time => time::times(&source),
                Quoting::Local | Quoting::Instant => {
                    time::date_times(&source, quoting == Quoting::Instant)
                }
            }
        })
    }

    /// Returns the places of a number, a date or a time, however the sources write it.
    pub(super) fn places_of_value(&self, quoting: Quoting, value: &str) -> Arc<SortedPlaces> {
        let table = self.values[quoting as usize].get_or_init(|| self.value_table(quoting));
        let exact = table.get(&lookup_key(quoting, value));

        // Where the source gives a time with no UTC offset, an instant at any offset matches it.
        let without_offset = match quoting {
            Quoting::Instant => table.get(split_offset(value).0),
            _ => None,
        };
        match (exact, without_offset) {
            (Some(exact), Some(more)) => SortedPlaces::new([&exact[..], &more[..]].concat()),
            (exact, more) => exact.or(more).cloned().unwrap_or_default(),
        }
    }

    /// Groups the places of all values of one kind by `lookup_key`.
    fn value_table(&self, quoting: Quoting) -> HashMap<String, Arc<SortedPlaces>> {
        let mut table = HashMap::<_, Vec<_>>::new();
        let mut add = |key, range: Range<usize>, is_doubtful, is_sure_as_integer| {
            let range = self.folded.to_written(&range);
            table.entry(key).or_default().push(Place {
                range,
                is_doubtful,
                is_sure_as_integer,
            });
        };

        if quoting == Quoting::Text {
            self.spaced_identifiers()
                .for_each(|(compact, range)| add(compact, range, false, false));
        } else {
            for mention in self.mentions(quoting) {
                add(
                    lookup_key(quoting, &mention.value),
                    mention.range,
                    mention.is_doubtful,
                    mention.is_sure_as_integer,
                );
            }
        }

        table
            .into_iter()
            .map(|(key, places)| (key, SortedPlaces::new(places)))
            .collect()
    }
}
