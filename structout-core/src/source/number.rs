//! Finds the numbers that a text mentions, in all the ways that each can be read.
//!
//! The text is folded: its Unicode forms, digits, dashes and white space are normalised. A mention
//! is one value that a range of it can mean, and is doubtful if the range can also mean something
//! else.

use std::ops::Range;

use super::compound::compound;
use super::currency::{after_currency, before_currency, split_last_word};
use super::digit_run::{
    DigitRun, Digits, count_leading_digits, ends_in_name, is_number, runs, split_digits,
};
use super::fraction::fraction;
use super::layout::{Gap, is_one_of};
use super::number_format::NumberFormat;
use super::sign::signs;
use super::split_amount::split_amount;
use super::unicode::{is_currency, is_hangul, is_letter};
use super::{FoldedSource, Mention, date};

/// The largest exponent that is read, which is that of an `f64`.
const MAX_EXPONENT: u32 = f64::MAX_10_EXP as u32;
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

/// What stands between the two ends of a range.
const RANGE_LINKS: [&str; 7] = ["-", " - ", " to ", " and ", " bis ", " à ", "~"];

/// A word after a number that multiplies it, such as "million" or "%".
#[derive(Clone, Copy)]
struct Scale {
    /// The power of ten that the word stands for.
    power: i32,
    /// The bytes from the number's end to the word's end.
    length: usize,
    /// True for a single letter, which may be a unit instead.
    may_be_unit: bool,
    /// True if the word may belong to a later number alone, as in `Phase 2 - 3 million`.
    is_doubtful: bool,
}

/// Says whether a number stands by itself, judged by the characters next to it.
#[derive(Clone, Copy, PartialEq)]
enum Embedding {
    Alone,
    /// The number may be a part of something else, such as `1½`.
    Doubtful,
    /// The number is a part of a name or a time, such as `A102` or `14:30`.
    Part,
}

/// Reads the numbers of one source, a run of digits at a time.
struct Scanner<'s> {
    source: &'s FoldedSource<'s>,
    format: NumberFormat,
    /// For each byte of the source, whether it is in an identifier or a date.
    taken: Vec<bool>,
    /// The end of the last number. The digits of an exponent or of cents are a run too, and this
    /// offset keeps them from being read again as a number.
    read_to: usize,
    /// The end of the last fraction or other `Composite`. The numbers that make one up are hardly
    /// meant by themselves.
    parts_end: usize,
    found: Vec<Mention>,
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
        is_doubtful: false,
    })
}

/// Returns the scale that the number `low` at `range` borrows from the end of a range that it
/// starts, as the 2 of `$2-3 million` does.
fn borrowed_scale(source: &FoldedSource<'_>, range: &Range<usize>, low: &str) -> Option<Scale> {
    let text = source.folded.text.as_str();
    let (link, rest) = RANGE_LINKS
        .iter()
        .find_map(|link| Some((*link, text[range.end..].strip_prefix(link)?)))?;
    let high = after_currency(rest).unwrap_or(rest).trim_start_matches(' ');
    let length = high.find(|c: char| !c.is_ascii_digit() && c != '.' && c != ',')?;
    let scale = scale(&high[length..])?;

    let head = before_currency(&text[..range.start]);
    let value = |number: &str| number.parse::<f64>().ok();
    let rises = interpretations(&high[..length], None)
        .iter()
        .any(|(whole, fraction)| value(low) < value(&canonical(false, whole, fraction, 0)));
    // A currency on the second number alone, as in `Phase 2 - $3 million`, shows that the two are
    // no range.
    let is_range = rises
        && source.gap_after(range.end) != Gap::Line
        && (head.is_some() || high.len() == rest.len())
        && (link != " and "
            || is_one_of(source.label(head.map_or(range.start, str::len)), "between"));

    is_range.then_some(Scale {
        length: 0,
        is_doubtful: link == " - " && head.is_none(),
        ..scale
    })
}

/// Returns the scale of the number `value` at `range`: the word after it, the word after its
/// closing bracket, or the one that it borrows from the end of a range.
fn scale_of(source: &FoldedSource<'_>, range: &Range<usize>, value: &str) -> Option<Scale> {
    let text = source.folded.text.as_str();
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let after_bracket = || {
        let scale = scale(after.strip_prefix(')')?)?;
        (source.gap_after(range.end + 1) != Gap::Line).then_some(Scale {
            length: scale.length + 1,
            ..scale
        })
    };
    let mut scale = scale(after)
        .or_else(after_bracket)
        .or_else(|| borrowed_scale(source, range, value))?;

    // An amount of money has no unit, so the letter of `$5m` or `$50-70k` is a scale. After a
    // space, as in `$5 m`, the letter stays in doubt.
    let is_in_range = |c: char| c.is_ascii_digit() || ".,".contains(c);
    let low = before.strip_suffix('-');
    let head = low.map_or(before, |low| low.trim_end_matches(is_in_range));
    let is_money = before_currency(head.strip_suffix('(').unwrap_or(head)).is_some();
    scale.may_be_unit &= !is_money || (after.starts_with(' ') && scale.length > 1);
    Some(scale)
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
    if ends_in_name(before) {
        // Three capitals before a rate are the name of a tax, as in `VAT20%`.
        let (_, word) = split_last_word(before);
        let is_rate = after.starts_with('%') && word.len() == 3;
        return if is_rate {
            Embedding::Alone
        } else {
            Embedding::Part
        };
    }

    let is_hour = matches!(after.as_bytes(), [b':', b'0'..=b'5', ..])
        && count_leading_digits(&after.as_bytes()[1..]) == 2;
    if is_hour {
        Embedding::Part
    } else if after.starts_with(char::is_numeric) {
        Embedding::Doubtful
    } else {
        Embedding::Alone
    }
}

