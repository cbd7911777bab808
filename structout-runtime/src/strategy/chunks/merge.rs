//! Merges the chunks' answers into one, guided by the contract, which describes the answer's type
//! as a tree of nodes.

use std::collections::{HashMap, HashSet};

use structout_core::contract::{Contract, Form, MergeStrategy, Node, Prop, Role};
use structout_core::path::join_path;
use structout_core::shape::Constraint;
use structout_core::tree::{Style, Tree, Value};

use super::answer::{ChunkAnswer, is_blank, is_collection};
use super::compare::stated_count;
use super::conflicts::{Alternative, Conflict, normal_form};
use super::join::Joiner;
use crate::Violation;

/// Merges answers, and collects what it cannot decide.
pub(super) struct Merger<'a> {
    contract: &'a Contract,
    pub(super) joiner: Joiner<'a>,
    pub(super) conflicts: Vec<Conflict>,
    /// A violation for each reason why a list's items may have been counted wrongly.
    pub(super) doubts: Vec<Violation>,
    /// The fields' names and the maps' keys that lead to the node that is being merged. Unlike a
    /// path, which numbers a map's entries, they hold for any passage's answer.
    keys: Vec<String>,
}

/// Returns the part of a passage's answer that [`Merger::keys`] lead to.
fn find_by_keys<'t>(answer: &'t Tree, keys: &[String]) -> Option<&'t Tree> {
    keys.iter().try_fold(answer, |tree, key| match &tree.value {
        Value::Map(entries) | Value::Flattened(entries) => entries
            .iter()
            .find(|[own, _]| own.to_sorted_text(Style::Canonical) == *key)
            .map(|[_, value]| value),
        _ => tree.get(key),
    })
}

