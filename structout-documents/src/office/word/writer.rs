//! Writes blocks to the output, numbers them, and reads the files that are embedded among them.

use std::collections::HashSet;
use std::sync::Arc;

use super::blocks::Block;
use crate::error::{DocumentError, DocumentErrorKind, Result};
use crate::limits::MAX_ATTACHMENT_DEPTH;
use crate::office::drawing::{Picture, write_picture};
use crate::office::package::{Package, PartId, Relationships};
use crate::output::Origin;
use crate::reader::Reading;

pub(super) struct Writer<'a> {
    pub(super) package: Package<'a>,
    reading: &'a mut Reading,
    /// How many paragraphs and cells have been written.
    paragraphs: usize,
    /// The reasons that have been recorded as unread, so that each is given once.
    reported: HashSet<&'static str>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(reading: &'a mut Reading, package: Package<'a>) -> Self {
        Self {
            package,
            reading,
            paragraphs: 0,
            reported: HashSet::new(),
        }
    }

    /// Writes the blocks of the part that has these `relationships`.
    pub(super) fn write(
        &mut self,
        blocks: Vec<Block>,
        relationships: &Relationships,
    ) -> Result<()> {
        let mut follows_item = false;
        for block in blocks {
            self.reading.budget.check_time()?;
            let output = &mut self.reading.output;

            let is_item = matches!(block, Block::Paragraph { is_item: true, .. });
            if block.is_text() && !(is_item && follows_item) {
                output.end_block()?;
            }
            follows_item = is_item;

            let mut next_origin = || {
                self.paragraphs += 1;
                Origin::Paragraph(self.paragraphs)
            };
            match block {
                Block::Paragraph { prefix, text, .. } => {
                    output.push(&prefix)?;
                    output.push_from(next_origin(), &text)?;
                    output.end_line()?;
                }
                Block::Table(grid) => grid.write(output, |_, _| next_origin())?,
                Block::Embedded(id) => match relationships.target(&id) {
                    Some(part) => self.write_embedded(part)?,
                    None => self.report("a linked file is not read"),
                },
                Block::Picture(Picture { id, crop }) => match relationships.target(&id) {
                    Some(part) => write_picture(self.reading, &mut self.package, part, crop)?,
                    None => self.report("a picture is missing"),
                },
                Block::Unread(reason) => self.report(reason),
            }
        }
        Ok(())
    }

    fn report(&mut self, reason: &'static str) {
        if self.reported.insert(reason) {
            self.reading.output.unread.push(reason.to_owned());
        }
    }

    /// Writes an embedded file, or records why it cannot be read.
    fn write_embedded(&mut self, part: PartId) -> Result<()> {
        if self.package.is_taken(part) {
            return Ok(());
        }
        if self.reading.depth >= MAX_ATTACHMENT_DEPTH {
            return Err(DocumentError::too_large(format!(
                "{MAX_ATTACHMENT_DEPTH} files within each other"
            )));
        }

        let bytes = Arc::new(self.package.take(part)?);
        let name = self.package.name(part);
        let output = &mut self.reading.output;
        output.end_block()?;
        let text_start = output.text.len();
        let first_span = output.spans.len();
        let first_part = output.parts.len();

        self.reading.depth += 1;
        let result = self.reading.read(name, bytes);
        self.reading.depth -= 1;

        // An embedded web archive is read as an email, but its parts are none of this file's.
        let output = &mut self.reading.output;
        output.parts.truncate(first_part);
        match result {
            Ok(()) => self.renumber(first_span),
            Err(error) if error.kind() == DocumentErrorKind::TooLarge => return Err(error),
            Err(error) => {
                output.text.truncate(text_start);
                output.spans.truncate(first_span);
                output.unread.push(error.within(name).to_string());
            }
        }
        Ok(())
    }

    /// Makes the paragraphs of an embedded file go on from this file's numbers.
    fn renumber(&mut self, first_span: usize) {
        let offset = self.paragraphs;
        for span in &mut self.reading.output.spans[first_span..] {
            if let Origin::Paragraph(number) = &mut span.origin {
                *number += offset;
                self.paragraphs = self.paragraphs.max(*number);
            }
        }
    }
}
