//! Files that are damaged, or past a limit.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use structout_documents::{Document, DocumentErrorKind};

use crate::support::{Pdf, pages, text};

#[track_caller]
fn assert_refused(bytes: Vec<u8>, kind: DocumentErrorKind, words: &str) {
    let error = Document::from_bytes("test.pdf", bytes).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

fn deflated(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_damaged_file_never_loses_a_page_in_silence() {
    let page = text(50.0, 100.0, "Total 120.00");
    let whole = String::from_utf8(pages(&[&page, &page])).unwrap();
    let damaged =
        |bytes: &str, words| assert_refused(bytes.into(), DocumentErrorKind::Damaged, words);

    damaged(&whole[..whole.len() * 2 / 3], "its end is missing");
    damaged(
        &whole.replace("4 0 R 6 0 R", "4 0 R 9 0 R"),
        "only 1 of its 2 pages",
    );
    damaged(&whole.replace("/Contents 5", "/Contents 9"), "page 2: ");
    let mut pdf = Pdf::default();
    pdf.resources = "/XObject << /X 99 0 R >>".into();
    assert_refused(
        pdf.page(&page).page("/X Do").bytes(),
        DocumentErrorKind::Damaged,
        "page 2: ",
    );
    damaged("<h1>Not found</h1>", "no `.pdf` file");

    let packed = deflated(page.as_bytes());
    for stream in [b"\x78\x9c\xff\xff\xff\xff", &packed[..packed.len() - 12]] {
        let mut pdf = Pdf::default();
        let broken = pdf.stream("/Filter /FlateDecode", stream);
        assert_refused(
            pdf.page_of(&broken).bytes(),
            DocumentErrorKind::Damaged,
            "cannot be unpacked",
        );
    }
    assert_refused(pages(&[""]), DocumentErrorKind::Empty, "no text");
}

#[test]
fn a_file_past_a_limit_is_refused() {
    let too_large =
        |pdf: &mut Pdf, words| assert_refused(pdf.bytes(), DocumentErrorKind::TooLarge, words);
    assert_refused(
        pages(&[""; 2_001]),
        DocumentErrorKind::TooLarge,
        "2000 pages",
    );

    let mut pdf = Pdf::default();
    let image = pdf.stream(
        "/Subtype /Image /Width 60000 /Height 60000 /BitsPerComponent 8 /ColorSpace /DeviceGray",
        b"0",
    );
    pdf.resources = format!("/XObject << /I {image} >>");
    too_large(pdf.page("600 0 0 800 0 0 cm /I Do"), "million pixels");

    let mut pdf = Pdf::default();
    let megabytes = pdf.stream("/Filter /FlateDecode", &deflated(&vec![b' '; 16 << 20]));
    too_large(
        pdf.page_of(&format!("[{}]", [&*megabytes; 17].join(" "))),
        "unpacked",
    );

    let mut pdf = Pdf::default();
    let runs = deflated(&[129, b' '].repeat(3 << 20));
    pdf.stream("/Filter [/FlateDecode /RunLengthDecode]", &runs);
    too_large(pdf.page(""), "unpacked");

    let mut pdf = Pdf::default();
    let head = b"BI /W 1 /H 1 /BPC 8 /CS /G /F [/Fl /RL] ID ";
    let inline = pdf.stream("", &[head, &runs[..], b" EI"].concat());
    too_large(pdf.page_of(&inline), "unpacked");

    let mut pdf = Pdf::default();
    pdf.stream("/Type /ObjStm /Filter /FlateDecode", &vec![1; 1 << 20]);
    too_large(pdf.page(""), "encrypted stream");
}

#[test]
fn forms_that_draw_each_other_without_end_are_refused() {
    let mut pdf = Pdf::default();
    let content = format!("BT /F 1 Tf ({}) Tj ET /X Do /X Do", "x".repeat(500));
    let form = pdf.stream("/Subtype /Form /BBox [0 0 1 1]", content.as_bytes());
    pdf.resources = format!("/XObject << /X {form} >>");

    assert_refused(
        pdf.page("/X Do").bytes(),
        DocumentErrorKind::TooLarge,
        "things drawn",
    );
}

#[test]
fn no_change_to_a_file_makes_it_panic() {
    let whole = pages(&[&(text(50.0, 100.0, "Total 120.00") + "40 600 200 25 re S")]);
    let mut random = fastrand::Rng::with_seed(35);
    for _ in 0..300 {
        let mut bytes = whole.clone();
        for _ in 0..random.usize(1..4) {
            bytes[random.usize(9..whole.len())] = random.choice(*b"0159-. /[]<>()R\0").unwrap();
        }

        if let Err(error) = Document::from_bytes("test.pdf", bytes) {
            assert!(!error.to_string().contains("gave up"), "{error}");
        }
    }
}
