//! Several samples of one answer: what most of them say, and how many agree with each part.

use crate::pairing::{Facts, pair};
use crate::tree::{Style, Tree, Value};

/// The same for samples that agree here. Those of a list or an object may still differ within.
fn ballot(tree: &Tree) -> String {
    match &tree.value {
        Value::Object(members) => {
            members.iter().fold("object".to_owned(), |names, (name, _)| names + " " + name)
        }
        Value::List(_) => "list".to_owned(),
        Value::Tuple(members) => format!("tuple {}", members.len()),
        Value::Map(_) | Value::Spliced(_) => "map".to_owned(),
        _ => tree.to_sorted_text(Style::Normal),
    }
}

fn add_facts(tree: &Tree, path: &str, facts: &mut Facts) {
    match &tree.value {
        Value::Null | Value::Absent | Value::Decoy => {}
        Value::Object(members) => {
            for (name, member) in members {
                add_facts(member, &format!("{path}.{name}"), facts);
            }
        }
        _ if tree.parts().next().is_none() => facts.push(format!("{path}={}", ballot(tree))),
        _ => {
            for part in tree.parts() {
                add_facts(part, path, facts);
            }
        }
    }
}

/// A list's item, or a map's key and value.
type Entry<'a> = &'a [Tree];

fn entries(tree: &Tree) -> Vec<Entry<'_>> {
    match &tree.value {
        Value::Map(entries) | Value::Spliced(entries) => entries.iter().map(|entry| &entry[..]).collect(),
        _ => tree.items().chunks(1).collect(),
    }
}

/// Sorts the entries of several lists or maps into groups that stand for one thing. A group has at most one entry
/// of each, after that one's place in `lists`. The first list's entries keep their order, and each leads its group.
fn groups<'a>(lists: &[&'a Tree]) -> Vec<Vec<(usize, Entry<'a>)>> {
    let facts_of = |entry: Entry<'_>| {
        let mut facts = Facts::new();
        add_facts(&entry[0], "", &mut facts);
        facts.sort();
        facts.dedup();
        facts
    };
    let mut groups = Vec::<Vec<(usize, Entry<'a>)>>::new();
    for (sample, list) in lists.iter().enumerate() {
        let entries = entries(list);
        let own: Vec<Facts> = entries.iter().map(|entry| facts_of(entry)).collect();
        let known: Vec<Facts> = groups.iter().map(|group| facts_of(group[0].1)).collect();
        // A new group goes after that of the entry before it.
        let mut added = vec![Vec::new(); groups.len() + 1];
        let mut place = 0;
        for ((entry, facts), found) in entries.into_iter().zip(&own).zip(pair(&own, &known)) {
            match found {
                Some((group, shared)) if shared * 2 >= facts.len().min(known[group].len()) => {
                    groups[group].push((sample, entry));
                    place = group + 1;
                }
                _ => added[place].push(vec![(sample, entry)]),
            }
        }
        let mut earlier = std::mem::take(&mut groups).into_iter();
        for new in added {
            groups.extend(new);
            groups.extend(earlier.next());
        }
    }
    groups
}

/// The parts at one position of each of these.
fn column<'a>(rows: impl Iterator<Item = &'a Tree>, at: usize) -> Vec<&'a Tree> {
    rows.filter_map(|row| row.parts().nth(at)).collect()
}

/// What most samples say, part by part. A tie goes to the earliest.
pub(crate) fn majority(samples: &[&Tree]) -> Tree {
    let ballots: Vec<String> = samples.iter().map(|sample| ballot(sample)).collect();
    let support = |one: &&String| ballots.iter().filter(|other| other == one).count();
    let Some(winner) = ballots.iter().rev().max_by_key(support) else { return Tree::default() };
    let mut agreeing = Vec::new();
    for (sample, ballot) in samples.iter().zip(&ballots) {
        if ballot == winner {
            agreeing.push(*sample);
        }
    }
    let mut tree = agreeing[0].clone();
    let mut kept = groups(if is_collection(&tree) { &agreeing } else { &[] });
    kept.retain(|group| group.len() * 2 + usize::from(group[0].0 == 0) > agreeing.len());
    let voted = |group: &[(usize, Entry<'_>)], at: usize| {
        majority(&group.iter().map(|(_, entry)| &entry[at]).collect::<Vec<_>>())
    };
    match &mut tree.value {
        Value::List(items) => *items = kept.iter().map(|group| voted(group, 0)).collect(),
        Value::Map(entries) | Value::Spliced(entries) => {
            *entries = kept.iter().map(|group| [voted(group, 0), voted(group, 1)]).collect();
        }
        _ => {
            for (at, part) in tree.parts_mut().enumerate() {
                *part = majority(&column(agreeing.iter().copied(), at));
            }
        }
    }
    tree
}

fn is_collection(tree: &Tree) -> bool {
    matches!(tree.value, Value::List(_) | Value::Map(_) | Value::Spliced(_))
}

/// Gives each part of `answer` the share of `total` samples that agree with it. A list's own is the least share that
/// agrees with leaving an item out.
pub(crate) fn count_votes(answer: &mut Tree, samples: &[&Tree], total: usize) {
    let own = ballot(answer);
    let agreeing: Vec<&Tree> = samples.iter().copied().filter(|sample| ballot(sample) == own).collect();
    let mut votes = agreeing.len();
    if is_collection(answer) {
        let given = answer.clone();
        let lists: Vec<&Tree> = [&given].into_iter().chain(agreeing.iter().copied()).collect();
        let mut parts = answer.parts_mut();
        for group in groups(&lists) {
            let [(0, entry), others @ ..] = &group[..] else {
                votes = votes.min(agreeing.len() - group.len());
                continue;
            };
            for (at, part) in parts.by_ref().take(entry.len()).enumerate() {
                count_votes(part, &others.iter().map(|(_, other)| &other[at]).collect::<Vec<_>>(), total);
            }
        }
    } else {
        for (at, part) in answer.parts_mut().enumerate() {
            count_votes(part, &column(agreeing.iter().copied(), at), total);
        }
    }
    answer.confidence = Some(votes as f64 / total as f64);
}
