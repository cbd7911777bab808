//! Evidence: where each `quoted` value of an answer stands in the sources. It is found by a search,
//! and never asked of the model.
//!
//! A place is a value's range in the sources, which are the texts that it may be quoted from. A
//! position is a byte offset in all the sources laid end to end.

mod label;
mod page;
mod pictures;
mod place;
mod stats;
mod stored;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use place::place_values;
use serde::Serialize;
pub use stored::StoredPlace;

use crate::check::mask::Mask;
use crate::decode::Decoder;
use crate::document::Location;
use crate::path::join_path;
use crate::schema::SharedContract;
use crate::source::{Source, Sources};
use crate::tree::{Located, PASSAGE, Tree};

/// Where one `quoted` value stands in the sources. `Debug` and `Serialize` leave out the text.
#[doc(alias = "citation", alias = "grounding", alias = "span")]
#[derive(Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The value's path, as in a violation.
    pub path: String,
    /// The path in the value's plain serde form, which has no wrapper, and in which a map's entry
    /// goes by its key.
    #[serde(skip)]
    pub plain_path: String,
    /// The source's label: `input`, a context document's label, a tool's name, or `attachment 1`
    /// for an attachment's text.
    pub source: String,
    /// How many turns of the conversation ago the source came. It is 0 for this call's own.
    pub turns_back: usize,
    /// The range in the source's bytes, which slices a Rust string.
    pub bytes: Range<usize>,
    /// The range in the source's Unicode characters, as Python counts them.
    pub chars: Range<usize>,
    /// How many other places have this value. If any do, this one was chosen by the order of the
    /// answer.
    pub others: usize,
    /// True if the text can also be read in another way, as `1.234` and `03/04/2026` can.
    pub ambiguous: bool,
    #[serde(flatten)]
    location: Option<Location>,
    #[serde(skip)]
    source_text: Arc<str>,
}

impl Evidence {
    /// Returns the value as the source writes it.
    pub fn text(&self) -> &str {
        self.source_text.get(self.bytes.clone()).unwrap_or_default()
    }

    /// Returns where the value stands in its file, such as its page and its boxes, if the source is a
    /// `Document`.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    /// Returns the whole text of the source.
    pub fn source_text(&self) -> &str {
        &self.source_text
    }
}

impl fmt::Debug for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evidence")
            .field("path", &self.path)
            .field("source", &self.source)
            .field("bytes", &self.bytes)
            .field("others", &self.others)
            .field("ambiguous", &self.ambiguous)
            .finish_non_exhaustive()
    }
}

/// The [`Evidence`] for each `quoted` value of one answer. The search for it runs when it is first
/// read.
#[doc(alias = "citations")]
#[derive(Clone, Default)]
pub struct Quotes(Option<Arc<Inner>>);

/// What [`Quotes`] needs to find its evidence, and the result once it has. A type with no `quoted`
/// field has none of this.
struct Inner {
    contract: SharedContract,
    sources: Sources,
    /// The text of the accepted reply.
    answer: String,
    placed: OnceLock<Placed>,
    remarks: OnceLock<Remarks>,
}

/// What the HTML page knows of the run that gave the answer.
#[derive(Default)]
pub struct Remarks {
    /// The run's sensitive values, which the page hides as well as the answer's own.
    pub mask: Mask,
    /// The confidence of each value that has one, by its path.
    pub confidence: BTreeMap<String, f64>,
    /// Why the answer was not accepted, if it was not.
    pub failure: Option<String>,
}

/// An answer whose values have been given their places in the sources.
struct Placed {
    tree: Tree,
    evidence: Vec<Evidence>,
    /// For each item of `evidence`, the position at which its place starts.
    starts: Vec<usize>,
    /// The indexes into `evidence`, in the order of their [`Evidence::path`]s.
    by_path: Vec<usize>,
}

impl Placed {
    /// Collects the evidence from a tree whose values have their places.
    fn new(tree: Tree, contract: &SharedContract, sources: &Sources) -> Self {
        let mut found = Vec::new();
        tree.walk(contract.wrapper.unwrap_or_default(), &mut |path, part| {
            if part.is_quoted
                && let Some(place) = &part.place
            {
                found.push((path.to_owned(), Located::clone(place)));
            }
        });
        // Both walks visit the same parts in the same order.
        let mut plain_paths = Vec::new();
        tree.walk_plain("", &mut |path, part| {
            if part.is_quoted && part.place.is_some() {
                plain_paths.push(path.to_owned());
            }
        });

        let ends = found
            .iter()
            .flat_map(|(_, place)| [place.range.start, place.range.end]);
        let chars = characters_before(sources, ends);
        let starts = found.iter().map(|(_, place)| place.range.start).collect();

        let mut evidence = Vec::with_capacity(found.len());
        let mut plain_paths = plain_paths.into_iter();
        for (path, place) in found {
            let (source, bytes) = Source::containing(sources.all(), &place.range);
            evidence.push(Evidence {
                path,
                plain_path: plain_paths.next().unwrap_or_default(),
                source: source.label.clone(),
                turns_back: source.turns_back,
                location: (source.layout.as_ref()).and_then(|layout| layout.locate(bytes.clone())),
                bytes,
                chars: chars[&place.range.start]..chars[&place.range.end],
                others: place.other_count,
                ambiguous: place.is_doubtful,
                source_text: source.text.clone(),
            });
        }

        let mut by_path: Vec<_> = (0..evidence.len()).collect();
        by_path.sort_by_key(|index| &evidence[*index].path);
        Self {
            tree,
            evidence,
            starts,
            by_path,
        }
    }

