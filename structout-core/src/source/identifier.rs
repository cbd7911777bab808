//! Finds the identifiers in folded text. A quote may not take a part of `INV/2023/03/0008`, and may
//! leave out the spaces of `FR20 1242 1242`.

use std::ops::Range;

use super::fold::{DigitGap, Folded};
use super::iban::iban_at;

/// The characters that join the groups of an identifier.
pub(super) const JOINERS: [char; 3] = ['-', '/', '_'];
/// The characters that join the parts of a URL's path and query.
const URL_MARKS: &str = "/?&=#%+-_.~";
/// The most letters in a group that has no digit. A longer one is a word.
const MAX_PREFIX_LETTERS: usize = 4;
/// The most groups that spaces divide an identifier into.
const MAX_SPACED_GROUPS: usize = 10;
/// The length of each group of an IBAN but the last.
const IBAN_GROUP: usize = 4;

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns true for the letters that hide the digits of a card, as in `XXXX-4242`.
pub(super) fn is_mask(letters: &str) -> bool {
    letters.len() > 1 && letters.chars().all(|c| c.eq_ignore_ascii_case(&'x'))
}

/// Returns true if this run of letters and digits can be a group of an identifier. Words, decimals
/// and quantities such as `5mg` cannot.
fn is_group(token: &str) -> bool {
    if !has_digit(token) {
        return token.chars().all(char::is_uppercase)
            && !is_mask(token)
            && token.chars().count() <= MAX_PREFIX_LETTERS;
    }
    let unit = token.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_quantity = unit.len() > 1 && unit.chars().all(char::is_lowercase);
    !is_quantity && !token.contains('.')
}

/// Returns the ranges of the groups in `text` that identifiers can be made of.
fn groups(text: &str) -> Vec<Range<usize>> {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_inside = |at: usize, c: char| match c {
        '.' => text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit),
        _ => is_digit(c) || c.is_lowercase() || c.is_uppercase(),
    };

    let mut found = Vec::new();
    let mut start = 0;
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        if !is_inside(at, c) {
            if start < at && is_group(&text[start..at]) {
                found.push(start..at);
            }
            start = at + c.len_utf8();
        }
    }
    found
}

/// Returns the range from the first of `groups` to the last.
fn span(groups: &[Range<usize>]) -> Range<usize> {
    groups[0].start..groups[groups.len() - 1].end
}

/// Returns true if these joined groups are one identifier or date, and not a range such as `10-20`
/// or a phrase such as `5-DAY`.
fn is_identifier(text: &str, groups: &[Range<usize>]) -> bool {
    let group = |index: usize| &text[groups[index].clone()];
    match groups.len() {
        // Two numbers are a range, unless the second is padded with zeros, or is a short suffix of
        // a long first one, as in `950658-1`.
        2 if is_digits(group(0)) && is_digits(group(1)) => {
            let is_padded = group(1).len() > 2 && group(1).starts_with('0');
            let has_suffix = group(0).len() > 4 && group(1).len() < 4;
            is_padded || (has_suffix && text[groups[0].end..].starts_with('-'))
        }
        2 if is_digits(group(1)) => !group(0).starts_with(|c: char| c.is_ascii_digit()),
        2 => !has_digit(group(0)) && has_digit(group(1)),
        count => (1..count).any(|index| has_digit(group(index))),
    }
}

/// Returns where joined groups divide into two values of one kind, as `3/1/26-3/15/26` and
/// `A-102/A-103` do. The joiner there occurs nowhere else among them.
fn second_value(text: &str, groups: &[Range<usize>]) -> Option<usize> {
    let starts_with_digit = |index: usize| text.as_bytes()[groups[index].start].is_ascii_digit();
    let joiner = |index: usize| text.as_bytes()[groups[index].start - 1];

    let mut others = (2..groups.len()).filter(|index| joiner(*index) != joiner(1));
    let second = others.next()?;
    let is_pair = others.next().is_none()
        && second + 1 < groups.len()
        && starts_with_digit(0) == starts_with_digit(second);
    is_pair.then_some(second)
}

/// Returns true if nothing but one space stands between two groups.
fn are_spaced(folded: &Folded, left: &Range<usize>, right: &Range<usize>) -> bool {
    &folded.text[left.end..right.start] == " " && folded.digit_gap_at(left.end) != DigitGap::Apart
}

/// Returns the groups that are words by themselves, unlike the `14` of `14:30`.
fn separate_groups(text: &str, mut groups: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let is_joiner = |c: char| JOINERS.contains(&c) || c == ':' || c == ',';
    groups.retain(|group| {
        let rest = text[group.end..].strip_prefix(is_joiner);
        !rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    });
    groups
}

/// Returns true if `c` can be in a label of a domain name.
fn is_label_char(c: char) -> bool {
    c.is_ascii_digit() || c.is_lowercase() || c.is_uppercase() || c == '-'
}

