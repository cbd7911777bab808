//! Text that a reader cannot see is left out, and all other text is kept.

use super::read;
use crate::support::{Pdf, text};

const WHITE_IMAGE: &str = "BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID FF> EI";

/// Returns true if a page that draws this, and forty lines of seen text, has `9999.00` in its text.
fn shows_amount(content: &str) -> bool {
    let mut pdf = Pdf::default();
    pdf.catalog = "/OCProperties << /OCGs [3 0 R] /D << /OFF [3 0 R] >> >>".into();
    let layer = pdf.object("<< /Type /OCG /Name (Off) >>");
    pdf.resources = format!(
        "/ExtGState << /Clear << /ca 0 >> /Half << /ca 0.5 >> >> /Properties << /Off {layer} >>"
    );
    let seen: String = (0..40)
        .map(|line| text(50.0, 200.0 + 12.0 * line as f32, "Total 120.00"))
        .collect();

    let content = content.replace("TEXT", &text(50.0, 100.0, "Total 9999.00"));
    let document = read(pdf.page(&format!("q {content} Q {seen}")).bytes());
    assert_eq!(
        document.text().matches("Total 120.00").count() % 40,
        usize::from(content.contains("120.00"))
    );
    document.text().contains("9999.00")
}

#[test]
fn hidden_text_is_left_out() {
    let replaced = format!(
        "TEXT 1 g 40 690 200 25 re f 0 g {}",
        text(50.0, 100.0, "Total 120.00")
    );
    let white_below_black = format!("1 g TEXT 0 g {}", text(50.0, 100.0, "Total 120.00"));
    for content in [
        "3 Tr TEXT",
        "7 Tr TEXT",
        "1 g TEXT",
        "0.97 g TEXT",
        "1 g TEXT 0 G 90 600 m 90 750 l S 40 703 m 200 703 l S",
        "0 0 1 rg 40 690 200 25 re f TEXT",
        "/Clear gs TEXT",
        "1 0 0 1 700 0 cm TEXT",
        "0.05 0 0 0.05 50 650 cm TEXT",
        "0 0 10 10 re W n TEXT",
        "TEXT 40 690 200 25 re f",
        "/OC /Off BDC TEXT EMC",
        &replaced,
        &white_below_black,
        &format!("TEXT 200 0 0 25 40 690 cm {WHITE_IMAGE}"),
        &format!("q 600 0 0 800 0 0 cm {WHITE_IMAGE} Q 3 Tr TEXT"),
        &format!("q 600 0 0 800 0 0 cm {WHITE_IMAGE} Q 1 g TEXT"),
        &format!("TEXT 600 0 0 800 0 0 cm {WHITE_IMAGE}"),
    ] {
        assert!(!shows_amount(content), "{content}");
    }
}

#[test]
fn text_that_stands_out_is_kept() {
    for content in [
        "TEXT",
        "0.6 g TEXT",
        "40 690 200 25 re f 1 g TEXT",
        "25 w 40 703 m 240 703 l S 1 g TEXT",
        "TEXT /Half gs 1 1 0 rg 40 690 200 25 re f",
        "TEXT 30 680 220 45 re 40 690 200 25 re f*",
        "2 Tr TEXT",
        &format!("q 600 0 0 800 0 0 cm {WHITE_IMAGE} Q TEXT"),
    ] {
        assert!(shows_amount(content), "{content}");
    }
}

#[test]
fn a_number_that_is_clipped_is_not_read_as_a_smaller_one() {
    let clipped = format!(
        "q 0 0 117 800 re W n {} Q",
        text(100.0, 100.0, "$1250000.00")
    );

    assert_eq!(
        super::text_of(&(text(50.0, 100.0, "Total") + &clipped)),
        "Total\t$[cut off]\n"
    );
}

#[test]
fn text_through_which_a_gradient_is_painted_is_kept() {
    let amount = text(50.0, 100.0, "Total 99.00");
    let mut pdf = Pdf::default();
    let mask = pdf.stream(
        "/Subtype /Form /BBox [0 0 600 800] /Group << /S /Transparency >>",
        amount.as_bytes(),
    );
    pdf.resources = format!("/ExtGState << /M << /SMask << /S /Alpha /G {mask} >> >> >>");
    pdf.page(&format!(
        "{} /M gs 40 690 200 25 re f",
        text(50.0, 88.0, "Bill")
    ));
    pdf.page(&format!(
        "{} 7 Tr {amount} 40 690 200 25 re f",
        text(50.0, 88.0, "Bill")
    ));

    assert_eq!(
        read(pdf.bytes())
            .text()
            .matches("Bill\nTotal 99.00")
            .count(),
        2
    );
}

#[test]
fn the_clipped_end_of_a_name_is_read_and_known_to_be_clipped() {
    let in_cell = |name: &str| {
        let edge = if name.starts_with("Due") { 94.5 } else { 98.0 };
        let content = format!("0 0 {edge} 800 re W n {}", text(50.0, 100.0, name));
        read(crate::support::pages(&[&content]))
    };

    let document = in_cell("Acme Holdings Ltd");
    assert_eq!(document.text(), "Acme Holdings Ltd\n");
    assert!(!crate::location(&document, "Acme").clipped);
    assert!(crate::location(&document, "Holdings").clipped);

    for name in [
        "Acme Holdings 9999.00",
        "Acme Holdings, and pay it to the account below",
    ] {
        assert_eq!(in_cell(name).text(), "Acme Hold\n");
        assert!(crate::location(&in_cell(name), "Hold").clipped);
    }
    // A program may leave out the glyphs that are wholly clipped.
    assert!(crate::location(&in_cell("Due 11,25"), "11,25").clipped);
}
