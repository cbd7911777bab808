//! The numbers that a text states, in all the ways that they can be read.

use std::ops::Range;

use super::fold::{Folded, Joint};
use super::locale::Locale;
use super::script::{is_currency, is_hangul, is_letter};
use super::{Passage, Statement};

/// More than any number has: bytes, and pieces between separators that may or may not part it.
const LONGEST: usize = 80;
const MOST_PIECES: usize = 7;
/// Letters that stand right before a number without making it a name, as `A102` is.
const PREFIXES: &str = "R Rs Rp RM kr Kr Fr No Nr x X";
/// The power of ten that each word stands for. A single letter may be a unit instead.
const SCALES: [(&str, i32); 9] = [
    ("% percent", -2),
    ("k thousand tsd 千 천", 3),
    ("万 萬 만", 4),
    ("lakh lakhs", 5),
    ("crore crores 千万 千萬", 7),
    (
        "m mn million millions millionen millones milioni milhões mio 百万 百萬",
        6,
    ),
    ("亿 億 억", 8),
    (
        "b bn billion milliard milliards milliarde milliarden mrd",
        9,
    ),
    ("trillion 万亿 兆", 12),
];

/// Digits with single separators between them.
pub(super) struct Run {
    pub(super) range: Range<usize>,
    /// The separators that may stand between two numbers, and not within one.
    pub(super) loose: Vec<usize>,
    /// Where its minus sign is, if that can be nothing else.
    pub(super) minus: Option<usize>,
}

fn digits(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count()
}

/// The one spelling of a number: with no separators, no exponent and no needless zeros.
pub(super) fn spelling(is_negative: bool, whole: &str, fraction: &str, exponent: i32) -> String {
    let zeros = "0".repeat(exponent.unsigned_abs() as usize);
    let all = format!("{zeros}{whole}{fraction}{zeros}");
    let (whole, fraction) =
        all.split_at((zeros.len() + whole.len()).saturating_add_signed(exponent as isize));
    let (whole, fraction) = (
        whole.trim_start_matches('0'),
        fraction.trim_end_matches('0'),
    );
    let sign = if is_negative && !(whole.is_empty() && fraction.is_empty()) {
        "-"
    } else {
        ""
    };
    format!(
        "{sign}{whole:0>1}{}{fraction}",
        if fraction.is_empty() { "" } else { "." }
    )
}

/// The whole digits and the fraction's, if `text` is a number in which `mark` is the decimal mark.
fn read(text: &str, mark: u8) -> Option<(String, &str)> {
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
        .all(|group| digits(group.as_bytes()) == group.len());
    (is_grouped && are_digits).then(|| (groups.concat(), fraction))
}

fn is_number(text: &str) -> bool {
    text.len() <= LONGEST && (read(text, b'.').is_some() || read(text, b',').is_some())
}

/// What stands before a number's currency sign or code.
fn before_currency(before: &str) -> Option<&str> {
    let before = before.strip_suffix(' ').unwrap_or(before);
    let code = before
        .bytes()
        .rev()
        .take(4)
        .take_while(u8::is_ascii_uppercase)
        .count();
    before
        .strip_suffix(is_currency)
        .or_else(|| (code == 3).then(|| &before[..before.len() - code]))
}

/// After a word or a number, as in `A-102` and `10-20`, a hyphen is no sign.
fn minus(before: &str) -> Option<usize> {
    let head = before
        .strip_suffix('-')
        .or_else(|| before_currency(before)?.strip_suffix('-'))?;
    let is_joined =
        head.ends_with(|c: char| c.is_ascii_digit() || is_letter(c) || "-%)°".contains(c));
    (!is_joined).then_some(head.len())
}

