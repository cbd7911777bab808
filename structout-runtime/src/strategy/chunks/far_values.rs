//! Compares the items with what the model gives for them when it sees their far text too.
//!
//! A value from a labelled line above its item is taken for a heading, so the chunks below are read
//! again with it. Any other value holds the call: an excerpt leaves text out, so it can show that
//! an item lacks something, but is no sure reading of that item.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use structout_core::tree::Tree;

use super::document::Document;
use super::far_text::{Excerpt, excerpts};
use super::headings::Headings;
use super::items::{Item, Leaf, leaves, records};
use super::labels::lines_with_labels;
use super::sections::label_of;
use crate::Violation;
use crate::model::Failure;

/// What the excerpts of one reading of the chunks show.
#[derive(Default)]
pub(super) struct FarValues {
    /// The excerpts that the model has not been asked about.
    pub(super) unread: Vec<Vec<Range<usize>>>,
    /// The headings for each field that items take from a labelled line.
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
        for excerpt in excerpts(document, &items) {
            let checked = excerpt.items.iter().map(|index| &items[*index]);
            match document.excerpt_results.get(&excerpt.ranges) {
                None => found.unread.push(excerpt.ranges),
                Some(Err(failure)) => {
                    found.failures.push(failure.clone());
                    checked.for_each(|item| found.hold(item, "a value", &excerpt));
                }
                Some(Ok(answer)) => {
                    for item in checked {
                        for (field, offset) in gains(document, item, &items, &excerpt, answer) {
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

/// Returns each field that the `item` lacks and that the `answer` for an excerpt gives it, with the
/// offset of that value if it has a place in the input. `all` the items are in the input's order.
fn gains(
    document: &Document,
    item: &Item<'_>,
    all: &[Item<'_>],
    excerpt: &Excerpt,
    answer: &Tree,
) -> Vec<(String, Option<usize>)> {
    let readings = records(answer).filter(|other| item.agrees_with(other));
    let readings: Vec<_> = readings.map(leaves).collect();

    // The excerpt may also show equal rows, and only one of them need have gained the value.
    let first = all.partition_point(|other| other.lines.start < item.passage.start);
    let neighbours = all[first..].iter();
    let neighbours = neighbours.take_while(|other| other.lines.start < item.passage.end);
    let equals: Vec<_> = neighbours
        .filter(|other| other.passage == item.passage && excerpt.shows(&other.lines))
        .filter(|other| item.agrees_with(other.tree))
        .map(|other| leaves(other.tree))
        .collect();

    let mut gains = Vec::new();
    for leaf in leaves(item.tree).into_iter().filter(Leaf::is_unstated) {
        let lacking = |items: &[Vec<Leaf<'_>>]| {
            let values = items.iter().filter_map(|other| leaf.counterpart(other));
            values.filter(|value| value.is_unstated()).count()
        };
        let mut values = readings.iter().filter_map(|other| leaf.counterpart(other));
        if let Some(value) = values.find(|value| !value.is_unstated())
            && lacking(&readings) < lacking(&equals).max(1)
        {
            let place = value.tree.place.as_ref();
            let offset =
                place.and_then(|place| place.range.start.checked_sub(document.input.start));
            gains.push((leaf.path.join("."), offset));
        }
    }
    gains
}
