//! Finds the items of one reply again in another, where their texts may be shorter.
//!
//! An item is recognized by its labels: its integers, flags and short texts.

use std::collections::{BTreeMap, HashSet};

use structout_core::number::Num;
use structout_core::tree::{Style, Tree, Value};

use crate::bipartite_matching::Matching;

/// A text with more words than this is prose, which a brief answer may put in other words.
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
            // A decimal or a date that was cut off (its span is empty) would read as another value,
            // so it is no label.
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

/// What an item of the truncated reply is recognized by, when no item has all the same labels.
enum Signature<'a> {
    /// An item of the answer matches if it has more than half of these labels.
    Labels(Vec<(&'a String, &'a String)>),
    /// The item was cut off in this field, after the start of its only distinctive label.
    Start { field: &'a str, start: &'a str },
}

impl<'a> Signature<'a> {
    /// Returns an item's signature. `repeated` has the fields that do not tell items apart, and
    /// `open_label` is the label in which this item was cut off, if it was.
    fn of(labels: &'a Labels, repeated: &HashSet<&String>, open_label: Option<&String>) -> Self {
        let mut distinctive: Vec<_> = labels
            .iter()
            .filter(|(field, _)| !repeated.contains(field))
            .collect();
        if distinctive.is_empty() {
            distinctive.extend(labels);
        }

        // The start of a label decides only if the item has no whole one.
        distinctive.retain(|(field, _)| Some(*field) != open_label);
        match open_label.and_then(|field| labels.get_key_value(field)) {
            Some((field, start)) if distinctive.is_empty() => Self::Start { field, start },
            _ => Self::Labels(distinctive),
        }
    }

    /// Returns true if `candidate`, which has these `labels`, may be the same item.
    fn fits(&self, candidate: &Tree, labels: &Labels) -> bool {
        match self {
            Self::Labels(expected) => keeps_most(expected, labels),
            Self::Start { field, start } => completes(candidate, field, start),
        }
    }
}

/// Returns the labels of a truncated reply's items, and the field of the label in which the last
/// one was cut off, if it was.
fn truncated_labels(items: &[&Tree]) -> (Vec<Labels>, Option<String>) {
    let mut all: Vec<_> = items.iter().map(|item| labels(item)).collect();
    let Some(field) = items.last().and_then(|item| open_field(item)) else {
        return (all, None);
    };
    if all.iter().all(|labels| labels.contains_key(&field)) {
        return (all, Some(field));
    }

    // Other items have prose in this field, so the short text is probably the start of prose too.
    if let Some(last) = all.last_mut() {
        last.remove(&field);
    }
    (all, None)
}

/// Matches the items of a truncated reply, on the left, with the same items of a later answer.
pub(super) fn match_items(before: &[&Tree], after: &[&Tree]) -> Matching {
    let (before_labels, open_label) = truncated_labels(before);
    let after_labels: Vec<_> = after.iter().map(|item| labels(item)).collect();
    let mut matching = Matching::by_equality(&before_labels, &after_labels);

    let repeated = repeated_fields(&before_labels);
    let signatures: Vec<_> = before_labels
        .iter()
        .enumerate()
        .map(|(index, labels)| {
            let is_last = index + 1 == before.len();
            let open_label = if is_last { open_label.as_ref() } else { None };
            Signature::of(labels, &repeated, open_label)
        })
        .collect();

    let (unlabelled, labelled): (Vec<_>, Vec<_>) = matching
        .unmatched_lefts()
        .partition(|left| before_labels[*left].is_empty());
    let candidates: Vec<_> = matching.unmatched_rights().collect();
    if labelled.len().saturating_mul(candidates.len()) <= MAX_COMPARISONS {
        matching.maximize(&labelled, &candidates, &|left, right| {
            signatures[left].fits(after[right], &after_labels[right])
        });
    }

    // An item with no label may be any item, so it takes one that is left over.
    let left_over: Vec<_> = matching.unmatched_rights().collect();
    for (left, right) in unlabelled.into_iter().zip(left_over) {
        matching.insert(left, right);
    }
    matching
}

/// Returns true if `candidate` has kept more than half of these labels.
fn keeps_most(labels: &[(&String, &String)], candidate: &Labels) -> bool {
    let kept = labels
        .iter()
        .filter(|(field, label)| candidate.get(*field).is_some_and(|now| is_kept(label, now)));
    kept.count() * 2 > labels.len()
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
