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
                "3 March 2026 2:30 PM (UTC-05:00)",
                "2026-03-03T14:30:00Z",
                "",
            ),
            ("3 March 2026 14:30 (UTC)", "2026-03-03T14:30:00+02:00", ""),
            (
                "3 March 2026 2:30 PM PST",
                "2026-03-03T22:30:00Z",
                "3 March 2026 2:30 PM PST",
            ),
            (
                "3 March 2026 14:30 (+1)",
                "2026-03-03T14:30:00Z",
                "3 March 2026 14:30?",
            ),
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
fn only_the_other_end_of_a_range_settles_the_clock() {
    assert_matches_table::<NaiveTime>(
        None,
        &[
            ("10:30 to 14:00", "10:30:00", "10:30"),
            ("10:30 to 14:00", "22:30:00", ""),
            ("10:30, 14:00 or 3 pm", "10:30:00", "10:30?"),
            ("09:00-10:30", "22:30:00", ""),
            ("Sent 14:05\nDinner at 7:30", "19:30:00", "7:30?"),
            ("Sent 09:05\nDinner at 10:30", "10:30:00", "10:30?"),
        ],
    );
}

#[test]
fn a_letter_or_a_phrase_gives_the_part_of_the_day() {
    assert_matches_table::<NaiveTime>(
        None,
        &[
            (
                "Sent 14:05\nDinner at 7:30 tonight",
                "19:30:00",
                "7:30 tonight",
            ),
            ("Sent 09:05\nDinner at 7:30 tonight", "07:30:00", ""),
            ("at 7:30 in the morning", "19:30:00", ""),
            ("a table for 7 tonight", "19:00:00", ""),
            ("03/03/26 02:15P", "14:15:00", "02:15P"),
            ("03/03/26 02:15P", "02:15:00", ""),
            ("12:15a", "00:15:00", "12:15a"),
            ("02:15 P", "14:15:00", "02:15?"),
            ("02:15 p. m.", "02:15:00", ""),
            ("Seat 2A", "02:00:00", ""),
        ],
    );
}

#[test]
fn the_start_of_a_range_borrows_from_its_end() {
    assert_matches_table::<NaiveTime>(
        None,
        &[
            ("Meet 2-3pm", "14:00:00", "2"),
            ("Meet 2-3pm", "02:00:00", ""),
            ("Meet 2-3pm", "15:00:00", "3pm"),
            ("10-11am", "10:00:00", "10"),
            ("9-5pm", "09:00:00", "9"),
            ("9-5pm", "21:00:00", ""),
            ("11-1am", "23:00:00", "11"),
            ("12-1pm", "12:00:00", "12"),
            ("from 2 to 3pm", "14:00:00", "2"),
            ("between 2 and 3pm", "14:00:00", "2"),
            ("2:00-3:30 PM", "02:00:00", ""),
            ("11:30-1:00 pm", "23:30:00", ""),
            ("9-17 Uhr", "09:00:00", "9"),
            ("9-17 Uhr", "21:00:00", ""),
            ("moved from 4:00 to 3pm", "16:00:00", "4:00?"),
            ("Room 2 - 3pm", "14:00:00", ""),
            ("a table for 2 and 3pm is fine", "14:00:00", ""),
            ("2-3 people", "02:00:00", ""),
        ],
    );
}
