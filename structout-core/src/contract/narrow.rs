//! Narrowing a field to choices that are known only at run time.

use super::{Contract, Form, Node};
use crate::path::Step;

impl Contract {
    /// Allows only `choices`, which are names and descriptions, at `path`. Lists, maps and options are looked through, and an index stands for every
    /// item, since a schema has one form for all.
    pub fn narrow(&mut self, path: &str, choices: &[(String, String)]) -> Result<(), String> {
        let mut distinct = std::collections::HashSet::new();
        let choices: Vec<_> = choices
            .iter()
            .filter(|(name, _)| distinct.insert(name.as_str()))
            .cloned()
            .collect();
        if choices.is_empty() {
            return Err(format!(
                "the choices for `{path}` are empty; give at least one"
            ));
        }
        for steps in self.readings(path) {
            let mut root = self.root.clone();
            let narrowed = self.narrow_node(&mut root, &steps, &choices, 0);
            if narrowed.map_err(|why| format!("the choices for `{path}` {why}"))? {
                self.root = root;
                return Ok(());
            }
        }
        Err(format!(
            "`{path}` is not a string or enum field of `{}`; give its wire name, with dots for nesting",
            self.name
        ))
    }

    /// A copy of a definition, to stand in place of the `node` that refers to it.
    pub(super) fn inlined(&self, node: &Node, def: usize) -> Node {
        let mut copy = self.defs[def].node.clone().documented(&node.docs);
        copy.sensitive |= node.sensitive;
        copy.is_untagged = node.is_untagged;
        copy.converts.extend(&node.converts);
        copy.rules.extend(&node.rules);
        copy
    }

    /// Says whether the path led to a field. `hops` counts the references since the last step, to end a cycle.
    fn narrow_node(
        &self,
        node: &mut Node,
        path: &[Step<'_>],
        choices: &[(String, String)],
        hops: usize,
    ) -> Result<bool, String> {
        let ways = match (&node.form, path) {
            (_, [Step::EveryItem, rest @ ..]) => {
                return self.narrow_node(node, rest, choices, hops);
            }
            // Other fields of this type keep its definition, so the narrowed copy goes in place.
            (&Form::Ref(def), _) if hops <= self.defs.len() => {
                let mut copy = self.inlined(node, def);
                let found = self.narrow_node(&mut copy, path, choices, hops + 1)?;
                if found {
                    *node = copy;
                }
                return Ok(found);
            }
            (Form::Text(_) | Form::Choice(_), []) => {
                if let Some(allowed) = node.options()
                    && let Some((stray, _)) = choices
                        .iter()
                        .find(|(name, _)| !allowed.contains(&name.as_str()))
                {
                    return Err(format!(
                        "include {stray:?}, which the type does not allow; remove it"
                    ));
                }
                node.choices = Some(choices.to_vec());
                return Ok(true);
            }
            (Form::List { .. } | Form::Map { .. }, [Step::Item(_), ..]) => node.ways(path),
            (Form::List { .. } | Form::Nullable(_), _) => vec![(0, path)],
            (Form::Map { .. }, _) => vec![(1, path)],
            (Form::Union(parts), _) => (0..parts.len()).map(|at| (at, path)).collect(),
            _ => node.ways(path),
        };
        let (mut children, mut found) = (children_mut(node), false);
        for (at, rest) in ways {
            let hops = if rest.len() < path.len() { 0 } else { hops };
            found |= self.narrow_node(children[at], rest, choices, hops)?;
        }
        Ok(found)
    }
}

pub(super) fn children_mut(node: &mut Node) -> Vec<&mut Node> {
    match &mut node.form {
        Form::Nullable(inner) | Form::List { item: inner, .. } => vec![inner],
        Form::Tuple(nodes) | Form::Union(nodes) => nodes.iter_mut().collect(),
        Form::Map { key, value, .. } => vec![key, value],
        Form::Object(object) => object.props.iter_mut().map(|prop| &mut prop.node).collect(),
        _ => Vec::new(),
    }
}
