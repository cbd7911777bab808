//! Finds the lines that head a section or open a record by their label, which is the text that they
//! start with, such as `Department:` or `## `.

use std::collections::BTreeSet;
use std::ops::Range;

/// A longer line is a sentence, whose first words are no label.
pub(super) const MAX_LINE_BYTES: usize = 200;

/// Returns the range of each line of `text`, with its line break.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split_inclusive('\n').scan(0, |start, line| {
        let range = *start..*start + line.len();
        *start = range.end;
        Some(range)
    })
}

/// Returns the ranges of the lines of `text` that start with one of the `labels`.
pub(super) fn lines_with_labels(text: &str, labels: &BTreeSet<&str>) -> Vec<Range<usize>> {
    if labels.is_empty() {
        return Vec::new();
    }

    // There may be as many labels as lines, so each line is looked up by its own prefixes.
    let lengths: BTreeSet<_> = labels.iter().map(|label| label.len()).collect();
    let has_label = |line: &Range<usize>| {
        let line = text[line.clone()].trim_start();
        let mut prefixes = lengths.iter().filter_map(|length| line.get(..*length));
        prefixes.any(|prefix| labels.contains(prefix))
    };
    lines(text).filter(has_label).collect()
}

/// Returns the start of the line that has the byte at `offset`, unless that is too far for a label.
pub(super) fn line_start(text: &str, offset: usize) -> Option<usize> {
    let mut before = text.as_bytes().get(..offset)?.iter().rev();
    match before
        .by_ref()
        .take(MAX_LINE_BYTES)
        .position(|byte| *byte == b'\n')
    {
        Some(distance) => Some(offset - distance),
        None => before.next().is_none().then_some(0),
    }
}

/// Returns the line that has the byte at `offset`, without its line break, if it is short.
pub(super) fn line_around(text: &str, offset: usize) -> Option<Range<usize>> {
    let start = line_start(text, offset)?;
    let mut rest = text.as_bytes()[start..].iter();
    match rest
        .by_ref()
        .take(MAX_LINE_BYTES)
        .position(|byte| *byte == b'\n')
    {
        Some(length) => Some(start..start + length),
        None => rest.next().is_none().then_some(start..text.len()),
    }
}

/// Returns how many `#` a Markdown heading starts with, or `None` for any other line.
pub(super) fn markdown_level(line: &str) -> Option<usize> {
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    (level > 0 && title.starts_with(' ') && line.len() <= MAX_LINE_BYTES).then_some(level)
}

/// Returns the label of the value at `offset`: a Markdown heading's marks with their space, or else the
/// start of its line, up to the value or a digit.
pub(super) fn label_before(text: &str, offset: usize) -> Option<&str> {
    let start = text.get(line_start(text, offset)?..offset)?;
    match markdown_level(start) {
        Some(level) => Some(&start[..=level]),
        None => start.split(char::is_numeric).next().map(str::trim),
    }
}

/// Returns the label of a short line whose value is not known: a Markdown heading's marks, or else its
/// text up to a colon or a digit.
pub(super) fn label_of_line(line: &str) -> Option<&str> {
    let line = line.trim();
    let is_end = |letter: char| letter == ':' || letter.is_numeric();
    let end = markdown_level(line).or_else(|| line.find(is_end))?;
    (end > 0 && line.len() <= MAX_LINE_BYTES).then(|| &line[..end])
}
