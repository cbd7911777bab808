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

#[test]
fn a_strike_may_cover_a_part_of_a_word_or_slope() {
    let days = text(50.0, 100.0, "3060 days");

    for line in [
        "50 702.5 11 0.6 re f",
        "0.6 w 50 701 m 61 705 l S",
        "50 701 m 61 704 l 61 705 l 50 702 l f",
    ] {
        assert_eq!(
            text_of(&format!("{days} {line}")),
            "~~30~~60 days\n",
            "{line}"
        );
    }
}

#[test]
fn a_gridline_and_a_frame_behind_its_title_strike_nothing_out() {
    let label = text(200.0, 100.0, "2,310");
    let behind_title = "q 0 0 600 800 re 198 690 30 20 re W* n 190 702.5 300 0.6 re f Q";

    for line in ["50 702.5 400 0.6 re f", behind_title] {
        assert_eq!(text_of(&format!("{label} {line}")), "2,310\n", "{line}");
    }
}

#[test]
fn an_icon_and_a_box_for_one_letter_are_no_check_boxes() {
    let icon = "1 0 0 rg 50 699 9 9 re f 1 G 52 701 m 57 706 l S 0 g";
    assert_eq!(
        text_of(&format!("{icon} {}", text(63.0, 100.0, "Flood"))),
        "Flood\n"
    );

    let boxes = "0.5 w 48 697 12 12 re S 62 697 12 12 re S";
    let code = text_of(&format!("{boxes} {}", rows(100.0, &[51.0, 65.0], &["4|X"])));
    assert_eq!(code, "4\tX\n");
}
