//! Matches the items of two lists one to one, by the facts that they state.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

/// A fact that more unmatched items than this have in common says nothing of which is which.
const MOST_HOLDERS: usize = 100;

/// What an item states, such as `price=12`, sorted and with no repeats.
pub(crate) type Facts = Vec<String>;

/// For each of `left`, its match's position in `right` and how many facts the two share. Equal items are matched
/// first, and then those that share the most.
pub(crate) fn pair(left: &[Facts], right: &[Facts]) -> Vec<Option<(usize, usize)>> {
    let mut equal = HashMap::<&Facts, VecDeque<usize>>::new();
    for (at, facts) in right.iter().enumerate() {
        equal.entry(facts).or_default().push_back(at);
    }
    let mut is_taken = vec![false; right.len()];
    let mut matches = Vec::new();
    for facts in left {
        let found = equal.get_mut(facts).and_then(VecDeque::pop_front);
        if let Some(at) = found {
            is_taken[at] = true;
        }
        matches.push(found.map(|at| (at, facts.len())));
    }

    let mut holders = HashMap::<&str, Vec<usize>>::new();
    for (at, facts) in right.iter().enumerate().filter(|(at, _)| !is_taken[*at]) {
        for fact in facts {
            holders.entry(fact).or_default().push(at);
        }
    }
    holders.retain(|_, holders| holders.len() <= MOST_HOLDERS);
    let mut candidates = Vec::new();
    for (own, facts) in left
        .iter()
        .enumerate()
        .filter(|(own, _)| matches[*own].is_none())
    {
        let mut others: Vec<usize> = facts
            .iter()
            .filter_map(|fact| holders.get(fact.as_str()))
            .flatten()
            .copied()
            .collect();
        others.sort_unstable();
        others.dedup();
        for other in others {
            let shared = facts
                .iter()
                .filter(|fact| right[other].binary_search(fact).is_ok())
                .count();
            candidates.push((Reverse(shared), own.abs_diff(other), own, other));
        }
    }
    candidates.sort_unstable();
    for (Reverse(shared), _, own, other) in candidates {
        if matches[own].is_none() && !is_taken[other] {
            is_taken[other] = true;
            matches[own] = Some((other, shared));
        }
    }
    matches
}
