//! A model that is asked for a shorter answer may shorten its lists. This finds the items that it has dropped.

use std::collections::{HashMap, HashSet};

use super::{Attempt, AttemptOutcome};
use crate::check::excerpt;
use crate::contract::Contract;
use crate::decode::Reading;
use crate::path::{push_index, push_name};
use crate::shape::Constraint;
use crate::tree::{Style, Tree, Value};
use crate::{Violation, ViolationKind};

/// A longer text is prose, which a brief answer may put in other words.
const LABEL_WORDS: usize = 3;
const LABEL_BYTES: usize = 48;

/// One violation for each list of the last attempt's answer that lacks items of the same model's cut reply.
pub(super) fn dropped_items(reading: &Reading<'_>, attempts: &[Attempt]) -> Vec<Violation> {
    let Some((last, earlier)) = attempts.split_last() else { return Vec::new() };
    let is_cut =
        |attempt: &Attempt| attempt.outcome == AttemptOutcome::Truncated && attempt.model == last.model;
    let Some(at) = earlier.iter().rposition(is_cut) else { return Vec::new() };
    let Some(cut) = earlier[at].raw.as_ref().and_then(|raw| reading.align_cut(raw)) else {
        return Vec::new();
    };
    let told = earlier[at..].iter().flat_map(|attempt| &attempt.violations);
    let told =
        told.filter(|violation| matches!(violation.kind(), ViolationKind::Rule | ViolationKind::Quote));
    let mut comparison = Comparison {
        contract: reading.contract,
        wrong: cut.violations.iter().flat_map(|violation| ancestry(violation.path())).collect(),
        disputed: told.map(Violation::path).collect(),
        dropped: Vec::new(),
    };
    let answer = reading.align(last.raw.as_deref().unwrap_or_default()).tree;
    comparison.compare(&cut.tree, &answer, reading.contract.wrapper.unwrap_or_default());
    comparison.dropped
}

/// A path, and those of the items that it leads through.
fn ancestry(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices(']').map(|(at, _)| &path[..=at]).chain([path])
}

fn is_within(path: &str, outer: &str) -> bool {
    outer.is_empty()
        || path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The values by which an item is known again: its own numbers and short texts, each with its field's name.
fn labels(item: &Tree) -> HashSet<(&str, String)> {
    let is_label = |part: &Tree| match &part.value {
        Value::Text(text) => text.len() <= LABEL_BYTES && text.split_whitespace().count() <= LABEL_WORDS,
        value => matches!(value, Value::Number(_)),
    };
    let (mut pending, mut labels) = (vec![("", item)], HashSet::new());
    while let Some((name, part)) = pending.pop() {
        if is_label(part) && !part.span.is_empty() {
            labels.insert((name, part.to_sorted_text(Style::Normal).to_lowercase()));
        }
        pending.extend(part.members().iter().map(|(name, member)| (name.as_ref(), member)));
    }
    labels
}

/// A list's items, or a map's keys with their values.
fn entries(tree: &Tree) -> Vec<(&Tree, &Tree)> {
    match &tree.value {
        Value::List(items) => items.iter().map(|item| (item, item)).collect(),
        Value::Map(entries) | Value::Spliced(entries) => {
            entries.iter().map(|[key, value]| (key, value)).collect()
        }
        _ => Vec::new(),
    }
}

struct Comparison<'a> {
    contract: &'a Contract,
    /// The items of the cut reply that would not have passed.
    wrong: HashSet<&'a str>,
    /// Where the model has been told since that something is wrong, which dropping an item may mend.
    disputed: Vec<&'a str>,
    dropped: Vec<Violation>,
}

impl Comparison<'_> {
    fn compare(&mut self, cut: &Tree, answer: &Tree, path: &str) {
        for (name, member) in cut.members() {
            let is_emptied = matches!(answer.value, Value::Null | Value::Absent);
            if let Some(now) = answer.get(name).or(is_emptied.then_some(answer)) {
                let mut path = path.to_owned();
                push_name(&mut path, name);
                self.compare(member, now, &path);
            }
        }
        if !entries(cut).is_empty() {
            self.compare_lists(cut, answer, path);
        }
    }

    fn compare_lists(&mut self, cut: &Tree, answer: &Tree, path: &str) {
        let (before, now) = (entries(cut), entries(answer));
        let item_path = |index| {
            let mut path = path.to_owned();
            push_index(&mut path, index);
            path
        };
        // A model that is caught in a loop writes one item until it reaches the cap.
        let mut seen = HashSet::new();
        let distinct: Vec<_> = (before.iter().enumerate())
            .filter(|(_, (key, _))| seen.insert(key.to_sorted_text(Style::Normal)))
            .map(|(index, &(key, value))| (index, key, value, labels(key)))
            .collect();
        let mut uses = HashMap::new();
        distinct
            .iter()
            .flat_map(|(.., labels)| labels)
            .for_each(|label| *uses.entry(label).or_insert(0) += 1);
        let places: HashMap<_, _> = (now.iter().enumerate())
            .flat_map(|(index, (key, _))| labels(key).into_iter().map(move |label| (label, index)))
            .collect();
        let (mut whole, mut lost) = (Vec::new(), None);
        for (index, key, value, labels) in &distinct {
            let own: Vec<_> = labels.iter().filter(|label| uses[label] == 1).collect();
            let place = own.iter().filter_map(|label| places.get(label)).min_by_key(|at| at.abs_diff(*index));
            if !value.span.is_empty() && !self.wrong.contains(&*item_path(*index)) {
                whole.push(key);
                lost = lost.or((!own.is_empty() && place.is_none()).then_some(key));
            }
            let place = place.copied().or(own.is_empty().then_some(*index));
            if let Some((place, (_, counterpart))) = place.and_then(|place| Some((place, now.get(place)?))) {
                let suffix = if matches!(cut.value, Value::List(_)) { "" } else { ".value" };
                self.compare(value, counterpart, &(item_path(place) + suffix));
            }
        }
        let Some(lost) = lost.or(whole.get(now.len()).copied()) else { return };
        let is_disputed = self.disputed.iter().any(|told| is_within(told, path) || is_within(path, told));
        if !is_disputed && !self.is_too_long(path, whole.len()) {
            let example = if self.contract.has_sensitive {
                String::new()
            } else {
                format!(", such as {}", lost.text().map_or_else(|| brief(lost), excerpt))
            };
            let message = format!(
                "lacks items that your cut-off reply had{example}; give all of them, which are {} or more, and shorten the texts instead",
                whole.len()
            );
            self.dropped.push(Violation::of(ViolationKind::Schema, path, message));
        }
    }

    fn is_too_long(&self, path: &str, items: usize) -> bool {
        let nodes = self.contract.find(path).into_iter().flat_map(|node| self.contract.alternatives(node));
        (nodes.flat_map(|node| node.constraints()))
            .any(|constraint| matches!(constraint, Constraint::MaxLength(most) if *most < items as u64))
    }
}

fn brief(item: &Tree) -> String {
    item.to_reply(None).chars().take(200).collect()
}
