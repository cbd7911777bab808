//! Reads the check boxes and radio buttons that a page draws with lines. The drawing suggests where they
//! may be, and the rendered page shows their state.

use std::ops::RangeInclusive;

use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, BezPath, Rect, Shape};
use image::GrayImage;

use super::drawing::{Drawing, shapes};
use super::render;
use super::visibility::MIN_CONTRAST;
use crate::layout::Word;
use crate::output::{CHECKED, UNCHECKED};
use crate::picture::in_grey;

/// The sides of a check box in points. A bullet is smaller.
const SIDES: RangeInclusive<f64> = 6.0..=24.0;
/// A darker shade than this is black.
const MAX_BLACK: u8 = 40;
/// The pixels to a point with which the boxes are looked at.
const SCALE: f64 = 2.0;
/// The glyphs that may tick a box. A symbol font's has no known text.
const TICKS: [&str; 8] = ["x", "X", "×", "✓", "✔", "✗", "✘", "\u{fffd}"];

/// Returns true if a path starts with a square or a circle that has a check box's size.
pub(super) fn is_square(path: &BezPath) -> bool {
    let bounds = path.bounding_box();
    has_square_sides(bounds)
        && shapes(path)
            .next()
            .is_some_and(|shape| shape.area().abs() > 0.75 * bounds.area())
}

fn has_square_sides(bounds: Rect) -> bool {
    SIDES.contains(&bounds.width()) && (0.85..1.18).contains(&(bounds.width() / bounds.height()))
}

/// Adds a word for each check box that has text on its line, and in it at most a tick.
pub(super) fn add<'a>(page: &'a Page<'a>, drawing: &Drawing<'_>, words: &mut Vec<Word>) {
    let text = || words.iter().filter(|word| !TICKS.contains(&&*word.text));
    let has_text =
        |square: &Rect| text().any(|word| square.inflate(-1.5, -1.5).overlaps(word.bounds));
    let (mut lettered, mut squares): (Vec<_>, Vec<_>) =
        squares(drawing).into_iter().partition(has_text);
    // A box that is close to one with a letter in it is for a letter too, also if that is an X.
    while let Some(filled) = lettered.pop() {
        let is_close =
            |square: &mut Rect| filled.inflate(filled.width() / 2.0, 0.0).overlaps(*square);
        lettered.extend(squares.extract_if(.., is_close));
    }

    let with_label = |square: Rect| {
        let on_line =
            text().filter(|word| (square.y0..square.y1).contains(&word.bounds.center().y));
        let distance = |word: &Word| {
            (word.left - square.x1)
                .abs()
                .min((square.x0 - word.right).abs())
        };
        let label = on_line.min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        Some((square, label.baseline, label.size))
    };
    let boxes: Vec<_> = squares.into_iter().filter_map(with_label).collect();
    let Some(region) = boxes
        .iter()
        .map(|(square, ..)| *square)
        .reduce(|a, b| a.union(b))
    else {
        return;
    };

    let (image, transform) = render(page, region.inflate(3.0, 3.0), SCALE);
    let image = in_grey(&image);
    let looks: Vec<_> = (boxes.iter())
        .map(|(square, ..)| (*square, look(*square, &image, transform)))
        .collect();
    // The boxes of one question are in a row or in a column.
    let has_empty_twin = |square: Rect| {
        let mut empty = looks.iter().filter(|(_, look)| *look == Some(Look::Empty));
        empty.any(|(other, _)| {
            let offset = other.center() - square.center();
            (other.width() / square.width() - 1.0).abs() < 0.15
                && offset.x.abs().min(offset.y.abs()) < 2.0
        })
    };

    for ((square, baseline, size), (_, look)) in boxes.into_iter().zip(&looks) {
        let text = match look {
            Some(Look::Empty) => UNCHECKED,
            Some(Look::Ticked) => CHECKED,
            Some(Look::Marked) if has_empty_twin(square) => CHECKED,
            _ => continue,
        };
        words.retain(|word| !square.contains(word.bounds.center()));
        // The word takes in the box's own rules, which would otherwise divide it from its label.
        let bounds = square.inflate(1.0, 0.0);
        words.push(Word::in_box(text.to_owned(), bounds, baseline, size));
    }
}

