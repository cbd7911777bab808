//! Finds records by the lines that open them, such as `Item: Tea`. A record that no passage has held
//! whole does not show its length, but it ends no later than where the next one opens.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::labels::{label_before, label_of_line, line_around, lines, lines_with_labels};
use super::split::LONG_ITEM_CHARS;

/// How many bytes the last record is taken to have at most, unless another is half as long. What
/// follows it is more often an appendix than a part of it.
const MAX_LAST_RECORD_BYTES: usize = 8 * LONG_ITEM_CHARS;

/// What later text could add to an item, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Openness {
    /// Each of its values has a place.
    Closed,
    /// It has a list, which may have further members.
    HasList,
    /// It has a null or a flag, or it was not listed at all.
    Open,
}

/// An item that a chunk has listed.
pub(super) struct FoundItem {
    pub(super) first_value: Range<usize>,
    /// The end of its last value.
    pub(super) end: usize,
    pub(super) openness: Openness,
}

/// Returns the ranges of the records of `text` that have to be read whole, in order, since their
/// later text may change what was `found` of them.
pub(super) fn open_records(text: &str, found: &[FoundItem]) -> Vec<Range<usize>> {
    let openings = openings(text, found);
    let value_ends: BTreeSet<_> = found.iter().map(|item| item.end).collect();
    let ends = openings.keys().copied().skip(1).chain([text.len()]);

    let mut records = Vec::new();
    let mut longest = 0;
    for ((&start, openness), mut end) in openings.iter().zip(ends) {
        // A list that goes on to the record's end is joined from its parts.
        let mut near_end = value_ends.range(end.saturating_sub(LONG_ITEM_CHARS).max(start)..=end);
        let is_open = match openness {
            Openness::Closed => false,
            Openness::HasList => near_end.next().is_none(),
            Openness::Open => true,
        };

        if end == text.len() {
            end = end.min(start + MAX_LAST_RECORD_BYTES.max(2 * longest));
        }
        longest = longest.max(end - start);
        records.extend(is_open.then_some(start..end));
    }
    records
}

/// Returns the start of each line that opens a record, with what is known of that record.
fn openings(text: &str, found: &[FoundItem]) -> BTreeMap<usize, Openness> {
    let mut openings = BTreeMap::new();
    let mut labels = BTreeSet::new();
    for item in found {
        if let Some((start, label)) = opening_line(text, &item.first_value) {
            // A record that the model has left out may follow this one, and with no label it is not found.
            let openness = if label.is_empty() {
                Openness::Open
            } else {
                item.openness
            };
            let known = openings.entry(start).or_insert(openness);
            *known = openness.min(*known);
            labels.extend((!label.is_empty()).then_some(label));
        }
    }

    // A model leaves a record out if it has not seen a required value, or the one that selects it.
    let others = if found.is_empty() {
        starts_of_distant_lines(text)
    } else {
        let labelled = lines_with_labels(text, &labels).into_iter();
        labelled.map(|line| line.start).collect()
    };
    for start in others {
        openings.entry(start).or_insert(Openness::Open);
    }
    openings
}

/// Returns the start and the label of a value's line, if that may open a record. A sentence does not,
/// and neither does a row of a log or a table, which has more after its first value and no blank line
/// above it.
fn opening_line<'a>(text: &'a str, value: &Range<usize>) -> Option<(usize, &'a str)> {
    let line = line_around(text, value.start)?;
    let label = label_before(text, value.start)?;
    if text[line.clone()]
        .trim_end()
        .ends_with(['.', '!', '?', ';', ','])
    {
        return None;
    }

    let has_words = |part: &str| part.contains(char::is_alphanumeric);
    let ends_line = !has_words(text.get(value.end..line.end)?);
    let starts_paragraph = match line.start.checked_sub(1) {
        Some(before) => line_around(text, before).is_some_and(|above| !has_words(&text[above])),
        None => true,
    };
    (starts_paragraph || (ends_line && !label.is_empty())).then_some((line.start, label))
}

/// Returns the starts of the lines with the first label that recurs only at long distances. Those
/// open the records of a text in which no item was found because each is too long. With no such label,
/// a first line that has one may open the only record.
fn starts_of_distant_lines(text: &str) -> Vec<usize> {
    let mut by_label = HashMap::<_, Vec<usize>>::new();
    for line in lines(text) {
        if let Some(label) = label_of_line(&text[line.clone()]) {
            by_label.entry(label).or_default().push(line.start);
        }
    }

    let is_distant = |pair: &[usize]| pair[1] - pair[0] > LONG_ITEM_CHARS;
    let recurring = by_label.into_values().filter(|starts| starts.len() > 1);
    let distant = recurring.filter(|starts| starts.windows(2).all(is_distant));
    let first_line = text.lines().next().and_then(label_of_line).map(|_| vec![0]);
    distant.min().or(first_line).unwrap_or_default()
}