/// Returns what `text` means with a point or a comma as its decimal mark. A known `mark` picks one
/// of the two, and otherwise both count.
fn interpretations(text: &str, mark: Option<u8>) -> Vec<Digits<'_>> {
    let point = split_digits(text, b'.');
    let comma = split_digits(text, b',');
    let chosen = match mark {
        Some(b',') => [comma.or(point), None],
        Some(_) => [point.or(comma), None],
        None if point == comma => [point, None],
        None => [point, comma],
    };
    chosen.into_iter().flatten().collect()
}

/// Returns true if the number between these two parts of a JSON text is a value by itself.
fn is_unquoted(before: &str, after: &str) -> bool {
    let head = before.trim_end_matches([' ', '-']);
    (head.ends_with("\":") || head.ends_with(['[', ',']))
        && after.trim_start_matches(' ').starts_with([',', ']', '}'])
}

/// Reads the cents of `12€50` from the text `after` its whole part. Returns them, and the length of
/// the sign and the cents together.
fn cents_after_currency(after: &str) -> Option<(&str, usize)> {
    let (cents, tail) = after.strip_prefix(is_currency)?.split_at_checked(2)?;
    let continues = tail.starts_with(|c: char| c.is_alphanumeric() || is_currency(c))
        || matches!(tail.as_bytes(), [b'.' | b',', b'0'..=b'9', ..]);
    (count_leading_digits(cents.as_bytes()) == 2 && !continues)
        .then_some((cents, after.len() - tail.len()))
}

/// Returns for each byte of `source` whether it is in an identifier or a date.
fn taken_bytes(source: &FoldedSource<'_>) -> Vec<bool> {
    let Range { start, end } = source.range;
    let mut taken = vec![false; end - start];
    if source.keeps_every_reading {
        return taken;
    }

    let first = source
        .identifiers
        .partition_point(|range| range.start < start);
    let identifiers = source.identifiers[first..]
        .iter()
        .take_while(|range| range.end <= end);
    for range in identifiers.cloned().chain(date::sure_ranges(source)) {
        taken[range.start - start..range.end - start].fill(true);
    }
    taken
}

/// Returns the canonical form of a `quote` that is only a number, with any minus and currency.
pub(super) fn bare_number(quote: &str) -> Option<String> {
    let unsigned = quote.strip_prefix('-').unwrap_or(quote);
    let unprefixed = after_currency(unsigned).unwrap_or(unsigned);
    let digits = before_currency(unprefixed).unwrap_or(unprefixed).trim();
    if digits.is_empty() || !is_number(digits) {
        return None;
    }

    // Of the two readings of `1,234`, the whole number is the likelier.
    let readings = interpretations(digits, None).into_iter();
    let (whole, fraction) = readings.min_by_key(|(_, fraction)| fraction.len())?;
    Some(canonical(unsigned.len() < quote.len(), &whole, fraction, 0))
}

/// Returns each number that `source` can be read to mention, in its canonical form.
pub(super) fn numbers(source: &FoldedSource<'_>) -> Vec<Mention> {
    let runs: Vec<_> = runs(source.folded, source.range.clone()).collect();
    let mut scanner = Scanner {
        source,
        format: NumberFormat::of(source, &runs),
        taken: taken_bytes(source),
        read_to: 0,
        parts_end: 0,
        found: Vec::new(),
    };

    for run in &runs {
        scanner.read_composite(run);
        scanner.read_run(run);
    }
    scanner.found
}

