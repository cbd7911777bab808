//! A model that is asked for a shorter answer may shorten its lists. This finds the items that it has dropped.

mod matching;

use std::collections::{HashMap, HashSet};

use structout_core::contract::Contract;
use structout_core::decode::Reading;
use structout_core::path::{is_within, push_index, push_name};
use structout_core::shape::Constraint;
use structout_core::tree::{Style, Tree, Value};

use self::matching::counterparts;
use super::machine::Machine;
use super::{Attempt, AttemptOutcome, prompt};
use crate::{Violation, ViolationKind};

/// A model that has written its last item this often is caught in a loop, and then no repeat counts.
const LOOP_REPEATS: usize = 4;
const SHOWN_ITEMS: usize = 10;
const SHOWN_CHARS: usize = 80;

/// One violation for each list of the machine's answer that lacks items of the same model's cut reply.
pub(super) fn dropped_items(reading: &Reading<'_>, machine: &Machine) -> Vec<Violation> {
    let Some((last, earlier)) = machine.report().attempts.split_last() else {
        return Vec::new();
    };
    let is_cut = |attempt: &Attempt| {
        attempt.outcome == AttemptOutcome::Truncated && attempt.model == last.model
    };
    let Some(at) = earlier.iter().rposition(is_cut) else {
        return Vec::new();
    };
    let Some(cut) = earlier[at]
        .raw
        .as_ref()
        .and_then(|raw| reading.align_cut(raw))
    else {
        return Vec::new();
    };
    let mut comparison = Comparison {
        contract: reading.contract,
        wrong: cut
            .violations
            .iter()
            .flat_map(|violation| item_paths(violation.path()))
            .collect(),
        refused: HashMap::new(),
        disputed: Vec::new(),
        dropped: Vec::new(),
    };
    let reminders: Vec<_> = machine
        .task()
        .settings
        .required_tools
        .iter()
        .map(|name| prompt::call_first(name))
        .collect();
    for attempt in &earlier[at + 1..] {
        let is_objection =
            |told: &&Violation| told.kind() == ViolationKind::Rule && !reminders.contains(told);
        let answer = reading
            .align(attempt.raw.as_deref().unwrap_or_default())
            .tree;
        attempt
            .violations
            .iter()
            .filter(is_objection)
            .for_each(|told| comparison.allow_for(told.path(), &answer));
    }
    let answer = reading.align(machine.answer()).tree;
    comparison.compare(
        &cut.tree,
        &answer,
        reading.contract.wrapper.unwrap_or_default(),
    );
    comparison.dropped
}

/// The paths of the items that a path leads through, outermost first.
fn item_paths(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices(']').map(|(at, _)| &path[..=at])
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
    /// The paths of the cut reply's items that would not have passed.
    wrong: HashSet<&'a str>,
    /// The items that a rule or a check has objected to since, by their list's path and their place in it.
    refused: HashMap<&'a str, HashMap<&'a str, Tree>>,
    /// The paths of all such objections. One to a whole list, or to what holds it, may be met by dropping any item.
    disputed: Vec<&'a str>,
    dropped: Vec<Violation>,
}

impl<'a> Comparison<'a> {
    fn allow_for(&mut self, objection: &'a str, answer: &Tree) {
        self.disputed.push(objection);
        for path in item_paths(objection) {
            let find = |path: &str| answer.find(&self.contract.steps(path));
            let item = find(path).or_else(|| find(&format!("{path}.key")));
            if let Some(((list, _), item)) = path.rsplit_once('[').zip(item) {
                self.refused
                    .entry(list)
                    .or_default()
                    .entry(path)
                    .or_insert_with(|| item.clone());
            }
        }
    }

    fn compare(&mut self, cut: &Tree, answer: &Tree, path: &str) {
        for (name, member) in cut.members() {
            let mut path = path.to_owned();
            push_name(&mut path, name);
            self.compare(member, answer.get(name).unwrap_or(&Tree::default()), &path);
        }
        if !entries(cut).is_empty() {
            self.compare_lists(cut, answer, path);
        }
    }

    fn compare_lists(&mut self, cut: &Tree, answer: &Tree, path: &str) {
        let item_path = |index| {
            let mut path = path.to_owned();
            push_index(&mut path, index);
            path
        };
        let (before, now) = (entries(cut), entries(answer));
        let is_due = |&(index, (_, value)): &(usize, (&Tree, &Tree))| {
            !value.span.is_empty() && !self.wrong.contains(&*item_path(index))
        };
        let mut due: Vec<_> = before
            .iter()
            .copied()
            .enumerate()
            .filter(is_due)
            .map(|(_, entry)| entry)
            .collect();
        if due
            .last()
            .is_some_and(|last| due.iter().filter(|entry| *entry == last).count() >= LOOP_REPEATS)
        {
            let mut seen = HashSet::new();
            due.retain(|(key, _)| seen.insert(key.to_sorted_text(Style::Normal)));
        }
        let refused = self.refused.get(path).into_iter().flat_map(HashMap::values);
        let offered: Vec<_> = now.iter().map(|(key, _)| *key).chain(refused).collect();
        let places = counterparts(
            &due.iter().map(|(key, _)| *key).collect::<Vec<_>>(),
            &offered,
        );
        let lost: Vec<_> = due
            .iter()
            .zip(&places)
            .filter(|(_, place)| place.is_none())
            .map(|((key, _), _)| *key)
            .collect();
        if !lost.is_empty() {
            return self.report(path, &lost, due.len());
        }
        // The item that was being written can have whole items of its own. It is taken to have kept its place.
        let open = before
            .last()
            .filter(|(_, value)| value.span.is_empty())
            .map(|entry| (entry, Some(before.len() - 1)));
        for ((_, value), place) in due.iter().zip(places).chain(open) {
            if let Some((place, (_, counterpart))) =
                place.and_then(|place| Some((place, now.get(place)?)))
            {
                let suffix = if matches!(cut.value, Value::List(_)) {
                    ""
                } else {
                    ".value"
                };
                self.compare(value, counterpart, &(item_path(place) + suffix));
            }
        }
    }

    fn report(&mut self, path: &str, lost: &[&Tree], due: usize) {
        let nodes = self
            .contract
            .find(path)
            .into_iter()
            .flat_map(|node| self.contract.alternatives(node));
        let is_too_long = (nodes.flat_map(|node| node.constraints())).any(
            |constraint| matches!(constraint, Constraint::MaxLength(most) if *most < due as u64),
        );
        if is_too_long
            || self
                .disputed
                .iter()
                .any(|objection| is_within(path, objection))
        {
            return;
        }
        // The model is not shown its cut reply.
        let brief = |item: &&Tree| {
            item.to_reply(None)
                .chars()
                .take(SHOWN_CHARS)
                .collect::<String>()
        };
        let shown: Vec<_> = lost.iter().take(SHOWN_ITEMS).map(brief).collect();
        let examples = if self.contract.has_sensitive {
            String::new()
        } else {
            format!(", such as {}", shown.join(", "))
        };
        let message = format!(
            "lacks items that your cut-off reply had{examples}; give all of them, which are {due} or more, and shorten the texts instead"
        );
        self.dropped
            .push(Violation::of(ViolationKind::Schema, path, message));
    }
}
