//! Tests of reading files. Each makes its own files, but for those named `shared_`.

mod email;
mod html;
mod office;
mod pdf;
mod scan;
#[path = "../../tests/it/support/pdf.rs"]
mod support;

use std::path::PathBuf;

use structout_core::document::Location;
use structout_documents::Document;

/// Returns the location of the first place of `value` in the document's text.
#[track_caller]
fn location(document: &Document, value: &str) -> Location {
    let text = document.text();
    let start = text
        .find(value)
        .unwrap_or_else(|| panic!("no {value:?} in {text:?}"));
    document.location(start..start + value.len()).unwrap()
}

/// Returns the files with one of these extensions in a folder of the shared documents, in order.
fn shared_files(folder: &str, extensions: &[&str]) -> Vec<PathBuf> {
    let shared = PathBuf::from(std::env::var_os("STRUCTOUT_SHARED").unwrap());
    let entries = shared.join("documents").join(folder).read_dir().unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| {
        extensions
            .iter()
            .any(|wanted| file.extension().is_some_and(|own| own == *wanted))
    });
    files.sort();
    assert!(!files.is_empty());
    files
}
