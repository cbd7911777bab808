//! Numbers, dates and times match the source by value, however they are written there.
//!
//! A table's columns are the source, the value and the matched text. The matched text ends in `?`
//! if the match is ambiguous, and is empty if the value must be rejected.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use rust_decimal::Decimal;
use serde_json::json;
use structout_runtime::LlmOutput;

use super::{Quoted, assert_matches_table, matched_text};

#[test]
fn an_amount_is_found_however_it_is_written() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("Total 1,234.50", "1234.50", "1,234.50"),
            ("Total 1,234.50", "1234.5", "1,234.50"),
            ("Total 1,234.50", "1.2345", ""),
            ("Total 1,234.50", "234.50", ""),
            ("Summe 1.234,50 €", "1234.50", "1.234,50"),
            ("Summe 1.234,50 €", "1.2345", ""),
            ("CHF 1’234.50", "1234.5", "1’234.50"),
            ("1\u{202f}234,50 €", "1234.5", "1\u{202f}234,50"),
            ("1\u{202f}234,50 €", "234.5", ""),
            ("₹12,34,567.00", "1234567", "12,34,567.00"),
            ("合计１，２３４．５０元", "1234.5", "１，２３４．５０?"),
            ("المبلغ ١٬٢٣٤٫٥٠", "1234.5", "١٬٢٣٤٫٥٠"),
            ("EUR1200", "1200", "1200"),
            ("Order A102", "102", ""),
            ("Take 2.5mg", "2.5", "2.5"),
            ("Take 2.5mg", "5", ""),
            ("only .5 left", "0.5", ".5"),
            ("34,- €", "34", "34"),
            ("on 03.03.2026", "3.03", ""),
            ("19% VAT", "19", "19"),
            ("19% VAT", "0.19", "19%"),
            ("$1.2 million", "1200000", "1.2 million"),
            ("$1.2 million", "1.2", "1.2?"),
            ("5 km", "5000", ""),
            ("约3.5万元", "35000", "3.5万"),
            ("1.5e-3 mol", "0.0015", "1.5e-3"),
            ("1.5e-3 mol", "-3", ""),
            ("[1,2,3]", "2", "2"),
            ("bolt,12,19.99", "19.99", "19.99"),
        ],
    );
}

#[test]
fn an_amount_keeps_its_sign() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("-34.50", "34.50", ""),
            ("34.50", "-34.50", ""),
            ("Net –34.50", "-34.5", "–34.50"),
            ("Net -$34.50", "-34.5", "-$34.50"),
            ("Net $-34.50", "-34.5", "-34.50"),
            ("温度-5度", "-5", "-5"),
            ("10-20 days", "20", "20"),
            ("10-20 days", "-20", ""),
            ("10 - 20.50", "-20.50", ""),
            ("Loss (1,200.00)", "-1200", "(1,200.00)"),
            ("Loss (1,200.00)", "1200", "1,200.00?"),
            ("see (3)", "-3", ""),
            ("Rabatt 34,50- EUR", "-34.5", "34,50-"),
            ("Discount - 34.50", "-34.5", "- 34.50?"),
        ],
    );
}

#[test]
fn every_numeric_type_is_compared_in_its_own_precision() {
    let source = "3 of 18,446,744,073,709,551,615 cost 1,234,567.89 at 0.10";
    assert_eq!(matched_text::<u8>(None, source, &json!(3)).unwrap(), "3");
    assert_eq!(matched_text::<u8>(None, source, &json!(4)), None);
    assert!(matched_text::<u64>(None, source, &json!(u64::MAX)).is_some());
    assert_eq!(
        matched_text::<u64>(None, source, &json!(u64::MAX - 1)),
        None
    );
    assert_eq!(
        matched_text::<f32>(None, source, &json!(1_234_567.89)).unwrap(),
        "1,234,567.89"
    );
    assert_eq!(
        matched_text::<f64>(None, source, &json!(0.1)).unwrap(),
        "0.10"
    );
    assert_eq!(matched_text::<f64>(None, source, &json!(1_234_567.9)), None);
}

