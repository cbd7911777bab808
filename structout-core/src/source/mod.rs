//! The texts that `quoted` values come from, and the search for a value in them.
//!
//! A position is a byte in all the sources laid end to end.

mod cursor;
mod date;
mod fold;
mod index;
mod locale;
mod nearest;
mod number;
mod script;
mod time;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use index::Index;
pub use locale::Locale;
pub use script::words;
pub use time::instant;

use crate::tree::Quoting;

/// How many hits all searches together may look at, for each byte of the sources and the quotes. Only a text that
/// repeats itself endlessly has more, and then each search looks at a few.
const HITS_PER_BYTE: usize = 16;
const FEW_HITS: usize = 256;
/// How often the sources may be read through for the passages nearest to wrong quotes.
const NEAREST_PASSES: usize = 32;

/// The label of a call's input, and of a parser's source that has no other.
pub const INPUT: &str = "input";

#[derive(Clone)]
pub struct Source {
    pub label: String,
    pub text: Arc<str>,
    /// How many inputs of the conversation came after it.
    pub(crate) turns_back: usize,
    pub(crate) is_tool_result: bool,
    pub start: usize,
}

/// Where a value stands in the sources.
#[derive(Clone, Debug)]
pub struct Place {
    pub range: Range<usize>,
    /// The text there can also be read in another way.
    pub(crate) is_doubtful: bool,
}

/// One source in the folded text.
struct Passage<'a> {
    folded: &'a fold::Folded,
    range: Range<usize>,
    locale: Option<Locale>,
}

/// One reading of a stretch of the folded text.
struct Statement {
    value: String,
    range: Range<usize>,
    is_doubtful: bool,
}

/// Clones share what has been found.
#[derive(Clone, Default)]
pub struct Sources {
    texts: Arc<Texts>,
    memory: Arc<Mutex<Memory>>,
    /// The stretches that the model was shown, in order, if it was not shown all.
    window: Option<Arc<[Range<usize>]>>,
    /// There is an attachment whose text is not known, so a value that is not found may be in it.
    pub is_incomplete: bool,
}

#[derive(Default)]
struct Texts {
    all: Vec<Source>,
    input_start: usize,
    locale: Option<Locale>,
    index: OnceLock<Index>,
    line_breaks: OnceLock<Vec<usize>>,
    /// A bit for each control character that occurs.
    controls: OnceLock<u32>,
}

#[derive(Default)]
struct Memory {
    places: HashMap<(Quoting, String), Arc<[Place]>>,
    quoted_bytes: usize,
    hits: usize,
    read_for_nearest: usize,
}

/// The places of one value, in order.
#[derive(Clone)]
pub struct Found {
    all: Arc<[Place]>,
    /// The positions in `all` that lie in the window.
    shown: Vec<Range<usize>>,
}

impl Source {
    pub fn new(label: impl Into<String>, text: &str) -> Self {
        Self {
            label: label.into(),
            text: text.into(),
            turns_back: 0,
            is_tool_result: false,
            start: 0,
        }
    }

    /// Returns the index of the source that has this offset.
    pub(crate) fn index_at(all: &[Self], offset: usize) -> usize {
        all.partition_point(|source| source.start <= offset)
            .saturating_sub(1)
    }

    /// The source that has this range, and the range within it.
    pub fn holding<'a>(all: &'a [Self], range: &Range<usize>) -> (&'a Self, Range<usize>) {
        let source = &all[Self::index_at(all, range.start)];
        (source, range.start - source.start..range.end - source.start)
    }
}

/// A text, cut wherever a quote may start or end.
pub fn pieces(text: &str) -> Vec<&str> {
    let Index { folded, cuts, .. } = &Index::new(&[Source::new(INPUT, text)], None);
    let allowed = (0..folded.text.len()).filter(|at| cuts[*at] != index::Cut::No);
    let mut ends: Vec<_> = allowed
        .flat_map(|at| [folded.end(at), folded.start(at)])
        .collect();
    ends.dedup();
    ends.windows(2)
        .filter_map(|ends| text.get(ends[0]..ends[1]))
        .collect()
}

