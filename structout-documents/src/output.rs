//! The text that the readers write, and the place in the file of each piece of it.
//!
//! All formats are written alike. A paragraph or a table's row is a line, a tab ends each cell of a
//! row but the last, a heading starts with Markdown's `#` marks, and an empty line sets blocks apart.

use std::ops::Range;

use crate::error::{DocumentError, Result};
use crate::limits::MAX_TEXT_BYTES;

/// A range of the text, and where it comes from.
pub(crate) struct Span {
    pub(crate) bytes: Range<usize>,
    pub(crate) origin: Origin,
}

/// Where a piece of text stands in its file.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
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
        if self.text.is_empty() || self.text.ends_with("\n\n") {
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
    sheets: usize,
    pub(crate) parts: usize,
    pub(crate) unread: usize,
}

impl Output {
    pub(crate) fn mark(&self) -> Mark {
        Mark {
            text: self.text.len(),
            spans: self.spans.len(),
            sheets: self.sheets.len(),
            parts: self.parts.len(),
            unread: self.unread.len(),
        }
    }

    /// Removes all that has been written since the `mark`.
    pub(crate) fn roll_back(&mut self, mark: Mark) {
        self.text.truncate(mark.text);
        self.spans.truncate(mark.spans);
        self.sheets.truncate(mark.sheets);
        self.parts.truncate(mark.parts);
        self.unread.truncate(mark.unread);
    }
}
