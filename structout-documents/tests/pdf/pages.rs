//! Pages and boxes, fonts, forms and passwords.

use structout_documents::{Document, DocumentErrorKind};

use super::read;
use crate::location;
use crate::support::{Pdf, pages, rows, text};

#[test]
fn a_value_has_its_page_and_a_box_for_each_line() {
    let second = rows(100.0, &[50.0], &["Pay Acme Tea", "Ltd 120.00"]);

    let document = read(pages(&[&text(50.0, 100.0, "Invoice"), "", &second]));

    assert_eq!(
        document.text(),
        "Invoice\n\u{c}\n\u{c}\nPay Acme Tea\nLtd 120.00\n"
    );
    let payee = location(&document, "Acme Tea\nLtd");
    assert_eq!(payee.page, Some(3));
    assert_eq!(
        payee.boxes,
        [[70.0, 91.5, 115.6, 102.2], [50.0, 103.5, 63.9, 114.2]]
    );
}

#[test]
fn a_box_is_on_the_page_as_that_is_shown() {
    let mut pdf = Pdf::default();
    pdf.page_members = "/Rotate 90 /CropBox [100 100 500 700]".into();
    pdf.page("BT /F 10 Tf 0 1 -1 0 150 120 Tm (Total) Tj 0 -12 Td (120.00) Tj ET");

    let document = read(pdf.bytes());

    assert_eq!(document.text(), "Total\n120.00\n");
    assert_eq!(
        location(&document, "Total").boxes,
        [[20.0, 41.5, 42.2, 52.2]]
    );
}

#[test]
fn a_page_that_is_shown_sideways_is_read_upright() {
    let mut pdf = Pdf::default();
    pdf.page_members = "/Rotate 270".into();
    pdf.page(&rows(
        100.0,
        &[50.0, 150.0],
        &["Net due|100.00", "Total|120.00"],
    ));

    let document = read(pdf.bytes());

    assert_eq!(document.text(), "Net due\t100.00\nTotal\t120.00\n");
    assert_eq!(location(&document, "Net due").boxes.len(), 1);
}

/// Returns a file that shows a `text` in a font whose codes are UTF-16, and whose glyphs have
/// this `width` in thousandths of an em.
fn in_unicode_font(text: &str, width: u32) -> Vec<u8> {
    let codes: Vec<_> = text
        .encode_utf16()
        .map(|code| format!("{code:04X}"))
        .collect();
    let pairs: String = codes
        .iter()
        .map(|code| format!("<{code}> <{code}>\n"))
        .collect();
    let map = format!(
        "1 begincodespacerange <0000> <FFFF> endcodespacerange {} beginbfchar {pairs} endbfchar",
        codes.len()
    );

    let mut pdf = Pdf::default();
    let map = pdf.stream("", map.as_bytes());
    pdf.fonts = format!(
        "/U << /Type /Font /Subtype /Type0 /BaseFont /Song /Encoding /Identity-H /ToUnicode {map} \
         /DescendantFonts [<< /Type /Font /Subtype /CIDFontType2 /BaseFont /Song /DW {width} \
         /FontDescriptor << /FontName /Song /Flags 4 >> >>] >>"
    );
    pdf.page(&format!("BT /U 10 Tf 50 700 Td <{}> Tj ET", codes.concat()))
        .bytes()
}

#[test]
fn each_chinese_character_has_its_own_box() {
    let document = read(in_unicode_font("购买方北京茶叶公司", 1000));

    assert_eq!(document.text(), "购买方北京茶叶公司\n");
    assert_eq!(
        location(&document, "北京").boxes,
        [[80.0, 91.5, 100.0, 102.2]]
    );
}

#[test]
fn a_glyph_that_its_font_misnames_is_read_as_its_character() {
    let actual = |text: &str, shown: &str| {
        let content =
            format!("BT /F 10 Tf 50 700 Td /Span << /ActualText {text} >> BDC ({shown}) Tj EMC ET");
        super::text_of(&content)
    };

    assert_eq!(read(in_unicode_font("⾦额", 1000)).text(), "金额\n");
    assert_eq!(actual("<FEFF9F99>", "?"), "龙\n");
    assert_eq!(actual("(999)", "120"), "120\n");
}

#[test]
fn hebrew_is_read_from_right_to_left_and_its_numbers_are_not() {
    let drawn: String = "120 ".chars().chain("סכום כולל".chars().rev()).collect();

    assert_eq!(read(in_unicode_font(&drawn, 500)).text(), "סכום כולל 120\n");
}

#[test]
fn a_font_that_the_file_lacks_keeps_its_words_whole() {
    let mut pdf = Pdf::default();
    let widths = "600 ".repeat(96);
    pdf.fonts = format!(
        "/M << /Type /Font /Subtype /TrueType /BaseFont /Rare /Encoding /WinAnsiEncoding /FirstChar 32 /LastChar 127 /Widths [{widths}] >>"
    );
    pdf.page("BT /M 10 Tf 50 700 Td (MW-Mill1 will do) Tj ET");

    assert_eq!(read(pdf.bytes()).text(), "MW-Mill1 will do\n");
}

#[test]
fn the_fields_of_a_form_are_read_beside_their_labels() {
    let mut pdf = Pdf::default();
    let font =
        "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>";
    let look = pdf.stream(
        &format!("/Subtype /Form /BBox [0 0 100 12] {font}"),
        b"BT /F 10 Tf 0 3 Td (Acme) Tj ET",
    );
    let widget = |row: usize, members: &str| {
        let bottom = 697 - 12 * row;
        format!(
            "<< /Subtype /Widget /Rect [150 {bottom} 250 {}] {members} >>",
            bottom + 12
        )
    };
    let widgets = [
        widget(0, &format!("/FT /Tx /V (Acme) /AP << /N {look} >>")),
        widget(1, r"/Parent << /FT /Tx /V (120 \240) >>"),
        widget(2, "/FT /Btn /AS /Yes"),
        widget(3, "/FT /Btn /AS /Off"),
        widget(4, "/FT /Tx /V (secret) /F 2"),
        widget(5, &format!("/FT /Tx /V (Acme Tea Ltd) /AP << /N {look} >>")),
        widget(6, "/FT /Ch /V (2) /Opt [[(1) (Ship)] [(2) (Air)]]"),
    ];
    pdf.page_members = format!("/Annots [{}]", widgets.concat());
    pdf.page(&rows(
        100.0,
        &[50.0],
        &[
            "Name:", "Total:", "Paid:", "Urgent:", "Note:", "Payee:", "By:",
        ],
    ));

    let document = read(pdf.bytes());

    assert_eq!(
        document.text(),
        "Name:\tAcme\nTotal:\t120 €\nPaid:\t[x]\nUrgent:\t[ ]\nNote:\nPayee:\tAcme Tea Ltd\nBy:\tAir\n"
    );
}

#[test]
fn an_encrypted_file_needs_its_password() {
    // This file has one line, and is encrypted with AES-256.
    let locked = include_bytes!("locked.pdf");
    let with = |password: &str| {
        Document::reader()
            .password(password)
            .read("locked.pdf", locked)
    };

    assert_eq!(with("sesame").unwrap().text(), "Total 120.00\n");
    for (password, advice) in [
        ("", "give its password"),
        ("other", "the password is wrong"),
    ] {
        let error = with(password).unwrap_err();
        assert_eq!(error.kind(), DocumentErrorKind::Encrypted);
        assert!(error.to_string().ends_with(advice), "{error}");
    }
    assert!(!format!("{:?}", Document::reader().password("sesame")).contains("sesame"));
}
