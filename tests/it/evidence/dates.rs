//! Dates match the source by value, however they are written there.
//!
//! A table's columns are the source, the value and the matched text. The matched text ends in `?`
//! if the match is ambiguous, and is empty if the value must be rejected.

use chrono::NaiveDate;
use serde_json::json;
use structout_runtime::LlmOutput;

use super::{assert_matches_table, matched_text};

#[test]
fn an_ambiguous_date_matches_either_way_unless_a_locale_is_set() {
    let march = "2026-03-04";
    let april = "2026-04-03";

    assert_matches_table::<NaiveDate>(
        None,
        &[
            ("03/04/2026", march, "03/04/2026?"),
            ("03/04/2026", april, "03/04/2026?"),
        ],
    );
    assert_matches_table::<NaiveDate>(
        Some("en-US"),
        &[
            ("03/04/2026", march, "03/04/2026"),
            ("03/04/2026", april, ""),
        ],
    );
    assert_matches_table::<NaiveDate>(
        Some("en-GB"),
        &[
            ("03/04/26", april, "03/04/26"),
            ("2026-03-04", march, "2026-03-04"),
        ],
    );

    // "Listopad" is October in Croatian, and November in Polish and Czech.
    assert_matches_table::<NaiveDate>(
        Some("hr-HR"),
        &[("4. listopada 2026.", "2026-10-04", "4. listopada 2026")],
    );
}

#[test]
fn a_date_is_found_in_the_main_languages() {
    let written = [
        "2026-03-23",
        "2026/3/23",
        "23.03.2026",
        "23. 3. 2026",
        "3/23/2026",
        "20260323",
        "23 March 2026",
        "23rd of March, 2026",
        "March 23rd, 2026",
        "Mar. 23 2026",
        "23-Mar-2026",
        "23-MAR-26",
        "23MAR2026",
        "23. März 2026",
        "23 mars 2026",
        "23 de marzo de 2026",
        "23 de março de 2026",
        "23 marzo 2026",
        "23 maart 2026",
        "23 marca 2026",
        "23 марта 2026",
        "23 Mart 2026",
        "23 Μαρτίου 2026",
        "2026. március 23",
        "٢٣ مارس ٢٠٢٦",
        "23 मार्च 2026",
        "23 tháng 3 năm 2026",
        "2026年3月23日",
        "2026 年 03 月 23 日",
        "２０２６年３月２３日",
        "二〇二六年三月二十三日",
        "令和8年3月23日",
        "民國115年3月23日",
        "2026년 3월 23일",
        "23\nMarch 2026",
        "23-25 March 2026",
        "March 23-25, 2026",
        "March 21-23, 2026",
    ];

    for date in written {
        let source = format!("Due: {date}; thanks");
        assert_matches_table::<NaiveDate>(
            None,
            &[(&source, "2026-03-23", date), (&source, "2026-03-22", "")],
        );
        assert!(matched_text::<jiff::civil::Date>(None, &source, &json!("2026-03-23")).is_some());
    }
}

#[test]
fn a_date_needs_its_day_month_and_year_together() {
    assert_matches_table::<NaiveDate>(
        None,
        &[
            ("3 March 2026", "3333-03-20", ""),
            ("13 March 2026", "2026-03-03", ""),
            ("3 March", "2026-03-03", ""),
            ("3 March 20 people", "2020-03-03", ""),
            ("10.3.3.26", "2026-03-03", ""),
            ("In 2026. March 3, 2027 is next", "2026-03-03", ""),
            ("le 1er août 2026", "2026-08-01", "1er août 2026"),
            ("签于2026年3月3日的合同", "2026-03-03", "2026年3月3日"),
            ("25/03/2026-27/03/2026", "2026-03-27", "27/03/2026"),
            ("2026-03-03T10:00:00Z", "2026-03-03", "2026-03-03"),
            ("signed 25.12.55", "1955-12-25", "25.12.55?"),
        ],
    );
}