#[test]
fn a_quoted_number_is_explained_in_its_violation_and_in_the_schema() {
    let source = "3 of 18,446,744,073,709,551,615 cost 1,234,567.89 at 0.10";

    let violations = Quoted::<u8>::parser()
        .source(source)
        .parse(r#"{"x": 4}"#)
        .err()
        .unwrap();

    assert_eq!(
        violations.to_string(),
        "x: must be stated in the input, but 4 is not there"
    );
    assert!(
        Quoted::<u8>::schema()
            .as_json()
            .contains("Must be stated in the input.")
    );
}

#[test]
fn an_ambiguous_number_matches_either_way_unless_a_locale_is_set() {
    let either_way = [
        ("1.234", "1234", "1.234?"),
        ("1.234", "1.234", "1.234?"),
        ("2 100", "2100", "2 100?"),
        ("2 100", "100", "100?"),
    ];

    assert_matches_table::<Decimal>(None, &either_way);

    // A leading zero shows that the point cannot be a thousands separator.
    assert_matches_table::<Decimal>(None, &[("0.125", "0.125", "0.125"), ("0.125", "125", "")]);

    assert_matches_table::<Decimal>(
        Some("de-DE"),
        &[
            ("1.234", "1234", "1.234"),
            ("1.234", "1.234", ""),
            ("19.99", "19.99", "19.99"),
        ],
    );
    assert_matches_table::<Decimal>(
        Some("en_us"),
        &[("1.234", "1234", ""), ("1,234", "1234", "1,234")],
    );
    assert_matches_table::<Decimal>(
        Some("fr-FR"),
        &[("2 100", "2100", "2 100"), ("2 100", "100", "")],
    );
}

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
fn an_unknown_locale_is_an_error() {
    let violations = Quoted::<u8>::parser()
        .locale("german")
        .parse(r#"{"x": 1}"#)
        .err()
        .unwrap();

    assert!(
        violations
            .to_string()
            .contains("the locale \"german\" is not known"),
        "{violations}"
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
            ("born 25.12.55", "1955-12-25", "25.12.55?"),
        ],
    );
}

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
fn a_sources_other_numbers_settle_its_decimal_mark() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("Rent: $2,450.00. Deposit: $1,234.", "1.234", ""),
            ("Rent: $2,450.00. Deposit: $1,234.", "1234", "1,234"),
            ("Miete 2.450,00 €, Kaution 1.234 €", "1234", "1.234"),
            ("Miete 2.450,00 €, Kaution 1.234 €", "1.234", ""),
            ("Tea 12.50\nRent 1,234", "1234", "1,234"),
            ("2,5 kg zu 1,859", "1.859", "1,859"),
            ("1,234,567 or 1.234", "1234", ""),
            ("Deposit: $1,234.", "1234", "1,234"),
            ("{\"weight\": 1.234}", "1.234", "1.234"),
            ("{\"weight\": \"1.234\"}", "1.234", "1.234?"),
            // Values that contradict each other settle nothing.
            ("12.50 and 13,50 and 1,234", "1234", "1,234?"),
            ("12.50 and 13,50 and 1,234", "1.234", "1,234?"),
            ("12.50 and 13,50 and 1,234", "13.5", "13,50"),
            // Neither do versions, headings, times and dates.
            ("Version 2.0 kostet 1.234 €", "1234", "1.234?"),
            ("§ 3.10: 1.234 €", "1234", "1.234?"),
            ("14.30 Uhr, 25.03.2026: 1.234 €", "1234", "1.234?"),
        ],
    );
}

#[test]
fn a_source_shows_whether_a_space_groups_thousands() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("Total : 1 234,50 €", "1234.5", "1 234,50"),
            ("Total : 1 234,50 €", "234.5", ""),
            ("Total 12 000 €", "12000", "12 000"),
            ("Net 1 050,00 € Total 1 260,00 €", "1260", "1 260,00"),
            ("Chair 2 100.00 Total 1,200.00", "100", "100.00"),
            ("Chair 2 100.00 Total 1,200.00", "2100", ""),
            ("Chair 2 100,00", "2100", "2 100,00?"),
            ("12,50 100,00", "12.5", "12,50"),
            ("12,50 100,00", "100", "100,00"),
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
            // Dates that contradict each other settle nothing.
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
            // Neither do ISO dates, codes and versions.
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
fn a_minus_counts_however_the_currency_is_written() {
    let currencies = [
        "kr ", "kr. ", "Kr", "R$ ", "US$", "USD $", "RM", "Rs. ", "zł ", "R ", "S/ ", "EUR ", "€ ",
    ];
    for currency in currencies {
        let signed = format!("-{currency}72,50");
        let source = format!("Rabat {signed}");
        assert_matches_table::<Decimal>(
            None,
            &[(&source, "-72.5", &signed), (&source, "72.5", "")],
        );
    }
}

