//! Works out a source's decimal mark, and whether it groups thousands with spaces.

use std::ops::Range;

use super::FoldedSource;
use super::conventions::Convention;
use super::currency::{after_currency, before_currency};
use super::digit_run::{DigitRun, ends_in_name, is_number, split_digits};
use super::unicode::is_letter;

/// The most groups of digits that are joined into one number across `DigitRun::loose` separators.
/// `1 234 567` has three.
const MAX_PIECES: usize = 7;
/// The units after which `2.5` is surely a quantity.
const UNITS: &str = "% kg g mg t l L ml m km cm mm kWh lb lbs oz";
/// The words before which `14.30` is a time.
const CLOCK_WORDS: &str = "Uhr uur h hrs am pm AM PM";
/// The words after which `3.10` is a time, a date, a version or a heading.
const LABEL_WORDS: &str = "um am vom bis kl klo ore v version section clause ziffer punkt art";

/// How a source writes numbers, as far as its locale or its other numbers show.
#[derive(Default)]
pub(super) struct NumberFormat {
    pub(super) decimal_mark: Convention<u8>,
    groups_with_spaces: Convention<bool>,
}

/// Returns the decimal mark that the number `written` between these two texts shows, if any.
fn shown_decimal_mark(before: &str, written: &str, after: &str) -> Option<u8> {
    let (mark, fraction) = match (split_digits(written, b'.'), split_digits(written, b',')) {
        (Some((_, fraction)), None) => (b'.', fraction),
        (None, Some((_, fraction))) => (b',', fraction),
        // Where these currencies are written, the comma of `$1,234` groups thousands.
        (Some(_), Some(_)) if written.contains(',') => {
            let sign = before.trim_end_matches(' ');
            let has_currency = (sign.ends_with(['$', '£', '¥', '₹', '₩']) && !sign.ends_with("R$"))
                || after.starts_with(['円', '元', '원']);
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
        || before_currency(before).is_some()
        || after_currency(after).is_some()
        || is_followed_by(UNITS)
        || written.starts_with(&format!("0{}", char::from(mark)));

    // With nothing beside it, only a number with cents is likely to be an amount.
    let has_cents = || {
        let label = before.trim_end_matches([' ', '.', ':']);
        let word = label.rsplit(|c| !is_letter(c)).next().unwrap_or_default();
        let is_labelled = label.ends_with('§')
            || LABEL_WORDS
                .split(' ')
                .any(|known| known.eq_ignore_ascii_case(word));
        fraction.len() == 2 && !is_labelled && !is_followed_by(CLOCK_WORDS)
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

            let mark = shown_decimal_mark(before, written, after);
            if let Some(mark) = mark {
                format.decimal_mark.observe(mark);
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
            if locale.groups_with_spaces() {
                format.groups_with_spaces = Convention::Settled(true);
            } else if let Convention::Unknown = format.groups_with_spaces
                && locale.decimal_mark() == b'.'
            {
                format.groups_with_spaces = Convention::Settled(false);
            }
        }
        format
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

        let is_whole = run.loose.is_empty()
            || groups_with_spaces == Some(true)
            || (are_spaces && !source.keeps_every_reading && starts_amount(source, run));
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

/// Returns true if what precedes `run` shows that its first digits are no count before a price: a
/// minus, a currency, a colon, or the wide gap between two columns.
fn starts_amount(source: &FoldedSource<'_>, run: &DigitRun) -> bool {
    let text = source.folded.text.as_str();
    let start = run.range.start;
    let before = &text[..start];
    let is_money = text[run.range.clone()].contains([',', '.'])
        || after_currency(&text[run.range.end..]).is_some();

    // The currency of `5 € 2 100 €` belongs to the amount before it.
    let has_currency = before_currency(before)
        .is_some_and(|head| !head.trim_end_matches(' ').ends_with(char::is_numeric));
    let starts_column =
        before.ends_with(' ') && source.folded.to_written(&(start - 1..start)).len() > "\r\n".len();
    run.minus.is_some()
        || has_currency
        || (is_money && (starts_column || before.trim_end_matches(' ').ends_with(':')))
}
