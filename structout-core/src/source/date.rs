//! Finds the dates that a text mentions. A date with no year, or one such as "tomorrow", does not
//! count.
//!
//! The text is folded: its Unicode forms, digits, dashes and white space are normalised. A mention
//! is one value that a range of it can mean, and is doubtful if the range can also mean something
//! else.

use std::cell::OnceCell;
use std::ops::Range;

use super::conventions::{DateOrders, Notation};
use super::currency::split_last_word;
use super::cursor::{Cursor, token_starts};
use super::date_order::date_orders;
use super::date_range::{WEEKDAYS, range_word};
use super::fold::DigitGap;
use super::layout::{Gap, is_one_of};
use super::locale::{DateOrder, Locale, MONTHS, Months};
use super::unicode::is_letter;
use super::{FoldedSource, Mention};

/// A year, a month and a day, in that order.
pub(super) type Date = [u32; 3];

/// The eras of Japan and Taiwan, each with the year before its first.
const ERAS: [(&str, u32); 4] = [
    ("令和", 2018),
    ("平成", 1988),
    ("昭和", 1925),
    ("民國|民国", 1911),
];
const ORDINAL_SUFFIXES: &str = "st|nd|rd|th|er|o|°|.";
/// The words that may follow a date. They are not nouns, so two digits before one are no count.
const FUNCTION_WORDS: &str = "at|to|by|for|from|in|on|and|or|until|with|via|was|is|um|bis|à|au";
/// The units of time, which make a count of the digits before them, as in `24 HOUR FITNESS`.
const TIME_UNITS: &str = "hour hours hr hrs day days minute minutes min month months year years";
/// The labels of a date that cannot be in the future.
const BIRTH_WORDS: &str =
    "birth born dob birthdate birthday geboren geburtsdatum naissance nacimiento";
/// The first year that two digits may as well mean a century earlier, and that is too late for a birth.
const FIRST_FUTURE_YEAR: u32 = 2035;
/// The most bytes from the start of a date to its first digit.
const MAX_BYTES_TO_DIGIT: usize = 40;

/// Returns true if the calendar has this date, and its year has four digits.
pub(super) fn is_valid([year, month, day]: Date) -> bool {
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

/// Returns the day after `date`, both as `YYYY-MM-DD`.
pub(super) fn day_after(date: &str) -> Option<String> {
    let mut parts = date.split('-').map(|part| part.parse::<u32>().ok());
    let [year, month, day] = [parts.next()??, parts.next()??, parts.next()??];
    let candidates = [
        [year, month, day + 1],
        [year, month + 1, 1],
        [year + 1, 1, 1],
    ];
    candidates
        .into_iter()
        .find(|date| is_valid(*date))
        .map(wire_form)
}

fn wire_form([year, month, day]: Date) -> String {
    format!("{year}-{month:02}-{day:02}")
}

/// Returns a cursor at each token of `source` that may start a date: its word or the next one has a
/// digit, or is in a script that may have numerals of its own.
pub(super) fn starts<'a>(source: &FoldedSource<'a>) -> impl Iterator<Item = Cursor<'a>> {
    let is_near_digit = |start: &Cursor<'_>| {
        let rest = start.rest().as_bytes();
        let near = &rest[..rest.len().min(MAX_BYTES_TO_DIGIT)];
        let mut bytes = near.split(|byte| *byte == b' ').take(2).flatten();
        bytes.any(|byte| byte.is_ascii_digit() || !byte.is_ascii())
    };
    token_starts(&source.folded.text[..source.range.end], source.range.start).filter(is_near_digit)
}

/// One way to read the text of a date.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) date: Date,
    /// The order and the notation, if the date is in figures.
    pub(super) figures: Option<(DateOrder, Notation)>,
}

/// Reads `2026-03-04`, `4.3.2026` or `03/04/26` in each order in which it is valid.
pub(super) fn numeric(cursor: &mut Cursor<'_>) -> Vec<(DateOrder, Notation, Date)> {
    let start = *cursor;
    let read = |order: DateOrder| {
        let mut end = start;
        let first = if order == DateOrder::Ymd {
            year(&mut end)
        } else {
            end.digits(1..=2)
        }?;
        let first_length = end.offset - start.offset;
        let separator = end.one_of("-|/|.")?;
        let second = end.digits(1..=2)?;
        end.one_of(separator)?;

        let last = end;
        let date = match order {
            DateOrder::Ymd => [first, second, end.digits(1..=2)?],
            DateOrder::Dmy => [year(&mut end)?, second, first],
            DateOrder::Mdy => [year(&mut end)?, first, second],
        };
        if !is_valid(date) || end.is_within_sequence(&start, separator) {
            return None;
        }

        let notation = Notation {
            separator,
            has_century: first_length.max(end.offset - last.offset) >= 4,
        };
        *cursor = end;
        Some((order, notation, date))
    };
    DateOrder::ALL.into_iter().filter_map(read).collect()
}