#[test]
fn an_accountants_mark_allows_the_negative() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("Balance 72.50 CR", "-72.5", "72.50 CR"),
            ("Balance 72.50 CR", "72.5", "72.50"),
            ("Balance $72.50DR", "-72.5", "72.50DR"),
            ("Balance DR 72.50", "-72.5", "DR 72.50"),
            ("利益 △1,200円", "-1200", "△1,200"),
            ("利益 ▲ 500", "-500", "▲ 500"),
            ("Rabat (kr 72,50)", "-72.5", "(kr 72,50)"),
            ("Rabat (72,50 kr)", "-72.5", "(72,50 kr)"),
            ("Rabat kr-72,50", "72.5", ""),
            ("Rabat -AU $72.50", "72.5", ""),
            ("Rabat -Nu. 72.50", "72.5", "72.50?"),
            ("Rabat -Nu. 72.50", "-72.5", "-Nu. 72.50?"),
            ("72.50 CREAM", "-72.5", ""),
            ("-TAX 72.50", "72.5", "72.50"),
            ("$5.00-$7.00", "-5", ""),
            ("the fee ($25.00) is due", "25", "25.00"),
            ("the fee ($25.00) is due", "-25", "($25.00)?"),
        ],
    );
}

#[test]
fn a_currency_may_stand_for_the_decimal_mark() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("Prix 12€50", "12.5", "12€50"),
            ("Prix 12€50", "12", ""),
            ("Prix 12€50", "50", ""),
            ("12€ 50 pièces", "12.5", ""),
            ("2 €50.00", "50", "50.00"),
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
            // A range stays in order.
            ("Dec 28 - Jan 3, 2031", "2030-12-28", "Dec 28 - Jan 3, 2031"),
            ("Dec 28 - Jan 3, 2031", "2031-12-28", ""),
            ("Dec 28, 2030 - Jan 3", "2031-01-03", "Dec 28, 2030 - Jan 3"),
            ("25-3 March 2031", "2031-03-25", ""),
            // An end that has a year borrows none, and a number beside a date is no end.
            ("2030-07-02 - 2031-07-19", "2031-07-02", ""),
            ("July 2, 2030 - July 19, 2031", "2030-07-19", ""),
            ("28 MAR 18 - 30 MAR 18", "2018-03-18", ""),
            ("2 July 2031 - 19 guests", "2031-07-19", ""),
            ("02.07.2031 - 19.07 EUR", "2031-07-19", ""),
            ("Room 2 - 19/07/2031", "2031-07-02", ""),
        ],
    );
}

#[test]
fn a_year_may_have_two_digits_beside_a_months_name() {
    assert_matches_table::<NaiveDate>(
        None,
        &[
            ("28 MAR 18", "2018-03-28", "28 MAR 18"),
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
        ],
    );
}

#[test]
fn a_part_of_a_date_a_time_or_an_identifier_is_no_number() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("25/12/2018", "2018", ""),
            ("25/12/2018", "25", ""),
            ("2018-12-25", "12", ""),
            ("25 December 2018", "2018", ""),
            ("INV/2023/03/0008", "8", ""),
            ("INV-2023", "2023", ""),
            ("INV2023", "2023", ""),
            ("at 14:30", "14", ""),
            ("at 14:30", "30", ""),
            ("25/12/2018 2018", "2018", "2018"),
            ("since March 2018", "2018", "2018"),
            ("5 Jan 2000.00", "2000", "2000.00"),
            ("No. 20181225", "20181225", "20181225"),
            ("a 5-DAY pass at 50/HR", "5", "5"),
            ("a 5-DAY pass at 50/HR", "50", "50"),
            ("2018-2020", "2020", "2020"),
            ("TEA-2.50", "2.5", "2.50"),
            ("1/2 cup", "1", "1?"),
        ],
    );
}

#[test]
fn each_cell_of_a_csv_row_is_a_number() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("P100,300,500", "300", "300"),
            ("P100,300,500", "500", "500"),
            ("P100,300,500", "300500", ""),
            ("2026-03-14,300,500", "300", "300"),
            ("id,qty,price\n100,300,500", "300", "300"),
            ("id,qty,price\n100,300,500", "100300500", ""),
            ("item,qty,price\nDesk lamp,2,150\nPen,3,2.50", "150", "150"),
            ("Desk,\"1,200.50\",3", "1200.5", "1,200.50"),
            ("Desk,\"1,200.50\",3", "200.5", ""),
            ("Tee;2,50;3", "2.5", "2,50"),
            ("Total 100,300,500", "300", ""),
            ("USD100,300,500", "100300500", "100,300,500"),
            ("we paid 1,200,then left", "200", "200?"),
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
