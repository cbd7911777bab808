//! A file's text, and the map from its ranges to locations.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use structout_core::document::{IntoText, Layout, Location, PageBox, Picture};

use crate::DocumentReader;
use crate::error::{DocumentError, DocumentErrorKind, Result};
use crate::output::{Origin, Output, Span};
use crate::picture::PageFile;

/// The text of a PDF, a scan, a Word file, a workbook, a web page or an email, which knows where each
/// word stands in the file. It is an input or a context like any text, and a clone is cheap.
#[derive(Clone)]
#[doc(
    alias = "pdf",
    alias = "ocr",
    alias = "docx",
    alias = "xlsx",
    alias = "loader"
)]
pub struct Document(Arc<Content>);

struct Content {
    name: String,
    output: Output,
}

impl Document {
    /// Reads a file. Its format is recognised by its content, and text, HTML and email also by its
    /// name. This blocks, for seconds if a page needs OCR.
    ///
    /// # Errors
    /// The error's [kind](DocumentErrorKind) says what is wrong with the file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::reader().open(path)
    }

    /// Reads the content of a file with this `name`, such as an upload.
    ///
    /// # Errors
    /// Fails as [`Document::open`] does.
    pub fn from_bytes(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Self> {
        Self::reader().read(name, bytes)
    }

    /// Returns a reader, which can be given a password or the language of scans.
    pub fn reader() -> DocumentReader {
        DocumentReader::default()
    }

    pub(crate) fn new(name: String, output: Output) -> Result<Self> {
        if output.is_blank() {
            return Err(DocumentError::new(
                DocumentErrorKind::Empty,
                "there is no text in it",
            ));
        }
        Ok(Self(Arc::new(Content { name, output })))
    }

    /// Returns the text that a model is given.
    pub fn text(&self) -> &str {
        self.0.text()
    }

    /// Returns where a range of the text's bytes stands in the file. Plain text has no locations.
    pub fn location(&self, bytes: Range<usize>) -> Option<Location> {
        self.0.locate(bytes)
    }

    /// Returns why each part that could not be read, such as an attachment or a chart, is not in the
    /// text. An answer from such a document needs review.
    pub fn unread(&self) -> &[String] {
        self.0.unread()
    }
}

/// What a job stores of a page, to show it later without reading the document again.
#[doc(hidden)]
pub struct StoredPage<'a> {
    /// The PDF or the image that has the page, which may be an attachment.
    pub file: &'a [u8],
    /// The page's index in that file.
    pub index: usize,
    /// The page's width and height, in the unit of its boxes.
    pub size: [f32; 2],
    /// The range of each word in the document's text, and its box.
    pub words: Vec<(Range<usize>, [f32; 4])>,
}

impl Document {
    /// Returns the pages of the file and of its attachments.
    #[doc(hidden)]
    pub fn stored_pages(&self) -> Vec<StoredPage<'_>> {
        let output = &self.0.output;
        let pages = output.pages.iter().map(|page| StoredPage {
            file: match &*page.file {
                PageFile::Pdf { bytes, .. } | PageFile::Image(bytes) => bytes,
            },
            index: page.index,
            size: page.size,
            words: Vec::new(),
        });

        let mut pages: Vec<_> = pages.collect();
        for Span { bytes, origin } in &output.spans {
            if let Origin::Word(word) | Origin::Clipped(word) = origin {
                pages[word.page].words.push((bytes.clone(), word.bounds));
            }
        }
        pages
    }
}

/// Leaves out the text, which may be private.
impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document")
            .field("name", &self.0.name)
            .finish_non_exhaustive()
    }
}

impl IntoText for Document {
    fn into_text(self) -> (String, Option<Arc<dyn Layout>>) {
        (self.text().to_owned(), Some(self.0))
    }
}

impl IntoText for &Document {
    fn into_text(self) -> (String, Option<Arc<dyn Layout>>) {
        self.clone().into_text()
    }
}

impl Content {
    /// Returns the spans that have a part of the range.
    fn spans(&self, bytes: &Range<usize>) -> &[Span] {
        let spans = &self.output.spans;
        let first = spans.partition_point(|span| span.bytes.end <= bytes.start);
        let count = spans[first..].partition_point(|span| span.bytes.start < bytes.end);
        &spans[first..first + count]
    }

    /// Returns the name of the email's part that has the byte at `offset`.
    fn part_at(&self, offset: usize) -> Option<&str> {
        let parts = &self.output.parts;
        let part = parts.get(parts.partition_point(|part| part.bytes.end <= offset))?;
        part.bytes.contains(&offset).then_some(&part.name)
    }
}

