//! Cuts a text down to the lines that have some values, with the headings above them.

use std::ops::Range;

use structout_core::source::Sources;
use structout_core::tree::{Tree, Value};

use super::grid::Grid;

/// A text of at most this many bytes is shown whole.
const MAX_WHOLE_BYTES: usize = 1000;
/// The line that stands for those that are left out.
const OMISSION: &str = "\n...\n";

/// The whole lines that an excerpt keeps, as byte ranges that are in order and apart.
#[derive(Clone)]
pub(crate) struct Passages(Vec<Range<usize>>);

impl Passages {
    /// Returns true if a text is long enough to be shown as an excerpt.
    pub(crate) fn may_shorten(text: &str) -> bool {
        text.len() > MAX_WHOLE_BYTES
    }

    /// Returns the lines around the `places` in the only one of the `sources`. Returns `None` if that
    /// text is short, or they are over two thirds of it.
    pub(super) fn around(sources: &Sources, places: Vec<Range<usize>>) -> Option<Self> {
        let text = &*sources.all().first()?.text;
        if !Self::may_shorten(text) {
            return None;
        }

        let grid = Grid::new(text, sources.clone());
        let mut lines = Vec::new();
        for tokens in places.iter().map(|place| grid.tokens_in(place)) {
            if !tokens.is_empty() {
                lines.extend(grid.cell_of(tokens.start).line..=grid.cell_of(tokens.end - 1).line);
                lines.extend(heading_line(&grid, tokens.start));
                lines.extend(continuation_line(&grid, tokens.end));
            }
        }
        lines.sort_unstable();
        lines.dedup();

        let bytes_of = |run: &[usize]| {
            let [first, last] = [run[0], run[run.len() - 1]].map(|line| grid.tokens_of_line(line));
            let bytes = grid.bytes_of(&(first.start..last.end));
            // A line's leading tabs keep its cells under their headings.
            text[..bytes.start].trim_end_matches('\t').len()..bytes.end
        };
        let passages: Vec<_> = lines.chunk_by(|a, b| a + 1 == *b).map(bytes_of).collect();
        let kept: usize = passages.iter().map(Range::len).sum();
        (kept > 0 && kept * 3 <= text.len() * 2).then_some(Self(passages))
    }

    /// Returns the lines of an example that show its `answer`, whose values have their places. If a
    /// value has none, as a judgement does not, the start of the text is kept too.
    pub(crate) fn of_example(sources: &Sources, answer: &Tree) -> Option<Self> {
        let mut places = Vec::new();
        answer.walk("", &mut |_, part| {
            let is_stated = matches!(
                part.value,
                Value::Text(_) | Value::Number(_) | Value::Bool(_) | Value::Json(_)
            );
            match &part.place {
                Some(place) => places.push(place.range.clone()),
                None if is_stated && !part.is_quoted => places.push(0..MAX_WHOLE_BYTES),
                None => {}
            }
        });
        if places.is_empty() {
            places.push(0..MAX_WHOLE_BYTES);
        }
        Self::around(sources, places)
    }

    /// Returns the excerpt of `text`.
    pub(crate) fn excerpt(&self, text: &str) -> String {
        let passages: Vec<_> = self.0.iter().map(|bytes| &text[bytes.clone()]).collect();
        passages.join(OMISSION)
    }

    /// Returns the byte ranges of `text` that the excerpt leaves out.
    pub(crate) fn left_out(&self, text: &str) -> Vec<Range<usize>> {
        let starts = [0].into_iter().chain(self.0.iter().map(|own| own.end));
        let ends = self.0.iter().map(|own| own.start).chain([text.len()]);
        let gaps = starts.zip(ends).map(|(start, end)| start..end);
        gaps.filter(|gap| !text[gap.clone()].trim().is_empty())
            .collect()
    }
}

/// Returns the line above a token, if that may have its heading. Either no word comes before the token in
/// its line, or none does in its cell, and the cell above has words and no digits.
fn heading_line(grid: &Grid<'_>, token: usize) -> Option<usize> {
    let cell = grid.cell_of(token);
    let line_above = cell.line.checked_sub(1)?;
    let has_word = |tokens: Range<usize>| grid.tokens[tokens].iter().any(|own| own.has_letter);
    if !has_word(grid.tokens_of_line(cell.line).start..token) {
        return Some(line_above);
    }

    let above = (grid.cell_above(cell)).filter(|above| above.line == line_above)?;
    let has_digit = (grid.tokens[above.tokens.clone()].iter()).any(|own| own.has_digit);
    let is_heading = has_word(above.tokens.clone()) && !has_digit;
    (is_heading && !has_word(cell.tokens.start..token)).then_some(line_above)
}

/// Returns the line that starts with the `next` token after a value, if it is one cell. The value may go on
/// there, or be corrected.
fn continuation_line(grid: &Grid<'_>, next: usize) -> Option<usize> {
    let line = grid.cells[grid.tokens.get(next)?.cell].line;
    (grid.tokens_of_line(line).start == next && grid.lines[line].cells.len() == 1).then_some(line)
}
