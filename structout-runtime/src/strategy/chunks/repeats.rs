//! Finds the items of a chunk's list that an earlier chunk has seen too.
//!
//! Items are matched by their anchors, or else by their values. An anchor is the place (the
//! byte range) in the document of a value that says where its item is. A reading is one chunk's
//! version of an item.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use structout_core::source::{Source, Sources};
use structout_core::tree::{Located, Style, Tree, Value};

use super::answer::{ChunkAnswer, is_blank};
use super::split::whole_sentences;

/// The most earlier items that an item is compared with at one anchor. It keeps the work linear.
const MAX_CANDIDATES: usize = 16;
/// The most items of one overlap that are matched by their values, for the same reason.
const MAX_VALUE_MATCHES: usize = 256;
/// A value that ends within so many bytes of a chunk's edge may have been cut there.
const EDGE_BYTES: usize = 3;

/// The distinct items of one list, from the chunks that have been added so far.
pub(super) struct Repeats<'a> {
    sources: &'a Sources,
    /// The offset of the chunked input in the sources.
    input_start: usize,
    /// Each item's readings, in the order of the document.
    pub(super) items: Vec<Vec<ChunkAnswer>>,
    /// For each offset, the indexes of the items that have an anchor which starts or ends there.
    by_edge: HashMap<usize, Vec<usize>>,
    /// The range of the chunk that was added last.
    last_chunk: Range<usize>,
    /// The indexes of that chunk's items, in the order of its list.
    last_items: Vec<usize>,
    /// Two readings of one item have differed in a value.
    pub(super) has_disagreement: bool,
    /// The items in an overlap have been matched by their values, and not by their anchors.
    pub(super) has_matched_by_value: bool,
}

/// The evidence on whether two readings are of one item.
#[derive(Default)]
struct Comparison {
    /// The number of values that are anchored at the same place in both.
    same_anchors: usize,
    /// The number of values that are equal, but anchored at different places.
    other_anchors: usize,
    /// One of the values at the same place is a quote.
    has_quoted: bool,
    /// A value at the same place, or a nested list, differs, as when a chunk's edge has cut it
    /// short.
    is_cut: bool,
    /// A value that has no anchor differs.
    differs: bool,
}

fn overlaps(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Returns the distance from `range` to the nearer edge of `chunk`.
pub(super) fn margin(range: &Range<usize>, chunk: &Range<usize>) -> usize {
    range
        .start
        .saturating_sub(chunk.start)
        .min(chunk.end.saturating_sub(range.end))
}

/// Returns the place of the tree's own value, if it is an anchor that starts at or after `from`.
pub(super) fn anchor(tree: &Tree, from: usize) -> Option<&Located> {
    tree.place
        .as_deref()
        .filter(|place| place.is_anchor && place.range.start >= from)
}

/// Adds to `found` each value of the tree that has an [`anchor`].
fn collect_anchored<'t>(tree: &'t Tree, from: usize, found: &mut Vec<&'t Tree>) {
    if anchor(tree, from).is_some() {
        found.push(tree);
    }
    tree.parts()
        .for_each(|part| collect_anchored(part, from, found));
}

/// Returns the ranges of the tree's anchors in the tree's order, without those before `from`.
pub(super) fn anchors(tree: &Tree, from: usize) -> Vec<Range<usize>> {
    let mut values = Vec::new();
    collect_anchored(tree, from, &mut values);
    values
        .into_iter()
        .filter_map(|value| Some(value.place.as_ref()?.range.clone()))
        .collect()
}

impl<'a> Repeats<'a> {
    pub(super) fn new(sources: &'a Sources, input_start: usize) -> Self {
        Self {
            sources,
            input_start,
            items: Vec::new(),
            by_edge: HashMap::new(),
            last_chunk: 0..0,
            last_items: Vec::new(),
            has_disagreement: false,
            has_matched_by_value: false,
        }
    }

