//! The search index of the sources: their folded text, a suffix array for quotes, and tables of the
//! numbers, dates and times in them. The array and the tables are built when they are first needed.
//!
//! Folded text has its Unicode forms, dashes, digits and white space normalised. A hit is a match
//! in it, and a place is a value's range in the sources as they were written.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use suffix::SuffixTable;

use super::boundary::{Boundary, boundaries};
use super::double_name::is_half_of_name;
use super::fold::{Folded, HyphenatedWords, characters, fold, unescaped};
use super::locale::Locale;
use super::places::SortedPlaces;
use super::spaced_number::cuts_spaced_number;
use super::utc_offset::{instant_key, split_offset};
use super::{
    FoldedSource, Mention, Place, Source, date, delimiter, identifier, number, time, wrapped,
};
use crate::tree::Quoting;

/// How many quotes are searched for by a linear scan before the suffix array is built. A few short
/// quotes are found sooner that way.
const MAX_SCANS: usize = 32;
/// The length of the longest quote that is searched for by a linear scan.
const MAX_SCANNED_QUOTE_BYTES: usize = 256;
/// How many bytes on each side of a hit are read for the line above it or below it.
const MAX_CONTEXT_BYTES: usize = 400;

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
    /// For each kind of value, its places by `lookup_key`. The table for texts has only
    /// identifiers.
    values: [OnceLock<HashMap<String, Arc<SortedPlaces>>>; Quoting::ALL.len()],
}

/// Returns a text that is equal for equal values of one kind.
pub fn lookup_key(quoting: Quoting, value: &str) -> String {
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
        // The suffix array has 32-bit offsets, so a longer text is always scanned.
        if is_cheap || u32::try_from(text.len()).is_err() {
            // Two hits may overlap, so the next search starts one character after the last hit's
            // start.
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
        let as_given = quote;
        let quote = self.fold(quote);
        if quote.is_empty() {
            return Default::default();
        }

        let is_url = quote.contains("://");
        let number = number::bare_number(&quote);
        let mut places = Vec::new();
        let mut seen = 0;
        for start in self.hits(&quote).take(max_hits) {
            seen += 1;
            let range = start..start + quote.len();
            let boundaries = [self.boundaries[range.start], self.boundaries[range.end]];
            let cuts_url = is_url && identifier::cuts_url(&quote, &self.folded.text[range.end..]);
            let [before, written, _] = self.written(&range);
            // Folding takes the sign of `> 5 mg` for a quoted email's mark.
            let lacks_sign = as_given.starts_with("> ") && !before.trim_end().ends_with('>');
            if !boundaries.contains(&Boundary::No) && !cuts_url && !lacks_sign {
                let is_doubtful = boundaries.contains(&Boundary::Doubtful)
                    || self.may_be_part(&range)
                    || wrapped::lacks_hyphen(written, as_given)
                    || (number.as_ref())
                        .is_some_and(|number| self.is_number_in_doubt(number, &range));
                places.push(Place {
                    range: self.folded.to_written(&range),
                    is_doubtful,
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

    /// Returns true if the folded text in `range` may be a part of a longer number, name or identifier.
    fn may_be_part(&self, range: &Range<usize>) -> bool {
        let [before, quote, after] = self.written(range);
        cuts_spaced_number(&self.folded, range)
            || is_half_of_name(before, quote, after)
            || wrapped::is_fragment(before, quote, after)
    }

    /// Returns how its source writes the text before a `range` of the folded text, in it and after it.
    fn written(&self, range: &Range<usize>) -> [&str; 3] {
        let index = (self.sources).partition_point(|(_, folded)| folded.end <= range.start);
        let Some((Source { text, start, .. }, _)) = self.sources.get(index) else {
            return [""; 3];
        };
        let written = self.folded.to_written(range);
        let [from, to] =
            [written.start, written.end].map(|position| position.saturating_sub(*start));

        let is_boundary = |offset: &usize| text.is_char_boundary(*offset);
        let first = (from.saturating_sub(MAX_CONTEXT_BYTES)..from).find(is_boundary);
        let last = (to + MAX_CONTEXT_BYTES..text.len()).find(is_boundary);
        let parts = [
            first.unwrap_or(from)..from,
            from..to,
            to..last.unwrap_or(text.len()),
        ];
        parts.map(|bytes| text.get(bytes).unwrap_or_default())
    }

    /// Returns true if the folded text in `range` looks like `number`, but may mean something else.
    /// The quote `1.50` is doubtful in `1.50-`, which is likely negative. The quote `-$15` is
    /// doubtful in `$10-$15`, where the dash is no minus.
    fn is_number_in_doubt(&self, number: &str, range: &Range<usize>) -> bool {
        let places = self.places_of_value(Quoting::Exact, number);
        let within = places.indexes_within(&self.folded.to_written(range));
        match places[within].first() {
            // A quote copies the separator as it is written, so a doubt about the decimal mark does
            // not count.
            Some(place) => place.is_doubtful && !place.is_sure_as_integer,
            None => number.starts_with('-'),
        }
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
                // A tool's result comes from a program, which writes numbers in one way in any
                // country.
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
            for (compact, range) in self.spaced_identifiers() {
                let is_doubtful = self.may_be_part(&range);
                add(compact, range, is_doubtful, false);
            }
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
