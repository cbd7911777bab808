//! Self-consistency: the majority vote of several samples of one answer, and the share of the
//! samples that agree with each part of it.
//!
//! A tree's parts are its children: an object's fields, a list's items, or a map's keys and values.

use std::cmp::Reverse;

use structout_core::tree::{Omission, Style, Tree, Value};

use super::groups::{Entry, group_entries, in_consensus_order};

/// Returns a sample's vote on one value, as a text that is equal for samples that agree. Lists and
/// objects with the same ballot may still differ in their parts.
fn ballot(tree: &Tree) -> String {
    match &tree.value {
        Value::Object(members) => members
            .iter()
            .fold("object".to_owned(), |names, (name, _)| names + " " + name),
        Value::List(_) => "list".to_owned(),
        Value::Tuple(members) => format!("tuple {}", members.len()),
        Value::Map(_) | Value::Flattened(_) => "map".to_owned(),
        // This field has a default that is not null, so leaving it out is no vote for null.
        Value::Absent if tree.omission == Omission::Default => "default".to_owned(),
        _ => tree.to_sorted_text(Style::Canonical),
    }
}

/// Returns the part at `index` of each tree.
fn parts_at<'a>(trees: &[&'a Tree], index: usize) -> Vec<&'a Tree> {
    trees
        .iter()
        .filter_map(|tree| tree.parts().nth(index))
        .collect()
}

/// Returns the part at `index` of each entry.
fn entry_parts_at<'a>(entries: &[Entry<'a>], index: usize) -> Vec<&'a Tree> {
    entries.iter().map(|entry| &entry.parts[index]).collect()
}

/// Returns the first index of the most common text, and how often that text occurs.
fn most_common(texts: &[String]) -> (usize, usize) {
    let count = |text| texts.iter().filter(|other| *other == text).count();
    // `max_by_key` returns the last of equal maxima, so the search runs backwards.
    let counts = texts.iter().map(count).enumerate().rev();
    counts.max_by_key(|(_, count)| *count).unwrap_or_default()
}

/// Returns the index of the first sample with the winning ballot.
///
/// Samples that spell one value in several ways must not lose to a smaller group. So the vote is
/// first on whether there is a value, then on the value in any letter case, and last on its case.
fn winner(samples: &[&Tree], ballots: &[String]) -> usize {
    let is_stated = |index: &usize| !matches!(samples[*index].value, Value::Null | Value::Absent);
    let mut candidates: Vec<usize> = (0..samples.len()).collect();
    if candidates.iter().copied().filter(is_stated).count() * 2 > samples.len() {
        candidates.retain(is_stated);
    }

    let lowercase: Vec<_> = ballots.iter().map(|text| text.to_lowercase()).collect();
    let votes_among = |texts: &[String], index: usize| {
        let agreeing = texts.iter().filter(|text| **text == texts[index]);
        agreeing.count()
    };
    let best = candidates.into_iter().min_by_key(|index| {
        Reverse((
            votes_among(&lowercase, *index),
            votes_among(ballots, *index),
        ))
    });
    best.unwrap_or_default()
}

fn is_collection(tree: &Tree) -> bool {
    matches!(
        tree.value,
        Value::List(_) | Value::Map(_) | Value::Flattened(_)
    )
}

