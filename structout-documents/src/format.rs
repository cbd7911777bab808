//! Recognises a file's format by its content, and the kinds of text also by its name.

use std::path::Path;

use infer::MatcherType;

use crate::error::{DocumentError, Result};
use crate::scan;

/// How many of a file's first bytes are searched for the marks of its format.
const HEAD_BYTES: usize = 4096;

pub(crate) enum Format {
    Pdf,
    Image,
    /// A ZIP archive or a compound file, which are what Word files and workbooks are stored in.
    Office,
    Html,
    Email,
    Text,
}

impl Format {
    pub(crate) fn of(name: &str, bytes: &[u8]) -> Result<Self> {
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Ok(Self::Office);
        }

        let head = &bytes[..bytes.len().min(HEAD_BYTES)];
        let (head, _, _) = encoding_rs::UTF_8.decode(head);
        // Some formats' marks are two letters, which a text may start with too.
        let is_binary = head.contains(|c: char| c < '\t');
        // Some programs write other bytes before a PDF's header, which a text may also mention.
        let is_pdf = head.trim_start().starts_with("%PDF-")
            || (head.contains("%PDF-") && name.to_lowercase().ends_with(".pdf"));
        match infer::get(bytes) {
            _ if is_pdf => Ok(Self::Pdf),
            _ if is_binary && scan::is_image(bytes) => Ok(Self::Image),
            Some(kind)
                if kind.extension() == "rtf"
                    || (is_binary && kind.matcher_type() != MatcherType::Text) =>
            {
                Err(DocumentError::unsupported(format!(
                    "a `.{}` file",
                    kind.extension()
                )))
            }
            _ => Self::of_text(name, &head),
        }
    }

    fn of_text(name: &str, head: &str) -> Result<Self> {
        let extension = Path::new(name).extension().unwrap_or_default();
        let head = head.trim_start().to_ascii_lowercase();
        let headers = head.lines().take_while(|line| !line.is_empty());
        let has_header = |name: &str| headers.clone().any(|line| line.starts_with(name));

        Ok(match &*extension.to_string_lossy().to_ascii_lowercase() {
            "txt" | "md" | "csv" | "tsv" | "json" | "log" => Self::Text,
            "html" | "htm" | "xhtml" => Self::Html,
            "eml" | "mht" | "mhtml" => Self::Email,
            _ if head.starts_with("<!doctype html") || head.starts_with("<html") => Self::Html,
            _ if has_header("from:") && has_header("mime-version:") => Self::Email,
            // A download that has failed leaves an error's text under the file's name.
            named @ ("pdf" | "docx" | "xlsx" | "png" | "jpg" | "jpeg" | "tif" | "tiff") => {
                return Err(DocumentError::damaged(format!("it is no `.{named}` file")));
            }
            _ => Self::Text,
        })
    }
}
