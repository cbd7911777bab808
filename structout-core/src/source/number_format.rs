//! Works out a source's decimal mark, and whether it groups thousands with spaces.

use std::ops::Range;

use super::FoldedSource;
use super::conventions::Convention;
use super::currency::{after_currency, before_currency, split_last_word};
use super::digit_run::{DigitRun, ends_in_name, is_number, split_digits};
use super::layout::{Gap, is_one_of};
use super::unicode::is_letter;

/// The most groups of digits that are joined into one number across `DigitRun::loose` separators.
/// `1 234 567` has three.
const MAX_PIECES: usize = 7;
/// The units after which `2.5` is surely a quantity.
const UNITS: &str = "% kg g mg t l L ml m km cm mm kWh lb lbs oz";
/// The words before which `14.30` is a time.
const CLOCK_WORDS: &str = "Uhr uur h hrs am pm AM PM";
/// The words after which `3.10` or `10,11` is a time, a date, a version, a reference or a list.
const LABEL_WORDS: &str = "um am vom bis kl klo ore v version section clause ziffer punkt art nr no \
    number nummer ref invoice rechnung date datum time zeit pages pp rooms items seiten";
/// The currencies of countries that write a decimal point, and hardly ever three decimals.
const DECIMAL_POINT_CURRENCIES: &str = "usd gbp inr rs jpy cny rmb krw aud nzd sgd hkd myr rm php thb \
    aed pkr ngn kes";
/// The labels of a count, which may have a price after it.
const COUNT_WORDS: &str = "qty quantity count units menge anzahl qté quantité antal cantidad";
/// The labels of a sum, which has no count before it.
pub(super) const SUM_WORDS: &str =
    "total ttc ht tva montant somme summe gesamt totalt summa razem celkem итого";

/// How a source writes numbers, as far as its locale or its other numbers show.
#[derive(Default)]
pub(super) struct NumberFormat {
    decimal_mark: Convention<u8>,
    /// True if the locale or an amount of money shows the decimal mark.
    is_mark_of_money: bool,
    groups_with_spaces: Convention<bool>,
}

fn has_currency(before: &str, after: &str) -> bool {
    before_currency(before).is_some() || after_currency(after).is_some()
}

/// Returns true if a number with two decimals can as well be a time, a day or a year with its
/// month, or two numbers of a list.
fn has_other_meaning(written: &str) -> bool {
    let pair = |mark| {
        let (first, second) = written.split_once(mark)?;
        Some((first.parse::<u32>().ok()?, second.parse::<u32>().ok()?))
    };
    matches!(
        pair('.'),
        Some((0..=24, 0..60) | (1..=31 | 1900..2100, 1..=12))
    ) || pair(',').is_some_and(|(first, second)| first < second)
}

/// Returns the decimal mark that the number at `range` shows, if any.
fn shown_decimal_mark(source: &FoldedSource<'_>, range: Range<usize>) -> Option<u8> {
    let text = source.folded.text.as_str();
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let written = &text[range.clone()];
    let (mark, fraction) = match (split_digits(written, b'.'), split_digits(written, b',')) {
        (Some((_, fraction)), None) => (b'.', fraction),
        (None, Some((_, fraction))) => (b',', fraction),
        // In the countries of these currencies, the comma of `$1,234` groups thousands. Brazil,
        // whose sign is `R$`, has a decimal comma.
        (Some(_), Some(_)) if written.contains(',') => {
            let sign = before.trim_end_matches([' ', '(']);
            let has_currency = (sign.ends_with(['$', '£', '¥', '₹', '₩']) && !sign.ends_with("R$"))
                || after.starts_with(['円', '元', '원'])
                || is_one_of(
                    split_last_word(sign.trim_end_matches('.')).1,
                    DECIMAL_POINT_CURRENCIES,
                );
            return has_currency.then_some(b'.');
        }
        _ => return None,
    };

    let rest = after.strip_prefix(' ').unwrap_or(after);
    let is_followed_by = |words: &str| {
        let mut tails = words.split(' ').filter_map(|word| rest.strip_prefix(word));
        tails.any(|tail| !tail.starts_with(is_letter))
    };
    let is_quantity = written.matches(['.', ',']).count() > 1
        || has_currency(before, after)
        || is_followed_by(UNITS)
        || written.starts_with(&format!("0{}", char::from(mark)));

    // With nothing beside it, only a number with cents is likely to be an amount.
    let has_cents = || {
        let label = before.trim_end_matches([' ', '.', ':']);
        let word = label.rsplit(|c| !is_letter(c)).next().unwrap_or_default();
        let is_labelled = label.ends_with(['§', '#']) || is_one_of(word, LABEL_WORDS);

        // A price mostly ends its line or its cell, and a time or a date is in a range or a
        // sentence.
        let is_in_text = matches!(source.gap_after(range.end), Gap::None | Gap::Space)
            && rest.starts_with(|c: char| c.is_alphabetic() || ".,-".contains(c));
        let ends_range = before
            .trim_end_matches(' ')
            .strip_suffix('-')
            .is_some_and(|low| low.trim_end_matches(' ').ends_with(char::is_numeric));
        let is_other = (is_in_text || ends_range) && has_other_meaning(written);
        fraction.len() == 2 && !is_labelled && !is_other && !is_followed_by(CLOCK_WORDS)
    };
    (is_quantity || has_cents()).then_some(mark)
}

