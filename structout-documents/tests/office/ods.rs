use structout_documents::DocumentErrorKind::{Encrypted, TooLarge};

use super::{archive, error, read};
use crate::location;

const MEDIA_TYPE: &str = "application/vnd.oasis.opendocument.spreadsheet";

/// Returns a workbook with a hidden sheet, and then one with these columns and rows.
fn ods(table: &str) -> Vec<u8> {
    let content = format!(
        r#"<document-content><style name="off"><table-properties display="false"/></style>
        <body><spreadsheet>
          <table style-name="off"><table-row><table-cell><p>secret</p></table-cell></table-row></table>
          <table name="S">{table}</table>
        </spreadsheet></body></document-content>"#
    );
    archive(&[("mimetype", MEDIA_TYPE), ("content.xml", &content)])
}

#[test]
fn visible_cells_read_as_they_are_shown() {
    let document = read(ods(r#"
        <table-column/><table-column visibility="collapse"/>
        <table-row number-rows-repeated="1000000"><table-cell number-columns-repeated="16384"/></table-row>
        <table-row visibility="filter"><table-cell><p>secret</p></table-cell></table-row>
        <table-row-group><table-row>
          <table-cell number-columns-repeated="3"><p>a<s/>b</p></table-cell>
          <table-cell value="0.075"><annotation><p>note</p></annotation><p>7.5%</p></table-cell>
          <table-cell formula="of:=1+1"/>
        </table-row></table-row-group>"#));

    assert_eq!(document.text(), "# S\na b\ta b\t7.5%\n");
    assert_eq!(location(&document, "7.5%").cell.unwrap(), "S!D1000002");
    assert_eq!(document.unread().len(), 1);
}

#[test]
fn huge_repeat_counts_are_refused() {
    let bytes = ods(r#"<table-row number-rows-repeated="2000000000">
        <table-cell number-columns-repeated="16384"><p>a</p></table-cell></table-row>"#);
    assert_eq!(error(bytes).kind(), TooLarge);
}

#[test]
fn a_password_is_reported() {
    let manifest = "<manifest:encryption-data/>";
    let bytes = archive(&[
        ("mimetype", MEDIA_TYPE),
        ("META-INF/manifest.xml", manifest),
    ]);
    assert_eq!(error(bytes).kind(), Encrypted);
}