impl Layout for Content {
    fn name(&self) -> Option<&str> {
        Some(&*self.name).filter(|name| !name.is_empty())
    }

    fn text(&self) -> &str {
        &self.output.text
    }

    fn locate(&self, bytes: Range<usize>) -> Option<Location> {
        let mut location = Location::default();
        location.part = self.part_at(bytes.start).map(str::to_owned);
        let origins = || self.spans(&bytes).iter().map(|span| span.origin);
        location.clipped = origins().any(|origin| matches!(origin, Origin::Clipped(_)));
        match origins().next() {
            Some(Origin::Cell { sheet, row, column }) => {
                let sheet = self.output.sheets.get(sheet as usize)?;
                location.cell = Some(cell_reference(sheet, row, column));
            }
            Some(Origin::Word(PageBox { page, .. }) | Origin::Clipped(PageBox { page, .. })) => {
                location.page = Some(self.output.pages.get(page)?.index + 1);
                let boxes = self
                    .boxes(bytes)
                    .into_iter()
                    .take_while(|found| found.page == page);
                // A tenth of a point is finer than any box is known.
                location.boxes = boxes
                    .map(|found| found.bounds.map(|side| (side * 10.0).round() / 10.0))
                    .collect();
            }
            Some(Origin::Paragraph(number)) => location.paragraph = Some(number),
            None => {}
        }
        (location != Location::default()).then_some(location)
    }

    fn boxes(&self, bytes: Range<usize>) -> Vec<PageBox> {
        let words = self
            .spans(&bytes)
            .iter()
            .filter_map(|span| match span.origin {
                Origin::Word(word) | Origin::Clipped(word) => Some(word),
                _ => None,
            });
        let mut boxes: Vec<_> = words.collect();
        boxes.dedup_by(|word, line| {
            word.page == line.page && join_on_line(&mut line.bounds, word.bounds)
        });
        boxes
    }

    fn page_count(&self) -> usize {
        self.output.pages.len()
    }

    fn picture(
        &self,
        index: usize,
        secret: Option<&[Range<usize>]>,
    ) -> std::result::Result<Picture, String> {
        let page = self
            .output
            .pages
            .get(index)
            .ok_or("there is no such page")?;
        if page.is_recognised && secret.is_some() {
            return Err("a scan is not shown, since a sensitive value may be on it".to_owned());
        }
        let boxes = secret
            .into_iter()
            .flatten()
            .flat_map(|bytes| self.boxes(bytes.clone()));
        let boxes = boxes
            .filter(|found| found.page == index)
            .map(|found| found.bounds);
        let jpeg = page
            .to_jpeg(boxes.collect())
            .map_err(|error| error.to_string())?;

        Ok(Picture {
            number: page.index + 1,
            size: page.size,
            url: format!("data:image/jpeg;base64,{}", STANDARD.encode(jpeg)),
        })
    }

    fn unread(&self) -> &[String] {
        &self.output.unread
    }
}

/// Extends the box of a `line` over a `word` if that is the next on it, and returns true if it has.
fn join_on_line(line: &mut [f32; 4], word: [f32; 4]) -> bool {
    let side = |bounds: &[f32; 4], axis: usize| bounds[axis + 2] - bounds[axis];
    let joined = [
        line[0].min(word[0]),
        line[1].min(word[1]),
        line[2].max(word[2]),
        line[3].max(word[3]),
    ];

    // A line runs across the page, or down it if the text is turned.
    let is_next = |along: usize| {
        let thickness = side(line, 1 - along).max(side(&word, 1 - along));
        let gap = side(&joined, along) - side(line, along) - side(&word, along);
        let is_along = along == 0 || side(line, along) > thickness;
        is_along && side(&joined, 1 - along) < 1.4 * thickness && gap < thickness
    };
    let is_joined = is_next(0) || is_next(1);
    if is_joined {
        *line = joined;
    }
    is_joined
}

/// Returns a cell's name as a formula has it, such as `Sheet1!B7` or `'Q1 sales'!AA2`.
fn cell_reference(sheet: &str, row: u32, column: u32) -> String {
    const LETTERS: u32 = 26;

    let rests = std::iter::successors(Some(column), |rest| (rest / LETTERS).checked_sub(1));
    let mut letters: Vec<_> = rests
        .map(|rest| char::from(b'A' + (rest % LETTERS) as u8))
        .collect();
    letters.reverse();
    let cell = format!("{}{}", String::from_iter(letters), u64::from(row) + 1);

    let is_name = sheet.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_name && !sheet.starts_with(char::is_numeric) {
        format!("{sheet}!{cell}")
    } else {
        format!("'{}'!{cell}", sheet.replace('\'', "''"))
    }
}
