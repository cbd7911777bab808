//! Why a file gave no document.

use std::fmt;

/// Why a file could not be read. Its message names the cause, and what to do about it.
#[derive(Clone, Debug)]
pub struct DocumentError {
    kind: DocumentErrorKind,
    message: String,
}

/// The kind of a [`DocumentError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DocumentErrorKind {
    /// The file could not be opened.
    Io,
    /// The file is not what its format requires.
    Damaged,
    /// The file needs a password, or another one.
    Encrypted,
    /// The format is not one that is read.
    Unsupported,
    /// The file is past a limit of size, pages, pixels, nesting or time.
    TooLarge,
    /// A page needs OCR, and tesseract is missing or has failed.
    Ocr,
    /// The file has no text.
    Empty,
}

pub(crate) type Result<T> = std::result::Result<T, DocumentError>;

impl DocumentError {
    pub(crate) fn new(kind: DocumentErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    pub(crate) fn damaged(cause: impl fmt::Display) -> Self {
        let message = format!("the file is damaged: {cause}");
        Self::new(DocumentErrorKind::Damaged, message)
    }

    /// Returns the error of a file that has more of something than the `limit`, such as `2000 pages`.
    pub(crate) fn too_large(limit: impl fmt::Display) -> Self {
        let message = format!("the file is past the limit of {limit}; split it or save it anew");
        Self::new(DocumentErrorKind::TooLarge, message)
    }

    /// Returns the error of a file in a `format` that is not read, such as `a PowerPoint file`.
    pub(crate) fn unsupported(format: impl fmt::Display) -> Self {
        let message =
            format!("this is {format}, a format that is not read; save it as PDF or as text");
        Self::new(DocumentErrorKind::Unsupported, message)
    }

    /// Puts the name of the file or the page that the error is about before its message.
    pub(crate) fn within(self, name: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{name}: {}", self.message))
    }

    /// Returns the kind of the error.
    pub fn kind(&self) -> DocumentErrorKind {
        self.kind
    }
}

impl fmt::Display for DocumentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for DocumentError {}
