//! The dates that a text states. One with no year, or such as "tomorrow", is none.

use super::cursor::{Cursor, starts};
use super::locale::{MONTHS, Months, Order};
use super::{Passage, Statement};

/// Year, month and day.
type Date = [u32; 3];

/// The year before the first of each era of Japan and Taiwan.
const ERAS: [(&str, u32); 4] = [
    ("令和", 2018),
    ("平成", 1988),
    ("昭和", 1925),
    ("民國|民国", 1911),
];
const ORDINALS: &str = "st|nd|rd|th|er|o|°|.";
const UNTIL: &str = "-|to|bis|au|al";

fn exists([year, month, day]: Date) -> bool {
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = match month {
        2 => 28 + u32::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    (1000..=9999).contains(&year) && (1..=12).contains(&month) && (1..=days).contains(&day)
}

/// A year of two digits is most likely from 1969 to 2068, as POSIX reads it.
fn year(cursor: &mut Cursor<'_>) -> Option<u32> {
    cursor.digits(4..=4).or_else(|| {
        cursor
            .digits(2..=2)
            .map(|year| year + if year < 69 { 2000 } else { 1900 })
    })
}

struct Reader {
    order: Option<Order>,
    own_months: Months,
}

impl Reader {
    fn month(&self, cursor: &mut Cursor<'_>) -> Option<u32> {
        let name = cursor.word()?.to_lowercase();
        cursor.one_of(".");
        self.own_months
            .get(&name)
            .or_else(|| MONTHS.get(&name))
            .copied()
    }

    /// `2026-03-04`, `4.3.2026` or `03/04/26`, in each order that gives a date.
    fn numeric(&self, cursor: &mut Cursor<'_>) -> Option<Vec<Date>> {
        let start = *cursor;
        let read = |order: Order| {
            let mut cursor = start;
            let first = if order == Order::Ymd {
                year(&mut cursor)
            } else {
                cursor.digits(1..=2)
            }?;
            let separator = cursor.one_of("-|/|.")?;
            let second = cursor.digits(1..=2)?;
            cursor.one_of(separator)?;
            let date = match order {
                Order::Ymd => [first, second, cursor.digits(1..=2)?],
                Order::Dmy => [year(&mut cursor)?, second, first],
                Order::Mdy => [year(&mut cursor)?, first, second],
            };
            (exists(date) && !cursor.is_within_row(&start, separator)).then_some((date, cursor))
        };
        let mut readings = Vec::from_iter(self.order.and_then(read));
        if readings.is_empty() {
            readings.extend(
                [Order::Dmy, Order::Mdy, Order::Ymd]
                    .into_iter()
                    .filter_map(read),
            );
        }
        *cursor = readings.first()?.1;
        let mut dates: Vec<_> = readings.into_iter().map(|(date, _)| date).collect();
        dates.sort_unstable();
        dates.dedup();
        Some(dates)
    }

    /// `20260304`.
    fn compact(cursor: &mut Cursor<'_>) -> Option<Date> {
        let all = cursor
            .digits(8..=8)
            .filter(|all| (1900..2100).contains(&(all / 10_000)))?;
        Some([all / 10_000, all / 100 % 100, all % 100])
    }

    /// `2026年3月4日`, `二〇二六年三月四日` or `2026년 3월 4일`.
    fn east_asian(cursor: &mut Cursor<'_>) -> Option<Date> {
        let era = ERAS
            .iter()
            .find_map(|(names, before)| cursor.one_of(names).map(|_| before));
        let year = cursor.one_of("元").map(|_| 1).or_else(|| cursor.count())? + era.unwrap_or(&0);
        cursor.one_of("年|년")?;
        let month = cursor.count()?;
        cursor.one_of("月|월")?;
        let day = cursor.count()?;
        cursor.one_of("日|号|號|일");
        Some([year, month, day])
    }

    /// `4th of March 2026`, `4. März 2026` or `04-Mar-26`, and the first day of `4-6 March 2026`.
    fn day_first(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let day = Self::day(cursor)?;
        cursor.one_of("day");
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

    /// `March 4th, 2026`, and the first day of `March 4-6, 2026`.
    fn month_first(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let month = self.month(cursor)?;
        cursor.one_of("-|/");
        let day = Self::day(cursor)?;
        cursor.one_of(",|-|/");
        Some([cursor.digits(4..=4)?, month, day])
    }

    /// The last day of `March 4-6, 2026`.
    fn month_first_until(&self, cursor: &mut Cursor<'_>) -> Option<Date> {
        let month = self.month(cursor)?;
        cursor.digits(1..=2)?;
        cursor.one_of(ORDINALS);
        cursor.one_of(UNTIL)?;
        let day = Self::day(cursor)?;
        cursor.one_of(",");
        Some([cursor.digits(4..=4)?, month, day])
    }

    /// `2026. március 4.` or `2026-Mar-04`.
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

    fn day(cursor: &mut Cursor<'_>) -> Option<u32> {
        let day = cursor.digits(1..=2)?;
        cursor.one_of(ORDINALS);
        cursor.attempt(|cursor| {
            cursor.one_of(UNTIL)?;
            cursor.digits(1..=2).filter(|last| *last > day)?;
            cursor.one_of(ORDINALS);
            Some(())
        });
        Some(day)
    }
}

pub(super) fn dates(passage: &Passage<'_>) -> Vec<Statement> {
    let reader = Reader {
        order: passage.locale.map(|locale| locale.order()),
        own_months: passage
            .locale
            .map(|locale| locale.months())
            .unwrap_or_default(),
    };
    let mut found = Vec::new();
    for start in starts(
        &passage.folded.text[..passage.range.end],
        passage.range.start,
    ) {
        let mut state = |read: &dyn Fn(&mut Cursor<'_>) -> Option<Vec<Date>>| {
            let mut end = start;
            let dates = read(&mut end).unwrap_or_default();
            let written = &end.before()[start.at..];
            for &[year, month, day] in &dates {
                let lacks_century =
                    !written.contains(&year.to_string()) && !written.contains(['年', '년']);
                let other =
                    lacks_century.then(|| if year < 2000 { year + 100 } else { year - 100 });
                let years =
                    std::iter::once((year, dates.len() > 1)).chain(other.map(|year| (year, true)));
                found.extend(years.filter(|(year, _)| exists([*year, month, day])).map(
                    |(year, is_doubtful)| Statement {
                        value: format!("{year}-{month:02}-{day:02}"),
                        range: start.at..end.at,
                        is_doubtful,
                    },
                ));
            }
        };
        state(&|cursor| reader.numeric(cursor));
        state(&|cursor| Some(vec![reader.month_first_until(cursor)?]));
        state(&|cursor| {
            let date = (cursor.attempt(Reader::compact))
                .or_else(|| cursor.attempt(Reader::east_asian))
                .or_else(|| cursor.attempt(|cursor| reader.day_first(cursor)))
                .or_else(|| cursor.attempt(|cursor| reader.month_first(cursor)))
                .or_else(|| reader.year_first(cursor));
            Some(vec![date?])
        });
    }
    found
}