/// Parses the dates of one source. It has a method for each way to write a date.
pub(super) struct DateParser<'a> {
    source: &'a FoldedSource<'a>,
    orders: DateOrders,
    locale_months: Months,
    /// The result of [`Self::has_rows_without_year`], once it is needed.
    has_rows_without_year: OnceCell<bool>,
}

impl<'a> DateParser<'a> {
    fn new(source: &'a FoldedSource<'a>, orders: DateOrders) -> Self {
        Self {
            source,
            orders,
            locale_months: source.locale.map(Locale::months).unwrap_or_default(),
            has_rows_without_year: OnceCell::new(),
        }
    }

    /// Returns true if a line starts with a day and a month, and goes on with a name, as a bank
    /// statement's `15 Mar TESCO` does. Digits in that place on another line are then a name's.
    fn has_rows_without_year(&self) -> bool {
        let is_such_row = |mut cursor: Cursor<'_>| {
            self.source.gap_before(cursor.offset) == Gap::Line
                && self.day_and_month(&mut cursor).is_some()
                && self.source.gap_after(cursor.offset) != Gap::Line
                && (cursor.word()).is_some_and(|word| word.starts_with(char::is_uppercase))
        };
        *(self.has_rows_without_year).get_or_init(|| starts(self.source).any(is_such_row))
    }

    /// Reads a month's name or its abbreviation.
    pub(super) fn month(&self, cursor: &mut Cursor<'_>) -> Option<u32> {
        let name = cursor.word()?.to_lowercase();
        cursor.one_of(".");
        self.locale_months
            .get(&name)
            .or_else(|| MONTHS.get(&name))
            .copied()
    }

    /// Reads a whole date. One in figures is read in the locale's order if it is valid in that, and
    /// otherwise in each order that the source leaves open.
    pub(super) fn whole(&self, cursor: &mut Cursor<'_>) -> Vec<Reading> {
        let mut readings = numeric(cursor);
        let Some(&(_, notation, _)) = readings.first() else {
            let date = cursor.attempt(|cursor| self.unambiguous(cursor));
            let figures = None;
            return Vec::from_iter(
                date.filter(|date| is_valid(*date))
                    .map(|date| Reading { date, figures }),
            );
        };

        let valid = Vec::from_iter(readings.iter().map(|reading| reading.0));
        let open = match self.source.locale.map(Locale::order) {
            Some(order) if valid.contains(&order) => vec![order],
            _ if self.source.keeps_every_reading => valid,
            _ => self.orders.open(notation, &valid),
        };
        readings.retain(|(order, ..)| open.contains(order));

        let reading = |(order, notation, date)| Reading {
            date,
            figures: Some((order, notation)),
        };
        readings.into_iter().map(reading).collect()
    }

    /// Reads the year of `28 MAR 18`, unless what follows shows that the two digits are an hour, an
    /// amount, a count or the day of another date.
    fn short_year_after_space(&self, cursor: &mut Cursor<'_>) -> Option<u32> {
        cursor.rest().strip_prefix(' ')?;
        let folded = self.source.folded;
        let gap = folded.to_written(&(cursor.offset..cursor.offset + 1));
        let year = year(cursor).filter(|_| gap.len() <= '\u{a0}'.len_utf8())?;

        let rest = cursor.rest();
        // Text on the next line or in the next column says nothing about the two digits.
        if rest.starts_with(' ') && folded.digit_gap_at(cursor.offset) == DigitGap::Apart {
            return Some(year);
        }

        let ahead = *cursor;
        let is_number = matches!(
            rest.as_bytes(),
            [b'.' | b',' | b':' | b'/', b'0'..=b'9', ..]
        ) || rest.starts_with(is_letter)
            || { ahead }.one_of("%|€|am|pm|uhr").is_some();
        let takes_digits = |word: &str| {
            word.starts_with(char::is_lowercase)
                || is_one_of(word, TIME_UNITS)
                || self.has_rows_without_year()
        };
        let is_count = { ahead }.one_of(FUNCTION_WORDS).is_none() && { ahead }
            .word()
            .is_some_and(takes_digits);

        let mut after_comma = ahead;
        after_comma.one_of(",");
        let is_day = self.month(&mut { ahead }).is_some()
            || after_comma.one_of("'").is_some()
            || after_comma
                .digits(4..=4)
                .is_some_and(|year| (1900..2100).contains(&year));
        (!is_number && !is_count && !is_day).then_some(year)
    }

    /// Reads a date in any of the forms that have only one order, which are all but `numeric`.
    fn unambiguous(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let date = (cursor.attempt(Self::compact))
            .or_else(|| cursor.attempt(Self::east_asian))
            .or_else(|| cursor.attempt(|cursor| self.day_first(cursor)))
            .or_else(|| cursor.attempt(|cursor| self.month_first(cursor)))
            .or_else(|| cursor.attempt(|cursor| self.ctime(cursor)))
            .or_else(|| self.year_first(cursor))?;

        // In `03 Mar 2000.00`, the last number is an amount.
        let is_amount = matches!(cursor.rest().as_bytes(), [b'.', b'0'..=b'9', ..]);
        (!is_amount).then_some(date)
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

    /// Reads `4th of March 2026`, `4. März 2026`, `04-Mar-26` or `4 MAR 26`.
    fn day_first(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let (_, word_before) = split_last_word(cursor.before().trim_end_matches(' '));
        let (month, day) = self.day_and_month(cursor)?;
        let link = cursor.one_of("del|de|năm|,|-|/");
        let is_spaced = cursor.rest().starts_with(' ');

        let year = if cursor.one_of("'").is_some() || !is_spaced {
            year(cursor)
        } else if link == Some("-") {
            // The digits after the dash of `2 July - 19 July` are a day.
            cursor.digits(4..=4)
        } else {
            // In a bank statement's `Mar 03 Mar 05`, the last digits are a second day, and no year.
            let follows_month = || MONTHS.contains_key(&word_before.to_lowercase());
            cursor.digits(4..=4).or_else(|| {
                self.short_year_after_space(cursor)
                    .filter(|_| !follows_month())
            })
        }?;

        // In `2 July-19 July`, the two digits after the dash are a day, since a month follows them.
        let is_range = link == Some("-") && !cursor.before().ends_with(&year.to_string()) && {
            let mut ahead = *cursor;
            ahead.one_of(ORDINAL_SUFFIXES);
            self.month(&mut ahead).is_some()
        };
        (!is_range).then_some([year, month, day])
    }

    /// Reads `4th of March`, and returns the month and the day.
    pub(super) fn day_and_month(&self, cursor: &mut Cursor<'_>) -> Option<(u32, u32)> {
        let day = day(cursor)?;
        cursor.one_of("day");
        // Vietnamese gives the month as a number, after the word `tháng`.
        let link = cursor.one_of("of|de|-|/|tháng");
        let month = if link == Some("tháng") {
            cursor.digits(1..=2)
        } else {
            self.month(cursor)
        }?;
        Some((month, day))
    }

    /// Reads `March 4th, 2026`, `Mar 4, '26` or `Mar-04-26`, and the start of `March 4-6, 2026`.
    fn month_first(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let is_abbreviated = { *cursor }.word()?.len() == 3;
        let month = self.month(cursor)?;
        let separator = cursor.one_of("-|/");
        let first = day(cursor)?;
        if separator.is_none() {
            cursor.attempt(|cursor| {
                range_word(cursor)?;
                day(cursor).filter(|last| *last > first)
            });
        }

        let link = cursor.one_of(",|-|/|of");
        let is_short = cursor.one_of("'").is_some() || (link.is_some() && link == separator);
        let year = if is_short {
            year(cursor)
        } else {
            // The 10 of `March 3, 10 and 17` is another day, and that of `Mar 3, 10` a year.
            cursor.digits(4..=4).or_else(|| {
                let year = self.short_year_after_space(cursor)?;
                let is_list = { *cursor }.one_of(",|and|or|&").is_some();
                (is_abbreviated && link == Some(",") && !is_list).then_some(year)
            })
        };
        Some([year?, month, first])
    }

    /// Reads the date of `Tue Mar 3 14:05:00 2026`, which may have a time zone before its year.
    /// Without the weekday, the last number could be the start of a log's message.
    fn ctime(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let before = cursor.before().trim_end_matches([' ', ',']);
        let month = self.month(cursor)?;
        let day = cursor.digits(1..=2)?;

        cursor.digits(1..=2)?;
        cursor.one_of(":")?;
        cursor.digits(2..=2)?;
        cursor.attempt(|cursor| cursor.one_of(":").and_then(|_| cursor.digits(2..=2)));
        cursor.one_of("am|pm");
        cursor.attempt(|cursor| {
            cursor
                .word()
                .filter(|zone| zone.chars().all(char::is_uppercase))
        });
        cursor.attempt(|cursor| cursor.one_of("+|-").and_then(|_| cursor.digits(2..=4)));
        let year = cursor.digits(4..=4)?;

        let weekday = &before[before.trim_end_matches(is_letter).len()..];
        let is_weekday = |name: &str| name.eq_ignore_ascii_case(weekday);
        (WEEKDAYS.split('|').any(is_weekday) && (1900..2100).contains(&year))
            .then_some([year, month, day])
    }

    /// Reads the last day of `March 4-6, 2026`.
    fn month_first_range_end(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let month = self.month(cursor)?;
        let first = day(cursor)?;
        range_word(cursor)?;
        let last = day(cursor).filter(|last| *last > first)?;
        cursor.one_of(",");
        let year = if cursor.one_of("'").is_some() {
            year(cursor)
        } else {
            cursor.digits(4..=4)
        };
        Some([year?, month, last])
    }

    /// Reads `2026. március 4.` or `2026-Mar-04`.
    fn year_first(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let year = cursor.digits(4..=4)?;
        cursor.one_of(".|-|/");
        let month = self.month(cursor)?;
        cursor.one_of("-|/");
        let day = cursor.digits(1..=2)?;

        // In `2026. March 4, 2027`, the first year ends the previous sentence.
        let mut ahead = *cursor;
        ahead.one_of(",");
        ahead.digits(4..=4).is_none().then_some([year, month, day])
    }
}