#[test]
fn a_sources_other_dates_and_its_notation_settle_their_order() {
    assert_matches_table::<NaiveDate>(
        None,
        &[
            ("Issued 25/03/2026. Due 03/04/2026.", "2026-03-04", ""),
            (
                "Issued 25/03/2026. Due 03/04/2026.",
                "2026-04-03",
                "03/04/2026",
            ),
            ("Due 03/04/26, issued 03/25/26", "2026-03-04", "03/04/26"),
            ("Due 03/04/26, issued 03/25/26", "2026-04-03", ""),
            ("05.03.2018", "2018-03-05", "05.03.2018"),
            ("05.03.2018", "2018-05-03", ""),
            ("05.03.18", "2018-03-05", "05.03.18"),
            ("05.03.2018, 03/04/2018", "2018-04-03", "03/04/2018"),
            ("03.25.2018, 05.03.2018", "2018-05-03", "05.03.2018"),
            ("25/06 - 03/07/2031", "2031-07-03", "03/07/2031"),
            ("25/12/18", "2018-12-25", "25/12/18"),
            ("日付 25/12/18", "2025-12-18", "25/12/18?"),
            // Dates that contradict each other do not settle the order of day and month.
            (
                "25/03/2026, 03/25/2026, 03/04/2026",
                "2026-03-04",
                "03/04/2026?",
            ),
            (
                "25/03/2026, 03/25/2026, 03/04/2026",
                "2026-04-03",
                "03/04/2026?",
            ),
            (
                "25/03/2026, 03/25/2026, 03/04/2026",
                "2026-03-25",
                "25/03/2026",
            ),
            ("03/25/2018, 05.03.2018", "2018-03-05", "05.03.2018?"),
            // ISO dates, codes and versions do not settle the order of day and month.
            ("2026-03-25, 03/04/2026", "2026-03-04", "03/04/2026?"),
            (
                "Sort code 12-25-45, due 03/04/2026",
                "2026-03-04",
                "03/04/2026?",
            ),
            (
                "Version 1.2.10, due 03/04/2026",
                "2026-03-04",
                "03/04/2026?",
            ),
        ],
    );
}

#[test]
fn a_locale_outranks_a_sources_other_dates() {
    assert_matches_table::<NaiveDate>(
        Some("en-US"),
        &[
            ("25/03/2026, 03/04/2026", "2026-03-04", "03/04/2026"),
            ("25/03/2026, 03/04/2026", "2026-03-25", "25/03/2026"),
        ],
    );
}

#[test]
fn one_end_of_a_range_borrows_what_it_lacks() {
    assert_matches_table::<NaiveDate>(
        None,
        &[
            (
                "JULY 2ND - JULY 19TH, 2031",
                "2031-07-02",
                "JULY 2ND - JULY 19TH, 2031",
            ),
            (
                "JULY 2ND - JULY 19TH, 2031",
                "2031-07-19",
                "JULY 19TH, 2031",
            ),
            (
                "2 June to 19 July 2031",
                "2031-06-02",
                "2 June to 19 July 2031",
            ),
            ("2 June - 19 July 2031", "2031-07-02", ""),
            ("2 June - 19 July 2031", "2019-06-02", ""),
            ("2 June-19 July 2031", "2019-06-02", ""),
            ("2 June-19 July 2031", "2031-06-02", "2 June-19 July 2031"),
            ("June 2 - 19 July 2031", "2031-07-02", ""),
            (
                "Wed July 2 - Sat July 19, 2031",
                "2031-07-02",
                "July 2 - Sat July 19, 2031",
            ),
            ("02.07.-19.07.2031", "2031-07-02", "02.07.-19.07.2031"),
            ("vom 2. bis 19.07.2031", "2031-07-02", "2. bis 19.07.2031"),
            ("7/2-7/19/2031", "2031-07-02", "7/2-7/19/2031"),
            ("7/2 - 7/19/31", "2031-02-07", ""),
            (
                "July 2, 2031 - July 19",
                "2031-07-19",
                "July 2, 2031 - July 19",
            ),
            ("2031/7/2-7/19", "2031-07-19", "2031/7/2-7/19"),
            ("2031年7月2日至19日", "2031-07-19", "2031年7月2日至19日"),
            // The start of a range cannot come after its end.
            ("Dec 28 - Jan 3, 2031", "2030-12-28", "Dec 28 - Jan 3, 2031"),
            ("Dec 28 - Jan 3, 2031", "2031-12-28", ""),
            ("Dec 28, 2030 - Jan 3", "2031-01-03", "Dec 28, 2030 - Jan 3"),
            ("25-3 March 2031", "2031-03-25", ""),
            // An end of a range that has its own year does not take the other end's. A number that
            // only stands beside a date does not make a range.
            ("2030-07-02 - 2031-07-19", "2031-07-02", ""),
            ("July 2, 2030 - July 19, 2031", "2030-07-19", ""),
            ("28 MAR 18 - 30 MAR 18", "2018-03-18", ""),
            ("2 July 2031 - 19 guests", "2031-07-19", ""),
            ("02.07.2031 - 19.07 EUR", "2031-07-19", ""),
            ("Lot 2 - 19/07/2031", "2031-07-02", ""),
            ("Room 12 - 15 March 2026", "2026-03-12", ""),
            ("Room 12 - 15 March 2026", "2026-03-15", "15 March 2026"),
        ],
    );
}

