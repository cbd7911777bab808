//! Marks the text that a line strikes out, such as a cancelled amount.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hayro::hayro_interpret::TransformExt;
use hayro::hayro_syntax::object::{Array, Dict, Name};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Point, Rect};

use super::drawing::{Glyph, Rule};
use super::visibility::{Areas, Visibility};
use crate::output::STRIKE;

/// A line that strikes text out is this many ems above its baseline.
const HEIGHTS: RangeInclusive<f64> = 0.15..=0.5;
/// Such a line ends within this many ems of its text. A chart's gridline goes on at both ends.
const MAX_OVERHANG: f64 = 2.0;
/// Text of more points may be a watermark, which a table's rules run through.
const MAX_TEXT_SIZE: f64 = 18.0;

/// Puts marks around each run of `glyphs` that one of the `lines` or an annotation strikes out.
pub(super) fn mark<'a>(
    page: &Page<'_>,
    lines: impl Iterator<Item = &'a Rule>,
    areas: &Areas<'_>,
    glyphs: &mut [Glyph],
) {
    let mut glyphs: Vec<_> = glyphs.iter_mut().collect();
    glyphs.retain(|glyph| !glyph.is_clipped && !glyph.text.trim().is_empty());

    let annotated = annotated_areas(page);
    let is_annotated =
        |glyph: &&mut Glyph| annotated.iter().any(|area| area.contains(glyph.centre()));
    let mut is_struck: Vec<_> = glyphs.iter().map(is_annotated).collect();
    for (line, crossed) in crossings(lines, &glyphs) {
        let crossed_glyphs: Vec<_> = crossed.iter().map(|index| &*glyphs[*index]).collect();
        if strikes(line, &crossed_glyphs, areas) {
            crossed.iter().for_each(|index| is_struck[*index] = true);
        }
    }

    let mut marked: Vec<_> = is_struck.into_iter().zip(glyphs).collect();
    let runs = marked.chunk_by_mut(|(is_a, a), (is_b, b)| {
        let step = b.origin - a.origin;
        *is_a && *is_b && step.x.abs() < a.width + 0.9 * a.size && step.y.abs() < a.size / 2.0
    });
    for run in runs.filter(|run| run[0].0) {
        run[0].1.text.insert_str(0, STRIKE);
        run[run.len() - 1].1.text.push_str(STRIKE);
    }
}

/// Returns each line that runs through upright glyphs, with their indexes.
fn crossings<'a>(
    lines: impl Iterator<Item = &'a Rule>,
    glyphs: &[&mut Glyph],
) -> Vec<(&'a Rule, Vec<usize>)> {
    let height = |line: &Rule| line.bounds.center().y;
    let mut lines: Vec<_> = lines
        .filter(|line| line.bounds.width() > line.bounds.height())
        .collect();
    lines.sort_by(|a, b| height(a).total_cmp(&height(b)));

    let mut crossed = BTreeMap::<_, Vec<_>>::new();
    for (index, glyph) in glyphs.iter().enumerate() {
        let [top, bottom] =
            [HEIGHTS.end(), HEIGHTS.start()].map(|ems| glyph.origin.y - ems * glyph.size);
        let first = lines.partition_point(|line| height(line) < top);
        for line in (first..lines.len()).take_while(|line| height(lines[*line]) <= bottom) {
            let bounds = lines[line].bounds;
            if glyph.along.x > 10.0 * glyph.along.y.abs()
                && bounds.height() < 1.5 * glyph.size
                && (bounds.x0..bounds.x1).contains(&glyph.centre().x)
            {
                crossed.entry(line).or_default().push(index);
            }
        }
    }
    crossed
        .into_iter()
        .map(|(line, glyphs)| (lines[line], glyphs))
        .collect()
}

/// Returns true if a `line` is seen to strike out the glyphs that it has `crossed`.
fn strikes(line: &Rule, crossed: &[&Glyph], areas: &Areas<'_>) -> bool {
    let Rect { x0, x1, .. } = line.bounds;
    let nearest = |distance: &dyn Fn(&Glyph) -> f64| {
        let distances = crossed.iter().map(|glyph| distance(glyph) / glyph.size);
        distances.fold(f64::MAX, f64::min)
    };
    let before = nearest(&|glyph| glyph.origin.x - x0);
    let after = nearest(&|glyph| x1 - glyph.origin.x - glyph.width);
    let is_of_text = if crossed[0].size <= MAX_TEXT_SIZE {
        before.min(after) < MAX_OVERHANG
    } else {
        before.abs().max(after.abs()) < MAX_OVERHANG / 8.0
    };

    let point = Point::new(crossed[0].centre().x, line.bounds.center().y);
    let has_word = crossed
        .iter()
        .any(|glyph| glyph.text.contains(char::is_alphanumeric));
    is_of_text
        && has_word
        && areas.visibility_at(point, line.ink, line.areas_below) == Visibility::Seen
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
