//! Reads a range of dates in which one end borrows its year, or its month too, from the other.

use super::conventions::Notation;
use super::cursor::Cursor;
use super::date::{Date, DateParser, Reading, day, is_valid, numeric};
use super::layout::is_one_of;
use super::locale::DateOrder;
use super::unicode::is_letter;

/// What stands between the two ends of a range such as `4 to 6 March`.
const RANGE_WORDS: &str =
    "--|-|~|〜|to|through|thru|until|till|bis zum|bis|au|al|a|tot|t/m|至|到|から";
/// What stands between two dates that share a year, as in `between 4 and 6 March`.
const LIST_WORDS: &str = "and|&|und|et";
/// The range words that never lead from an old date to a new one, as "to" can.
const SPAN_WORDS: &str = "--|-|~|〜|through|thru|until|till|bis|t/m|至";
/// The words that show `from .. to ..` to be a change of date.
const CHANGE_WORDS: &str = "moved move moving changed change rescheduled reschedule shifted \
    forward advanced corrected";
/// How many bytes before a range word are searched for one of `CHANGE_WORDS`.
const MAX_BYTES_TO_CHANGE: usize = 48;
/// The words after which a number is a name, and no day.
const NUMBERED: &str = "room suite floor gate table seat hall page step chapter order invoice \
    ticket no nr #";
/// The fewest months by which a changed date has to seem later, for it to be also read as moved
/// back into the previous year.
const MIN_MONTHS_ACROSS_NEW_YEAR: u32 = 9;
pub(super) const WEEKDAYS: &str = "monday|tuesday|wednesday|thursday|friday|saturday|sunday|\
    mon|tue|wed|thu|fri|sat|sun";

/// The end of a range that lacks a part of its date.
#[derive(Clone, Copy)]
enum Partial {
    Day(u32),
    Named {
        month: u32,
        day: u32,
    },
    /// A day and a month, in the order of the range's other end.
    Figures {
        first: u32,
        second: u32,
        separator: &'static str,
    },
}

impl Partial {
    /// Returns this date with what it lacks taken from the range's `other` end.
    fn completed(self, other: Reading) -> Option<Date> {
        let [year, other_month, _] = other.date;
        let (month, day) = match (self, other.figures) {
            (Self::Day(day), None | Some((DateOrder::Dmy, _))) => (other_month, day),
            (Self::Named { month, day }, _) => (month, day),
            (
                Self::Figures {
                    first,
                    second,
                    separator,
                },
                Some((order, notation)),
            ) if separator == notation.separator => {
                if order == DateOrder::Dmy {
                    (second, first)
                } else {
                    (first, second)
                }
            }
            _ => return None,
        };
        Some([year, month, day])
    }
}

/// Reads what stands between two dates, with any weekday. Returns true if it makes them a range.
pub(super) fn range_word(cursor: &mut Cursor<'_>) -> Option<bool> {
    let is_range = cursor.one_of(RANGE_WORDS).is_some();
    if !is_range {
        cursor.one_of(LIST_WORDS)?;
    }
    if cursor.one_of(WEEKDAYS).is_some() {
        cursor.one_of(",|.");
    }
    Some(is_range)
}

/// Returns true if the text at `cursor` continues a word, a number or a date.
pub(super) fn is_attached(cursor: &Cursor<'_>) -> bool {
    let before = cursor.before();
    before.ends_with(is_letter)
        || matches!(
            before.as_bytes(),
            [.., b'0'..=b'9', b'/' | b'.' | b':' | b',' | b'-']
        )
}

/// Returns true if the words at and before `link` make a change of date, and not a span.
fn is_change(link: Cursor<'_>) -> bool {
    let before = link.before().as_bytes();
    let near = &before[before.len().saturating_sub(MAX_BYTES_TO_CHANGE)..];
    let has_change_word = near.split(|byte| *byte == b' ').any(|word| {
        let mut known = CHANGE_WORDS.split(' ');
        known.any(|known| known.as_bytes().eq_ignore_ascii_case(word))
    });
    has_change_word && !is_span(link)
}

fn is_span(mut link: Cursor<'_>) -> bool {
    link.one_of(SPAN_WORDS).is_some()
}