    /// Adds the next chunk's list. Each of its items is new, or another reading of a known item.
    pub(super) fn add(&mut self, list: Vec<Tree>, chunk: Range<usize>) {
        let list: Vec<_> = list
            .into_iter()
            .map(|tree| ChunkAnswer {
                tree,
                chunk: chunk.clone(),
            })
            .collect();

        // Matching by value is used only where it finds more repeats than the anchors do.
        let mut matches = self.match_by_anchor(&list);
        let value_matches = self.count_value_matches(&list, &chunk);
        if value_matches > matches.iter().flatten().count() {
            self.has_matched_by_value = true;
            matches.fill(None);
            let repeated = &self.last_items[self.last_items.len() - value_matches..];
            for (matched, &item) in matches.iter_mut().zip(repeated) {
                // The new reading is equal, and its places are surer, since its chunk starts there.
                self.items[item].pop();
                *matched = Some(item);
            }
        }

        self.last_chunk = chunk;
        self.last_items.clear();
        for (reading, matched) in list.into_iter().zip(matches) {
            let item = matched.unwrap_or(self.items.len());
            if matched.is_none() {
                self.items.push(Vec::new());
            }
            for edge in self.edges(&reading) {
                self.by_edge.entry(edge).or_default().push(item);
            }
            self.items[item].push(reading);
            self.last_items.push(item);
        }
    }

    /// Returns the offsets at which a reading's anchors start and end.
    fn edges(&self, reading: &ChunkAnswer) -> Vec<usize> {
        let places = anchors(&reading.tree, self.input_start);
        places
            .into_iter()
            .flat_map(|place| [place.start, place.end])
            .collect()
    }

    /// Returns, for each reading in `list`, the index of the known item at the same place, if any.
    fn match_by_anchor(&mut self, list: &[ChunkAnswer]) -> Vec<Option<usize>> {
        let mut matches = vec![None; list.len()];
        let mut taken = HashSet::new();

        // Equal readings are matched first, so that a similar one cannot take their item.
        for must_be_equal in [true, false] {
            for (reading, matched) in list.iter().zip(&mut matches) {
                if matched.is_some() {
                    continue;
                }
                for item in self.candidates(reading) {
                    if !taken.contains(&item)
                        && let Some(known) = self.items[item].last()
                        && let Some(comparison) = self.same_item(known, reading, must_be_equal)
                    {
                        self.has_disagreement |= comparison.differs;
                        taken.insert(item);
                        *matched = Some(item);
                        break;
                    }
                }
            }
        }
        matches
    }

    /// Returns the indexes of the latest items that share the edge of an anchor with `reading`.
    fn candidates(&self, reading: &ChunkAnswer) -> BTreeSet<usize> {
        self.edges(reading)
            .into_iter()
            .filter_map(|edge| self.by_edge.get(&edge))
            .flat_map(|items| items.iter().rev().take(MAX_CANDIDATES))
            .copied()
            .collect()
    }

    /// Returns how many items at the start of `list` equal those at the end of the last chunk's
    /// list, and are stated in the overlap of the two chunks.
    fn count_value_matches(&self, list: &[ChunkAnswer], chunk: &Range<usize>) -> usize {
        if !overlaps(&self.last_chunk, chunk) {
            return 0;
        }

        let overlap = chunk.start..self.last_chunk.end.min(chunk.end);
        let (source, bytes) = Source::containing(self.sources.all(), &overlap);
        let sentences = whole_sentences(&source.text, bytes);
        let sentences = source.start + sentences.start..source.start + sentences.end;
        let shared = self.sources.with_window([sentences].into());

        // A value can be repeated only as often as the overlap states it.
        let mut uses = HashMap::new();
        let is_in_overlap = |reading: &&ChunkAnswer| {
            let mut values = Vec::new();
            collect_anchored(&reading.tree, self.input_start, &mut values);
            values
                .into_iter()
                .filter_map(Tree::search_key)
                .all(|sought| {
                    let stated = shared.find(sought.0, &sought.1).len();
                    let used: &mut usize = uses.entry(sought).or_default();
                    *used += 1;
                    *used <= stated
                })
        };

        let text = |reading: &ChunkAnswer| reading.tree.to_sorted_text(Style::Canonical);
        let opening: Vec<_> = list
            .iter()
            .take(MAX_VALUE_MATCHES)
            .take_while(is_in_overlap)
            .map(text)
            .collect();
        let closing = &self.last_items[self.last_items.len().saturating_sub(opening.len())..];
        let closing: Vec<_> = closing
            .iter()
            .filter_map(|item| self.items[*item].last())
            .map(text)
            .collect();
        (1..=opening.len())
            .rev()
            .find(|count| closing.ends_with(&opening[..*count]))
            .unwrap_or(0)
    }

