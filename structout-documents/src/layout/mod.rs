//! Turns the words of a page into lines of text in reading order, whether they are a PDF's or OCR's.
//!
//! `layers` sets turned text and watermarks apart, `rows` finds the rows and their cells, `prose` reads columns of prose one after the other, `wrap` and
//! `wrap_above` join the lines of a wrapped cell, and `table` lines the cells up in columns. Distances are
//! in ems, which are multiples of the font's size.

mod layers;
mod prose;
mod rows;
mod table;
mod wrap;
mod wrap_above;

use hayro::kurbo::{Affine, Point, Rect};
use structout_core::document::PageBox;
use unicode_bidi::BidiInfo;

use self::rows::Cell;
use crate::error::Result;
use crate::output::{Origin, Output};

/// A word, or one character of a script without spaces.
#[derive(Clone)]
pub(crate) struct Word {
    pub(crate) text: String,
    /// The word's box on the page as that is shown.
    pub(crate) bounds: Rect,
    /// The direction of its line, in degrees clockwise. The members below are for the page turned so
    /// that the word is upright.
    pub(crate) angle: i16,
    pub(crate) left: f64,
    pub(crate) right: f64,
    pub(crate) baseline: f64,
    pub(crate) size: f64,
    /// The left of the first of the words that were drawn in one go with this one.
    pub(crate) run_left: f64,
    /// True if a space is known to follow it.
    pub(crate) ends_in_space: bool,
    /// True if its cell cuts it or its line short.
    pub(crate) is_cut: bool,
    /// The text that goes on after the word, but that its cell clips.
    pub(crate) clipped_end: String,
}

impl Word {
    /// Returns an upright word that fills a box, as a form field's value does.
    pub(crate) fn in_box(text: String, bounds: Rect, baseline: f64, size: f64) -> Self {
        Self {
            text,
            bounds,
            angle: 0,
            left: bounds.x0,
            right: bounds.x1,
            baseline,
            size,
            run_left: bounds.x0,
            ends_in_space: true,
            is_cut: false,
            clipped_end: String::new(),
        }
    }
}

/// The lines that are drawn on a page, such as a table's borders, each as a thin box.
struct Rules(Vec<Rect>);

/// Returns the transform that turns a page so that text at this `angle` is upright.
pub(crate) fn upright(angle: i16) -> Affine {
    Affine::rotate(-f64::from(angle).to_radians())
}

/// Returns true for Chinese and Japanese characters, which have no spaces between words.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ffef}')
}

/// Writes the `words` of the page with this index.
pub(crate) fn write_page(
    output: &mut Output,
    page: usize,
    words: Vec<Word>,
    rules: &[Rect],
) -> Result<()> {
    for (angle, words) in layers::layers(words) {
        let turned = rules
            .iter()
            .map(|rule| upright(angle).transform_rect_bbox(*rule));
        let rules = Rules(turned.collect());
        for flow in prose::flows(rows::rows(words, &rules)) {
            let flow = wrap_above::join_lines_above(flow, &rules);
            for line in table::lines(wrap::join_wrapped_cells(flow, &rules)) {
                if line.starts_block {
                    output.end_block()?;
                }
                for (tabs, cell) in &line.cells {
                    output.push(&"\t".repeat(*tabs))?;
                    write_cell(output, page, cell)?;
                }
                output.end_line()?;
            }
        }
    }
    Ok(())
}

fn write_cell(output: &mut Output, page: usize, cell: &Cell) -> Result<()> {
    for (index, line) in cell.lines.iter().enumerate() {
        // A cell is wrapped after a hyphen or a slash with no space.
        let is_joined = |text: &str| {
            text.strip_suffix(['-', '/'])
                .is_some_and(|stem| stem.ends_with(char::is_alphanumeric))
        };
        if let Some(last) = cell.lines[..index].last().and_then(|above| above.last())
            && !is_joined(&last.text)
            && !wrap::is_broken_amount(last, &line[0])
        {
            output.push(" ")?;
        }

        let mut pieces = Vec::new();
        for (index, word) in line.iter().enumerate() {
            if let Some(before) = line[..index].last() {
                pieces.push((separator(before, word).to_owned(), None));
            }
            let Rect { x0, y0, x1, y1 } = word.bounds;
            let bounds = [x0, y0, x1, y1].map(|side| side as f32);
            let place = PageBox { page, bounds };
            let origin = if word.is_cut {
                Origin::Clipped
            } else {
                Origin::Word
            };
            pieces.push((word.text.clone(), Some(origin(place))));
            if !word.clipped_end.is_empty() {
                pieces.push((word.clipped_end.clone(), Some(Origin::Clipped(place))));
            }
        }
        for (text, origin) in in_logical_order(pieces) {
            match origin {
                Some(origin) => output.push_from(origin, &text)?,
                None => output.push(&text)?,
            }
        }
    }
    Ok(())
}

