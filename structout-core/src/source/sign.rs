//! Reads the sign of a number in folded text: a minus, or one of the marks that accountants use.

use std::ops::Range;

use super::FoldedSource;
use super::brackets::bracketed;
use super::currency::{after_currency, before_currency};
use super::layout::{Gap, is_one_of};
use super::unicode::{is_currency, is_letter};

/// The marks of a credit, a debit and an overdraft. Which is negative depends on whose account it
/// is.
const LEDGER_MARKS: [&str; 5] = ["CR", "DR", "Cr", "Dr", "OD"];
/// The most letters and points in the abbreviation of a currency.
const MAX_ABBREVIATION_CHARS: usize = 4;

/// The labels of amounts that are taken off, and so are written with or without a minus.
pub(super) const DEDUCTIONS: &str = "discount discounts coupon voucher promo promotion rebate refund \
    refunds credit savings less loss losses deficit rabatt rabat nachlass skonto gutschein \
    gutschrift remise réduction descuento desconto sconto korting";
/// The letters by which a till marks how an item is taxed, as in `1.00-F`.
const TAX_FLAGS: &str = "ABCDEFNOTX";
/// The most characters before a dash that are searched for the start of a range.
const MAX_RANGE_START_CHARS: usize = 8;

/// What a mark that may be a minus says about a number's sign.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Polarity {
    /// The mark is most likely punctuation.
    Positive,
    Negative,
    /// The sign is left to the field's meaning, so neither reading is a misreading.
    Either,
    /// One of the readings is wrong, and the text does not show which.
    Open,
}

/// One way to read the sign of a number.
pub(super) struct Sign {
    pub(super) is_negative: bool,
    /// The number's text together with its sign.
    pub(super) range: Range<usize>,
    pub(super) is_doubtful: bool,
}

/// A number and the text around it, in which an accountant's sign is searched for.
struct Number<'t> {
    source: &'t FoldedSource<'t>,
    range: Range<usize>,
    /// The length of the number's fraction.
    decimals: usize,
    /// The text after the number.
    after: &'t str,
    /// The text before the number and its currency.
    head: &'t str,
    /// The text after the number and its currency.
    tail: &'t str,
    /// True if the number has a fraction or a currency.
    is_amount: bool,
}

/// Returns the offset of the minus sign that ends the text `before` a number. After a word or a
/// number, as in `A-102`, `10-20` and `10€-20€`, a hyphen is no sign.
pub(super) fn minus_sign(before: &str, after: &str) -> Option<usize> {
    // Markdown's emphasis may stand after the sign, as in `-**$5.00**`.
    let unemphasized = before_currency(before)
        .unwrap_or(before)
        .trim_end_matches("**");
    let head = before
        .strip_suffix('-')
        .or_else(|| unemphasized.strip_suffix('-'))
        .or_else(|| before.trim_end_matches(' ').strip_suffix("(-)"))?;
    let is_joined = head.ends_with(|c: char| c.is_ascii_digit() || is_letter(c) || "-%)°".contains(c))
        // The hyphen of `****-4242` follows a card's mask, which has more stars than emphasis does.
        || head.ends_with("****");

    // The currency of `2 $-5.00` belongs to the number after it, unlike that of `10 €-20 €`.
    let follows_amount = head.strip_suffix(is_currency).is_some_and(|amount| {
        amount.ends_with(char::is_numeric)
            || (amount.trim_end_matches(' ').ends_with(char::is_numeric)
                && after_currency(after).is_some())
    });
    (!is_joined && !follows_amount).then_some(head.len())
}

/// Returns the offset of a minus between a currency and its amount. The hyphen of `kr-72,50` is a
/// sign, unlike that of `5,50 kr-7,50 kr`.
fn minus_after_currency(before: &str) -> Option<usize> {
    let head = before.strip_suffix('-')?;
    let rest = before_currency(head)?.trim_end_matches(' ');
    (!rest.ends_with(char::is_numeric)).then_some(head.len())
}

