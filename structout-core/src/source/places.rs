//! The result of a search: the places, or ranges in the sources, at which a value stands.
//!
//! A position is a byte offset in all the sources laid end to end. The window is those positions
//! that the model was shown, which for a chunk is not all of them.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// How many places on each side of the last search's result are searched before all the others.
const NEAR_PLACES: usize = 4;

/// Where a value stands in the sources.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// The positions of the value's text.
    pub(crate) range: Range<usize>,
    /// True if the text there can also be read in another way.
    pub(crate) is_doubtful: bool,
    /// True if the text's only other reading is no integer, as with `1,200`.
    pub(crate) is_sure_as_integer: bool,
}

/// All the places of one value, in order of position.
#[derive(Default)]
pub(super) struct SortedPlaces {
    places: Vec<Place>,
    /// The result of the last search. An answer goes through its document in order, so the next
    /// result is near it. A search of the whole list would miss the processor's cache at each step.
    last_found: AtomicUsize,
}

impl SortedPlaces {
    /// Sorts `places` and keeps one for each start, preferring one that is not doubtful.
    pub(super) fn new(mut places: Vec<Place>) -> Arc<Self> {
        places.sort_by_key(|place| (place.range.start, place.is_doubtful));
        places.dedup_by_key(|place| place.range.start);
        Arc::new(Self {
            places,
            last_found: AtomicUsize::new(0),
        })
    }

    /// Returns the index of the first place for which `is_before` is false, as a slice's
    /// `partition_point` does.
    fn search(&self, is_before: impl Fn(&Place) -> bool) -> usize {
        let last = self.last_found.load(Ordering::Relaxed);
        let near = last.saturating_sub(NEAR_PLACES)..self.len().min(last + NEAR_PLACES);
        let is_near = self[..near.start].last().is_none_or(&is_before)
            && !self.get(near.end).is_some_and(&is_before);

        let searched = if is_near { near } else { 0..self.len() };
        let found = searched.start + self[searched].partition_point(is_before);
        self.last_found.store(found, Ordering::Relaxed);
        found
    }

    /// Returns the indexes of the places that lie within these positions.
    pub(super) fn indexes_within(&self, range: &Range<usize>) -> Range<usize> {
        let first = self.search(|place| place.range.start < range.start);
        let end =
            self.search(|place| place.range.start < range.start || place.range.end <= range.end);
        first..end
    }
}

impl Deref for SortedPlaces {
    type Target = [Place];

    fn deref(&self) -> &[Place] {
        &self.places
    }
}

/// The places of one value, and which of them are in the window.
#[derive(Clone)]
pub struct Places {
    pub(super) all: Arc<SortedPlaces>,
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
        if start == 0 {
            return self;
        }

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
        let indexes = self.shown.iter().cloned().flatten();
        indexes.map(|index| &self.all[index])
    }

    /// Returns the positions of the places in the window, in order.
    pub fn ranges(&self) -> impl Iterator<Item = &Range<usize>> {
        self.iter().map(|place| &place.range)
    }

    /// Returns the places that start before `position`, nearest first, and then the others in
    /// order.
    pub(crate) fn split(
        &self,
        position: usize,
    ) -> (impl Iterator<Item = &Place>, impl Iterator<Item = &Place>) {
        let split = self.all.search(|place| place.range.start < position);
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
