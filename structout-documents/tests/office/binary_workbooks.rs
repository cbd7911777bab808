//! Tests of XLS and XLSB, whose files are put together from records.

use structout_documents::DocumentErrorKind::{Encrypted, TooLarge};

use super::{archive, compound_file, error, read, relationships};
use crate::location;

fn words(values: &[u16]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

fn record(kind: u16, data: &[u8]) -> Vec<u8> {
    [&words(&[kind, data.len() as u16]), data].concat()
}

/// Returns an XLS file with one shared string and a sheet `S`. Its style 0 is the short date, and 1 a
/// percentage.
fn xls(string: &str, sheet: &[u8]) -> Vec<u8> {
    let substream = |kind, records: &[u8]| {
        let start = record(0x0809, &words(&[0x0600, kind, 0, 0, 0, 0, 0, 0]));
        [&start, records, &record(0x000A, &[])].concat()
    };
    let strings = [
        &words(&[1, 0, 1, 0, string.len() as u16]),
        &[0][..],
        string.as_bytes(),
    ]
    .concat();
    let globals = |offset: usize| {
        let records = [
            record(0x00E0, &words(&[0, 14, 0, 0, 0, 0, 0, 0, 0, 0])),
            record(0x041E, &[&words(&[164, 4])[..], b"\x000.0%"].concat()),
            record(0x00E0, &words(&[0, 164, 0, 0, 0, 0, 0, 0, 0, 0])),
            record(
                0x0085,
                &[&words(&[offset as u16, 0, 0, 1])[..], b"S"].concat(),
            ),
            record(0x00FC, &strings),
        ];
        substream(0x0005, &records.concat())
    };

    compound_file(
        "Workbook",
        &[globals(globals(0).len()), substream(0x0010, sheet)].concat(),
    )
}

fn string_cell(row: u16, column: u16) -> Vec<u8> {
    record(0x00FD, &words(&[row, column, 0, 0, 0]))
}

#[test]
fn xls_has_formats_and_leaves_out_hidden_rows() {
    let date = record(
        0x0203,
        &[&words(&[1, 2, 0])[..], &45356_f64.to_le_bytes()].concat(),
    );
    let hidden_row = record(0x0208, &words(&[2, 0, 0, 0, 0, 0, 0x20, 0]));
    let rate = record(
        0x0203,
        &[&words(&[1, 3, 1])[..], &0.075_f64.to_le_bytes()].concat(),
    );
    let whole = record(0x027E, &words(&[1, 4, 1, 2 << 2 | 2, 0]));
    let sheet = [
        hidden_row,
        string_cell(1, 1),
        date,
        rate,
        whole,
        string_cell(2, 1),
    ];

    let document = read(xls("Due", &sheet.concat()));
    assert_eq!(document.text(), "# S\nDue\t2024-03-05\t7.5%\t200.0%\n");
    assert_eq!(location(&document, "2024").cell.unwrap(), "S!C2");
}

#[test]
fn xls_that_would_fill_the_memory_is_refused() {
    let copies = xls(&"a".repeat(8000), &string_cell(0, 0).repeat(40_000));
    assert_eq!(error(copies).kind(), TooLarge);

    let corners = xls("a", &[string_cell(0, 0), string_cell(65_535, 255)].concat());
    assert_eq!(error(corners).kind(), TooLarge);
}

#[test]
fn xls_with_a_password_is_reported() {
    let bytes = compound_file("Workbook", &record(0x002F, &[0; 6]));
    assert_eq!(error(bytes).kind(), Encrypted);
}

#[test]
fn xlsb_has_formats_and_leaves_out_hidden_rows() {
    // A record's type takes seven bits of each of its bytes.
    let record = |kind: u16, data: &[u8]| match kind {
        0..0x80 => [&[kind as u8, data.len() as u8], data].concat(),
        _ => [
            &[kind as u8 | 0x80, (kind >> 7) as u8, data.len() as u8],
            data,
        ]
        .concat(),
    };
    let sheet_entry = words(&[0, 0, 1, 0, 1, 0, b's'.into(), 1, 0, b'S'.into()]);
    let workbook = [
        record(0x9C, &sheet_entry),
        record(0x90, &[]),
        record(0x9D, &[]),
        record(0x84, &[]),
    ];
    let sheet = [
        record(0x94, &[0; 16]),
        record(0x91, &[]),
        record(0x00, &words(&[4, 0])),
        record(
            0x05,
            &[&words(&[1, 0, 0, 0])[..], &12.5_f64.to_le_bytes()].concat(),
        ),
        record(0x00, &words(&[5, 0, 0, 0, 0, 0x1000])),
        record(0x05, &[0; 16]),
        record(0x92, &[]),
    ];
    let styles = [
        record(617, &words(&[1, 0])),
        record(47, &words(&[0, 2, 0, 0, 0, 0, 0, 0])),
    ];

    let document = read(archive(&[
        (
            "_rels/.rels",
            relationships(&[("officeDocument", "xl/workbook.bin")]).into_bytes(),
        ),
        (
            "xl/_rels/workbook.bin.rels",
            relationships(&[("worksheet", "worksheets/s"), ("styles", "styles.bin")])
                .replace(r#"Id="worksheets/"#, r#"Id=""#)
                .into_bytes(),
        ),
        ("xl/styles.bin", styles.concat()),
        ("xl/workbook.bin", workbook.concat()),
        ("xl/worksheets/s", sheet.concat()),
    ]));
    assert_eq!(document.text(), "# S\n12.50\n");
    assert_eq!(location(&document, "12.5").cell.unwrap(), "S!B5");
}
