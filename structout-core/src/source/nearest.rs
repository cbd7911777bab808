//! Finds the passage that a wrong quote was most likely copied from, so that a re-ask can show it.
//!
//! Candidates come from exact hits of the quote's pieces, and are ranked by Sørensen-Dice
//! similarity. All ranges are in the folded text, which is the sources with their Unicode forms,
//! dashes, digits and white space normalised.

use std::ops::Range;

use super::boundary::Boundary;
use super::index::Index;

/// How many pieces a quote is split into. One wrong character leaves all but one of them as they
/// are in the source.
const PIECES: usize = 4;
/// How many matches of one piece become candidates, in each range that is searched.
const MAX_HITS_PER_PIECE: usize = 16;
/// The lowest similarity, from 0 to 1, at which a passage is shown.
const MIN_SIMILARITY: f64 = 0.5;
/// How many bytes a passage may be widened by on each side, to start and end with a whole word.
const MAX_WORD_BYTES: usize = 40;
/// How many characters are shown on each side of the first difference.
const CONTEXT_CHARS: usize = 100;

impl Index {
    /// Widens `range` to whole words.
    fn widened(&self, range: Range<usize>) -> Option<Range<usize>> {
        let is_boundary = |offset: &usize| {
            self.boundaries
                .get(*offset)
                .is_some_and(|boundary| *boundary != Boundary::No)
        };
        let backwards = (0..=range.start).rev();
        let forwards = range.end.min(self.folded.text.len())..;

        let start = backwards.take(MAX_WORD_BYTES).find(is_boundary)?;
        let end = forwards.take(MAX_WORD_BYTES).find(is_boundary)?;
        Some(start..end)
    }

    /// Returns the range of the folded text that is most like `quote`, searching `within` these
    /// ranges. Of a long passage it gives the part around the first difference.
    pub(super) fn nearest(&self, quote: &str, within: &[Range<usize>]) -> Option<Range<usize>> {
        let text = &self.folded.text;
        let quote = self.fold(quote);
        let lowercase = quote.to_ascii_lowercase();

        let similarity = |range: &Range<usize>| {
            strsim::sorensen_dice(&lowercase, &text[range.clone()].to_ascii_lowercase())
        };
        // `max_by` takes the last of equals, so the reversal makes the first candidate win a tie.
        let (_, best) = self
            .candidates(&lowercase, within)?
            .into_iter()
            .rev()
            .map(|range| (similarity(&range), range))
            .filter(|(score, _)| *score >= MIN_SIMILARITY)
            .max_by(|a, b| a.0.total_cmp(&b.0))?;

        let shown = around_first_difference(&text[best.clone()], &quote);
        Some(best.start + shown.start..best.start + shown.end)
    }

    /// Returns the passages that hold the lowercase `quote` or one of its pieces, each as long as
    /// the quote and widened to whole words.
    fn candidates(&self, quote: &str, within: &[Range<usize>]) -> Option<Vec<Range<usize>>> {
        let text = &self.folded.text;
        let needles = needles(quote);

        let mut candidates = Vec::new();
        for range in within {
            let lowercase = text.get(range.clone())?.to_ascii_lowercase();
            for (offset_in_quote, needle) in &needles {
                for (offset, _) in lowercase.match_indices(needle).take(MAX_HITS_PER_PIECE) {
                    let hit = range.start + offset;
                    let start = hit.saturating_sub(*offset_in_quote);
                    let Some(mut passage) = self.widened(start..start + quote.len()) else {
                        continue;
                    };

                    // A passage stays within one source, and only line breaks separate sources.
                    if let Some(gap) = text[passage.start..hit].rfind('\n') {
                        passage.start += gap + 1;
                    }
                    if let Some(gap) = text[hit..passage.end].find('\n') {
                        passage.end = hit + gap;
                    }
                    candidates.push(passage);
                }
            }
        }
        Some(candidates)
    }
}

/// Returns the whole `quote` and then its pieces, each paired with its byte offset in the quote.
fn needles(quote: &str) -> Vec<(usize, &str)> {
    let piece_chars = quote.chars().count().div_ceil(PIECES).max(2);
    let starts = quote
        .char_indices()
        .map(|(offset, _)| offset)
        .step_by(piece_chars);
    let ends = starts.clone().skip(1).chain([quote.len()]);

    let mut needles = vec![(0, quote)];
    needles.extend(
        starts
            .zip(ends)
            .map(|(start, end)| (start, &quote[start..end])),
    );
    needles
}

/// Returns the bytes of `passage` that are near the first character in which it differs from
/// `quote`.
fn around_first_difference(passage: &str, quote: &str) -> Range<usize> {
    let pairs = passage.chars().zip(quote.chars());
    let common = pairs.take_while(|(a, b)| a == b).count();
    let offset_of = |chars: usize| {
        passage
            .char_indices()
            .nth(chars)
            .map_or(passage.len(), |(offset, _)| offset)
    };
    offset_of(common.saturating_sub(CONTEXT_CHARS))..offset_of(common + CONTEXT_CHARS)
}
