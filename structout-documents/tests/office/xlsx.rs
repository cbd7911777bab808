use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};
use structout_documents::DocumentErrorKind::TooLarge;

use super::{RELATIONSHIPS, archive, error, read, relationships};
use crate::location;

fn xlsx(fill: impl FnOnce(&mut Worksheet)) -> Vec<u8> {
    let mut workbook = Workbook::new();
    fill(workbook.add_worksheet());
    workbook.save_to_buffer().unwrap()
}

/// Returns a workbook of the 1904 date system from one row's XML. Its style 0 is the short date.
fn handwritten(row: &str, shared_string: &str) -> Vec<u8> {
    let workbook = format!(
        r#"<workbook xmlns:r="{RELATIONSHIPS}"><workbookPr date1904="1"/>
        <sheets><sheet name="S" r:id="s.xml"/></sheets></workbook>"#
    );
    let sheet = format!(
        r#"<worksheet><dimension ref="A1:XFD1048576"/><sheetData><row>{row}</row></sheetData></worksheet>"#
    );
    let styles = r#"<styleSheet><cellXfs><xf numFmtId="14"/></cellXfs></styleSheet>"#;
    archive(&[
        (
            "_rels/.rels",
            relationships(&[("officeDocument", "xl/workbook.xml")]),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            relationships(&[("worksheet", "s.xml")]),
        ),
        ("xl/workbook.xml", workbook),
        ("xl/s.xml", sheet),
        ("xl/styles.xml", styles.to_owned()),
        (
            "xl/sharedStrings.xml",
            format!("<sst><si><t>{shared_string}</t></si></sst>"),
        ),
    ])
}

/// Returns the text of a cell with a number in a format.
fn shown(number: f64, format: Format) -> String {
    let document = read(xlsx(|sheet| {
        sheet.write(0, 0, "Value").unwrap();
        sheet.write_with_format(1, 0, number, &format).unwrap();
    }));
    document.text().lines().nth(2).unwrap_or("").to_owned()
}

#[test]
fn visible_cells_line_up_and_have_locations() {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Q1 sales").unwrap();
    sheet
        .write_row(1, 1, ["Item", "secret", "", "Paid\nin\tfull"])
        .unwrap();
    sheet.write(3, 1, "secret").unwrap();
    sheet.write(5, 4, true).unwrap();
    sheet.write(1_048_575, 16_383, "far").unwrap();
    sheet
        .set_column_hidden(2)
        .unwrap()
        .set_row_hidden(3)
        .unwrap();
    workbook
        .add_worksheet()
        .set_hidden(true)
        .write(0, 0, "secret")
        .unwrap();
    workbook.add_worksheet().write(0, 0, "last").unwrap();

    let document = read(workbook.save_to_buffer().unwrap());
    assert_eq!(
        document.text(),
        "# Q1 sales\nItem\tPaid in full\n\tTRUE\n\t\tfar\n\n# Sheet3\nlast\n"
    );
    for (value, cell) in [
        ("TRUE", "'Q1 sales'!E6"),
        ("far", "'Q1 sales'!XFD1048576"),
        ("last", "Sheet3!A1"),
    ] {
        assert_eq!(location(&document, value).cell.unwrap(), cell);
    }
}

