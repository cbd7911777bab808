//! Finds the times of day that a text mentions, alone and with their dates.
//!
//! The text is folded: its Unicode forms, digits, dashes and white space are normalised. A mention
//! is one value that a range of it can mean, and is doubtful if the range can also mean something
//! else.

use super::conventions::Convention;
use super::cursor::{Cursor, token_starts};
use super::date::{dates, day_after};
use super::{FoldedSource, Mention};

/// The words for the parts of the day, separated by `|`. Each part is the twelve hours from the one
/// that is given, so 中午11点 is 11:00, and 晚上12点 is the midnight that ends the day.
const DAY_PERIODS: [(&str, u32); 4] = [
    ("a.m.|am|上午|早上|凌晨|午前|오전", 0),
    ("中午", 6),
    ("p.m.|pm|下午|傍晚|午後|오후", 12),
    ("晚上|夜里|夜裡|深夜", 16),
];
/// The most bytes that may stand between a date and its time.
const MAX_DATE_GAP: usize = 40;
/// The most bytes between a date and a time that leave no doubt that they belong together.
const SURE_DATE_GAP: usize = 12;

/// What follows the hour in a written time.
#[derive(Default)]
struct AfterHour<'t> {
    minute: u32,
    second: u32,
    /// The fraction of a second with its point, or nothing.
    fraction: &'t str,
    /// True if the notation shows that this is a time, and not just a number.
    is_time: bool,
    /// True if the notation shows a 24-hour clock.
    is_24_hour: bool,
}

/// A time of day as it is written.
struct Clock {
    /// The hour, which is 24 or more after the midnight that ends the day.
    hour: u32,
    /// The rest as `mm:ss`.
    rest: String,
    /// True if the time may also be twelve hours later.
    may_be_afternoon: bool,
    /// Says whether the time is on the 24-hour clock, if it shows that.
    is_24_hour: Option<bool>,
}

/// A time of day that was found in the text.
struct Time {
    /// The time as `hh:mm:ss`.
    clock: Mention,
    /// The UTC offset as `Z` or `+hh:mm`, if one is written.
    utc_offset: Option<String>,
    /// Where the text ends, with the UTC offset included.
    end: usize,
    /// True if the time is on the day after the date that it is written with.
    is_next_day: bool,
}

/// Reads a word such as "pm", and returns the first hour of that part of the day.
fn day_period(cursor: &mut Cursor<'_>) -> Option<u32> {
    DAY_PERIODS
        .iter()
        .find_map(|(words, first)| cursor.one_of(words).map(|_| *first))
}

/// Reads minutes or seconds: `separator` and then two digits, with no space between them.
fn two_digits_after(cursor: &mut Cursor<'_>, separator: &'static str) -> Option<u32> {
    cursor.attempt(|cursor| {
        cursor.one_of(separator)?;
        if cursor.rest().starts_with(' ') {
            return None;
        }
        cursor.digits(2..=2)
    })
}

/// Reads a number and then its `unit`, as in `30分`.
fn number_with_unit(cursor: &mut Cursor<'_>, unit: &'static str) -> Option<u32> {
    cursor.attempt(|cursor| {
        let number = cursor.small_number()?;
        cursor.one_of(unit)?;
        Some(number)
    })
}

/// Reads the fraction of a second, and returns it with its point and no trailing zeros.
fn fraction<'t>(cursor: &mut Cursor<'t>) -> Option<&'t str> {
    let start = *cursor;
    // With a space beside it, the point ends a sentence, as in `at 14:30:05. 25 people left`.
    start
        .rest()
        .strip_prefix('.')?
        .strip_prefix(|c: char| c.is_ascii_digit())?;
    cursor.attempt(|cursor| cursor.one_of(".").and(cursor.digits(1..=9)))?;
    Some(start.rest()[..cursor.offset - start.offset].trim_end_matches(['0', '.']))
}

/// Reads the rest of `14:30:05.25`, `14時30分`, `14h30` or `14.30`, after the hour.
fn after_hour<'t>(cursor: &mut Cursor<'t>) -> AfterHour<'t> {
    let mut rest = AfterHour {
        is_time: true,
        ..AfterHour::default()
    };
    if let Some(minute) = two_digits_after(cursor, ":") {
        rest.minute = minute;
        if let Some(second) = two_digits_after(cursor, ":") {
            rest.second = second;
            rest.fraction = fraction(cursor).unwrap_or_default();
            rest.is_24_hour = true;
        }
    } else if cursor.one_of("時|时|點|点|시").is_some() {
        rest.minute = match cursor.one_of("半|반") {
            Some(_half_past) => 30,
            None => number_with_unit(cursor, "分|분").unwrap_or(0),
        };
        rest.second = number_with_unit(cursor, "秒|초").unwrap_or(0);
    } else if cursor.one_of("h").is_some() {
        rest.minute = cursor.digits(2..=2).unwrap_or(0);
        rest.is_24_hour = true;
    } else {
        rest.minute = two_digits_after(cursor, ".").unwrap_or(0);
        rest.is_time = false;
    }
    rest
}

