//! Tests of reading PDF files.

mod bad_files;
mod hidden_text;
mod layout;
mod marks;
mod pages;

use structout_documents::Document;

fn read(bytes: Vec<u8>) -> Document {
    Document::from_bytes("test.pdf", bytes).unwrap()
}

/// Returns the text of a file with one page.
fn text_of(content: &str) -> String {
    read(crate::support::pages(&[content])).text().to_owned()
}