    /// Returns the index into `evidence` of the value at `path`.
    fn index_of(&self, path: &str) -> Option<usize> {
        let path_at = |index: &usize| self.evidence[*index].path.as_str();
        let found = self.by_path.binary_search_by_key(&path, path_at).ok()?;
        Some(self.by_path[found])
    }
}

/// Maps each position to the number of characters that its source has before it. Each source is
/// read once.
fn characters_before(
    sources: &Sources,
    positions: impl Iterator<Item = usize>,
) -> BTreeMap<usize, usize> {
    let mut positions: Vec<_> = positions.collect();
    positions.sort_unstable();

    let mut counts = Vec::with_capacity(positions.len());
    let mut counted_to = 0_usize;
    let mut count = 0;
    for position in positions {
        let (source, bytes) = Source::containing(sources.all(), &(position..position));
        if counted_to < source.start {
            count = 0;
        }

        let uncounted = counted_to.saturating_sub(source.start)..bytes.end;
        count += source
            .text
            .get(uncounted)
            .map_or(0, |text| text.chars().count());
        counted_to = position;
        counts.push((position, count));
    }
    counts.into_iter().collect()
}

impl Quotes {
    /// Prepares the evidence for the text of an accepted `answer`. It is empty if the type has no
    /// `quoted` field.
    #[doc(hidden)]
    pub fn of(contract: &SharedContract, sources: Sources, answer: &str) -> Self {
        let inner = || Inner {
            contract: contract.clone(),
            sources,
            answer: answer.to_owned(),
            placed: OnceLock::new(),
            remarks: OnceLock::new(),
        };
        Self(contract.has_quoted.then(|| Arc::new(inner())))
    }

    /// Takes the evidence from a `tree` whose values have their places already, as one that was
    /// merged from chunks does.
    #[doc(hidden)]
    pub fn from_placed_tree(contract: &SharedContract, sources: Sources, tree: Tree) -> Self {
        // The answer's text is left empty, since it is needed only for a search.
        let quotes = Self::of(contract, sources, "");
        if let Some(inner) = &quotes.0 {
            inner
                .placed
                .get_or_init(|| Placed::new(tree, contract, &inner.sources));
        }
        quotes
    }

    /// Gives the HTML page what the run knows of the answer.
    #[doc(hidden)]
    pub fn with_remarks(self, remarks: impl FnOnce() -> Remarks) -> Self {
        if let Some(inner) = &self.0 {
            inner.remarks.get_or_init(remarks);
        }
        self
    }

    /// Returns the placed answer, running the search on the first call.
    fn placed(&self) -> Option<&Placed> {
        let Inner {
            contract,
            sources,
            answer,
            placed,
            ..
        } = self.0.as_deref()?;
        Some(placed.get_or_init(|| {
            let mut tree = Decoder::realigned_tree(contract, answer);
            place_values(&mut tree, sources);
            Placed::new(tree, contract, sources)
        }))
    }

    /// Returns the evidence for the value at `path`, such as `lines[2].price`. A
    /// [`Cited`](crate::output::Cited) value has that of its passage. There is none for a null, or
    /// for a field that is not `quoted`.
    pub fn get(&self, path: &str) -> Option<&Evidence> {
        let placed = self.placed()?;
        let index_of = |path: &str| {
            placed
                .index_of(path)
                .or_else(|| placed.index_of(&join_path(path, PASSAGE)))
        };

        // The caller may leave the root's wrapper out of the path.
        let wrapper = self.0.as_ref()?.contract.wrapper;
        let index = index_of(path).or_else(|| index_of(&join_path(wrapper?, path)))?;
        placed.evidence.get(index)
    }

    /// Returns all the evidence, in the order of the answer.
    pub fn iter(&self) -> std::slice::Iter<'_, Evidence> {
        self.placed()
            .map_or(&[][..], |placed| &placed.evidence)
            .iter()
    }
}

impl<'a> IntoIterator for &'a Quotes {
    type Item = &'a Evidence;
    type IntoIter = std::slice::Iter<'a, Evidence>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for Quotes {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other)
    }
}

impl fmt::Debug for Quotes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}