pub(super) fn runs(folded: &Folded, within: Range<usize>) -> impl Iterator<Item = Run> {
    let (text, bytes, mut at) = (
        &folded.text,
        &folded.text.as_bytes()[..within.end],
        within.start,
    );
    std::iter::from_fn(move || {
        let mut start = at + bytes[at..].iter().position(u8::is_ascii_digit)?;
        at = start;
        loop {
            let group = digits(&bytes[at..]);
            at += group;
            let next = digits(bytes.get(at + 1..).unwrap_or_default());
            match bytes.get(at) {
                Some(b'.' | b',') if next > 0 => at += 1,
                Some(b'\'') if next == 3 => at += 1,
                Some(b' ') if next == 3 && group <= 3 && folded.joint(at) != Joint::Apart => {
                    at += 1
                }
                _ => break,
            }
        }
        let is_open = |c: char| " \n(-+=<>".contains(c) || is_currency(c);
        if text[..start]
            .strip_suffix('.')
            .is_some_and(|head| head.is_empty() || head.ends_with(is_open))
        {
            start -= 1;
        }
        let (before, after) = (&text[..start], &text[at..]);
        let is_whole = is_number(&text[start..at]);
        // In a row of CSV or a list of JSON, commas stand between values.
        let is_listed = before.ends_with([',', '['])
            || after.starts_with(']')
            || after
                .strip_prefix(',')
                .is_some_and(|rest| rest.starts_with(|c| !" \n\"'-".contains(c)));
        let is_loose = |&at: &usize| match bytes[at] {
            b',' if is_listed || !is_whole => true,
            b',' | b' ' => folded.joint(at) == Joint::Loose,
            _ => false,
        };
        Some(Run {
            range: start..at,
            loose: (start..at).filter(is_loose).collect(),
            minus: minus(before),
        })
    })
}

impl Run {
    /// The stretches of it that may be one number.
    fn stretches(&self, text: &str, locale: Option<Locale>) -> Vec<Range<usize>> {
        let are_spaces = self.loose.iter().all(|at| text.as_bytes()[*at] == b' ');
        if are_spaces
            && locale.is_some_and(Locale::groups_with_spaces)
            && is_number(&text[self.range.clone()])
        {
            return vec![self.range.clone()];
        }
        let ends: Vec<_> = self.loose.iter().copied().chain([self.range.end]).collect();
        let starts = std::iter::once(self.range.start).chain(self.loose.iter().map(|at| at + 1));
        let from = |(first, start)| {
            ends[first..]
                .iter()
                .take(MOST_PIECES)
                .map(move |end| start..*end)
        };
        starts
            .enumerate()
            .flat_map(from)
            .filter(|range| is_number(&text[range.clone()]))
            .collect()
    }
}

/// The power of ten that a word after a number stands for, the word's end, and whether it may mean something else.
fn scale(after: &str) -> Option<(i32, usize, bool)> {
    let rest = after.strip_prefix(' ').unwrap_or(after);
    let words = SCALES
        .iter()
        .flat_map(|(words, power)| words.split(' ').map(move |word| (word, *power)));
    let is_next = |(word, _): &(&str, i32)| {
        let goes_on =
            |tail: &str| word.is_ascii() && tail.starts_with(|c| is_letter(c) && !is_hangul(c));
        rest.split_at_checked(word.len())
            .is_some_and(|(head, tail)| {
                head.eq_ignore_ascii_case(word) && (*word == "%" || !goes_on(tail))
            })
    };
    let (word, power) = words.filter(is_next).max_by_key(|(word, _)| word.len())?;
    Some((
        power,
        after.len() - rest.len() + word.len(),
        word.len() == 1 && word != "%",
    ))
}

/// The exponent that follows a number, and its length.
fn exponent(after: &str) -> Option<(i32, usize)> {
    let rest = after.strip_prefix(['e', 'E'])?;
    let sign = usize::from(rest.starts_with(['-', '+']));
    let (written, tail) = rest.split_at(sign + digits(&rest.as_bytes()[sign..]));
    let power = written
        .parse::<i32>()
        .ok()
        .filter(|power| power.unsigned_abs() <= 308 && !tail.starts_with(is_letter))?;
    Some((power, 1 + written.len()))
}

