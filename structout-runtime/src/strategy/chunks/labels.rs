//! Finds the lines that head a section or open a record by their label, which is the text that they
//! start with, such as `Department:` or `##`.

use std::ops::Range;

/// A longer line is a sentence, whose first words are no label.
const MAX_LINE_BYTES: usize = 200;

/// Returns the range of each line of `text`, with its line break.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split_inclusive('\n').scan(0, |start, line| {
        let range = *start..*start + line.len();
        *start = range.end;
        Some(range)
    })
}

/// Returns the ranges of the lines of `text` that start with `label`.
pub(super) fn lines_with_label(text: &str, label: &str) -> Vec<Range<usize>> {
    let has_label = |line: &Range<usize>| text[line.clone()].trim_start().starts_with(label);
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

/// Returns the label of the value at `offset`: the start of its line, up to the value or a digit.
pub(super) fn label_before(text: &str, offset: usize) -> Option<&str> {
    let start = text.get(line_start(text, offset)?..offset)?;
    start.split(char::is_numeric).next().map(str::trim)
}

/// Returns the label of a short line whose value is not known: its `#` marks, or else its text up to
/// a colon or a digit.
pub(super) fn label_of_line(line: &str) -> Option<&str> {
    let line = line.trim();
    let end = if line.starts_with('#') {
        line.find(|letter| letter != '#')?
    } else {
        line.find(|letter: char| letter == ':' || letter.is_numeric())?
    };
    (end > 0 && line.len() <= MAX_LINE_BYTES).then(|| &line[..end])
}
