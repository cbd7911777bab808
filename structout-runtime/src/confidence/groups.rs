//! Aligns the lists or maps of several samples, by grouping the entries that stand for one thing.
//!
//! Entries are compared by their facts, which are a `path=value` text for each of their leaves. Two
//! invoice lines with the same name and different prices share one fact of two.

use std::cmp::Reverse;
use std::collections::HashMap;

use structout_core::source::normalized_words;
use structout_core::tree::{Style, Tree, Value};

use crate::bipartite_matching::{Facts, Matching, count_shared_facts};

/// A list's item, or a map's key and value.
pub(super) struct Entry<'a> {
    /// The index of the list or map that the entry is in, among those that are being aligned.
    pub(super) list: usize,
    /// The entry's index within that list or map.
    pub(super) position: usize,
    /// The item alone, or the key and then the value.
    pub(super) parts: &'a [Tree],
}

/// The entries that stand for one thing. There is at most one from each list, in the lists' order.
pub(super) type Group<'a> = Vec<Entry<'a>>;

/// A group that is still being built.
struct Draft<'a> {
    /// The [`loose_facts`] of the entry that started the group.
    facts: Facts,
    entries: Vec<Entry<'a>>,
}

/// Groups the entries of several lists or maps: equal entries first, and then similar ones. The
/// groups that have an entry of the first list come first, in that list's order.
pub(super) fn group_entries<'a>(lists: &[&'a Tree]) -> Vec<Group<'a>> {
    let mut drafts = group_equal_entries(lists);
    for list in 0..lists.len() {
        move_to_similar_groups(&mut drafts, list, lists.len());
    }

    let mut groups: Vec<Group<'a>> = drafts.into_iter().map(|draft| draft.entries).collect();
    groups.retain(|group| !group.is_empty());
    for group in &mut groups {
        group.sort_by_key(|entry| entry.list);
    }
    groups.sort_by_key(|group| (group[0].list, group[0].position));
    groups
}

/// Groups equal entries. A list's second copy of an entry goes with the other lists' second copies.
fn group_equal_entries<'a>(lists: &[&'a Tree]) -> Vec<Draft<'a>> {
    let mut drafts = Vec::new();
    let mut draft_indices = HashMap::new();
    for (list, tree) in lists.iter().enumerate() {
        let mut copies = HashMap::<Facts, usize>::new();
        for (position, parts) in parts_of_entries(tree).into_iter().enumerate() {
            // A map's entry is identified by its key alone.
            let facts = facts_of(&parts[0]);
            let copy = copies.entry(facts.clone()).or_default();
            *copy += 1;

            let key = (facts.clone(), *copy);
            let index = *draft_indices.entry(key).or_insert(drafts.len());
            if index == drafts.len() {
                drafts.push(Draft {
                    facts: loose_facts(parts, &facts),
                    entries: Vec::new(),
                });
            }
            drafts[index].entries.push(Entry {
                list,
                position,
                parts,
            });
        }
    }
    drafts
}