impl NumberFormat {
    /// Takes the format from the locale of `source`, or else from its `runs` of digits.
    pub(super) fn of(source: &FoldedSource<'_>, runs: &[DigitRun]) -> Self {
        let text = source.folded.text.as_str();
        let mut format = Self::default();
        if source.keeps_every_reading {
            return format;
        }

        for run in runs {
            let before = &text[..run.range.start];
            let written = &text[run.range.clone()];
            let after = &text[run.range.end..];
            let has_loose_comma = run.loose.iter().any(|at| text.as_bytes()[*at] == b',');
            if has_loose_comma
                || !written.contains(['.', ',', ' '])
                || !is_number(written)
                || ends_in_name(before)
            {
                continue;
            }

            let mark = shown_decimal_mark(source, run.range.clone());
            if let Some(mark) = mark {
                format.decimal_mark.observe(mark);
                format.is_mark_of_money |=
                    has_currency(before, after) || written.matches(['.', ',']).count() > 1;
            }

            // Only an amount of a thousand or more shows how thousands are grouped.
            let whole = mark.and_then(|mark| written.split(char::from(mark)).next());
            if written.contains(' ') {
                let is_amount = mark.is_some() || after_currency(after).is_some();
                if is_amount && (run.loose.is_empty() || starts_amount(source, run)) {
                    format.groups_with_spaces.observe(true);
                }
            } else if whole.is_some_and(|whole| whole.len() > 3) {
                format.groups_with_spaces.observe(false);
            }
        }

        if let Some(locale) = source.locale {
            format.decimal_mark = Convention::Settled(locale.decimal_mark());
            format.is_mark_of_money = true;
            if locale.groups_with_spaces() {
                format.groups_with_spaces = Convention::Settled(true);
            } else if format.groups_with_spaces.settled().is_none() && locale.decimal_mark() == b'.'
            {
                format.groups_with_spaces = Convention::Settled(false);
            }
        }
        format
    }

    /// Returns the decimal mark of the number `written` between these two texts, if it is settled.
    pub(super) fn decimal_mark(&self, before: &str, written: &str, after: &str) -> Option<u8> {
        // Money seldom has three decimals, so a mark that only a weight or a bare number shows does
        // not make a fraction of `1.250 €`.
        self.decimal_mark.settled().filter(|mark| {
            self.is_mark_of_money
                || !written.contains(char::from(*mark))
                || !has_currency(before, after)
        })
    }

    /// Returns each part of `run`, from one loose separator to another, that may be a number.
    pub(super) fn possible_numbers(
        &self,
        source: &FoldedSource<'_>,
        run: &DigitRun,
    ) -> Vec<Range<usize>> {
        let text = source.folded.text.as_str();
        let are_spaces = run.loose.iter().all(|at| text.as_bytes()[*at] == b' ');
        let groups_with_spaces = self.groups_with_spaces.settled().filter(|_| are_spaces);

        let is_whole = run.loose.is_empty() || groups_with_spaces == Some(true);
        if is_whole && is_number(&text[run.range.clone()]) {
            return vec![run.range.clone()];
        }

        let are_apart = run.is_list || groups_with_spaces == Some(false);
        let max_pieces = if are_apart { 1 } else { MAX_PIECES };
        let ends: Vec<_> = run.loose.iter().copied().chain([run.range.end]).collect();
        let starts = std::iter::once(run.range.start).chain(run.loose.iter().map(|at| at + 1));
        let from = |(first, start)| {
            ends[first..]
                .iter()
                .take(max_pieces)
                .map(move |end| start..*end)
        };
        starts
            .enumerate()
            .flat_map(from)
            .filter(|range| is_number(&text[range.clone()]))
            .collect()
    }
}

/// Returns true if what precedes the amount `run` shows that its first digits are no count before a
/// price: a minus, a currency, a colon, or the label of a sum in its own column.
fn starts_amount(source: &FoldedSource<'_>, run: &DigitRun) -> bool {
    let text = source.folded.text.as_str();
    let before = text[..run.range.start].trim_end_matches(' ');

    // The currency of `5 € 2 100 €` belongs to the amount before it.
    let has_currency = before_currency(before)
        .is_some_and(|head| !head.trim_end_matches(' ').ends_with(char::is_numeric));
    // Few countries have both a decimal point and spaces between thousands. Those put the
    // currency's letters first, as in `R 1 234.50` or `CHF 1 234.50`.
    if text[run.range.clone()].contains('.') {
        return has_currency && before.ends_with(is_letter);
    }

    let label = source.label(run.range.start);
    run.minus.is_some()
        || has_currency
        || (before.ends_with(':') && !is_one_of(label, COUNT_WORDS))
        || (source.gap_before(run.range.start) == Gap::Column && is_one_of(label, SUM_WORDS))
}