/// Reads a time of day.
fn clock(cursor: &mut Cursor<'_>) -> Option<Clock> {
    if let Some(word) = cursor.one_of("noon|midday|midnight") {
        let hour = if word == "midnight" { 0 } else { 12 };
        return Some(Clock {
            hour,
            rest: "00:00".into(),
            may_be_afternoon: false,
            is_24_hour: None,
        });
    }

    // In Latin script a.m. and p.m. follow the time, and an "am" before it is a German word.
    let mut period = None;
    if !cursor.rest().starts_with(|c: char| c.is_ascii()) {
        period = day_period(cursor);
    }

    let is_padded = cursor.rest().starts_with('0');
    let hour = cursor.small_number()?;
    let AfterHour {
        minute,
        second,
        fraction,
        mut is_time,
        mut is_24_hour,
    } = after_hour(cursor);
    is_24_hour |= is_padded;

    if period.is_none() && (1..=12).contains(&hour) {
        period = day_period(cursor);
    }
    if let Some(word) = cursor.one_of("uhr|uur|h|o'clock") {
        is_time = true;
        is_24_hour = word != "o'clock";
    }
    if !(is_time || period.is_some()) || hour >= 24 || minute >= 60 || second >= 60 {
        return None;
    }

    // The `14h` of a duration shows nothing about the source's clock.
    let shows_24_hours =
        (hour > 12 || is_padded) && cursor.before().ends_with(|c: char| c.is_ascii_digit());
    Some(Clock {
        hour: match period {
            Some(first) if hour <= 12 => first + (hour + 24 - first) % 12,
            _ => hour,
        },
        rest: format!("{minute:02}:{second:02}{fraction}"),
        may_be_afternoon: period.is_none() && (1..12).contains(&hour) && !is_24_hour,
        is_24_hour: period.map(|_| false).or(shows_24_hours.then_some(true)),
    })
}

/// Reads the UTC offset after a time, and returns it as `Z` or `+hh:mm`.
fn utc_offset(cursor: &mut Cursor<'_>) -> Option<String> {
    // Without seconds or a name before it, `-11:00` is the end of a range.
    let has_seconds = cursor
        .before()
        .bytes()
        .rev()
        .take_while(|byte| b"0123456789:.".contains(byte))
        .count()
        > "hh:mm".len();

    let name = cursor.one_of("z|utc|gmt");
    let shift = cursor.attempt(|cursor| {
        let sign = cursor
            .one_of("+|-")
            .filter(|sign| *sign == "+" || has_seconds || name.is_some())?;
        let (hours, minutes) = match cursor.digits(4..=4) {
            Some(both) => (both / 100, both % 100),
            None => (
                cursor.digits(1..=2)?,
                two_digits_after(cursor, ":").unwrap_or(0),
            ),
        };
        let is_offset = hours <= 14 && minutes < 60 && !cursor.rest().starts_with(':');
        is_offset.then(|| format!("{sign}{hours:02}:{minutes:02}"))
    });

    shift.or(name.map(|_| "Z".to_owned()))
}

/// Returns the times in `source`, in order. One that may be a.m. or p.m. is there twice, unless
/// the source's other times are on the 24-hour clock.
fn scan(source: &FoldedSource<'_>) -> Vec<Time> {
    let mut clocks = Vec::new();
    let mut uses_24_hours = Convention::Unknown;
    let mut read_to = 0;
    for start in token_starts(&source.folded.text[..source.range.end], source.range.start) {
        let is_inside_another = start.offset < read_to
            || start.is_within_sequence(&start, ":")
            || start.is_within_sequence(&start, ".");
        if is_inside_another {
            continue;
        }

        let mut cursor = start;
        let Some(clock) = clock(&mut cursor) else {
            continue;
        };
        let range = start.offset..cursor.offset;
        let offset = utc_offset(&mut cursor);
        read_to = cursor.offset;

        if let Some(is_24_hour) = clock.is_24_hour {
            uses_24_hours.observe(is_24_hour);
        }
        clocks.push((clock, range, offset, cursor.offset));
    }

    let is_settled = uses_24_hours.settled() == Some(true) && !source.keeps_every_reading;
    let mut found = Vec::new();
    for (clock, range, utc_offset, end) in clocks {
        let is_doubtful = clock.may_be_afternoon && !is_settled;
        let afternoon = is_doubtful.then_some(clock.hour + 12);
        for hour in std::iter::once(clock.hour).chain(afternoon) {
            found.push(Time {
                clock: Mention {
                    value: format!("{:02}:{}", hour % 24, clock.rest),
                    range: range.clone(),
                    is_doubtful,
                },
                utc_offset: utc_offset.clone(),
                end,
                is_next_day: hour >= 24,
            });
        }
    }
    found
}

