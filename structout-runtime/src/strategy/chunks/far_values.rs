//! Compares the items with what the model gives for them when it sees their far text too.
//!
//! A value that may come from a heading has the chunks below read again with the headings. Any other
//! value, or one that is still lacking then, holds the call: an excerpt leaves text out, so it can
//! show that an item lacks something, but is no sure reading of that item.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use structout_core::tree::Tree;

use super::document::Document;
use super::excerpts::{Excerpt, excerpts};
use super::far_text::gaps;
use super::headings::Headings;
use super::items::{Item, Leaf, leaves, lists};
use super::labels::{MAX_LINE_BYTES, lines_with_labels};
use super::sections::label_of;
use crate::Violation;
use crate::model::Failure;

/// What the excerpts of one reading of the chunks show.
#[derive(Default)]
pub(super) struct FarValues {
    /// The excerpts that the model has not been asked about.
    pub(super) unread: Vec<Vec<Range<usize>>>,
    /// The headings of each kind that items may take a value from.
    pub(super) kinds: Vec<Headings>,
    /// The violation for the first item that lacks a value, or that could not be checked.
    pub(super) doubt: Option<Violation>,
    /// The failures of the excerpts, in order.
    pub(super) failures: Vec<Failure>,
}

impl FarValues {
    pub(super) fn find(document: &Document, chunks: &[Range<usize>]) -> Self {
        let items = Item::all(document, chunks);

        let mut found = Self::default();
        let mut labels = BTreeMap::<_, BTreeSet<_>>::new();
        let mut has_unplaced_gain = false;
        for excerpt in excerpts(document, &items) {
            let checked = excerpt.items.keys().map(|index| &items[*index]);
            match document.excerpt_results.get(&excerpt.ranges) {
                None => found.unread.push(excerpt.ranges),
                Some(Err(failure)) => {
                    found.failures.push(failure.clone());
                    checked.for_each(|item| found.hold(item, "a value", &excerpt));
                }
                Some(Ok(answer)) => {
                    for (index, is_mentioned) in &excerpt.items {
                        let item = &items[*index];
                        let equals = equals(item, &items, &excerpt);
                        for (field, offset) in gains(document, item, *is_mentioned, &equals, answer)
                        {
                            has_unplaced_gain |= offset.is_none() && !is_mentioned;
                            found.hold(item, &format!("the `{field}`"), &excerpt);
                            let above = offset.filter(|offset| *offset < item.lines.start);
                            let label =
                                above.and_then(|at| label_of(document, at, item.lines.start));
                            labels.entry(field).or_default().extend(label);
                        }
                    }
                }
            }
        }

        let labels = labels.values().filter(|labels| !labels.is_empty());
        let lines = labels.map(|labels| lines_with_labels(&document.input.text, labels));
        found.kinds = lines.map(Headings::of_lines).collect();
        // A value in other words does not show its line, so each short gap is taken for a heading.
        if has_unplaced_gain {
            let mut short = gaps(document, items.iter());
            short.retain(|gap| gap.len() <= MAX_LINE_BYTES);
            found.kinds.push(Headings::of_lines(short));
        }
        found
    }

    fn hold(&mut self, item: &Item<'_>, what: &str, excerpt: &Excerpt) {
        self.doubt.get_or_insert_with(|| {
            let far = excerpt.ranges.iter();
            let far: Vec<_> = far.map(|range| format!("{range:?}")).collect();
            let message = format!(
                "has an item at bytes {:?} of the input that may lack {what} which bytes {} give \
                 it, since no chunk has them all; make the chunks longer",
                item.lines,
                far.join(", ")
            );
            Violation::new(message).needs_review()
        });
    }
}

/// Returns the `item` and the equal rows beside it that the excerpt shows too. `all` the items are in
/// the input's order.
fn equals<'a>(item: &Item<'_>, all: &'a [Item<'_>], excerpt: &Excerpt) -> Vec<Vec<Leaf<'a>>> {
    let first = all.partition_point(|other| other.lines.end < item.passage.start);
    let neighbours = all[first..].iter();
    neighbours
        .take_while(|other| other.lines.start < item.passage.end)
        .filter(|other| other.passage == item.passage && other.list == item.list)
        .filter(|other| excerpt.shows(&other.lines) && item.agrees_with(other.tree))
        .map(|other| leaves(other.tree))
        .collect()
}

/// Returns each field for which the `answer` to an excerpt gives the `item` another value, with the
/// offset of that value if it has a place in the input.
fn gains(
    document: &Document,
    item: &Item<'_>,
    is_mentioned: bool,
    equals: &[Vec<Leaf<'_>>],
    answer: &Tree,
) -> Vec<(String, Option<usize>)> {
    let own_list = lists(answer, "")
        .into_iter()
        .filter(|(key, _)| *key == item.list);
    let readings = own_list.flat_map(|(_, records)| records);
    let readings: Vec<_> = readings
        .filter(|other| item.agrees_with(other))
        .map(leaves)
        .collect();

    let mut gains = Vec::new();
    let own = leaves(item.tree).into_iter();
    for leaf in own.filter(|leaf| is_mentioned || item.open.contains(&leaf.path)) {
        // Of several equal rows, only one need have changed.
        let unchanged = |items: &[Vec<Leaf<'_>>]| {
            let values = items.iter().filter_map(|other| leaf.counterpart(other));
            values.filter(|value| !leaf.is_outdone_by(value)).count()
        };
        let mut values = readings.iter().filter_map(|other| leaf.counterpart(other));
        if let Some(value) = values.find(|value| leaf.is_outdone_by(value))
            && unchanged(&readings) < unchanged(equals).max(1)
        {
            let start = value.tree.place.as_ref().map(|place| place.range.start);
            let offset = start.and_then(|start| start.checked_sub(document.input.start));
            gains.push((leaf.path.join("."), offset));
        }
    }
    gains
}
