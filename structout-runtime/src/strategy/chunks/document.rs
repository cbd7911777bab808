//! The input of a chunked call, and what the model has answered for each passage of it.
//!
//! A passage is a range of the input that is read in one run: a chunk with its overlap, the text
//! around a cut that is in doubt, or a line that may be a table's heading. Ranges count bytes of the
//! input. Positions count through all the call's sources, of which the input is the last.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use structout_core::source::{Source, Sources};
use structout_core::tree::Tree;

use super::answer::is_blank;
use super::headings::Headings;
use super::split::Chunks;
use super::tables::{Table, find_tables, table_at};
use crate::model::Failure;

/// The passage with no text, whose answer has the items of the context documents and the history.
pub(super) const CONTEXT_ALONE: Range<usize> = 0..0;

/// How many of the possible subheadings above a passage are tested for it, and how many it is shown.
const MAX_SUBHEADINGS: usize = 3;

/// A call's sources, the settings by which its input is cut, and the answers so far.
pub(super) struct Document {
    pub(super) settings: Chunks,
    pub(super) sources: Sources,
    pub(super) input: Source,
    /// How many characters an item is taken to have at most. This starts as the overlap, and grows
    /// once items may be longer.
    pub(super) item_chars: usize,
    tables: Vec<Table>,
    /// The Markdown headings of each level, and then each other kind that items take a value from.
    section_headings: Vec<Headings>,
    /// The end of the passage of each chunk that is read with more than the usual overlap.
    passage_ends: HashMap<Range<usize>, usize>,
    /// The result of each passage that has been read, by its start and its end. In a hash map's
    /// order, dropping them would take a cache miss for each allocation.
    results: BTreeMap<(usize, usize), Result<Tree, Failure>>,
    /// The results that were got without a section heading. A call that fails keeps them.
    outdated_results: BTreeMap<(usize, usize), Result<Tree, Failure>>,
    /// The result of each excerpt that has been read, by its ranges.
    pub(super) excerpt_results: HashMap<Vec<Range<usize>>, Result<Tree, Failure>>,
}

impl Document {
    pub(super) fn new(settings: Chunks, sources: Sources, input: Source) -> Self {
        Self {
            settings,
            sources,
            tables: find_tables(&input.text),
            section_headings: Headings::of_markdown(&input.text).into(),
            input,
            item_chars: settings.overlap,
            passage_ends: HashMap::new(),
            results: BTreeMap::new(),
            outdated_results: BTreeMap::new(),
            excerpt_results: HashMap::new(),
        }
    }

    /// Returns the passage in which a chunk is read.
    pub(super) fn passage_of(&self, chunk: &Range<usize>) -> Range<usize> {
        match self.passage_ends.get(chunk) {
            Some(end) => chunk.start..*end,
            None => self.settings.with_overlap(&self.input.text, chunk),
        }
    }

    /// Gives `chunk` an overlap of `item_chars`, which ends no later than the passage of the
    /// `next` chunk.
    pub(super) fn extend_passage(&mut self, chunk: &Range<usize>, next: &Range<usize>) {
        let text = &self.input.text;
        let longer = self.settings.overlap(self.item_chars);
        let limit = self.passage_of(next).end;
        let end = longer.with_overlap(text, chunk).end.min(limit);
        self.passage_ends.insert(chunk.clone(), end);
    }

    /// Returns the longest passage in which a chunk has been read, and its answer.
    pub(super) fn answer_of_chunk(&self, chunk: &Range<usize>) -> Option<(Range<usize>, &Tree)> {
        let answered = |passage: Range<usize>| {
            let outdated = || {
                self.outdated_results
                    .get(&(passage.start, passage.end))?
                    .as_ref()
                    .ok()
            };
            Some((passage.clone(), self.answer(&passage).or_else(outdated)?))
        };
        answered(self.passage_of(chunk))
            .or_else(|| answered(self.settings.with_overlap(&self.input.text, chunk)))
    }

    /// Returns the model's answer for a passage, if that has been read without a failure.
    pub(super) fn answer(&self, passage: &Range<usize>) -> Option<&Tree> {
        self.result(passage)?.as_ref().ok()
    }

    /// Returns a passage's answer or failure, if it has been read.
    pub(super) fn result(&self, passage: &Range<usize>) -> Option<&Result<Tree, Failure>> {
        self.results.get(&(passage.start, passage.end))
    }