/// Returns each time of day that `source` can be read to mention, as `hh:mm:ss`.
pub(super) fn times(source: &FoldedSource<'_>) -> Vec<Mention> {
    scan(source).into_iter().map(|time| time.clock).collect()
}

/// Returns each time in `source` joined with its date. With `are_instants`, a time keeps its UTC
/// offset, and is doubtful if it has none.
pub(super) fn date_times(source: &FoldedSource<'_>, are_instants: bool) -> Vec<Mention> {
    let dates = dates(source);
    let mut found = Vec::new();
    for time in scan(source) {
        let Some((gap, nearest)) = nearest_date(&dates, &time) else {
            continue;
        };
        let clock = &time.clock;
        let (offset, end) = if are_instants {
            (time.utc_offset.as_deref(), time.end)
        } else {
            (None, clock.range.end)
        };
        let is_doubtful =
            clock.is_doubtful || gap > SURE_DATE_GAP || (are_instants && offset.is_none());

        // One text may mean several dates, which all start at the same byte.
        let first = dates.partition_point(|date| date.range.start < nearest.range.start);
        let is_same_text = |date: &&Mention| date.range.start == nearest.range.start;
        for date in dates[first..].iter().take_while(is_same_text) {
            let offset = offset.unwrap_or_default();
            let next_day = time.is_next_day.then(|| day_after(&date.value)).flatten();
            let day = next_day.as_ref().unwrap_or(&date.value);
            found.push(Mention {
                value: format!("{day}T{}{offset}", clock.value),
                range: date.range.start.min(clock.range.start)..date.range.end.max(end),
                is_doubtful: is_doubtful || date.is_doubtful,
            });
        }
    }
    found
}

/// Returns the distance in bytes to the date that `time` belongs to, and that date. It is the
/// nearer of its two neighbours, or the earlier one if both are close.
fn nearest_date<'d>(dates: &'d [Mention], time: &Time) -> Option<(usize, &'d Mention)> {
    let start = time.clock.range.start;
    let (earlier, later) = dates.split_at(dates.partition_point(|date| date.range.start < start));
    let previous = earlier
        .last()
        .map(|date| (start.saturating_sub(date.range.end), date));
    let next = later
        .first()
        .map(|date| (date.range.start.saturating_sub(time.end), date));

    [previous, next]
        .into_iter()
        .flatten()
        .min_by_key(|(gap, _)| (*gap).max(SURE_DATE_GAP))
        .filter(|(gap, _)| *gap <= MAX_DATE_GAP)
}

/// Splits a time, or a date and a time, before its UTC offset. The first text loses the trailing
/// zeros of its fraction, and the second is empty if there is no offset.
pub(super) fn split_offset(text: &str) -> (&str, &str) {
    let after_hours = text.find(':').unwrap_or_default();
    let length = text[after_hours..].find(|c: char| !matches!(c, '0'..='9' | ':' | '.'));
    let (clock, offset) = text.split_at(length.map_or(text.len(), |length| after_hours + length));
    (
        if clock.contains('.') {
            clock.trim_end_matches('0').trim_end_matches('.')
        } else {
            clock
        },
        offset,
    )
}

/// Returns a key that is the same for one instant at any UTC offset: its minutes since a fixed day,
/// and then its seconds. `text` is in RFC 3339 form. Returns `None` if it has no offset.
pub fn instant_key(text: &str) -> Option<String> {
    let (clock, offset) = split_offset(text);
    let field = |text: &str, range| {
        text.get(range)
            .and_then(|digits: &str| digits.parse::<i64>().ok())
    };

    let shift = match offset.chars().next()? {
        'Z' | 'z' => 0,
        sign => {
            let minutes = field(&offset.replace(':', ""), 3..5).unwrap_or(0);
            (field(offset, 1..3)? * 60 + minutes) * if sign == '-' { -1 } else { 1 }
        }
    };

    // With years that start in March, the leap day comes last.
    let months = field(clock, 0..4)? * 12 + field(clock, 5..7)? - 3;
    let year = months / 12;
    let month = months % 12;
    let days = year * 365 + year / 4 - year / 100
        + year / 400
        + (153 * month + 2) / 5
        + field(clock, 8..10)?;
    let minutes = (days * 24 + field(clock, 11..13)?) * 60 + field(clock, 14..16)? - shift;
    Some(format!("{minutes}{}", clock.get(16..)?))
}
