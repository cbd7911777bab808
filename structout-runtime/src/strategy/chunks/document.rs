//! The input of a chunked call, and what the model has answered for each passage of it.
//!
//! A passage is a range of the input that is read in one run: a chunk with its overlap, or the text
//! around a cut that is in doubt. Ranges count bytes of the input. Positions count through all the
//! call's sources, of which the input is the last.

use std::collections::HashMap;
use std::ops::Range;

use structout_core::source::{Source, Sources};
use structout_core::tree::Tree;

use super::answer::is_blank;
use super::split::Chunks;
use super::tables::{Table, find_tables, table_at};
use crate::model::Failure;

pub(super) struct Document {
    pub(super) settings: Chunks,
    pub(super) sources: Sources,
    pub(super) input: Source,
    tables: Vec<Table>,
    pub(super) answers: HashMap<Range<usize>, Result<Tree, Failure>>,
}

impl Document {
    pub(super) fn new(settings: Chunks, sources: Sources, input: Source) -> Self {
        Self {
            settings,
            sources,
            tables: find_tables(&input.text),
            input,
            answers: HashMap::new(),
        }
    }

    /// Returns the passage in which a chunk is read.
    pub(super) fn passage_of(&self, chunk: &Range<usize>) -> Range<usize> {
        self.settings.with_overlap(&self.input.text, chunk)
    }

    /// Returns the model's answer for a passage, if that has been read without a failure.
    pub(super) fn answer(&self, passage: &Range<usize>) -> Option<&Tree> {
        self.answers.get(passage)?.as_ref().ok()
    }

    pub(super) fn positions(&self, range: &Range<usize>) -> Range<usize> {
        self.input.start + range.start..self.input.start + range.end
    }

    /// Returns the sources, with searches limited to one range of the input.
    pub(super) fn only(&self, range: &Range<usize>) -> Sources {
        self.sources.with_window(vec![self.positions(range)])
    }

    /// Returns the positions of the context documents and the history, which go with every passage.
    pub(super) fn context(&self) -> Range<usize> {
        0..self.input.start.saturating_sub(1)
    }

    /// Returns the sources as the request for a passage shows them.
    pub(super) fn shown(&self, passage: &Range<usize>) -> Sources {
        let mut shown = vec![self.context(), self.positions(passage)];
        shown.extend(self.heading(passage).map(|line| self.positions(&line)));
        self.sources.with_window(shown)
    }

    /// Returns the first line of the table that a passage starts in, if the model has yet to say
    /// whether that is a heading or a row.
    pub(super) fn unclear_heading(&self, passage: &Range<usize>) -> Option<Range<usize>> {
        let table = table_at(&self.tables, passage.start)?;
        (!table.has_clear_heading).then(|| table.heading.clone())
    }

    /// Returns the headings of the table that a passage starts in. A first line in which the model
    /// has found an item is a row, and is not repeated.
    pub(super) fn heading(&self, passage: &Range<usize>) -> Option<Range<usize>> {
        let table = table_at(&self.tables, passage.start)?;
        let has_item = |tree: &Tree| !tree.items().iter().all(is_blank);
        let is_row = !table.has_clear_heading
            && self
                .answer(&table.heading)
                .is_some_and(|answer| answer.any(has_item));
        (!is_row).then(|| table.heading.clone())
    }
}
