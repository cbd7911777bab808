//! What a page says with lines and shapes: struck-out words, and check boxes.

use super::{read, text_of};
use crate::support::{Pdf, rows, text};

#[test]
fn a_line_that_is_seen_through_a_word_strikes_it_out() {
    let prices = rows(100.0, &[50.0, 150.0, 250.0], &["Desk|900.00 net|750.00"]);
    let line = "149 702.5 50 0.6 re f\n";

    assert_eq!(
        text_of(&(prices.clone() + line)),
        "Desk\t~~900.00 net~~\t750.00\n"
    );

    let underline = "149 698 50 0.6 re f\n";
    let covered = format!("{line} 1 g 140 690 80 25 re f 0 g");
    for drawing in [underline, &covered, &format!("1 g {line} 0 g")] {
        assert_eq!(
            text_of(&format!("{drawing} {prices}")),
            "Desk\t900.00 net\t750.00\n"
        );
    }
}

#[test]
fn a_readers_annotation_strikes_a_word_out() {
    let mut pdf = Pdf::default();
    pdf.page_members = "/Annots [<< /Subtype /StrikeOut /Rect [149 698 182 709] \
                        /QuadPoints [149 709 182 709 149 698 182 698] >>]"
        .into();
    let page = pdf.page(&rows(100.0, &[50.0, 150.0], &["Desk|900.00"]));

    assert_eq!(read(page.bytes()).text(), "Desk\t~~900.00~~\n");
}

#[test]
fn a_drawn_check_box_shows_its_state() {
    let labels = rows(100.0, &[63.0, 163.0], &["Paid|Open"]);
    let frames = "0.5 w 50 699 9 9 re 150 699 9 9 re S\n".replace("re 150", "re S 150");

    for tick in [
        "50 699 m 59 708 l 50 708 m 59 699 l S",
        "52 701 5 5 re f",
        &text(51.0, 100.0, "X"),
    ] {
        assert_eq!(
            text_of(&format!("{labels} {frames} {tick}")),
            "[x] Paid\t[ ] Open\n",
            "{tick}"
        );
    }

    let legend = "1 0 0 rg 50 699 9 9 re f 0 0 1 rg 150 699 9 9 re f";
    let grid = "0.5 w 30 699 9 9 re S 39 699 9 9 re S 48 699 9 9 re S";
    for drawing in [legend, grid] {
        assert_eq!(
            text_of(&format!("{labels} {drawing}")),
            "Paid\tOpen\n",
            "{drawing}"
        );
    }
}
