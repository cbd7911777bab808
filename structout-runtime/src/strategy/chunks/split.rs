//! The settings for chunking, and where a document is cut.

use std::ops::Range;

use structout_core::document::PAGE_BREAK;
use text_splitter::{ChunkConfig, TextSplitter};

/// The least default overlap, which holds a record of eight full lines.
const MIN_OVERLAP: usize = 600;
/// An item of up to this many characters is read whole at any chunk size. Twice as many still fit in
/// a small model's context.
pub(super) const LONG_ITEM_CHARS: usize = 4_000;
/// How many characters a cut may move on, to reach the end of a line, a sentence or a word.
const MAX_SHIFT: usize = 200;

const LINE_ENDS: &[&str] = &["\n"];
const SENTENCE_ENDS: &[&str] = &[". ", "! ", "? ", ".\t", "。", "！", "？", "؟ ", "। "];
const WORD_ENDS: &[&str] = &[" ", "\t"];
const CELL_ENDS: &[&str] = &[",", ";", "|", "、", "，"];

/// How a long input is split into chunks and read: see
/// [`Extract::chunked`](crate::Extract::chunked).
#[derive(Clone, Copy, Debug)]
#[must_use]
#[doc(alias("TextSplitter", "chunk_size", "chunk_overlap"))]
pub struct Chunks {
    /// The most characters in a chunk, without its overlap.
    pub(crate) chars: usize,
    /// How many characters of the next chunk are read with a chunk.
    pub(crate) overlap: usize,
    pub(super) concurrency: usize,
    /// The model is asked to resolve conflicting values, before they go to review.
    pub(crate) resolves_conflicts: bool,
}

/// Returns the offset that is `count` characters after `start`, or else the end of the text.
fn advance(text: &str, start: usize, count: usize) -> usize {
    let offset = text[start..].char_indices().nth(count);
    offset.map_or(text.len(), |(offset, _)| start + offset)
}

/// Returns the offset that is `count` characters before `end`, or else the start of the text.
fn retreat(text: &str, end: usize, count: usize) -> usize {
    let offset = text[..end].char_indices().rev().take(count).last();
    offset.map_or(end, |(offset, _)| offset)
}

/// Moves a cut on to the end of its line if that is near, or else of its sentence or its word. Half
/// a row can read as another row, as when "unpaid" loses its first letters.
fn boundary_from(text: &str, cut: usize) -> usize {
    let near = &text[cut..advance(text, cut, MAX_SHIFT)];
    let after = |mark: &&str| {
        if cut == 0 || text[..cut].ends_with(mark) {
            return Some(cut);
        }
        Some(cut + near.find(mark)? + mark.len())
    };
    let nearest = |marks: &[&str]| marks.iter().filter_map(after).min();
    let end_of_text = (cut + near.len() == text.len()).then_some(text.len());

    nearest(LINE_ENDS)
        .or_else(|| nearest(SENTENCE_ENDS))
        .or(end_of_text)
        .or_else(|| nearest(WORD_ENDS))
        .or_else(|| nearest(CELL_ENDS))
        .unwrap_or(cut)
}

impl Chunks {
    /// Makes chunks of `chars` characters, which are read four at a time. Their overlap is a tenth
    /// of that, and at least 600.
    pub fn chars(chars: usize) -> Self {
        Self {
            chars,
            overlap: (chars / 10).max(MIN_OVERLAP),
            concurrency: 4,
            resolves_conflicts: true,
        }
    }

    /// Sets how many characters of the next chunk are read with a chunk. A cut that may divide a longer
    /// item costs further requests, unless this is 0.
    pub fn overlap(self, chars: usize) -> Self {
        Self {
            overlap: chars,
            ..self
        }
    }

    /// Sets how many chunks are read at once. At least one is.
    pub fn concurrency(self, chunks: usize) -> Self {
        Self {
            concurrency: chunks.max(1),
            ..self
        }
    }

    /// Ends the call as `NeedsReview` where chunks disagree, instead of asking the model to decide.
    #[doc(alias = "review_conflicts")]
    pub fn review_rivals(self) -> Self {
        Self {
            resolves_conflicts: false,
            ..self
        }
    }

    /// Returns what is wrong with the settings, if anything.
    pub(crate) fn config_error(&self) -> Option<&'static str> {
        (self.chars == 0).then_some("a chunk cannot have 0 characters; give `Chunks::chars` more")
    }

    /// Splits one range of `text` into chunks that do not overlap, and leaves out blank ones. A
    /// chunk ends with the last page that it has whole.
    pub(super) fn split(&self, text: &str, range: Range<usize>) -> Vec<Range<usize>> {
        let text = &text[..range.end];
        let splitter = TextSplitter::new(ChunkConfig::new(self.chars).with_trim(false));

        let mut chunks = Vec::new();
        let mut start = range.start;
        while start < range.end {
            // The splitter's time grows faster than its text, so it is given only two chunks' worth.
            let near = &text[start..advance(text, start, self.chars.saturating_mul(2))];
            let mut end = start + splitter.chunks(near).next().map_or(near.len(), str::len);
            if let Some(pages) = text[start..end]
                .rfind(PAGE_BREAK)
                .filter(|pages| *pages > 0 && end < range.end)
            {
                end = start + pages;
            } else if self.overlap > 0 {
                end = boundary_from(text, end);
            }

            if !text[start..end].trim().is_empty() {
                chunks.push(start..end);
            }
            start = end;
        }
        chunks
    }

    /// Splits a chunk that was too long for the model about in half.
    pub(super) fn halves(self, text: &str, chunk: Range<usize>) -> Vec<Range<usize>> {
        let chars = (text[chunk.clone()].chars().count() * 3 / 5).max(1);
        Self { chars, ..self }.split(text, chunk)
    }

    /// Returns the range with the overlap that follows it, which is what the model reads.
    pub(super) fn with_overlap(&self, text: &str, range: &Range<usize>) -> Range<usize> {
        if self.overlap == 0 {
            return range.clone();
        }
        range.start..boundary_from(text, advance(text, range.end, self.overlap))
    }

    /// Returns the range with an overlap on both sides, which holds all of any item that touches it.
    pub(super) fn surroundings(&self, text: &str, range: &Range<usize>) -> Range<usize> {
        let early = retreat(text, range.start, self.overlap.saturating_add(MAX_SHIFT));
        boundary_from(text, early).min(range.start)..self.with_overlap(text, range).end
    }
}
