//! The texts that `quoted` values come from, and the search for a value in them.
//!
//! A position is a byte offset in all the sources laid end to end, with one byte between each two.
//!
//! A place is a range of positions at which a value stands. The window is those positions that the
//! model was shown. Searches run on folded text, whose Unicode forms, dashes, digits and white
//! space are normalised. A hit is a match in that text, and becomes a place unless it splits a word
//! or a number. A value's wire form is its text in the model's JSON, such as `2026-03-04`.

mod boundary;
mod brackets;
mod compound;
mod conventions;
pub(crate) mod currency;
mod cursor;
mod date;
mod date_order;
mod date_range;
mod delimiter;
mod digit_run;
mod double_name;
mod fold;
mod fraction;
mod iban;
mod identifier;
mod index;
mod layout;
mod line_breaks;
mod locale;
mod nearest;
mod number;
mod number_format;
mod places;
mod sign;
mod spaced_number;
mod split_amount;
mod time;
mod unicode;
mod utc_offset;
mod wrapped;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use boundary::Boundary;
use index::Index;
pub use index::lookup_key;
use line_breaks::LineBreaks;
pub use locale::Locale;
pub(crate) use places::Place;
pub use places::Places;
use places::SortedPlaces;
pub(crate) use unicode::is_visible_mark;
pub use unicode::normalized_words;
pub use utc_offset::instant_key;

use crate::document::Layout;
use crate::tree::Quoting;

/// How many hits all searches together may look at, for each byte of the sources and the quotes.
/// This keeps the work linear on a text that repeats itself many times over.
const HITS_PER_BYTE: usize = 16;
/// How many hits a search may still look at once that shared budget is spent.
const MIN_HITS: usize = 256;
/// How often the sources may be read through for the passages nearest to wrong quotes.
const MAX_NEAREST_PASSES: usize = 32;

/// The label of a call's input, and of a parser's source that has no other.
pub const INPUT_LABEL: &str = "input";

/// One text that values may be quoted from: an input, a context document or a tool's result.
#[derive(Clone)]
pub struct Source {
    /// The name under which evidence reports this source.
    pub(crate) label: String,
    /// The text as it was written.
    pub text: Arc<str>,
    /// How many inputs of the conversation came after this source.
    pub(crate) turns_back: usize,
    /// True for a tool's result, which is also searched with its JSON escapes decoded, and is read
    /// without the locale.
    pub(crate) is_tool_result: bool,
    /// True for a text in which secrets are masked, where a value is found in every way that the
    /// text can be read, whatever its conventions.
    pub(crate) keeps_every_reading: bool,
    /// The map from the text to its file, if it is a document's.
    pub(crate) layout: Option<Arc<dyn Layout>>,
    /// The position of the text's first byte. [`Sources::new`] sets it.
    pub start: usize,
}

/// One source's range of the folded text, to be scanned for numbers, dates or times.
struct FoldedSource<'a> {
    folded: &'a fold::Folded,
    written: &'a Source,
    range: Range<usize>,
    locale: Option<Locale>,
    /// The ranges of all the sources' identifiers, in order of their starts.
    identifiers: &'a [Range<usize>],
    /// True if the source is a JSON object or array.
    is_json: bool,
    /// True if the source's conventions may not rule out a reading.
    keeps_every_reading: bool,
}

/// A number, a date or a time that a range of the folded text can mean.
struct Mention {
    /// The value in its wire form.
    value: String,
    range: Range<usize>,
    /// True if the same text can also mean something else.
    is_doubtful: bool,
    /// True if the text's only other meaning is no integer, as with `1,200`.
    is_sure_as_integer: bool,
}

/// All the sources of a call, ready to be searched. Clones share the index and the search results.
#[derive(Clone, Default)]
pub struct Sources {
    texts: Arc<Texts>,
    cache: Arc<Mutex<SearchCache>>,
    /// The ranges that the model was shown, in order, if it was not shown everything.
    window: Option<Arc<[Range<usize>]>>,
    /// True if there is an attachment whose text is not known, so that a value which is not found
    /// may be in it.
    pub is_incomplete: bool,
}

/// The sources, and what is computed from them alone when it is first needed.
#[derive(Default)]
struct Texts {
    all: Vec<Source>,
    /// The position of this turn's input.
    input_start: usize,
    locale: Option<Locale>,
    index: OnceLock<Index>,
    line_breaks: OnceLock<LineBreaks>,
    /// A bit for each control character that occurs.
    controls: OnceLock<u32>,
}

/// The results of the searches so far, and how much of their budgets they have used.
#[derive(Default)]
struct SearchCache {
    places: HashMap<(Quoting, String), Arc<SortedPlaces>>,
    /// The total length of the texts that were searched for.
    quoted_bytes: usize,
    /// How many hits those searches have looked at.
    hits: usize,
    /// How many bytes the searches for nearest passages have read.
    read_for_nearest: usize,
}

