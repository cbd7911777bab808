//! Finds the text that may give an item a value which it lacks, and that no passage has shown
//! together with it. That is the text between the item and its neighbours, which may hold its
//! heading or its last lines, and any other mention of the item, as in an appendix.
//!
//! Each piece of such text is put in an excerpt with the item's lines, to be read once more.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use structout_core::tree::Quoting;

use super::answer::{overlaps, places};
use super::document::Document;
use super::items::{Item, Leaf, leaves};
use super::split::{Chunks, LONG_ITEM_CHARS};

/// A text that more items than this quote is a category, and does not name one of them.
const MAX_ITEMS_OF_A_NAME: usize = 3;
/// An excerpt has at least this many characters on each side of an item's lines.
const MARGIN_CHARS: usize = 100;

/// Ranges of the input that are read in one run, since some may complete the items in the others.
pub(super) struct Excerpt {
    /// The ranges, in order and apart from each other.
    pub(super) ranges: Vec<Range<usize>>,
    /// The indexes of the items that the excerpt is read for.
    pub(super) items: BTreeSet<usize>,
}

/// A piece of the input, and the index of an item that has to be read with it.
type Pair = (Range<usize>, usize);

/// Returns the excerpts that show each open one of the `items` with its far text.
pub(super) fn excerpts(document: &Document, items: &[Item<'_>]) -> Vec<Excerpt> {
    let chars = document.settings.chars.max(LONG_ITEM_CHARS);
    let mut pairs = gaps(document, items, Chunks::chars(chars));
    pairs.extend(mentions(document, items));
    pairs.sort_by_key(|(piece, item)| (piece.start, piece.end, *item));

    // An excerpt is about as long as a chunk, so that the model can take it.
    let mut excerpts = Vec::new();
    let mut first = 0;
    let mut bytes = 0;
    let mut end = 0;
    for (index, (piece, item)) in pairs.iter().enumerate() {
        let new_bytes = piece.end.saturating_sub(end.max(piece.start));
        if index > first && new_bytes > 0 && bytes + new_bytes > chars {
            excerpts.push(Excerpt::of(document, items, &pairs[first..index]));
            first = index;
            bytes = piece.len() - new_bytes;
        }
        bytes += new_bytes + with_margins(document, &items[*item]).len();
        end = end.max(piece.end);
    }
    if first < pairs.len() {
        excerpts.push(Excerpt::of(document, items, &pairs[first..]));
    }
    excerpts
}

impl Excerpt {
    fn of(document: &Document, items: &[Item<'_>], pairs: &[Pair]) -> Self {
        let mut ranges = Vec::new();
        for (piece, index) in pairs {
            let own = with_margins(document, &items[*index]);
            ranges.extend(document.headings(&own));
            ranges.extend(document.section_headings(&own));
            ranges.extend(document.section_headings(piece));
            ranges.extend([own, piece.clone()]);
        }

        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let is_joined = document
                .text(&(last.end..next.start))
                .trim_start()
                .is_empty();
            if is_joined {
                last.end = last.end.max(next.end);
            }
            is_joined
        });
        Self {
            ranges,
            items: pairs.iter().map(|(_, index)| *index).collect(),
        }
    }

    /// Returns true if the excerpt has all of the range.
    pub(super) fn shows(&self, range: &Range<usize>) -> bool {
        let count = (self.ranges).partition_point(|shown| shown.start <= range.start);
        let nearest = self.ranges[..count].last();
        nearest.is_some_and(|shown| range.end <= shown.end)
    }
}

/// Returns an item's lines with those around them, which may say whether it is to be listed.
fn with_margins(document: &Document, item: &Item<'_>) -> Range<usize> {
    let settings = document.settings.overlap(MARGIN_CHARS);
    let around = settings.surroundings(&document.input.text, &item.lines);
    around.start.max(item.passage.start)..around.end.min(item.passage.end)
}

/// Pairs the text between two items of a list with each of them whose passage lacks it.
fn gaps(document: &Document, items: &[Item<'_>], pieces: Chunks) -> Vec<Pair> {
    let text = &*document.input.text;

    // The items of one list have the same keys, and another list's items do not end its gaps.
    let mut lists = BTreeMap::<Vec<&str>, Vec<usize>>::new();
    for (index, item) in items.iter().enumerate() {
        let keys = item.tree.members().iter().map(|(key, _)| &**key);
        lists.entry(keys.collect()).or_default().push(index);
    }

    let mut pairs = Vec::new();
    for mut list in lists.into_values() {
        list.sort_by_key(|index| items[*index].lines.end);
        let listed = list.iter().copied().map(Some);
        let befores = [None].into_iter().chain(listed.clone());
        for (before, after) in befores.zip(listed.chain([None])) {
            let start = before.map_or(0, |index| items[index].lines.end);
            let end = after.map_or(text.len(), |index| items[index].lines.start);
            let lacks = |index: usize, range: &Range<usize>| {
                let passage = &items[index].passage;
                let unseen = [
                    range.start..passage.start.min(range.end),
                    passage.end.max(range.start)..range.end,
                ];
                items[index].is_open
                    && unseen
                        .iter()
                        .any(|part| !document.text(part).trim().is_empty())
            };

            for index in before.into_iter().chain(after) {
                if lacks(index, &(start..end)) {
                    let unseen = pieces.split(text, start..end).into_iter();
                    let unseen = unseen.filter(|piece| lacks(index, piece));
                    pairs.extend(unseen.map(|piece| (piece, index)));
                }
            }
        }
    }
    pairs
}

/// Pairs each open item with the text around the other places of its name, which is a text that it
/// quotes. A place from which another item quotes counts only if that may be the same item.
fn mentions(document: &Document, items: &[Item<'_>]) -> Vec<Pair> {
    let Document { input, .. } = document;
    let mut owners = HashMap::new();
    let mut names = BTreeMap::<&str, BTreeMap<usize, usize>>::new();
    for (index, item) in items.iter().enumerate() {
        owners.extend(
            places(item.tree)
                .into_iter()
                .map(|place| (place.start, index)),
        );
        for Leaf { tree, .. } in leaves(item.tree).into_iter().filter(Leaf::is_quoted) {
            if let (Some(name), Some(place)) = (tree.text(), &tree.place)
                && tree.quoting == Some(Quoting::Text)
            {
                let users = names.entry(name).or_default();
                users.insert(place.range.start, index);
            }
        }
    }
    names.retain(|_, users| {
        users.len() <= MAX_ITEMS_OF_A_NAME && users.values().any(|index| items[*index].is_open)
    });

    let whole = document.only(&(0..input.text.len()));
    let mut pairs = Vec::new();
    for (name, users) in names {
        for place in whole.find(Quoting::Text, name).ranges() {
            let mention = place.start - input.start..place.end - input.start;
            let owner = owners.get(&place.start).map(|owner| items[*owner].tree);
            for index in users
                .values()
                .copied()
                .filter(|index| items[*index].is_open)
            {
                let item = &items[index];
                if !overlaps(&item.passage, &mention)
                    && owner.is_none_or(|owner| item.is_completed_by(owner))
                {
                    pairs.push((document.settings.surroundings(&input.text, &mention), index));
                }
            }
        }
    }
    pairs
}
