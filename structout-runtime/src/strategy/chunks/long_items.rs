//! Finds the cuts that may divide an item which is longer than the overlap. No chunk has seen the
//! whole of such an item, so the text on both sides of the cut is read again in one passage.
//!
//! Items follow each other. So a cut is safe if an item starts in its overlap, since the one before
//! has then ended. It is also safe if the items are seen to be rows or phrases, and one can end there.

use std::collections::HashSet;
use std::ops::Range;

use structout_core::contract::{Contract, Form};
use structout_core::tree::Tree;

use super::answer::{has_unplaced_value, is_blank, outer_lists, placed_values, places};
use super::document::{CONTEXT_ALONE, Document};
use super::extents::{ItemSize, TextUnit};
use super::split::LONG_ITEM_CHARS;
use crate::Violation;

/// An item that was not found may be this many times as long as the longest that was.
const LENGTH_MARGIN: usize = 2;

/// The cuts between chunks that have been read. A cut has the index of the chunk before it.
pub(super) struct Cuts<'a> {
    document: &'a Document,
    passages: Vec<Range<usize>>,
    item_size: ItemSize,
}

impl<'a> Cuts<'a> {
    /// Returns `None` if a chunk has failed, which ends the call, if the call wants no overlap, or
    /// if its type has no list.
    pub(super) fn of(
        contract: &Contract,
        document: &'a Document,
        chunks: &[Range<usize>],
    ) -> Option<Self> {
        let is_list = |form: &Form| matches!(form, Form::List { .. });
        if document.settings.overlap == 0 || !contract.nodes().any(|node| is_list(&node.form)) {
            return None;
        }

        let passages = chunks.iter().map(|chunk| document.passage_of(chunk));
        let passages: Vec<_> = passages.collect();
        let is_answered = |passage| document.answer(passage).is_some();
        passages.iter().all(is_answered).then(|| Self {
            document,
            item_size: ItemSize::of(document, &passages),
            passages,
        })
    }

    fn overlap(&self, cut: usize) -> Range<usize> {
        self.passages[cut + 1].start..self.passages[cut].end
    }

    /// Returns true if an item was found that the usual overlap does not surely hold.
    pub(super) fn has_long_item(&self) -> bool {
        LENGTH_MARGIN * self.item_size.longest_bytes > self.document.settings.overlap
    }

    /// Returns how long an item that was not found may be expected to be, in characters.
    pub(super) fn expected_chars(&self) -> usize {
        LONG_ITEM_CHARS.max(LENGTH_MARGIN * self.item_size.longest_bytes)
    }

    /// Returns the length of the record that has to be read whole, and that neither passage at a cut
    /// holds, if there is one.
    fn cut_record_bytes(&self, cut: usize) -> Option<usize> {
        let overlap = self.overlap(cut);
        let records = &self.item_size.open_records;
        let count = records.partition_point(|record| record.start < overlap.start);
        let record = records[..count].last()?;
        (record.end > overlap.end).then(|| record.len())
    }

    /// Returns the length of the longest such record at any of the `cuts`.
    pub(super) fn longest_cut_record(&self, cuts: &[usize]) -> usize {
        let lengths = cuts.iter().filter_map(|cut| self.cut_record_bytes(*cut));
        lengths.max().unwrap_or(0)
    }

    /// Returns the cuts whose overlap may end within an item that starts before it, in order.
    pub(super) fn unsafe_cuts(&self) -> Vec<usize> {
        let mut cuts = Vec::new();
        for cut in (0..self.passages.len().saturating_sub(1)).rev() {
            // An item that runs past all of the next passage would run past the next cut too.
            let is_covered_by_next = self.passages[cut].end >= self.passages[cut + 1].end
                && cuts.last() != Some(&(cut + 1));
            if !is_covered_by_next && !self.is_safe(cut) {
                cuts.push(cut);
            }
        }
        cuts.reverse();
        cuts
    }

    fn is_safe(&self, cut: usize) -> bool {
        if self.cut_record_bytes(cut).is_some() {
            return false;
        }

        let overlap = self.overlap(cut);
        let (before, _) = self.document.input.text.split_at(overlap.start);
        let text = self.document.text(&overlap);

        let has_end_of_unit = match self.item_size.unit {
            TextUnit::Phrase => true,
            TextUnit::Line => before.ends_with('\n') || text.contains('\n'),
            TextUnit::Lines => false,
        };
        (has_end_of_unit && (self.item_size.are_inline || !self.may_last_item_go_on(cut)))
            || overlap.end == self.document.input.text.len()
            || text.chars().count() >= self.expected_chars()
            || self.has_place_of_next_item(cut)
            || self.has_item_when_read_alone(&overlap)
    }

