//! Takes the items of the context documents and the history out of the chunks' lists. Every chunk
//! is shown those texts, so a model may list their items each time.

use std::collections::BTreeMap;
use std::ops::Range;

use structout_core::tree::Tree;

use super::compare::{covers, is_one_reading_whole};
use super::document::Document;
use super::reading::{Origin, Reading};

/// Returns the items that may be from their chunk or from the context, going by what they quote.
/// `passages` has the range of each chunk's text.
pub(super) fn unclear_items<'a>(
    document: &Document,
    passages: &[Range<usize>],
    lists: &BTreeMap<usize, &'a [Tree]>,
) -> Vec<&'a Tree> {
    if document.context().is_empty() {
        return Vec::new();
    }

    let context = document.sources.with_window(vec![document.context()]);
    let mut unclear = Vec::new();
    for (chunk, items) in lists {
        unclear.extend(items.iter().filter(|item| {
            let reading = Reading::of(item);
            reading.may_be_within(&context)
                && reading.origin(document, &passages[*chunk]) == Origin::Passage
        }));
    }
    unclear
}

/// Returns true if `item` may be a reading of one of the context's items.
pub(super) fn may_be_among(item: &Tree, context_items: &[Tree]) -> bool {
    (context_items.iter()).any(|known| is_one_reading_whole(&[known, item]))
}

/// Returns the rest of a list that surely starts with the context's items.
pub(super) fn strip<'a>(items: &'a [Tree], context_items: &[Tree]) -> Option<&'a [Tree]> {
    // An item in the model's own words would agree with any other, so it has to be equal.
    let is_same = |(known, item): (&Tree, &Tree)| {
        let is_copied = known.any(|part| part.place.is_some());
        known == item || (is_copied && covers(known, item) && covers(item, known))
    };
    let (first, rest) = items.split_at_checked(context_items.len())?;
    context_items.iter().zip(first).all(is_same).then_some(rest)
}

/// Returns the rest of each list, if all of them start with the context's items.
pub(super) fn strip_all<'a>(
    lists: &BTreeMap<usize, &'a [Tree]>,
    context_items: &[Tree],
) -> Option<BTreeMap<usize, &'a [Tree]>> {
    let stripped =
        |(chunk, items): (&usize, &&'a [Tree])| Some((*chunk, strip(items, context_items)?));
    lists.iter().map(stripped).collect()
}
