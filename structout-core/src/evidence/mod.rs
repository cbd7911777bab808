//! Where each `quoted` value of an answer stands in the sources. It is found by a search, and never asked of the model.

mod page;
mod place;
mod stored;
mod survey;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use place::place;
use serde::Serialize;
pub use stored::StoredPlace;

use crate::check::mask::Mask;
use crate::decode::Reading;
use crate::path::joined;
use crate::schema::SharedContract;
use crate::source::{Source, Sources};
use crate::tree::{PASSAGE, Tree};

/// Where one `quoted` value stands. `Debug` and `Serialize` leave out the text.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The value's path, as in a violation.
    pub path: String,
    /// Its path in the value's plain serde form, which has no wrapper, and where a map's entry goes by its key.
    #[serde(skip)]
    pub plain_path: String,
    /// `input`, a context document's label, a tool's name, or `attachment 1` for an attachment's text.
    pub source: String,
    /// How many turns of the conversation ago the source came. It is 0 for this call's own.
    pub turns_back: usize,
    /// The range in the source's bytes, which slices a Rust string.
    pub bytes: Range<usize>,
    /// The range in the source's Unicode characters, as Python counts them.
    pub chars: Range<usize>,
    /// How many other places have this value. If any do, this one was chosen by the order of the answer.
    pub others: usize,
    /// Whether the text can also be read in another way, as `1.234` and `03/04/2026` can.
    pub ambiguous: bool,
    #[serde(skip)]
    source_text: Arc<str>,
}

impl Evidence {
    /// The value as the source writes it.
    pub fn text(&self) -> &str {
        self.source_text.get(self.bytes.clone()).unwrap_or_default()
    }

    /// The whole source.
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

/// The [`Evidence`] for each `quoted` value of one answer. The values are placed when it is first read.
#[derive(Clone, Default)]
pub struct Quotes(Option<Arc<Search>>);

struct Search {
    contract: SharedContract,
    sources: Sources,
    answer: String,
    placed: OnceLock<Placed>,
    /// The run's sensitive values, which its page hides beside the answer's own.
    mask: OnceLock<Mask>,
}

struct Placed {
    tree: Tree,
    evidence: Vec<Evidence>,
    /// Where each piece of evidence starts, in all the sources.
    starts: Vec<usize>,
    by_path: HashMap<String, usize>,
}

impl Placed {
    fn new(tree: Tree, contract: &SharedContract, sources: &Sources) -> Self {
        let mut found = Vec::new();
        tree.walk(contract.wrapper.unwrap_or_default(), &mut |path, part| {
            found.extend(
                part.place
                    .clone()
                    .filter(|_| part.is_quoted)
                    .map(|place| (path.to_owned(), place)),
            );
        });
        let chars = characters_before(
            sources,
            found
                .iter()
                .flat_map(|(_, place)| [place.range.start, place.range.end]),
        );
        let by_path = found
            .iter()
            .enumerate()
            .map(|(at, (path, _))| (path.clone(), at))
            .collect();
        let starts = found.iter().map(|(_, place)| place.range.start).collect();
        let mut plain_paths = Vec::new();
        tree.walk_plain("", &mut |path, part| {
            if part.is_quoted && part.place.is_some() {
                plain_paths.push(path.to_owned());
            }
        });
        let mut plain_paths = plain_paths.into_iter();
        let evidence = found.into_iter().map(|(path, place)| {
            let (source, bytes) = Source::holding(sources.all(), &place.range);
            Evidence {
                plain_path: plain_paths.next().unwrap_or_default(),
                path,
                source: source.label.clone(),
                turns_back: source.turns_back,
                bytes,
                chars: chars[&place.range.start]..chars[&place.range.end],
                others: place.others,
                ambiguous: place.is_doubtful,
                source_text: source.text.clone(),
            }
        });
        Self {
            evidence: evidence.collect(),
            starts,
            by_path,
            tree,
        }
    }
}

/// For each position, how many characters its source has before it. Each source is read once.
fn characters_before(
    sources: &Sources,
    positions: impl Iterator<Item = usize>,
) -> HashMap<usize, usize> {
    let mut positions: Vec<_> = positions.collect();
    positions.sort_unstable();
    let (mut counted_to, mut count) = (0_usize, 0);
    let counts = positions.into_iter().map(|at| {
        let (source, bytes) = Source::holding(sources.all(), &(at..at));
        if counted_to < source.start {
            count = 0;
        }
        let more = source
            .text
            .get(counted_to.saturating_sub(source.start)..bytes.end)
            .unwrap_or_default();
        (counted_to, count) = (at, count + more.chars().count());
        (at, count)
    });
    counts.collect()
}

impl Quotes {
    /// For an answer that has been accepted.
    #[doc(hidden)]
    pub fn of(contract: &SharedContract, sources: Sources, answer: &str) -> Self {
        let search = || Search {
            contract: contract.clone(),
            sources,
            answer: answer.to_owned(),
            placed: OnceLock::new(),
            mask: OnceLock::new(),
        };
        Self(contract.has_quoted.then(|| Arc::new(search())))
    }

    /// For an answer whose values have their places already.
    #[doc(hidden)]
    pub fn placed_in(contract: &SharedContract, sources: Sources, tree: Tree) -> Self {
        let quotes = Self::of(contract, sources, "");
        if let Some(search) = &quotes.0 {
            search
                .placed
                .get_or_init(|| Placed::new(tree, contract, &search.sources));
        }
        quotes
    }

    #[doc(hidden)]
    pub fn masking(self, mask: Mask) -> Self {
        if let Some(search) = &self.0 {
            search.mask.get_or_init(|| mask);
        }
        self
    }

    fn placed(&self) -> Option<&Placed> {
        let Search {
            contract,
            sources,
            answer,
            placed,
            ..
        } = self.0.as_deref()?;
        Some(placed.get_or_init(|| {
            let mut tree = Reading::reread(contract, answer);
            place(&mut tree, sources);
            Placed::new(tree, contract, sources)
        }))
    }

    /// The evidence for the value at `path`, such as `lines[2].price`. A [`Cited`](crate::output::Cited) value has its
    /// passage's. There is none for a null, or for a field that is not `quoted`.
    pub fn get(&self, path: &str) -> Option<&Evidence> {
        let (placed, wrapper) = (self.placed()?, self.0.as_ref()?.contract.wrapper);
        let paths = [
            Some(path.to_owned()),
            wrapper.map(|wrapper| joined(wrapper, path)),
        ];
        let mut paths = paths
            .into_iter()
            .flatten()
            .flat_map(|path| [path.clone(), joined(&path, PASSAGE)]);
        placed
            .evidence
            .get(*paths.find_map(|path| placed.by_path.get(&path))?)
    }

    /// All the evidence, in the order of the answer.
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
