//! Finds the list items or the text that a model has dropped, when its reply was truncated and it
//! was asked for a shorter one.

mod matching;
mod text;

use std::collections::{HashMap, HashSet};

use structout_core::contract::Contract;
use structout_core::decode::{Aligned, Decoder};
use structout_core::path::{is_within, push_index, push_name};
use structout_core::shape::Constraint;
use structout_core::tree::{Style, Tree, Value};

use self::matching::match_items;
pub(super) use self::text::has_dropped_text;
use super::machine::Machine;
use super::{Attempt, AttemptOutcome, prompt};
use crate::{Violation, ViolationKind};

/// A model that has written its last item this often is caught in a loop. The answer then has to
/// keep only one copy of each item.
const MIN_LOOP_REPEATS: usize = 4;
/// The feedback shows at most this many of the dropped items, each cut to [`MAX_SHOWN_CHARS`].
const MAX_SHOWN_ITEMS: usize = 10;
const MAX_SHOWN_CHARS: usize = 80;

/// Returns the last truncated reply of the model that gave the run's current answer, and the
/// attempts between the two.
fn truncated_reply(machine: &Machine) -> Option<(&str, &[Attempt])> {
    let (last, earlier) = machine.report().attempts.split_last()?;
    let index = earlier.iter().rposition(|attempt| {
        attempt.outcome == AttemptOutcome::Truncated && attempt.model == last.model
    })?;
    Some((earlier[index].raw.as_deref()?, &earlier[index + 1..]))
}

/// Returns true if the list or the string at `path` may not be this long.
fn is_too_long(contract: &Contract, path: &str, length: usize) -> bool {
    let nodes = contract.find(path).into_iter();
    nodes
        .flat_map(|node| contract.alternatives(node))
        .flat_map(|node| node.constraints())
        .any(|constraint| matches!(constraint, Constraint::MaxLength(max) if *max < length as u64))
}

/// Returns the paths of a truncated reply's items that would not have passed. What an item lacks
/// only because it was cut off does not count.
fn invalid_items<'a>(contract: &Contract, truncated: &'a Aligned) -> HashSet<&'a str> {
    let is_open = |path: &str| {
        let part = truncated.tree.find(&contract.steps(path));
        part.is_none_or(|part| part.span.is_empty())
    };

    let mut invalid = HashSet::new();
    for path in truncated.violations.iter().map(Violation::path) {
        invalid.extend(item_paths(path).filter(|item| !is_open(item) || !is_open(path)));
    }
    invalid
}

/// Returns a violation for each list of the run's current answer that lacks items of the same
/// model's truncated reply.
pub(super) fn dropped_items(decoder: &Decoder<'_>, machine: &Machine) -> Vec<Violation> {
    let Some((raw, later_attempts)) = truncated_reply(machine) else {
        return Vec::new();
    };
    let Some(truncated) = decoder.align_truncated(raw) else {
        return Vec::new();
    };

    let mut comparison = ReplyComparison {
        contract: decoder.contract,
        invalid: invalid_items(decoder.contract, &truncated),
        objected_items: HashMap::new(),
        objections: Vec::new(),
        dropped: Vec::new(),
    };

    let required_tools = &machine.task().settings.required_tools;
    comparison.record_objections(decoder, later_attempts, required_tools);

    let answer = decoder.align(machine.answer()).tree;
    comparison.compare(
        &truncated.tree,
        &answer,
        decoder.contract.wrapper.unwrap_or_default(),
    );
    comparison.dropped
}

/// Returns the paths of the items that a path leads through, outermost first.
fn item_paths(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices(']').map(|(index, _)| &path[..=index])
}

fn item_path(list: &str, index: usize) -> String {
    let mut path = list.to_owned();
    push_index(&mut path, index);
    path
}

/// Returns a map's keys with their values, or a list's items, each of which is its own key.
fn entries(tree: &Tree) -> Vec<(&Tree, &Tree)> {
    match &tree.value {
        Value::List(items) => items.iter().map(|item| (item, item)).collect(),
        Value::Map(entries) | Value::Flattened(entries) => {
            entries.iter().map(|[key, value]| (key, value)).collect()
        }
        _ => Vec::new(),
    }
}

/// The comparison of a truncated reply with the answer that followed it.
struct ReplyComparison<'a> {
    contract: &'a Contract,
    /// The paths of the truncated reply's items that would not have passed.
    invalid: HashSet<&'a str>,
    /// The items that a rule or a check has objected to in a later attempt, which the model may
    /// drop. They are listed by their list's path, and then by their own.
    objected_items: HashMap<&'a str, HashMap<&'a str, Tree>>,
    /// The paths that rules and checks have objected to. If one is a list, or holds a list, the
    /// model may drop any of that list's items.
    objections: Vec<&'a str>,
    /// The violations found so far, one for each list that lacks items.
    dropped: Vec<Violation>,
}

