//! Finds the times of day that a text mentions, alone and with their dates.
//!
//! The text is folded: its Unicode forms, digits, dashes and white space are normalised. A mention
//! is one value that a range of it can mean, and is doubtful if the range can also mean something
//! else.

use super::cursor::{Cursor, token_starts};
use super::date::{dates, day_after};
use super::date_range::is_attached;
use super::unicode::is_letter;
use super::utc_offset::utc_offset;
use super::{FoldedSource, Mention};

/// The words for the parts of the day, separated by `|`. Each part lasts twelve hours from the hour
/// beside its words, so 中午11点 is 11:00, and 晚上12点 is the midnight that ends the day.
const DAY_PERIODS: [(&str, u32); 4] = [
    ("a.m.|a. m.|a.m|am|上午|早上|凌晨|午前|오전", 0),
    ("中午", 6),
    ("p.m.|p. m.|p.m|pm|下午|傍晚|午後|오후", 12),
    ("晚上|夜里|夜裡|深夜", 16),
];
/// The phrases that give the part of the day after a time, but make no time of a bare number.
const DAY_PHRASES: [(&str, u32); 3] = [
    ("in the morning|this morning", 0),
    (
        "in the afternoon|this afternoon|in the evening|this evening",
        12,
    ),
    ("tonight", 16),
];
/// What stands between the two ends of a range of times.
const RANGE_WORDS: &str = "--|-|~|〜|to|and|until|till|bis|tot|à";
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
#[derive(Clone)]
struct Clock {
    /// The hour, which is 24 or more after the midnight that ends the day.
    hour: u32,
    /// The rest as `mm:ss`.
    rest: String,
    /// True if the time may also be twelve hours later.
    may_be_afternoon: bool,
    /// True if the hour is from 1 to 12, and nothing gives its part of the day.
    lacks_period: bool,
    /// True if a word such as "pm" or "noon" gives the part of the day.
    has_period: bool,
    /// True for a number that is a time only as the start of a range, as the 2 of `2-3pm` is.
    is_bare: bool,
}

impl Clock {
    /// Returns true if this time is earlier in the day than `other`.
    fn is_before(&self, other: &Self) -> bool {
        (self.hour, &self.rest) < (other.hour, &other.rest)
    }

    fn is_24_hour(&self) -> bool {
        !self.lacks_period && !self.has_period
    }

