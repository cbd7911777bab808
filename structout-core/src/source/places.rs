//! The result of a search: the places, or ranges in the sources, at which a value stands.
//!
//! A position is a byte offset in all the sources laid end to end. The window is those positions
//! that the model was shown, which for a chunk is not all of them.

use std::ops::Range;
use std::sync::Arc;

/// Where a value stands in the sources.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// The positions of the value's text.
    pub(crate) range: Range<usize>,
    /// True if the text there can also be read in another way.
    pub(crate) is_doubtful: bool,
}

/// The places of one value, in order of position.
#[derive(Clone)]
pub struct Places {
    pub(super) all: Arc<[Place]>,
    /// The ranges of indexes into `all` whose places lie in the window.
    pub(super) shown: Vec<Range<usize>>,
}

impl Places {
    /// Returns how many places the value has in all the sources, whatever the window.
    pub(crate) fn total(&self) -> usize {
        self.all.len()
    }

    /// Returns true if the value has no place in the window.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns how many places the value has in the window.
    pub fn len(&self) -> usize {
        self.shown.iter().map(Range::len).sum()
    }

    /// Keeps only the places from the position `start` on, if there are any.
    pub(crate) fn preferably_from(mut self, start: usize) -> Self {
        let first = self.all.partition_point(|place| place.range.start < start);
        let has_later = |shown: &Range<usize>| shown.end > first.max(shown.start);
        if self.shown.iter().any(has_later) {
            for shown in &mut self.shown {
                shown.start = first.clamp(shown.start, shown.end);
            }
        }
        self
    }

    /// Keeps only the places for which `keep` returns true.
    pub(crate) fn retain(mut self, keep: impl Fn(&Place) -> bool) -> Self {
        let indexes = self.shown.iter().cloned().flatten();
        self.shown = indexes
            .filter(|index| keep(&self.all[*index]))
            .map(|index| index..index + 1)
            .collect();
        self
    }

    /// Returns the places in the window, in order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Place> {
        self.split(0).1
    }

    /// Returns the places that start before `position`, nearest first, and then the others in
    /// order.
    pub(crate) fn split(
        &self,
        position: usize,
    ) -> (impl Iterator<Item = &Place>, impl Iterator<Item = &Place>) {
        let split = self
            .all
            .partition_point(|place| place.range.start < position);
        let before = self
            .shown
            .iter()
            .flat_map(move |shown| shown.start..shown.end.min(split))
            .rev();
        let after = self
            .shown
            .iter()
            .flat_map(move |shown| shown.start.max(split)..shown.end);
        (
            before.map(|index| &self.all[index]),
            after.map(|index| &self.all[index]),
        )
    }
}
