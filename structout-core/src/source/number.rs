//! Finds the numbers that a text mentions, in all the ways that each can be read.
//!
//! The text is folded: its Unicode forms, digits, dashes and white space are normalised. A mention
//! is one value that a range of it can mean, and is doubtful if the range can also mean something
//! else.

use std::ops::Range;

use super::fold::{DigitGap, Folded};
use super::locale::Locale;
use super::unicode::{is_currency, is_hangul, is_letter};
use super::{FoldedSource, Mention};

/// The length of the longest text that is read as a number.
const MAX_NUMBER_BYTES: usize = 80;
/// The most groups of digits that are joined into one number across `DigitRun::loose` separators.
/// `1 234 567` has three.
const MAX_PIECES: usize = 7;
/// The largest exponent that is read, which is that of an `f64`.
const MAX_EXPONENT: u32 = f64::MAX_10_EXP as u32;
/// Letters that stand right before a number without making it a name, as `A102` is.
const PREFIXES: &str = "R Rs Rp RM kr Kr Fr No Nr x X";
/// The words that scale a number, each group with its power of ten. A single letter may be a unit
/// instead.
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

/// Digits with single separators between them, which may be one number or several.
pub(super) struct DigitRun {
    pub(super) range: Range<usize>,
    /// The offsets of the separators that may stand between two numbers, and not within one.
    pub(super) loose: Vec<usize>,
    /// The offset of the minus sign before the run, if there is one that can be nothing else.
    pub(super) minus: Option<usize>,
}

/// A word after a number that multiplies it, such as "million" or "%".
#[derive(Clone, Copy)]
struct Scale {
    /// The power of ten that the word stands for.
    power: i32,
    /// The bytes from the number's end to the word's end.
    length: usize,
    /// True for a single letter, which may be a unit instead.
    may_be_unit: bool,
}

/// Whether a number stands by itself, judged by the characters next to it.
#[derive(Clone, Copy, PartialEq)]
enum Embedding {
    Alone,
    /// The number may be a part of something else, such as a fraction or a time.
    Doubtful,
    /// The number is a part of a name, such as `A102`.
    InName,
}

/// One way to read the sign of a number.
struct Sign {
    is_negative: bool,
    /// The number's text together with its sign.
    range: Range<usize>,
    is_doubtful: bool,
}

/// A number's digits before its decimal mark, without separators, and those after the mark.
type Digits<'t> = (String, &'t str);

fn count_leading_digits(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count()
}

/// Returns the canonical form of `whole.fraction` times ten to the power `exponent`. It has no
/// separators, no exponent and no needless zeros.
pub(super) fn canonical(is_negative: bool, whole: &str, fraction: &str, exponent: i32) -> String {
    // Pad both ends with zeros, so that the point can move either way.
    let zeros = "0".repeat(exponent.unsigned_abs() as usize);
    let padded = format!("{zeros}{whole}{fraction}{zeros}");
    let point = (zeros.len() + whole.len()).saturating_add_signed(exponent as isize);
    let whole = padded[..point].trim_start_matches('0');
    let fraction = padded[point..].trim_end_matches('0');

    let is_zero = whole.is_empty() && fraction.is_empty();
    let sign = if is_negative && !is_zero { "-" } else { "" };
    let mark = if fraction.is_empty() { "" } else { "." };
    format!("{sign}{whole:0>1}{mark}{fraction}")
}

/// Returns the digits of `text` if it is a well-grouped number in which `mark` is the decimal mark.
fn split_digits(text: &str, mark: u8) -> Option<Digits<'_>> {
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
fn is_number(text: &str) -> bool {
    text.len() <= MAX_NUMBER_BYTES
        && (split_digits(text, b'.').is_some() || split_digits(text, b',').is_some())
}

/// If `before` ends in a currency's sign or three-letter code, returns the text before that.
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

/// Returns the offset of the minus sign that ends the text `before` a number. After a word or a
/// number, as in `A-102` and `10-20`, a hyphen is no sign.
fn minus_sign(before: &str) -> Option<usize> {
    let head = before
        .strip_suffix('-')
        .or_else(|| before_currency(before)?.strip_suffix('-'))?;
    let is_joined =
        head.ends_with(|c: char| c.is_ascii_digit() || is_letter(c) || "-%)°".contains(c));
    (!is_joined).then_some(head.len())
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

        Some(DigitRun {
            range: start..end,
            loose: loose_separators(folded, start..end),
            minus: minus_sign(&text[..start]),
        })
    })
}