/// Moves the entries of `list` that few lists agree with to similar groups. An entry moves only if
/// its group has no majority, and only to a group that is no smaller. Two groups are similar if
/// they share at least half the facts of the one that has fewer.
fn move_to_similar_groups(drafts: &mut [Draft<'_>], list: usize, list_count: usize) {
    // A source is a group that has an entry of this list and no majority. A target is a group that
    // has no entry of this list.
    let mut sources = Vec::new();
    let mut targets = Vec::new();
    for (index, Draft { entries, .. }) in drafts.iter().enumerate() {
        match entries.iter().position(|entry| entry.list == list) {
            Some(entry_index) if entries.len() * 2 <= list_count => {
                sources.push((index, entry_index))
            }
            None if !entries.is_empty() => targets.push(index),
            _ => {}
        }
    }

    let facts = |index: usize| drafts[index].facts.clone();
    let source_facts: Vec<Facts> = sources.iter().map(|&(index, _)| facts(index)).collect();
    let target_facts: Vec<Facts> = targets.iter().map(|&index| facts(index)).collect();
    let matching = Matching::by_shared_facts(&source_facts, &target_facts);

    for (left, (source, entry_index)) in sources.into_iter().enumerate() {
        let Some(target) = matching.right_of(left).map(|right| targets[right]) else {
            continue;
        };
        let from = &drafts[source];
        let to = &drafts[target];
        let shared = count_shared_facts(&from.facts, &to.facts);
        let is_similar = shared * 2 >= from.facts.len().min(to.facts.len());
        if is_similar && to.entries.len() >= from.entries.len() {
            let entry = drafts[source].entries.remove(entry_index);
            drafts[target].entries.push(entry);
        }
    }
}

/// Sorts groups topologically, into an order that agrees with every list as far as there is one.
/// Where the lists disagree, the earliest list decides.
pub(super) fn in_consensus_order(groups: Vec<Group<'_>>, list_count: usize) -> Vec<Group<'_>> {
    // Each list has a stack of the indices of its groups, with its first entry's group on top.
    let mut stacks = vec![Vec::new(); list_count];
    for (index, group) in groups.iter().enumerate() {
        for entry in group {
            stacks[entry.list].push((Reverse(entry.position), index));
        }
    }
    for stack in &mut stacks {
        stack.sort_unstable();
    }

    let mut remaining: Vec<_> = groups.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    loop {
        // Groups that are already placed come off the stacks.
        for stack in &mut stacks {
            while stack.pop_if(|(_, top)| remaining[*top].is_none()).is_some() {}
        }

        let top_of = |list: usize| stacks[list].last().map(|(_, index)| *index);
        let is_next_in_all_its_lists = |index: &usize| {
            let mut entries = remaining[*index].iter().flatten();
            entries.all(|entry| top_of(entry.list) == Some(*index))
        };
        let agreed = (0..list_count)
            .filter_map(top_of)
            .find(is_next_in_all_its_lists);
        let Some(next) = agreed.or((0..list_count).find_map(top_of)) else {
            return ordered;
        };
        ordered.extend(remaining[next].take());
    }
}

/// Returns the [`Entry::parts`] of each entry of a list or a map.
fn parts_of_entries(tree: &Tree) -> Vec<&[Tree]> {
    match &tree.value {
        Value::Map(entries) | Value::Flattened(entries) => {
            entries.iter().map(|entry| &entry[..]).collect()
        }
        _ => tree.items().chunks(1).collect(),
    }
}

/// Returns a tree's facts, sorted and without repeats.
fn facts_of(tree: &Tree) -> Facts {
    let mut facts = Facts::new();
    add_facts(tree, "", &mut facts);
    sorted(facts)
}

/// Returns what an entry's similarity is judged by: its `facts` in lower case, or the words of an
/// item that is only a text.
fn loose_facts(parts: &[Tree], facts: &Facts) -> Facts {
    let words = match parts {
        [item] => item.text().map(normalized_words),
        _ => None,
    };
    sorted(match words {
        Some(words) => words.split(' ').map(str::to_owned).collect(),
        None => facts.iter().map(|fact| fact.to_lowercase()).collect(),
    })
}

fn sorted(mut facts: Facts) -> Facts {
    facts.sort();
    facts.dedup();
    facts
}

/// Adds `path=value` for each leaf of the tree that is not null. Paths have no list indices.
fn add_facts(tree: &Tree, path: &str, facts: &mut Facts) {
    match &tree.value {
        Value::Null | Value::Absent | Value::Decoy => {}
        Value::Object(members) => {
            for (name, member) in members {
                add_facts(member, &format!("{path}.{name}"), facts);
            }
        }
        _ if tree.parts().next().is_none() => {
            facts.push(format!("{path}={}", tree.to_sorted_text(Style::Canonical)))
        }
        _ => {
            for part in tree.parts() {
                add_facts(part, path, facts);
            }
        }
    }
}
