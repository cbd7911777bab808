//! One answer from those of the chunks.

use std::collections::{HashMap, HashSet};

use structout_core::contract::{Contract, Form, Merging, Node, Role};
use structout_core::path::joined;
use structout_core::shape::Constraint;
use structout_core::tree::{Style, Tree, Value};

use super::answer::{Said, is_blank};
use super::join::Joiner;

/// A value on which chunks disagree. The merged answer has the first rival.
pub(super) struct Dispute {
    pub(super) path: String,
    pub(super) node: Node,
    pub(super) rivals: Vec<Said>,
}

pub(super) struct Merger<'a> {
    pub(super) contract: &'a Contract,
    pub(super) joiner: Joiner<'a>,
    pub(super) disputes: Vec<Dispute>,
}

/// A text that is equal for values that agree. Two passages may support one judgement.
pub(super) fn gist(node: &Node, tree: &Tree) -> String {
    tree.get("value")
        .filter(|_| node.is_cited())
        .unwrap_or(tree)
        .to_sorted_text(Style::Normal)
}

impl Merger<'_> {
    /// `said` is in the order of the document. `is_secret` says that the part lies in a sensitive one.
    pub(super) fn merge(
        &mut self,
        node: &Node,
        mut said: Vec<Said>,
        path: &str,
        is_secret: bool,
    ) -> Tree {
        let (mut node, merging) = self
            .contract
            .opened(node, std::ptr::eq(node, &self.contract.root));
        node.sensitive |= is_secret;
        // Any chunk that is unsure of a null or of a list's length may have missed something.
        let confidence = said
            .iter()
            .filter_map(|one| one.tree.confidence)
            .reduce(f64::min);
        said.retain(|one| !matches!(one.tree.value, Value::Null | Value::Absent));
        let value = match (&node.form, merging) {
            (Form::Nullable(inner), _) => {
                let (_, merging) = self.contract.opened(inner, false);
                let least = said
                    .iter()
                    .filter_map(|one| one.tree.least_confidence())
                    .chain(confidence)
                    .reduce(f64::min);
                said.retain(|one| merging != Merging::Record || !is_blank(&one.tree));
                if said.is_empty() {
                    return Tree {
                        confidence: least,
                        ..Value::Null.into()
                    };
                }
                return self.merge(
                    &inner.as_ref().clone().documented(&node.docs),
                    said,
                    path,
                    node.sensitive,
                );
            }
            (Form::Object(object), Merging::Record) => {
                let mut members = Vec::new();
                for prop in &object.props {
                    let mut own: Vec<_> = said
                        .iter_mut()
                        .filter_map(|one| one.take(&prop.name))
                        .collect();
                    let confidence = own
                        .iter()
                        .filter_map(|one| one.tree.least_confidence())
                        .reduce(f64::min);
                    own.retain(|one| prop.role != Role::Defaulted || !is_blank(&one.tree));
                    let mut member = match prop.role {
                        Role::Defaulted if own.is_empty() => Tree {
                            confidence,
                            ..Value::Absent.into()
                        },
                        _ => self.merge(&prop.node, own, &joined(path, &prop.name), node.sensitive),
                    };
                    if let (Role::Spliced, Value::Map(entries)) = (prop.role, &mut member.value) {
                        member.value = Value::Spliced(std::mem::take(entries));
                    }
                    members.push((prop.name.clone(), member));
                }
                Value::Object(members)
            }
            (Form::List { .. }, Merging::Collection) => {
                let mut items = self.joiner.join(said, path);
                if node
                    .constraints()
                    .any(|constraint| matches!(constraint, Constraint::Unique))
                {
                    let mut seen = HashSet::new();
                    items.retain(|item| seen.insert(item.to_sorted_text(Style::Normal)));
                }
                Value::List(items)
            }
            (Form::Map { value, .. }, _) => self.entries(value, said, path, node.sensitive),
            _ => return self.whole(node, said, path),
        };
        Tree {
            sensitive: node.sensitive,
            confidence,
            ..value.into()
        }
    }

    fn entries(&mut self, node: &Node, said: Vec<Said>, path: &str, is_secret: bool) -> Value {
        let (mut entries, mut places) = (Vec::new(), HashMap::new());
        for Said { tree, chunk } in said {
            let (Value::Map(own) | Value::Spliced(own)) = tree.value else {
                continue;
            };
            let takes_null = matches!(
                self.contract.resolve(node).form,
                Form::Nullable(_) | Form::Null
            );
            for [key, tree] in own
                .into_iter()
                .filter(|[_, tree]| takes_null || tree.value != Value::Null)
            {
                let at = *places
                    .entry(key.to_sorted_text(Style::Normal))
                    .or_insert(entries.len());
                if at == entries.len() {
                    entries.push((key, Vec::new()));
                }
                entries[at].1.push(Said {
                    tree,
                    chunk: chunk.clone(),
                });
            }
        }
        let merged = |(at, (key, said))| {
            [
                key,
                self.merge(node, said, &format!("{path}[{at}].value"), is_secret),
            ]
        };
        Value::Map(entries.into_iter().enumerate().map(merged).collect())
    }

    fn whole(&mut self, node: Node, mut rivals: Vec<Said>, path: &str) -> Tree {
        let mut seen = HashSet::new();
        let mut first = rivals
            .first()
            .map(|first| first.tree.clone())
            .unwrap_or_default();
        let judges_nothing =
            |one: &Said| node.is_cited() && one.tree.get("value").is_none_or(is_blank);
        rivals.retain(|one| !judges_nothing(one) && seen.insert(gist(&node, &one.tree)));
        if let Some(stated) = rivals.first() {
            first = stated.tree.clone();
        }
        if rivals.len() > 1 {
            self.disputes.push(Dispute {
                path: path.to_owned(),
                node,
                rivals,
            });
        }
        first
    }
}
