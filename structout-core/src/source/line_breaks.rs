//! Counts the line breaks before a position in constant time, with a bit vector and its ranks.
//!
//! Placing a long list asks this for every candidate. A binary search would miss the processor's
//! cache more often as the sources grow.

use super::Source;

const BLOCK_BITS: usize = u64::BITS as usize;

/// The line breaks of all the sources. The gap between two sources counts as one.
pub(super) struct LineBreaks(Vec<Block>);

struct Block {
    /// A bit for each position of the block that has a line break.
    bits: u64,
    /// The number of line breaks in the earlier blocks.
    rank: usize,
}

impl LineBreaks {
    pub(super) fn of(sources: &[Source]) -> Self {
        let end = sources
            .last()
            .map_or(0, |last| last.start + last.text.len());
        // One more block holds the total, for a position past the end.
        let mut words = vec![0_u64; end / BLOCK_BITS + 2];
        for Source { text, start, .. } in sources {
            let offsets = text.match_indices('\n').map(|(offset, _)| offset);
            for position in offsets.chain([text.len()]).map(|offset| start + offset) {
                words[position / BLOCK_BITS] |= 1 << (position % BLOCK_BITS);
            }
        }

        let mut total = 0;
        let block = |bits: u64| {
            let rank = total;
            total += bits.count_ones() as usize;
            Block { bits, rank }
        };
        Self(words.into_iter().map(block).collect())
    }

    /// Returns how many line breaks there are before `position`.
    pub(super) fn before(&self, position: usize) -> usize {
        let Block { bits, rank } = self.0[(position / BLOCK_BITS).min(self.0.len() - 1)];
        let earlier = (1 << (position % BLOCK_BITS)) - 1;
        rank + (bits & earlier).count_ones() as usize
    }
}
