//! Tests of OCR, on pictures of pages that the tests make.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{DynamicImage, ImageFormat};
use structout_core::document::IntoText;
use structout_documents::{Document, DocumentErrorKind};

use crate::location;
use crate::support::{Pdf, pages, rows, text};

const LINES: [&str; 3] = [
    "Invoice number|48213",
    "Standing desk|900.00",
    "Total amount|1071.00",
];
/// The pixels to a point in a page's picture.
const SCALE: f32 = 1568.0 / 800.0;

/// Returns the top of a page that has these `lines`, as a scanner sees it.
fn scan_of(lines: &[&str]) -> DynamicImage {
    let page = pages(&[&rows(100.0, &[50.0, 200.0], lines)]);
    let (_, layout) = Document::from_bytes("page.pdf", page).unwrap().into_text();
    let url = layout.unwrap().picture(0, None).unwrap().url;
    let jpeg = STANDARD.decode(url.split_once(',').unwrap().1).unwrap();
    image::load_from_memory(&jpeg)
        .unwrap()
        .crop_imm(0, 0, 588, 392)
        .grayscale()
}

fn encoded(image: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn expected() -> String {
    LINES.join("\n").replace('|', "\t") + "\n"
}

/// Returns a PDF whose page is a scan, with this content drawn after it.
fn scanned_pdf(content: &str) -> Vec<u8> {
    let mut pdf = Pdf::default();
    let members =
        "/Subtype /Image /Width 588 /Height 392 /BitsPerComponent 8 /ColorSpace /DeviceGray";
    let image = pdf.stream(members, scan_of(&LINES).as_bytes());
    pdf.resources = format!("/XObject << /I {image} >>");
    pdf.page_members = "/CropBox [0 600 300 800]".into();
    pdf.page(&format!("q 300 0 0 200 0 600 cm /I Do Q {content}"))
        .bytes()
}

#[test]
#[ignore = "needs tesseract"]
fn ocr_reads_an_image_whichever_way_up_it_is() {
    let scan = scan_of(&LINES);
    let (left, top) = (200.0 * SCALE, 121.0 * SCALE);
    for (image, [x, y]) in [
        (scan.clone(), [left + 20.0, top]),
        (scan.rotate90(), [392.0 - top, left + 20.0]),
        (scan.rotate180(), [568.0 - left, 392.0 - top]),
        (scan.rotate270(), [top, 568.0 - left]),
    ] {
        let document = Document::from_bytes("scan.png", encoded(&image, ImageFormat::Png)).unwrap();

        assert_eq!(document.text(), expected());
        let [left, top, right, bottom] = location(&document, "1071.00").boxes[0];
        assert!(
            (left..right).contains(&x) && (top..bottom).contains(&y),
            "{x} {y}"
        );
    }
}

#[test]
#[ignore = "needs tesseract"]
fn ocr_reads_a_ruled_table_that_is_in_a_shadow() {
    let mut scan = scan_of(&LINES).into_luma8();
    for (x, y, pixel) in scan.enumerate_pixels_mut() {
        let is_in_table = (90..=490).contains(&x) && (177..=249).contains(&y);
        if is_in_table && ([90, 385, 490].contains(&x) || [177, 201, 225, 249].contains(&y)) {
            pixel[0] = 0;
        }
        pixel[0] = (u32::from(pixel[0]) * (800 - x) / 800) as u8;
    }

    let document = Document::from_bytes("photo.png", encoded(&scan.into(), ImageFormat::Png));

    assert_eq!(document.unwrap().text(), expected());
}

#[test]
#[ignore = "needs tesseract"]
fn ocr_reads_each_page_of_a_tiff_and_marks_one_without_text() {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new(&mut bytes).unwrap();
    let blank = vec![255; 588 * 392];
    for pixels in [
        scan_of(&["Cover letter for you"]).as_bytes(),
        &blank,
        scan_of(&LINES).as_bytes(),
    ] {
        encoder
            .write_image::<tiff::encoder::colortype::Gray8>(588, 392, pixels)
            .unwrap();
    }

    let document = Document::from_bytes("fax.tif", bytes.into_inner()).unwrap();

    assert!(
        document.text().contains("\u{c}\n[This page has no text"),
        "{}",
        document.text()
    );
    assert_eq!(location(&document, "48213").page, Some(3));
}

#[test]
#[ignore = "needs tesseract"]
fn ocr_reads_a_scanned_page_beside_its_stamp() {
    let document =
        Document::from_bytes("scan.pdf", scanned_pdf(&text(50.0, 30.0, "Received 0O1l"))).unwrap();

    assert!(
        document
            .text()
            .starts_with("Received 0O1l\n\nInvoice number\t48213\n")
    );
    let [left, top, right, bottom] = location(&document, "1071.00").boxes[0];
    assert!(
        (left - 200.0).abs() < 2.0 && (right - 236.0).abs() < 2.0 && top > 114.0 && bottom < 126.0
    );
}

#[test]
#[ignore = "needs tesseract"]
fn ocr_says_which_language_is_missing() {
    let scan = encoded(&scan_of(&LINES), ImageFormat::Png);
    for language in ["eng+xyz", "--help"] {
        let error = Document::reader()
            .language(language)
            .read("scan.png", &*scan)
            .unwrap_err();

        assert_eq!(error.kind(), DocumentErrorKind::Ocr);
        assert!(error.to_string().contains(language), "{error}");
    }
}

#[test]
fn an_ocr_layer_is_read_only_where_its_scan_has_letters() {
    let layer = rows(100.0, &[50.0, 200.0], &LINES) + &text(50.0, 170.0, "Total 9999.00");

    let document = Document::from_bytes("scan.pdf", scanned_pdf(&format!("3 Tr {layer}"))).unwrap();

    assert_eq!(document.text(), expected());
}

#[test]
fn an_image_that_is_damaged_or_too_large_is_refused_before_ocr() {
    let png = encoded(&DynamicImage::new_luma8(40, 40), ImageFormat::Png);
    let mut bmp = encoded(&DynamicImage::new_luma8(4, 4), ImageFormat::Bmp);
    bmp[18..26].copy_from_slice(&[0, 0x40, 0, 0, 0, 0x40, 0, 0]);
    let jpeg = encoded(&scan_of(&LINES), ImageFormat::Jpeg);
    let endless_tiff = b"II*\0\x08\0\0\0\0\0\x08\0\0\0";

    for (bytes, kind) in [
        (&png[..60], DocumentErrorKind::Damaged),
        (&jpeg[..jpeg.len() / 2], DocumentErrorKind::Damaged),
        (&bmp, DocumentErrorKind::TooLarge),
        (endless_tiff, DocumentErrorKind::TooLarge),
    ] {
        assert_eq!(
            Document::from_bytes("scan", bytes).unwrap_err().kind(),
            kind
        );
    }
}

#[test]
#[ignore = "needs tesseract"]
fn a_picture_among_text_is_read() {
    let mut pdf = Pdf::default();
    let members =
        "/Subtype /Image /Width 588 /Height 392 /BitsPerComponent 8 /ColorSpace /DeviceGray";
    let image = pdf.stream(members, scan_of(&LINES).as_bytes());
    pdf.resources = format!("/XObject << /I {image} >>");
    let letter = rows(
        100.0,
        &[50.0],
        &["Please pay the amount that is shown below"; 6],
    );
    let pdf = pdf
        .page(&format!("{letter} 300 0 0 200 0 300 cm /I Do"))
        .bytes();

    let png = encoded(&scan_of(&LINES), ImageFormat::Png);
    let html = format!(
        "<p>Please pay<img src='data:image/png;base64,{}'>",
        STANDARD.encode(&png)
    );

    let mut workbook = rust_xlsxwriter::Workbook::new();
    let picture = rust_xlsxwriter::Image::new_from_buffer(&png).unwrap();
    let note = rust_xlsxwriter::Shape::textbox().set_text("Please pay");
    let sheet = workbook.add_worksheet();
    sheet
        .insert_image(1, 1, &picture)
        .unwrap()
        .insert_shape(0, 0, &note)
        .unwrap();

    for (name, file) in [
        ("a.pdf", pdf),
        ("a.html", html.into_bytes()),
        ("a.xlsx", workbook.save_to_buffer().unwrap()),
        ("a.docx", crate::office::word_file_with_picture(&png)),
    ] {
        let document = Document::from_bytes(name, file).unwrap();

        let text = document.text();
        assert!(
            text.contains("Please pay") && text.contains("Total amount\t1071.00"),
            "{name}: {text}"
        );
        assert_eq!(location(&document, "1071.00").boxes.len(), 1);
        assert_eq!(text.contains("48213"), name != "a.docx", "{name}: {text}");
    }
}
