//! Bipartite matching: pairs the items of two lists, called left and right, one to one.
//!
//! - [`Matching::by_equality`] is for equal items. A run finds with it the items that a re-ask has
//!   dropped.
//! - [`Matching::by_shared_facts`] is for items that are more or less alike, and is greedy. Votes
//!   align their samples' lists with it, and evaluations give partial credit.
//! - [`Matching::maximize`] is for items that either fit each other or do not, and finds a maximum
//!   matching. Evaluations pair labels with list items and tool calls by it, and a run finds the
//!   items that a re-ask has shortened.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// A fact is ignored when more unmatched items than this have it. It would not tell them apart, and
/// would make the number of candidate pairs quadratic.
const MAX_ITEMS_PER_FACT: usize = 100;

/// The values that an item states, each after its path, such as `price=12`. They are sorted and
/// have no repeats.
pub(crate) type Facts = Vec<String>;

/// Pairs of indices into a left and a right list. No index is in two pairs.
pub(crate) struct Matching {
    right_of: Vec<Option<usize>>,
    left_of: Vec<Option<usize>>,
}

impl Matching {
    /// Returns a matching with no pairs, for lists of these lengths.
    pub(crate) fn empty(left_len: usize, right_len: usize) -> Self {
        Self {
            right_of: vec![None; left_len],
            left_of: vec![None; right_len],
        }
    }

    /// Matches equal items. The second copy of an item on the left gets the second on the right.
    pub(crate) fn by_equality<T: Eq + Hash>(left_items: &[T], right_items: &[T]) -> Self {
        let mut unmatched = HashMap::<&T, VecDeque<usize>>::new();
        for (right, item) in right_items.iter().enumerate() {
            unmatched.entry(item).or_default().push_back(right);
        }

        let mut matching = Self::empty(left_items.len(), right_items.len());
        for (left, item) in left_items.iter().enumerate() {
            if let Some(right) = unmatched.get_mut(item).and_then(VecDeque::pop_front) {
                matching.insert(left, right);
            }
        }
        matching
    }

    /// Matches equal items first, and then those that share the most facts. A tie goes to the pair
    /// whose indices are closest.
    pub(crate) fn by_shared_facts(left_items: &[Facts], right_items: &[Facts]) -> Self {
        let mut matching = Self::by_equality(left_items, right_items);

        let mut candidates = matching.unmatched_with_shared_fact(left_items, right_items);
        candidates.sort_by_cached_key(|&(left, right)| {
            let shared = count_shared_facts(&left_items[left], &right_items[right]);
            (Reverse(shared), left.abs_diff(right), left, right)
        });

        for (left, right) in candidates {
            if matching.right_of(left).is_none() && matching.left_of(right).is_none() {
                matching.insert(left, right);
            }
        }
        matching
    }

    /// Returns each `(left, right)` of unmatched items that share a fact, by an inverted index.
    fn unmatched_with_shared_fact(
        &self,
        left_items: &[Facts],
        right_items: &[Facts],
    ) -> Vec<(usize, usize)> {
        let mut postings = HashMap::<&str, Vec<usize>>::new();
        for right in self.unmatched_rights() {
            for fact in &right_items[right] {
                postings.entry(fact).or_default().push(right);
            }
        }
        postings.retain(|_, rights| rights.len() <= MAX_ITEMS_PER_FACT);

        let mut pairs = Vec::new();
        for left in self.unmatched_lefts() {
            let facts = &left_items[left];
            let found = facts.iter().filter_map(|fact| postings.get(fact.as_str()));
            let mut rights: Vec<usize> = found.flatten().copied().collect();
            rights.sort_unstable();
            rights.dedup();
            pairs.extend(rights.into_iter().map(|right| (left, right)));
        }
        pairs
    }

    /// Matches as many of `lefts` with `rights` as `fits(left, right)` allows, by Kuhn's algorithm.
    /// An item that is matched stays so, but may get another partner.
    pub(crate) fn maximize(
        &mut self,
        lefts: &[usize],
        rights: &[usize],
        fits: &dyn Fn(usize, usize) -> bool,
    ) {
        let is_unmatched = |right: &&usize| self.left_of(**right).is_none();
        let mut unmatched_rights = rights.iter().filter(is_unmatched).count();

        // An item that a failed search has reached stays a dead end until a search succeeds.
        let mut reached_from = HashMap::new();
        for &start in lefts {
            if unmatched_rights == 0 || self.right_of(start).is_some() {
                continue;
            }
            let mut next = self.find_augmenting_path(start, rights, fits, &mut reached_from);
            if next.is_none() {
                continue;
            }

            // Back along the path, each left item takes the right item that it reached, and frees
            // its earlier partner.
            while let Some(right) = next {
                let left = reached_from[&right];
                next = self.right_of(left);
                self.insert(left, right);
            }
            reached_from.clear();
            unmatched_rights -= 1;
        }
    }

    /// Searches from the left item `start`, through existing pairs, for an unmatched right item,
    /// and returns it. `reached_from` records the left item from which each right one was reached.
    fn find_augmenting_path(
        &self,
        start: usize,
        rights: &[usize],
        fits: &dyn Fn(usize, usize) -> bool,
        reached_from: &mut HashMap<usize, usize>,
    ) -> Option<usize> {
        let mut pending = vec![start];
        while let Some(left) = pending.pop() {
            for &right in rights {
                if reached_from.contains_key(&right) || !fits(left, right) {
                    continue;
                }
                reached_from.insert(right, left);
                match self.left_of(right) {
                    Some(partner) => pending.push(partner),
                    None => return Some(right),
                }
            }
        }
        None
    }

    /// Makes two items each other's partner. It does not unlink a partner that either had before.
    pub(crate) fn insert(&mut self, left: usize, right: usize) {
        self.right_of[left] = Some(right);
        self.left_of[right] = Some(left);
    }

    /// Returns the partner of a left item.
    pub(crate) fn right_of(&self, left: usize) -> Option<usize> {
        self.right_of[left]
    }

    /// Returns the partner of a right item.
    pub(crate) fn left_of(&self, right: usize) -> Option<usize> {
        self.left_of[right]
    }

    /// Returns the left items that have no partner, in order.
    pub(crate) fn unmatched_lefts(&self) -> impl Iterator<Item = usize> {
        (0..self.right_of.len()).filter(|left| self.right_of(*left).is_none())
    }

    /// Returns the right items that have no partner, in order.
    pub(crate) fn unmatched_rights(&self) -> impl Iterator<Item = usize> {
        (0..self.left_of.len()).filter(|right| self.left_of(*right).is_none())
    }

    /// Returns the number of pairs.
    #[cfg(feature = "eval")]
    pub(crate) fn pair_count(&self) -> usize {
        self.right_of.iter().flatten().count()
    }
}

/// Returns the number of facts that two items have in common.
pub(crate) fn count_shared_facts(left: &Facts, right: &Facts) -> usize {
    let is_shared = |fact: &&String| right.binary_search(fact).is_ok();
    left.iter().filter(is_shared).count()
}