/// Returns the squares that stand alone, whether they are one shape or four rules.
fn squares(drawing: &Drawing<'_>) -> Vec<Rect> {
    let rules = || drawing.rules.iter().map(|rule| rule.bounds);
    let sides: Vec<_> = rules()
        .filter(|rule| SIDES.contains(&rule.width()))
        .collect();
    let mut all = drawing.squares.clone();
    for top in &sides {
        let below = sides
            .iter()
            .filter(|bottom| bottom.y0 > top.y1 && (bottom.x0 - top.x0).abs() < 1.0);
        all.extend(
            below
                .map(|bottom| top.union(*bottom))
                .find(|frame| has_square_sides(*frame)),
        );
    }

    // The rules of a table go on past its cells.
    all.retain(|square| {
        let goes_past = |rule: &Rect| {
            rule.overlaps(square.inflate(0.5, 0.5))
                && !square.inflate(2.0, 2.0).contains_rect(*rule)
        };
        rules().filter(goes_past).count() < 2
    });

    // A box may be filled and then stroked, and a radio button has a dot. The outermost shape stays.
    all.sort_by(|a, b| b.area().total_cmp(&a.area()));
    let mut squares: Vec<Rect> = Vec::new();
    for square in all {
        if !squares.iter().any(|outer| outer.contains(square.center())) {
            squares.push(square);
        }
    }

    let is_alone = |square: &Rect| {
        squares
            .iter()
            .filter(|other| other.overlaps(square.inflate(0.5, 0.5)))
            .count()
            == 1
    };
    squares.iter().copied().filter(is_alone).collect()
}

/// How a square looks on the rendered page.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    /// A frame with nothing in it.
    Empty,
    /// A square frame with a mark in it.
    Ticked,
    /// A filled square or a circle with a mark in it, or a black square. An icon looks the same.
    Marked,
}

/// Returns a square's look on the page that is rendered with this `transform`, unless the square is not
/// seen or is of one colour, as in a chart's legend.
fn look(square: Rect, page: &GrayImage, transform: Affine) -> Option<Look> {
    // These are the darkest and the lightest shade in an area.
    let shades = |area: Rect| {
        let Rect { x0, y0, x1, y1 } = transform.transform_rect_bbox(area);
        let pixels =
            (y0 as u32..=y1 as u32).flat_map(|y| (x0 as u32..=x1 as u32).map(move |x| (x, y)));
        let shades = pixels.filter_map(|(x, y)| Some(page.get_pixel_checked(x, y)?[0]));
        shades.fold((u8::MAX, 0), |(dark, light), shade| {
            (dark.min(shade), light.max(shade))
        })
    };
    let is_darker = |shade: u8, other: u8| other.saturating_sub(shade) >= MIN_CONTRAST;

    let Rect { x0, y0, .. } = square;
    let middle = square.center().y;
    let margin = square.width() / 4.0;
    let paper = shades(Rect::new(x0 - 2.5, middle, x0 - 1.0, middle)).1;
    let (frame, _) = shades(Rect::new(x0 - 0.5, middle, x0 + 1.0, middle));
    let (_, beside_frame) = shades(Rect::new(x0 + 1.0, middle, x0 + margin, middle));
    let (dark, light) = shades(square.inflate(-margin, -margin));
    let has_corner = is_darker(
        shades(Rect::new(x0 - 0.5, y0 - 0.5, x0 + 0.5, y0 + 0.5)).0,
        paper,
    );

    if !is_darker(frame, paper) {
        None
    } else if !is_darker(dark, paper) {
        Some(Look::Empty)
    } else if !is_darker(beside_frame, paper) {
        Some(if has_corner {
            Look::Ticked
        } else {
            Look::Marked
        })
    } else {
        (is_darker(dark, light) || light < MAX_BLACK).then_some(Look::Marked)
    }
}