/// Returns the range of the domain name at `start`, without a leading `www.`.
fn domain(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..];
    let rest = rest.strip_prefix("www.").unwrap_or(rest);
    let start = text.len() - rest.len();
    let run = rest.split(|c| !is_label_char(c) && c != '.').next()?;

    // The last label has only letters, so `2@3.50` has no domain, and `x.com-based` ends early.
    let run = run.split("..").next()?.trim_end_matches('.');
    let (_, last) = run.rsplit_once('.')?;
    let after = last.trim_start_matches(char::is_alphabetic);
    (after.len() < last.len()).then(|| start..start + run.len() - after.len())
}

/// Returns the ranges of the two halves of each email address, and of the host of each URL.
fn address_parts(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for (at, _) in text.match_indices('@') {
        let Some(domain) = domain(text, at + 1) else {
            continue;
        };
        let head = text[..at].trim_end_matches(|c| is_label_char(c) || "._+%'".contains(c));
        let run = text[head.len()..at].rsplit("..").next().unwrap_or_default();
        let name = run.trim_start_matches(|c: char| !c.is_alphanumeric());
        if !name.is_empty() {
            found.extend([at - name.len()..at, domain]);
        }
    }

    let hosts = text.match_indices("://");
    found.extend(hosts.filter_map(|(at, mark)| domain(text, at + mark.len())));
    found
}

/// Returns true if `quote` ends within the path or the query of a URL, which goes on in the text
/// `after` it. The host alone may be quoted, as a site's address.
pub(super) fn cuts_url(quote: &str, after: &str) -> bool {
    let last_word = quote.rsplit(' ').next().unwrap_or_default();
    let address = last_word.split_once("://").map(|(_, address)| address);
    let has_path =
        address.is_some_and(|address| address.trim_end_matches('/').contains(['/', '?']));

    // Punctuation at the end of a URL belongs to the sentence.
    let rest = after.trim_start_matches(|c| URL_MARKS.contains(c));
    has_path && rest.starts_with(|c: char| c.is_ascii_alphanumeric())
}

/// Returns the ranges of the identifiers, addresses and dates that a value may not be a part of.
pub(super) fn identifiers(folded: &Folded) -> Vec<Range<usize>> {
    let text = folded.text.as_str();
    let groups = groups(text);
    let mut found = address_parts(text);
    found.extend(groups.iter().filter_map(|group| iban_at(text, group.start)));

    let are_joined = |a: &Range<usize>, b: &Range<usize>| {
        b.start == a.end + 1 && text[a.end..].starts_with(JOINERS)
    };
    for joined in groups.chunk_by(are_joined) {
        let (first, second) = joined.split_at(second_value(text, joined).unwrap_or(0));
        let whole = [first, second].into_iter();
        found.extend(whole.filter(|part| is_identifier(text, part)).map(span));
    }

    // An IBAN whose check digits are wrong is still recognised by its start and its groups of four.
    let starts_iban = |group: &Range<usize>| {
        matches!(
            text[group.clone()].as_bytes(),
            [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9']
        )
    };
    let continues = |a: &Range<usize>, b: &Range<usize>| {
        a.len() == IBAN_GROUP
            && b.len() == IBAN_GROUP
            && !starts_iban(b)
            && are_spaced(folded, a, b)
    };
    for spaced in separate_groups(text, groups).chunk_by(continues) {
        let last = spaced
            .iter()
            .rposition(|group| has_digit(&text[group.clone()]));
        if let Some(last @ 2..) = last
            && starts_iban(&spaced[0])
        {
            found.push(span(&spaced[..=last]));
        }
    }
    found
}

/// Returns `text` without its spaces, if that can be an identifier. A short run of digits cannot,
/// since `10 20` is two numbers.
pub(super) fn without_spaces(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix('+').unwrap_or(text);
    let is_allowed = |byte: u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b' ');
    if !unsigned.bytes().all(is_allowed) {
        return None;
    }

    let compact = text.replace(' ', "");
    let digits = compact.bytes().filter(u8::is_ascii_digit).count();
    let min_length = if is_digits(&compact) { 8 } else { 6 };
    (digits >= 2 && compact.len() >= min_length).then_some(compact)
}

/// Returns the range of each text that may be a whole identifier, with or without spaces in it.
pub(super) fn spaced_identifiers(folded: &Folded) -> Vec<Range<usize>> {
    let text = folded.text.as_str();
    let groups = separate_groups(text, groups(text));
    let ibans = groups.iter().filter_map(|group| iban_at(text, group.start));
    let mut found: Vec<_> = ibans.collect();

    for spaced in groups.chunk_by(|a, b| are_spaced(folded, a, b)) {
        // Next to another group with digits, an identifier would be cut short.
        let is_edge = |neighbour: Option<&Range<usize>>| {
            neighbour.is_none_or(|group| !has_digit(&text[group.clone()]))
        };
        for first in 0..spaced.len() {
            let starts_whole = is_edge(spaced[..first].last());
            for last in (first..spaced.len()).take(MAX_SPACED_GROUPS) {
                if last == first || (starts_whole && is_edge(spaced.get(last + 1))) {
                    let range = span(&spaced[first..=last]);
                    if text[..range.start].ends_with('+') {
                        found.push(range.start - 1..range.end);
                    }
                    found.push(range);
                }
            }
        }
    }
    found
}