/// Reads a day of the month, such as `4` or `4th`.
pub(super) fn day(cursor: &mut Cursor<'_>) -> Option<u32> {
    let day = cursor.digits(1..=2)?;
    cursor.one_of(ORDINAL_SUFFIXES);
    Some(day)
}

/// Returns the ranges of the dates in `source` whose parts are no numbers of their own.
pub(super) fn sure_ranges(source: &FoldedSource<'_>) -> Vec<Range<usize>> {
    let parser = DateParser::new(source, DateOrders::default());

    let sure_range = |start: Cursor<'_>| {
        let mut end = start;
        let reading = *parser.whole(&mut end).first()?;
        let written = &end.before()[start.offset..];

        // `20260304` may be a number, `10 - 5 - 20` a sum, and `5 Jan 1200` a day and an amount.
        let is_spaced_out = reading
            .figures
            .is_some_and(|(_, notation)| !notation.has_century && written.contains(' '));
        let is_sure = (1900..2100).contains(&reading.date[0])
            && !written.bytes().all(|byte| byte.is_ascii_digit())
            && !is_spaced_out;
        is_sure.then_some(start.offset..end.offset)
    };
    starts(source).filter_map(sure_range).collect()
}

/// Returns each date that `source` can be read to mention, as `YYYY-MM-DD` and in order of
/// position.
pub(super) fn dates(source: &FoldedSource<'_>) -> Vec<Mention> {
    let parser = DateParser::new(source, date_orders(source));
    let mut found = Vec::new();
    // No range may start before this offset, so that a date's last part is not taken to start one.
    let mut read_to = 0;

    for start in starts(source) {
        let mut end = start;
        if let Some(date) = parser.month_first_range_end(&mut end) {
            add_mentions(&mut found, source, vec![date], start, end);
        }

        let mut end = start;
        let readings = parser.whole(&mut end);
        if !readings.is_empty() {
            let dates = readings.iter().map(|reading| reading.date).collect();
            add_mentions(&mut found, source, dates, start, end);
            read_to = read_to.max(end.offset);

            if let Some(dates) = parser.range_end(&mut end, &readings) {
                add_mentions(&mut found, source, dates, start, end);
            }
        } else if start.offset >= read_to
            && let Some((dates, own_end)) = parser.range_start(&mut end)
        {
            add_mentions(&mut found, source, dates, start, end);
            read_to = own_end;
        }
    }
    found
}

