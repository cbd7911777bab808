//! The times of day that a text states, alone and with their dates.

use super::cursor::{Cursor, starts};
use super::date::dates;
use super::{Passage, Statement};

const MORNING: &str = "a.m.|am|上午|早上|凌晨|午前|오전";
const AFTERNOON: &str = "p.m.|pm|下午|中午|晚上|午後|오후";
/// How many bytes may stand between a date and its time, and how many leave no doubt.
const FURTHEST: usize = 40;
const NEAR: usize = 12;

/// A time as `hh:mm:ss`, and its offset as `Z` or `+hh:mm` if it has one.
struct Time {
    clock: Statement,
    offset: Option<String>,
    /// Where the time ends with its offset.
    end: usize,
}

fn is_afternoon(cursor: &mut Cursor<'_>) -> Option<bool> {
    cursor
        .one_of(MORNING)
        .map(|_| false)
        .or_else(|| cursor.one_of(AFTERNOON).map(|_| true))
}

fn sixtieths(cursor: &mut Cursor<'_>, separator: &'static str) -> Option<u32> {
    cursor.attempt(|cursor| {
        cursor
            .one_of(separator)
            .filter(|_| !cursor.rest().starts_with(' '))?;
        cursor.digits(2..=2)
    })
}

fn counted(cursor: &mut Cursor<'_>, unit: &'static str) -> Option<u32> {
    cursor.attempt(|cursor| cursor.count().filter(|_| cursor.one_of(unit).is_some()))
}

/// The hour or hours that it can be, and the rest as `mm:ss`.
fn clock(cursor: &mut Cursor<'_>) -> Option<(Vec<u32>, String)> {
    if let Some(word) = cursor.one_of("noon|midday|midnight") {
        return Some((
            vec![if word == "midnight" { 0 } else { 12 }],
            "00:00".into(),
        ));
    }
    // In Latin script it follows the time, and "am" is a German word.
    let mut half = if cursor.rest().starts_with(|c: char| c.is_ascii()) {
        None
    } else {
        is_afternoon(cursor)
    };
    let is_padded = cursor.rest().starts_with('0');
    let hour = cursor.count()?;
    let (mut fraction, mut is_time, mut is_of_24) = ("", true, is_padded);
    let (minute, second) = if let Some(minute) = sixtieths(cursor, ":") {
        let second = sixtieths(cursor, ":");
        let point = *cursor;
        if second.is_some()
            && cursor
                .attempt(|cursor| cursor.one_of(".").and(cursor.digits(1..=9)))
                .is_some()
        {
            fraction = point.rest()[..cursor.at - point.at].trim_end_matches(['0', '.']);
        }
        is_of_24 |= second.is_some();
        (minute, second.unwrap_or(0))
    } else if cursor.one_of("時|时|點|点|시").is_some() {
        let minute = cursor
            .one_of("半|반")
            .map(|_| 30)
            .or_else(|| counted(cursor, "分|분"));
        (minute.unwrap_or(0), counted(cursor, "秒|초").unwrap_or(0))
    } else if cursor.one_of("h").is_some() {
        is_of_24 = true;
        (cursor.digits(2..=2).unwrap_or(0), 0)
    } else {
        is_time = false;
        (sixtieths(cursor, ".").unwrap_or(0), 0)
    };
    half = half.or_else(|| {
        cursor.attempt(|cursor| is_afternoon(cursor).filter(|_| (1..=12).contains(&hour)))
    });
    if let Some(word) = cursor.one_of("uhr|uur|h|o'clock") {
        (is_time, is_of_24) = (true, word != "o'clock");
    }
    let hours = match half {
        Some(is_afternoon) if hour <= 12 => vec![hour % 12 + if is_afternoon { 12 } else { 0 }],
        None if (1..12).contains(&hour) && !is_of_24 => vec![hour, hour + 12],
        _ => vec![hour],
    };
    ((is_time || half.is_some()) && hour < 24 && minute < 60 && second < 60)
        .then(|| (hours, format!("{minute:02}:{second:02}{fraction}")))
}