    /// Returns the comparison of two readings if they are of one item. Most of their anchors have
    /// to coincide. Unless they `must_be_equal`, a shared quote outweighs other values that differ.
    fn same_item(
        &self,
        a: &ChunkAnswer,
        b: &ChunkAnswer,
        must_be_equal: bool,
    ) -> Option<Comparison> {
        let mut comparison = Comparison::default();
        self.compare(&a.tree, &b.tree, [&a.chunk, &b.chunk], &mut comparison)?;

        let values_match = if must_be_equal {
            !comparison.differs && !comparison.is_cut
        } else {
            comparison.has_quoted || !comparison.differs
        };
        let anchors_match = comparison.same_anchors > comparison.other_anchors;
        (values_match && anchors_match).then_some(comparison)
    }

    /// Adds the evidence of two trees, from the two `chunks`, to `comparison`. Returns `None` if
    /// they cannot be of one item.
    fn compare(
        &self,
        a: &Tree,
        b: &Tree,
        chunks: [&Range<usize>; 2],
        comparison: &mut Comparison,
    ) -> Option<()> {
        match (&a.value, &b.value) {
            _ if is_blank(a) || is_blank(b) => {}
            (Value::Object(_), Value::Object(_)) | (Value::Tuple(_), Value::Tuple(_)) => {
                let names = |tree| Tree::members(tree).iter().map(|(name, _)| name);
                if !names(a).eq(names(b)) {
                    return None;
                }
                a.parts()
                    .zip(b.parts())
                    .try_for_each(|(a, b)| self.compare(a, b, chunks, comparison))?;
            }
            (Value::List(_), Value::List(_)) => {
                let ours: HashSet<_> = anchors(a, self.input_start).into_iter().collect();
                let theirs = anchors(b, self.input_start);
                comparison.same_anchors +=
                    usize::from(theirs.iter().any(|place| ours.contains(place)));
                comparison.is_cut |= a != b;
            }
            _ => self.compare_values(a, b, chunks, comparison)?,
        }
        Some(())
    }

    /// Does the work of [`compare`](Self::compare) for two values that are compared whole.
    fn compare_values(
        &self,
        a: &Tree,
        b: &Tree,
        chunks: [&Range<usize>; 2],
        comparison: &mut Comparison,
    ) -> Option<()> {
        let is_equal = a.to_sorted_text(Style::Canonical) == b.to_sorted_text(Style::Canonical);
        match (anchor(a, self.input_start), anchor(b, self.input_start)) {
            (Some(ours), Some(theirs)) if overlaps(&ours.range, &theirs.range) => {
                // Quotes of one place may differ only if a chunk's edge has cut one of them.
                let min_margin =
                    margin(&ours.range, chunks[0]).min(margin(&theirs.range, chunks[1]));
                if !is_equal && min_margin > EDGE_BYTES && a.is_quoted {
                    return None;
                }
                comparison.same_anchors += 1;
                comparison.is_cut |= !is_equal;
                comparison.has_quoted |= a.is_quoted;
            }
            (Some(_), Some(_)) if is_equal => comparison.other_anchors += 1,
            (Some(_), Some(_)) => return None,
            _ if is_equal => {}
            _ if a.is_quoted => return None,
            _ => comparison.differs = true,
        }
        Some(())
    }
}
