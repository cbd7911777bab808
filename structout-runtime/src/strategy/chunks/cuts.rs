//! Settles the items of an overlap that their quotes have not identified, by asking the model.

use std::collections::HashSet;
use std::ops::Range;

use structout_core::source::Sources;
use structout_core::tree::Tree;

use super::answer::{is_blank, overlaps};
use super::compare::{is_reproducible, one_covers_all};
use super::document::Document;
use super::reading::{ChunkList, Quote, Reading};
use super::split::LONG_ITEM_CHARS;

/// Returns the list's items in the answer for a passage, or `None` if there is no such answer.
pub(super) type Ask<'a, 'f> = &'f mut dyn FnMut(Range<usize>) -> Option<&'a [Tree]>;

/// Gives the readings that two neighbouring chunks have of one item the same number.
///
/// Returns the number of an item that has turned out to be none, if there is one. The error is the
/// chunks' overlap, if that stays in doubt.
pub(super) fn settle_cut<'a>(
    document: &Document,
    earlier: &ChunkList<'a>,
    later: &mut ChunkList<'a>,
    is_set: bool,
    ask: Ask<'a, '_>,
) -> Result<Option<usize>, Range<usize>> {
    let overlap = later.passage.start..earlier.passage.end;
    if overlap.is_empty() || document.input.text[overlap.clone()].trim().is_empty() {
        return Ok(None);
    }

    let shown = document.shown(&overlap);
    let last = earlier.readings.len().saturating_sub(1);
    let of_earlier = unmatched_in_overlap(earlier, last, later, &shown);
    let of_later = unmatched_in_overlap(later, 0, earlier, &shown);
    if of_earlier.contains(&last) && runs_past(document, &earlier.readings[last], &overlap) {
        return Err(overlap);
    }
    if later.contested.is_empty() && (of_earlier.is_empty() || of_later.is_empty()) {
        let near = document.only(&surroundings(document, &overlap, document.settings.overlap));
        if are_left_out(earlier, &of_earlier, later, &near)
            && are_left_out(later, &of_later, earlier, &near)
        {
            // Only an item at the edge of a chunk can be a part of a record that is no item.
            let (list, index) = if of_earlier.contains(&last) {
                (earlier, last)
            } else if of_later.contains(&0) && !starts_whole(document, later) {
                (&*later, 0)
            } else {
                return Ok(None);
            };
            let is_real = is_confirmed(document, &list.readings[index], &overlap, ask);
            return Ok((!is_real.ok_or(overlap)?).then_some(list.items[index]));
        }
    }

    match ask(overlap.clone()) {
        Some(items) if pair_by_count(earlier, later, items) => Ok(None),
        Some(items) if is_set && can_unite(earlier, later, items) => Ok(None),
        _ => Err(overlap),
    }
}

/// Returns true if a chunk's first item is taken to be whole: the chunk starts after a blank line,
/// and the item has no null for a field that the text before could hold.
fn starts_whole(document: &Document, list: &ChunkList<'_>) -> bool {
    let text = &document.input.text;
    let (before, after) = text.split_at(list.passage.start);
    let space = &text[before.trim_end().len()..text.len() - after.trim_start().len()];
    let is_complete = |first: &Reading<'_>| !first.tree.any(is_blank);
    space.matches('\n').count() > 1 && list.readings.first().is_some_and(is_complete)
}

/// Returns the overlap with `chars` characters on both sides.
fn surroundings(document: &Document, overlap: &Range<usize>, chars: usize) -> Range<usize> {
    let settings = document.settings.overlap(chars);
    settings.surroundings(&document.input.text, overlap)
}

/// Has the text around the overlap read, to learn whether an item that only one of the two chunks
/// has is real. Returns `None` if that text has no answer.
fn is_confirmed<'a>(
    document: &Document,
    reading: &Reading<'_>,
    overlap: &Range<usize>,
    ask: Ask<'a, '_>,
) -> Option<bool> {
    // An item with a null may be one end of a long record, whose other end rules it out.
    let mut chars = document.item_chars;
    if reading.tree.any(is_blank) {
        chars = chars.max(LONG_ITEM_CHARS);
    }
    let around = surroundings(document, overlap, chars);

    // That text cannot speak against an item which reaches beyond it.
    if !reading.may_be_within(&document.only(&around)) {
        return Some(true);
    }
    Some(is_among(reading, ask(around)?))
}

