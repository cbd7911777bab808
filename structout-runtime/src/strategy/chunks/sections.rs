//! Finds the headings that items take a value from, such as `Department: Sales` above a run of
//! rows. A chunk that starts below such a heading cannot give its items that value.
//!
//! A heading's label, here `Department:`, finds the other headings of its kind, so that each passage
//! can be shown the nearest. With no label one of them could be missed, so the call is held.

use std::ops::Range;

use structout_core::tree::Tree;

use super::answer::{is_blank, outer_lists, places};
use super::document::Document;
use crate::Violation;

/// How many items have to share one place. Two often do by chance, as in "both at 10% off".
const MIN_SHARING_ITEMS: usize = 3;
/// A longer line is a sentence, whose first words are no label.
const MAX_HEADING_BYTES: usize = 200;

/// The headings that the items of a later chunk lack.
#[derive(Default)]
pub(super) struct LostHeadings {
    /// The label of each kind of heading that has one.
    pub(super) labels: Vec<String>,
    /// The violation for the first heading that has none.
    pub(super) doubt: Option<Violation>,
}

/// A value that the last items of a chunk take from one place above them.
struct SharedValue<'a> {
    field: &'a str,
    place: &'a Range<usize>,
    /// The last of those items.
    item: &'a Tree,
}

impl LostHeadings {
    /// Compares the answer for each of the `chunks` with the next that has items.
    pub(super) fn find(document: &Document, chunks: &[Range<usize>]) -> Self {
        let mut lost = Self::default();
        let mut shared: Vec<SharedValue<'_>> = Vec::new();
        let mut read_to = 0;
        for (passage, answer) in chunks
            .iter()
            .filter_map(|chunk| document.answer_of_chunk(chunk))
        {
            let positions = document.positions(&passage);
            let lists = outer_lists(answer);
            let is_new = |item: &&Tree| places(item).iter().any(|place| place.start >= read_to);
            let Some(first_new) = lists.iter().copied().flatten().find(is_new) else {
                continue;
            };

            for value in &shared {
                if value.place.start < positions.start && lacks_heading(first_new, value.field) {
                    lost.add(document, value);
                }
            }
            shared = lists.into_iter().flat_map(shared_values).collect();
            shared.retain(|value| positions.contains(&value.place.start));
            read_to = positions.end;
        }
        lost
    }

    fn add(&mut self, document: &Document, value: &SharedValue<'_>) {
        match label_of(document, value) {
            Some(label) if self.labels.iter().any(|known| known == label) => {}
            Some(label) => self.labels.push(label.to_owned()),
            None => {
                let message = format!(
                    "may lack the `{}` that items take from byte {} of the input, which later \
                     chunks do not see; read each section in a call of its own",
                    value.field,
                    value.place.start - document.input.start
                );
                self.doubt
                    .get_or_insert(Violation::new(message).needs_review());
            }
        }
    }
}

/// Returns the values that the last of a list's `items` share.
fn shared_values(items: &[Tree]) -> Vec<SharedValue<'_>> {
    let Some(last @ [.., item]) = items.last_chunk::<MIN_SHARING_ITEMS>() else {
        return Vec::new();
    };

    let mut values = Vec::new();
    for (field, _) in item.members() {
        if let Some(place) = place_of(item, field)
            && last
                .iter()
                .all(|other| place_of(other, field) == Some(place))
            && last.iter().all(|other| is_above(place, other))
        {
            values.push(SharedValue { field, place, item });
        }
    }
    values
}

fn place_of<'a>(item: &'a Tree, field: &str) -> Option<&'a Range<usize>> {
    Some(&item.get(field)?.place.as_ref()?.range)
}

/// Returns true if the item has a value after `place`.
fn is_above(place: &Range<usize>, item: &Tree) -> bool {
    places(item).iter().any(|other| other.start > place.start)
}

/// Returns true if the item's `field` is null, or is a guess that no text above the item supports.
fn lacks_heading(item: &Tree, field: &str) -> bool {
    let is_supported = place_of(item, field).is_some_and(|place| is_above(place, item));
    item.get(field)
        .is_some_and(|value| is_blank(value) || !is_supported)
}

/// Returns the start of the value's line up to the value or a digit, unless rows start so too.
fn label_of<'a>(document: &'a Document, value: &SharedValue<'_>) -> Option<&'a str> {
    let text = &*document.input.text;
    let line_before = |place: &Range<usize>| {
        let before = text.get(..place.start.checked_sub(document.input.start)?)?;
        before.rsplit('\n').next()
    };

    let start = line_before(value.place).filter(|start| start.len() <= MAX_HEADING_BYTES)?;
    let label = start.split(char::is_numeric).next()?.trim();
    let last_place = places(value.item)
        .into_iter()
        .max_by_key(|place| place.start)?;
    let is_row_start = line_before(last_place)?.trim_start().starts_with(label);
    (!is_row_start).then_some(label)
}

/// Returns the ranges of the lines of `text` that start with `label`.
pub(super) fn lines_with_label(text: &str, label: &str) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with(label) {
            lines.push(start..start + line.len());
        }
        start += line.len();
    }
    lines
}
