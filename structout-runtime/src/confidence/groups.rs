//! Sorts the entries of several samples' lists or maps into groups that stand for one thing.

use std::cmp::Reverse;
use std::collections::HashMap;

use structout_core::tree::{Style, Tree, Value};

use crate::pairing::{Facts, Matching, count_shared_facts};

/// A list's item, or a map's key and value.
pub(super) struct Entry<'a> {
    /// Which list it is in, and where.
    pub(super) list: usize,
    pub(super) position: usize,
    pub(super) parts: &'a [Tree],
}

fn add_facts(tree: &Tree, path: &str, facts: &mut Facts) {
    match &tree.value {
        Value::Null | Value::Absent | Value::Decoy => {}
        Value::Object(members) => {
            for (name, member) in members {
                add_facts(member, &format!("{path}.{name}"), facts);
            }
        }
        _ if tree.parts().next().is_none() => {
            facts.push(format!("{path}={}", tree.to_sorted_text(Style::Normal)))
        }
        _ => {
            for part in tree.parts() {
                add_facts(part, path, facts);
            }
        }
    }
}

/// Of an item, or of a map's key.
fn facts(entry: &[Tree]) -> Facts {
    let mut facts = Facts::new();
    add_facts(&entry[0], "", &mut facts);
    facts.sort();
    facts.dedup();
    facts
}

fn entries(tree: &Tree) -> Vec<&[Tree]> {
    match &tree.value {
        Value::Map(entries) | Value::Spliced(entries) => {
            entries.iter().map(|entry| &entry[..]).collect()
        }
        _ => tree.items().chunks(1).collect(),
    }
}

/// A group has at most one entry of each list, in the lists' order. The first list's groups come first, in its order.
pub(super) fn groups<'a>(lists: &[&'a Tree]) -> Vec<Vec<Entry<'a>>> {
    // Equal entries first. A list's second copy of one goes with the others' second copies.
    let mut groups = Vec::<(Facts, Vec<Entry<'a>>)>::new();
    let mut known = HashMap::new();
    for (list, tree) in lists.iter().enumerate() {
        let mut copies = HashMap::<Facts, usize>::new();
        for (position, parts) in entries(tree).into_iter().enumerate() {
            let facts = facts(parts);
            let copy = copies.entry(facts.clone()).or_default();
            *copy += 1;
            let group = *known.entry((facts.clone(), *copy)).or_insert(groups.len());
            if group == groups.len() {
                groups.push((facts, Vec::new()));
            }
            groups[group].1.push(Entry {
                list,
                position,
                parts,
            });
        }
    }
    for list in 0..lists.len() {
        join_alike(&mut groups, list, lists.len());
    }
    let mut groups: Vec<_> = groups
        .into_iter()
        .map(|(_, entries)| entries)
        .filter(|group| !group.is_empty())
        .collect();
    for group in &mut groups {
        group.sort_by_key(|entry| entry.list);
    }
    groups.sort_by_key(|group| (group[0].list, group[0].position));
    groups
}

/// An order that agrees with every list, as far as there is one. Where lists differ, the earliest decides.
pub(super) fn in_order(groups: Vec<Vec<Entry<'_>>>, lists: usize) -> Vec<Vec<Entry<'_>>> {
    // Each list's groups, with the next one last.
    let mut waiting = vec![Vec::new(); lists];
    for (at, group) in groups.iter().enumerate() {
        for entry in group {
            waiting[entry.list].push((Reverse(entry.position), at));
        }
    }
    for list in &mut waiting {
        list.sort_unstable();
    }
    let mut groups: Vec<_> = groups.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    loop {
        for list in &mut waiting {
            while list.pop_if(|(_, at)| groups[*at].is_none()).is_some() {}
        }
        let next_of = |list: usize| waiting[list].last().map(|(_, at)| *at);
        let is_next_in_all = |at: &usize| {
            groups[*at]
                .iter()
                .flatten()
                .all(|entry| next_of(entry.list) == Some(*at))
        };
        let agreed = (0..lists).filter_map(next_of).find(is_next_in_all);
        let Some(next) = agreed.or((0..lists).find_map(next_of)) else {
            return ordered;
        };
        ordered.extend(groups[next].take());
    }
}

/// Moves each record of `list` that most lists lack to a group, no smaller, that has half of its values.
fn join_alike(groups: &mut [(Facts, Vec<Entry<'_>>)], list: usize, lists: usize) {
    let mut lonely = Vec::new();
    let mut open = Vec::new();
    for (at, (_, entries)) in groups.iter().enumerate() {
        match entries.iter().position(|entry| entry.list == list) {
            Some(own) if entries.len() * 2 <= lists => lonely.push((at, own)),
            None if !entries.is_empty() => open.push(at),
            _ => {}
        }
    }
    let own_facts: Vec<Facts> = lonely.iter().map(|(at, _)| groups[*at].0.clone()).collect();
    let open_facts: Vec<Facts> = open.iter().map(|at| groups[*at].0.clone()).collect();
    let matching = Matching::by_shared_facts(&own_facts, &open_facts);
    for (left, (from, own)) in lonely.into_iter().enumerate() {
        let Some(right) = matching.right_of(left) else {
            continue;
        };
        let to = open[right];
        let shared = count_shared_facts(&own_facts[left], &open_facts[right]);
        if shared * 2 >= groups[from].0.len().min(groups[to].0.len())
            && groups[to].1.len() >= groups[from].1.len()
        {
            let entry = groups[from].1.remove(own);
            groups[to].1.push(entry);
        }
    }
}