/// Returns true if the union of two chunks' sets is right, given the `items` of their overlap. A
/// chunk lists a repeated value only once, so the items cannot be paired by their order.
fn can_unite(earlier: &ChunkList<'_>, later: &ChunkList<'_>, items: &[Tree]) -> bool {
    let has = |list: &ChunkList<'_>, item: &Tree| {
        list.readings.iter().any(|reading| reading.tree == item)
    };
    let is_sure = |(index, item): (usize, &Tree)| {
        // The first and the last item may be parts of records that a cut has divided.
        let is_inner = index > 0 && index + 1 < items.len();
        (has(earlier, item) && has(later, item)) || (is_inner && is_reproducible(item))
    };
    later.contested.is_empty() && items.iter().enumerate().all(is_sure)
}

/// Returns the indexes of the readings of `list` that may be in the overlap, and that the `other`
/// chunk is not known to have. The one at `edge` is nearest to that chunk.
fn unmatched_in_overlap(
    list: &ChunkList<'_>,
    edge: usize,
    other: &ChunkList<'_>,
    overlap: &Sources,
) -> Vec<usize> {
    let matched: HashSet<_> = other.items.iter().collect();
    let may_be_there = |index: usize| {
        let reading = &list.readings[index];
        reading.may_be_within(overlap) || (index == edge && reading.may_continue_in(overlap))
    };
    (0..list.items.len())
        .filter(|index| !matched.contains(&list.items[*index]) && may_be_there(*index))
        .collect()
}

/// Returns true if the `other` chunk has surely left out each of these readings of `list`: it does
/// not have a value of theirs that is in one place `near` the overlap.
fn are_left_out(
    list: &ChunkList<'_>,
    indexes: &[usize],
    other: &ChunkList<'_>,
    near: &Sources,
) -> bool {
    let others = || other.readings.iter().flat_map(|reading| &reading.quotes);
    let is_proof = |quote: &Quote<'_>| {
        quote.count_in(near) == 1 && !others().any(|other| other.has_same_value(quote))
    };
    indexes
        .iter()
        .all(|index| list.readings[*index].identifying_quotes().any(is_proof))
}

/// Returns true if an item starts before the overlap, and has a list that reaches its last line. The
/// rest of that list is lost unless the next chunk has the item too.
fn runs_past(document: &Document, reading: &Reading<'_>, overlap: &Range<usize>) -> bool {
    let text = &document.input.text;
    let last_line = text[..overlap.end].trim_end().rfind('\n').unwrap_or(0);
    let positions = document.positions(&(last_line.max(overlap.start)..overlap.end));

    let start = document.positions(overlap).start;
    let mut quotes = reading.identifying_quotes();
    !text[overlap.end..].trim().is_empty()
        && reading.quotes.iter().any(|quote| quote.place.start < start)
        && quotes.any(|quote| quote.is_nested && overlaps(quote.place, &positions))
}

/// Returns true if one of the `items` has the place of an identifying quote of the reading.
fn is_among(reading: &Reading<'_>, items: &[Tree]) -> bool {
    let mut found = items.iter().flat_map(|item| Reading::of(item).quotes);
    found.any(|other| {
        let mut own = reading.identifying_quotes();
        own.any(|quote| quote.field == other.field && overlaps(quote.place, other.place))
    })
}

/// Pairs the last readings of one chunk with the first of the next, as many as their overlap has
/// `items` when it is read alone. Returns false, and changes nothing, unless the three lists agree.
fn pair_by_count(earlier: &ChunkList<'_>, later: &mut ChunkList<'_>, items: &[Tree]) -> bool {
    let count = items.len();
    let Some(first) = earlier.readings.len().checked_sub(count) else {
        return false;
    };
    if later.readings.len() < count {
        return false;
    }

    let earlier_items: HashSet<_> = earlier.items.iter().collect();
    let agrees = |index: usize| {
        // Their quotes may have shown already which item the later reading is of.
        let known = later.contested.get(&index).unwrap_or(&later.items[index]);
        if earlier_items.contains(known) {
            return *known == earlier.items[first + index];
        }
        let ours = earlier.readings[first + index].tree;
        let theirs = later.readings[index].tree;
        !later.items.contains(&earlier.items[first + index])
            && one_covers_all(&[ours, &items[index], theirs])
    };
    if !(0..count).all(agrees) {
        return false;
    }

    later.items[..count].copy_from_slice(&earlier.items[first..]);
    true
}
