//! Finds the items of one reply again in another, where their texts may be shorter.
//!
//! An item is recognized by its labels: its integers, flags and short texts.

use std::collections::{BTreeMap, HashSet};

use structout_core::number::Num;
use structout_core::tree::{Style, Tree, Value};

use crate::bipartite_matching::Matching;

/// A longer text is prose, which a brief answer may put in other words.
const MAX_LABEL_WORDS: usize = 3;
/// Past this many comparisons, only items with equal labels, or with none, are matched.
const MAX_COMPARISONS: usize = 1_000_000;

/// The values by which an item is recognized, by the path of their field.
type Labels = BTreeMap<String, String>;

/// Estimates a text's words. In scripts without spaces, about two characters make one.
fn count_words(text: &str) -> usize {
    let wide = text.chars().filter(|c| c.len_utf8() > 2).count();
    text.split_whitespace().count().max(wide / 2)
}

/// Returns an item and its fields at any depth, each with its path.
fn fields(item: &Tree) -> Vec<(String, &Tree)> {
    let mut pending = vec![(String::new(), item)];
    let mut fields = Vec::new();
    while let Some((path, part)) = pending.pop() {
        let members = part.members().iter();
        pending.extend(members.map(|(name, member)| (format!("{path}.{name}"), member)));
        fields.push((path, part));
    }
    fields
}

/// Returns an item's integers, flags and short texts. A float is often an estimate, so it
/// counts only if it is the whole item.
fn labels(item: &Tree) -> Labels {
    let mut labels = Labels::new();
    for (path, part) in fields(item) {
        let label = match &part.value {
            Value::Text(text) if count_words(text) > MAX_LABEL_WORDS => None,
            Value::Text(text) if part.canonicalize.is_none() => Some(text.to_lowercase()),
            // The start of a decimal or a date, whose span is empty, is another value.
            Value::Text(_) if part.span.is_empty() => None,
            Value::Number(Num::Float(_) | Num::Single(_)) if !path.is_empty() => None,
            Value::Text(_) | Value::Number(_) | Value::Bool(_) => {
                Some(part.to_sorted_text(Style::Canonical))
            }
            _ => None,
        };
        labels.extend(label.map(|label| (path, label)));
    }
    labels
}

/// Returns true if a label is the same as before, or is some of its words.
fn is_kept(before: &str, now: &str) -> bool {
    now.split_whitespace()
        .all(|word| before.split_whitespace().any(|known| known == word))
        && !now.is_empty()
}

/// Returns the path of the text in which an item was cut off, if it was.
fn open_field(item: &Tree) -> Option<String> {
    let is_open = |part: &Tree| part.span.is_empty() && part.text().is_some();
    let fields = item.span.is_empty().then(|| fields(item))?;
    let (path, _) = fields.into_iter().find(|(_, part)| is_open(part))?;
    Some(path)
}

/// Returns true if the text at `field` of `candidate` may be the one that began with `start`.
fn completes(candidate: &Tree, field: &str, start: &str) -> bool {
    let found = fields(candidate)
        .into_iter()
        .find(|(path, _)| path == field);
    let text = found.and_then(|(_, part)| part.text());
    let text = text.unwrap_or_default().to_lowercase();

    let begins_word = |begun| text.split_whitespace().any(|word| word.starts_with(begun));
    start.split_whitespace().all(begins_word) || is_kept(start, &text)
}

/// Returns for each item of `before` the index of the same item in `after`, if that has it. No
/// index is given twice.
pub(super) fn match_items(before: &[&Tree], after: &[&Tree]) -> Vec<Option<usize>> {
    let candidates = after;
    let open_field = before.last().and_then(|item| open_field(item));
    let mut before: Vec<_> = before.iter().map(|item| labels(item)).collect();
    let after: Vec<_> = after.iter().map(|item| labels(item)).collect();

    // A text that was cut off may be the start of prose, unless the other items have a label there.
    let is_label = |field: &String| before.iter().all(|labels| labels.contains_key(field));
    let open_label = open_field.clone().filter(is_label);
    if let (Some(field), None, Some(last)) = (&open_field, &open_label, before.last_mut()) {
        last.remove(field);
    }

    // Items with equal labels are matched first, in order.
    let equal = Matching::by_equality(&before, &after);
    let mut matches: Vec<_> = (0..before.len())
        .map(|index| equal.right_of(index))
        .collect();

    let mut free: Vec<_> = (0..after.len())
        .filter(|index| equal.left_of(*index).is_none())
        .collect();
    let mut unmatched: Vec<_> = (0..before.len())
        .filter(|index| matches[*index].is_none())
        .collect();
    // An item with no label matches any other, so it chooses last.
    unmatched.sort_by_key(|index| before[*index].is_empty());
    if unmatched.len().saturating_mul(free.len()) > MAX_COMPARISONS {
        unmatched.retain(|index| before[*index].is_empty());
    }

    let repeated = repeated_fields(&before);
    for index in unmatched {
        // The fields that tell the items apart decide, if there are any.
        let mut distinctive: Vec<_> = before[index]
            .iter()
            .filter(|(field, _)| !repeated.contains(field))
            .collect();
        if distinctive.is_empty() {
            distinctive.extend(&before[index]);
        }

        // The start of a label decides only if the item has no whole one.
        let open = (open_label.as_ref()).filter(|_| index + 1 == before.len());
        let start = open.and_then(|field| before[index].get_key_value(field));
        distinctive.retain(|(field, _)| Some(*field) != open);

        let found = free.iter().position(|candidate| match start {
            Some((field, start)) if distinctive.is_empty() => {
                completes(candidates[*candidate], field, start)
            }
            _ => keeps_most(&distinctive, &after[*candidate]),
        });
        matches[index] = found.map(|found| free.remove(found));
    }
    matches
}

/// Returns true if `candidate` has kept more than half of these labels, or there are none.
fn keeps_most(labels: &[(&String, &String)], candidate: &Labels) -> bool {
    let kept = labels
        .iter()
        .filter(|(field, label)| candidate.get(*field).is_some_and(|now| is_kept(label, now)));
    labels.is_empty() || kept.count() * 2 > labels.len()
}

/// Returns the fields in which two items have the same value, and which so do not tell items apart.
fn repeated_fields(items: &[Labels]) -> HashSet<&String> {
    let mut seen = HashSet::new();
    items
        .iter()
        .flatten()
        .filter(|label| !seen.insert(*label))
        .map(|(field, _)| field)
        .collect()
}
