//! The settings for chunking, and where a document is split.

use std::ops::Range;

use text_splitter::{ChunkConfig, TextSplitter};

/// The marks after which a new sentence starts.
const SENTENCE_ENDS: [&str; 10] = ["\n", ". ", "! ", "? ", ".\t", "。", "！", "？", "؟ ", "। "];

/// How a long input is split into chunks and read: see
/// [`Extract::chunked`](crate::Extract::chunked).
#[derive(Clone, Copy, Debug)]
#[must_use]
#[doc(alias("TextSplitter", "chunk_size", "chunk_overlap"))]
pub struct Chunks {
    /// The most characters in a chunk.
    pub(crate) chars: usize,
    /// How many characters a chunk repeats of the previous one.
    pub(crate) overlap: usize,
    pub(super) concurrency: usize,
    /// The model is asked to resolve conflicting values, before they go to review.
    pub(crate) resolves_conflicts: bool,
}

/// Returns the byte offset at which the first `count` characters end.
fn end_of_first_chars(text: &str, count: usize) -> usize {
    text.char_indices()
        .nth(count)
        .map_or(text.len(), |(at, _)| at)
}

/// Returns the byte offset at which the last `count` characters start.
fn start_of_last_chars(text: &str, count: usize) -> usize {
    text.char_indices()
        .rev()
        .take(count)
        .last()
        .map_or(text.len(), |(at, _)| at)
}

fn starts_sentence(text: &str, at: usize) -> bool {
    at == 0 || SENTENCE_ENDS.iter().any(|mark| text[..at].ends_with(mark))
}

/// Returns the range without the partial sentences at its ends.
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
    /// Makes chunks of at most `chars` characters, which overlap by a tenth of that and are read
    /// four at a time.
    pub fn chars(chars: usize) -> Self {
        Self {
            chars,
            overlap: chars / 10,
            concurrency: 4,
            resolves_conflicts: true,
        }
    }

    /// Sets how many characters a chunk repeats of the one before. Make it as long as an item that
    /// a cut may divide. It may be at most a third of a chunk.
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
        if self.chars == 0 {
            return Some("a chunk cannot have 0 characters; give `Chunks::chars` more");
        }
        if self.overlap > self.chars / 3 {
            return Some("the chunks' overlap is over a third of their size; make it smaller");
        }
        None
    }

    /// Returns settings that split `text`, which was too long for one chunk, about in half.
    pub(super) fn halved(self, text: &str) -> Self {
        let chars = text.chars().count() * 3 / 5;
        Self {
            chars,
            overlap: self.overlap.min(chars / 6),
            ..self
        }
    }

    /// Returns the end of the chunk that starts at `start`, at the strongest boundary that fits.
    ///
    /// The splitter's time grows faster than its text, so it is given only two chunks' worth.
    fn chunk_end(&self, text: &str, start: usize) -> usize {
        let near =
            &text[start..][..end_of_first_chars(&text[start..], self.chars.saturating_mul(2))];
        let splitter = TextSplitter::new(ChunkConfig::new(self.chars).with_trim(false));
        start + splitter.chunks(near).next().map_or(near.len(), str::len)
    }

    /// Returns the offset in `chunk` at which the next chunk starts.
    ///
    /// The overlap grows to the start of a line that is near. Failing that, it grows to the start
    /// of a sentence, as long as it is at most half a chunk, or else to the start of a word.
    fn overlap_start(&self, chunk: &str) -> usize {
        let latest = start_of_last_chars(chunk, self.overlap);
        let near = start_of_last_chars(&chunk[..latest], self.overlap / 2);
        let far = if self.overlap == 0 {
            latest
        } else {
            start_of_last_chars(chunk, self.chars / 2).min(near)
        };

        let boundary = |from: usize, marks: &[&str]| {
            marks
                .iter()
                .filter_map(|mark| Some(from + chunk[from..latest].rfind(mark)? + mark.len()))
                .max()
        };
        boundary(near, &["\n"])
            .or_else(|| boundary(far, &SENTENCE_ENDS))
            .or_else(|| boundary(near, &[" ", "\t"]))
            .unwrap_or(latest)
    }

    /// Returns the part of a chunk that may repeat the end of a sentence without its beginning. It
    /// is empty if the chunk starts with a whole sentence.
    pub(super) fn fragment(&self, text: &str, chunk: &Range<usize>) -> Range<usize> {
        let chars = if starts_sentence(text, chunk.start) {
            0
        } else {
            self.overlap
        };
        chunk.start..chunk.start + end_of_first_chars(&text[chunk.clone()], chars)
    }

    /// Splits one range of `text` into chunks, and leaves out those that are blank.
    pub(super) fn split(&self, text: &str, range: Range<usize>) -> Vec<Range<usize>> {
        let text = &text[..range.end];
        let mut chunks = Vec::new();
        let mut last = range.start..range.start;

        while last.end < range.end {
            let start = last.start + self.overlap_start(&text[last.clone()]);
            let end = self.chunk_end(text, start);
            let is_new = |end: usize| end > last.end && !text[last.end..end].trim().is_empty();

            // A paragraph or a line that fits only without the overlap is better left whole.
            let next = if is_new(end) {
                start..end
            } else {
                last.end..self.chunk_end(text, last.end)
            };
            if is_new(next.end) {
                chunks.push(next.clone());
            }
            last = next;
        }
        chunks
    }
}
