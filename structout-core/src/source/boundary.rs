//! Finds the offsets in folded text at which a quote may start or end.

use std::ops::Range;

use super::currency::{after_currency, before_currency, split_last_word};
use super::digit_run::{DigitRun, runs};
use super::fold::Folded;
use super::identifier::is_mask;
use super::unicode::splits_word;

/// Says whether a quote may start or end at an offset. Inside a word or a number it may not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Boundary {
    No,
    /// The offset may be between two words or numbers, or inside one.
    Doubtful,
    Yes,
}

/// Returns the kind of boundary at each offset. `hyphens` are the offsets at which folding removed
/// a hyphen.
pub(super) fn boundaries(
    folded: &Folded,
    hyphens: impl Iterator<Item = usize>,
    identifiers: &[Range<usize>],
) -> Vec<Boundary> {
    let text = &folded.text;
    let mut boundaries = vec![Boundary::No; text.len() + 1];
    boundaries[0] = Boundary::Yes;
    for (offset, c) in text.char_indices() {
        let end = offset + c.len_utf8();
        boundaries[end] = if splits_word(c, &text[end..]) {
            Boundary::No
        } else {
            Boundary::Yes
        };
    }

    // `well-` and `known` on two lines may be two words.
    hyphens.for_each(|offset| boundaries[offset] = Boundary::Doubtful);

    for run in runs(folded, 0..text.len()) {
        mark_number(&mut boundaries, text, run);
    }
    mark_joined_words(&mut boundaries, text);
    for identifier in identifiers {
        boundaries[identifier.start + 1..identifier.end].fill(Boundary::No);
    }
    boundaries
}

/// Keeps a quote from splitting a number, or taking it without its minus sign.
fn mark_number(boundaries: &mut [Boundary], text: &str, run: DigitRun) {
    let first_digit = run.range.start + 1;
    boundaries[run.minus.map_or(first_digit, |minus| minus + 1)..run.range.end].fill(Boundary::No);
    let between = if run.is_list {
        Boundary::Yes
    } else {
        Boundary::Doubtful
    };

    // The currency of `45.00EUR` is a word of its own, unlike the letters of `RM102`.
    if text[run.range.clone()].contains(['.', ',']) {
        if before_currency(&text[..run.range.start]).is_some() && run.minus.is_none() {
            boundaries[run.range.start] = Boundary::Yes;
        }
        if after_currency(&text[run.range.end..]).is_some() {
            boundaries[run.range.end] = Boundary::Yes;
        }
    }

    // A quote may start at the digits after a lone `x`, or after a card's mask as in `XXXX4242`.
    let (_, word) = split_last_word(&text[..run.range.start]);
    if word == "x" || is_mask(word) {
        boundaries[run.range.start] = Boundary::Yes;
    }

    // A quote may not start at a one-digit denominator, so `2 tablet` is not in `1/2 tablet`.
    if is_denominator(text, &run.range) {
        boundaries[run.range.start] = Boundary::No;
    }

    for offset in run.loose {
        boundaries[offset..=offset + 1].fill(between);
    }
}

/// Returns true if the digits at `range` end a fraction such as `1/2` or `11/16`. Two digits count
/// only as a power of two, since `1/24` is more often a month and a year.
fn is_denominator(text: &str, range: &Range<usize>) -> bool {
    let Some(head) = text[..range.start].strip_suffix('/') else {
        return false;
    };
    let before = head.trim_end_matches(|c: char| c.is_ascii_digit());
    let numerator_digits = head.len() - before.len();

    let denominator = &text[range.clone()];
    let is_usual = denominator.len() == 1 || ["16", "32", "64"].contains(&denominator);
    let is_in_date_or_name = before.ends_with(|c: char| c == '/' || c.is_alphabetic());
    is_usual && (1..=denominator.len()).contains(&numerator_digits) && !is_in_date_or_name
}

/// Keeps a quote from splitting a word at a hyphen or an apostrophe, where one part alone would
/// mislead.
fn mark_joined_words(boundaries: &mut [Boundary], text: &str) {
    // `refundable` is not in `non-refundable`.
    for (offset, rest) in text.match_indices("on-") {
        let before = text[..offset].strip_suffix(['n', 'N']);
        if before.is_some_and(|before| !before.ends_with(char::is_alphabetic)) {
            boundaries[offset + rest.len()] = Boundary::No;
        }
    }

    // `Brien` is not in `O'Brien`, nor `can` in `can't`.
    for (offset, _) in text.match_indices('\'') {
        let (before, after) = (&text[..offset], &text[offset + 1..]);
        let is_surname = split_last_word(before).1 == "O" && after.starts_with(char::is_uppercase);
        if is_surname || (before.ends_with(['n', 'N']) && after.starts_with(['t', 'T'])) {
            boundaries[offset..=offset + 1].fill(Boundary::No);
        }
    }
}