impl<'a> ReplyComparison<'a> {
    /// Records what rules and checks have objected to in the `attempts` since the truncated one.
    fn record_objections(
        &mut self,
        decoder: &Decoder<'_>,
        attempts: &'a [Attempt],
        required_tools: &[String],
    ) {
        // A reminder to call a required tool is no objection to any item.
        let reminders: Vec<_> = required_tools
            .iter()
            .map(|name| prompt::call_first(name))
            .collect();
        let is_objection = |violation: &&Violation| {
            violation.kind() == ViolationKind::Rule && !reminders.contains(violation)
        };

        for attempt in attempts {
            let answer = decoder
                .align(attempt.raw.as_deref().unwrap_or_default())
                .tree;
            for objection in attempt.violations.iter().filter(is_objection) {
                self.record_objection(objection.path(), &answer);
            }
        }
    }

    /// Records that a rule or a check has objected to a path of `answer`, so the model may drop the
    /// items on that path.
    fn record_objection(&mut self, objection: &'a str, answer: &Tree) {
        self.objections.push(objection);
        for path in item_paths(objection) {
            let find = |path: &str| answer.find(&self.contract.steps(path));
            let item = find(path).or_else(|| find(&format!("{path}.key")));
            if let Some(item) = item
                && let Some((list, _)) = path.rsplit_once('[')
            {
                self.objected_items
                    .entry(list)
                    .or_default()
                    .entry(path)
                    .or_insert_with(|| item.clone());
            }
        }
    }

    /// Compares every list at or below `path`.
    fn compare(&mut self, truncated: &Tree, answer: &Tree, path: &str) {
        for (name, member) in truncated.members() {
            let mut path = path.to_owned();
            push_name(&mut path, name);
            self.compare(member, answer.get(name).unwrap_or(&Tree::default()), &path);
        }
        if !entries(truncated).is_empty() {
            self.compare_lists(truncated, answer, path);
        }
    }

    /// Reports the items that the answer's list lacks, or else compares the lists within its items.
    fn compare_lists(&mut self, truncated: &Tree, answer: &Tree, path: &str) {
        let before = entries(truncated);
        let now = entries(answer);
        let expected = self.expected_entries(&before, path);

        let expected_keys: Vec<_> = expected.iter().map(|(key, _)| *key).collect();
        let objected_to = self
            .objected_items
            .get(path)
            .into_iter()
            .flat_map(HashMap::values);
        let known_keys: Vec<_> = now.iter().map(|(key, _)| *key).chain(objected_to).collect();
        let matching = match_items(&expected_keys, &known_keys);
        let lost: Vec<_> = matching
            .unmatched_lefts()
            .map(|index| expected_keys[index])
            .collect();
        if !lost.is_empty() {
            return self.report(path, &lost, expected.len());
        }

        let suffix = match truncated.value {
            Value::List(_) => "",
            _ => ".value",
        };
        for (position, (_, value)) in expected.iter().enumerate() {
            if let Some(index) = matching.right_of(position)
                && let Some((_, counterpart)) = now.get(index)
            {
                self.compare(value, counterpart, &(item_path(path, index) + suffix));
            }
        }
    }

    /// Returns the entries of a truncated list that the answer has to keep: the valid ones,
    /// including the one that was cut off, which has an empty span.
    fn expected_entries<'t>(
        &self,
        entries: &[(&'t Tree, &'t Tree)],
        path: &str,
    ) -> Vec<(&'t Tree, &'t Tree)> {
        let mut expected = Vec::new();
        for (index, &(key, value)) in entries.iter().enumerate() {
            if !self.invalid.contains(&*item_path(path, index)) {
                expected.push((key, value));
            }
        }
        let open = expected.pop_if(|(_, value)| value.span.is_empty());

        let repeats = expected
            .iter()
            .filter(|entry| Some(*entry) == expected.last())
            .count();
        if repeats >= MIN_LOOP_REPEATS {
            let mut seen = HashSet::new();
            expected.retain(|(key, _)| seen.insert(key.to_sorted_text(Style::Canonical)));
        } else {
            expected.extend(open);
        }
        expected
    }

    /// Adds the violation for a list's `lost` items, unless its maximum length or an objection
    /// excuses their loss.
    fn report(&mut self, path: &str, lost: &[&Tree], expected: usize) {
        if is_too_long(self.contract, path, expected)
            || self
                .objections
                .iter()
                .any(|objection| is_within(path, objection))
        {
            return;
        }

        // The model is not shown its truncated reply, so the feedback gives examples.
        let brief = |item: &&Tree| {
            item.to_reply(None)
                .chars()
                .take(MAX_SHOWN_CHARS)
                .collect::<String>()
        };
        let shown: Vec<_> = lost.iter().take(MAX_SHOWN_ITEMS).map(brief).collect();
        let examples = if self.contract.has_sensitive {
            String::new()
        } else {
            format!(", such as {}", shown.join(", "))
        };

        let message = format!(
            "lacks items that your cut-off reply had{examples}; give all of them, which are \
             {expected} or more, and shorten the texts instead"
        );
        self.dropped
            .push(Violation::of(ViolationKind::Schema, path, message));
    }
}
