//! Recognises an item that an earlier chunk has read, by a quote that stands in one place.

use std::collections::{BTreeMap, HashSet};

use structout_core::tree::Tree;

use super::answer::overlaps;
use super::compare::fields_agree;
use super::reading::{ChunkList, Quote};

/// The items of the chunks so far, by the field and the start of each identifying quote.
#[derive(Default)]
pub(super) struct ItemsByPlace<'a>(BTreeMap<(&'a str, usize), Identified<'a>>);

/// An earlier chunk's item, as it is found by one of its identifying quotes.
struct Identified<'a> {
    quote_end: usize,
    number: usize,
    tree: &'a Tree,
    /// The item was the only one of its chunk.
    was_alone: bool,
}

impl<'a> ItemsByPlace<'a> {
    /// Gives each reading the number of the earlier item that has its place, if there is one.
    pub(super) fn identify(&self, list: &mut ChunkList<'a>) {
        let mut taken = HashSet::new();
        let mut matched = HashSet::new();

        // A quote that a cut has shortened only overlaps its whole. Equal places go first, so that
        // such a quote cannot take their item.
        for must_be_equal in [true, false] {
            for (index, reading) in list.readings.iter().enumerate() {
                let found = reading
                    .identifying_quotes()
                    .filter_map(|quote| Some((quote, self.item_at(quote, must_be_equal)?)))
                    .find(|(_, item)| !matched.contains(&index) && taken.insert(item.number));
                let Some((quote, item)) = found else {
                    continue;
                };
                matched.insert(index);

                // Two items may quote one value that holds for both, such as a currency. That does
                // not show if each is the only item of its chunk.
                let may_be_shared = item.was_alone && list.readings.len() == 1 && !quote.is_nested;
                if may_be_shared || !fields_agree(item.tree, reading.tree) {
                    list.contested.insert(index, item.number);
                } else {
                    list.items[index] = item.number;
                }
            }
        }
    }

    /// Returns the item that an earlier chunk has identified at a quote's place.
    fn item_at(&self, quote: &Quote<'a>, must_be_equal: bool) -> Option<&Identified<'a>> {
        let before_end = (quote.field, 0)..(quote.field, quote.place.end);
        let ((_, start), item) = self.0.range(before_end).next_back()?;
        let place = *start..item.quote_end;
        let is_match = place == *quote.place || (!must_be_equal && overlaps(&place, quote.place));
        is_match.then_some(item)
    }

    /// Lets later chunks find the items of this list by their places.
    pub(super) fn add(&mut self, list: &ChunkList<'a>) {
        for (reading, number) in list.readings.iter().zip(&list.items) {
            for Quote { field, place, .. } in reading.identifying_quotes() {
                let item = Identified {
                    quote_end: place.end,
                    number: *number,
                    tree: reading.tree,
                    was_alone: list.readings.len() == 1,
                };
                self.0.insert((field, place.start), item);
            }
        }
    }
}