    /// Takes the part of the day from the `end` of the range that this time starts.
    fn start_range(&mut self, end: &Self, is_dash: bool) {
        if self.lacks_period && end.has_period {
            let is_same_half = (self.hour % 12, &self.rest) < (end.hour % 12, &end.rest);
            // After a word such as "to", a start that would be in the other half of the day stays
            // open: `from 4:00 to 3pm` may be a change of time, though `9 to 5pm` is a working day.
            // An end in the hour of noon or midnight settles it all the same.
            if is_same_half || is_dash || end.hour.is_multiple_of(12) {
                let is_afternoon = (end.hour / 12 == 1) == is_same_half;
                self.hour = self.hour % 12 + if is_afternoon { 12 } else { 0 };
                self.may_be_afternoon = false;
            }
        } else if end.is_24_hour() && self.is_before(end) {
            self.may_be_afternoon = false;
        }
    }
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

/// Reads one of the `periods`, such as "pm", and returns the first hour of that part of the day.
fn day_period(cursor: &mut Cursor<'_>, periods: &[(&'static str, u32)]) -> Option<u32> {
    periods
        .iter()
        .find_map(|(words, first)| cursor.one_of(words).map(|_| *first))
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
    if let Some(minute) = cursor.two_digits_after(":") {
        rest.minute = minute;
        if let Some(second) = cursor.two_digits_after(":") {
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
        rest.minute = cursor.two_digits_after(".").unwrap_or(0);
        rest.is_time = false;
    }
    rest
}

/// Reads a time of day, or a bare number that could be one.
fn clock(cursor: &mut Cursor<'_>) -> Option<Clock> {
    if let Some(word) = cursor.one_of("noon|midday|midnight") {
        let hour = if word == "midnight" { 0 } else { 12 };
        return Some(Clock {
            hour,
            rest: "00:00".into(),
            may_be_afternoon: false,
            lacks_period: false,
            has_period: true,
            is_bare: false,
        });
    }

    // In Latin script a.m. and p.m. follow the time, and an "am" before it is a German word.
    let mut period = None;
    if !cursor.rest().starts_with(|c: char| c.is_ascii()) {
        period = day_period(cursor, &DAY_PERIODS);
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
        period = day_period(cursor, &DAY_PERIODS);
        if is_time && !cursor.rest().starts_with(' ') {
            period = period.or_else(|| day_period(cursor, &[("a", 0), ("p", 12)]));
        }
    }
    if let Some(word) = cursor.one_of("uhr|uur|h|o'clock") {
        is_time = true;
        is_24_hour = word != "o'clock";
    }
    if hour >= 24 || minute >= 60 || second >= 60 {
        return None;
    }

    // An "h" before "in the morning" may end a duration.
    if period.is_none() && is_time && hour <= 12 && !cursor.before().ends_with('h') {
        period = day_period(cursor, &DAY_PHRASES);
    }
    // The letter of `02:15 P` may stand for p.m. or for anything else.
    is_24_hour &= { *cursor }.one_of("p").is_none();

    let lacks_period = period.is_none() && (1..=12).contains(&hour) && !is_24_hour;
    Some(Clock {
        hour: match period {
            Some(first) if hour <= 12 => first + (hour + 24 - first) % 12,
            _ => hour,
        },
        rest: format!("{minute:02}:{second:02}{fraction}"),
        may_be_afternoon: lacks_period && hour < 12,
        lacks_period,
        has_period: period.is_some(),
        is_bare: !is_time && period.is_none(),
    })
}

/// Reads the rest of a range whose first time begins at `start` and ends at `cursor`. Returns the
/// range's last time, the offset of that time, and whether a dash leads to it.
fn range_end(
    start: &Cursor<'_>,
    mut cursor: Cursor<'_>,
    is_bare: bool,
) -> Option<(Clock, usize, bool)> {
    let is_spaced = cursor.rest().starts_with(' ');
    let link = cursor.one_of(RANGE_WORDS)?;
    let is_dash = !link.starts_with(is_letter);

    let before = start.before().trim_end();
    let follows = |word: &str| {
        let last = before.get(before.len().saturating_sub(word.len())..);
        last.is_some_and(|last| last.eq_ignore_ascii_case(word))
    };
    // In `Room 2 - 3pm`, the dash separates a label from the time, and makes no range.
    let is_set_off = is_dash && is_spaced && before.ends_with(is_letter) && !follows("from");
    if (link == "and" && !follows("between")) || (is_bare && (is_set_off || is_attached(start))) {
        return None;
    }

    let offset = cursor.offset + usize::from(cursor.rest().starts_with(' '));
    let end = clock(&mut cursor).filter(|end| !end.is_bare)?;
    Some((end, offset, is_dash))
}

/// Returns the times in `source`, in order. One that may be a.m. or p.m. is there twice, unless the
/// other end of its range settles that. Other times settle nothing, since a timestamp on the
/// 24-hour clock often heads a text that uses the 12-hour clock.
fn scan(source: &FoldedSource<'_>) -> Vec<Time> {
    let mut clocks = Vec::new();
    // This is the offset of the time that ends a range on the 24-hour clock.
    let mut settled_end = None;
    let mut read_to = 0;
    for start in token_starts(&source.folded.text[..source.range.end], source.range.start) {
        let is_inside_another = start.offset < read_to
            || start.is_within_sequence(&start, ":")
            || start.is_within_sequence(&start, ".");
        if is_inside_another {
            continue;
        }

        let mut cursor = start;
        let Some(mut clock) = clock(&mut cursor) else {
            continue;
        };

        let written = clock.clone();
        clock.may_be_afternoon &= settled_end != Some(start.offset);
        match range_end(&start, cursor, clock.is_bare) {
            Some((end, offset, is_dash)) => {
                clock.start_range(&end, is_dash);
                settled_end = (written.is_24_hour() && written.is_before(&end)).then_some(offset);
            }
            None if clock.is_bare => continue,
            None => {}
        }
        if source.keeps_every_reading && written.may_be_afternoon {
            clock = written;
        }

        let range = start.offset..cursor.offset;
        let offset = utc_offset(&mut cursor);
        read_to = cursor.offset;
        clocks.push((clock, range, offset, cursor.offset));
    }

    let mut found = Vec::new();
    for (clock, range, utc_offset, end) in clocks {
        let is_doubtful = clock.may_be_afternoon;
        let afternoon = is_doubtful.then_some(clock.hour + 12);
        for hour in std::iter::once(clock.hour).chain(afternoon) {
            found.push(Time {
                clock: Mention {
                    value: format!("{:02}:{}", hour % 24, clock.rest),
                    range: range.clone(),
                    is_doubtful,
                    is_sure_as_integer: false,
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
                is_sure_as_integer: false,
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
