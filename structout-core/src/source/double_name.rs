//! Tells whether a quote ends at the hyphen between two capitalised words. `Smith-Jones` is one name,
//! but `Paris-London` is two, so this is only a doubt.

use super::date_range::WEEKDAYS;

/// The hyphens. A dash is none of them, and joins no name.
const HYPHENS: [char; 3] = ['-', '‐', '‑'];
/// The most letters in the code of an airport, a currency or a country.
const MAX_CODE_LETTERS: usize = 3;

/// Returns true if a hyphen joins a name to either end of the `quote`, in the text as it was written.
pub(super) fn is_half_of_name(before: &str, quote: &str, after: &str) -> bool {
    let is_break = |c: char| c.is_whitespace() || c == '>';
    let wraps = |gap: &str| gap.is_empty() || gap.contains('\n');

    let head = before.trim_end_matches(is_break);
    let is_second = wraps(&before[head.len()..])
        && (head.strip_suffix(HYPHENS)).is_some_and(|head| are_names(head, quote));
    let is_first = after.strip_prefix(HYPHENS).is_some_and(|rest| {
        let tail = rest.trim_start_matches(is_break);
        wraps(&rest[..rest.len() - tail.len()]) && are_names(quote, tail)
    });
    is_first || is_second
}

/// Returns true if the last word of `left` and the first word of `right` may both be names.
fn are_names(left: &str, right: &str) -> bool {
    let is_gap = |c: char| !c.is_alphabetic();
    let words = [left.rsplit(is_gap).next(), right.split(is_gap).next()];
    words.into_iter().all(|word| word.is_some_and(is_name))
}

fn is_name(word: &str) -> bool {
    // A short word in capitals is a code, as in `LHR-JFK`.
    let is_code =
        word.chars().nth(MAX_CODE_LETTERS).is_none() && !word.contains(char::is_lowercase);
    let is_day = || {
        WEEKDAYS
            .split('|')
            .any(|day| day.eq_ignore_ascii_case(word))
    };
    word.starts_with(char::is_uppercase) && !is_code && !is_day()
}
