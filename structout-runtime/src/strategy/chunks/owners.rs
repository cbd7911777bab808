//! Gives each item of a list one owner, which is the last chunk that has read it.
//!
//! A chunk is read with an overlap, so that it sees the end of each item that starts in it. The
//! next chunk then reads the items of the overlap again. Equal values do not show that two readings
//! are of one item, since a document may repeat a row. Only these do:
//!
//! 1. They quote a value that stands in one place (`by_place`).
//! 2. The overlap, when it is read alone, has so many items. Those are the last of one chunk's list
//!    and the first of the next one's (`cuts`).
//!
//! A cut that neither of these settles is in doubt.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use structout_core::tree::Tree;

use super::answer::ChunkAnswer;
use super::by_place::ItemsByPlace;
use super::cuts::{Ask, settle_cut};
use super::document::Document;
use super::reading::{ChunkList, Reading};

/// The items of one list, and the overlaps in which they could not be told apart.
pub(super) struct Owned<'a> {
    /// Each item's readings. Items and readings are in the order of the document.
    pub(super) items: Vec<Vec<ChunkAnswer<'a>>>,
    pub(super) doubts: Vec<Range<usize>>,
}

/// The state of going through one list's chunks in order.
struct Matcher<'a> {
    document: &'a Document,
    by_place: ItemsByPlace<'a>,
    next_number: usize,
}

/// Finds the distinct items of the `lists`, which are by chunk. `passages` has the range of each
/// chunk's text.
pub(super) fn find_owners<'a>(
    document: &'a Document,
    passages: &[Range<usize>],
    lists: BTreeMap<usize, &'a [Tree]>,
    is_set: bool,
    ask: Ask<'a, '_>,
) -> Owned<'a> {
    let mut matcher = Matcher {
        document,
        by_place: ItemsByPlace::default(),
        next_number: 0,
    };
    let mut readings = Readings::default();
    let mut dropped = HashSet::new();
    let mut doubts = Vec::new();

    let mut previous: Option<ChunkList<'a>> = None;
    for (chunk, items) in lists {
        let mut list = matcher.read_list(chunk, &passages[chunk], items);
        if let Some(previous) = previous.filter(|previous| previous.chunk + 1 == chunk) {
            match settle_cut(document, &previous, &mut list, is_set, ask) {
                Ok(false_item) => dropped.extend(false_item),
                Err(overlap) => doubts.push(overlap),
            }
        }
        matcher.by_place.add(&list);
        readings.add(&list, is_set);
        previous = Some(list);
    }

    Owned {
        items: readings.into_items(&dropped),
        doubts,
    }
}

/// Returns each chunk's items. A chunk beside one that has items is included even if it has none,
/// since the two then disagree about any item in their overlap.
pub(super) fn with_empty_neighbours<'a>(
    lists: &[ChunkAnswer<'a>],
    chunk_count: usize,
) -> BTreeMap<usize, &'a [Tree]> {
    let mut all = BTreeMap::new();
    for list in lists {
        for neighbour in list.chunk.saturating_sub(1)..chunk_count.min(list.chunk + 2) {
            all.entry(neighbour).or_default();
        }
        all.insert(list.chunk, list.tree.items());
    }
    all
}

/// The readings of all chunks so far.
#[derive(Default)]
struct Readings<'a> {
    /// The items by their numbers. One whose reading was found to be of an earlier item is empty.
    by_item: Vec<Item<'a>>,
    count: usize,
}

#[derive(Default)]
struct Item<'a> {
    readings: Vec<ChunkAnswer<'a>>,
    /// How many readings came before the owner's. In a set, which keeps each value where it first
    /// occurs, this counts to the first reading.
    rank: usize,
    /// The position of the last identifying quote.
    position: Option<usize>,
}

impl<'a> Readings<'a> {
    fn add(&mut self, list: &ChunkList<'a>, is_set: bool) {
        let starts = |index: usize| {
            let quotes = list
                .readings
                .get(index)
                .into_iter()
                .flat_map(Reading::identifying_quotes);
            quotes.map(|quote| quote.place.start)
        };
        for (index, (reading, number)) in list.readings.iter().zip(&list.items).enumerate() {
            if self.by_item.len() <= *number {
                self.by_item.resize_with(number + 1, Item::default);
            }
            let item = &mut self.by_item[*number];
            item.readings.push(ChunkAnswer {
                tree: reading.tree,
                chunk: list.chunk,
            });
            if !is_set || item.readings.len() == 1 {
                item.rank = self.count;
            }
            self.count += 1;

            // A value that stands after the next item is from an appendix, and not where its item is.
            let next = starts(index + 1).min().unwrap_or(usize::MAX);
            let is_only_quote = reading.quotes.len() == 1;
            let own = starts(index).filter(|start| *start < next).max();
            item.position = item
                .position
                .max(own.or(is_only_quote.then(|| starts(index).max()).flatten()));
        }
    }

    /// Returns the items in the order of their places, or else in that of their owners' lists.
    fn into_items(mut self, dropped: &HashSet<usize>) -> Vec<Vec<ChunkAnswer<'a>>> {
        for number in dropped {
            self.by_item[*number].readings.clear();
        }
        let mut items = self.by_item;
        items.retain(|item| !item.readings.is_empty());

        items.sort_unstable_by_key(|item| item.rank);
        if items.iter().all(|item| item.position.is_some()) {
            items.sort_by_key(|item| item.position);
        }
        items.into_iter().map(|item| item.readings).collect()
    }
}

impl<'a> Matcher<'a> {
    /// Numbers a chunk's items by their identifying quotes.
    fn read_list(
        &mut self,
        chunk: usize,
        passage: &Range<usize>,
        items: &'a [Tree],
    ) -> ChunkList<'a> {
        let shown = self.document.shown(passage);
        let readings = Reading::of_list(items, &shown, &self.document.positions(passage));

        let mut list = ChunkList {
            chunk,
            passage: passage.clone(),
            items: (self.next_number..self.next_number + readings.len()).collect(),
            readings,
            contested: HashMap::new(),
        };
        self.next_number += list.items.len();
        self.by_place.identify(&mut list);
        list
    }
}
