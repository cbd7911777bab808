//! Times match the source by value, however they are written there.
//!
//! A table's columns are the source, the value and the matched text. The matched text ends in `?`
//! if the match is ambiguous, and is empty if the value must be rejected.

use chrono::{DateTime, NaiveDateTime, NaiveTime, Utc};

use super::assert_matches_table;

#[test]
fn a_time_is_found_on_the_12_and_24_hour_clocks() {
    assert_matches_table::<NaiveTime>(
        None,
        &[
            ("at 14:30.", "14:30:00", "14:30"),
            ("at 14:30:15.250", "14:30:15.25", "14:30:15.250"),
            ("at 14:30:15", "14:30:00", ""),
            ("at 14:30:15. 25 people left", "14:30:15", "14:30:15"),
            ("at 2:30 PM", "14:30:00", "2:30 PM"),
            ("at 2:30 PM", "02:30:00", ""),
            ("at 2:30", "14:30:00", "2:30?"),
            ("at 02:30", "14:30:00", ""),
            ("12 a.m. sharp", "00:00:00", "12 a.m."),
            ("at 7pm", "19:00:00", "7pm"),
            ("7 people", "07:00:00", ""),
            ("à 14h30", "14:30:00", "14h30"),
            ("um 14.30 Uhr", "14:30:00", "14.30 Uhr"),
            ("14.30 €", "14:30:00", ""),
            ("下午2点半", "14:30:00", "下午2点半"),
            ("午前9時5分", "09:05:00", "午前9時5分"),
            ("at noon", "12:00:00", "noon"),
            ("13:00-14:00", "14:00:00", "14:00"),
            ("2026-03-03T14:30:00+01:00", "14:30:00", "14:30:00"),
            ("2026-03-03T14:30:00+01:00", "01:00:00", ""),
        ],
    );
}

#[test]
fn a_date_time_needs_its_parts_together_and_respects_the_offset() {
    let half_past = "2026-03-03T14:30:00";
    assert_matches_table::<NaiveDateTime>(
        None,
        &[
            (
                "3 March 2026 at 2:30 pm",
                half_past,
                "3 March 2026 at 2:30 pm",
            ),
            ("14:30 on 3 March 2026", half_past, "14:30 on 3 March 2026"),
            ("3 March 2026, 09:00; 4 March 2026, 14:30", half_past, ""),
        ],
    );
    assert_matches_table::<DateTime<Utc>>(
        None,
        &[
            (
                "2026-03-03T14:30:00+01:00",
                "2026-03-03T13:30:00Z",
                "2026-03-03T14:30:00+01:00",
            ),
            ("2026-03-03T14:30:00+01:00", "2026-03-03T14:30:00Z", ""),
            (
                "1 March 2026 00:30 UTC+1",
                "2026-02-28T23:30:00Z",
                "1 March 2026 00:30 UTC+1",
            ),
            (
                "Tue, 3 Mar 2026 14:30:00 -0500",
                "2026-03-03T14:30:00-05:00",
                "3 Mar 2026 14:30:00 -0500",
            ),
            (
                "3 March 2026 14:30",
                "2026-03-03T14:30:00+09:00",
                "3 March 2026 14:30?",
            ),
        ],
    );
}

#[test]
fn a_chinese_part_of_the_day_decides_the_hour() {
    assert_matches_table::<NaiveTime>(
        None,
        &[
            ("晚上12点", "00:00:00", "晚上12点"),
            ("晚上12点", "12:00:00", ""),
            ("晚上8点", "20:00:00", "晚上8点"),
            ("中午11点半", "11:30:00", "中午11点半"),
            ("中午11点半", "23:30:00", ""),
            ("中午12点", "12:00:00", "中午12点"),
            ("中午1点", "13:00:00", "中午1点"),
        ],
    );
}

#[test]
fn the_midnight_of_an_evening_is_on_the_next_day() {
    assert_matches_table::<NaiveDateTime>(
        None,
        &[
            (
                "2026年3月31日晚上12点",
                "2026-04-01T00:00:00",
                "2026年3月31日晚上12点",
            ),
            ("2026年3月31日晚上12点", "2026-03-31T00:00:00", ""),
        ],
    );
}

#[test]
fn a_sources_other_times_settle_its_clock() {
    assert_matches_table::<NaiveTime>(
        None,
        &[
            ("10:30 to 14:00", "10:30:00", "10:30"),
            ("10:30 to 14:00", "22:30:00", ""),
            ("10:30, 14:00 or 3 pm", "10:30:00", "10:30?"),
        ],
    );
}
