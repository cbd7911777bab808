//! Finds the items of one reply again in another, where their texts may be shorter.

use std::collections::{BTreeMap, HashMap, HashSet};

use structout_core::number::Num;
use structout_core::tree::{Style, Tree, Value};

/// A longer text is prose, which a brief answer may put in other words.
const LABEL_WORDS: usize = 3;
/// Past this many comparisons, only items with equal labels are found again.
const MAX_COMPARISONS: usize = 1_000_000;

/// The values by which an item is known, by the path of their field.
type Labels = BTreeMap<String, String>;

/// In scripts without spaces, about two characters make a word.
fn count_words(text: &str) -> usize {
    let wide = text.chars().filter(|c| c.len_utf8() > 2).count();
    text.split_whitespace().count().max(wide / 2)
}

/// An item's integers, flags and short texts. A float is an estimate as often as not, so it counts only by itself.
fn labels(item: &Tree) -> Labels {
    let (mut pending, mut labels) = (vec![(String::new(), item)], Labels::new());
    while let Some((path, part)) = pending.pop() {
        let label = match &part.value {
            Value::Text(text) if count_words(text) > LABEL_WORDS => None,
            Value::Text(text) if part.normal.is_none() => Some(text.to_lowercase()),
            Value::Number(Num::Float(_) | Num::Single(_)) if !path.is_empty() => None,
            Value::Text(_) | Value::Number(_) | Value::Bool(_) => {
                Some(part.to_sorted_text(Style::Normal))
            }
            _ => None,
        };
        pending.extend(
            part.members()
                .iter()
                .map(|(name, member)| (format!("{path}.{name}"), member)),
        );
        labels.extend(label.map(|label| (path, label)));
    }
    labels
}

/// Whether a label is the same as before, or is some of its words.
fn is_kept(before: &str, now: &str) -> bool {
    now.split_whitespace()
        .all(|word| before.split_whitespace().any(|known| known == word))
        && !now.is_empty()
}

/// For each of `wanted`, its place among `offered`. No place is given twice.
pub(super) fn counterparts(wanted: &[&Tree], offered: &[&Tree]) -> Vec<Option<usize>> {
    let [wanted, offered] =
        [wanted, offered].map(|items| items.iter().map(|item| labels(item)).collect::<Vec<_>>());
    let mut free = HashMap::<_, Vec<_>>::new();
    offered
        .iter()
        .enumerate()
        .rev()
        .for_each(|(place, labels)| free.entry(labels).or_default().push(place));
    let mut places: Vec<_> = wanted
        .iter()
        .map(|labels| free.get_mut(labels)?.pop())
        .collect();

    let mut free: Vec<_> = free.into_values().flatten().collect();
    free.sort_unstable();
    let mut open: Vec<_> = (0..wanted.len())
        .filter(|at| places[*at].is_none())
        .collect();
    // An item with no label takes any place, so it chooses last.
    open.sort_by_key(|at| wanted[*at].is_empty());
    let (repeated, has_time) = (
        repeated_fields(&wanted),
        open.len().saturating_mul(free.len()) <= MAX_COMPARISONS,
    );
    for at in open
        .into_iter()
        .filter(|at| has_time || wanted[*at].is_empty())
    {
        // The fields that tell the items apart decide, if there are any.
        let mut telling: Vec<_> = wanted[at]
            .iter()
            .filter(|(field, _)| !repeated.contains(field))
            .collect();
        if telling.is_empty() {
            telling.extend(&wanted[at]);
        }
        let is_counterpart = |place: &usize| {
            let kept = telling.iter().filter(|(field, label)| {
                offered[*place]
                    .get(*field)
                    .is_some_and(|now| is_kept(label, now))
            });
            telling.is_empty() || kept.count() * 2 > telling.len()
        };
        places[at] = free
            .iter()
            .position(is_counterpart)
            .map(|found| free.remove(found));
    }
    places
}

/// The fields in which two items have one value.
fn repeated_fields(items: &[Labels]) -> HashSet<&String> {
    let mut seen = HashSet::new();
    items
        .iter()
        .flatten()
        .filter(|label| !seen.insert(*label))
        .map(|(field, _)| field)
        .collect()
}
