//! Reads an amount that has a space beside its separator, as OCR leaves `12. 50` and `$1, 234.50`.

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
/// The ways in which OCR spaces a separator. With no space after it, `2 .50` may be two numbers.
const SEPARATORS: [&str; 4] = [". ", ", ", " . ", " ."];
/// The most letters in a flag after an amount, such as a till's `F` or a ledger's `CR`.
const MAX_FLAG_LETTERS: usize = 2;

/// Reads the amount whose first digits are `run`. It is doubtful unless a currency, a flag or the
/// label of a sum shows that it is money, since a sentence or a list may have two numbers there.
pub(super) fn split_amount(source: &FoldedSource<'_>, run: &DigitRun) -> Option<Composite> {
    let text = source.folded.text.as_str();
    let (before, after) = (&text[..run.range.start], &text[run.range.end..]);
    let (separator, rest) =
        (SEPARATORS.iter()).find_map(|mark| Some((*mark, after.strip_prefix(mark)?)))?;
    let mut gaps = (0..separator.len()).map(|offset| source.gap_after(run.range.end + offset));
    // A line may be wrapped within `$1,250.00`, but a point at a line's end closes a sentence.
    let has_thousands = count_leading_digits(rest.as_bytes()) == 3;
    let may_be_wrapped = has_thousands && separator == ", ";
    if !may_be_wrapped && !gaps.all(|gap| matches!(gap, Gap::None | Gap::Space)) {
        return None;
    }

    let length = if has_thousands { LAST_GROUP_BYTES } else { 2 };
    let (last, tail) = rest.split_at_checked(length)?;
    if matches!(
        tail.as_bytes(),
        [b'0'..=b'9', ..] | [b'.' | b',' | b'-', b'0'..=b'9', ..]
    ) {
        return None;
    }

    let range = run.range.start..text.len() - tail.len();
    let starts_money =
        before_currency(before).is_some() || is_one_of(source.label(range.start), SUM_WORDS);
    let ends_money = after_currency(tail).is_some() || has_flag(source, range.end);
    let is_money = starts_money || (ends_money && !has_thousands);
    let ends_cell = ends_money
        || tail.starts_with(['-', ')'])
        || matches!(source.gap_after(range.end), Gap::Line | Gap::Column);
    // A comma and a space mostly stand between the numbers of a list, as in `2, 100.00`.
    let is_likely = match separator {
        _ if has_thousands => starts_money,
        " ." => starts_money && ends_cell,
        ", " => is_money && ends_cell,
        _ => ends_cell,
    };

    let joined = [&text[run.range.clone()], separator.trim(), last].concat();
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

/// Returns true if only a few capitals stand between `offset` and the end of its line.
fn has_flag(source: &FoldedSource<'_>, offset: usize) -> bool {
    let rest = source.folded.text.as_bytes().iter().skip(offset + 1);
    let letters = rest.take_while(|byte| byte.is_ascii_uppercase()).count();
    matches!(source.gap_after(offset), Gap::Space | Gap::Column)
        && (1..=MAX_FLAG_LETTERS).contains(&letters)
        && source.gap_after(offset + 1 + letters) == Gap::Line
}
