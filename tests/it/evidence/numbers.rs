//! Numbers match the source by value, however they are written there.
//!
//! A table's columns are the source, the value and the matched text. The matched text ends in `?`
//! if the match is ambiguous, and is empty if the value must be rejected.

use rust_decimal::Decimal;
use serde_json::json;
use structout_runtime::{LlmOutput, Output};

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
            ("合計 1万2000円", "12000", "1万2000"),
            ("合計 1万2000円", "10000", "1万?"),
            ("1億2,500万円", "125000000", "1億2,500万"),
            ("3만 5천원", "35000", "3만 5천"),
            ("USD 1,500", "1500", "1,500"),
            ("Rs. 15,000", "15", ""),
            ("1.5e-3 mol", "0.0015", "1.5e-3"),
            ("1.5e-3 mol", "-3", ""),
            ("[1,2,3]", "2", "2"),
            ("bolt,12,19.99", "19.99", "19.99"),
        ],
    );
}

#[test]
fn an_integer_is_not_held_for_a_reading_with_decimals() {
    assert!(
        Quoted::<u32>::parser()
            .source("1,200 units")
            .parse(r#"{"x": 1200}"#)
            .is_ok()
    );
    assert!(
        Quoted::<f64>::parser()
            .source("1,200 units")
            .parse(r#"{"x": 1200}"#)
            .is_err()
    );

    for source in ["1,200 million", "Population (1,200)"] {
        assert!(
            Quoted::<u32>::parser()
                .source(source)
                .parse(r#"{"x": 1200}"#)
                .is_err()
        );
    }

    let schema = json!({"title": "weight", "type": "object", "required": ["x"],
        "properties": {"x": {"type": "number", "x-quoted": true}}});
    let output = Output::from_json_schema(&schema.to_string()).unwrap();
    assert!(
        output
            .parser()
            .source("1,200 kg")
            .parse(r#"{"x": 1200}"#)
            .is_err()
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
            // Numbers that contradict each other do not settle the decimal mark.
            ("12.50 and 13,50 and 1,234", "1234", "1,234?"),
            ("12.50 and 13,50 and 1,234", "1.234", "1,234?"),
            ("12.50 and 13,50 and 1,234", "13.5", "13,50"),
            // Versions, headings, times and dates do not settle the decimal mark.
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
fn both_numbers_of_a_pair_are_stated_unless_they_are_a_fraction() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("Rating: 4/5", "4", "4"),
            ("Rating: 4/5", "5", "5"),
            ("Rating: 4.5/5", "4.5", "4.5"),
            ("BP 120/80", "80", "80"),
            ("Page 1/3", "1", "1"),
            ("Step 1/3 of setup", "1", "1"),
            ("2/10 Net 30", "10", "10"),
            ("Ratio 3:1", "3", "3"),
            ("Ratio 3:1", "1", "1"),
            ("2023/2024", "2024", "2024"),
            ("1/2 cup", "0.5", "1/2"),
            ("1 1/2 cups", "1.5", "1 1/2"),
            ("1 1/2 cups", "1", "1?"),
            ("1 1/2", "1", "1?"),
            ("1 1/2", "1.5", "1 1/2?"),
            ("Total 12\n1/2", "12", "12"),
            ("Orders 10012,10013", "10012", "10012"),
            ("Orders 10012,10013", "10013", "10013"),
        ],
    );
}

#[test]
fn a_count_before_a_price_is_not_taken_for_its_thousands() {
    let table = "Widget    2 150.00\nTotal $1,500.00";
    assert_matches_table::<Decimal>(
        None,
        &[
            (table, "2150", ""),
            (table, "150", "150.00"),
            ("Qty: 2 150.00", "2150", "2 150.00?"),
            ("Menge: 2 150,00", "150", "150,00?"),
            ("Ticket $25 150 sold", "25150", "25 150?"),
            ("Total TTC    1 260,00 €", "1260", "1 260,00"),
            ("R 1 234.50", "1234.5", "1 234.50"),
        ],
    );
    assert_matches_table::<Decimal>(
        Some("en-US"),
        &[
            ("Qty: 2 150.00", "2150", ""),
            ("Qty: 2 150.00", "150", "150.00"),
            ("Ticket $25 150 sold", "25", "25"),
        ],
    );
}

#[test]
fn a_time_a_reference_or_a_list_shows_no_decimal_mark() {
    let sources = [
        ("Geöffnet 9.00-17.00 Uhr. Gesamt 1.250 €", "1.250?"),
        ("Geöffnet 9.00-17.00\n1.250 Stück", "1.250?"),
        ("Rechnung Nr. 2026.01\n1.250 Stück", "1.250?"),
        ("Lieferung 12.03\nGesamt 1.250 €", "1.250?"),
        ("On March 10,11 we sold 1,250 units", "1,250?"),
    ];
    for (source, text) in sources {
        assert_matches_table::<Decimal>(None, &[(source, "1250", text), (source, "1.25", text)]);
    }
}

#[test]
fn the_start_of_a_range_borrows_the_scale_of_its_end() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("$2-3 million", "2000000", "2"),
            ("$2-3 million", "2", "2?"),
            ("$2 to $3 million", "2000000", "2"),
            ("between 2 and 3 million", "2000000", "2"),
            ("$50-70k", "50000", "50"),
            ("$50-70k", "70000", "70k"),
            ("$50-70k", "50", "50?"),
            ("10-15%", "0.1", "10"),
            ("10-15%", "10", "10"),
            ("2-3 m", "2", "2"),
            ("$500 to $2 million", "500", "500"),
            ("Phase 2 - $3 million", "2", "2"),
        ],
    );
}

#[test]
fn an_amount_with_a_space_beside_its_separator_is_one_number() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("TOTAL 12. 50\nCASH", "12.50", "12. 50"),
            ("TOTAL 12. 50\nCASH", "12", "12?"),
            ("TOTAL 12. 50\nCASH", "50", "50?"),
            ("MILK 3. 49 F\nBREAD", "3.49", "3. 49"),
            ("Milch 1, 29 B\nSUMME", "29", "29?"),
            ("DISCOUNT 2. 50-", "2", "2?"),
            ("Net loss   (12. 50)", "12", "12?"),
            ("TOTAL 12 .50", "12.50", "12 .50"),
            ("TOTAL 12 . 50", "50", "50?"),
            ("It is $1,\n250.00 now", "250", "250.00?"),
            ("Gum 2 .50", "0.50", ".50"),
            ("Tea 12. 50", "12.50", "12. 50?"),
            ("Tee 12, 50 €", "12.50", "12, 50"),
            ("Pay -$1, 234.50 now", "-1234.50", "-$1, 234.50"),
            ("Pay $1, 234.50 now", "234.50", "234.50?"),
            ("Tea, 2, 100.00", "100", "100.00"),
            ("Sizes 10, 12", "12", "12"),
            ("It cost $12. 50 people came.", "12", "12"),
            ("It cost $12.\n50", "12", "12"),
        ],
    );
}
