//! Divides a page's words into those that are read together: the body, text in each other direction,
//! and watermarks.

use std::collections::BTreeMap;

use hayro::kurbo::Rect;

use super::rows::{Cell, rows};
use super::{Rules, Word};

/// A watermark is at least this many times the size of the text that it lies on.
const MIN_WATERMARK_RATIO: f64 = 2.5;
/// More large words than this are a poster's or a title page's own text.
const MAX_WATERMARK_WORDS: usize = 32;
/// A turned heading has at most this many words.
const MAX_HEADING_WORDS: usize = 6;
/// Turned headings that stand side by side are at least this many ems apart, unlike a note's lines.
const MIN_HEADING_DISTANCE: f64 = 1.6;

/// Returns each layer's direction and words, in reading order.
pub(super) fn layers(words: Vec<Word>) -> Vec<(i16, Vec<Word>)> {
    let mut by_angle = BTreeMap::<_, Vec<_>>::new();
    for word in words {
        by_angle.entry(word.angle).or_default().push(word);
    }
    let mut layers: Vec<_> = by_angle.into_iter().collect();
    layers.sort_by_key(|(_, words)| std::cmp::Reverse(words.len()));

    let Some(((body_angle, body), others)) = layers.split_first_mut() else {
        return layers;
    };
    for (angle, words) in others {
        if *body_angle == 0 && angle.abs() == 90 {
            body.extend(take_headings(words));
        }
    }
    let watermark = (*body_angle, take_watermark(body));
    layers.push(watermark);
    layers
}

/// Removes the large words that lie on a line of small ones.
fn take_watermark(words: &mut Vec<Word>) -> Vec<Word> {
    let mut sizes: Vec<_> = words.iter().map(|word| word.size).collect();
    sizes.sort_by(f64::total_cmp);
    let usual = sizes.get(sizes.len() / 2).copied().unwrap_or_default();
    let is_large = |word: &Word| word.size >= MIN_WATERMARK_RATIO * usual;

    let large = words.iter().filter(|word| is_large(word));
    if large.clone().count() > MAX_WATERMARK_WORDS {
        return Vec::new();
    }
    let lies_on_text = |word: &&Word| {
        // The box reaches past capital letters, so a heading's box may touch the next line.
        let letters = word.bounds.inflate(0.0, -word.size / 5.0);
        (words.iter()).any(|other| !is_large(other) && letters.contains(other.bounds.center()))
    };
    let baselines: Vec<_> = large
        .filter(lies_on_text)
        .map(|word| word.baseline)
        .collect();
    let is_watermark = |word: &mut Word| is_large(word) && baselines.contains(&word.baseline);
    words.extract_if(.., is_watermark).collect()
}

/// Removes the turned `words` if they are short lines side by side, as the headings of narrow columns
/// are, and returns them as upright words in the same places.
fn take_headings(words: &mut Vec<Word>) -> Vec<Word> {
    let bounds = |cell: &Cell| {
        let boxes = cell.words().map(|word| word.bounds);
        boxes
            .reduce(|all, bounds| all.union(bounds))
            .unwrap_or_default()
    };
    let lines = rows(words.clone(), &Rules(Vec::new()));
    let are_headings = lines.len() > 1
        && lines.iter().all(
            |line| matches!(&line.cells[..], [only] if only.words().count() <= MAX_HEADING_WORDS),
        )
        && lines.windows(2).all(|pair| {
            let (before, next) = (&pair[0], &pair[1]);
            next.top - before.bottom >= MIN_HEADING_DISTANCE * next.size
                && next.cells[0].overlaps(before.cells[0].left, before.cells[0].right)
        });
    if !are_headings {
        return Vec::new();
    }

    words.clear();
    let cells = lines.iter().map(|line| &line.cells[0]);
    let baseline = cells
        .clone()
        .map(|cell| bounds(cell).y1)
        .fold(f64::MIN, f64::max);
    let mut upright = Vec::new();
    for cell in cells {
        // The words share the width of their line, which keeps them in order.
        let Rect { x0, x1, .. } = bounds(cell);
        let width = (x1 - x0) / cell.words().count() as f64;
        upright.extend(cell.words().enumerate().map(|(index, word)| Word {
            angle: 0,
            left: x0 + width * index as f64,
            right: x0 + width * (index + 1) as f64,
            run_left: x0,
            baseline,
            ends_in_space: true,
            ..word.clone()
        }));
    }
    upright
}
