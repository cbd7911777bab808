//! Where a document is cut.

use std::ops::Range;

use text_splitter::{ChunkConfig, TextSplitter};

const SENTENCE_ENDS: [&str; 10] = ["\n", ". ", "! ", "? ", ".\t", "。", "！", "？", "؟ ", "। "];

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
    text.char_indices()
        .nth(count)
        .map_or(text.len(), |(at, _)| at)
}

/// The start of the last `count` characters.
fn before(text: &str, count: usize) -> usize {
    text.char_indices()
        .rev()
        .take(count)
        .last()
        .map_or(text.len(), |(at, _)| at)
}

fn starts_sentence(text: &str, at: usize) -> bool {
    at == 0 || SENTENCE_ENDS.iter().any(|mark| text[..at].ends_with(mark))
}

/// The range without the parts of sentences at its ends.
pub(super) fn whole_sentences(text: &str, range: Range<usize>) -> Range<usize> {
    let spaces = text[range.end..]
        .bytes()
        .take(2)
        .take_while(u8::is_ascii_whitespace)
        .count();
    let mut starts = (range.start..=range.end + spaces)
        .filter(|at| text.is_char_boundary(*at) && starts_sentence(text, *at));
    let start = starts.next().unwrap_or(range.start);
    start..starts.next_back().unwrap_or(start)
}

impl Chunks {
    /// Chunks of at most so many characters, which overlap by a tenth of that, read four at a time.
    pub fn chars(chars: usize) -> Self {
        Self {
            chars,
            overlap: chars / 10,
            concurrency: 4,
            settles: true,
        }
    }

    /// How many characters a chunk repeats of the one before. Make it as long as an item that a cut may part. It is at
    /// most a third of a chunk.
    pub fn overlap(self, chars: usize) -> Self {
        Self {
            overlap: chars,
            ..self
        }
    }

    /// How many chunks are read at once; at least one is.
    pub fn concurrency(self, chunks: usize) -> Self {
        Self {
            concurrency: chunks.max(1),
            ..self
        }
    }

    /// Ends the call as `NeedsReview` where chunks disagree, instead of asking the model to decide.
    pub fn review_rivals(self) -> Self {
        Self {
            settles: false,
            ..self
        }
    }

    pub(crate) fn problem(&self) -> Option<&'static str> {
        if self.chars == 0 {
            return Some("a chunk cannot have 0 characters; give `Chunks::chars` more");
        }
        (self.overlap > self.chars / 3)
            .then_some("the chunks' overlap is over a third of their size; make it smaller")
    }

    /// For a stretch that was too much as one chunk.
    pub(super) fn halved(self, stretch: &str) -> Self {
        let chars = stretch.chars().count() * 3 / 5;
        Self {
            chars,
            overlap: self.overlap.min(chars / 6),
            ..self
        }
    }

    /// The end of a chunk that starts at `start`, at the greatest boundary that it can have. The splitter's time grows
    /// faster than its text, so it sees only what is near.
    fn end(&self, text: &str, start: usize) -> usize {
        let near = &text[start..][..after(&text[start..], self.chars.saturating_mul(2))];
        let splitter = TextSplitter::new(ChunkConfig::new(self.chars).with_trim(false));
        start + splitter.chunks(near).next().map_or(near.len(), str::len)
    }

    /// Where the overlap starts in a chunk. It grows to the start of a line that is near, or else to that of a sentence,
    /// as long as it is at most half a chunk, or else to that of a word.
    fn tail(&self, chunk: &str) -> usize {
        let least = before(chunk, self.overlap);
        let near = before(&chunk[..least], self.overlap / 2);
        let far = if self.overlap == 0 {
            least
        } else {
            before(chunk, self.chars / 2).min(near)
        };
        let boundary = |from: usize, marks: &[&str]| {
            marks
                .iter()
                .filter_map(|mark| Some(from + chunk[from..least].rfind(mark)? + mark.len()))
                .max()
        };
        boundary(near, &["\n"])
            .or_else(|| boundary(far, &SENTENCE_ENDS))
            .or_else(|| boundary(near, &[" ", "\t"]))
            .unwrap_or(least)
    }

    /// The start of a chunk that repeats the end of a sentence, without its beginning.
    pub(super) fn fragment(&self, text: &str, chunk: &Range<usize>) -> Range<usize> {
        let is_whole = starts_sentence(text, chunk.start);
        chunk.start
            ..chunk.start
                + after(
                    &text[chunk.clone()],
                    if is_whole { 0 } else { self.overlap },
                )
    }

    /// The chunks of one stretch of `text`, without those that are blank.
    pub(super) fn split(&self, text: &str, stretch: Range<usize>) -> Vec<Range<usize>> {
        let (text, mut chunks) = (&text[..stretch.end], Vec::new());
        let mut last = stretch.start..stretch.start;
        while last.end < stretch.end {
            let start = last.start + self.tail(&text[last.clone()]);
            let end = self.end(text, start);
            let is_new = |end: usize| end > last.end && !text[last.end..end].trim().is_empty();
            // A paragraph or a line that fits only without the overlap is better left whole.
            let next = if is_new(end) {
                start..end
            } else {
                last.end..self.end(text, last.end)
            };
            if is_new(next.end) {
                chunks.push(next.clone());
            }
            last = next;
        }
        chunks
    }
}