impl Source {
    /// Creates a source of the current turn.
    pub fn new(label: impl Into<String>, text: &str) -> Self {
        Self {
            label: label.into(),
            text: text.into(),
            turns_back: 0,
            is_tool_result: false,
            keeps_every_reading: false,
            layout: None,
            start: 0,
        }
    }

    /// Returns the index of the source that has the position `offset`.
    pub(crate) fn index_at(all: &[Self], offset: usize) -> usize {
        all.partition_point(|source| source.start <= offset)
            .saturating_sub(1)
    }

    /// Returns the source that has the positions `range`, and that range within the source's own
    /// text.
    pub fn containing<'a>(all: &'a [Self], range: &Range<usize>) -> (&'a Self, Range<usize>) {
        let source = &all[Self::index_at(all, range.start)];
        (source, range.start - source.start..range.end - source.start)
    }
}

/// Splits `text` wherever a quote may start or end. The embedded model's grammar builds quotes from
/// these pieces, so that it writes only what `quoted` accepts.
pub fn split_at_quote_boundaries(text: &str) -> Vec<&str> {
    let ends = Sources::of_input(text, None).quote_boundaries();
    ends.windows(2)
        .filter_map(|ends| text.get(ends[0]..ends[1]))
        .collect()
}

impl Sources {
    /// Returns the sources of a call that has only this input.
    pub fn of_input(text: &str, locale: Option<Locale>) -> Self {
        Self::new(vec![Source::new(INPUT_LABEL, text)], locale)
    }

    /// Lays the sources end to end. `locale` decides their ambiguous numbers and dates.
    pub fn new(mut all: Vec<Source>, locale: Option<Locale>) -> Self {
        let mut next = 0;
        for source in &mut all {
            source.start = next;
            next += source.text.len() + 1;
        }

        let input = all
            .iter()
            .find(|source| source.label == INPUT_LABEL && source.turns_back == 0);
        let input_start = input.map_or(0, |input| input.start);
        Self {
            texts: Arc::new(Texts {
                all,
                input_start,
                locale,
                ..Texts::default()
            }),
            ..Self::default()
        }
    }

    /// Gives each of this turn's sources the one of the `layouts` whose text it is, or is the start of.
    pub fn with_layouts(self, layouts: &[Arc<dyn Layout>]) -> Self {
        if layouts.is_empty() {
            return self;
        }

        // `cut_to_fit` leaves only the start of a text, and a line that says so.
        let tests: [fn(&str, &str) -> bool; 2] = [
            |whole, text| whole == text,
            |whole, text| {
                text.rsplit_once('\n')
                    .is_some_and(|(start, _)| !start.is_empty() && whole.starts_with(start))
            },
        ];
        // Two documents may have one text, so each is given once, and the input's first.
        let mut unused = layouts.to_vec();
        let mut all = self.all().to_vec();
        for is_own in tests {
            for source in all
                .iter_mut()
                .rev()
                .filter(|source| source.turns_back == 0 && source.layout.is_none())
            {
                let index = unused
                    .iter()
                    .position(|layout| is_own(layout.text(), &source.text));
                source.layout = index.map(|index| unused.remove(index));
            }
        }
        Self::new(all, self.texts.locale)
    }

    /// Returns the same sources with an empty search cache and fresh budgets, for another answer.
    pub fn with_fresh_cache(&self) -> Self {
        Self {
            cache: Arc::default(),
            ..self.clone()
        }
    }

    /// Returns the same sources for a model that is shown only these ranges of positions, such as
    /// one chunk. Searches then find nothing outside of them.
    pub fn with_window(&self, mut shown: Vec<Range<usize>>) -> Self {
        shown.retain(|range| !range.is_empty());
        shown.sort_by_key(|range| range.start);
        shown.dedup_by(|next, last| {
            let overlaps = next.start < last.end;
            if overlaps {
                last.end = last.end.max(next.end);
            }
            overlaps
        });
        Self {
            window: Some(shown.into()),
            ..self.clone()
        }
    }

    /// Returns the same sources, in which searches find nothing in those with this label.
    pub(crate) fn without(&self, label: &str) -> Self {
        let others = self.all().iter().filter(|source| source.label != label);
        let ranges = others.map(|source| source.start..source.start + source.text.len());
        self.with_window(ranges.collect())
    }

    /// Returns the sources in order of position.
    pub fn all(&self) -> &[Source] {
        &self.texts.all
    }

    /// Returns the position of this turn's input. A value that occurs from there on is taken to
    /// come from there, and not from an earlier source.
    pub(crate) fn input_start(&self) -> usize {
        self.texts.input_start
    }

    /// Returns the position after the last source.
    fn end(&self) -> usize {
        self.all()
            .last()
            .map_or(0, |last| last.start + last.text.len())
    }

