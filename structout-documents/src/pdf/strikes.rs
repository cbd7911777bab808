//! Marks the words that a line strikes out, such as a cancelled amount.

use std::ops::RangeInclusive;

use hayro::hayro_interpret::TransformExt;
use hayro::hayro_syntax::object::{Array, Dict, Name};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Point, Rect};

use super::drawing::Rule;
use super::visibility::{Areas, Visibility};
use crate::layout::Word;
use crate::output::STRIKE;

/// A line that strikes a word out is this many ems above its baseline.
const HEIGHTS: RangeInclusive<f64> = 0.15..=0.5;
/// Text of more points may be a watermark, which a table's rules run through.
const MAX_TEXT_SIZE: f64 = 18.0;

pub(super) fn mark(page: &Page<'_>, rules: &[Rule], areas: &Areas<'_>, words: &mut [Word]) {
    let height = |rule: &Rule| rule.bounds.center().y;
    let mut lines: Vec<_> = rules.iter().collect();
    lines.retain(|rule| rule.bounds.width() > rule.bounds.height());
    lines.sort_by(|a, b| height(a).total_cmp(&height(b)));
    let annotated = annotated_areas(page);

    let is_struck = |word: &Word| {
        let [top, bottom] =
            [HEIGHTS.end(), HEIGHTS.start()].map(|ems| word.baseline - ems * word.size);
        let first = lines.partition_point(|line| height(line) < top);
        let mut near = lines[first..]
            .iter()
            .take_while(|line| height(line) <= bottom);
        annotated
            .iter()
            .any(|area| area.contains(word.bounds.center()))
            || near.any(|line| strikes(line, word, areas))
    };
    let mut marked: Vec<_> = words
        .iter_mut()
        .map(|word| (is_struck(word), word))
        .collect();

    // The words of one line get one pair of marks.
    let runs = marked.chunk_by_mut(|(is_a, a), (is_b, b)| {
        is_a == is_b && a.baseline == b.baseline && a.run_left == b.run_left
    });
    for run in runs.filter(|run| run[0].0) {
        run[0].1.text.insert_str(0, STRIKE);
        run[run.len() - 1].1.text.push_str(STRIKE);
    }
}

/// Returns true if a `line` at the height of a word's letters is seen to run through it.
fn strikes(line: &Rule, word: &Word, areas: &Areas<'_>) -> bool {
    let Rect { x0, x1, y0, .. } = line.bounds;
    let overhang = (word.left - x0).max(x1 - word.right);
    let middle = Point::new(word.bounds.center().x, y0);

    word.angle == 0
        && x1.min(word.right) - x0.max(word.left) > 0.8 * (word.right - word.left)
        && (word.size <= MAX_TEXT_SIZE || overhang < word.size / 4.0)
        && areas.visibility_at(middle, line.ink, line.areas_below) == Visibility::Seen
}

/// Returns the areas that a reader of the file has struck out. A viewer draws those lines itself.
fn annotated_areas(page: &Page<'_>) -> Vec<Rect> {
    let transform = page.initial_transform(true).to_kurbo();
    let area = |[ax, ay, bx, by, cx, cy, dx, dy]: [f64; 8]| {
        let corners = Rect::new(ax, ay, bx, by)
            .abs()
            .union(Rect::new(cx, cy, dx, dy).abs());
        transform.transform_rect_bbox(corners)
    };

    let annotations = page.raw().get::<Array<'_>>("Annots");
    let mut areas = Vec::new();
    for annotation in annotations.iter().flat_map(Array::filter_iter::<Dict<'_>>) {
        if annotation.get::<Name<'_>>("Subtype").as_deref() == Some(b"StrikeOut") {
            let numbers = annotation.get::<Vec<f64>>("QuadPoints").unwrap_or_default();
            areas.extend(numbers.as_chunks().0.iter().copied().map(area));
        }
    }
    areas
}
