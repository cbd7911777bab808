//! Finds the headings that items take a value from, such as `Department: Sales` above a run of
//! rows. A chunk that starts below such a heading cannot give its items that value. Markdown's
//! headings are known by their marks, and every passage is shown them, so this is about the others.
//!
//! A line is known to be a heading once two items share its value. Where a line only may be one, the
//! text from there to the chunk that may lack it is read in one passage, and that answer decides.
//!
//! A heading's label, here `Department:`, finds the other headings of its kind, so that each passage
//! can be shown the nearest. With no label one of them could be missed, so the call is held.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use structout_core::tree::Tree;

use super::answer::{is_blank, outer_lists, placed_values, places};
use super::document::Document;
use super::headings::Headings;
use super::labels::{label_before, line_start, lines_with_labels, markdown_level};
use crate::Violation;

/// The headings that the items of a later chunk lack.
#[derive(Default)]
pub(super) struct LostHeadings {
    /// The headings for each field, where they have labels.
    pub(super) kinds: Vec<Headings>,
    /// The violation for the first heading that has none, or that stays in doubt.
    pub(super) doubt: Option<Violation>,
    /// The passages whose answers show whether a line is a heading.
    pub(super) wanted: HashSet<Range<usize>>,
}

/// The lines from which the items may take one field.
#[derive(Default)]
struct Candidates<'a> {
    /// The offset of each line, or of the value in it, in order.
    starts: Vec<usize>,
    /// The labels of those lines, which may differ, as `Part I:` and `Part II:` do.
    labels: BTreeSet<&'a str>,
    /// True if two items share the value of a line that has a label.
    is_shared: bool,
}

/// A passage that reaches past those before it, with the first item of each list in that new text.
struct Continuation<'a> {
    passage: Range<usize>,
    /// The offset at which the new text starts.
    new_start: usize,
    first_items: Vec<&'a Tree>,
}

impl LostHeadings {
    /// Finds the fields that the answer for one of the `chunks` may lack for want of a heading.
    pub(super) fn find(document: &Document, chunks: &[Range<usize>]) -> Self {
        let answers = chunks.iter();
        let answers: Vec<_> = answers
            .filter_map(|chunk| document.answer_of_chunk(chunk))
            .collect();
        let continuations = continuations(document, &answers);

        let mut lost = Self::default();
        for (field, candidates) in candidates(document, &answers) {
            // A chunk with items is the surer test, and one near its line needs a short passage.
            let lacking = (continuations.iter()).filter(|chunk| chunk.may_lack(document, field));
            let nearest = lacking
                .filter_map(|chunk| Some((chunk, candidates.last_before(chunk.passage.start)?)))
                .min_by_key(|(chunk, heading)| {
                    (chunk.first_items.is_empty(), chunk.passage.end - heading)
                });
            let Some((chunk, heading)) = nearest else {
                continue;
            };

            if candidates.is_shared {
                lost.add(document, field, heading, &candidates.labels);
            } else {
                // The passage starts with a chunk, so that one request serves several fields.
                let index = chunks.partition_point(|chunk| chunk.end <= heading);
                let start = chunks.get(index).map_or(heading, |chunk| chunk.start);
                lost.check(
                    document,
                    (field, &candidates),
                    start..chunk.passage.end,
                    chunk,
                );
            }
        }
        lost
    }

    /// Adds the heading, if an item in the new text of `chunk` takes `field` from above that chunk
    /// when the longer `passage` is read.
    fn check(
        &mut self,
        document: &Document,
        (field, candidates): (&str, &Candidates<'_>),
        passage: Range<usize>,
        chunk: &Continuation<'_>,
    ) {
        self.wanted.insert(passage.clone());
        let Some(answer) = document.answer(&passage) else {
            return self.add(document, field, passage.start, &BTreeSet::new());
        };

        for item in outer_lists(answer).into_iter().flatten() {
            if let Some(heading) = offset_of(document, item, field)
                && let Some(last) = last_offset(document, item)
                && heading < chunk.passage.start
                && !is_in_markdown_heading(document, heading)
                && last >= chunk.new_start
                && chunk.has_missed(document, item, field, &passage)
            {
                let mut labels = BTreeSet::from_iter(label_of(document, heading, last));
                if !labels.is_empty() {
                    labels.extend(&candidates.labels);
                }
                return self.add(document, field, heading, &labels);
            }
        }
    }

    /// Records that items take `field` from the offset `heading`, and from the lines with these `labels`.
    fn add(&mut self, document: &Document, field: &str, heading: usize, labels: &BTreeSet<&str>) {
        if labels.is_empty() {
            let message = format!(
                "may lack the `{field}` that items take from byte {heading} of the input, which \
                 later chunks do not see; read each section in a call of its own"
            );
            self.doubt
                .get_or_insert(Violation::new(message).needs_review());
        } else {
            let lines = lines_with_labels(&document.input.text, labels);
            self.kinds.push(Headings::of_lines(lines));
        }
    }
}

impl Candidates<'_> {
    fn last_before(&self, offset: usize) -> Option<usize> {
        let count = self.starts.partition_point(|start| *start < offset);
        self.starts[..count].last().copied()
    }
}

