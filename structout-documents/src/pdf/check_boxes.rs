//! Reads the check boxes and radio buttons that a page draws with lines. The drawing suggests where they
//! may be, and the rendered page shows their state.

use std::ops::RangeInclusive;

use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, BezPath, PathEl, Point, Rect, Shape};
use image::GrayImage;

use super::drawing::Drawing;
use super::render;
use super::visibility::MIN_CONTRAST;
use crate::layout::Word;
use crate::output::{CHECKED, UNCHECKED};
use crate::picture::in_grey;

/// The sides of a check box in points. A bullet is smaller.
const SIDES: RangeInclusive<f64> = 6.0..=20.0;
/// The pixels to a point with which the boxes are looked at.
const SCALE: f64 = 2.0;
/// The glyphs that may tick a box. A symbol font's has no known text.
const TICKS: [&str; 8] = ["x", "X", "×", "✓", "✔", "✗", "✘", "\u{fffd}"];

/// Returns true if a path starts with a square or a circle that has a check box's size.
pub(super) fn is_square(path: &BezPath) -> bool {
    let bounds = path.bounding_box();
    let mut shapes = (path.elements()).chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_)));
    has_square_sides(bounds)
        && shapes
            .next()
            .is_some_and(|shape| shape.area().abs() > 0.75 * bounds.area())
}

fn has_square_sides(bounds: Rect) -> bool {
    SIDES.contains(&bounds.width()) && (0.85..1.18).contains(&(bounds.width() / bounds.height()))
}

/// Adds a word for each check box that has text on its line, and in it at most a tick.
pub(super) fn add<'a>(page: &'a Page<'a>, drawing: &Drawing<'_>, words: &mut Vec<Word>) {
    let with_label = |square: Rect| {
        let text = words.iter().filter(|word| !TICKS.contains(&&*word.text));
        let inside = square.inflate(-1.5, -1.5);
        let on_line = text
            .clone()
            .filter(|word| (square.y0..square.y1).contains(&word.bounds.center().y));
        let distance = |word: &Word| {
            (word.left - square.x1)
                .abs()
                .min((square.x0 - word.right).abs())
        };
        let label = on_line.min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let is_empty = !text.clone().any(|word| inside.overlaps(word.bounds));
        is_empty.then_some((square, label.baseline, label.size))
    };
    let boxes: Vec<_> = squares(drawing)
        .into_iter()
        .filter_map(with_label)
        .collect();
    let Some(region) = boxes
        .iter()
        .map(|(square, ..)| *square)
        .reduce(|a, b| a.union(b))
    else {
        return;
    };

    let (image, transform) = render(page, region.inflate(3.0, 3.0), SCALE);
    let image = in_grey(&image);
    for (square, baseline, size) in boxes {
        if let Some(state) = state(square, &image, transform) {
            words.retain(|word| !square.contains(word.bounds.center()));
            // The word takes in the box's own rules, which would otherwise divide it from its label.
            let bounds = square.inflate(1.0, 0.0);
            words.push(Word::in_box(state.to_owned(), bounds, baseline, size));
        }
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

    // A box may be filled and then stroked, and a radio button has a dot. The outermost shape stays.
    all.sort_by(|a, b| b.area().total_cmp(&a.area()));
    let mut squares: Vec<Rect> = Vec::new();
    for square in all {
        if !squares.iter().any(|outer| outer.contains(square.center())) {
            squares.push(square);
        }
    }

    // The cells of a grid touch each other, or its rules go on past them.
    let is_alone = |square: &Rect| {
        let around = square.inflate(0.5, 0.5);
        let goes_past =
            |rule: &Rect| rule.overlaps(around) && !square.inflate(2.0, 2.0).contains_rect(*rule);
        squares
            .iter()
            .filter(|other| other.overlaps(around))
            .count()
            == 1
            && rules().filter(goes_past).count() < 2
    };
    squares.iter().copied().filter(is_alone).collect()
}

/// Returns a square's mark from the page that is rendered with this `transform`, unless the square is
/// not seen or is of one colour, as in a chart's legend.
fn state(square: Rect, page: &GrayImage, transform: Affine) -> Option<&'static str> {
    let shades = |area: Rect| {
        let Rect { x0, y0, x1, y1 } = transform.transform_rect_bbox(area);
        let pixels =
            (y0 as u32..=y1 as u32).flat_map(|y| (x0 as u32..=x1 as u32).map(move |x| (x, y)));
        let shades = pixels.filter_map(|(x, y)| Some(page.get_pixel_checked(x, y)?[0]));
        shades.fold((u8::MAX, 0), |(dark, light), shade| {
            (dark.min(shade), light.max(shade))
        })
    };
    let is_even = |area: Rect| {
        let (dark, light) = shades(area);
        light.saturating_sub(dark) < MIN_CONTRAST
    };

    let Point { x, y } = square.center();
    let margin = square.width() / 4.0;
    let inside = square.inflate(-margin, -margin);
    let paper = shades(Rect::new(square.x0 - 2.0, y, square.x0 - 2.0, y)).0;
    if is_even(Rect::new(square.x0 - 2.0, y, x, y)) {
        None
    } else if !is_even(inside) {
        Some(CHECKED)
    } else if shades(inside).0 >= paper.saturating_sub(2 * MIN_CONTRAST) {
        Some(UNCHECKED)
    } else {
        // A dot or a fill that leaves a gap to the frame checks it.
        Some(CHECKED).filter(|_| !is_even(Rect::new(square.x0 + 1.0, y, x, y)))
    }
}
