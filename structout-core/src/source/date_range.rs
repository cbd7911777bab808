//! Reads a range of dates in which one end borrows its year, or its month too, from the other.

use super::conventions::Notation;
use super::cursor::Cursor;
use super::date::{Date, DateParser, Reading, day, is_valid, numeric};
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
/// How many bytes before a date such a word is looked for.
const MAX_BYTES_TO_CHANGE: usize = 48;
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

/// Returns the numbers of years that can lie between two dates, of which the first would be the
/// later within one year. The first is in `first_month` and ends at `link`.
fn years_apart(link: Cursor<'_>, first_month: u32, last_month: u32) -> &'static [u32] {
    let months_back = first_month.saturating_sub(last_month);
    let is_span = { link }.one_of(SPAN_WORDS).is_some();

    let before = link.before().as_bytes();
    let near = &before[before.len().saturating_sub(MAX_BYTES_TO_CHANGE)..];
    let is_change = near.split(|byte| *byte == b' ').any(|word| {
        let mut known = CHANGE_WORDS.split(' ');
        known.any(|known| known.as_bytes().eq_ignore_ascii_case(word))
    });

    // `March 10 to March 5` may be a date that was brought forward, or a term of nearly a year.
    match months_back {
        0..=2 if is_change && !is_span => &[0],
        3..=8 if is_change && !is_span => &[0, 1],
        6.. => &[1],
        1.. if is_span => &[1],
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
        let partial = self.partial(cursor)?;
        let own_end = *cursor;
        let is_range = range_word(cursor)?;

        // In `Room 2 - 19/07/2031`, the dash only sets the date off.
        let is_set_off = !own_end.before().ends_with('.') && own_end.rest().starts_with(" -");
        let complete = |end: Reading| {
            if matches!(partial, Partial::Day(_)) && end.figures.is_some() && is_set_off {
                return None;
            }
            let [year, month, day] = partial.completed(end)?;
            let years: &[u32] = match partial {
                _ if [year, month, day] <= end.date => &[0],
                Partial::Day(_) => return None,
                _ if is_range => years_apart(own_end, month, end.date[1]),
                _ => &[0],
            };
            Some(years.iter().map(move |years| [year - years, month, day]))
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
            let years: &[u32] = match partial {
                _ if [year, month, day] >= start.date => &[0],
                Partial::Day(_) => return None,
                _ => years_apart(link, start.date[1], month),
            };
            Some(years.iter().map(move |years| [year + years, month, day]))
        };
        is_date.then(|| starts.iter().filter_map(complete).flatten().collect())
    }
}
