//! Joins a page's glyphs into words, in the order in which they are drawn.

use std::collections::BTreeMap;

use hayro::kurbo::Rect;
use icu_normalizer::ComposingNormalizerBorrowed;
use unicode_bidi::{BidiClass, bidi_class};

use super::drawing::Glyph;
use super::visibility::{Areas, Visibility};
use crate::layout::{Word, is_unspaced, upright};

/// The gaps in ems between the glyphs of one word.
const WORD_GAPS: std::ops::Range<f64> = -0.3..0.13;
/// The gaps in ems between words that are drawn in one go.
const RUN_GAPS: std::ops::Range<f64> = -0.3..0.9;
/// Glyphs whose baselines or origins are nearer than this many ems have the same.
const SAME_PLACE: f64 = 0.1;
/// How many ems a word's box reaches above its baseline, and below it.
const ASCENT: f64 = 0.85;
const DESCENT: f64 = 0.22;
/// Text that is turned by at most this many degrees, as on a crooked scan, is read with upright text.
const MAX_SKEW: f64 = 6.0;

/// The most characters of a line's clipped end that are read.
const MAX_CLIPPED_END: usize = 32;

/// What stands for a number of which only a part is seen.
pub(super) const CUT_NUMBER: &str = "[cut off]";

/// Corrects the widths in each font that the file lacks. The interpreter stretches a substitute's glyphs
/// to those widths, and so their transforms stretch the widths again. Such a font is known by its glyphs
/// following each other as if they were not stretched.
pub(super) fn undo_stretch(glyphs: &mut [Glyph]) {
    let unstretched = |glyph: &Glyph| glyph.width * glyph.size / glyph.along.length();
    let mut votes = BTreeMap::<_, i64>::new();
    for pair in glyphs.windows(2) {
        let distance = pair[0].origin.distance(pair[1].origin);
        let fits =
            |width: f64| i64::from((width - distance).abs() < SAME_PLACE / 4.0 * pair[0].size);
        *votes.entry(pair[0].font).or_default() +=
            fits(unstretched(&pair[0])) - fits(pair[0].width);
    }

    for glyph in glyphs {
        if votes.get(&glyph.font).is_some_and(|votes| *votes > 0) {
            glyph.width = unstretched(glyph);
        }
    }
}

/// Returns the words of the `glyphs` that are not hidden, each with how it is seen.
pub(super) fn words(glyphs: &[Glyph], areas: &Areas<'_>) -> Vec<(Word, Visibility)> {
    let mut words: Vec<(Word, Visibility)> = Vec::new();
    let mut previous: Option<&Glyph> = None;
    for glyph in glyphs {
        // Some programs make text bold by drawing each glyph again.
        let is_copy = |other: &Glyph| {
            other.text == glyph.text
                && other.origin.distance(glyph.origin) < SAME_PLACE * glyph.width
        };
        if previous.replace(glyph).is_some_and(is_copy) {
            continue;
        }

        let visibility = areas.visibility(glyph);
        let mut word = word_of(glyph);
        let is_blank = word.text.trim().is_empty();
        if let Some((last, last_visibility)) = words.last_mut()
            && last.angle == word.angle
            && (last.baseline - word.baseline).abs() < SAME_PLACE * last.size
        {
            let gap = (word.left - last.right) / last.size;
            let goes_on = WORD_GAPS.contains(&gap) && !last.ends_in_space;
            if RUN_GAPS.contains(&gap) {
                word.run_left = last.run_left;
                last.ends_in_space |= is_blank;
            }
            if goes_on
                && !is_blank
                && visibility == *last_visibility
                && !word.text.starts_with(is_unspaced)
                && !last.text.ends_with(is_unspaced)
            {
                last.text += &word.text;
                last.is_cut |= word.is_cut;
                last.right = last.right.max(word.right);
                last.bounds = last.bounds.union(word.bounds);
                continue;
            }
        }
        if !is_blank && visibility != Visibility::Hidden && word.bounds.is_finite() {
            words.push((word, visibility));
        }
    }
    mark_cut_numbers(&mut words);
    keep_clipped_ends(&mut words, areas.page);
    words
}

