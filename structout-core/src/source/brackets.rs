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

/// A number in brackets, and the text next to them.
struct BracketedNumber<'t> {
    /// The range of the number with its brackets.
    range: Range<usize>,
    /// All the text before the number.
    before: &'t str,
    /// The number's digits and separators.
    written: &'t str,
    /// The text from the number's end to that of its scale word. It is empty if there is none.
    scale: &'t str,
    /// The text before the opening bracket.
    head: &'t str,
    /// The text after the closing bracket.
    tail: &'t str,
    /// The gap before the opening bracket.
    gap_before: Gap,
    /// True if there is a currency within the brackets.
    has_currency: bool,
    has_cents: bool,
}

/// What the label and the layout around a bracketed number show.
struct Context<'t> {
    label: &'t str,
    /// True if the label is one of the [`DEDUCTIONS`].
    is_deduction: bool,
    /// True if the label is one of the [`RESULTS`].
    is_result: bool,
    /// True if the brackets start a table's column.
    is_in_column: bool,
    /// True if the brackets start a column, and are all of their cell.
    is_cell: bool,
    /// True if another figure stands next to the brackets.
    is_in_row: bool,
    /// True if the text before the brackets needs a value after it.
    is_value: bool,
    /// True if a sentence goes on, or has its punctuation, after the brackets.
    is_in_sentence: bool,
}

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
    let number = BracketedNumber::read(source, range, scale, has_cents)?;
    if number.has_unit_outside() {
        return Some((Polarity::Negative, number.range));
    }

    let context = number.context(source);
    let polarity = if number.is_plain() {
        number.plain_polarity(&context)?
    } else if context.is_value {
        Polarity::Negative
    } else if number.is_rate() {
        number.rate_polarity(&context)
    } else {
        number.amount_polarity(&context)
    };
    Some((polarity, number.range))
}

impl<'t> BracketedNumber<'t> {
    /// Reads the brackets around the number at `range`, if it has any.
    fn read(
        source: &'t FoldedSource<'_>,
        range: &Range<usize>,
        scale_length: usize,
        has_cents: bool,
    ) -> Option<Self> {
        let text = source.folded.text.as_str();
        let (before, written) = (&text[..range.start], &text[range.clone()]);
        let scale = &text[range.end..range.end + scale_length];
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

        Some(Self {
            range: head.len()..text.len() - tail.len(),
            before,
            written,
            scale,
            head,
            tail,
            gap_before: source.gap_before(head.len()),
            has_currency,
            has_cents,
        })
    }

    /// Returns the text before the opening bracket, without the spaces at its end.
    fn previous(&self) -> &'t str {
        self.head.trim_end_matches(' ')
    }

    fn is_rate(&self) -> bool {
        self.scale.ends_with('%')
    }

    /// Returns true if the number is only digits, with no currency, scale or separator.
    fn is_plain(&self) -> bool {
        !self.has_currency && self.scale.is_empty() && !self.written.contains([',', '.', '\'', ' '])
    }

    /// Returns true if the number's currency or scale stands outside of the brackets. An aside
    /// would enclose that too, so `$(0.12)` and `(5.2)%` are negative.
    fn has_unit_outside(&self) -> bool {
        let is_currency_outside = self.head.ends_with(is_currency)
            || (self.gap_before != Gap::Line && self.previous().ends_with('$') && !self.is_rate())
            || (self.has_cents && self.scale.is_empty() && before_currency(self.head).is_some());
        let is_scale_outside = self.scale.starts_with(')');

        (is_currency_outside && !self.has_currency)
            || (is_scale_outside && (self.has_cents || self.is_rate()))
    }

    /// Reads the label and the layout around the brackets.
    fn context<'s>(&self, source: &'s FoldedSource<'_>) -> Context<'s> {
        let label = source.label(self.range.start);
        let previous = self.previous();
        let next = self.tail.trim_start_matches(' ');
        let goes_on = matches!(source.gap_after(self.range.end), Gap::None | Gap::Space);

        let is_in_column = self.gap_before == Gap::Column || previous.ends_with('|');
        let is_in_row = matches!(previous.as_bytes(), [.., b'0'..=b'9', b')'])
            || matches!(next.as_bytes(), [b'(', b'0'..=b'9', ..]);
        let is_value = previous.ends_with([':', '='])
            || (previous.ends_with(label)
                && is_one_of(label, LINKS)
                && self.gap_before == Gap::Space);
        let continues_sentence = |c: char| {
            c.is_lowercase() || ".,;:!?-\"".contains(c) || (self.has_currency && c.is_alphabetic())
        };

        Context {
            label,
            is_deduction: is_one_of(label, DEDUCTIONS),
            is_result: is_one_of(label, RESULTS),
            is_in_column,
            is_cell: is_in_column && (!goes_on || next.starts_with(['|', '('])),
            is_in_row,
            is_value,
            is_in_sentence: goes_on && next.starts_with(continues_sentence),
        }
    }

    /// Returns what the brackets around a plain number mean, or `None` if they cannot be a sign.
    fn plain_polarity(&self, context: &Context<'_>) -> Option<Polarity> {
        let Context {
            is_cell,
            is_in_row,
            is_value,
            is_in_sentence,
            ..
        } = *context;
        let written = self.written;

        // A digit or a year in brackets is mostly a count, a footnote or a date.
        let is_year =
            written.len() == 4 && (written.starts_with("19") || written.starts_with("20"));
        let is_reference = written.len() == 1 || is_year;
        let is_signed = context.is_deduction || context.is_result;

        if is_cell && (is_signed || (is_in_row && !is_reference)) && !is_year {
            Some(Polarity::Negative)
        } else if !is_reference && (is_cell || ((is_signed || is_value) && !is_in_sentence)) {
            Some(Polarity::Open)
        } else if is_cell || is_in_row || written.len() > 4 {
            Some(Polarity::Positive)
        } else {
            None
        }
    }

    /// Returns what the brackets around a rate mean.
    fn rate_polarity(&self, context: &Context<'_>) -> Polarity {
        // A rate in brackets is mostly that of a tax or a share, as in `VAT (19%)`.
        match (context.is_result, context.is_in_column) {
            (true, true) => Polarity::Negative,
            (true, false) if !context.is_in_sentence => Polarity::Open,
            (false, true) if self.has_cents => Polarity::Open,
            _ => Polarity::Positive,
        }
    }

    /// Returns what the brackets mean around a number that is neither plain nor a rate.
    fn amount_polarity(&self, context: &Context<'_>) -> Polarity {
        let Context {
            label,
            is_deduction,
            is_result,
            is_in_column,
            is_in_row,
            ..
        } = *context;
        let has_currency = self.has_currency;

        if context.is_in_sentence {
            let may_be_negative = is_in_column || (!has_currency && (is_deduction || is_result));
            if may_be_negative {
                Polarity::Open
            } else {
                Polarity::Positive
            }
        } else if is_conversion(self.previous(), self.before) && !is_in_column {
            Polarity::Positive
        } else if is_in_column || is_result || (!has_currency && (is_in_row || is_deduction)) {
            Polarity::Negative
        } else if !has_currency && self.has_cents && (label.is_empty() || is_one_of(label, TOTALS))
        {
            // After any other word, as in `Coffee (3.50)`, the brackets may as well hold a price.
            Polarity::Negative
        } else if is_deduction {
            Polarity::Either
        } else if !has_currency || self.gap_before == Gap::Line || is_one_of(label, TOTALS) {
            Polarity::Open
        } else {
            Polarity::Positive
        }
    }
}
