//! Tells whether a quote is a part of a number that spaces divide, such as a phone number, a card
//! number or a tracking number. The next value may start at such a space, so this is only a doubt.

use std::ops::Range;

use super::fold::{DigitGap, Folded};
use super::iban::iban_at;

/// The fewest digits in a quote that can cut a number. One with fewer is a name or a cell, such as
/// `A 12`.
const MIN_DIGITS: usize = 5;
/// The fewest digits in a long group. A shorter one may as well be a count or a house number.
const MIN_LONG_GROUP: usize = 3;
/// The fewest digits of most phone numbers, with their area code.
const MIN_PHONE_DIGITS: usize = 10;
/// The digits on most payment cards.
const CARD_DIGITS: usize = 16;

fn is_group_char(c: char) -> bool {
    c.is_ascii_digit() || c.is_ascii_uppercase()
}

/// Returns true if the folded text in `range` is groups of a number, and one more stands beside it.
pub(super) fn cuts_spaced_number(folded: &Folded, range: &Range<usize>) -> bool {
    let quote = &folded.text[range.clone()];
    // The `1/2` of `1 1/2` is a part of a mixed number.
    let is_fraction = matches!(
        quote.as_bytes(),
        [b'1'..=b'9', b'/', b'2'..=b'9'] | [b'1'..=b'9', b'/', b'2'..=b'9', b' ', ..]
    );
    if is_one_group_of_several(folded, range) || (is_fraction && follows_group(folded, range.start))
    {
        return true;
    }

    let is_number = quote
        .chars()
        .all(|c| is_group_char(c) || " +-/()".contains(c))
        && (quote.starts_with('+')
            || quote.bytes().filter(u8::is_ascii_digit).count() >= MIN_DIGITS);
    if !is_number || iban_at(&folded.text, range.start).as_ref() == Some(range) {
        return false;
    }

    let before = &folded.text[..range.start];
    let has_spaces = quote.contains(' ');
    follows_area_code(before)
        || (has_spaces && (follows_group(folded, range.start) || goes_on(folded, range)))
        || (has_spaces && ends_in_letter(folded, range))
}

/// Returns true if the `range` is digits too few for a phone number, which make one together with
/// the long groups beside them. Years in a row are a table's headings.
fn is_one_group_of_several(folded: &Folded, range: &Range<usize>) -> bool {
    let text = folded.text.as_str();
    let is_digit = |c: char| c.is_ascii_digit();
    if !(MIN_LONG_GROUP..MIN_PHONE_DIGITS).contains(&range.len())
        || !text[range.clone()].chars().all(is_digit)
    {
        return false;
    }

    let is_joined = |space: usize| folded.digit_gap_at(space) != DigitGap::Apart;
    let mut whole = range.clone();
    let mut groups = vec![&text[range.clone()]];
    let digits = |groups: &[&str]| groups.iter().map(|group| group.len()).sum::<usize>();
    while digits(&groups) < MIN_PHONE_DIGITS && follows_group(folded, whole.start) {
        let head = &text[..whole.start - 1];
        whole.start = head.trim_end_matches(is_digit).len();
        groups.push(&head[whole.start..]);
    }
    while digits(&groups) < MIN_PHONE_DIGITS && goes_on(folded, &whole) && is_joined(whole.end) {
        let tail = &text[whole.end + 1..];
        let group = &tail[..tail.len() - tail.trim_start_matches(is_digit).len()];
        whole.end += 1 + group.len();
        groups.push(group);
    }

    let is_year = |group: &str| group.len() == 4 && matches!(&group[..2], "19" | "20");
    let others = &groups[1..];
    digits(&groups) >= MIN_PHONE_DIGITS
        && others
            .iter()
            .any(|group| (MIN_LONG_GROUP..MIN_PHONE_DIGITS).contains(&group.len()))
        && !groups.iter().all(|group| is_year(group))
}

/// Returns true if the `range` starts with letters, and one more capital follows it by itself, as in
/// the British `QQ 12 34 56 C`.
fn ends_in_letter(folded: &Folded, range: &Range<usize>) -> bool {
    let after = folded.text[range.end..].strip_prefix(' ');
    let next = after.and_then(|after| after.split(|c: char| !c.is_alphanumeric()).next());
    folded.text[range.clone()].starts_with(|c: char| c.is_ascii_uppercase())
        && next.is_some_and(|word| matches!(word.as_bytes(), [b'A'..=b'Z']))
        && folded.digit_gap_at(range.end) != DigitGap::Apart
}

/// Returns true if the text `before` a number ends as `(555) ` or `030 / ` does.
fn follows_area_code(before: &str) -> bool {
    let digits = |text: &str| text.bytes().rev().take_while(u8::is_ascii_digit).count();
    let in_brackets = before.strip_suffix(") ").is_some_and(|head| {
        digits(head) >= MIN_LONG_GROUP && head[..head.len() - digits(head)].ends_with('(')
    });
    let before_slash =
        (before.strip_suffix(" / ").or(before.strip_suffix('/'))).is_some_and(|head| {
            let (rest, code) = head.split_at(head.len() - digits(head));
            // A slash may also separate two complete numbers, so no digits may precede the area code.
            code.starts_with('0')
                && code.len() >= MIN_LONG_GROUP
                && !rest.trim_end().ends_with(char::is_numeric)
        });
    in_brackets || before_slash
}

/// Returns true if digits and one space stand before the digit at `start`.
fn follows_group(folded: &Folded, start: usize) -> bool {
    let (before, quote) = folded.text.split_at(start);
    let Some(head) = before.strip_suffix(' ') else {
        return false;
    };
    let rest = head.trim_end_matches(|c: char| c.is_ascii_digit());

    // Digits that end an amount, a date or a time belong to the previous value, and are no group.
    rest.len() < head.len()
        && !matches!(
            rest.as_bytes(),
            [.., b'0'..=b'9', b'.' | b',' | b'/' | b':']
        )
        && quote.starts_with(|c: char| c.is_ascii_digit())
        && folded.digit_gap_at(head.len()) != DigitGap::Apart
}

/// Returns true if a further group of digits follows the `range`.
fn goes_on(folded: &Folded, range: &Range<usize>) -> bool {
    let Some(after) = folded.text[range.end..].strip_prefix(' ') else {
        return false;
    };
    let rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
    let next_length = after.len() - rest.len();
    let quote = &folded.text[range.clone()];
    let last_length = quote.len() - quote.trim_end_matches(is_group_char).len();

    // The next digits are no group if they start an amount, a date or a time, or are a count as in
    // `24 hours`.
    let is_next_value = rest.starts_with(char::is_lowercase)
        || matches!(
            rest.as_bytes(),
            [b'.' | b',' | b'/' | b':', b'0'..=b'9', ..]
        )
        || (next_length < last_length.min(MIN_LONG_GROUP)
            && matches!(rest.as_bytes(), [b' ', b'a'..=b'z', ..]));
    // A line break or a column's gap ends a number, unless the groups go on at the same length.
    let is_joined = folded.digit_gap_at(range.end) != DigitGap::Apart
        || (next_length == last_length && next_length > MIN_LONG_GROUP && is_incomplete(quote));
    next_length > 0 && !is_next_value && is_joined
}

/// Returns true if the quote has too few digits for a phone number, or is in a card's groups of
/// four and has too few for that.
fn is_incomplete(quote: &str) -> bool {
    let digits = quote.bytes().filter(u8::is_ascii_digit).count();
    let is_in_fours = quote.split(' ').all(|group| group.len() == 4);
    digits < MIN_PHONE_DIGITS || (is_in_fours && digits < CARD_DIGITS)
}