/// Returns what most samples say, part by part. A tie goes to the earliest sample.
pub(crate) fn majority(samples: &[&Tree]) -> Tree {
    let ballots: Vec<String> = samples.iter().map(|sample| ballot(sample)).collect();
    let Some(winner) = ballots.get(winner(samples, &ballots)) else {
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

    majority_of_fields(&agreeing)
}

/// Returns an object or a tuple with the fields that most of `records` have.
///
/// A field with no absolute majority is decided by the records that agree with the surer fields.
/// Otherwise an amount from some records could get the currency of the others.
fn majority_of_fields(records: &[&Tree]) -> Tree {
    let mut tree = records[0].clone();
    let votes_for = |index: usize| {
        let ballots: Vec<_> = parts_at(records, index).into_iter().map(ballot).collect();
        most_common(&ballots).1
    };
    let mut fields: Vec<_> = (tree.parts_mut().enumerate())
        .map(|(index, field)| (votes_for(index), index, field))
        .collect();
    fields.sort_by_key(|(votes, ..)| Reverse(*votes));

    let mut consistent = records.to_vec();
    for (votes, index, field) in fields {
        let voters = if votes * 2 > records.len() {
            records
        } else {
            &consistent
        };
        *field = majority(&parts_at(voters, index));

        let winner = ballot(field);
        let agrees = |record: &&Tree| {
            record
                .parts()
                .nth(index)
                .is_some_and(|own| ballot(own) == winner)
        };
        if consistent.iter().any(agrees) {
            consistent.retain(agrees);
        }
    }
    tree
}

/// Returns true if the `lost` samples could not have outvoted or tied with any part of `voted`,
/// which is the majority of the other `samples`. A lost sample is one that gave no answer. The
/// votes in `voted` must have been counted as shares of `total`.
pub(crate) fn is_decided(voted: &Tree, samples: &[&Tree], lost: usize, total: usize) -> bool {
    // The lost samples could all have had a value that no other has.
    if voted.min_confidence() <= Some(lost as f64 / total as f64) {
        return false;
    }

    // The lost samples could also all have agreed with any one of the others. They are put first,
    // since the earliest sample wins a tie.
    samples.iter().all(|rival| {
        let outcome = majority(&[&vec![*rival; lost], samples].concat());
        is_same_answer(&outcome, voted)
    })
}

/// Returns true if two trees count as one vote in every part.
pub(crate) fn is_same_answer(a: &Tree, b: &Tree) -> bool {
    let text = |tree: &Tree| {
        let mut tree = tree.clone();
        fill_in_nulls(&mut tree);
        tree.to_sorted_text(Style::Canonical)
    };
    text(a) == text(b)
}

/// Puts null in each field that was left out, if leaving it out means null.
fn fill_in_nulls(tree: &mut Tree) {
    if tree.value == Value::Absent && tree.omission == Omission::Null {
        tree.value = Value::Null;
    }
    tree.parts_mut().for_each(fill_in_nulls);
}

/// Returns a list or map of the entries that most of `lists` have.
fn majority_of_entries(mut lists: Vec<&Tree>) -> Tree {
    // The leader is the most common list. It goes first, where it breaks ties and decides the
    // order.
    let texts: Vec<String> = lists
        .iter()
        .map(|list| list.to_sorted_text(Style::Canonical))
        .collect();
    let (leader, leader_votes) = most_common(&texts);
    lists[..=leader].rotate_right(1);
    let mut tree = lists[0].clone();

    let mut kept = group_entries(&lists);
    // An entry is kept if most lists have it, or if half do and the leader is among them.
    kept.retain(|group| {
        let is_in_leader = group[0].list == 0;
        group.len() * 2 + usize::from(is_in_leader) > lists.len()
    });
    // The leader wins outright if it has a majority. It also wins if no entry has one, since
    // samples that word their items differently have not said that there are none.
    if leader_votes * 2 > lists.len() || kept.is_empty() {
        return tree;
    }

    let kept = in_consensus_order(kept, lists.len());
    let voted = |group: &[Entry<'_>], index: usize| majority(&entry_parts_at(group, index));
    match &mut tree.value {
        Value::List(items) => *items = kept.iter().map(|group| voted(group, 0)).collect(),
        Value::Map(entries) | Value::Flattened(entries) => {
            *entries = kept
                .iter()
                .map(|group| [voted(group, 0), voted(group, 1)])
                .collect();
        }
        _ => {}
    }
    tree
}

/// Sets the confidence of each part of `answer` to the share of `total` samples that agree with it.
pub(crate) fn count_votes(answer: &mut Tree, samples: &[&Tree], total: usize) {
    let answer_ballot = ballot(answer);
    let mut agreeing = samples.to_vec();
    agreeing.retain(|sample| ballot(sample) == answer_ballot);

    let votes = if is_collection(answer) {
        count_entry_votes(answer, &agreeing, total)
    } else {
        for (index, part) in answer.parts_mut().enumerate() {
            count_votes(part, &parts_at(&agreeing, index), total);
        }
        agreeing.len()
    };
    answer.confidence = Some(votes as f64 / total as f64);
}

/// Sets the confidence of each entry of a list or map. Returns the votes for the collection itself.
/// A sample votes for it unless it has an entry that the answer lacks, or has a list's entries in
/// another order.
fn count_entry_votes(answer: &mut Tree, samples: &[&Tree], total: usize) -> usize {
    let is_ordered = matches!(answer.value, Value::List(_)) && !answer.is_set;

    // The answer is list 0, so its entries' groups come first, in its order.
    let original = answer.clone();
    let mut lists = vec![&original];
    lists.extend(samples);

    let mut agrees = vec![true; lists.len()];
    let mut previous_positions = vec![0; lists.len()];
    let mut parts = answer.parts_mut();
    for group in group_entries(&lists) {
        let is_in_answer = group[0].list == 0;
        for entry in &group {
            let is_in_order = !is_ordered || previous_positions[entry.list] <= entry.position;
            agrees[entry.list] &= is_in_answer && is_in_order;
            previous_positions[entry.list] = entry.position;
        }

        if is_in_answer {
            for (index, part) in parts.by_ref().take(group[0].parts.len()).enumerate() {
                count_votes(part, &entry_parts_at(&group[1..], index), total);
            }
        }
    }
    agrees[1..].iter().filter(|agrees| **agrees).count()
}
