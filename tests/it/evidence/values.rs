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
            ("EUR1200", "1200", "1200?"),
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
            ("[1,2,3]", "2", "2?"),
            ("bolt,12,19.99", "19.99", "19.99?"),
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
            ("Loss (1,200.00)", "-1200", "(1,200.00)?"),
            ("Loss (1,200.00)", "1200", "1,200.00?"),
            ("see (3)", "-3", ""),
            ("Rabatt 34,50- EUR", "-34.5", "34,50-?"),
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