    pub(super) fn is_read(&self, passage: &Range<usize>) -> bool {
        self.result(passage).is_some()
    }

    /// Returns the `wanted` passages that the model has not been asked about, in order, if any.
    pub(super) fn unread(&self, wanted: &HashSet<Range<usize>>) -> Option<Vec<Range<usize>>> {
        let mut unread: Vec<_> = wanted.iter().cloned().collect();
        unread.retain(|passage| !self.is_read(passage));
        unread.sort_by_key(|passage| (passage.start, passage.end));
        (!unread.is_empty()).then_some(unread)
    }

    pub(super) fn add_result(&mut self, passage: Range<usize>, result: Result<Tree, Failure>) {
        self.results.insert((passage.start, passage.end), result);
    }

    /// Returns true if every answer has a confidence.
    pub(super) fn is_scored(&self) -> bool {
        let mut answers = self.results.values().flatten();
        answers.all(|answer| answer.confidence.is_some())
    }

    /// Drops the answers, which are as large as the merged one, and returns the sources.
    pub(super) fn into_sources(self) -> Sources {
        self.sources
    }

    /// Returns the text of a range of the input, which is empty if the range runs backwards.
    pub(super) fn text(&self, range: &Range<usize>) -> &str {
        self.input.text.get(range.clone()).unwrap_or_default()
    }

    /// Converts a range of the input to positions.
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
        shown.extend(
            self.headings(passage)
                .iter()
                .chain(&self.section_headings(passage))
                .map(|line| self.positions(line)),
        );
        self.sources.with_window(shown)
    }

    /// Adds kinds of section heading. The passages below the first of them become unread.
    pub(super) fn add_section_headings(&mut self, kinds: Vec<Headings>) {
        if let Some(first_end) = kinds.iter().filter_map(Headings::first_end).min() {
            let outdated = self.results.split_off(&(first_end, 0));
            self.outdated_results.extend(outdated);
        }
        self.section_headings.extend(kinds);
    }

    /// Returns the headings of the sections that a passage starts in, in order.
    pub(super) fn section_headings(&self, passage: &Range<usize>) -> Vec<Range<usize>> {
        let kinds = self.section_headings.iter();
        let mut lines: Vec<_> = kinds.filter_map(|kind| kind.above(passage.start)).collect();
        lines.sort_by_key(|line| line.start);
        lines.dedup();
        lines
    }

    /// Returns the table that a passage starts in.
    pub(super) fn table_of(&self, passage: &Range<usize>) -> Option<&Table> {
        table_at(&self.tables, passage.start)
    }

    /// Returns the passages that have to be read before this one, to tell its headings from rows.
    pub(super) fn prerequisites(&self, passage: &Range<usize>) -> Vec<Range<usize>> {
        let Some(table) = self.table_of(passage) else {
            return Vec::new();
        };

        let first = (!table.has_clear_heading).then(|| table.heading.clone());
        let nearest = table.subheadings_before(passage).take(MAX_SUBHEADINGS);
        let mut passages: Vec<_> = first.into_iter().chain(nearest).collect();
        if !passages.is_empty() && !self.context().is_empty() {
            passages.push(CONTEXT_ALONE);
        }
        passages
    }

    /// Returns the headings of the table that a passage starts in. A line in which the model has
    /// found an item is a row, and is not repeated.
    pub(super) fn headings(&self, passage: &Range<usize>) -> Vec<Range<usize>> {
        let Some(table) = self.table_of(passage) else {
            return Vec::new();
        };
        let items_in = |passage: &Range<usize>| self.answer(passage).map_or(0, count_items);
        let is_heading =
            |line: &Range<usize>| self.is_read(line) && items_in(line) <= items_in(&CONTEXT_ALONE);

        let subheadings = table.subheadings_before(passage).filter(is_heading);
        let mut headings: Vec<_> = subheadings.take(MAX_SUBHEADINGS).collect();
        if table.has_clear_heading || is_heading(&table.heading) {
            headings.push(table.heading.clone());
        }
        headings.reverse();
        headings
    }
}

/// Counts the items that state something, in all the lists of a tree.
fn count_items(tree: &Tree) -> usize {
    let own = tree.items().iter().filter(|item| !is_blank(item)).count();
    own + tree.parts().map(count_items).sum::<usize>()
}
