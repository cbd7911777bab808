//! Combines the branches of a union into one node, in which a reply can tell them apart.
//!
//! A node describes one position in the contract. "On the wire" means in the JSON that the model
//! writes.

use std::collections::HashSet;

use super::{Importer, imported_node, object};
use crate::contract::{Choice, Form, Node, Object, join_docs};

impl Importer<'_> {
    /// Returns a node's form, behind a reference if it is one. A definition that is still being
    /// built has the form null.
    fn form_of<'n>(&'n self, node: &'n Node) -> &'n Form {
        if let Form::Ref(def) = node.form {
            &self.defs[def].node.form
        } else {
            &node.form
        }
    }

    /// Drops the branches that a branch with free-form JSON already covers. Such JSON is a string
    /// on the wire, so it could not be told from another branch's string.
    fn without_covered(&self, mut branches: Vec<Node>) -> Vec<Node> {
        let is_any = |node: &Node| matches!(self.form_of(node), Form::Json);
        let kind = |branch: &Node| std::mem::discriminant(self.form_of(branch));
        if let Some(any) = branches.iter().position(is_any) {
            return vec![branches.swap_remove(any)];
        }

        // A list of free-form JSON covers the other lists, and a map of it covers the other maps.
        let holds_any = |branch: &&Node| match self.form_of(branch) {
            Form::List { item: inner, .. } | Form::Map { value: inner, .. } => {
                is_any(inner) && branch.applied.is_empty()
            }
            _ => false,
        };
        let widest: Vec<_> = branches.iter().filter(holds_any).map(kind).collect();
        branches.retain(|branch| holds_any(&branch) || !widest.contains(&kind(branch)));

        branches
    }

    /// Puts each map inside an object if some branch is a list. Otherwise an empty map and an empty
    /// list would both be `[]` on the wire.
    fn with_maps_wrapped(&self, mut branches: Vec<Node>) -> Vec<Node> {
        if branches
            .iter()
            .any(|branch| matches!(self.form_of(branch), Form::List { .. }))
        {
            for branch in &mut branches {
                let map = if let Form::Ref(def) = branch.form {
                    &self.defs[def].node
                } else {
                    &*branch
                };
                if matches!(map.form, Form::Map { .. }) {
                    let props = vec![object::flattened_map_prop(map.clone(), &[])];
                    *branch = imported_node(Form::Object(Object {
                        props,
                        ..Object::default()
                    }));
                }
            }
        }
        branches
    }

    /// Returns one node that accepts the values of all `nodes`, or `None` if there are none. Nested
    /// unions are flattened, and null moves outside the union.
    pub(super) fn any_of(&mut self, nodes: Vec<Node>) -> Option<Node> {
        let mut branches: Vec<Node> = Vec::new();
        let mut takes_null = false;
        for mut node in nodes {
            if let Form::Nullable(inner) = node.form {
                takes_null = true;
                node = inner.with_docs(&node.docs);
            }
            match node.form {
                Form::Null => takes_null = true,
                Form::Union(inner) => {
                    branches.extend(inner.into_iter().map(|branch| branch.with_docs(&node.docs)))
                }
                _ => branches.push(node),
            }
        }

        let branches = self.with_maps_wrapped(self.without_covered(branches));
        let mut branches = merge_choices(branches);
        let is_nullable = |branch: &Node| matches!(self.form_of(branch), Form::Nullable(_));
        // A nullable definition behind a reference was not unwrapped above, and allows null too.
        takes_null |= branches.len() > 1 && branches.iter().any(is_nullable);
        let node = if branches.len() > 1 {
            Some(imported_node(Form::Union(branches)))
        } else {
            branches.pop()
        };
        if !takes_null {
            return node;
        }

        self.contract.has_null = true;
        let Some(mut node) = node else {
            return Some(imported_node(Form::Null));
        };
        let docs = std::mem::take(&mut node.docs);
        Some(imported_node(Form::Nullable(Box::new(node))).with_docs(&docs))
    }
}

/// Merges the branches that are choices of strings into one choice. A schema gives each option a
/// branch of its own in order to describe it.
fn merge_choices(branches: Vec<Node>) -> Vec<Node> {
    if branches
        .iter()
        .filter(|branch| matches!(branch.form, Form::Choice(_)))
        .count()
        < 2
    {
        return branches;
    }

    let mut others = Vec::new();
    let mut options = Vec::new();
    let mut seen = HashSet::new();
    for branch in branches {
        let Form::Choice(own) = branch.form else {
            others.push(branch);
            continue;
        };
        for option in own
            .into_iter()
            .filter(|option| seen.insert(option.name.clone()))
        {
            options.push(Choice {
                docs: join_docs(&branch.docs, &option.docs).into(),
                ..option
            });
        }
    }
    others.insert(0, imported_node(Form::Choice(options)));
    others
}