impl Continuation<'_> {
    /// Returns true if a first item's `field` is null, or is a guess that no text above the item
    /// supports. If the field is required, a model may instead leave out all the items.
    fn may_lack(&self, document: &Document, field: &str) -> bool {
        let lacks = |item: &&Tree| {
            let offsets = offset_of(document, item, field).zip(last_offset(document, item));
            let is_supported = offsets.is_some_and(|(offset, last)| offset < last);
            item.get(field).is_some() && !is_supported
        };
        self.first_items.is_empty() || self.first_items.iter().any(lacks)
    }

    /// Returns true if the `field` of an `item` of the longer `passage` is more than this chunk has.
    fn has_missed(
        &self,
        document: &Document,
        item: &Tree,
        field: &str,
        passage: &Range<usize>,
    ) -> bool {
        // The place of a value that the text repeats is a guess, and proves nothing.
        if self.first_items.is_empty() {
            let new_start = document.input.start + self.new_start;
            let mut values = placed_values(item).into_iter();
            return values.any(|(value, place)| {
                place.start >= new_start && occurrences(document, value, passage) == 1
            });
        }

        let is_null = |first: &&Tree| first.get(field).is_some_and(is_blank);
        let is_unseen = |value| occurrences(document, value, &self.passage) == 0;
        self.first_items.iter().any(is_null) || item.get(field).is_some_and(is_unseen)
    }
}

fn continuations<'a>(
    document: &Document,
    answers: &[(Range<usize>, &'a Tree)],
) -> Vec<Continuation<'a>> {
    let mut continuations = Vec::new();
    let mut new_start = 0;
    for (passage, answer) in answers {
        if passage.end <= new_start {
            continue;
        }

        let is_new = |item: &&Tree| last_offset(document, item) >= Some(new_start);
        let lists = outer_lists(answer).into_iter();
        continuations.push(Continuation {
            passage: passage.clone(),
            new_start,
            first_items: lists.filter_map(|list| list.iter().find(is_new)).collect(),
        });
        new_start = passage.end;
    }
    continuations
}

/// Returns the lines that may be headings, for each field that has some.
fn candidates<'a>(
    document: &'a Document,
    answers: &[(Range<usize>, &'a Tree)],
) -> BTreeMap<&'a str, Candidates<'a>> {
    let mut by_field = BTreeMap::new();
    for (passage, answer) in answers {
        for items in outer_lists(answer) {
            add_values_above(document, passage, items, &mut by_field);
        }
    }

    // A heading with no item near it is known only by its label.
    let text = &*document.input.text;
    for candidates in by_field.values_mut() {
        let labelled = lines_with_labels(text, &candidates.labels);
        let starts = labelled.into_iter().map(|line| line.start);
        candidates.starts.extend(starts);
        candidates.starts.sort_unstable();
    }
    by_field
}

/// Adds each value of the `items` of a `passage` that is on a line above the rest of its item, or that
/// the item before has too.
fn add_values_above<'a>(
    document: &'a Document,
    passage: &Range<usize>,
    items: &'a [Tree],
    by_field: &mut BTreeMap<&'a str, Candidates<'a>>,
) {
    for (index, item) in items.iter().enumerate() {
        let Some(last) = last_offset(document, item) else {
            continue;
        };
        for (field, value) in item.members() {
            let Some(offset) = offset_of(document, item, field).filter(|offset| *offset < last)
            else {
                continue;
            };
            let previous = items[..index].last();
            let has_same_place =
                previous.and_then(|previous| offset_of(document, previous, field)) == Some(offset);
            let is_on_line_above = document.text(&(offset..last)).contains('\n');
            if (!has_same_place && !is_on_line_above) || is_in_markdown_heading(document, offset) {
                continue;
            }

            let candidates = by_field.entry(&**field).or_default();
            candidates.starts.push(offset);
            if is_on_line_above && let Some(label) = label_of(document, offset, last) {
                // Records with equal values may get one place too, but the text has a value for each.
                let uses = || items.iter().filter(|other| other.get(field) == Some(value));
                candidates.labels.insert(label);
                candidates.is_shared = candidates.is_shared
                    || (has_same_place && uses().count() > occurrences(document, value, passage));
            }
        }
    }
}

/// Returns how often the `value` is in the texts that the request for a passage shows.
fn occurrences(document: &Document, value: &Tree, passage: &Range<usize>) -> usize {
    let Some((quoting, key)) = value.search_key() else {
        return 0;
    };
    document.shown(passage).find(quoting, &key).len()
}

fn is_in_markdown_heading(document: &Document, offset: usize) -> bool {
    let start = line_start(&document.input.text, offset);
    start.is_some_and(|start| markdown_level(document.text(&(start..offset))).is_some())
}

/// Returns the offset in the input of an item's `field`, if it has a place there.
fn offset_of(document: &Document, item: &Tree, field: &str) -> Option<usize> {
    let place = &item.get(field)?.place.as_ref()?.range;
    place.start.checked_sub(document.input.start)
}

/// Returns the offset in the input of an item's last value.
fn last_offset(document: &Document, item: &Tree) -> Option<usize> {
    let last = places(item).into_iter().map(|place| place.start).max()?;
    last.checked_sub(document.input.start)
}

/// Returns the label of the value at `heading`, unless the line of its `row` starts so too.
pub(super) fn label_of(document: &Document, heading: usize, row: usize) -> Option<&str> {
    let text = &*document.input.text;
    let label = label_before(text, heading).filter(|label| !label.is_empty())?;
    let row_start = line_start(text, row).map(|start| text[start..].trim_start());
    let is_row_label = row_start.is_some_and(|start| start.starts_with(label));
    (!is_row_label).then_some(label)
}
