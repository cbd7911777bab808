//! The text that the readers write, and the place in the file of each piece of it.
//!
//! All formats are written alike. A paragraph or a table's row is a line, a tab ends each cell of a
//! row but the last, a heading starts with Markdown's `#` marks, and an empty line sets blocks apart.

use std::ops::Range;

use hayro::kurbo::Rect;
use structout_core::document::{PAGE_BREAK, PageBox};

use crate::error::{DocumentError, Result};
use crate::layout::{Word, write_page};
use crate::limits::MAX_TEXT_BYTES;
use crate::picture::Page;

/// What stands for a page on which OCR has found nothing, so that it is not left out in silence.
const NO_TEXT: &str = "[This page has no text that could be read.]\n";

/// The mark on both sides of struck-out text, as in Markdown.
pub(crate) const STRIKE: &str = "~~";
/// What stands for a check box or a radio button.
pub(crate) const CHECKED: &str = "[x]";
pub(crate) const UNCHECKED: &str = "[ ]";

/// A range of the text, and where it comes from.
pub(crate) struct Span {
    pub(crate) bytes: Range<usize>,
    pub(crate) origin: Origin,
}

/// Where a piece of text stands in its file.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// A word on a page.
    Word(PageBox),
    /// A word that its cell cuts short, or the rest of its line, with the box of what is seen.
    Clipped(PageBox),
    /// A workbook's cell. `sheet` is an index into [`Output::sheets`], and all three count from 0.
    Cell { sheet: u32, row: u32, column: u32 },
    /// A paragraph or a table's cell, by its number in its file, from 1.
    Paragraph(usize),
}

/// A range of the text that is one part of an email.
pub(crate) struct Part {
    pub(crate) bytes: Range<usize>,
    pub(crate) name: String,
}

/// A document as it is being written.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) text: String,
    /// The spans, in order. The marks that a reader adds, and plain text, have none.
    pub(crate) spans: Vec<Span>,
    /// The pages of the file and of its attachments.
    pub(crate) pages: Vec<Page>,
    /// The sheets' names.
    pub(crate) sheets: Vec<String>,
    /// The parts of emails, in order. They do not overlap.
    pub(crate) parts: Vec<Part>,
    /// Why each part of the file that may matter is not in the text.
    pub(crate) unread: Vec<String>,
}

impl Output {
    /// Appends text that has no place of its own in the file, such as a tab or a heading's marks.
    pub(crate) fn push(&mut self, text: &str) -> Result<()> {
        if self.text.len() + text.len() > MAX_TEXT_BYTES {
            let limit = format!("{} MiB of text", MAX_TEXT_BYTES >> 20);
            return Err(DocumentError::too_large(limit));
        }
        self.text.push_str(text);
        Ok(())
    }

    /// Appends text that comes from `origin`.
    pub(crate) fn push_from(&mut self, origin: Origin, text: &str) -> Result<()> {
        let start = self.text.len();
        self.push(text)?;
        let bytes = start..self.text.len();
        self.spans
            .extend((!bytes.is_empty()).then_some(Span { bytes, origin }));
        Ok(())
    }

    /// Appends a page with its words, after a page break if it is not its file's first.
    pub(crate) fn push_page(&mut self, page: Page, words: Vec<Word>, rules: &[Rect]) -> Result<()> {
        if page.index > 0 {
            self.push(&format!("{PAGE_BREAK}\n"))?;
        }
        if page.is_recognised && words.is_empty() {
            self.push(NO_TEXT)?;
        }
        self.pages.push(page);
        write_page(self, self.pages.len() - 1, words, rules)
    }

    /// Returns true if nothing has been written but page breaks and the marks of pages without text.
    pub(crate) fn is_blank(&self) -> bool {
        self.text.split(NO_TEXT).all(|text| text.trim().is_empty())
    }

    /// Ends the line, unless it is empty.
    pub(crate) fn end_line(&mut self) -> Result<()> {
        if self.text.is_empty() || self.text.ends_with('\n') {
            return Ok(());
        }
        self.push("\n")
    }

    /// Ends the line and leaves an empty one, unless there is one or nothing has been written.
    pub(crate) fn end_block(&mut self) -> Result<()> {
        self.end_line()?;
        let before = self.text.strip_suffix('\n').unwrap_or("\n");
        if before.ends_with(['\n', PAGE_BREAK]) {
            return Ok(());
        }
        self.push("\n")
    }
}

/// How much an [`Output`] held at some time.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub(crate) text: usize,
    spans: usize,
    pages: usize,
    sheets: usize,
    pub(crate) parts: usize,
    pub(crate) unread: usize,
}

impl Output {
    pub(crate) fn mark(&self) -> Mark {
        Mark {
            text: self.text.len(),
            spans: self.spans.len(),
            pages: self.pages.len(),
            sheets: self.sheets.len(),
            parts: self.parts.len(),
            unread: self.unread.len(),
        }
    }

    /// Removes all that has been written since the `mark`.
    pub(crate) fn roll_back(&mut self, mark: Mark) {
        self.text.truncate(mark.text);
        self.spans.truncate(mark.spans);
        self.pages.truncate(mark.pages);
        self.sheets.truncate(mark.sheets);
        self.parts.truncate(mark.parts);
        self.unread.truncate(mark.unread);
    }
}