/// Returns the offset of a minus that stands before an abbreviation which may be a currency that is
/// not known, as in `-Nu. 5.00`.
fn minus_before_abbreviation(before: &str) -> Option<usize> {
    let before = before.strip_suffix(' ').unwrap_or(before);
    let mut last = before.char_indices().rev().take(MAX_ABBREVIATION_CHARS + 1);
    let (minus, _) = last.find(|(_, c)| !is_letter(*c) && *c != '.')?;

    let word = before[minus..].strip_prefix('-')?;
    let is_abbreviation = word.contains('.') || word.chars().count() <= 2;
    minus_sign(&before[..=minus], "").filter(|_| word.starts_with(is_letter) && is_abbreviation)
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

/// If the text `head` before an amount ends in a dash that may be a sign or punctuation, returns
/// what it means, and its offset. `after` is the text after the amount.
fn dash(source: &FoldedSource<'_>, head: &str, after: &str) -> Option<(Polarity, usize)> {
    let is_spaced = head.ends_with(' ');
    let before = head.trim_end_matches(' ').strip_suffix('-')?;
    let previous = before.trim_end_matches(' ');

    // After another quantity, a dash makes a range. A rate starts a range only with another rate,
    // so `10%-$5.00` is none.
    let mut last = previous.chars().rev().take(MAX_RANGE_START_CHARS);
    let follows_quantity = last.find(|c| !is_letter(*c)).is_some_and(char::is_numeric)
        || before_currency(previous)
            .is_some_and(|rest| rest.trim_end().ends_with(char::is_numeric))
        || (previous.ends_with('%') && after.starts_with('%'));
    if follows_quantity || previous.ends_with('-') {
        return None;
    }

    let is_deduction = is_one_of(source.label(before.len()), DEDUCTIONS);
    let follows_colon = previous.ends_with(':')
        && matches!(source.gap_before(before.len()), Gap::Space | Gap::Column);
    // A bank statement puts the sign at the start of the amount's column.
    let starts_cell = source.gap_before(before.len()) == Gap::Column
        && source.gap_after(before.len() + 1) == Gap::Space;
    let polarity = match (is_deduction, is_spaced) {
        (true, true) => Polarity::Either,
        (true, false) => Polarity::Negative,
        _ if follows_colon || starts_cell => Polarity::Negative,
        // A dash after a currency is a sure minus only with one space before the number. Otherwise
        // `$ -` may be a ledger's zero in the column before.
        _ if previous.ends_with(is_currency) && source.gap_before(head.len()) == Gap::Space => {
            Polarity::Negative
        }
        _ if previous.ends_with(is_currency) => Polarity::Open,
        _ => Polarity::Positive,
    };
    Some((polarity, before.len()))
}

/// Returns the ways to read the sign of the number at `range`. `scale` is the length of its scale
/// word, and `decimals` that of its fraction, which suggests an amount of money.
pub(super) fn signs(
    source: &FoldedSource<'_>,
    range: Range<usize>,
    scale: usize,
    decimals: usize,
) -> Vec<Sign> {
    let text = source.folded.text.as_str();
    let before = &text[..range.start];
    let after = &text[range.end..];
    let has_cents = decimals > 0;

    if let Some(minus) = minus_sign(before, after) {
        return only_sign(true, minus..range.end);
    }
    // Without cents, a hyphen after a currency may be that of a name, as in `RM-102`.
    if has_cents && let Some(minus) = minus_after_currency(before) {
        return only_sign(true, minus..range.end);
    }
    if has_cents && let Some(minus) = minus_before_abbreviation(before) {
        return both_signs(Polarity::Open, range.clone(), minus..range.end);
    }

    let mark = bracketed(source, &range, scale, has_cents)
        .or_else(|| Number::new(source, range.clone(), decimals).sign_mark());
    match mark {
        Some((polarity, signed)) => both_signs(polarity, range, signed),
        None => only_sign(false, range),
    }
}

/// Returns the one reading of a number whose sign is sure.
fn only_sign(is_negative: bool, range: Range<usize>) -> Vec<Sign> {
    vec![Sign {
        is_negative,
        range,
        is_doubtful: false,
    }]
}

/// Returns the positive and the negative reading of a number. `unsigned` is its range without the
/// mark that has this `polarity`, and `signed` is that with the mark.
fn both_signs(polarity: Polarity, unsigned: Range<usize>, signed: Range<usize>) -> Vec<Sign> {
    let is_doubted = |sure| polarity != sure && polarity != Polarity::Either;
    vec![
        Sign {
            is_negative: false,
            range: unsigned,
            is_doubtful: is_doubted(Polarity::Positive),
        },
        Sign {
            is_negative: true,
            range: signed,
            is_doubtful: is_doubted(Polarity::Negative),
        },
    ]
}

impl<'t> Number<'t> {
    fn new(source: &'t FoldedSource<'t>, range: Range<usize>, decimals: usize) -> Self {
        let text = source.folded.text.as_str();
        let before = &text[..range.start];
        let after = &text[range.end..];

        let head = before_currency(before).unwrap_or(before);
        let tail = after_currency(after).unwrap_or(after);
        let has_currency = head.len() < before.len() || tail.len() < after.len();
        Self {
            source,
            range,
            decimals,
            after,
            head,
            tail,
            is_amount: decimals > 0 || has_currency,
        }
    }

    /// If a mark next to the number may be its sign, returns what the mark means, and the number's
    /// range with it.
    fn sign_mark(&self) -> Option<(Polarity, Range<usize>)> {
        let has_cents = self.decimals > 0;
        if has_cents
            && let Some(signed) = self
                .with_angle_brackets()
                .or_else(|| self.with_trailing_minus())
                .or_else(|| self.with_dash_at_line_end())
        {
            return Some((Polarity::Negative, signed));
        }

        if let Some(marked) = self.with_ledger_mark() {
            return Some((Polarity::Either, marked));
        }

        let (polarity, minus) = dash(self.source, self.head, self.after)?;
        self.is_amount.then_some((polarity, minus..self.range.end))
    }

    /// Returns the range with any angle brackets. Some accounting programs print a negative amount
    /// as `<45.00>`.
    fn with_angle_brackets(&self) -> Option<Range<usize>> {
        let head = self.head.strip_suffix('<')?;
        let tail = self.tail.strip_prefix('>')?;
        Some(head.len()..self.offset_of(tail))
    }

    /// Returns the range with a minus that follows the number or its currency, as in `45.00-`.
    fn with_trailing_minus(&self) -> Option<Range<usize>> {
        let rest = [self.after, self.tail]
            .into_iter()
            .find_map(|rest| rest.strip_prefix('-'))?;

        let continues_range =
            rest.starts_with(|c: char| c.is_alphanumeric() || c == '-' || is_currency(c));
        let after_flag = rest.strip_prefix(|c| TAX_FLAGS.contains(c));
        let is_tax_flag =
            self.decimals == 2 && after_flag.is_some_and(|rest| rest.starts_with([' ', '\n']));
        (!continues_range || is_tax_flag).then_some(self.range.start..self.offset_of(rest))
    }

    /// Returns the range with a dash that ends the line after one space, which is a sign. After
    /// more spaces, a dash is an empty cell.
    fn with_dash_at_line_end(&self) -> Option<Range<usize>> {
        let dash_end = self.offset_of(self.tail.strip_prefix(" -")?);
        let is_sign = self.source.gap_before(dash_end - 1) == Gap::Space
            && self.source.gap_after(dash_end) == Gap::Line;
        is_sign.then_some(self.range.start..dash_end)
    }

    /// Returns the range with a triangle, or with the mark of a credit or a debit.
    fn with_ledger_mark(&self) -> Option<Range<usize>> {
        // Japanese accounts mark a negative amount with a triangle.
        if let Some(rest) = self.head.trim_end_matches(' ').strip_suffix(['△', '▲']) {
            return Some(rest.len()..self.range.end);
        }
        if let Some(rest) = after_ledger_mark(self.tail) {
            return Some(self.range.start..self.offset_of(rest));
        }

        let rest = before_ledger_mark(self.head)?;
        let text = self.source.folded.text.as_str();
        let is_grouped = text[self.range.clone()].contains([',', '.', '\'', ' ']);
        let is_money = self.is_amount || is_grouped;
        is_money.then_some(rest.len()..self.range.end)
    }

    /// Returns the offset at which `rest`, a suffix of the folded text, starts.
    fn offset_of(&self, rest: &str) -> usize {
        self.source.folded.text.len() - rest.len()
    }
}
