//! Finds the list items that a model has dropped, when its reply was truncated and it was asked for
//! a shorter one.

mod matching;

use std::collections::{HashMap, HashSet};

use structout_core::contract::Contract;
use structout_core::decode::Decoder;
use structout_core::path::{is_within, push_index, push_name};
use structout_core::shape::Constraint;
use structout_core::tree::{Style, Tree, Value};

use self::matching::match_items;
use super::machine::Machine;
use super::{Attempt, AttemptOutcome, prompt};
use crate::{Violation, ViolationKind};

/// A model that has written its last item this often is caught in a loop. The answer then has to
/// keep only one copy of each item.
const MIN_LOOP_REPEATS: usize = 4;
/// The feedback shows at most this many of the dropped items, each cut to [`MAX_SHOWN_CHARS`].
const MAX_SHOWN_ITEMS: usize = 10;
const MAX_SHOWN_CHARS: usize = 80;

/// Returns a violation for each list of the run's current answer that lacks items of the same
/// model's truncated reply.
pub(super) fn dropped_items(decoder: &Decoder<'_>, machine: &Machine) -> Vec<Violation> {
    let Some((last, earlier)) = machine.report().attempts.split_last() else {
        return Vec::new();
    };
    let is_truncated = |attempt: &Attempt| {
        attempt.outcome == AttemptOutcome::Truncated && attempt.model == last.model
    };
    let Some(index) = earlier.iter().rposition(is_truncated) else {
        return Vec::new();
    };
    let Some(truncated) = earlier[index]
        .raw
        .as_ref()
        .and_then(|raw| decoder.align_truncated(raw))
    else {
        return Vec::new();
    };

    let mut comparison = Comparison {
        contract: decoder.contract,
        invalid: truncated
            .violations
            .iter()
            .flat_map(|violation| item_paths(violation.path()))
            .collect(),
        objected_items: HashMap::new(),
        objections: Vec::new(),
        dropped: Vec::new(),
    };

    let required_tools = &machine.task().settings.required_tools;
    comparison.record_objections(decoder, &earlier[index + 1..], required_tools);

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
struct Comparison<'a> {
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

impl<'a> Comparison<'a> {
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
        let matches = match_items(&expected_keys, &known_keys);
        let lost: Vec<_> = expected_keys
            .iter()
            .zip(&matches)
            .filter(|(_, index)| index.is_none())
            .map(|(key, _)| *key)
            .collect();
        if !lost.is_empty() {
            return self.report(path, &lost, expected.len());
        }

        // The item that was being written, which has an empty span, can have complete items of its
        // own. It is taken to have kept its index.
        let unfinished = before
            .last()
            .filter(|(_, value)| value.span.is_empty())
            .map(|entry| (entry, Some(before.len() - 1)));
        let suffix = match truncated.value {
            Value::List(_) => "",
            _ => ".value",
        };
        for ((_, value), index) in expected.iter().zip(matches).chain(unfinished) {
            if let Some(index) = index
                && let Some((_, counterpart)) = now.get(index)
            {
                self.compare(value, counterpart, &(item_path(path, index) + suffix));
            }
        }
    }

    /// Returns the entries of a truncated list that the answer has to keep: the complete and valid
    /// ones. An entry that was cut off has an empty span.
    fn expected_entries<'t>(
        &self,
        entries: &[(&'t Tree, &'t Tree)],
        path: &str,
    ) -> Vec<(&'t Tree, &'t Tree)> {
        let mut expected = Vec::new();
        for (index, &(key, value)) in entries.iter().enumerate() {
            if !value.span.is_empty() && !self.invalid.contains(&*item_path(path, index)) {
                expected.push((key, value));
            }
        }

        let repeats = expected
            .iter()
            .filter(|entry| Some(*entry) == expected.last())
            .count();
        if repeats >= MIN_LOOP_REPEATS {
            let mut seen = HashSet::new();
            expected.retain(|(key, _)| seen.insert(key.to_sorted_text(Style::Canonical)));
        }
        expected
    }

    /// Adds the violation for a list's `lost` items, unless its maximum length or an objection
    /// excuses their loss.
    fn report(&mut self, path: &str, lost: &[&Tree], expected: usize) {
        let nodes = self
            .contract
            .find(path)
            .into_iter()
            .flat_map(|node| self.contract.alternatives(node));
        let is_too_long = (nodes.flat_map(|node| node.constraints())).any(
            |constraint| matches!(constraint, Constraint::MaxLength(max) if *max < expected as u64),
        );
        if is_too_long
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
