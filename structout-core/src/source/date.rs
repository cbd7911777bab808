//! Finds the dates that a text mentions. A date with no year, or one such as "tomorrow", does not
//! count.
//!
//! The text is folded: its Unicode forms, digits, dashes and white space are normalised. A mention
//! is one value that a range of it can mean, and is doubtful if the range can also mean something
//! else.

use super::cursor::{Cursor, token_starts};
use super::locale::{DateOrder, MONTHS, Months};
use super::{FoldedSource, Mention};

/// A year, a month and a day, in that order.
type Date = [u32; 3];

/// The eras of Japan and Taiwan, each with the year before its first.
const ERAS: [(&str, u32); 4] = [
    ("令和", 2018),
    ("平成", 1988),
    ("昭和", 1925),
    ("民國|民国", 1911),
];
const ORDINAL_SUFFIXES: &str = "st|nd|rd|th|er|o|°|.";
/// What stands between the two days of a range such as `4 to 6 March`.
const RANGE_WORDS: &str = "-|to|bis|au|al";

/// Returns true if the calendar has this date, and its year has four digits.
fn is_valid([year, month, day]: Date) -> bool {
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = match month {
        2 => 28 + u32::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    (1000..=9999).contains(&year) && (1..=12).contains(&month) && (1..=days).contains(&day)
}

/// Reads a year of four digits, or one of two that is taken to be from 1969 to 2068, as in POSIX.
fn year(cursor: &mut Cursor<'_>) -> Option<u32> {
    cursor.digits(4..=4).or_else(|| {
        cursor
            .digits(2..=2)
            .map(|year| year + if year < 69 { 2000 } else { 1900 })
    })
}

/// Parses dates in one locale. It has a method for each way to write a date.
struct DateParser {
    /// The locale's order of day, month and year, if there is a locale.
    order: Option<DateOrder>,
    locale_months: Months,
}

impl DateParser {
    /// Reads a month's name or its abbreviation.
    fn month(&self, cursor: &mut Cursor<'_>) -> Option<u32> {
        let name = cursor.word()?.to_lowercase();
        cursor.one_of(".");
        self.locale_months
            .get(&name)
            .or_else(|| MONTHS.get(&name))
            .copied()
    }

    /// Reads `2026-03-04`, `4.3.2026` or `03/04/26`. Returns one date if the text is valid in the
    /// locale's order of day, month and year. Otherwise it returns a date for each order in which
    /// the text is valid.
    fn numeric(&self, cursor: &mut Cursor<'_>) -> Option<Vec<Date>> {
        let start = *cursor;
        let read = |order: DateOrder| {
            let mut cursor = start;
            let first = if order == DateOrder::Ymd {
                year(&mut cursor)
            } else {
                cursor.digits(1..=2)
            }?;
            let separator = cursor.one_of("-|/|.")?;
            let second = cursor.digits(1..=2)?;
            cursor.one_of(separator)?;
            let date = match order {
                DateOrder::Ymd => [first, second, cursor.digits(1..=2)?],
                DateOrder::Dmy => [year(&mut cursor)?, second, first],
                DateOrder::Mdy => [year(&mut cursor)?, first, second],
            };
            (is_valid(date) && !cursor.is_within_sequence(&start, separator))
                .then_some((date, cursor))
        };

        let mut parses = Vec::from_iter(self.order.and_then(read));
        if parses.is_empty() {
            parses.extend(
                [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd]
                    .into_iter()
                    .filter_map(read),
            );
        }

        *cursor = parses.first()?.1;
        let mut dates: Vec<_> = parses.into_iter().map(|(date, _)| date).collect();
        dates.sort_unstable();
        dates.dedup();
        Some(dates)
    }

    /// Reads a date in any of the forms that have only one order, which are all but `numeric`.
    fn unambiguous(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        (cursor.attempt(Self::compact))
            .or_else(|| cursor.attempt(Self::east_asian))
            .or_else(|| cursor.attempt(|cursor| self.day_first(cursor)))
            .or_else(|| cursor.attempt(|cursor| self.month_first(cursor)))
            .or_else(|| self.year_first(cursor))
    }

    /// Reads `20260304`.
    fn compact(cursor: &mut Cursor<'_>) -> Option<Date> {
        let all = cursor
            .digits(8..=8)
            .filter(|all| (1900..2100).contains(&(all / 10_000)))?;
        Some([all / 10_000, all / 100 % 100, all % 100])
    }

    /// Reads `2026年3月4日`, `二〇二六年三月四日` or `2026년 3월 4일`.
    fn east_asian(cursor: &mut Cursor<'_>) -> Option<Date> {
        let era = ERAS
            .iter()
            .find_map(|(names, before)| cursor.one_of(names).map(|_| before));
        // 元 stands for the first year of an era.
        let year = cursor
            .one_of("元")
            .map(|_| 1)
            .or_else(|| cursor.small_number())?
            + era.unwrap_or(&0);
        cursor.one_of("年|년")?;
        let month = cursor.small_number()?;
        cursor.one_of("月|월")?;
        let day = cursor.small_number()?;
        cursor.one_of("日|号|號|일");
        Some([year, month, day])
    }

    /// Reads `4th of March 2026`, `4. März 2026` or `04-Mar-26`, and the first day of
    /// `4-6 March 2026`.
    fn day_first(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let day = Self::day(cursor)?;
        cursor.one_of("day");
        // Vietnamese gives the month as a number, after the word `tháng`.
        let link = cursor.one_of("of|de|-|/|tháng");
        let month = if link == Some("tháng") {
            cursor.digits(1..=2)
        } else {
            self.month(cursor)
        }?;

        // After a space, two digits are as likely an hour or a count.
        let year = match cursor.one_of("del|de|năm|,|-|/|'") {
            Some("-" | "/" | "'") => year(cursor),
            _ if !cursor.rest().starts_with(' ') => year(cursor),
            _ => cursor.digits(4..=4),
        };
        Some([year?, month, day])
    }

    /// Reads `March 4th, 2026`, and the first day of `March 4-6, 2026`.
    fn month_first(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let month = self.month(cursor)?;
        cursor.one_of("-|/");
        let day = Self::day(cursor)?;
        cursor.one_of(",|-|/");
        Some([cursor.digits(4..=4)?, month, day])
    }

    /// Reads the last day of `March 4-6, 2026`.
    fn month_first_range_end(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let month = self.month(cursor)?;
        cursor.digits(1..=2)?;
        cursor.one_of(ORDINAL_SUFFIXES);
        cursor.one_of(RANGE_WORDS)?;
        let day = Self::day(cursor)?;
        cursor.one_of(",");
        Some([cursor.digits(4..=4)?, month, day])
    }

    /// Reads `2026. március 4.` or `2026-Mar-04`.
    fn year_first(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let year = cursor.digits(4..=4)?;
        cursor.one_of(".|-|/");
        let month = self.month(cursor)?;
        cursor.one_of("-|/");
        let day = cursor.digits(1..=2)?;

        // In `2026. March 4, 2027`, the year is the last sentence's.
        let mut ahead = *cursor;
        ahead.one_of(",");
        ahead.digits(4..=4).is_none().then_some([year, month, day])
    }

    /// Reads a day of the month. Of a range such as `4th-6th`, it consumes all and returns the
    /// first.
    fn day(cursor: &mut Cursor<'_>) -> Option<u32> {
        let day = cursor.digits(1..=2)?;
        cursor.one_of(ORDINAL_SUFFIXES);
        cursor.attempt(|cursor| {
            cursor.one_of(RANGE_WORDS)?;
            cursor.digits(1..=2).filter(|last| *last > day)?;
            cursor.one_of(ORDINAL_SUFFIXES);
            Some(())
        });
        Some(day)
    }
}

/// Returns each date that `source` can be read to mention, as `YYYY-MM-DD` and in order of
/// position.
pub(super) fn dates(source: &FoldedSource<'_>) -> Vec<Mention> {
    let parser = DateParser {
        order: source.locale.map(|locale| locale.order()),
        locale_months: source
            .locale
            .map(|locale| locale.months())
            .unwrap_or_default(),
    };

    let mut found = Vec::new();
    for start in token_starts(&source.folded.text[..source.range.end], source.range.start) {
        let mut end = start;
        if let Some(dates) = parser.numeric(&mut end) {
            add_mentions(&mut found, &dates, start, end);
        }

        let mut end = start;
        if let Some(date) = parser.month_first_range_end(&mut end) {
            add_mentions(&mut found, &[date], start, end);
        }

        let mut end = start;
        if let Some(date) = parser.unambiguous(&mut end) {
            add_mentions(&mut found, &[date], start, end);
        }
    }
    found
}

/// Adds the `dates` that the text from `start` to `end` can mean. A year that is written without
/// its century also gives a doubtful mention in the other century.
fn add_mentions(found: &mut Vec<Mention>, dates: &[Date], start: Cursor<'_>, end: Cursor<'_>) {
    let written = &end.before()[start.offset..];
    let mut add = |[year, month, day]: Date, is_doubtful: bool| {
        if is_valid([year, month, day]) {
            found.push(Mention {
                value: format!("{year}-{month:02}-{day:02}"),
                range: start.offset..end.offset,
                is_doubtful,
            });
        }
    };

    for &[year, month, day] in dates {
        add([year, month, day], dates.len() > 1);

        let has_century = written.contains(&year.to_string()) || written.contains(['年', '년']);
        if !has_century {
            let other_year = if year < 2000 { year + 100 } else { year - 100 };
            add([other_year, month, day], true);
        }
    }
}
