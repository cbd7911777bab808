//! Reads Word files and workbooks, and names the other formats that are stored as they are.

mod drawing;
mod grid;
mod package;
mod word;
mod workbook;
mod xml;

use std::io::{Cursor, Read};

use cfb::CompoundFile;

use self::package::Package;
use crate::error::{DocumentError, DocumentErrorKind, Result};
use crate::reader::Reading;

/// The streams that mark the formats of compound files that are not read.
const UNSUPPORTED_STREAMS: [(&str, &str); 3] = [
    ("WordDocument", "a `.doc` file"),
    ("PowerPoint Document", "a `.ppt` file"),
    ("__properties_version1.0", "a `.msg` file"),
];

/// Writes a ZIP archive or a compound file to the output.
pub(crate) fn read(reading: &mut Reading, bytes: &[u8]) -> Result<()> {
    if !bytes.starts_with(b"PK") {
        return read_compound_file(reading, bytes);
    }

    let mut package = Package::open(bytes)?;
    if package.find("_rels/.rels").is_some() {
        package.count_unpacked(&mut reading.budget)?;
        read_open_xml(reading, package, bytes)
    } else if package.find("mimetype").is_some() {
        package.count_unpacked(&mut reading.budget)?;
        read_open_document(reading, package)
    } else {
        Err(DocumentError::unsupported("a ZIP archive"))
    }
}

fn read_open_xml(reading: &mut Reading, mut package: Package, bytes: &[u8]) -> Result<()> {
    let Some(main) = package.relationships(None)?.of_type("officeDocument") else {
        return Err(DocumentError::unsupported("a ZIP archive"));
    };
    if package.name(main).ends_with(".bin") {
        return workbook::xlsb::read(reading, package, main, bytes);
    }

    let text = package.take_text(main)?;
    let tree = xml::parse(&text)?;
    let root = tree.root_element();
    match xml::name(root) {
        "document" => word::read(reading, package, main, root),
        "workbook" => workbook::xlsx::read(reading, package, main, root, bytes),
        "presentation" => Err(DocumentError::unsupported("a `.pptx` file")),
        "VisioDocument" => Err(DocumentError::unsupported("a `.vsdx` file")),
        _ => Err(DocumentError::unsupported("a ZIP archive")),
    }
}

fn read_open_document(reading: &mut Reading, mut package: Package) -> Result<()> {
    let media_type = package.take_named("mimetype")?;
    let kind = media_type.trim_start_matches("application/vnd.oasis.opendocument.");
    let format = match kind.trim().trim_end_matches("-template") {
        "spreadsheet" => return workbook::ods::read(reading, package),
        "text" => "an `.odt` file",
        "presentation" => "an `.odp` file",
        "graphics" => "an `.odg` file",
        "application/epub+zip" => "an `.epub` file",
        _ => "a ZIP archive",
    };
    Err(DocumentError::unsupported(format))
}

fn read_compound_file(reading: &mut Reading, bytes: &[u8]) -> Result<()> {
    let mut file = CompoundFile::open(Cursor::new(bytes)).map_err(DocumentError::damaged)?;
    if file.exists("EncryptedPackage") {
        return Err(encrypted());
    }

    if let Ok(stream) = file
        .open_stream("Workbook")
        .or_else(|_| file.open_stream("Book"))
    {
        let mut records = Vec::new();
        let mut stream = stream.take(bytes.len() as u64);
        stream
            .read_to_end(&mut records)
            .map_err(DocumentError::damaged)?;
        return workbook::xls::read(reading, &records, bytes);
    }

    let known = UNSUPPORTED_STREAMS
        .iter()
        .find(|(stream, _)| file.exists(stream));
    Err(DocumentError::unsupported(
        known.map_or("an OLE compound file", |(_, format)| format),
    ))
}

fn encrypted() -> DocumentError {
    let message = "the file is protected by a password; save it without one";
    DocumentError::new(DocumentErrorKind::Encrypted, message)
}