#[test]
fn numbers_read_as_they_are_shown() {
    let accounting = r#"_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)"#;
    let cases = [
        (0.1 + 0.2, "General", "0.3"),
        (123456789012345.0, "General", "123456789012345"),
        (123456789012.0, "@", "123456789012"),
        (0.075, "0.0%", "7.5%"),
        (0.285, "0%", "29%"),
        (1.005, "0.00", "1.01"),
        (2.5, "0", "3"),
        (-2.5, "0", "-3"),
        (0.999, "0.00", "1.00"),
        (999.999, "#,##0.00", "1,000.00"),
        (1234567.891, "#,##0.00", "1,234,567.89"),
        (12345678901.25, "#,##0.00", "12,345,678,901.25"),
        (0.5, "0.##", "0.5"),
        (1.05, "0.0#", "1.05"),
        (501.0, "00000", "00501"),
        (5551234567.0, "(000) 000-0000", "(555) 123-4567"),
        (42.0, r#""INV-"0000"#, "INV-0042"),
        (-1234.5, "$#,##0.00", "-$1,234.50"),
        (-1234.5, r##""$"#,##0.00"##, "-$1,234.50"),
        (-1234.5, "#,##0.00;[Red](#,##0.00)", "(1,234.50)"),
        (-1234.5, r"#,##0.00;\-#,##0.00", "-1,234.50"),
        (-1234.5, r"#,##0.00\ [$€-407]", "-1,234.50 €"),
        (1234.5, "[$£-809]#,##0.00", "£1,234.50"),
        (1234.5, "[$CHF] #,##0.00", "CHF 1,234.50"),
        (1234.5, accounting, "$1,234.50"),
        (-1234.5, accounting, "$(1,234.50)"),
        (0.0, accounting, "$-"),
        (1234567.0, r#"0.0,,"M""#, "1.2M"),
        (12.5, r#"0.0 "kg""#, "12.5 kg"),
        (12.5, r#"General" kg""#, "12.5 kg"),
        (12345.0, "0.00E+00", "1.23E+04"),
        (1.5, "# ?/?", "1 1/2"),
        (45356.0, "dd/mm/yyyy", "05/03/2024"),
        (45356.0, "dd.mm.yyyy", "05.03.2024"),
        (45356.0, r"yyyy\-mm\-dd;@", "2024-03-05"),
        (45356.0, "DD-MMM-YY", "05-Mar-24"),
        (
            45356.0,
            "[$-F800]dddd, mmmm dd, yyyy",
            "Tuesday, March 05, 2024",
        ),
        (45356.0, r#"yyyy"年"m"月"d"日""#, "2024年3月5日"),
        (45356.75, "yyyy-mm-dd hh:mm:ss", "2024-03-05 18:00:00"),
        (0.354166666666666, "h:mm AM/PM", "8:30 AM"),
        (1.5, "[h]:mm", "36:00"),
        (45291.999999, "yyyy-mm-dd hh:mm", "2024-01-01 00:00"),
        (45291.999999, "yyyy-mm-dd", "2023-12-31"),
        (0.0, "0.00;-0.00;", ""),
        (5.0, ";;;", ""),
    ];

    let wrong: Vec<_> = cases
        .iter()
        .map(|(number, code, expected)| {
            (
                code,
                *expected,
                shown(*number, Format::new().set_num_format(*code)),
            )
        })
        .filter(|(_, expected, text)| text != expected)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn built_in_short_dates_are_iso_8601() {
    let built_in = |id| shown(45356.75, Format::new().set_num_format_index(id));
    assert_eq!(built_in(14), "2024-03-05");
    assert_eq!(built_in(22), "2024-03-05 18:00");

    let document = read(handwritten(r#"<c s="0"><v>43894</v></c>"#, ""));
    assert_eq!(document.text(), "# S\n2024-03-05\n");
}

#[test]
fn a_formula_without_a_result_is_reported() {
    let document = read(xlsx(|sheet| {
        sheet
            .write(0, 0, Formula::new("1+1").set_result("2"))
            .unwrap();
        sheet.write(0, 1, Formula::new("2+2")).unwrap();
    }));
    assert_eq!(document.text(), "# Sheet1\n2\n");
    assert!(document.unread()[0].contains("1 of its formulas"));

    let row =
        r#"<c><f>A9</f><v/></c><c t="str"><f>""</f><v/></c><c t="e"><f>1/0</f><v>#DIV/0!</v></c>"#;
    let document = read(handwritten(row, ""));
    assert_eq!(document.text(), "# S\n#DIV/0!\n");
    assert!(document.unread()[0].contains("1 of its formulas"));
}

#[test]
fn a_huge_string_in_many_cells_is_refused() {
    let row = r#"<c t="s"><v>0</v></c>"#.repeat(10_000);
    assert_eq!(
        error(handwritten(&row, &"a".repeat(1 << 20))).kind(),
        TooLarge
    );
}

#[test]
fn a_struck_out_cell_is_marked() {
    let file = xlsx(|sheet| {
        sheet
            .write_with_format(0, 0, 900, &Format::new().set_font_strikethrough())
            .unwrap();
        let [struck, plain] = [Format::new().set_font_strikethrough(), Format::new()];
        sheet
            .write_rich_string(0, 1, &[(&struck, "100"), (&plain, " 80")])
            .unwrap();
    });

    assert_eq!(read(file).text(), "# Sheet1\n~~900~~\t~~100~~ 80\n");
}
