//! Finds the runs of digits in folded text, and the separators at which one may be several numbers.

use std::ops::Range;

use super::currency::{before_currency, split_last_word};
use super::fold::{DigitGap, Folded};
use super::identifier::is_mask;
use super::sign::minus_sign;
use super::unicode::is_currency;

/// The length of the longest text that is read as a number.
const MAX_NUMBER_BYTES: usize = 80;
/// The letters that may stand right before a number without making it a name such as `A102`.
const PREFIXES: [&str; 4] = ["No", "Nr", "x", "X"];

/// Digits with single separators between them, which may be one number or several.
pub(super) struct DigitRun {
    pub(super) range: Range<usize>,
    /// The offsets of the separators that may stand between two numbers, and not within one.
    pub(super) loose: Vec<usize>,
    /// True if the `loose` separators surely stand between numbers, as in `1,2,3`.
    pub(super) is_list: bool,
    /// The offset of the minus sign before the run, if there is one that can be nothing else.
    pub(super) minus: Option<usize>,
}

/// A number's digits before its decimal mark, without separators, and those after the mark.
pub(super) type Digits<'t> = (String, &'t str);

pub(super) fn count_leading_digits(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count()
}

/// Returns the digits of `text` if it is a well-grouped number in which `mark` is the decimal mark.
pub(super) fn split_digits(text: &str, mark: u8) -> Option<Digits<'_>> {
    let (whole, fraction) = text.split_once(char::from(mark)).unwrap_or((text, ""));
    let groups: Vec<_> = match whole.chars().find(|c| !c.is_ascii_digit()) {
        Some(separator) => whole.split(separator).collect(),
        None => vec![whole],
    };

    let is_grouped = match &groups[..] {
        // India groups by two, above the thousands.
        [first, middle @ .., last] => {
            let by = |size| {
                (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size)
            };
            !first.starts_with('0') && last.len() == 3 && (by(3) || (by(2) && mark == b'.'))
        }
        _ => true,
    };
    let are_digits = groups
        .iter()
        .chain([&fraction])
        .all(|group| count_leading_digits(group.as_bytes()) == group.len());
    (is_grouped && are_digits).then(|| (groups.concat(), fraction))
}

/// Returns true if `text` is a number with either a point or a comma as its decimal mark.
pub(super) fn is_number(text: &str) -> bool {
    text.len() <= MAX_NUMBER_BYTES
        && (split_digits(text, b'.').is_some() || split_digits(text, b',').is_some())
}

/// Returns true if the text `before` some digits makes them a part of a name, as in `A102`.
pub(super) fn ends_in_name(before: &str) -> bool {
    let (_, word) = split_last_word(before);
    !word.is_empty()
        && !PREFIXES.contains(&word)
        && !is_mask(word)
        && before_currency(before).is_none()
}

/// Returns true if the digits after `before` end a name, a code such as `A-102`, or a date.
fn ends_cell(before: &str) -> bool {
    let Some(head) = before.strip_suffix(['-', '/']) else {
        return ends_in_name(before);
    };
    let before_digits = head.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_date = (1..=2).contains(&(head.len() - before_digits.len()))
        && before_digits.ends_with(&before[head.len()..]);
    is_date || (head.ends_with(char::is_uppercase) && ends_in_name(head))
}

/// Returns the runs of digits in the range `within` of the folded text.
pub(super) fn runs(folded: &Folded, within: Range<usize>) -> impl Iterator<Item = DigitRun> {
    let text = &folded.text;
    let bytes = &text.as_bytes()[..within.end];
    let mut end = within.start;
    std::iter::from_fn(move || {
        let mut start = end + bytes[end..].iter().position(u8::is_ascii_digit)?;
        end = run_end(folded, bytes, start);

        // A point that starts a word belongs to the number, as in `.5`.
        let precedes_number = |c: char| " \n(-+=<>".contains(c) || is_currency(c);
        if let Some(head) = text[..start].strip_suffix('.')
            && (head.is_empty() || head.ends_with(precedes_number))
        {
            start -= 1;
        }

        let (loose, is_list) = loose_separators(folded, start..end);
        Some(DigitRun {
            range: start..end,
            loose,
            is_list,
            minus: minus_sign(&text[..start], &text[end..]),
        })
    })
}

/// Returns the end of the run whose first digit is at `start` in `bytes`, a prefix of the folded
/// text.
fn run_end(folded: &Folded, bytes: &[u8], start: usize) -> usize {
    // Spaces do not group digits after another separator, or those that end a name or a time.
    let before = &folded.text[..start];
    let mut may_be_spaced =
        !ends_cell(before) && !matches!(before.as_bytes(), [.., b'0'..=b'9', b':' | b'/']);

    let mut end = start;
    loop {
        let group = count_leading_digits(&bytes[end..]);
        end += group;

        let next_group = count_leading_digits(bytes.get(end + 1..).unwrap_or_default());
        let is_apart = || folded.digit_gap_at(end) == DigitGap::Apart;
        let continues = match bytes.get(end) {
            Some(b'.') => next_group > 0,
            Some(b',') => next_group > 0 && !is_apart(),
            Some(b'\'') => next_group == 3,
            Some(b' ') => may_be_spaced && next_group == 3 && group <= 3 && !is_apart(),
            _ => false,
        };
        if !continues {
            return end;
        }
        may_be_spaced &= bytes[end] == b' ';
        end += 1;
    }
}

/// Returns the offsets of the commas and spaces in `run` that may separate two numbers, and whether
/// they surely do.
fn loose_separators(folded: &Folded, run: Range<usize>) -> (Vec<usize>, bool) {
    let text = &folded.text;
    let written = &text[run.clone()];
    if !written.contains([',', ' ']) {
        return (Vec::new(), false);
    }
    let before = &text[..run.start];
    let after = &text[run.end..];

    // Two long numbers that start alike, as in `10012,10013`, are a list, and not one number with a
    // decimal comma.
    if let Some((first, second)) = written.split_once(',')
        && first.len() > 3
        && first.len() == second.len()
        && first[..2] == second[..2]
        && !written.contains(['.', ' ', '\''])
        && !second.contains(',')
    {
        return (vec![run.start + first.len()], true);
    }

    // In a row of CSV or a list of JSON, commas stand between values.
    let follows_cell = ends_cell(before);
    let is_listed = follows_cell
        || before.ends_with([',', '['])
        || after.starts_with(']')
        || after
            .strip_prefix(',')
            .is_some_and(|rest| rest.starts_with(|c| !" \n\"'-".contains(c)));
    let ends_in_number = written.rsplit(' ').next().is_some_and(is_number);
    let is_one_number = is_number(written);

    let is_loose = |&offset: &usize| {
        // No number starts as `050` does, so such a group belongs to the one before it.
        let next = &text.as_bytes()[offset + 1..run.end];
        let is_padded = is_one_number && matches!(next, [b'0', b'0'..=b'9', ..]);
        match text.as_bytes()[offset] {
            _ if is_padded => false,
            b',' if is_listed || !(is_one_number || ends_in_number) => true,
            b',' | b' ' => folded.digit_gap_at(offset) == DigitGap::Loose,
            _ => false,
        }
    };
    let loose: Vec<_> = run.clone().filter(is_loose).collect();

    // With one comma, `P100,300` may be an amount after an unknown currency.
    let has_thousands = |&comma: &usize| count_leading_digits(&text.as_bytes()[comma + 1..]) == 3;
    let is_list = !written.contains(' ')
        && ((follows_cell && loose.len() > 1)
            || !(is_one_number || loose.iter().any(has_thousands)));
    (loose, is_list)
}