/// Returns the end of the run whose first digit is at `start` in `bytes`, a prefix of the folded
/// text.
fn run_end(folded: &Folded, bytes: &[u8], start: usize) -> usize {
    let mut end = start;
    loop {
        let group = count_leading_digits(&bytes[end..]);
        end += group;

        let next_group = count_leading_digits(bytes.get(end + 1..).unwrap_or_default());
        let continues = match bytes.get(end) {
            Some(b'.' | b',') => next_group > 0,
            Some(b'\'') => next_group == 3,
            Some(b' ') => {
                next_group == 3 && group <= 3 && folded.digit_gap_at(end) != DigitGap::Apart
            }
            _ => false,
        };
        if !continues {
            return end;
        }
        end += 1;
    }
}

/// Returns the offsets of the commas and spaces in `run` that may separate two numbers.
fn loose_separators(folded: &Folded, run: Range<usize>) -> Vec<usize> {
    let text = &folded.text;
    let before = &text[..run.start];
    let after = &text[run.end..];
    let is_one_number = is_number(&text[run.clone()]);
    // In a row of CSV or a list of JSON, commas stand between values.
    let is_listed = before.ends_with([',', '['])
        || after.starts_with(']')
        || after
            .strip_prefix(',')
            .is_some_and(|rest| rest.starts_with(|c| !" \n\"'-".contains(c)));

    let is_loose = |&offset: &usize| match text.as_bytes()[offset] {
        b',' if is_listed || !is_one_number => true,
        b',' | b' ' => folded.digit_gap_at(offset) == DigitGap::Loose,
        _ => false,
    };
    run.filter(is_loose).collect()
}

impl DigitRun {
    /// Returns each part of the run, from one loose separator to another, that is a number.
    fn possible_numbers(&self, text: &str, locale: Option<Locale>) -> Vec<Range<usize>> {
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
                .take(MAX_PIECES)
                .map(move |end| start..*end)
        };
        starts
            .enumerate()
            .flat_map(from)
            .filter(|range| is_number(&text[range.clone()]))
            .collect()
    }
}

/// Reads the longest scale word at the start of the text `after` a number.
fn scale(after: &str) -> Option<Scale> {
    let rest = after.strip_prefix(' ').unwrap_or(after);
    let comes_next = |word: &str| {
        let Some((head, tail)) = rest.split_at_checked(word.len()) else {
            return false;
        };
        let starts_longer_word = || {
            word != "%" && word.is_ascii() && tail.starts_with(|c| is_letter(c) && !is_hangul(c))
        };
        head.eq_ignore_ascii_case(word) && !starts_longer_word()
    };

    let (word, power) = SCALES
        .iter()
        .flat_map(|(words, power)| words.split(' ').map(move |word| (word, *power)))
        .filter(|(word, _)| comes_next(word))
        .max_by_key(|(word, _)| word.len())?;
    Some(Scale {
        power,
        length: after.len() - rest.len() + word.len(),
        may_be_unit: word.len() == 1 && word != "%",
    })
}

/// Reads an exponent such as `e-3` at the start of `after`, and returns it with its length.
fn exponent(after: &str) -> Option<(i32, usize)> {
    let rest = after.strip_prefix(['e', 'E'])?;
    let sign = usize::from(rest.starts_with(['-', '+']));
    let (written, tail) = rest.split_at(sign + count_leading_digits(&rest.as_bytes()[sign..]));
    let power = written
        .parse::<i32>()
        .ok()
        .filter(|power| power.unsigned_abs() <= MAX_EXPONENT && !tail.starts_with(is_letter))?;
    Some((power, 1 + written.len()))
}

/// Returns whether the number between these two texts stands by itself.
fn embedding(before: &str, after: &str) -> Embedding {
    let letters = before
        .chars()
        .rev()
        .take_while(|c| is_letter(*c) && !is_hangul(*c))
        .take(4);
    let word = &before[before.len() - letters.map(char::len_utf8).sum::<usize>()..];
    if !word.is_empty() && !PREFIXES.split(' ').any(|prefix| prefix == word) {
        // The letters may be a currency's code, as in `EUR120`.
        return before_currency(before).map_or(Embedding::InName, |_| Embedding::Doubtful);
    }

    let is_digit = |c: char| c.is_ascii_digit();
    let touches_number = before
        .strip_suffix(['/', ':'])
        .is_some_and(|head| head.ends_with(is_digit))
        || after
            .strip_prefix(['/', ':'])
            .is_some_and(|tail| tail.starts_with(is_digit))
        || after.starts_with(char::is_numeric);
    if touches_number {
        Embedding::Doubtful
    } else {
        Embedding::Alone
    }
}

