//! Several samples of one answer: what most of them say, and how many agree with each part.

use structout_core::tree::{Style, Tree, Value};

use super::groups::{Entry, groups, in_order};

/// The same for samples that agree here. Those of a list or an object may still differ within.
fn ballot(tree: &Tree) -> String {
    match &tree.value {
        Value::Object(members) => members
            .iter()
            .fold("object".to_owned(), |names, (name, _)| names + " " + name),
        Value::List(_) => "list".to_owned(),
        Value::Tuple(members) => format!("tuple {}", members.len()),
        Value::Map(_) | Value::Spliced(_) => "map".to_owned(),
        _ => tree.to_sorted_text(Style::Normal),
    }
}

/// The parts at one position of each of these.
fn column<'a>(rows: impl Iterator<Item = &'a Tree>, at: usize) -> Vec<&'a Tree> {
    rows.filter_map(|row| row.parts().nth(at)).collect()
}

/// The first of those that have the commonest text, and how many have it.
fn commonest(texts: &[String]) -> (usize, usize) {
    let counts = texts
        .iter()
        .map(|text| texts.iter().filter(|other| *other == text).count());
    counts
        .enumerate()
        .rev()
        .max_by_key(|(_, count)| *count)
        .unwrap_or_default()
}

/// What most samples say, part by part. A tie goes to the earliest.
pub(crate) fn majority(samples: &[&Tree]) -> Tree {
    let ballots: Vec<String> = samples.iter().map(|sample| ballot(sample)).collect();
    let Some(winner) = ballots.get(commonest(&ballots).0) else {
        return Tree::default();
    };
    let mut agreeing = Vec::new();
    for (sample, ballot) in samples.iter().zip(&ballots) {
        if ballot == winner {
            agreeing.push(*sample);
        }
    }
    if is_collection(agreeing[0]) {
        return majority_of_entries(agreeing);
    }
    let mut tree = agreeing[0].clone();
    for (at, part) in tree.parts_mut().enumerate() {
        *part = majority(&column(agreeing.iter().copied(), at));
    }
    tree
}

/// The entries that most lists or maps have, in the order of the commonest one.
fn majority_of_entries(mut lists: Vec<&Tree>) -> Tree {
    let (leader, count) = commonest(
        &lists
            .iter()
            .map(|list| list.to_sorted_text(Style::Normal))
            .collect::<Vec<_>>(),
    );
    lists[..=leader].rotate_right(1);
    let mut tree = lists[0].clone();
    let mut kept = groups(&lists);
    kept.retain(|group| group.len() * 2 + usize::from(group[0].list == 0) > lists.len());
    // Samples that word their items differently have not said that there are none.
    if count * 2 > lists.len() || kept.is_empty() {
        return tree;
    }
    let kept = in_order(kept, lists.len());
    let voted = |group: &[Entry<'_>], at: usize| {
        majority(
            &group
                .iter()
                .map(|entry| &entry.parts[at])
                .collect::<Vec<_>>(),
        )
    };
    match &mut tree.value {
        Value::List(items) => *items = kept.iter().map(|group| voted(group, 0)).collect(),
        Value::Map(entries) | Value::Spliced(entries) => {
            *entries = kept
                .iter()
                .map(|group| [voted(group, 0), voted(group, 1)])
                .collect();
        }
        _ => {}
    }
    tree
}

fn is_collection(tree: &Tree) -> bool {
    matches!(
        tree.value,
        Value::List(_) | Value::Map(_) | Value::Spliced(_)
    )
}

/// Gives each part of `answer` the share of `total` samples that agree with it.
pub(crate) fn count_votes(answer: &mut Tree, samples: &[&Tree], total: usize) {
    let own = ballot(answer);
    let agreeing: Vec<&Tree> = samples
        .iter()
        .copied()
        .filter(|sample| ballot(sample) == own)
        .collect();
    let mut votes = agreeing.len();
    if is_collection(answer) {
        votes = count_entries(answer, &agreeing, total);
    } else {
        for (at, part) in answer.parts_mut().enumerate() {
            count_votes(part, &column(agreeing.iter().copied(), at), total);
        }
    }
    answer.confidence = Some(votes as f64 / total as f64);
}

/// Counts the votes for each entry, and gives the number of samples that have no other entry and no other order.
fn count_entries(answer: &mut Tree, samples: &[&Tree], total: usize) -> usize {
    let given = answer.clone();
    let is_ordered = matches!(given.value, Value::List(_)) && !given.is_set;
    let lists: Vec<&Tree> = [&given]
        .into_iter()
        .chain(samples.iter().copied())
        .collect();
    let mut agrees = vec![true; lists.len()];
    let mut last_positions = vec![0; lists.len()];
    let mut parts = answer.parts_mut();
    for group in groups(&lists) {
        let is_given = group[0].list == 0;
        for entry in &group {
            let last = std::mem::replace(&mut last_positions[entry.list], entry.position);
            agrees[entry.list] &= is_given && (!is_ordered || last <= entry.position);
        }
        if is_given {
            for (at, part) in parts.by_ref().take(group[0].parts.len()).enumerate() {
                count_votes(
                    part,
                    &group[1..]
                        .iter()
                        .map(|entry| &entry.parts[at])
                        .collect::<Vec<_>>(),
                    total,
                );
            }
        }
    }
    agrees[1..].iter().filter(|agrees| **agrees).count()
}
