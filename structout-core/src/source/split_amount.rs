//! Reads an amount that has a space after its separator, as OCR leaves `12. 50` and `$1, 234.50`.

use super::currency::{after_currency, before_currency};
use super::digit_run::{DigitRun, count_leading_digits, split_digits};
use super::fraction::Composite;
use super::layout::{Gap, is_one_of};
use super::number::canonical;
use super::number_format::SUM_WORDS;
use super::sign::signs;
use super::{FoldedSource, Mention};

/// The length of a group of thousands with its cents, such as `234.50`.
const LAST_GROUP_BYTES: usize = 6;

/// Reads the amount whose first digits are `run`. It is doubtful unless a currency or the label of
/// a sum shows that it is money, since a sentence or a list may have two numbers there.
pub(super) fn split_amount(source: &FoldedSource<'_>, run: &DigitRun) -> Option<Composite> {
    let text = source.folded.text.as_str();
    let (before, after) = (&text[..run.range.start], &text[run.range.end..]);
    let rest = after.strip_prefix(['.', ','])?.strip_prefix(' ')?;
    if source.gap_after(run.range.end + 1) != Gap::Space {
        return None;
    }

    let has_thousands = count_leading_digits(rest.as_bytes()) == 3;
    let length = if has_thousands { LAST_GROUP_BYTES } else { 2 };
    let (last, tail) = rest.split_at_checked(length)?;
    let range = run.range.start..text.len() - tail.len();
    let ends_cell = matches!(source.gap_after(range.end), Gap::Line | Gap::Column)
        || after_currency(tail).is_some();
    let starts_money =
        before_currency(before).is_some() || is_one_of(source.label(range.start), SUM_WORDS);

    // A comma and a space mostly stand between the numbers of a list, as in `2, 100.00`.
    let is_money = starts_money || (!has_thousands && after_currency(tail).is_some());
    let continues = matches!(tail.as_bytes(), [b'0'..=b'9', ..] | [_, b'0'..=b'9', ..]);
    let is_likely = if has_thousands {
        starts_money && (ends_cell || !continues)
    } else {
        ends_cell && (is_money || after.starts_with('.'))
    };

    let joined = [&text[run.range.start..=run.range.end], last].concat();
    let mark = joined.as_bytes()[joined.len() - ".00".len()];
    if !is_likely || !matches!(mark, b'.' | b',') {
        return None;
    }
    let (whole, cents) = split_digits(&joined, mark)?;

    let signs = signs(source, range.clone(), 0, cents.len());
    let sign = signs.into_iter().min_by_key(|sign| sign.is_doubtful)?;
    let mention = Some(Mention {
        value: canonical(sign.is_negative, &whole, cents, 0),
        range: sign.range,
        is_doubtful: sign.is_doubtful || !is_money,
        is_sure_as_integer: false,
    });
    Some(Composite { range, mention })
}
