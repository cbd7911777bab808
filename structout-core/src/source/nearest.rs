//! The passage that a wrong quote was most likely copied from.

use std::ops::Range;

use super::index::{Cut, Index};

/// One wrong character leaves all but one of a quote's pieces as they are in the source.
const PIECES: usize = 4;
const HITS_PER_PIECE: usize = 16;
const LEAST_LIKENESS: f64 = 0.5;
/// How many bytes a passage is widened by, to end with a word.
const LONGEST_WORD: usize = 40;
/// How many characters are shown on each side of the first difference.
const SHOWN: usize = 100;

impl Index {
    fn widened(&self, range: Range<usize>) -> Option<Range<usize>> {
        let is_cut = |at: &usize| self.cuts.get(*at).is_some_and(|cut| *cut != Cut::No);
        let start = (0..=range.start).rev().take(LONGEST_WORD).find(is_cut)?;
        Some(
            start
                ..(range.end.min(self.folded.text.len())..)
                    .take(LONGEST_WORD)
                    .find(is_cut)?,
        )
    }

    /// The likeliest stretch of the folded text, among those that start `within` these.
    pub(super) fn nearest(&self, quote: &str, within: &[Range<usize>]) -> Option<Range<usize>> {
        let (text, exact) = (&self.folded.text, self.fold(quote));
        let quote = exact.to_ascii_lowercase();
        let starts: Vec<_> = quote.char_indices().map(|(at, _)| at).collect();
        let starts: Vec<_> = starts
            .iter()
            .step_by(starts.len().div_ceil(PIECES).max(2))
            .copied()
            .collect();
        let ends = starts.iter().copied().skip(1).chain([quote.len()]);
        let pieces: Vec<_> = starts
            .iter()
            .zip(ends)
            .map(|(start, end)| (*start, &quote[*start..end]))
            .collect();
        let mut candidates = Vec::new();
        for range in within {
            let lower = text.get(range.clone())?.to_ascii_lowercase();
            for (offset, piece) in std::iter::once(&(0, &quote[..])).chain(&pieces) {
                for (at, _) in lower.match_indices(piece).take(HITS_PER_PIECE) {
                    let (hit, start) =
                        (range.start + at, (range.start + at).saturating_sub(*offset));
                    let Some(mut wide) = self.widened(start..start + quote.len()) else {
                        continue;
                    };
                    // A passage is within one source.
                    wide.start += text[wide.start..hit].rfind('\n').map_or(0, |gap| gap + 1);
                    wide.end = text[hit..wide.end]
                        .find('\n')
                        .map_or(wide.end, |gap| hit + gap);
                    candidates.push(wide);
                }
            }
        }
        let likeness = |range: &Range<usize>| {
            strsim::sorensen_dice(&quote, &text[range.clone()].to_ascii_lowercase())
        };
        let scored = candidates
            .into_iter()
            .rev()
            .map(|range| (likeness(&range), range));
        let (_, best) = scored
            .filter(|(score, _)| *score >= LEAST_LIKENESS)
            .max_by(|a, b| a.0.total_cmp(&b.0))?;

        let passage = &text[best.clone()];
        let alike = passage
            .chars()
            .zip(exact.chars())
            .take_while(|(a, b)| a == b)
            .count();
        let at = |chars: usize| {
            best.start
                + passage
                    .char_indices()
                    .nth(chars)
                    .map_or(passage.len(), |(at, _)| at)
        };
        Some(at(alike.saturating_sub(SHOWN))..at(alike + SHOWN))
    }
}
