//! Takes the items of a passage's background out of its list. The background is what the request
//! shows beside the passage: the context documents, the history and a table's headings.
//!
//! A quote from the background does not show that its item is the background's, since a row may
//! take its month from a heading, or a name from a catalogue. So the background is read alone.

use std::ops::Range;

use structout_core::tree::Tree;

use super::answer::places;
use super::compare::{covers, one_covers_all};
use super::cuts::Ask;
use super::document::{CONTEXT_ALONE, Document};
use super::reading::Reading;

/// What the model makes of the context alone, and where it puts those items in a chunk's list.
#[derive(Default)]
pub(super) struct Background<'a> {
    /// The items that every chunk has listed from the context.
    pub(super) context_items: &'a [Tree],
    are_listed_last: bool,
}

impl<'a> Background<'a> {
    /// Finds the context's items in the chunks' `lists`. Returns `None` if they cannot be told from
    /// the chunks' own.
    pub(super) fn find(
        document: &Document,
        lists: &[&'a [Tree]],
        ask: Ask<'a, '_>,
    ) -> Option<Self> {
        if document.context().is_empty() {
            return Some(Self::default());
        }
        let context = document.sources.with_window(vec![document.context()]);
        let mut unclear = (lists.iter().copied().flatten())
            .filter(|item| Reading::of(item).may_be_within(&context))
            .peekable();
        if unclear.peek().is_none() {
            return Some(Self::default());
        }

        let context_items = ask(CONTEXT_ALONE)?;
        for are_listed_last in [false, true] {
            let background = Self {
                context_items,
                are_listed_last,
            };
            if lists.iter().all(|list| background.strip(list).is_some()) {
                return Some(background);
            }
        }

        // A model may list the context's items only when it has nothing else to read.
        let is_never_listed = !unclear.any(|item| may_be_among(item, context_items));
        is_never_listed.then(Self::default)
    }

    /// Returns a list without the context's items, or `None` if it does not surely have them.
    fn strip(&self, items: &'a [Tree]) -> Option<&'a [Tree]> {
        let own_count = items.len().checked_sub(self.context_items.len())?;
        let (listed, own) = if self.are_listed_last {
            (&items[own_count..], &items[..own_count])
        } else {
            items.split_at(self.context_items.len())
        };

        are_same(self.context_items, listed).then_some(own)
    }

    /// Returns those of a passage's `items` that are from its own text, or `None` if that is not
    /// known.
    pub(super) fn own_items(
        &self,
        document: &Document,
        passage: &Range<usize>,
        items: &'a [Tree],
        ask: Ask<'a, '_>,
    ) -> Option<&'a [Tree]> {
        let items = self.strip(items)?;
        let Some(heading) = document.table_of(passage).map(|table| &table.heading) else {
            return Some(items);
        };

        // A first line with no digit is taken for a heading, and may yet be a row.
        let positions = document.positions(heading);
        let is_from_heading = |item: &Tree| {
            places(item)
                .iter()
                .any(|place| positions.contains(&place.start))
        };
        if !items.first().is_some_and(is_from_heading) {
            return Some(items);
        }

        let rows = self.strip(ask(heading.clone())?)?;
        match items.split_at_checked(rows.len()) {
            Some((first, rest)) if are_same(rows, first) => Some(rest),
            _ => Some(items),
        }
    }
}

/// Returns true if two lists of one length surely have the same items.
fn are_same(known: &[Tree], listed: &[Tree]) -> bool {
    known.iter().zip(listed).all(|(known, item)| {
        // An item in the model's own words would agree with any other, so it has to be equal.
        let is_copied = known.any(|part| part.place.is_some());
        known == item || (is_copied && covers(known, item) && covers(item, known))
    })
}

/// Returns true if `item` may be a reading of one of the `others`.
fn may_be_among(item: &Tree, others: &[Tree]) -> bool {
    others.iter().any(|other| one_covers_all(&[other, item]))
}
