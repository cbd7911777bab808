//! Finds the phone numbers and card numbers that spaces divide. A quote that ends at one of those
//! spaces has most likely lost digits, though the next number may start there.

use std::ops::Range;

use super::digit_run::count_leading_digits;
use super::fold::{DigitGap, Folded};

/// How many digits a phone number has with its area code. E.164 allows fifteen at most.
const PHONE_DIGITS: Range<usize> = 9..16;
/// The lengths of the groups of digits on a payment card.
const CARD_GROUPS: [&[usize]; 2] = [&[4, 4, 4, 4], &[4, 6, 5]];
/// What may stand between two groups of a phone number. The longest come first.
const SEPARATORS: [&str; 6] = [" (", ") ", ")-", ")", " ", "-"];

/// Returns the range of each such number in the folded text, from its first digit to its last.
pub(super) fn phone_and_card_numbers(folded: &Folded) -> Vec<Range<usize>> {
    let text = folded.text.as_str();
    let mut found = Vec::new();
    let mut end = 0;
    while let Some(offset) = text[end..].find(|c: char| c.is_ascii_digit()) {
        let start = end + offset;
        let lengths;
        (lengths, end) = digit_groups(folded, start);

        let (before, number) = (&text[..start], &text[start..end]);
        if is_card(number, &lengths) || is_phone(before, number, &lengths) {
            found.push(start..end);
        }
    }
    found
}

/// Returns the lengths of the groups of digits that follow each other from `start`, and their end.
fn digit_groups(folded: &Folded, start: usize) -> (Vec<usize>, usize) {
    let text = folded.text.as_str();
    let mut lengths = vec![count_leading_digits(&text.as_bytes()[start..])];
    let mut end = start + lengths[0];
    while folded.digit_gap_at(end) != DigitGap::Apart
        && let Some(rest) = (SEPARATORS.iter()).find_map(|mark| text[end..].strip_prefix(mark))
        && let length @ 1.. = count_leading_digits(rest.as_bytes())
        // Digits that go on as an amount, a date or a time are the next value.
        && !matches!(rest.as_bytes()[length..], [b'.' | b',' | b'/' | b':', b'0'..=b'9', ..])
    {
        lengths.push(length);
        end = text.len() - rest.len() + length;
    }
    (lengths, end)
}

/// No card starts as a year does, so the headings `2023 2024 2025 2026` are none.
fn is_card(number: &str, lengths: &[usize]) -> bool {
    CARD_GROUPS.contains(&lengths) && !number.starts_with("19") && !number.starts_with("20")
}

/// A phone number starts with a plus, with an area code in brackets, or with a trunk prefix.
fn is_phone(before: &str, number: &str, lengths: &[usize]) -> bool {
    let has_area_code = before.ends_with('(') && number[lengths[0]..].starts_with(')');
    // The zero of a date such as `05-03-2018` or of cents such as `2.05` is no trunk prefix.
    let has_trunk_prefix = number.starts_with('0')
        && number.matches('-').count() < 2
        && !matches!(
            before.as_bytes(),
            [.., b'0'..=b'9', b'.' | b',' | b'/' | b':']
        );
    PHONE_DIGITS.contains(&lengths.iter().sum())
        && (before.ends_with('+') || has_area_code || has_trunk_prefix)
}
