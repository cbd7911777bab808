//! Finds the cuts that may divide an item which is longer than the overlap. No chunk has seen the
//! whole of such an item, so the chunk before the cut is read again together with the next.
//!
//! Items follow each other. So a cut is safe if an item starts in its overlap, since the one before
//! has then ended.

use std::collections::HashMap;
use std::ops::Range;

use structout_core::tree::{Tree, Value};

use super::answer::{is_blank, is_collection, places};
use super::document::Document;
use crate::Violation;

/// A list's item, and the range of the input that its values are spread over.
struct Extent<'a> {
    item: &'a Tree,
    range: Range<usize>,
    value_count: usize,
    is_first: bool,
}

/// The items that the chunks have found, and where they are.
pub(super) struct ItemExtents<'a> {
    document: &'a Document,
    passages: Vec<Range<usize>>,
    /// The extents of each chunk's items.
    extents: Vec<Vec<Extent<'a>>>,
}

impl<'a> ItemExtents<'a> {
    /// Returns `None` if a chunk has failed, which ends the call, or if the call wants no overlap.
    pub(super) fn of(document: &'a Document, chunks: &[Range<usize>]) -> Option<Self> {
        if document.settings.overlap == 0 {
            return None;
        }

        let passages: Vec<_> = chunks
            .iter()
            .map(|chunk| document.passage_of(chunk))
            .collect();
        let extents_in = |passage| Some(extents(document, document.answer(passage)?, passage));
        Some(Self {
            document,
            extents: passages.iter().map(extents_in).collect::<Option<_>>()?,
            passages,
        })
    }

    fn items(&self) -> impl Iterator<Item = &Extent<'a>> {
        self.extents.iter().flatten()
    }

    fn text(&self, range: &Range<usize>) -> &str {
        self.document
            .input
            .text
            .get(range.clone())
            .unwrap_or_default()
    }

    /// Returns the overlap after the chunk with this index.
    fn overlap(&self, index: usize) -> Range<usize> {
        self.passages[index + 1].start..self.passages[index].end
    }

    /// Returns false for a row or a sentence, which fits in any overlap.
    fn may_be_long(&self, extent: &Extent<'_>) -> bool {
        if extent.value_count == 1 {
            // The item's other values may be further on than the chunk has read.
            return extent
                .item
                .any(|part| is_blank(part) || is_collection(part));
        }
        let text = self.text(&extent.range);
        text.contains('\n') || text.chars().count() > self.document.settings.overlap / 2
    }

    /// Returns the index of each chunk whose overlap may end within an item that starts in it.
    pub(super) fn unsafe_cuts(&self) -> Vec<usize> {
        if !self.items().any(|extent| self.may_be_long(extent)) {
            return Vec::new();
        }
        let spans_paragraphs = |extent: &Extent<'_>| has_blank_line(self.text(&extent.range));
        let are_paragraphs = self.items().any(|extent| extent.value_count > 1)
            && !self.items().any(spans_paragraphs);

        let is_safe = |index: usize| {
            let overlap = self.overlap(index);
            // A list's first item that has a null may be the end of a longer one.
            let starts_there = |extent: &Extent<'_>| {
                overlap.contains(&extent.range.start)
                    && !(extent.is_first && extent.item.any(is_blank))
            };
            let ends_paragraph = self.document.is_between_paragraphs(overlap.start)
                || has_blank_line(self.text(&overlap));

            overlap.end == self.document.input.text.len()
                || (are_paragraphs && ends_paragraph)
                || self.extents[index..=index + 1]
                    .iter()
                    .flatten()
                    .any(starts_there)
        };
        let cut_count = self.passages.len().saturating_sub(1);
        (0..cut_count).filter(|index| !is_safe(*index)).collect()
    }

    /// Returns a violation if an unsafe cut has a shorter overlap than the longest item. An item
    /// with a list does not count, since the parts of that are joined.
    pub(super) fn doubt(&self) -> Option<Violation> {
        let flat = self
            .items()
            .filter(|extent| !extent.item.any(is_collection));
        let longest = flat.map(|extent| extent.range.len()).max()?;

        let mut overlaps = self
            .unsafe_cuts()
            .into_iter()
            .map(|index| self.overlap(index));
        let cut = overlaps.find(|overlap| overlap.len() < longest)?.start;
        let message = format!(
            "has items of {longest} bytes, and may lack a part of the one at byte {cut} of the \
             input; make the chunks longer"
        );
        Some(Violation::new(message).needs_review())
    }
}

fn has_blank_line(text: &str) -> bool {
    text.trim().lines().any(|line| line.trim().is_empty())
}

/// Returns the extents of the items of the outermost lists in a passage's answer.
fn extents<'a>(document: &Document, tree: &'a Tree, passage: &Range<usize>) -> Vec<Extent<'a>> {
    let Value::List(items) = &tree.value else {
        let parts = tree.parts();
        return parts
            .flat_map(|part| extents(document, part, passage))
            .collect();
    };

    let all_places: Vec<_> = items.iter().map(places).collect();
    let mut uses = HashMap::<_, usize>::new();
    for place in all_places.iter().flatten() {
        *uses.entry(*place).or_default() += 1;
    }

    let positions = document.positions(passage);
    let extent = |(index, mut places): (usize, Vec<&Range<usize>>)| {
        // A value that several items share, such as a heading's date, is a part of none.
        places.retain(|place| uses[place] == 1 && positions.contains(&place.start));
        let start = places.iter().map(|place| place.start).min()?;
        let end = places.iter().map(|place| place.end).max()?;
        Some(Extent {
            range: start - document.input.start..end - document.input.start,
            item: &items[index],
            value_count: places.len(),
            is_first: index == 0,
        })
    };
    all_places
        .into_iter()
        .enumerate()
        .filter_map(extent)
        .collect()
}
