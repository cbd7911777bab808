//! Tells accounting brackets, which make a number negative, from the brackets around an aside, as
//! in `the kettle ($45.00)`.

use std::ops::Range;

use super::FoldedSource;
use super::currency::{after_currency, before_currency};
use super::layout::{Gap, is_one_of};
use super::sign::{DEDUCTIONS, Polarity};
use super::unicode::is_currency;

/// The labels of figures that may be below zero.
const RESULTS: &str = "balance income profit earnings eps margin growth change variance net \
    adjustment adjustments saldo";
/// The labels of totals and payments, which are as common in a letter as in a ledger.
const TOTALS: &str = "total subtotal due payment payments";
/// The words that need a value after them, so that what follows is no aside.
const LINKS: &str = "of was were is are to from at by";

/// Returns true if an amount in another currency stands just before the bracketed one, which is
/// then its conversion, as in `€45.00 ($50.00)`. `before` is all the text before the number.
fn is_conversion(previous: &str, before: &str) -> bool {
    let amount_start = previous.trim_end_matches(|c: char| c.is_ascii_digit() || ",.".contains(c));
    let sign = |text: &str| text.chars().next_back().filter(|c| is_currency(*c));
    sign(amount_start)
        .zip(sign(before))
        .is_some_and(|(first, second)| first != second)
}

/// If brackets enclose the number at `range`, returns what they mean, and the range with them.
/// `scale` is the length of its scale word, and `has_cents` is true if it has a fraction.
pub(super) fn bracketed(
    source: &FoldedSource<'_>,
    range: &Range<usize>,
    scale: usize,
    has_cents: bool,
) -> Option<(Polarity, Range<usize>)> {
    let text = source.folded.text.as_str();
    let (before, written) = (&text[..range.start], &text[range.clone()]);
    let scale = &text[range.end..range.end + scale];
    let is_scale_outside = scale.starts_with(')');
    let after = &text[range.end + if is_scale_outside { 0 } else { scale.len() }..];

    let head = before_currency(before).unwrap_or(before);
    let tail = after_currency(after).unwrap_or(after);
    let has_currency = head.len() < before.len() || tail.len() < after.len();
    // A table may pad the number, or have the closing bracket in a cell of its own.
    let head = head.strip_suffix(' ').unwrap_or(head).strip_suffix('(')?;
    let tail = [")", " )", " | )"]
        .iter()
        .find_map(|end| tail.strip_prefix(end))?;
    let whole = head.len()..text.len() - tail.len();

    let is_rate = scale.ends_with('%');
    let is_plain = !has_currency && scale.is_empty() && !written.contains([',', '.', '\'', ' ']);
    let (gap_before, gap_after) = (source.gap_before(whole.start), source.gap_after(whole.end));
    let (previous, next) = (head.trim_end_matches(' '), tail.trim_start_matches(' '));

    // An aside would enclose the currency or the scale too, so `$(0.12)` and `(5.2)%` are negative.
    let is_currency_outside = head.ends_with(is_currency)
        || (gap_before != Gap::Line && previous.ends_with('$') && !is_rate)
        || (has_cents && scale.is_empty() && before_currency(head).is_some());
    if (is_currency_outside && !has_currency) || (is_scale_outside && (has_cents || is_rate)) {
        return Some((Polarity::Negative, whole));
    }

    let label = source.label(whole.start);
    let is_deduction = is_one_of(label, DEDUCTIONS);
    let is_result = is_one_of(label, RESULTS);
    let is_in_column = gap_before == Gap::Column || previous.ends_with('|');
    let is_in_row = matches!(previous.as_bytes(), [.., b'0'..=b'9', b')'])
        || matches!(next.as_bytes(), [b'(', b'0'..=b'9', ..]);
    let is_value = previous.ends_with([':', '='])
        || (previous.ends_with(label) && is_one_of(label, LINKS) && gap_before == Gap::Space);
    let goes_on = matches!(gap_after, Gap::None | Gap::Space);
    let is_in_sentence = goes_on
        && next.starts_with(|c: char| {
            c.is_lowercase() || ".,;:!?-\"".contains(c) || (has_currency && c.is_alphabetic())
        });

    let polarity = if is_plain {
        // A digit or a year in brackets is mostly a count, a footnote or a date.
        let is_year =
            written.len() == 4 && (written.starts_with("19") || written.starts_with("20"));
        let is_reference = written.len() == 1 || is_year;
        let is_signed = is_deduction || is_result;
        let is_cell = is_in_column && (!goes_on || next.starts_with(['|', '(']));

        if is_cell && (is_signed || (is_in_row && !is_reference)) && !is_year {
            Polarity::Negative
        } else if !is_reference && (is_cell || ((is_signed || is_value) && !is_in_sentence)) {
            Polarity::Open
        } else if is_cell || is_in_row || written.len() > 4 {
            Polarity::Positive
        } else {
            return None;
        }
    } else if is_value {
        Polarity::Negative
    } else if is_rate {
        // A rate in brackets is mostly that of a tax or a share, as in `VAT (19%)`.
        match (is_result, is_in_column) {
            (true, true) => Polarity::Negative,
            (true, false) if !is_in_sentence => Polarity::Open,
            (false, true) if has_cents => Polarity::Open,
            _ => Polarity::Positive,
        }
    } else if is_in_sentence {
        let may_be_negative = is_in_column || (!has_currency && (is_deduction || is_result));
        if may_be_negative {
            Polarity::Open
        } else {
            Polarity::Positive
        }
    } else if is_conversion(previous, before) && !is_in_column {
        Polarity::Positive
    } else if is_in_column || is_result || (!has_currency && (is_in_row || is_deduction)) {
        Polarity::Negative
    } else if !has_currency && has_cents && (label.is_empty() || is_one_of(label, TOTALS)) {
        // After any other word, as in `Coffee (3.50)`, the brackets may as well hold a price.
        Polarity::Negative
    } else if is_deduction {
        Polarity::Either
    } else if !has_currency || gap_before == Gap::Line || is_one_of(label, TOTALS) {
        Polarity::Open
    } else {
        Polarity::Positive
    };
    Some((polarity, whole))
}
