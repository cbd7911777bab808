//! Finds the nodes and the fields of a contract, by path or by kind.
//!
//! A contract describes a type as it looks in JSON, and a node is one position in it. The wrapper
//! is the field that holds a root which is not an object.

use std::collections::{BTreeMap, HashSet};

use super::node::{MAP_KEY, MAP_VALUE};
use super::{Contract, Form, Node};
use crate::path::{Step, parse_path, strip_name, tuple_key};
use crate::shape::Constraint;

impl Node {
    /// Returns the children that the first steps of `path` name. Each comes as its index in
    /// [`Self::children`], with the steps that are left.
    pub(super) fn matching_children<'s, 'a>(
        &self,
        path: &'s [Step<'a>],
    ) -> Vec<(usize, &'s [Step<'a>])> {
        match (&self.form, path) {
            (Form::List { .. }, [Step::Item(_), rest @ ..]) => vec![(0, rest)],
            (Form::Map { .. }, [Step::Item(_), Step::Name("key"), rest @ ..]) => {
                vec![(MAP_KEY, rest)]
            }
            (Form::Map { .. }, [Step::Item(_), Step::Name("value"), rest @ ..]) => {
                vec![(MAP_VALUE, rest)]
            }
            (Form::Tuple(members), [Step::Name(name), rest @ ..]) => (0..members.len())
                .filter(|index| tuple_key(*index) == *name)
                .map(|index| (index, rest))
                .collect(),
            (Form::Object(object), _) => {
                let props = object.props.iter().enumerate();
                props
                    .filter_map(|(index, prop)| Some((index, strip_name(path, &prop.name)?)))
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Contract {
    /// Computes [`Schema::unique_lists`](crate::schema::Schema::unique_lists). A name counts only
    /// if every field of that name, at any depth, is a `unique` list of strings or null.
    pub(crate) fn unique_lists(&self) -> Vec<String> {
        let is_unique_list_or_null = |node: &Node| match &node.form {
            Form::List { item, .. } => {
                matches!(self.resolve(item).form, Form::Text(_) | Form::Choice(_))
                    && node
                        .constraints()
                        .any(|constraint| matches!(constraint, Constraint::Unique))
            }
            form => matches!(form, Form::Null | Form::Nullable(_)),
        };

        let root = self.wrapped_root();
        let mut is_always_unique = BTreeMap::new();
        for prop in self.nodes_with_root(&root).flat_map(Node::props) {
            let alternatives = self.alternatives(&prop.node);
            let is_unique = alternatives.into_iter().all(is_unique_list_or_null);
            *is_always_unique.entry(&*prop.name).or_insert(true) &= is_unique;
        }

        is_always_unique
            .into_iter()
            .filter(|(_, always)| *always)
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    /// Returns the ways to interpret a caller's path, likeliest first. With the wrapper `items`,
    /// `items.name` probably starts at a field called `items`. But `items[0].name` is how a
    /// violation writes its path, so there `items` is probably the wrapper.
    pub(super) fn interpretations<'a>(&self, path: &'a str) -> Vec<Vec<Step<'a>>> {
        let whole = parse_path(path);
        let unwrapped = self
            .wrapper
            .and_then(|wrapper| strip_name(&whole, wrapper))
            .map(<[Step]>::to_vec);
        match unwrapped {
            Some(unwrapped) if matches!(unwrapped[..], [Step::Item(_), ..]) => {
                vec![unwrapped, whole]
            }
            Some(unwrapped) => vec![whole, unwrapped],
            None => vec![whole],
        }
    }

    /// Parses a violation's path into steps from the root of an answer's tree, which has no
    /// wrapper.
    pub fn steps<'a>(&self, path: &'a str) -> Vec<Step<'a>> {
        let whole = parse_path(path);
        self.wrapper
            .and_then(|wrapper| strip_name(&whole, wrapper))
            .map(<[Step]>::to_vec)
            .unwrap_or(whole)
    }

    /// Returns every form that a node can have, with references followed and unions expanded. A
    /// nullable node is listed beside its inner node, and stands for the null.
    pub fn alternatives<'a>(&'a self, node: &'a Node) -> Vec<&'a Node> {
        let mut pending = vec![node];
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        while let Some(node) = pending.pop().map(|node| self.resolve(node)) {
            if !seen.insert(std::ptr::from_ref(node)) {
                continue;
            }
            match &node.form {
                Form::Union(parts) => pending.extend(parts),
                Form::Nullable(inner) => {
                    found.push(node);
                    pending.push(inner);
                }
                _ => found.push(node),
            }
        }
        found
    }

    /// Returns the names and aliases of all fields, at any depth.
    pub fn field_names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for prop in self.nodes().flat_map(Node::props) {
            names.extend(prop.aliases);
            names.push(&*prop.name);
        }
        names
    }

    /// Returns the nodes at `path`, one for each variant that has the field. A list is entered only
    /// by an index.
    pub fn find(&self, path: &str) -> Vec<&Node> {
        self.interpretations(path)
            .iter()
            .flat_map(|steps| self.follow(steps))
            .collect()
    }

    /// Returns the nodes that `path` leads to from the root, searching one level at a time.
    fn follow(&self, path: &[Step<'_>]) -> Vec<&Node> {
        let mut level = vec![(&self.root, path)];
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        while !level.is_empty() {
            for (node, rest) in &level {
                if rest.is_empty() {
                    found.push(*node);
                }
            }

            // The order decides which variant reads a value that fits several. Evaluations store
            // labels that were read in this order, so it must not change.
            for (node, rest) in std::mem::take(&mut level).into_iter().rev() {
                for alternative in self.alternatives(node) {
                    if !seen.insert((std::ptr::from_ref(alternative), rest.len())) {
                        continue;
                    }
                    let children = alternative.children();
                    for (index, rest) in alternative.matching_children(rest) {
                        level.push((children[index], rest));
                    }
                }
            }
        }
        found
    }
}
