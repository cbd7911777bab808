//! Estimates how much text one item of a list takes, from the places of the items that were found.

use std::collections::HashMap;
use std::ops::Range;

use structout_core::tree::Tree;

use super::answer::{has_unplaced_value, is_blank, is_collection, outer_lists, places};
use super::document::Document;
use super::records::{FoundItem, Openness, open_records};

/// The smallest unit of text that holds each of the items that were found.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TextUnit {
    /// An item is a single value or a sentence, which fits in any overlap.
    Phrase,
    Line,
    /// An item may have any number of lines, and blank ones among them.
    Lines,
}

/// What the items that the chunks have found show of the size of those that they may have missed.
pub(super) struct ItemSize {
    pub(super) unit: TextUnit,
    /// The length of the longest item. One with a list does not count, since the parts of that are
    /// joined.
    pub(super) longest_bytes: usize,
    /// The ranges of the records that have to be read whole, in order.
    pub(super) open_records: Vec<Range<usize>>,
    /// True if two items were found on one line, which shows that they are no records.
    pub(super) are_inline: bool,
}

/// A list's item, and the range of the input that its values are spread over.
struct Extent<'a> {
    item: &'a Tree,
    range: Range<usize>,
    /// The end of the item's first value.
    first_end: usize,
    value_count: usize,
}

impl ItemSize {
    /// Measures the items in the answers for the `passages`.
    pub(super) fn of(document: &Document, passages: &[Range<usize>]) -> Self {
        let mut lists = Vec::new();
        for passage in passages {
            let in_answer = document.answer(passage).into_iter().flat_map(outer_lists);
            lists.extend(in_answer.map(|items| extents(document, items, passage)));
        }

        let items = lists.iter().flatten();
        let flat = items.filter(|extent| !extent.item.any(is_collection));
        let share_a_line = |pair: &[Extent<'_>]| {
            let between = pair[0].range.end..pair[1].range.start;
            !document.text(&between).contains('\n')
        };
        let are_inline = lists
            .iter()
            .flat_map(|list| list.windows(2))
            .any(share_a_line);
        let open_records = if are_inline {
            Vec::new()
        } else {
            open_records(&document.input.text, &found_items(&lists))
        };
        Self {
            are_inline,
            open_records,
            longest_bytes: flat.map(|extent| extent.range.len()).max().unwrap_or(0),
            unit: unit(document, &lists, are_inline),
        }
    }
}

fn found_items(lists: &[Vec<Extent<'_>>]) -> Vec<FoundItem> {
    let has_members = |part: &Tree| is_collection(part) && !is_blank(part);
    let found = |extent: &Extent<'_>| FoundItem {
        first_value: extent.range.start..extent.first_end,
        end: extent.range.end,
        openness: match (
            extent.item.any(has_members),
            has_unplaced_value(extent.item),
        ) {
            (true, _) => Openness::HasList,
            (false, true) => Openness::Open,
            (false, false) => Openness::Closed,
        },
    };
    lists.iter().flatten().map(found).collect()
}

fn unit(document: &Document, lists: &[Vec<Extent<'_>>], are_inline: bool) -> TextUnit {
    let items = || lists.iter().flatten();
    if items().next().is_none() || items().any(|extent| extent.may_be_long(document)) {
        return TextUnit::Lines;
    }

    if items().any(|extent| extent.value_count > 1) && !are_inline {
        TextUnit::Line
    } else {
        TextUnit::Phrase
    }
}

impl Extent<'_> {
    /// Returns false for an item that is short, and within one line.
    fn may_be_long(&self, document: &Document) -> bool {
        let text = document.text(&self.range);
        if text.chars().count() > document.settings.overlap / 2 {
            return true;
        }
        if self.value_count > 1 {
            return text.contains('\n');
        }

        // The item's other values may be anywhere, even further on than the chunk has read.
        let is_open = |part: &Tree| is_blank(part) || is_collection(part);
        places(self.item).len() > 1 || self.item.any(is_open)
    }
}

/// Returns the extent of each of a list's `items` that has a value of its own in the `passage`.
fn extents<'a>(document: &Document, items: &'a [Tree], passage: &Range<usize>) -> Vec<Extent<'a>> {
    let all_places: Vec<_> = items.iter().map(places).collect();
    let mut uses = HashMap::<_, usize>::new();
    for place in all_places.iter().flatten() {
        *uses.entry(*place).or_default() += 1;
    }

    let positions = document.positions(passage);
    let extent = |(item, mut places): (&'a Tree, Vec<&Range<usize>>)| {
        // A value that several items share, such as a heading's date, is a part of none.
        places.retain(|place| uses[place] == 1 && positions.contains(&place.start));
        let first = places.iter().min_by_key(|place| place.start)?;
        let end = places.iter().map(|place| place.end).max()?;
        Some(Extent {
            item,
            range: first.start - document.input.start..end - document.input.start,
            first_end: first.end - document.input.start,
            value_count: places.len(),
        })
    };
    items.iter().zip(all_places).filter_map(extent).collect()
}