/// Returns the numbers of years by which the second of two dates can follow the first. Both are
/// given in one year, and the first ends at `link`.
fn years_apart(link: Cursor<'_>, first: Date, last: Date) -> &'static [i32] {
    if first <= last {
        // `Moved from January 3 to December 28` may be six days earlier.
        let is_far = last[1] - first[1] >= MIN_MONTHS_ACROSS_NEW_YEAR;
        return if is_far && is_change(link) {
            &[0, -1]
        } else {
            &[0]
        };
    }

    // `March 10 to March 5` may be a date that was brought forward, or a term of nearly a year. The
    // further back the second month is, the likelier it is in the next year.
    match first[1] - last[1] {
        0..=2 if is_change(link) => &[0],
        3..=8 if is_change(link) => &[0, 1],
        6.. => &[1],
        1.. if is_span(link) => &[1],
        _ => &[0, 1],
    }
}

/// Reads a day and a month in figures, such as `7/2` or `02.07.`.
fn figures(cursor: &mut Cursor<'_>) -> Option<Partial> {
    let start = *cursor;
    let first = cursor.digits(1..=2)?;
    let separator = cursor.one_of("/|.|-")?;
    let second = cursor.digits(1..=2)?;

    let has_space = cursor.before()[start.offset..].trim_start().contains(' ');
    let goes_on = cursor.is_within_sequence(&start, separator)
        || { *cursor }.one_of("/|:").is_some()
        || (separator == "-" && cursor.is_within_sequence(&start, "."));
    if separator == "." {
        cursor.one_of(".");
    }
    (!has_space && !goes_on).then_some(Partial::Figures {
        first,
        second,
        separator,
    })
}

/// Reads a range such as `25/06 - 03/07/2031`, and returns the orders in which both ends are valid.
pub(super) fn valid_orders(mut cursor: Cursor<'_>) -> Option<(Notation, Vec<DateOrder>)> {
    if is_attached(&cursor) {
        return None;
    }
    let start = figures(&mut cursor)?;
    range_word(&mut cursor)?;

    let mut ends = numeric(&mut cursor);
    ends.retain(|&(order, notation, date)| {
        let figures = Some((order, notation));
        start
            .completed(Reading { date, figures })
            .is_some_and(is_valid)
    });
    Some((ends.first()?.1, ends.iter().map(|end| end.0).collect()))
}

impl DateParser<'_> {
    /// Reads the end of a range that lacks its year, and perhaps its month too.
    fn partial(&self, cursor: &mut Cursor<'_>) -> Option<Partial> {
        let named = |(month, day)| Partial::Named { month, day };
        let month_first = |cursor: &mut Cursor<'_>| Some((self.month(cursor)?, day(cursor)?));
        let east_asian = |cursor: &mut Cursor<'_>| {
            let month = cursor.small_number()?;
            cursor.one_of("月|월")?;
            let day = cursor.small_number()?;
            cursor.one_of("日|号|號|일");
            Some((month, day))
        };
        let figures = |cursor: &mut Cursor<'_>| {
            // In `2-19 July`, the second number is a day of its own.
            figures(cursor).filter(|_| self.month(&mut { *cursor }).is_none())
        };
        let day_alone = |cursor: &mut Cursor<'_>| {
            let day = day(cursor)?;
            cursor.one_of("日|号|號|일");
            Some(Partial::Day(day))
        };

        (cursor.attempt(|cursor| self.day_and_month(cursor)))
            .or_else(|| cursor.attempt(month_first))
            .or_else(|| cursor.attempt(east_asian))
            .map(named)
            .or_else(|| cursor.attempt(figures))
            .or_else(|| cursor.attempt(day_alone))
    }

    /// Reads a range whose start borrows from its end, such as `July 2 - July 19, 2031`. Returns
    /// the dates that the start can mean, and the offset at which the start's own text ends.
    pub(super) fn range_start(&self, cursor: &mut Cursor<'_>) -> Option<(Vec<Date>, usize)> {
        if is_attached(cursor) {
            return None;
        }
        let before = cursor.before();
        let partial = self.partial(cursor)?;
        let own_end = *cursor;
        let is_range = range_word(cursor)?;

        // The 12 of `Room 12 - 15 March 2026` is the room's.
        let last_word = || {
            before
                .trim_end_matches([' ', '.'])
                .rsplit([' ', '\n'])
                .next()
        };
        if matches!(partial, Partial::Day(_))
            && last_word().is_some_and(|word| is_one_of(word, NUMBERED))
        {
            return None;
        }

        // In `Lot 2 - 19/07/2031`, the dash separates a label from the date, and makes no range.
        let is_set_off = !own_end.before().ends_with('.') && own_end.rest().starts_with(" -");
        let complete = |end: Reading| {
            if matches!(partial, Partial::Day(_)) && end.figures.is_some() && is_set_off {
                return None;
            }
            let [year, month, day] = partial.completed(end)?;
            let years: &[i32] = match partial {
                Partial::Day(_) if [year, month, day] > end.date => return None,
                _ if is_range => years_apart(own_end, [year, month, day], end.date),
                _ => &[0],
            };
            Some(
                years
                    .iter()
                    .map(move |years| [year.saturating_add_signed(-years), month, day]),
            )
        };
        let ends = self.whole(cursor).into_iter();
        let dates: Vec<_> = ends.filter_map(complete).flatten().collect();
        (!dates.is_empty()).then_some((dates, own_end.offset))
    }

    /// Reads the rest of a range whose end borrows from its start, such as `2031年7月2日至19日`.
    /// `starts` are the readings of that start. Returns the dates that the end can mean.
    pub(super) fn range_end(
        &self,
        cursor: &mut Cursor<'_>,
        starts: &[Reading],
    ) -> Option<Vec<Date>> {
        let link = *cursor;
        let is_range = range_word(cursor)?;
        let has_own_year = !self.whole(&mut { *cursor }).is_empty()
            || self.range_start(&mut { *cursor }).is_some();
        let partial = self.partial(cursor).filter(|_| is_range && !has_own_year)?;

        // After a date, a bare `19` or `19.07` is more likely a count or an amount.
        let written = cursor.before();
        let is_date = match partial {
            Partial::Day(_) => written.ends_with(char::is_alphabetic),
            Partial::Figures { separator: ".", .. } => written.ends_with('.'),
            _ => true,
        };

        let complete = |start: &Reading| {
            let [year, month, day] = partial.completed(*start)?;
            if matches!(partial, Partial::Day(_)) && [year, month, day] < start.date {
                return None;
            }
            let years = years_apart(link, start.date, [year, month, day]).iter();
            Some(years.map(move |years| [year.saturating_add_signed(*years), month, day]))
        };
        is_date.then(|| starts.iter().filter_map(complete).flatten().collect())
    }
}
