//! Widens the overlap for a document whose items are too long for it. No chunk would see the whole
//! of such an item when a cut divides it.

use std::collections::HashMap;
use std::ops::Range;

use structout_core::tree::{Tree, Value};

use super::document::Document;

/// A shorter value that is not `quoted` is in most texts by chance.
const MIN_VALUE_BYTES: usize = 3;

/// Returns the overlap that the chunks have to be read with again, if theirs is too short for the
/// items that they have found.
pub(super) fn wider_overlap(document: &Document, chunks: &[Range<usize>]) -> Option<usize> {
    let overlap = document.settings.overlap;
    let mut cuts = chunks.iter().skip(1).map(|chunk| chunk.start);
    if overlap == 0 || cuts.all(|cut| document.is_between_paragraphs(cut)) {
        return None;
    }

    let mut longest = 0;
    for passage in chunks.iter().map(|chunk| document.passage_of(chunk)) {
        // A chunk that has failed ends the call, whatever the others give.
        let answer = document.answer(&passage)?;
        longest = longest.max(longest_item(document, answer, &passage));
    }

    // The item that a cut divides may be somewhat longer than any that was seen.
    (longest + longest / 3 > overlap).then_some(2 * longest)
}

/// Returns the most characters that the values of one list item are spread over.
fn longest_item(document: &Document, tree: &Tree, passage: &Range<usize>) -> usize {
    let Value::List(items) = &tree.value else {
        let lengths = tree
            .parts()
            .map(|part| longest_item(document, part, passage));
        return lengths.max().unwrap_or(0);
    };

    let places: Vec<_> = items.iter().map(own_places).collect();
    let mut uses = HashMap::<_, usize>::new();
    for place in places.iter().flatten() {
        *uses.entry(*place).or_default() += 1;
    }

    // A value that several items share, such as a heading's date, is a part of none.
    let positions = document.positions(passage);
    let is_own = |place: &&&Range<usize>| uses[*place] == 1 && positions.contains(&place.start);
    let length = |places: &Vec<&Range<usize>>| {
        let start = places
            .iter()
            .filter(is_own)
            .map(|place| place.start)
            .min()?;
        let end = places.iter().filter(is_own).map(|place| place.end).max()?;
        let offset = document.input.start;
        Some(
            document.input.text[start - offset..end - offset]
                .chars()
                .count(),
        )
    };
    places.iter().filter_map(length).max().unwrap_or(0)
}

/// Returns the places of an item's values. The item's own lists are left out, since those are
/// joined at any length.
fn own_places(item: &Tree) -> Vec<&Range<usize>> {
    if matches!(item.value, Value::List(_)) {
        return Vec::new();
    }
    match &item.place {
        Some(place) if item.is_quoted || place.range.len() >= MIN_VALUE_BYTES => vec![&place.range],
        _ => item.parts().flat_map(own_places).collect(),
    }
}
