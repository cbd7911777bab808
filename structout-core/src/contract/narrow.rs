//! Narrows a field to choices that are known only at run time. A node is one position in a
//! contract, which describes a type as it looks in JSON.

use std::collections::HashSet;

use super::node::MAP_VALUE;
use super::{Applied, Contract, Form, Node, join_docs};
use crate::path::Step;
use crate::shape::Constraint;

/// A function that says what is wrong with a string as the value of a node, if anything is.
type Objection = fn(&Contract, &Node, &str) -> Option<String>;

impl Contract {
    /// Allows only `choices`, which are names with descriptions, at `path`. The path looks through
    /// lists, maps and options. An index stands for every item, since a schema has one form for
    /// all. It fails if there is an `objection` to a choice.
    pub(crate) fn narrow(
        &mut self,
        path: &str,
        choices: &[(String, String)],
        objection: Objection,
    ) -> Result<(), String> {
        let mut distinct = HashSet::new();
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

        for steps in self.interpretations(path) {
            let mut root = self.root.clone();
            let narrowed = self.narrow_node(&mut root, &steps, &choices, objection, 0);
            if narrowed.map_err(|why| format!("the choices for `{path}` {why}"))? {
                self.root = root;
                return Ok(());
            }
        }
        Err(format!(
            "`{path}` is not a string, enum or integer field of `{}`; \
             give its wire name, with dots for nesting",
            self.name
        ))
    }

    /// Narrows the nodes that `path` leads to from `node`, and returns true if there were any.
    /// `hops` counts the references followed since the last step, to end a cycle.
    fn narrow_node(
        &self,
        node: &mut Node,
        path: &[Step<'_>],
        choices: &[(String, String)],
        objection: Objection,
        hops: usize,
    ) -> Result<bool, String> {
        // Each target is the index of a child to enter, with the path that is left for it.
        let targets = match (&node.form, path) {
            (_, [Step::EveryItem, rest @ ..]) => {
                return self.narrow_node(node, rest, choices, objection, hops);
            }
            // Other fields of this type keep its definition, so a narrowed copy replaces the
            // reference.
            (&Form::Ref(def), _) if hops <= self.defs.len() => {
                let mut copy = self.inlined(node, def);
                let found = self.narrow_node(&mut copy, path, choices, objection, hops + 1)?;
                if found {
                    *node = copy;
                }
                return Ok(found);
            }
            (Form::Text(_) | Form::Choice(_), []) => {
                if let Some(allowed) = node.options()
                    && let Some((disallowed, _)) = choices
                        .iter()
                        .find(|(name, _)| !allowed.contains(&name.as_str()))
                {
                    return Err(format!(
                        "include {disallowed:?}, which the type does not allow; remove it"
                    ));
                }
                if matches!(node.form, Form::Text(_)) {
                    for (name, _) in choices {
                        if let Some(why) = objection(self, node, name) {
                            return Err(format!("include {name:?}, which {why}; remove it"));
                        }
                    }
                }

                node.choices = Some(choices.to_vec());
                node.own_reader = None;
                return Ok(true);
            }
            (Form::Int { .. }, []) => {
                self.narrow_integer(node, choices, objection)?;
                return Ok(true);
            }
            (Form::List { .. } | Form::Map { .. }, [Step::Item(_), ..]) => {
                node.matching_children(path)
            }
            // The path passes through a list, an option, a map or a union without using a step.
            (Form::List { .. } | Form::Nullable(_), _) => vec![(0, path)],
            (Form::Map { .. }, _) => vec![(MAP_VALUE, path)],
            (Form::Union(parts), _) => (0..parts.len()).map(|index| (index, path)).collect(),
            _ => node.matching_children(path),
        };

        let mut children = node.children_mut();
        let mut found = false;
        for (index, rest) in targets {
            let hops = if rest.len() < path.len() { 0 } else { hops };
            found |= self.narrow_node(children[index], rest, choices, objection, hops)?;
        }
        // A field's function could read a value that is not among the choices.
        node.own_reader = node.own_reader.filter(|_| !found);
        Ok(found)
    }

    fn narrow_integer(
        &self,
        node: &mut Node,
        choices: &[(String, String)],
        objection: Objection,
    ) -> Result<(), String> {
        let mut numbers = Vec::new();
        for (name, _) in choices {
            let number = name.parse().map_err(|_| "must be an integer".to_owned());
            let allowed =
                number.and_then(|number| objection(self, node, name).map_or(Ok(number), Err));
            numbers
                .push(allowed.map_err(|why| format!("include {name:?}, which {why}; remove it"))?);
        }

        for (name, docs) in choices.iter().filter(|(_, docs)| !docs.is_empty()) {
            node.docs = join_docs(&node.docs, &format!("{name}: {docs}"));
        }
        // The choices are among those of any `one_of`, and a schema has room for only one list.
        let is_list = |own: &Applied| matches!(own.constraint, Constraint::OneOfInts(_));
        node.applied.retain(|own| !is_list(own));
        node.applied.push(Applied {
            constraint: Constraint::OneOfInts(numbers.into()),
            sent: true,
        });
        node.own_reader = None;
        Ok(())
    }
}
