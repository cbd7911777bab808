//! Measures records by the lines that open them, such as `Item: Tea`. A record that no passage has
//! held whole does not show its length, but it ends no later than where the next one opens.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::labels::{label_before, label_of_line, line_start, lines, lines_with_label};
use super::split::LONG_ITEM_CHARS;

/// The first value of an item that was found.
pub(super) struct FirstValue {
    pub(super) range: Range<usize>,
    /// True if the rest of the item's record need not be read with it.
    pub(super) is_complete: bool,
}

/// Returns the most bytes that a record of `text` may have, of those that are not known to be
/// complete. This is 0 unless all the items that were `found` open alike.
pub(super) fn longest_open_record(text: &str, found: &[FirstValue]) -> usize {
    // Each opening line's start is mapped to whether its record is complete.
    let mut openings = BTreeMap::<usize, bool>::new();
    let mut shared_label = None;
    for value in found {
        let Some((start, label)) = opening_line(text, &value.range) else {
            return 0;
        };
        if *shared_label.get_or_insert(label) != label {
            return 0;
        }
        *openings.entry(start).or_default() |= value.is_complete;
    }

    // A model leaves a record out if it has not seen one of the required values.
    let all_starts = match shared_label {
        Some("") => Vec::new(),
        Some(label) => starts(lines_with_label(text, label)),
        None => starts_of_distant_lines(text),
    };
    for start in all_starts {
        openings.entry(start).or_default();
    }

    let ends = openings.keys().copied().skip(1).chain([text.len()]);
    let records = openings.iter().zip(ends);
    let open = records.filter(|((_, is_complete), _)| !**is_complete);
    open.map(|((start, _), end)| end - start).max().unwrap_or(0)
}

fn starts(lines: Vec<Range<usize>>) -> Vec<usize> {
    lines.into_iter().map(|line| line.start).collect()
}

/// Returns the start and the label of a value's line, if that may open a record. The rows of a log or
/// a table do not, as they have more after their first value, and no blank line above them.
fn opening_line<'a>(text: &'a str, value: &Range<usize>) -> Option<(usize, &'a str)> {
    let start = line_start(text, value.start)?;
    let label = label_before(text, value.start)?;

    let mut rest = text.get(value.end..)?.chars();
    let ends_line = rest
        .find(|letter| *letter == '\n' || letter.is_alphanumeric())
        .is_none_or(|letter| letter == '\n');
    let above = text[..start].trim_end_matches([' ', '\t', '\r']);
    let above = above.strip_suffix('\n').unwrap_or(above);
    let starts_paragraph = start == 0 || above.trim_end_matches([' ', '\t', '\r']).ends_with('\n');

    // With no label, only a value that is alone on its line differs from the start of a sentence.
    let opens = if label.is_empty() {
        ends_line && text[start..value.start].trim().is_empty()
    } else {
        ends_line || starts_paragraph
    };
    opens.then_some((start, label))
}

/// Returns the starts of the lines with the first label that recurs only at long distances. Those
/// open the records of a text in which no item was found because each is too long.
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
    distant.min().unwrap_or_default()
}