    /// Returns true if the last item before the cut is near it, and has a value with no place, such
    /// as a flag. Its other values being on one line then says nothing of where the item ends.
    fn may_last_item_go_on(&self, cut: usize) -> bool {
        let Document { input, .. } = self.document;
        let is_near = |start: usize| {
            let between = self.document.text(&(start..self.passages[cut].end));
            between.chars().nth(self.expected_chars()).is_none()
        };
        let goes_on = |item: &Tree| {
            let is_place_near =
                |place: &Range<usize>| is_near(place.start.saturating_sub(input.start));
            has_unplaced_value(item) && places(item).into_iter().any(is_place_near)
        };

        // That item is in an earlier chunk if those in between have none.
        let nearest_first = self.passages[..=cut].iter().rev();
        for passage in nearest_first.take_while(|passage| is_near(passage.end)) {
            let lists = self
                .document
                .answer(passage)
                .map(outer_lists)
                .unwrap_or_default();
            if lists.iter().any(|items| !items.is_empty()) {
                return lists.iter().filter_map(|items| items.last()).any(goes_on);
            }
        }
        false
    }

    /// Returns true if an item of the chunk after the cut has a value that can only be in the
    /// overlap. The place of a value that the chunk repeats is a guess, and proves nothing.
    fn has_place_of_next_item(&self, cut: usize) -> bool {
        let next = &self.passages[cut + 1];
        let shown = self.document.shown(next);
        let overlap = self.document.positions(&self.overlap(cut));
        let is_there = |(value, place): (&Tree, &Range<usize>)| {
            let key = value.search_key();
            overlap.contains(&place.start)
                && key.is_some_and(|(quoting, key)| shown.find(quoting, &key).len() == 1)
        };

        let mut lists = self.document.answer(next).into_iter().flat_map(outer_lists);
        lists.any(|items| {
            let mut there =
                (items.iter()).filter(|item| placed_values(item).into_iter().any(is_there));
            // The first of them may be the end of a longer item if it has a null.
            there.next().is_some_and(is_whole) || there.next().is_some()
        })
    }

    /// Returns true if the overlap has been read alone, and has a whole item or the parts of two.
    fn has_item_when_read_alone(&self, overlap: &Range<usize>) -> bool {
        self.count_own(overlap, is_whole) > 0 || self.count_own(overlap, is_stated) > 1
    }

    /// Counts the items in a passage's answer that meet a condition, less those of the context.
    fn count_own(&self, passage: &Range<usize>, condition: fn(&Tree) -> bool) -> usize {
        let count_in = |passage| {
            let lists = self
                .document
                .answer(passage)
                .into_iter()
                .flat_map(outer_lists);
            lists.flatten().filter(|item| condition(item)).count()
        };
        count_in(passage).saturating_sub(count_in(&CONTEXT_ALONE))
    }

    /// Returns the passages whose answers may yet show that some of the `unsafe_cuts` are safe.
    pub(super) fn wanted(&self, unsafe_cuts: &[usize]) -> HashSet<Range<usize>> {
        let has_items = |chunk: usize| self.count_own(&self.passages[chunk], is_stated) > 0;
        let promising = (unsafe_cuts.iter()).filter(|cut| has_items(**cut) && has_items(*cut + 1));
        let overlaps: HashSet<_> = promising.map(|cut| self.overlap(*cut)).collect();

        let lacks_context =
            !self.document.context().is_empty() && !self.document.is_read(&CONTEXT_ALONE);
        if lacks_context && !overlaps.is_empty() {
            HashSet::from([CONTEXT_ALONE])
        } else {
            overlaps
        }
    }

    /// Returns a violation if one of the `unsafe_cuts` has an overlap that an item may well exceed.
    pub(super) fn doubt(&self, unsafe_cuts: &[usize]) -> Option<Violation> {
        let of_records = self.longest_cut_record(unsafe_cuts);
        let longest = self.item_size.longest_bytes.max(of_records);
        let mut overlaps = unsafe_cuts.iter().map(|cut| self.overlap(*cut));
        let cut = overlaps
            .find(|overlap| overlap.len() < LENGTH_MARGIN * longest)?
            .start;
        let message = format!(
            "has items of {longest} bytes, and may lack a part of the one at byte {cut} of the \
             input; make the chunks longer"
        );
        Some(Violation::new(message).needs_review())
    }
}

fn is_whole(item: &Tree) -> bool {
    !item.any(is_blank)
}

fn is_stated(item: &Tree) -> bool {
    !is_blank(item)
}

/// Joins short chunks at the `unsafe_cuts`, and gives each such cut that remains an overlap of
/// the document's `item_chars`, or else of the whole next chunk. Returns the new chunks.
pub(super) fn widen_at(
    document: &mut Document,
    chunks: &[Range<usize>],
    unsafe_cuts: &[usize],
) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    let mut remaining_cuts = Vec::new();
    // Chunks grow with their overlap, so that no text is read more than about three times.
    let joined_chars = LONG_ITEM_CHARS.max(document.item_chars / 2);
    for (index, chunk) in chunks.iter().enumerate() {
        let follows_unsafe_cut = index > 0 && unsafe_cuts.binary_search(&(index - 1)).is_ok();
        if let Some(last) = joined.last_mut()
            && follows_unsafe_cut
        {
            if document.input.text[last.clone()].chars().count() < joined_chars {
                last.end = chunk.end;
                continue;
            }
            remaining_cuts.push(joined.len() - 1);
        }
        joined.push(chunk.clone());
    }

    // The later passages are extended first, since each limits the one before it.
    for index in remaining_cuts.into_iter().rev() {
        document.extend_passage(&joined[index], &joined[index + 1]);
    }
    joined
}
