//! Stores evidence in a cache entry, and restores it. A chunked call finds each value's place, its
//! range in the sources, within one chunk. A later search of the whole input might choose another,
//! so the places are stored.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Quotes;
use crate::decode::Decoder;
use crate::schema::SharedContract;
use crate::source::{Source, Sources};
use crate::tree::{Located, Tree};

/// One value's [`Evidence`](super::Evidence) as a cache stores it. The fields' names are the stored
/// format.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredPlace {
    path: String,
    /// The source's index among the call's sources.
    source: usize,
    bytes: Range<usize>,
    /// How many other places have the value, which `Located` calls `other_count`.
    others: usize,
    /// True if the text can be read in another way, which `Located` calls `is_doubtful`.
    ambiguous: bool,
}

impl Quotes {
    /// Returns the places to store. The list is empty if no search has run yet, since a later one
    /// finds the same places.
    #[doc(hidden)]
    pub fn stored_places(&self) -> Vec<StoredPlace> {
        let Some(inner) = &self.0 else {
            return Vec::new();
        };
        let Some(placed) = inner.placed.get() else {
            return Vec::new();
        };

        let mut places = Vec::new();
        for (evidence, start) in placed.evidence.iter().zip(&placed.starts) {
            places.push(StoredPlace {
                path: evidence.path.clone(),
                source: Source::index_at(inner.sources.all(), *start),
                bytes: evidence.bytes.clone(),
                others: evidence.others,
                ambiguous: evidence.ambiguous,
            });
        }
        places
    }

    /// Rebuilds the evidence of a cached `answer` from its stored `places`. With none, they are
    /// searched for as usual.
    #[doc(hidden)]
    pub fn restored(
        contract: &SharedContract,
        sources: Sources,
        answer: &str,
        places: &[StoredPlace],
    ) -> Self {
        if places.is_empty() {
            return Self::of(contract, sources, answer);
        }

        let mut tree = Decoder::realigned_tree(contract, answer);
        let by_path: HashMap<_, _> = places
            .iter()
            .map(|place| (place.path.as_str(), place))
            .collect();
        let mut in_order = Vec::new();
        tree.walk(contract.wrapper.unwrap_or_default(), &mut |path, _| {
            in_order.push(by_path.get(path).and_then(|place| place.located(&sources)));
        });

        give_places(&mut tree, &mut in_order.into_iter());
        Self::from_placed_tree(contract, sources, tree)
    }
}

impl StoredPlace {
    /// Converts this to positions in `sources`. Returns `None` if it does not lie within them.
    fn located(&self, sources: &Sources) -> Option<Located> {
        let source = sources.all().get(self.source)?;
        source.text.get(self.bytes.clone())?;
        Some(Located {
            range: source.start + self.bytes.start..source.start + self.bytes.end,
            other_count: self.others,
            is_doubtful: self.ambiguous,
        })
    }
}

/// Sets the place of `tree` and of each value within it. `places` has an item for each, in the
/// order of a walk.
fn give_places(tree: &mut Tree, places: &mut impl Iterator<Item = Option<Located>>) {
    tree.place = places.next().flatten().map(Box::new);
    tree.parts_mut().for_each(|part| give_places(part, places));
}