/// Whether a number may be a part of something else, or `None` if it surely is.
fn is_embedded(before: &str, after: &str) -> Option<bool> {
    let letters = before
        .chars()
        .rev()
        .take_while(|c| is_letter(*c) && !is_hangul(*c))
        .take(4);
    let word = &before[before.len() - letters.map(char::len_utf8).sum::<usize>()..];
    if !word.is_empty() && !PREFIXES.split(' ').any(|prefix| prefix == word) {
        return before_currency(before).map(|_| true);
    }
    let is_digit = |c: char| c.is_ascii_digit();
    Some(
        before
            .strip_suffix(['/', ':'])
            .is_some_and(|head| head.ends_with(is_digit))
            || after
                .strip_prefix(['/', ':'])
                .is_some_and(|tail| tail.starts_with(is_digit))
            || after.starts_with(char::is_numeric),
    )
}

/// Whether a number is negative, where the text with its sign is, and whether that reading is in doubt.
fn signs(text: &str, range: Range<usize>, has_cents: bool) -> Vec<(bool, Range<usize>, bool)> {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    if let Some(minus) = minus(before) {
        return vec![(true, minus..range.end, false)];
    }
    let head = before_currency(before).unwrap_or(before);
    let tail = after
        .trim_start_matches(' ')
        .strip_prefix(is_currency)
        .unwrap_or(after);
    let is_amount = has_cents || head.len() < before.len() || tail.len() < after.len();
    let ends = |rest: &str| !rest.starts_with(char::is_alphanumeric);
    // Accountants write a debit in brackets, or with the sign after it.
    let debit = if head.ends_with('(') && tail.starts_with(')') && (is_amount || range.len() > 4) {
        Some(head.len() - 1..text.len() - tail.len() + 1)
    } else {
        after
            .strip_prefix('-')
            .filter(|rest| has_cents && ends(rest))
            .map(|_| range.start..range.end + 1)
    };
    let dash = head
        .strip_suffix("- ")
        .filter(|head| is_amount && !head.trim_end().ends_with(char::is_numeric));
    let plain = (false, range.clone(), debit.is_some());
    let negative = debit.or(dash.map(|head| head.len()..range.end));
    std::iter::once(plain)
        .chain(negative.map(|range| (true, range, true)))
        .collect()
}

pub(super) fn numbers(passage: &Passage<'_>) -> Vec<Statement> {
    let (text, mut found, mut read_to) = (passage.folded.text.as_str(), Vec::new(), 0);
    for run in runs(passage.folded, passage.range.clone()) {
        let mut readings = Vec::new();
        for range in run
            .stretches(text, passage.locale)
            .into_iter()
            .filter(|range| range.start >= read_to)
        {
            let [point, comma] = [b'.', b','].map(|mark| read(&text[range.clone()], mark));
            let either = match passage.locale.map(Locale::decimal_mark) {
                Some(b',') => [comma.or(point), None],
                Some(_) => [point.or(comma), None],
                None if point == comma => [point, None],
                None => [point, comma],
            };
            readings.extend(
                either
                    .into_iter()
                    .flatten()
                    .map(|number| (range.clone(), number)),
            );
        }
        let has_rival = readings.len() > 1;
        for (mut range, (whole, fraction)) in readings {
            let Some(is_embedded) = is_embedded(&text[..range.start], &text[range.end..]) else {
                continue;
            };
            let (power, length) = exponent(&text[range.end..]).unwrap_or_default();
            range.end += length;
            read_to = range.end;
            let scale = scale(&text[range.end..]);
            for (is_negative, range, is_unsure) in signs(text, range, !fraction.is_empty()) {
                let mut state = |more: i32, length: usize, is_doubtful: bool| {
                    found.push(Statement {
                        value: spelling(is_negative, &whole, fraction, power + more),
                        range: range.start..range.end + length,
                        is_doubtful: is_doubtful || is_unsure || is_embedded || has_rival,
                    });
                };
                state(
                    0,
                    0,
                    scale.is_some_and(|(more, _, is_letter)| more > 0 && !is_letter),
                );
                if let Some((more, length, is_letter)) = scale {
                    state(more, length, is_letter);
                }
            }
        }
    }
    found
}
