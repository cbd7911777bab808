//! The reading order of a page: its rows, its tables and its columns.

use super::text_of;
use crate::support::{rows, text};

const COLUMNS: [f32; 4] = [50.0, 200.0, 280.0, 360.0];

#[test]
fn a_label_is_beside_its_value_in_whatever_order_they_are_drawn() {
    let values = rows(100.0, &[150.0], &["INV-7", "3 March 2026"]);
    let labels = rows(100.0, &[50.0], &["Number:", "Date:"]);

    assert_eq!(
        text_of(&(values + &labels)),
        "Number:\tINV-7\nDate:\t3 March 2026\n"
    );
}

#[test]
fn an_empty_cell_keeps_its_column() {
    let table = [
        "Text|Debit|Credit|Balance",
        "Rent|500.00||1500.00",
        "Wages||900.00|2400.00",
        "||5.00|2405.00",
    ];

    let found = text_of(&rows(100.0, &COLUMNS, &table));

    assert_eq!(found, table.join("\n").replace('|', "\t") + "\n");
}

#[test]
fn amounts_that_are_aligned_right_are_in_their_headings_column() {
    let headings = rows(100.0, &[50.0, 200.0, 300.0], &["Item|Net|Tax"]);
    let values = rows(
        112.0,
        &[50.0, 250.0, 350.0],
        &["Tea|2.50|0.50", "Jam||0.70"],
    );

    assert_eq!(
        text_of(&(headings + &values)),
        "Item\tNet\tTax\nTea\t2.50\t0.50\nJam\t\t0.70\n"
    );
}

#[test]
fn a_tables_headings_do_not_take_the_columns_of_the_block_above() {
    let dates = rows(100.0, &[50.0, 100.0], &["Date:|3 March", "Due:|2 April"]);
    let table = rows(
        150.0,
        &[50.0, 400.0],
        &["Item|Amount", "Standing desk in oak|900.00"],
    );

    let found = text_of(&(dates + &table));

    assert!(
        found.ends_with("April\n\nItem\tAmount\nStanding desk in oak\t900.00\n"),
        "{found}"
    );
}

#[test]
fn a_wrapped_cell_is_in_one_piece() {
    let table = [
        "Item|Code|Count|Price",
        "Standing desk with an electric|INV-2026-|1|900.00",
        "Motor and Oak Top|0042",
        "Lamp|L-1|2|40.00",
        "Spare Parts",
    ];

    let found = text_of(&rows(100.0, &COLUMNS, &table));

    let desk = "Standing desk with an electric Motor and Oak Top\tINV-2026-0042\t1\t900.00";
    assert_eq!(
        found.lines().skip(1).collect::<Vec<_>>(),
        [desk, "Lamp\tL-1\t2\t40.00", "Spare Parts"]
    );
}

#[test]
fn a_cell_that_is_centred_beside_a_wrapped_one_is_in_its_row() {
    let item = rows(100.0, &[50.0], &["Standing desk with an electric", "motor"]);
    let price = text(200.0, 106.0, "900.00");

    assert_eq!(
        text_of(&(item + &price)),
        "Standing desk with an electric motor\t900.00\n"
    );
}

#[test]
fn a_wrapped_cell_joins_the_row_that_is_at_its_middle_or_its_bottom() {
    let item = [
        "Standing desk with an electric",
        "motor, a drawer and a top of",
        "solid oak",
    ];
    let lamp = rows(100.0, &COLUMNS, &["Lamp|40.00"]);
    for top in [132.0, 144.0] {
        let desk = rows(120.0, &[50.0], &item) + &text(200.0, top, "900.00");

        assert_eq!(
            text_of(&(lamp.clone() + &desk)),
            format!("Lamp\t40.00\n{}\t900.00\n", item.join(" "))
        );
    }
}

#[test]
fn an_amount_that_is_wrapped_after_its_thousands_is_in_one_piece() {
    let table = rows(100.0, &[50.0, 200.0, 240.0], &["Crane|12|EUR", "|500,00"]);

    assert_eq!(text_of(&table), "Crane\t12 500,00\tEUR\n");
}

#[test]
fn a_ruled_column_that_is_empty_in_every_row_keeps_its_tab() {
    let rules = "190 650 0.5 70 re 270 650 0.5 70 re f\n";
    let table = rows(100.0, &COLUMNS, &["Rent||500.00", "Fees||20.00"]);

    assert_eq!(text_of(&(table + rules)), "Rent\t\t500.00\nFees\t\t20.00\n");
}

#[test]
fn a_shorter_row_of_a_form_is_not_taken_for_a_wrapped_one() {
    let form = [
        "Advertiser|Acme Tea and Coffee Ltd|Date|03/04/26",
        "Product|Green Tea",
    ];

    let found = text_of(&rows(100.0, &[50.0, 110.0, 240.0, 280.0], &form));

    assert_eq!(found, form.join("\n").replace('|', "\t") + "\n");
}