/// Returns the ways to read the sign of the number at `range`. `has_cents` is true if it has a
/// fraction, which suggests an amount of money.
fn signs(text: &str, range: Range<usize>, has_cents: bool) -> Vec<Sign> {
    let before = &text[..range.start];
    let after = &text[range.end..];
    if let Some(minus) = minus_sign(before) {
        return vec![Sign {
            is_negative: true,
            range: minus..range.end,
            is_doubtful: false,
        }];
    }

    // `head` and `tail` are the texts around the number and its currency.
    let head = before_currency(before).unwrap_or(before);
    let tail = after
        .trim_start_matches(' ')
        .strip_prefix(is_currency)
        .unwrap_or(after);
    let is_amount = has_cents || head.len() < before.len() || tail.len() < after.len();

    // Accountants write a debit in brackets, or with the sign after it.
    let is_bracketed = head.ends_with('(') && tail.starts_with(')');
    let has_trailing_minus = after
        .strip_prefix('-')
        .is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    // A short number in brackets is more likely a year or a footnote, as `(2026)` is.
    let debit = if is_bracketed && (is_amount || range.len() > 4) {
        Some(head.len() - 1..text.len() - tail.len() + 1)
    } else if has_trailing_minus && has_cents {
        Some(range.start..range.end + 1)
    } else {
        None
    };
    // A dash and a space before an amount may be a sign, unless they follow another number.
    let spaced_minus = head
        .strip_suffix("- ")
        .filter(|head| is_amount && !head.trim_end().ends_with(char::is_numeric))
        .map(|head| head.len()..range.end);

    let mut signs = vec![Sign {
        is_negative: false,
        range,
        is_doubtful: debit.is_some(),
    }];
    if let Some(range) = debit.or(spaced_minus) {
        signs.push(Sign {
            is_negative: true,
            range,
            is_doubtful: true,
        });
    }
    signs
}

/// Returns what `text` means with a point or a comma as its decimal mark. A locale picks one of the
/// two, and without a locale both count.
fn interpretations(text: &str, locale: Option<Locale>) -> impl Iterator<Item = Digits<'_>> {
    let point = split_digits(text, b'.');
    let comma = split_digits(text, b',');
    let chosen = match locale.map(Locale::decimal_mark) {
        Some(b',') => [comma.or(point), None],
        Some(_) => [point.or(comma), None],
        None if point == comma => [point, None],
        None => [point, comma],
    };
    chosen.into_iter().flatten()
}

/// Returns each number that `source` can be read to mention, in its canonical form.
pub(super) fn numbers(source: &FoldedSource<'_>) -> Vec<Mention> {
    let text = source.folded.text.as_str();
    let mut found = Vec::new();
    // The digits of an exponent are a run too, which this offset keeps from being read again.
    let mut read_to = 0;

    for run in runs(source.folded, source.range.clone()) {
        let mut numbers = Vec::new();
        for range in run.possible_numbers(text, source.locale) {
            if range.start >= read_to {
                let all = interpretations(&text[range.clone()], source.locale);
                numbers.extend(all.map(|digits| (range.clone(), digits)));
            }
        }

        let has_alternatives = numbers.len() > 1;
        for (mut range, digits) in numbers {
            let embedding = embedding(&text[..range.start], &text[range.end..]);
            if embedding == Embedding::InName {
                continue;
            }
            let (power, length) = exponent(&text[range.end..]).unwrap_or_default();
            range.end += length;
            read_to = range.end;

            let is_doubtful = embedding == Embedding::Doubtful || has_alternatives;
            add_mentions(&mut found, text, range, &digits, power, is_doubtful);
        }
    }
    found
}

/// Adds the number at `range` with each sign that it can have, both without and with its scale
/// word. `power` is its written exponent.
fn add_mentions(
    found: &mut Vec<Mention>,
    text: &str,
    range: Range<usize>,
    (whole, fraction): &Digits<'_>,
    power: i32,
    is_doubtful: bool,
) {
    let scale = scale(&text[range.end..]);
    // The 5 of "5 million" is hardly meant by itself, but that of "5%" or "5 m" may well be.
    let needs_scale = scale.is_some_and(|scale| scale.power > 0 && !scale.may_be_unit);

    for sign in signs(text, range, !fraction.is_empty()) {
        let is_doubtful = is_doubtful || sign.is_doubtful;
        found.push(Mention {
            value: canonical(sign.is_negative, whole, fraction, power),
            range: sign.range.clone(),
            is_doubtful: is_doubtful || needs_scale,
        });
        if let Some(scale) = scale {
            found.push(Mention {
                value: canonical(sign.is_negative, whole, fraction, power + scale.power),
                range: sign.range.start..sign.range.end + scale.length,
                is_doubtful: is_doubtful || scale.may_be_unit,
            });
        }
    }
}