/// Adds the `dates` that the text from `start` to `end` can mean. A year that is written without
/// its century also gives a doubtful mention in the other century.
fn add_mentions(
    found: &mut Vec<Mention>,
    source: &FoldedSource<'_>,
    mut dates: Vec<Date>,
    start: Cursor<'_>,
    end: Cursor<'_>,
) {
    dates.retain(|date| is_valid(*date));
    dates.sort_unstable();
    dates.dedup();

    let written = &end.before()[start.offset..];
    let mut digit_runs = written.split(|c: char| !c.is_ascii_digit());
    let has_century = digit_runs.any(|digits| digits.len() >= 4) || written.contains(['年', '년']);
    let mut add = |date: Date, is_doubtful: bool| {
        found.push(Mention {
            value: wire_form(date),
            range: start.offset..end.offset,
            is_doubtful,
            is_sure_as_integer: false,
        });
    };

    let is_birth = || is_one_of(source.label(start.offset), BIRTH_WORDS);
    for &[mut year, month, day] in &dates {
        let is_far_off = !has_century && year >= FIRST_FUTURE_YEAR;
        if is_far_off && is_birth() {
            year -= 100;
        }
        add(
            [year, month, day],
            dates.len() > 1 || (is_far_off && !is_birth()),
        );

        let other_year = if year < 2000 { year + 100 } else { year - 100 };
        if !has_century && is_valid([other_year, month, day]) {
            add([other_year, month, day], true);
        }
    }
}
