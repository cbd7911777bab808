//! One node for several branches, which a reply has to be able to tell apart.

use std::collections::HashSet;

use super::{Importer, imported, object};
use crate::contract::{Choice, Form, Node, Object, join_docs};

impl Importer<'_> {
    /// The form behind a reference. A definition that is still being made is null.
    fn form_of<'n>(&'n self, node: &'n Node) -> &'n Form {
        if let Form::Ref(def) = node.form {
            &self.defs[def].node.form
        } else {
            &node.form
        }
    }

    fn distinct_on_the_wire(&self, mut parts: Vec<Node>) -> Vec<Node> {
        // Any value is a string there, which another branch's strings could not be told from. So a branch that takes
        // any value, item or entry stands for the others of its kind.
        let is_any = |node: &Node| matches!(self.form_of(node), Form::Json);
        let kind = |part: &Node| std::mem::discriminant(self.form_of(part));
        if let Some(any) = parts.iter().position(is_any) {
            return vec![parts.swap_remove(any)];
        }
        let holds_any = |part: &&Node| match self.form_of(part) {
            Form::List { item: inner, .. } | Form::Map { value: inner, .. } => {
                is_any(inner) && part.applied.is_empty()
            }
            _ => false,
        };
        let widest: Vec<_> = parts.iter().filter(holds_any).map(kind).collect();
        parts.retain(|part| holds_any(&part) || !widest.contains(&kind(part)));

        // An empty map is an empty list there, unless it is in an object.
        if parts
            .iter()
            .any(|part| matches!(self.form_of(part), Form::List { .. }))
        {
            for part in &mut parts {
                let map = if let Form::Ref(def) = part.form {
                    &self.defs[def].node
                } else {
                    &*part
                };
                if matches!(map.form, Form::Map { .. }) {
                    let props = vec![object::spliced(map.clone(), &[])];
                    *part = imported(Form::Object(Object {
                        props,
                        deny_unknown: false,
                    }));
                }
            }
        }
        parts
    }

    /// One node for all of these, if there are any.
    pub(super) fn any_of(&mut self, nodes: Vec<Node>) -> Option<Node> {
        let mut parts: Vec<Node> = Vec::new();
        let mut takes_null = false;
        for mut node in nodes {
            if let Form::Nullable(inner) = node.form {
                takes_null = true;
                node = inner.documented(&node.docs);
            }
            match node.form {
                Form::Null => takes_null = true,
                Form::Union(inner) => {
                    parts.extend(inner.into_iter().map(|part| part.documented(&node.docs)))
                }
                _ => parts.push(node),
            }
        }
        let mut parts = with_options_joined(self.distinct_on_the_wire(parts));
        let is_nullable = |part: &Node| matches!(self.form_of(part), Form::Nullable(_));
        takes_null |= parts.len() > 1 && parts.iter().any(is_nullable);
        let node = if parts.len() > 1 {
            Some(imported(Form::Union(parts)))
        } else {
            parts.pop()
        };
        if !takes_null {
            return node;
        }
        self.contract.has_null = true;
        let Some(mut node) = node else {
            return Some(imported(Form::Null));
        };
        let docs = std::mem::take(&mut node.docs);
        Some(imported(Form::Nullable(Box::new(node))).documented(&docs))
    }
}

/// The branches, with all that are options of a string made into one. That is how a schema describes each option.
fn with_options_joined(parts: Vec<Node>) -> Vec<Node> {
    if parts
        .iter()
        .filter(|part| matches!(part.form, Form::Choice(_)))
        .count()
        < 2
    {
        return parts;
    }
    let mut others = Vec::new();
    let mut options = Vec::new();
    let mut seen = HashSet::new();
    for part in parts {
        let Form::Choice(own) = part.form else {
            others.push(part);
            continue;
        };
        for option in own
            .into_iter()
            .filter(|option| seen.insert(option.name.clone()))
        {
            options.push(Choice {
                docs: join_docs(&part.docs, &option.docs).into(),
                ..option
            });
        }
    }
    others.insert(0, imported(Form::Choice(options)));
    others
}