impl Found {
    /// How many there are in all the sources, whatever the window.
    pub fn total(&self) -> usize {
        self.all.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn len(&self) -> usize {
        self.shown.iter().map(Range::len).sum()
    }

    /// Only those from `start` on, if there are any.
    pub(crate) fn preferring(mut self, start: usize) -> Self {
        let first = self.all.partition_point(|place| place.range.start < start);
        if self
            .shown
            .iter()
            .any(|shown| shown.end > first.max(shown.start))
        {
            self.shown
                .iter_mut()
                .for_each(|shown| shown.start = first.clamp(shown.start, shown.end));
        }
        self
    }

    /// Those that start before `at`, last first, and the others.
    pub fn split(&self, at: usize) -> (impl Iterator<Item = &Place>, impl Iterator<Item = &Place>) {
        let split = self.all.partition_point(|place| place.range.start < at);
        let before = self
            .shown
            .iter()
            .flat_map(move |shown| shown.start..shown.end.min(split))
            .rev();
        let after = self
            .shown
            .iter()
            .flat_map(move |shown| shown.start.max(split)..shown.end);
        (
            before.map(|at| &self.all[at]),
            after.map(|at| &self.all[at]),
        )
    }
}

impl Sources {
    pub fn new(mut all: Vec<Source>, locale: Option<Locale>) -> Self {
        let mut next = 0;
        for source in &mut all {
            source.start = next;
            next += source.text.len() + 1;
        }
        let input = all
            .iter()
            .find(|source| source.label == INPUT && source.turns_back == 0);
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

    /// The same sources for another answer, whose searches are not kept with this one's.
    pub fn anew(&self) -> Self {
        Self {
            memory: Arc::default(),
            ..self.clone()
        }
    }

    /// The same sources, for a model that is shown only these stretches.
    pub fn within(&self, mut shown: Vec<Range<usize>>) -> Self {
        shown.sort_by_key(|range| range.start);
        shown.dedup_by(|next, last| {
            let is_joined = next.start < last.end;
            last.end = if is_joined {
                last.end.max(next.end)
            } else {
                last.end
            };
            is_joined
        });
        Self {
            window: Some(shown.into()),
            ..self.clone()
        }
    }

    pub fn all(&self) -> &[Source] {
        &self.texts.all
    }

    /// Where this turn's input starts. A value that is there is taken to be from it, and not from what comes before.
    pub(crate) fn input_start(&self) -> usize {
        self.texts.input_start
    }

    fn end(&self) -> usize {
        self.all()
            .last()
            .map_or(0, |last| last.start + last.text.len())
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn index(&self) -> &Index {
        self.texts
            .index
            .get_or_init(|| Index::new(self.all(), self.texts.locale))
    }

    pub(crate) fn have_control(&self, control: u8) -> bool {
        let bit = |c: char| 1_u32.checked_shl(c.into()).unwrap_or(0);
        let escaped = self.all().iter().filter(|source| source.is_tool_result);
        let escaped = escaped
            .flat_map(|source| fold::unescaped(&source.text, 0))
            .map(|(c, _)| c);
        let all = self
            .all()
            .iter()
            .flat_map(|source| source.text.chars())
            .chain(escaped);
        self.texts
            .controls
            .get_or_init(|| all.fold(0, |all, c| all | bit(c)))
            & bit(control.into())
            != 0
    }

    /// How many line breaks a range has. The gap between two sources is one.
    pub(crate) fn line_breaks(&self, range: &Range<usize>) -> usize {
        let all = self.texts.line_breaks.get_or_init(|| {
            let of = |source: &Source| {
                let own = source
                    .text
                    .match_indices('\n')
                    .map(|(at, _)| at)
                    .chain([source.text.len()]);
                own.map(|at| source.start + at).collect::<Vec<_>>()
            };
            self.all().iter().flat_map(of).collect()
        });
        all.partition_point(|at| *at < range.end)
            .saturating_sub(all.partition_point(|at| *at < range.start))
    }

    /// `value` is in its wire form.
    pub fn find(&self, quoting: Quoting, value: &str) -> Found {
        let Memory {
            places,
            quoted_bytes,
            hits,
            ..
        } = &mut *self.memory();
        let all = places
            .entry((quoting, value.to_owned()))
            .or_insert_with(|| {
                if quoting != Quoting::Text {
                    return self.index().places_of_value(quoting, value);
                }
                *quoted_bytes += value.len();
                let most = ((self.end() + *quoted_bytes) * HITS_PER_BYTE)
                    .saturating_sub(*hits)
                    .max(FEW_HITS);
                let (places, seen) = self.index().places_of_text(value, most);
                *hits += seen;
                places
            });
        let within = |shown: &Range<usize>| {
            let first = all.partition_point(|place| place.range.start < shown.start);
            first..first + all[first..].partition_point(|place| place.range.end <= shown.end)
        };
        let whole = 0..usize::MAX;
        let shown = self
            .window
            .as_deref()
            .unwrap_or(std::slice::from_ref(&whole))
            .iter()
            .map(within)
            .collect();
        Found {
            all: all.clone(),
            shown,
        }
    }

    pub fn allow(&self, quoting: Quoting, value: &str) -> bool {
        self.is_incomplete || !self.find(quoting, value).is_empty()
    }

    /// Each value of one kind that the sources state, in its wire form.
    pub fn values(&self, quoting: Quoting) -> std::collections::BTreeSet<String> {
        self.index()
            .statements(quoting)
            .map(|statement| statement.value)
            .collect()
    }

    /// The source's own text that is most like a quote which is not in it.
    pub fn nearest(&self, quote: &str) -> Option<&str> {
        let index = self.index();
        let folded: Vec<_> = match &self.window {
            Some(window) => window
                .iter()
                .map(|range| index.folded.around(range))
                .collect(),
            None => std::iter::once(0..index.folded.text.len()).collect(),
        };
        let read = &mut self.memory().read_for_nearest;
        *read += folded.iter().map(Range::len).sum::<usize>();
        if *read > index.folded.text.len() * NEAREST_PASSES {
            return None;
        }
        let (source, bytes) = Source::holding(
            self.all(),
            &index.folded.written(&index.nearest(quote, &folded)?),
        );
        source.text.get(bytes).map(str::trim)
    }
}
