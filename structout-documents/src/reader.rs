//! The settings for reading a file, and the reading of one.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::error::{DocumentError, DocumentErrorKind, Result};
use crate::format::Format;
use crate::limits::{Budget, MAX_FILE_BYTES, within_limits};
use crate::output::Output;
use crate::picture::{Page, PageFile};
use crate::{Document, email, html, office, pdf, scan};

/// Reads files with a password or a language: see [`Document::reader`].
#[derive(Clone, Default)]
#[must_use]
pub struct DocumentReader {
    pub(crate) password: String,
    pub(crate) language: Option<String>,
    pub(crate) skips_unreadable: bool,
}

/// The state of reading one file with its attachments.
pub(crate) struct Reading {
    pub(crate) settings: DocumentReader,
    pub(crate) budget: Budget,
    pub(crate) output: Output,
    /// How many files the one that is being read is attached to or embedded in.
    pub(crate) depth: usize,
}

impl DocumentReader {
    /// Sets the password of PDF files. A file that needs none is still read.
    pub fn password(mut self, password: impl Into<String>) -> Self {
        self.password = password.into();
        self
    }

    /// Sets the language of scans, as tesseract names it: `deu`, or `chi_sim+eng` for two. The
    /// default is English.
    #[doc(alias = "ocr")]
    pub fn language(mut self, language: impl Into<String>) -> Self {
        self.language = Some(language.into());
        self
    }

    /// Accepts an answer from a file although a part of it, such as an email's attachment, could not be
    /// read. Without this, such an answer needs review.
    pub fn skip_unreadable(mut self) -> Self {
        self.skips_unreadable = true;
        self
    }

    /// Reads a file, as [`Document::open`] does.
    ///
    /// # Errors
    /// The error's [kind](DocumentErrorKind) says what is wrong with the file.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Document> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        // One byte past the limit is enough to know that the file is too large.
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| DocumentError::new(DocumentErrorKind::Io, error.to_string()))
            .and_then(|_| {
                self.read(
                    &path.file_name().unwrap_or_default().to_string_lossy(),
                    bytes,
                )
            })
            .map_err(|error| error.within(path.display()))
    }

    /// Reads a file's content, as [`Document::from_bytes`] does.
    ///
    /// # Errors
    /// The error's [kind](DocumentErrorKind) says what is wrong with the file.
    pub fn read(&self, name: &str, bytes: impl Into<Vec<u8>>) -> Result<Document> {
        let bytes = bytes.into();
        if bytes.len() > MAX_FILE_BYTES {
            return Err(DocumentError::too_large(format!(
                "{} MiB",
                MAX_FILE_BYTES >> 20
            )));
        }

        let settings = self.clone();
        let name = name.to_owned();
        within_limits(move |budget| {
            let mut reading = Reading {
                settings,
                budget,
                output: Output::default(),
                depth: 0,
            };
            reading.read(&name, Arc::new(bytes))?;
            if reading.settings.skips_unreadable {
                reading.output.unread.clear();
            }
            Document::new(name, reading.output)
        })
    }

    /// Draws a page that [`Document::stored_pages`] has given, as a JPEG file.
    #[doc(hidden)]
    pub fn draw(&self, file: Vec<u8>, index: usize, size: [f32; 2]) -> Result<Vec<u8>> {
        let file = if scan::is_image(&file) {
            PageFile::Image(Arc::new(file))
        } else {
            PageFile::Pdf {
                bytes: Arc::new(file),
                password: self.password.clone(),
            }
        };
        Page {
            file: Arc::new(file),
            index,
            size,
            is_recognised: false,
        }
        .to_jpeg(Vec::new())
    }
}

/// Leaves out the password.
impl fmt::Debug for DocumentReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DocumentReader")
            .field("language", &self.language)
            .finish_non_exhaustive()
    }
}

impl Reading {
    /// Writes a file of any format to the output. Its `name` tells the kinds of text apart.
    pub(crate) fn read(&mut self, name: &str, bytes: Arc<Vec<u8>>) -> Result<()> {
        self.budget.check_time()?;
        match Format::of(name, &bytes)? {
            Format::Pdf => pdf::read(self, bytes),
            Format::Image => scan::read(self, bytes),
            Format::Office => office::read(self, &bytes),
            Format::Html => html::read(self, &bytes),
            Format::Email => email::read(self, &bytes),
            Format::Text => self.read_text(&bytes),
        }
    }

    fn read_text(&mut self, bytes: &[u8]) -> Result<()> {
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
        if has_errors || text.contains('\0') {
            let message = "this is not UTF-8 text, nor a format that is read; save it as UTF-8";
            return Err(DocumentError::new(DocumentErrorKind::Unsupported, message));
        }
        self.output.push(&text)
    }
}
