//! Merges the chunks' answers into one, guided by the contract, which describes the answer's type
//! as a tree of nodes.

use std::collections::{HashMap, HashSet};

use structout_core::contract::{Contract, Form, MergeStrategy, Node, Prop, Role};
use structout_core::path::join_path;
use structout_core::shape::Constraint;
use structout_core::tree::{Style, Tree, Value};

use super::answer::{ChunkAnswer, is_blank};
use super::join::Joiner;

/// A value on which chunks disagree.
pub(super) struct Conflict {
    pub(super) path: String,
    /// The value's type in the contract.
    pub(super) node: Node,
    /// The distinct values, in the order of the document. The merged answer has the first.
    pub(super) alternatives: Vec<ChunkAnswer>,
}

/// Merges answers, and collects the conflicts that it meets.
pub(super) struct Merger<'a> {
    pub(super) contract: &'a Contract,
    pub(super) joiner: Joiner<'a>,
    pub(super) conflicts: Vec<Conflict>,
}

/// Returns a text that is equal for values that agree.
///
/// The text leaves out a cited value's supporting quote, because two passages may support one
/// judgement.
pub(super) fn normal_form(node: &Node, tree: &Tree) -> String {
    tree.get("value")
        .filter(|_| node.is_cited())
        .unwrap_or(tree)
        .to_sorted_text(Style::Canonical)
}

/// Returns the lowest confidence of any value in the answers.
fn min_confidence(answers: &[ChunkAnswer]) -> Option<f64> {
    answers
        .iter()
        .filter_map(|answer| answer.tree.min_confidence())
        .reduce(f64::min)
}

impl Merger<'_> {
    /// Merges the chunks' `answers` for one node, which are in the order of the document.
    ///
    /// `is_sensitive` says that the node lies within a sensitive one.
    pub(super) fn merge(
        &mut self,
        node: &Node,
        mut answers: Vec<ChunkAnswer>,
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
                    let member = self.merge_field(prop, &mut answers, path, node.sensitive);
                    members.push((prop.name.clone(), member));
                }
                Value::Object(members)
            }
            (Form::List { .. }, MergeStrategy::Collection) => self.merge_list(&node, answers, path),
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
        mut answers: Vec<ChunkAnswer>,
        path: &str,
        confidence: Option<f64>,
    ) -> Tree {
        let confidence = min_confidence(&answers)
            .into_iter()
            .chain(confidence)
            .reduce(f64::min);
        let (_, merging) = self.contract.inline_for_merge(inner, false);
        if merging == MergeStrategy::Record {
            answers.retain(|answer| !is_blank(&answer.tree));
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

    /// Takes one field out of each of the `objects` at `path`, and merges the values.
    fn merge_field(
        &mut self,
        prop: &Prop,
        objects: &mut [ChunkAnswer],
        path: &str,
        is_sensitive: bool,
    ) -> Tree {
        let mut answers: Vec<_> = objects
            .iter_mut()
            .filter_map(|object| object.take(&prop.name))
            .collect();

        // A field that no chunk states is left out, so that it gets its default.
        if prop.role == Role::Defaulted {
            let confidence = min_confidence(&answers);
            answers.retain(|answer| !is_blank(&answer.tree));
            if answers.is_empty() {
                return Tree {
                    confidence,
                    ..Value::Absent.into()
                };
            }
        }

        let mut member = self.merge(
            &prop.node,
            answers,
            &join_path(path, &prop.name),
            is_sensitive,
        );
        if let (Role::FlattenedMap, Value::Map(entries)) = (prop.role, &mut member.value) {
            member.value = Value::Flattened(std::mem::take(entries));
        }
        member
    }

    /// Joins the chunks' lists, and drops equal items if the node demands unique ones.
    fn merge_list(&mut self, node: &Node, lists: Vec<ChunkAnswer>, path: &str) -> Value {
        let mut items = self.joiner.join(lists, path);
        if node
            .constraints()
            .any(|constraint| matches!(constraint, Constraint::Unique))
        {
            let mut seen = HashSet::new();
            items.retain(|item| seen.insert(item.to_sorted_text(Style::Canonical)));
        }
        Value::List(items)
    }

    /// Merges maps key by key. `node` describes their values.
    fn merge_map(
        &mut self,
        node: &Node,
        maps: Vec<ChunkAnswer>,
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
        for ChunkAnswer { tree, chunk } in maps {
            let (Value::Map(entries) | Value::Flattened(entries)) = tree.value else {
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
                groups[index].1.push(ChunkAnswer {
                    tree,
                    chunk: chunk.clone(),
                });
            }
        }

        let mut entries = Vec::with_capacity(groups.len());
        for (index, (key, answers)) in groups.into_iter().enumerate() {
            let path = format!("{path}[{index}].value");
            entries.push([key, self.merge(node, answers, &path, is_sensitive)]);
        }
        Value::Map(entries)
    }

    /// Returns the first stated value of a node that cannot be merged from parts, and records a
    /// conflict if another chunk states a different one.
    fn merge_atomic(&mut self, node: Node, mut answers: Vec<ChunkAnswer>, path: &str) -> Tree {
        let mut first = answers
            .first()
            .map(|first| first.tree.clone())
            .unwrap_or_default();

        let mut seen = HashSet::new();
        answers.retain(|answer| {
            let is_empty_citation =
                node.is_cited() && answer.tree.get("value").is_none_or(is_blank);
            !is_empty_citation && seen.insert(normal_form(&node, &answer.tree))
        });
        if let Some(stated) = answers.first() {
            first = stated.tree.clone();
        }

        if answers.len() > 1 {
            self.conflicts.push(Conflict {
                path: path.to_owned(),
                node,
                alternatives: answers,
            });
        }
        first
    }
}
