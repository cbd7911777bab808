//! Cuts a text down to the lines that have some values, with the headings above them.

use std::ops::Range;

use structout_core::source::Sources;
use structout_core::tree::{Tree, Value};

use super::grid::Grid;

/// A text of at most this many bytes is shown whole.
const MAX_WHOLE_BYTES: usize = 1000;
/// What an example shows for an answer that its text does not state.
pub(super) const START: Range<usize> = 0..MAX_WHOLE_BYTES;
/// The most places of a value that are shown if it is not known which one is meant.
const MAX_PLACES: usize = 3;
/// The line that stands for those that are left out.
const OMISSION: &str = "\n...\n";

/// The parts of a text that an excerpt keeps, as byte ranges that are in order and apart.
#[derive(Clone)]
pub(crate) struct Passages(Vec<Range<usize>>);

impl Passages {
    /// Returns true if a text is long enough to be shown as an excerpt.
    pub(crate) fn may_shorten(text: &str) -> bool {
        text.len() > MAX_WHOLE_BYTES
    }

    /// Returns the lines around the `places` in the only one of the `sources`, and each of the `labelled`
    /// values with only its label. Returns `None` if that text is short, or they are over two thirds of it.
    pub(super) fn around(
        sources: &Sources,
        places: &[Range<usize>],
        labelled: &[Range<usize>],
    ) -> Option<Self> {
        let text = &*sources.all().first()?.text;
        if !Self::may_shorten(text) {
            return None;
        }

        let grid = Grid::new(text, sources.clone());
        let mut kept = Vec::new();
        for tokens in places.iter().map(|place| grid.tokens_in(place)) {
            if !tokens.is_empty() {
                let own = grid.cell_of(tokens.start).line..=grid.cell_of(tokens.end - 1).line;
                let lines = own
                    .chain(heading_line(&grid, tokens.start))
                    .chain(continuation_line(&grid, tokens.end));
                kept.extend(lines.map(|line| grid.tokens_of_line(line)));
            }
        }
        kept.extend(
            labelled
                .iter()
                .map(|place| with_label(&grid, grid.tokens_in(place))),
        );
        kept.sort_by_key(|tokens| tokens.start);
        kept.dedup_by(|next, last| {
            let is_joined = next.start <= last.end;
            if is_joined {
                last.end = last.end.max(next.end);
            }
            is_joined
        });

        let bytes_of = |tokens| {
            let bytes = grid.bytes_of(tokens);
            // A line's leading tabs keep its cells under their headings.
            text[..bytes.start].trim_end_matches('\t').len()..bytes.end
        };
        let passages: Vec<_> = kept.iter().map(bytes_of).collect();
        let size: usize = passages.iter().map(Range::len).sum();
        (size > 0 && size * 3 <= text.len() * 2).then_some(Self(passages))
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

/// Returns the places that may be meant by a `part` of an example's answer that the ranker has not placed.
/// If the text does not state it, as with a judgement, that is the start of the text.
pub(super) fn possible_places(sources: &Sources, part: &Tree) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    if let (Some(place), Some((quoting, value))) = (&part.place, part.search_key()) {
        let all = sources.find(quoting, &value);
        if all.len() <= MAX_PLACES {
            places.extend(all.ranges().cloned());
        }
        places.push(place.range.clone());
    } else if matches!(
        part.value,
        Value::Text(_) | Value::Number(_) | Value::Bool(_) | Value::Json(_)
    ) {
        places.push(START);
    }
    places
}

/// Extends a value's tokens to whole cells, back to the nearest word before it in its line.
fn with_label(grid: &Grid<'_>, value: Range<usize>) -> Range<usize> {
    let line = grid.tokens_of_line(grid.cell_of(value.start).line);
    let label = (line.start..value.start).rfind(|token| grid.tokens[*token].has_letter);
    let first = grid.cell_of(label.unwrap_or(line.start));
    first.tokens.start..grid.cell_of(value.end - 1).tokens.end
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
