//! Tests of Word files and workbooks, and of the other formats that are stored as they are.

mod binary_workbooks;
mod ods;
mod shared;
mod word;
mod xlsx;

use std::io::{Cursor, Write};

use structout_documents::DocumentErrorKind::{Damaged, Encrypted, TooLarge, Unsupported};
use structout_documents::{Document, DocumentError};
use zip::write::{SimpleFileOptions, ZipWriter};

const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

fn archive(parts: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        let options = SimpleFileOptions::default().compression_level(Some(1));
        writer.start_file(*name, options).unwrap();
        writer.write_all(content.as_ref()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn compound_file(stream: &str, content: &[u8]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream(stream)
        .unwrap()
        .write_all(content)
        .unwrap();
    file.into_inner().into_inner()
}

/// Returns a relationships part from types and targets. Each target is its relationship's id too.
fn relationships(entries: &[(&str, &str)]) -> String {
    let entries = entries.iter().map(|(kind, target)| {
        format!(r#"<Relationship Id="{target}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>"#)
    });
    format!(
        "<Relationships>{}</Relationships>",
        String::from_iter(entries)
    )
}

#[track_caller]
fn read(bytes: Vec<u8>) -> Document {
    Document::from_bytes("file", bytes).unwrap()
}

#[track_caller]
fn error(bytes: Vec<u8>) -> DocumentError {
    Document::from_bytes("file", bytes).unwrap_err()
}

fn with_main_part(content: &str) -> Vec<u8> {
    let relationships = relationships(&[("officeDocument", "main.xml")]);
    archive(&[("_rels/.rels", &*relationships), ("main.xml", content)])
}

#[test]
fn other_formats_are_named() {
    let open_text = "application/vnd.oasis.opendocument.text";
    for (bytes, format) in [
        (compound_file("WordDocument", b""), "`.doc`"),
        (compound_file("PowerPoint Document", b""), "`.ppt`"),
        (compound_file("__properties_version1.0", b""), "`.msg`"),
        (with_main_part("<presentation/>"), "`.pptx`"),
        (archive(&[("mimetype", open_text)]), "`.odt`"),
        (archive(&[("notes.txt", "text")]), "a ZIP archive"),
    ] {
        let error = error(bytes);
        assert_eq!(error.kind(), Unsupported);
        assert!(error.to_string().contains(format), "{error}");
    }
}

#[test]
fn an_encrypted_package_is_refused() {
    assert_eq!(
        error(compound_file("EncryptedPackage", b"")).kind(),
        Encrypted
    );
}

#[test]
fn a_file_that_is_cut_short_is_damaged() {
    for mut bytes in [
        with_main_part("<document/>"),
        compound_file("Workbook", b""),
    ] {
        bytes.truncate(100);
        assert_eq!(error(bytes).kind(), Damaged);
    }
}

#[test]
fn entities_and_deep_nesting_are_refused() {
    let entity = r#"<!DOCTYPE document [<!ENTITY a "b">]><document><p><t>&a;</t></p></document>"#;
    assert_eq!(error(with_main_part(entity)).kind(), Damaged);
    assert_eq!(
        error(with_main_part(&"<a>".repeat(100_000))).kind(),
        TooLarge
    );
}

#[test]
fn the_unpacked_size_is_limited_whatever_the_headers_claim() {
    let mut bytes = archive(&[("_rels/.rels", vec![0; 257 << 20])]);
    assert_eq!(error(bytes.clone()).kind(), TooLarge);

    // The size stands at these offsets of the local header and of the central one.
    let central = bytes
        .windows(4)
        .rposition(|mark| mark == b"PK\x01\x02")
        .unwrap();
    for offset in [22, central + 24] {
        bytes[offset..offset + 4].copy_from_slice(&100_u32.to_le_bytes());
    }
    assert!(matches!(error(bytes).kind(), TooLarge | Damaged));
}

/// Returns a Word file that says "Please pay", and shows an image without the top 53% of it.
pub(crate) fn word_file_with_picture(image: &[u8]) -> Vec<u8> {
    let body = r#"<document><body><p><r><t>Please pay</t>
        <drawing><pic><blipFill><blip embed="scan.png"/><srcRect t="53000"/></blipFill></pic></drawing>
        </r></p></body></document>"#;
    archive(&[
        (
            "_rels/.rels",
            relationships(&[("officeDocument", "main.xml")]).into_bytes(),
        ),
        (
            "_rels/main.xml.rels",
            relationships(&[("image", "scan.png")]).into_bytes(),
        ),
        ("main.xml", body.into()),
        ("scan.png", image.to_vec()),
    ])
}