    fn cache(&self) -> MutexGuard<'_, SearchCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn index(&self) -> &Index {
        self.texts
            .index
            .get_or_init(|| Index::new(self.all(), self.texts.locale))
    }

    /// Returns true if some source holds this ASCII control character, or a tool's result holds its
    /// JSON escape.
    pub(crate) fn have_control(&self, control: u8) -> bool {
        let bit = |c: char| 1_u32.checked_shl(c.into()).unwrap_or(0);
        let controls = self.texts.controls.get_or_init(|| {
            let mut controls = 0;
            for source in self.all() {
                source.text.chars().for_each(|c| controls |= bit(c));
                if source.is_tool_result {
                    fold::unescaped(&source.text, 0).for_each(|(c, _)| controls |= bit(c));
                }
            }
            controls
        });
        controls & bit(control.into()) != 0
    }

    /// Counts the line breaks in a range of positions. The gap between two sources counts as one.
    pub(crate) fn line_breaks(&self, range: &Range<usize>) -> usize {
        let breaks = (self.texts.line_breaks).get_or_init(|| LineBreaks::of(self.all()));
        breaks
            .before(range.end)
            .saturating_sub(breaks.before(range.start))
    }

    /// Finds the places of `value`, which is in its wire form.
    pub fn find(&self, quoting: Quoting, value: &str) -> Places {
        let all = self.all_places(quoting, value);
        let shown = match &self.window {
            Some(window) => window
                .iter()
                .map(|shown| all.indexes_within(shown))
                .collect(),
            None => std::iter::once(0..all.len()).collect(),
        };
        Places { all, shown }
    }

    /// Returns how the sources write `value` at its first `count` places.
    pub fn spellings(&self, quoting: Quoting, value: &str, count: usize) -> Vec<&str> {
        let mut spellings = Vec::new();
        for place in self.find(quoting, value).iter().take(count) {
            let (source, range) = Source::containing(self.all(), &place.range);
            spellings.extend(source.text.get(range));
        }
        spellings
    }

    /// Returns the places of `value` whatever the window, from the cache if it was searched for
    /// before.
    fn all_places(&self, quoting: Quoting, value: &str) -> Arc<SortedPlaces> {
        let cache = &mut *self.cache();
        let search = || {
            if quoting != Quoting::Text {
                return self.index().places_of_value(quoting, value);
            }

            cache.quoted_bytes += value.len();
            let budget = (self.end() + cache.quoted_bytes) * HITS_PER_BYTE;
            let max_hits = budget.saturating_sub(cache.hits).max(MIN_HITS);
            let (places, hits) = self.index().places_of_text(value, max_hits);
            cache.hits += hits;
            places
        };
        let key = (quoting, value.to_owned());
        cache.places.entry(key).or_insert_with(search).clone()
    }

    /// Returns each number, date or time of one kind that the sources mention, in its wire form and
    /// whatever the window. The embedded model's grammar offers these for a `quoted` field. For a
    /// text, it returns the identifiers that are written in groups, without their spaces.
    pub fn values(&self, quoting: Quoting) -> BTreeSet<String> {
        let index = self.index();
        if quoting == Quoting::Text {
            let grouped = index
                .spaced_identifiers()
                .filter(|(compact, range)| compact.len() < range.len());
            return grouped.map(|(compact, _)| compact).collect();
        }
        index
            .mentions(quoting)
            .map(|mention| mention.value)
            .collect()
    }

    /// Returns the positions at which a quote may start or end, in order.
    pub fn quote_boundaries(&self) -> Vec<usize> {
        let Index {
            folded, boundaries, ..
        } = self.index();
        let allowed = (0..folded.text.len()).filter(|offset| boundaries[*offset] != Boundary::No);
        let mut ends: Vec<_> = allowed
            .flat_map(|offset| [folded.written_end(offset), folded.written_start(offset)])
            .collect();
        ends.dedup();
        ends
    }

    /// Returns each mention of a number, a date or a time of one kind: its wire form, its positions,
    /// and whether its text can also be read in another way.
    pub fn mentions(&self, quoting: Quoting) -> impl Iterator<Item = (String, Range<usize>, bool)> {
        let index = self.index();
        index.mentions(quoting).map(|mention| {
            let range = index.folded.to_written(&mention.range);
            (mention.value, range, mention.is_doubtful)
        })
    }

    /// Returns the passage of a source that is most like `quote`, which is in no source itself.
    /// Returns `None` if no passage is alike, or the budget for such searches is spent.
    pub fn nearest(&self, quote: &str) -> Option<&str> {
        let index = self.index();
        let folded: Vec<_> = match &self.window {
            Some(window) => window
                .iter()
                .map(|range| index.folded.to_folded(range))
                .collect(),
            None => std::iter::once(0..index.folded.text.len()).collect(),
        };

        let read = &mut self.cache().read_for_nearest;
        *read += folded.iter().map(Range::len).sum::<usize>();
        if *read > index.folded.text.len() * MAX_NEAREST_PASSES {
            return None;
        }

        let passage = index.folded.to_written(&index.nearest(quote, &folded)?);
        let (source, bytes) = Source::containing(self.all(), &passage);
        source.text.get(bytes).map(str::trim)
    }
}
