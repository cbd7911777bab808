//! Where a document is cut.

use std::ops::Range;

use text_splitter::{ChunkConfig, TextSplitter};

/// How a long input is read in pieces: see [`Extract::chunked`](crate::Extract::chunked).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Chunks {
    pub(crate) chars: usize,
    pub(crate) overlap: usize,
    pub(super) concurrency: usize,
    pub(crate) settles: bool,
}

/// The end of the first `count` characters.
fn after(text: &str, count: usize) -> usize {
    text.char_indices().nth(count).map_or(text.len(), |(at, _)| at)
}

/// The start of the last `count` characters.
fn before(text: &str, count: usize) -> usize {
    text.char_indices().rev().take(count).last().map_or(text.len(), |(at, _)| at)
}

impl Chunks {
    /// Chunks of at most so many characters, which overlap by a tenth of that, read four at a time.
    pub fn chars(chars: usize) -> Self {
        Self { chars, overlap: chars / 10, concurrency: 4, settles: true }
    }

    /// How many characters a chunk repeats of the one before. Make it as long as an item that a cut may part. It is at
    /// most a third of a chunk.
    pub fn overlap(self, chars: usize) -> Self {
        Self { overlap: chars, ..self }
    }

    /// How many chunks are read at once; at least one is.
    pub fn concurrency(self, chunks: usize) -> Self {
        Self { concurrency: chunks.max(1), ..self }
    }

    /// Ends the call as `NeedsReview` where chunks disagree, instead of asking the model to decide.
    pub fn review_rivals(self) -> Self {
        Self { settles: false, ..self }
    }

    pub(super) fn problem(&self) -> Option<&'static str> {
        if self.chars == 0 {
            return Some("a chunk cannot have 0 characters; give `Chunks::chars` more");
        }
        (self.overlap > self.chars / 3)
            .then_some("the chunks' overlap is over a third of their size; make it smaller")
    }

    /// For a stretch that was too much as one chunk.
    pub(super) fn halved(self, stretch: &str) -> Self {
        let chars = stretch.chars().count() * 3 / 5;
        Self { chars, overlap: self.overlap.min(chars / 6), ..self }
    }

    /// The end of a chunk that starts at `start`, at the greatest boundary that it can have. The splitter's time grows
    /// faster than its text, so it sees only what is near.
    fn end(&self, text: &str, start: usize) -> usize {
        let near = &text[start..][..after(&text[start..], self.chars.saturating_mul(2))];
        let splitter = TextSplitter::new(ChunkConfig::new(self.chars).with_trim(false));
        start + splitter.chunks(near).next().map_or(near.len(), str::len)
    }

    /// Where the overlap starts in a chunk: at the start of a line, a sentence or a word, if one is near.
    fn tail(&self, chunk: &str) -> usize {
        let least = before(chunk, self.overlap);
        let most = before(&chunk[..least], self.overlap / 2);
        let boundary = |marks: &&[char]| {
            chunk[most..least].rmatch_indices(*marks).next().map(|(at, mark)| most + at + mark.len())
        };
        [&['\n'][..], &['。', '！', '？'], &[' ', '\t']].iter().find_map(boundary).unwrap_or(least)
    }

    /// The chunks of one stretch of `text`, without those that are blank.
    pub(super) fn split(&self, text: &str, stretch: Range<usize>) -> Vec<Range<usize>> {
        let (text, mut chunks) = (&text[..stretch.end], Vec::new());
        let mut last = stretch.start..stretch.start;
        while last.end < stretch.end {
            let start = last.start + self.tail(&text[last.clone()]);
            let (end, is_new) = (self.end(text, start), |end: usize| {
                end > last.end && !text[last.end..end].trim().is_empty()
            });
            // A paragraph or a line that fits only without the overlap is better left whole.
            let next = if is_new(end) { start..end } else { last.end..self.end(text, last.end) };
            chunks.extend(is_new(next.end).then(|| next.clone()));
            last = next;
        }
        chunks
    }
}