fn offset(cursor: &mut Cursor<'_>) -> Option<String> {
    // Without seconds or a name before it, `-11:00` is the end of a range.
    let is_full = cursor
        .before()
        .bytes()
        .rev()
        .take_while(|byte| b"0123456789:.".contains(byte))
        .count()
        > 5;
    let name = cursor.one_of("z|utc|gmt");
    let shift = cursor.attempt(|cursor| {
        let sign = cursor
            .one_of("+|-")
            .filter(|sign| *sign == "+" || is_full || name.is_some())?;
        let (hours, minutes) = match cursor.digits(4..=4) {
            Some(both) => (both / 100, both % 100),
            None => (cursor.digits(1..=2)?, sixtieths(cursor, ":").unwrap_or(0)),
        };
        let is_offset = hours <= 14 && minutes < 60 && !cursor.rest().starts_with(':');
        is_offset.then(|| format!("{sign}{hours:02}:{minutes:02}"))
    });
    shift.or(name.map(|_| "Z".to_owned()))
}

fn scan(passage: &Passage<'_>) -> Vec<Time> {
    let (mut found, mut read_to) = (Vec::new(), 0);
    for start in starts(
        &passage.folded.text[..passage.range.end],
        passage.range.start,
    ) {
        let mut cursor = start;
        let is_inside = start.at < read_to
            || start.is_within_row(&start, ":")
            || start.is_within_row(&start, ".");
        let Some((hours, rest)) = clock(&mut cursor).filter(|_| !is_inside) else {
            continue;
        };
        let (range, offset) = (start.at..cursor.at, offset(&mut cursor));
        read_to = cursor.at;
        found.extend(hours.iter().map(|hour| Time {
            clock: Statement {
                value: format!("{hour:02}:{rest}"),
                range: range.clone(),
                is_doubtful: hours.len() > 1,
            },
            offset: offset.clone(),
            end: cursor.at,
        }));
    }
    found
}

pub(super) fn times(passage: &Passage<'_>) -> Vec<Statement> {
    scan(passage).into_iter().map(|time| time.clock).collect()
}

/// Each time with the nearest date before it, or else after it. An instant has its offset, if the text gives one.
pub(super) fn moments(passage: &Passage<'_>, are_instants: bool) -> Vec<Statement> {
    let (dates, mut found) = (dates(passage), Vec::new());
    for Time { clock, offset, end } in scan(passage) {
        let (earlier, later) =
            dates.split_at(dates.partition_point(|date| date.range.start < clock.range.start));
        let back = earlier
            .last()
            .map(|date| (clock.range.start.saturating_sub(date.range.end), date));
        let ahead = later
            .first()
            .map(|date| (date.range.start.saturating_sub(end), date));
        let nearest = [back, ahead]
            .into_iter()
            .flatten()
            .min_by_key(|(gap, _)| (*gap).max(NEAR));
        let Some((gap, nearest)) = nearest.filter(|(gap, _)| *gap <= FURTHEST) else {
            continue;
        };
        let first = dates.partition_point(|date| date.range.start < nearest.range.start);
        let (offset, end) = if are_instants {
            (offset, end)
        } else {
            (None, clock.range.end)
        };
        for date in dates[first..]
            .iter()
            .take_while(|date| date.range.start == nearest.range.start)
        {
            found.push(Statement {
                value: format!(
                    "{}T{}{}",
                    date.value,
                    clock.value,
                    offset.as_deref().unwrap_or_default()
                ),
                range: date.range.start.min(clock.range.start)..date.range.end.max(end),
                is_doubtful: date.is_doubtful
                    || clock.is_doubtful
                    || gap > NEAR
                    || (are_instants && offset.is_none()),
            });
        }
    }
    found
}

/// A time, or a date and a time, as its clock with no needless zeros and its offset.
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

/// A text that is the same for one instant at any offset.
pub fn instant(text: &str) -> Option<String> {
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
    let (year, month) = (months / 12, months % 12);
    let days = year * 365 + year / 4 - year / 100
        + year / 400
        + (153 * month + 2) / 5
        + field(clock, 8..10)?;
    let minutes = (days * 24 + field(clock, 11..13)?) * 60 + field(clock, 14..16)? - shift;
    Some(format!("{minutes}{}", clock.get(16..)?))
}