#[test]
fn columns_of_prose_are_read_one_after_the_other() {
    let left = [
        "The buyer shall pay the",
        "price within thirty days of",
        "the delivery, and the seller",
        "shall then send a receipt",
        "to the buyer.",
    ];
    let right = [
        "Either party may end this",
        "contract with a notice of",
        "three months, which has to",
        "be given in writing to",
        "the other party.",
    ];
    let title = text(
        50.0,
        80.0,
        "Terms of sale, which hold for all the orders that are placed in 2026",
    );

    let found = text_of(&(rows(100.0, &[200.0], &right) + &rows(100.0, &[50.0], &left) + &title));

    assert!(found.starts_with("Terms of sale"), "{found}");
    assert!(found.contains(&left.join("\n")), "{found}");
    assert!(found.ends_with(&(right.join("\n") + "\n")), "{found}");
}

#[test]
fn words_are_found_from_the_gaps_between_glyphs() {
    let kerned = "BT /F 10 Tf 50 700 Td [(T) 80 (otal) -300 (due)] TJ ET\n";
    let spaced = "q BT /F 10 Tf 2 Tc 50 680 Td (INVOICE) Tj ET Q\n";
    let bold = text(50.0, 140.0, "Paid 1100") + &text(50.3, 140.0, "Paid 1100");
    let raised = "BT /F 10 Tf 50 640 Td (100) Tj /F 6 Tf 4 Ts (2) Tj ET";

    let found = text_of(&[kerned, spaced, &bold, raised].concat());

    assert_eq!(found, "Total due\nINVOICE\nPaid 1100\n100^2\n");
}

#[test]
fn text_in_another_direction_does_not_break_into_the_lines() {
    let watermark = "BT /F 40 Tf 0.7 0.7 -0.7 0.7 40 660 Tm (COPY) Tj ET\n";
    let margin = "BT /F 10 Tf 0 1 -1 0 30 680 Tm (Form 12) Tj ET\n";
    let body = rows(100.0, &[50.0], &["The total is 120.00", "and is due now"]);

    let found = text_of(&[watermark, margin, &body].concat());

    assert_eq!(
        found,
        "The total is 120.00\nand is due now\n\nForm 12\n\nCOPY\n"
    );
}

#[test]
fn a_wrapped_amount_joins_the_row_that_is_at_its_bottom() {
    let columns = [50.0, 200.0, 240.0, 280.0];
    let crane = rows(120.0, &columns, &["||12", "Crane|2|500,00|EUR"]);

    let found = text_of(&(rows(100.0, &columns, &["Lamp|1|40,00|EUR"]) + &crane));

    assert_eq!(found, "Lamp\t1\t40,00\tEUR\nCrane\t2\t12 500,00\tEUR\n");
}

#[test]
fn stretched_letters_and_spaces_do_not_divide_words_or_lines() {
    let spaced = "q BT /F 10 Tf 4 Tc 50 700 Td (INVOICE 48213) Tj ET Q\n";
    let justified = "q BT /F 10 Tf 14 Tw 50 688 Td (due within three weeks) Tj ET Q\n";

    assert_eq!(
        text_of(&[spaced, justified].concat()),
        "INVOICE\t48213\ndue within three weeks\n"
    );
}

#[test]
fn a_watermark_is_no_cell_of_the_row_that_it_lies_on() {
    let watermark = "0.8 g BT /F 40 Tf 150 683 Td (COPY) Tj ET 0 g\n";
    let table = rows(100.0, &COLUMNS, &["Desk|1|900.00", "Lamp|2|40.00"]);

    assert_eq!(
        text_of(&(watermark.to_owned() + &table)),
        "Desk\t1\t900.00\nLamp\t2\t40.00\n\nCOPY\n"
    );
}

#[test]
fn turned_headings_stand_above_their_columns() {
    let heading = |left, name| format!("BT /F 10 Tf 0 1 -1 0 {left} 712 Tm ({name}) Tj ET\n");
    let table = rows(100.0, &COLUMNS, &["Ann|8|6", "Ben||4"]);

    let found = text_of(&(table + &heading(207, "Monday") + &heading(287, "Last Friday")));

    assert_eq!(found, "\tMonday\tLast Friday\nAnn\t8\t6\nBen\t\t4\n");
}

#[test]
fn an_amount_that_is_wrapped_within_its_digits_is_in_one_piece() {
    let table = rows(
        100.0,
        &[50.0, 200.0, 245.0],
        &["Crane|1,234,5|EUR", "|67.89"],
    );

    assert_eq!(text_of(&table), "Crane\t1,234,567.89\tEUR\n");
}
