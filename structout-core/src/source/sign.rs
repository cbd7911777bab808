//! Reads the sign of a number in folded text: a minus, or one of the marks that accountants use.

use std::ops::Range;

use super::currency::{after_currency, before_currency};
use super::unicode::{is_currency, is_letter};

/// The marks of a credit and a debit. Which of them is negative depends on whose account it is.
const LEDGER_MARKS: [&str; 4] = ["CR", "DR", "Cr", "Dr"];
/// The most letters and points in the abbreviation of a currency.
const MAX_ABBREVIATION_CHARS: usize = 4;

/// One way to read the sign of a number.
pub(super) struct Sign {
    pub(super) is_negative: bool,
    /// The number's text together with its sign.
    pub(super) range: Range<usize>,
    pub(super) is_doubtful: bool,
}

/// Returns the offset of the minus sign that ends the text `before` a number. After a word or a
/// number, as in `A-102` and `10-20`, a hyphen is no sign.
pub(super) fn minus_sign(before: &str) -> Option<usize> {
    let head = before
        .strip_suffix('-')
        .or_else(|| before_currency(before)?.strip_suffix('-'))?;
    let is_joined =
        head.ends_with(|c: char| c.is_ascii_digit() || is_letter(c) || "-%)°".contains(c));

    (!is_joined).then_some(head.len())
}

/// Returns the offset of a minus that stands before an abbreviation which may be a currency that is
/// not known, as in `-Nu. 5.00`.
fn minus_before_abbreviation(before: &str) -> Option<usize> {
    let before = before.strip_suffix(' ').unwrap_or(before);
    let mut last = before.char_indices().rev().take(MAX_ABBREVIATION_CHARS + 1);
    let (minus, _) = last.find(|(_, c)| !is_letter(*c) && *c != '.')?;

    let word = before[minus..].strip_prefix('-')?;
    let is_abbreviation = word.contains('.') || word.chars().count() <= 2;
    minus_sign(&before[..=minus]).filter(|_| word.starts_with(is_letter) && is_abbreviation)
}

/// If the text `after` an amount starts with the mark of a credit or a debit, returns the rest.
fn after_ledger_mark(after: &str) -> Option<&str> {
    let after = after.strip_prefix(' ').unwrap_or(after);
    LEDGER_MARKS
        .iter()
        .find_map(|mark| after.strip_prefix(mark))
        .filter(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// If the text `before` an amount ends in the mark of a credit or a debit, returns the rest.
fn before_ledger_mark(before: &str) -> Option<&str> {
    let before = before.strip_suffix(' ').unwrap_or(before);
    LEDGER_MARKS
        .iter()
        .find_map(|mark| before.strip_suffix(mark))
        .filter(|rest| !rest.ends_with(char::is_alphanumeric))
}

/// Returns the ways to read the sign of the number at `range`. `has_cents` is true if it has a
/// fraction, which suggests an amount of money.
pub(super) fn signs(text: &str, range: Range<usize>, has_cents: bool) -> Vec<Sign> {
    let before = &text[..range.start];
    let after = &text[range.end..];
    let sign = |is_negative, range, is_doubtful| Sign {
        is_negative,
        range,
        is_doubtful,
    };
    let positive = |is_doubtful| sign(false, range.clone(), is_doubtful);
    let negative = |range, is_doubtful| sign(true, range, is_doubtful);

    // The hyphen of `kr-72,50` is a sign, unlike those of `RM-102` and `5,50 kr-7,50 kr`.
    let minus_after_currency = || {
        let head = before.strip_suffix('-').filter(|_| has_cents)?;
        let rest = before_currency(head)?.trim_end_matches(' ');
        (!rest.ends_with(char::is_numeric)).then_some(head.len())
    };
    if let Some(minus) = minus_sign(before).or_else(minus_after_currency) {
        return vec![negative(minus..range.end, false)];
    }

    if has_cents && let Some(minus) = minus_before_abbreviation(before) {
        return vec![positive(true), negative(minus..range.end, true)];
    }

    // `head` and `tail` are the texts around the number and its currency.
    let head = before_currency(before).unwrap_or(before);
    let tail = after_currency(after).unwrap_or(after);
    let has_currency = head.len() < before.len() || tail.len() < after.len();
    let is_amount = has_cents || has_currency;
    let is_grouped = text[range.clone()].contains([',', '.', '\'', ' ']);

    // A short number in brackets is more likely a year or a footnote, as `(2026)` is.
    if let Some(rest) = tail.strip_prefix(')')
        && head.ends_with('(')
        && (is_amount || range.len() > 4)
    {
        // In a sentence, brackets mostly hold an aside, as in `the fee ($25) is due`.
        let mut next = rest.trim_start_matches(' ').chars();
        let is_in_sentence = next
            .next()
            .is_some_and(|c| c.is_lowercase() || ".,;".contains(c));
        let is_plain = !is_amount && !is_grouped;
        let is_aside = is_plain || (is_in_sentence && has_currency);
        let bracketed = head.len() - 1..text.len() - rest.len();
        return vec![
            positive(!is_aside),
            negative(bracketed, is_plain || is_in_sentence),
        ];
    }

    let continues_range = |c: char| c.is_alphanumeric() || c == '-' || is_currency(c);
    let trailing_minus = [after, tail]
        .into_iter()
        .find_map(|rest| rest.strip_prefix('-'))
        .filter(|rest| has_cents && !rest.starts_with(continues_range));
    if let Some(rest) = trailing_minus {
        let signed = range.start..text.len() - rest.len();
        return vec![positive(true), negative(signed, false)];
    }

    // These marks leave the sign to the field's meaning, so neither reading is a misreading.
    let triangle = head.trim_end_matches(' ').strip_suffix(['△', '▲']);
    let is_money = is_amount || is_grouped;
    let marked = match (triangle, after_ledger_mark(tail), before_ledger_mark(head)) {
        (Some(rest), ..) => Some(rest.len()..range.end),
        (_, Some(rest), _) => Some(range.start..text.len() - rest.len()),
        (.., Some(rest)) if is_money => Some(rest.len()..range.end),
        _ => None,
    };
    if let Some(marked) = marked {
        return vec![positive(false), negative(marked, false)];
    }

    // A dash and a space before an amount may be a sign, unless they follow another number.
    let spaced_minus = head
        .strip_suffix("- ")
        .filter(|head| is_amount && !head.trim_end().ends_with(char::is_numeric))
        .map(|head| negative(head.len()..range.end, true));
    std::iter::once(positive(false))
        .chain(spaced_minus)
        .collect()
}