#[test]
fn a_year_may_have_two_digits_beside_a_months_name() {
    assert_matches_table::<NaiveDate>(
        None,
        &[
            ("28 MAR 18", "2018-03-28", "28 MAR 18"),
            ("Married 14/05/62", "2062-05-14", "14/05/62?"),
            ("14 Mar 24 TESCO", "2024-03-14", "14 Mar 24"),
            ("14 Mar 24 HOUR FITNESS", "2024-03-14", ""),
            ("13 Mar TESCO\n14 Mar 76 GAS", "1976-03-14", ""),
            ("28 MAR 18 14:30", "2018-03-28", "28 MAR 18"),
            ("Paid on 28 March 18 by card", "2018-03-28", "28 March 18"),
            ("Mar 28, '18", "2018-03-28", "Mar 28, '18"),
            ("28 Mar ’18", "2018-03-28", "28 Mar ’18"),
            ("MAR 28, 18", "2018-03-28", "MAR 28, 18"),
            ("Mar 3, 10 and 17", "2010-03-03", ""),
            ("Mar-28-18", "2018-03-28", "Mar-28-18"),
            ("28 MAR 18:30", "2018-03-28", ""),
            ("28 MAR 18.50", "2018-03-28", ""),
            ("28 MAR 18 APR", "2018-03-28", ""),
            ("Room 28 Mar 18, 2026", "2018-03-28", ""),
            ("March 3, 10 and 17", "2010-03-03", ""),
            ("03 Mar 2000.00", "2000-03-03", ""),
            ("Mar 03 Mar 05 AMAZON", "2005-03-03", ""),
            ("Date of birth: 14/05/62", "1962-05-14", "14/05/62"),
            ("Date of birth: 14/05/62", "2062-05-14", "14/05/62?"),
            ("Date (DD/MM/YYYY): 03/04/2026", "2026-04-03", "03/04/2026"),
            ("Date (MM/DD/YYYY): 03/04/2026", "2026-04-03", ""),
        ],
    );
}

#[test]
fn a_sensitive_date_is_masked_in_a_reading_that_its_source_rules_out() {
    #[structout_runtime::llm_output]
    struct Person {
        #[llm(quoted)]
        seen: NaiveDate,
        #[llm(sensitive)]
        born: NaiveDate,
    }

    let parsed = Person::parser()
        .source("Seen 25/03/2026, born 03/04/1980")
        .parse(r#"{"seen": "2026-03-25", "born": "1980-03-04"}"#)
        .unwrap();

    let page = parsed.quotes.to_html();
    assert!(page.contains("25/03/2026") && !page.contains("03/04/1980"));
}

#[test]
fn only_a_range_across_new_year_borrows_another_year() {
    assert_matches_table::<NaiveDate>(
        None,
        &[
            (
                "moved from March 10 to March 5, 2026",
                "2026-03-10",
                "March 10 to March 5, 2026",
            ),
            ("moved from March 10 to March 5, 2026", "2025-03-10", ""),
            (
                "moved from Jan 3 to Dec 28, 2025",
                "2026-01-03",
                "Jan 3 to Dec 28, 2025?",
            ),
            ("from Jan 3 to Dec 28, 2025", "2026-01-03", ""),
            ("Moved from 3 March to 1 March 2026", "2025-03-03", ""),
            ("moved from March 10, 2026 to March 5", "2027-03-05", ""),
            (
                "moved from Dec 28 to Jan 3, 2031",
                "2030-12-28",
                "Dec 28 to Jan 3, 2031",
            ),
            (
                "April 1 - March 31, 2026",
                "2025-04-01",
                "April 1 - March 31, 2026",
            ),
            (
                "from March 10 to March 9, 2026",
                "2025-03-10",
                "March 10 to March 9, 2026?",
            ),
            (
                "from March 10 to March 9, 2026",
                "2026-03-10",
                "March 10 to March 9, 2026?",
            ),
        ],
    );
}

#[test]
fn a_time_may_stand_between_the_day_and_the_year() {
    assert_matches_table::<NaiveDate>(
        None,
        &[
            (
                "Tue Mar 3 14:05:00 2026",
                "2026-03-03",
                "Mar 3 14:05:00 2026",
            ),
            (
                "Tue Mar 3 14:05:00 UTC 2026",
                "2026-03-03",
                "Mar 3 14:05:00 UTC 2026",
            ),
            (
                "Tue Mar 03 14:05:00 +0000 2026",
                "2026-03-03",
                "Mar 03 14:05:00 +0000 2026",
            ),
            ("Mar 3 14:05:00 2048 bytes sent", "2048-03-03", ""),
        ],
    );
}
