//! The parts of a contract that a path leads to.

use std::collections::HashSet;

use super::{Contract, Form, Node};
use crate::path::{Step, after_name, steps, tuple_key};

impl Node {
    /// The children that a path's first steps name: each one's position, and the steps that are left.
    pub(super) fn ways<'s, 'a>(&self, path: &'s [Step<'a>]) -> Vec<(usize, &'s [Step<'a>])> {
        match (&self.form, path) {
            (Form::List { .. }, [Step::Item(_), rest @ ..])
            | (Form::Map { .. }, [Step::Item(_), Step::Name("key"), rest @ ..]) => vec![(0, rest)],
            (Form::Map { .. }, [Step::Item(_), Step::Name("value"), rest @ ..]) => vec![(1, rest)],
            (Form::Tuple(members), [Step::Name(name), rest @ ..]) => (0..members.len())
                .filter(|at| tuple_key(*at) == *name)
                .map(|at| (at, rest))
                .collect(),
            (Form::Object(object), _) => {
                let props = object.props.iter().enumerate();
                props
                    .filter_map(|(at, prop)| Some((at, after_name(path, &prop.name)?)))
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Contract {
    /// The names of the fields that are a `unique` list of texts, wherever a field has that name.
    pub fn unique_lists(&self) -> Vec<String> {
        let is_such = |node: &Node| match &node.form {
            Form::List { item, .. } => {
                matches!(self.resolve(item).form, Form::Text(_) | Form::Choice(_))
                    && node
                        .constraints()
                        .any(|constraint| matches!(constraint, crate::shape::Constraint::Unique))
            }
            form => matches!(form, Form::Null | Form::Nullable(_)),
        };
        let root = self.wrapped_root();
        let mut fields = std::collections::BTreeMap::new();
        let mut waiting: Vec<_> = self
            .defs
            .iter()
            .map(|def| &def.node)
            .chain([&root])
            .collect();
        while let Some(node) = waiting.pop() {
            if let Form::Object(object) = &node.form {
                for prop in &object.props {
                    *fields.entry(&*prop.name).or_insert(true) &=
                        self.alternatives(&prop.node).into_iter().all(is_such);
                }
            }
            waiting.extend(node.children());
        }
        fields
            .into_iter()
            .filter(|(_, always)| *always)
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    /// The ways to read a path from the root: as it stands, and then without the wrapper. Only a violation puts an
    /// index after the wrapper, so then it is no field of that name.
    pub(super) fn readings<'a>(&self, path: &'a str) -> Vec<Vec<Step<'a>>> {
        let whole = steps(path);
        let unwrapped = self
            .wrapper
            .and_then(|wrapper| after_name(&whole, wrapper))
            .map(<[Step]>::to_vec);
        match unwrapped {
            Some(unwrapped) if matches!(unwrapped[..], [Step::Item(_), ..]) => {
                vec![unwrapped, whole]
            }
            Some(unwrapped) => vec![whole, unwrapped],
            None => vec![whole],
        }
    }

    /// The steps from the root of an answer's tree, which has no wrapper, to what a violation's path names.
    pub fn steps<'a>(&self, path: &'a str) -> Vec<Step<'a>> {
        let whole = steps(path);
        self.wrapper
            .and_then(|wrapper| after_name(&whole, wrapper))
            .map(<[Step]>::to_vec)
            .unwrap_or(whole)
    }

    /// All that a node can be, with references and unions opened. An option stands for its null.
    pub fn alternatives<'a>(&'a self, node: &'a Node) -> Vec<&'a Node> {
        let (mut pending, mut found, mut seen) = (vec![node], Vec::new(), HashSet::new());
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

    /// The names and aliases of all fields, at any depth.
    pub fn field_names(&self) -> Vec<&str> {
        let mut pending: Vec<_> = self
            .defs
            .iter()
            .map(|def| &def.node)
            .chain([&self.root])
            .collect();
        let mut names = Vec::new();
        while let Some(node) = pending.pop() {
            if let Form::Object(object) = &node.form {
                names.extend(
                    object
                        .props
                        .iter()
                        .flat_map(|prop| prop.aliases.iter().copied().chain([&*prop.name])),
                );
            }
            pending.extend(node.children());
        }
        names
    }

    /// The nodes at `path`, one for each variant that has the field. A list is entered only by an index.
    pub fn find(&self, path: &str) -> Vec<&Node> {
        self.readings(path)
            .iter()
            .flat_map(|steps| self.follow(steps))
            .collect()
    }

    fn follow(&self, path: &[Step<'_>]) -> Vec<&Node> {
        let (mut level, mut found, mut seen) =
            (vec![(&self.root, path)], Vec::new(), HashSet::new());
        while !level.is_empty() {
            found.extend(
                level
                    .iter()
                    .filter(|(_, rest)| rest.is_empty())
                    .map(|(node, _)| *node),
            );
            // The order decides which variant reads a value that fits several, so stored labels depend on it.
            for (node, rest) in std::mem::take(&mut level).into_iter().rev() {
                for alternative in self.alternatives(node) {
                    if seen.insert((std::ptr::from_ref(alternative), rest.len())) {
                        let children = alternative.children();
                        level.extend(
                            alternative
                                .ways(rest)
                                .into_iter()
                                .map(|(at, rest)| (children[at], rest)),
                        );
                    }
                }
            }
        }
        found
    }
}