fn is_letter(word: &Word) -> bool {
    word.text.chars().nth(1).is_none()
}

fn gap(before: &Word, word: &Word) -> f64 {
    (word.left - before.right) / before.size
}

/// Returns what stands between two words of a line.
fn separator(before: &Word, word: &Word) -> &'static str {
    /// A narrower gap is kerning.
    const MIN_SPACE: f64 = 0.13;
    /// A narrower gap between single letters is letter-spacing.
    const MIN_SPACE_BETWEEN_LETTERS: f64 = 0.24;
    /// A superscript is raised by more than this.
    const MIN_RISE: f64 = 0.2;

    let min_space = if is_letter(before) && is_letter(word) {
        MIN_SPACE_BETWEEN_LETTERS
    } else {
        MIN_SPACE
    };
    if before.ends_in_space || !before.clipped_end.is_empty() || gap(before, word) > min_space {
        return " ";
    }

    // The raised digits of `100²` or of a footnote must not lengthen the number.
    let are_digits =
        before.text.ends_with(char::is_numeric) && word.text.starts_with(char::is_numeric);
    match (before.baseline - word.baseline) / before.size {
        rise if are_digits && rise > MIN_RISE => "^",
        rise if are_digits && rise < -MIN_RISE => " ",
        _ => "",
    }
}

/// Puts the pieces of a line that has Arabic or Hebrew, which a page has from left to right, in the
/// order in which they are read. The bidirectional algorithm undoes itself on all but deeply mixed text.
fn in_logical_order(pieces: Vec<(String, Option<Origin>)>) -> Vec<(String, Option<Origin>)> {
    if pieces.iter().all(|(text, _)| text.is_ascii()) {
        return pieces;
    }
    let visual: String = pieces.iter().map(|(text, _)| &**text).collect();
    let bidi = BidiInfo::new(&visual, None);
    let Some(paragraph) = bidi.paragraphs.first().filter(|_| bidi.has_rtl()) else {
        return pieces;
    };

    let letters = pieces
        .iter()
        .flat_map(|(text, origin)| text.chars().map(|c| (c.to_string(), *origin)));
    let letters: Vec<_> = letters.collect();
    let levels = bidi.reordered_levels_per_char(paragraph, paragraph.range.clone());
    let order = BidiInfo::reorder_visual(&levels).into_iter();
    order
        .filter_map(|index| letters.get(index).cloned())
        .collect()
}

impl Rules {
    /// Counts the rules between a `word` and the position `from` on its line. A double rule counts once.
    fn count_before(&self, word: &Word, from: f64) -> usize {
        let middle = word.baseline - word.size / 3.0;
        let between = Rect::new(from, middle, word.left.max(from), middle);
        let crossing = self
            .0
            .iter()
            .filter(|rule| rule.overlaps(between) && rule.height() > rule.width());
        let mut lefts: Vec<_> = crossing.map(|rule| rule.x0).collect();
        lefts.sort_by(f64::total_cmp);
        lefts.dedup_by(|next, last| *next - *last < 1.5 * word.size);
        lefts.len()
    }

    /// Returns true if a rule runs down between two positions on a line at the height `y`.
    fn run_between(&self, left: f64, right: f64, y: f64) -> bool {
        let between = Rect::new(left, y, right, y);
        (self.0.iter()).any(|rule| rule.overlaps(between) && rule.height() > rule.width())
    }

    /// Returns true if a rule runs through the box that has these corners.
    fn divide(&self, a: impl Into<Point>, b: impl Into<Point>) -> bool {
        let between = Rect::from_points(a, b);
        self.0.iter().any(|rule| rule.overlaps(between))
    }
}
