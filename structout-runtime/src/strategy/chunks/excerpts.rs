//! Packs pieces of far text and their items' lines into excerpts, each of which one run reads.

use std::collections::BTreeMap;
use std::ops::Range;

use super::document::Document;
use super::far_text::{Pair, pairs, piece_chars};
use super::items::Item;

/// About how many characters of its paragraph an excerpt has on each side of an item's lines.
const MARGIN_CHARS: usize = 100;

/// Ranges of the input that are read in one run, since some may complete the items in the others.
#[derive(Default)]
pub(super) struct Excerpt {
    /// The ranges, in order and apart from each other.
    pub(super) ranges: Vec<Range<usize>>,
    /// The index of each item that the excerpt is read for, and whether its text mentions that item.
    pub(super) items: BTreeMap<usize, bool>,
    /// The end of its last piece.
    end: usize,
    piece_bytes: usize,
    item_bytes: usize,
}

/// Returns the excerpts that show each of the `items` with its far text.
pub(super) fn excerpts(document: &Document, items: &[Item<'_>]) -> Vec<Excerpt> {
    let mut excerpts: Vec<Excerpt> = Vec::new();
    for pair in pairs(document, items) {
        // An excerpt is at most a few times as long as a chunk, so that the model can take it.
        let has_room = |last: &&mut Excerpt| {
            let new_bytes = pair
                .piece
                .end
                .saturating_sub(last.end.max(pair.piece.start));
            last.piece_bytes + new_bytes <= 2 * piece_chars(document)
                && last.item_bytes < piece_chars(document)
        };
        if let Some(last) = excerpts.last_mut().filter(has_room) {
            last.add(document, items, &pair);
        } else {
            let mut next = Excerpt::default();
            next.add(document, items, &pair);
            excerpts.push(next);
        }
    }

    excerpts
        .iter_mut()
        .for_each(|excerpt| excerpt.join_ranges(document));
    excerpts
}

impl Excerpt {
    fn add(&mut self, document: &Document, items: &[Item<'_>], pair: &Pair) {
        let Pair {
            piece,
            item,
            is_mention,
        } = pair;
        if piece.end > self.end {
            self.piece_bytes += piece.end - self.end.max(piece.start);
            self.end = piece.end;

            // The piece may have the last lines of the item above it, which must not pass for another's.
            let count = items.partition_point(|other| other.lines.end <= piece.start);
            if let Some(above) = count.checked_sub(1) {
                self.add_item(document, items, above);
            }
        }
        self.ranges.push(piece.clone());
        self.ranges.extend(document.section_headings(piece));

        if !self.items.contains_key(item) {
            self.add_item(document, items, *item);
        }
        *self.items.entry(*item).or_default() |= is_mention;
    }

    /// Adds an item's lines with those around them, which may say whether it is to be listed.
    fn add_item(&mut self, document: &Document, items: &[Item<'_>], index: usize) {
        let Item { lines, passage, .. } = &items[index];
        let settings = document.settings.overlap(MARGIN_CHARS);
        let around = settings.surroundings(&document.input.text, lines);

        // The lines of another item would pass for those of whatever the excerpt has before them.
        let previous = items[..index]
            .iter()
            .rfind(|other| other.lines.end <= lines.start);
        let next = items[index..]
            .iter()
            .find(|other| other.lines.start >= lines.end);
        let start =
            (around.start.max(passage.start)).max(previous.map_or(0, |other| other.lines.end));
        let end =
            (around.end.min(passage.end)).min(next.map_or(usize::MAX, |other| other.lines.start));
        let above = document.text(&(start..lines.start));
        let is_within_line = !above.is_empty() && !above.ends_with('\n');
        let above = above.rfind("\n\n").or(is_within_line.then_some(0));
        let below = document.text(&(lines.end..end)).find("\n\n");
        let own = above.map_or(lines.start, |offset| start + offset)
            ..below
                .map_or(end, |offset| lines.end + offset)
                .max(lines.end);

        self.item_bytes += own.len();
        self.ranges.extend(document.headings(&own));
        self.ranges.extend(document.section_headings(&own));
        self.ranges.push(own);
    }

    fn join_ranges(&mut self, document: &Document) {
        self.ranges.sort_by_key(|range| range.start);
        self.ranges.dedup_by(|next, last| {
            let is_joined = document
                .text(&(last.end..next.start))
                .trim_start()
                .is_empty();
            if is_joined {
                last.end = last.end.max(next.end);
            }
            is_joined
        });
    }

    /// Returns true if the excerpt has all of the range.
    pub(super) fn shows(&self, range: &Range<usize>) -> bool {
        let count = (self.ranges).partition_point(|shown| shown.start <= range.start);
        let nearest = self.ranges[..count].last();
        nearest.is_some_and(|shown| range.end <= shown.end)
    }
}