/// Returns the lowest confidence of any value in the answers.
fn min_confidence(answers: &[ChunkAnswer<'_>]) -> Option<f64> {
    answers
        .iter()
        .filter_map(|answer| answer.tree.min_confidence())
        .reduce(f64::min)
}

impl<'a> Merger<'a> {
    pub(super) fn new(contract: &'a Contract, joiner: Joiner<'a>) -> Self {
        Self {
            contract,
            joiner,
            conflicts: Vec::new(),
            doubts: Vec::new(),
            keys: Vec::new(),
        }
    }

    /// Merges the chunks' `answers` for one node, which are in the order of the document.
    ///
    /// `is_sensitive` says that the node lies within a sensitive one.
    pub(super) fn merge(
        &mut self,
        node: &Node,
        mut answers: Vec<ChunkAnswer<'a>>,
        path: &str,
        is_sensitive: bool,
    ) -> Tree {
        let is_root = std::ptr::eq(node, &self.contract.root);
        let (mut node, merging) = self.contract.inline_for_merge(node, is_root);
        node.sensitive |= is_sensitive;

        // Any chunk that is unsure of a null or of a list's length may have missed something.
        let confidence = answers
            .iter()
            .filter_map(|answer| answer.tree.confidence)
            .reduce(f64::min);
        answers.retain(|answer| !matches!(answer.tree.value, Value::Null | Value::Absent));

        let value = match (&node.form, merging) {
            (Form::Nullable(inner), _) => {
                return self.merge_nullable(&node, inner, answers, path, confidence);
            }
            (Form::Object(object), MergeStrategy::Record) => {
                let mut members = Vec::new();
                for prop in &object.props {
                    let member = self.merge_field(prop, &answers, path, node.sensitive);
                    members.push((prop.name.clone(), member));
                }
                Value::Object(members)
            }
            (Form::List { item, .. }, MergeStrategy::Collection) => {
                self.merge_list(&node, item, &answers, path)
            }
            (Form::Map { value, .. }, _) => self.merge_map(value, answers, path, node.sensitive),
            _ => return self.merge_atomic(node, answers, path),
        };
        Tree {
            sensitive: node.sensitive,
            confidence,
            ..value.into()
        }
    }

    /// Merges the answers that are not null as the `inner` node. If none states anything, the
    /// result is null, and at most as sure as `confidence`.
    fn merge_nullable(
        &mut self,
        node: &Node,
        inner: &Node,
        mut answers: Vec<ChunkAnswer<'a>>,
        path: &str,
        confidence: Option<f64>,
    ) -> Tree {
        let confidence = min_confidence(&answers)
            .into_iter()
            .chain(confidence)
            .reduce(f64::min);
        let (_, merging) = self.contract.inline_for_merge(inner, false);
        if merging == MergeStrategy::Record {
            answers.retain(|answer| !is_blank(answer.tree));
        }
        if answers.is_empty() {
            return Tree {
                confidence,
                ..Value::Null.into()
            };
        }

        let inner = inner.clone().with_docs(&node.docs);
        self.merge(&inner, answers, path, node.sensitive)
    }

    /// Merges one field of the `objects` at `path`.
    fn merge_field(
        &mut self,
        prop: &Prop,
        objects: &[ChunkAnswer<'a>],
        path: &str,
        is_sensitive: bool,
    ) -> Tree {
        let mut answers: Vec<_> = objects
            .iter()
            .filter_map(|object| object.member(&prop.name))
            .collect();

        // A field that no chunk states is left out, so that it gets its default.
        if prop.role == Role::Defaulted {
            let confidence = min_confidence(&answers);
            answers.retain(|answer| !is_blank(answer.tree));
            if answers.is_empty() {
                return Tree {
                    confidence,
                    ..Value::Absent.into()
                };
            }
        }

        self.keys.push(prop.name.to_string());
        let mut member = self.merge(
            &prop.node,
            answers,
            &join_path(path, &prop.name),
            is_sensitive,
        );
        self.keys.pop();

        if let (Role::FlattenedMap, Value::Map(entries)) = (prop.role, &mut member.value) {
            member.value = Value::Flattened(std::mem::take(entries));
        }
        member
    }

    /// Joins the chunks' lists, and drops equal items if the node demands unique ones.
    fn merge_list(
        &mut self,
        node: &Node,
        item: &Node,
        lists: &[ChunkAnswer<'a>],
        path: &str,
    ) -> Value {
        let is_unique = node
            .constraints()
            .any(|constraint| matches!(constraint, Constraint::Unique));
        let mut seen = HashSet::new();
        let mut is_new =
            |tree: &Tree| !is_unique || seen.insert(tree.to_sorted_text(Style::Canonical));

        // In a set of single values it does not matter which chunk has read one.
        let all_items = || lists.iter().flat_map(|list| list.tree.items());
        if is_unique && all_items().all(|item| item.parts().next().is_none()) {
            let values = self.joiner.whole_values(lists).into_iter();
            return Value::List(values.filter(|value| is_new(value)).cloned().collect());
        }

        let find_list = |answer| find_by_keys(answer, &self.keys);
        let joined = self.joiner.join(lists, is_unique, &find_list);
        let held = |message| Violation::new(message).at(path).needs_review();
        self.doubts.extend(self.joiner.doubts.drain(..).map(held));

        let mut items = Vec::new();
        for joined in joined.into_iter().filter(|joined| is_new(&joined.tree)) {
            if !joined.alternatives.is_empty() {
                let path = format!("{path}[{}]", items.len());
                self.add_item_conflict(item, &joined.alternatives, &path, node.sensitive);
            }
            items.push(joined.tree);
        }
        Value::List(items)
    }

    /// Merges maps key by key. `node` describes their values.
    fn merge_map(
        &mut self,
        node: &Node,
        maps: Vec<ChunkAnswer<'a>>,
        path: &str,
        is_sensitive: bool,
    ) -> Value {
        let allows_null = matches!(
            self.contract.resolve(node).form,
            Form::Nullable(_) | Form::Null
        );

        // Each key gets its values from all chunks, in the order in which the keys first occur.
        let mut groups = Vec::new();
        let mut index_of_key = HashMap::new();
        for map in maps {
            let (Value::Map(entries) | Value::Flattened(entries)) = &map.tree.value else {
                continue;
            };
            for [key, tree] in entries {
                if tree.value == Value::Null && !allows_null {
                    continue;
                }
                let index = *index_of_key
                    .entry(key.to_sorted_text(Style::Canonical))
                    .or_insert(groups.len());
                if index == groups.len() {
                    groups.push((key, Vec::new()));
                }
                groups[index].1.push(map.with_tree(tree));
            }
        }

        let mut entries = Vec::with_capacity(groups.len());
        for (index, (key, answers)) in groups.into_iter().enumerate() {
            let path = format!("{path}[{index}].value");
            self.keys.push(key.to_sorted_text(Style::Canonical));
            entries.push([key.clone(), self.merge(node, answers, &path, is_sensitive)]);
            self.keys.pop();
        }
        Value::Map(entries)
    }

    /// Returns the first stated value of a node that cannot be merged from parts, and records a
    /// conflict if another chunk states a different one.
    fn merge_atomic(&mut self, node: Node, mut answers: Vec<ChunkAnswer<'a>>, path: &str) -> Tree {
        let mut first = answers
            .first()
            .map(|first| first.tree.clone())
            .unwrap_or_default();

        let mut seen = HashSet::new();
        answers.retain(|answer| {
            let is_empty_citation =
                node.is_cited() && answer.tree.get("value").is_none_or(is_blank);
            !is_empty_citation && seen.insert(normal_form(&node, answer.tree))
        });
        if let Some(stated) = answers.first() {
            first = stated.tree.clone();
        }

        if answers.len() > 1 {
            self.add_conflict(node, &answers, path);
        }
        first
    }

    /// Records that the readings of an item disagree. The model may choose one only if all are
    /// whole, since the choice of a part would lose the rest.
    fn add_item_conflict(
        &mut self,
        item: &Node,
        readings: &[ChunkAnswer<'a>],
        path: &str,
        is_sensitive: bool,
    ) {
        let is_whole = |reading: &ChunkAnswer<'a>| {
            !reading.tree.any(is_collection)
                && stated_count(reading.tree) == stated_count(readings[0].tree)
        };
        if readings.iter().all(is_whole) {
            let mut item = item.clone();
            item.sensitive |= is_sensitive;
            return self.add_conflict(item, readings, path);
        }

        let doubt = Violation::new("is read in different ways by two chunks");
        self.doubts.push(doubt.at(path).needs_review());
    }

    fn add_conflict(&mut self, node: Node, answers: &[ChunkAnswer<'a>], path: &str) {
        let Joiner {
            document, passages, ..
        } = &self.joiner;
        let alternative = |answer: &ChunkAnswer<'a>| Alternative {
            tree: answer.tree.clone(),
            chunk: document.positions(&passages[answer.chunk]),
        };
        self.conflicts.push(Conflict {
            path: path.to_owned(),
            node,
            alternatives: answers.iter().map(alternative).collect(),
            item_chars: document.item_chars,
        });
    }
}