/// Gives the last word that is seen of a line the short rest of it that its cell clips, since a name
/// without its end would pass for a whole one. A rest with digits or off the page stays hidden.
fn keep_clipped_ends(words: &mut [(Word, Visibility)], page: Rect) {
    let goes_on = |(a, _): &(Word, _), (b, visibility): &(Word, _)| {
        *visibility == Visibility::Clipped && a.run_left == b.run_left && a.baseline == b.baseline
    };
    for line in words.chunk_by_mut(goes_on) {
        let mut rest = String::new();
        for pair in line.windows(2) {
            let (before, word) = (&pair[0].0, &pair[1].0);
            if before.ends_in_space || word.left - before.right >= WORD_GAPS.end * before.size {
                rest.push(' ');
            }
            rest += &word.text;
        }

        let is_on_page = |(word, _): &(Word, _)| page.contains(word.bounds.center());
        if rest.chars().count() <= MAX_CLIPPED_END
            && !rest.contains(char::is_numeric)
            && line.iter().all(is_on_page)
        {
            line[0].0.clipped_end = rest;
        } else {
            line[0].0.is_cut = true;
        }
    }
}

/// Replaces the part that is seen of a number which is clipped, since that would read as another number.
fn mark_cut_numbers(words: &mut [(Word, Visibility)]) {
    let is_of_number = |c: char| c.is_numeric() || matches!(c, '.' | ',');
    for index in 1..words.len() {
        let [(left, left_visibility), (right, right_visibility)] = &mut words[index - 1..=index]
        else {
            continue;
        };
        let is_one_number = !left.ends_in_space
            && WORD_GAPS.contains(&((right.left - left.right) / left.size))
            && (left.baseline - right.baseline).abs() < SAME_PLACE * left.size
            && [&left.text, &right.text]
                .iter()
                .all(|text| text.contains(char::is_numeric))
            && (left.text.ends_with(is_of_number) && right.text.starts_with(is_of_number));
        match (
            *left_visibility == Visibility::Clipped,
            *right_visibility == Visibility::Clipped,
        ) {
            (false, true) if is_one_number => {
                left.text = left.text.trim_end_matches(is_of_number).to_owned() + CUT_NUMBER
            }
            (true, false) if is_one_number => {
                right.text = CUT_NUMBER.to_owned() + right.text.trim_start_matches(is_of_number)
            }
            _ => {}
        }
    }
}

fn word_of(glyph: &Glyph) -> Word {
    let degrees = glyph.along.atan2().to_degrees();
    let right_angle = (degrees / 90.0).round() * 90.0;
    let angle = if (degrees - right_angle).abs() <= MAX_SKEW {
        right_angle
    } else {
        degrees.round()
    };
    let angle = if angle == -180.0 { 180 } else { angle as i16 };

    let turn = upright(angle);
    let origin = turn * glyph.origin;
    let size = glyph.size;
    let bounds = Rect::new(
        origin.x,
        origin.y - ASCENT * size,
        origin.x + glyph.width,
        origin.y + DESCENT * size,
    );
    Word {
        text: text_of(glyph),
        bounds: turn.inverse().transform_rect_bbox(bounds),
        angle,
        left: bounds.x0,
        right: bounds.x1,
        baseline: origin.y,
        size,
        run_left: bounds.x0,
        ends_in_space: false,
        is_cut: glyph.is_cut,
        clipped_end: String::new(),
    }
}

/// Returns a glyph's text. One that is not known leaves a mark, so that a number is not shortened.
fn text_of(glyph: &Glyph) -> String {
    let mut text = String::new();
    for c in glyph.text.chars() {
        match c {
            // Fonts name a Chinese character by its radical, and have ligatures and Arabic letters' shapes.
            '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => {
                text +=
                    &ComposingNormalizerBorrowed::new_nfkc().normalize(c.encode_utf8(&mut [0; 4]));
            }
            // A soft hyphen that is drawn is a hyphen, and often a minus.
            '\u{ad}' => text.push('-'),
            _ if c.is_whitespace() => text.push(' '),
            '\u{e000}'..='\u{f8ff}' => text.push(char::REPLACEMENT_CHARACTER),
            _ if c.is_control() => text.push(char::REPLACEMENT_CHARACTER),
            _ => text.push(c),
        }
    }
    // A line is later read from its right end, which must leave a ligature's letters in their order.
    if !text.is_ascii()
        && text.starts_with(|c| matches!(bidi_class(c), BidiClass::R | BidiClass::AL))
    {
        text = text.chars().rev().collect();
    }
    if text.is_empty() {
        text.push(if glyph.is_blank {
            ' '
        } else {
            char::REPLACEMENT_CHARACTER
        });
    }
    text
}