impl Scanner<'_> {
    /// Adds the fraction or other `Composite` that starts with `run`, if there is one.
    fn read_composite(&mut self, run: &DigitRun) {
        let source = self.source;
        let before = &source.folded.text[..run.range.start];
        let can_start = run.range.start >= self.parts_end
            && !self.is_taken(run.range.start)
            && !ends_in_name(before)
            && !matches!(before.as_bytes(), [.., b'0'..=b'9', b'/' | b':']);

        if can_start
            && let Some(whole) = fraction(source, run.range.start)
                .or_else(|| compound(source, run))
                .or_else(|| split_amount(source, run))
        {
            self.parts_end = whole.range.end;
            self.found.extend(whole.mention);
        }
    }

    /// Adds each number that `run` may hold, unless it is a part of a name, a time or a date.
    fn read_run(&mut self, run: &DigitRun) {
        let text = self.source.folded.text.as_str();
        let mut ranges = self.format.possible_numbers(self.source, run);
        ranges.retain(|range| range.start >= self.read_to);
        let has_alternatives = ranges.windows(2).any(|pair| pair[1].start < pair[0].end);

        for range in ranges {
            let before = &text[..range.start];
            let embedding = embedding(before, &text[range.end..]);
            let is_minutes =
                range.len() == 2 && matches!(before.as_bytes(), [.., b'0'..=b'9', b':']);
            let is_taken = self.is_taken(range.end - 1);
            if embedding == Embedding::Part || is_minutes || is_taken {
                continue;
            }

            let is_doubtful = embedding == Embedding::Doubtful
                || range.start < self.parts_end
                || has_alternatives;
            self.read_number(range, is_doubtful);
        }
    }

    /// Adds each reading of the number at `range`, with the exponent or the cents that follow it.
    fn read_number(&mut self, range: Range<usize>, is_doubtful: bool) {
        let source = self.source;
        let text = source.folded.text.as_str();
        let after = &text[range.end..];
        let mut readings = interpretations(&text[range.clone()], self.decimal_mark(&range));

        let (power, exponent_length) = exponent(after).unwrap_or_default();
        let length = attach_cents(&mut readings, after).unwrap_or(exponent_length);
        let range = range.start..range.end + length;
        self.read_to = range.end;

        let found = &mut self.found;
        let first = found.len();
        for digits in &readings {
            add_mentions(found, source, range.clone(), digits, power, is_doubtful);
        }
        if readings.len() > 1 {
            doubt_decimal_mark(&mut found[first..]);
        }
    }

    /// Returns the decimal mark of the number at `range`, if it is known.
    fn decimal_mark(&self, range: &Range<usize>) -> Option<u8> {
        let text = self.source.folded.text.as_str();
        let before = &text[..range.start];
        let after = &text[range.end..];

        // JSON has its own decimal mark, whatever its strings use.
        if self.source.is_json && is_unquoted(before, after) {
            return Some(b'.');
        }
        self.format
            .decimal_mark(before, &text[range.clone()], after)
    }

    /// Returns true if the byte at `offset` in the folded text is in an identifier or a date.
    fn is_taken(&self, offset: usize) -> bool {
        self.taken[offset - self.source.range.start]
    }
}

/// Gives the cents of `12€50` to the `readings` that are whole numbers, and drops the others.
/// Returns the length of the sign and the cents, or `None` if the readings are left as they are.
fn attach_cents<'t>(readings: &mut Vec<Digits<'t>>, after: &'t str) -> Option<usize> {
    let (cents, length) = cents_after_currency(after)?;
    if !readings.iter().any(|(_, fraction)| fraction.is_empty()) {
        return None;
    }

    readings.retain(|(_, fraction)| fraction.is_empty());
    for (_, fraction) in readings {
        *fraction = cents;
    }
    Some(length)
}

/// Marks the `mentions` of one number as doubtful, because its decimal mark is not known.
fn doubt_decimal_mark(mentions: &mut [Mention]) {
    let is_integer = |mention: &Mention| !mention.value.contains('.');
    let has_one_integer = mentions
        .iter()
        .filter(|mention| is_integer(mention))
        .count()
        == 1;
    for mention in mentions {
        mention.is_sure_as_integer = has_one_integer && !mention.is_doubtful;
        mention.is_doubtful = true;
    }
}

/// Adds the number at `range` with each sign that it can have, both without and with its scale
/// word. `power` is its written exponent.
fn add_mentions(
    found: &mut Vec<Mention>,
    source: &FoldedSource<'_>,
    range: Range<usize>,
    (whole, fraction): &Digits<'_>,
    power: i32,
    is_doubtful: bool,
) {
    let value = canonical(false, whole, fraction, power);
    let scale = scale_of(source, &range, &value);
    let scale_length = scale.map_or(0, |scale| scale.length);
    // The 5 of "5 million" is hardly meant by itself, but that of "5%" or "5 m" may well be.
    let needs_scale = scale.is_some_and(|scale| scale.power > 0 && !scale.may_be_unit);

    for sign in signs(source, range.clone(), scale_length, fraction.len()) {
        let is_doubtful = is_doubtful || sign.is_doubtful;
        found.push(Mention {
            value: canonical(sign.is_negative, whole, fraction, power),
            range: sign.range.clone(),
            is_doubtful: is_doubtful || needs_scale,
            is_sure_as_integer: false,
        });
        if let Some(scale) = scale {
            found.push(Mention {
                value: canonical(sign.is_negative, whole, fraction, power + scale.power),
                range: sign.range.start..sign.range.end.max(range.end + scale.length),
                is_doubtful: is_doubtful || scale.may_be_unit || scale.is_doubtful,
                is_sure_as_integer: false,
            });
        }
    }
}
