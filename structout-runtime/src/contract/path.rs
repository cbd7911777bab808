//! Paths, and the parts of a contract that they lead to.
//!
//! There is one syntax, which violations, repairs and streams write and which callers may copy: `lines[2].price`,
//! `totals[0].key` for a map's entry, `pair.item1` for a tuple's member, and `items[0]` or `value` for a root that is
//! not an object. Callers may leave out that wrapper, and `choices` takes `[]` for an index.

use std::collections::HashSet;
use std::fmt::Write;

use super::{Contract, Form, Node};
use crate::shape::tuple_key;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step<'a> {
    Name(&'a str),
    Item(usize),
    EveryItem,
}

pub(crate) fn steps(path: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for mut name in path.split('.') {
        let start = steps.len();
        // Brackets round anything but a number are a part of the name.
        while let Some((head, inside)) = name.strip_suffix(']').and_then(|open| open.rsplit_once('[')) {
            match inside.parse() {
                Ok(index) => steps.push(Step::Item(index)),
                Err(_) if inside.is_empty() => steps.push(Step::EveryItem),
                Err(_) => break,
            }
            name = head;
        }
        if !name.is_empty() {
            steps.push(Step::Name(name));
        }
        steps[start..].reverse();
    }
    steps
}

/// What is left of a path that starts with this name. A name with a dot or an index in it takes several steps.
pub(crate) fn after_name<'s, 'a>(path: &'s [Step<'a>], name: &str) -> Option<&'s [Step<'a>]> {
    if !name.contains(['.', '[']) {
        return path.split_first().filter(|(first, _)| **first == Step::Name(name)).map(|(_, rest)| rest);
    }
    let own = steps(name);
    let (head, rest) = path.split_at_checked(own.len())?;
    (!own.is_empty() && head == own).then_some(rest)
}

/// Appends a field's name to a path, cutting short a name that a model made up.
pub(crate) fn push_name(path: &mut String, name: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.extend(name.chars().take(128));
}

pub(crate) fn push_index(path: &mut String, index: usize) {
    let _ = write!(path, "[{index}]");
}

impl Node {
    /// The children that a path's first steps name: each one's position, and the steps that are left.
    pub(super) fn ways<'s, 'a>(&self, path: &'s [Step<'a>]) -> Vec<(usize, &'s [Step<'a>])> {
        match (&self.form, path) {
            (Form::List { .. }, [Step::Item(_), rest @ ..])
            | (Form::Map { .. }, [Step::Item(_), Step::Name("key"), rest @ ..]) => vec![(0, rest)],
            (Form::Map { .. }, [Step::Item(_), Step::Name("value"), rest @ ..]) => vec![(1, rest)],
            (Form::Tuple(members), [Step::Name(name), rest @ ..]) => {
                (0..members.len()).filter(|at| tuple_key(*at) == *name).map(|at| (at, rest)).collect()
            }
            (Form::Object(object), _) => {
                let props = object.props.iter().enumerate();
                props.filter_map(|(at, prop)| Some((at, after_name(path, &prop.name)?))).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Contract {
    /// The ways to read a path from the root: as it stands, and then without the wrapper. Only a violation puts an
    /// index after the wrapper, so then it is no field of that name.
    pub(super) fn readings<'a>(&self, path: &'a str) -> Vec<Vec<Step<'a>>> {
        let whole = steps(path);
        let unwrapped = self.wrapper.and_then(|wrapper| after_name(&whole, wrapper)).map(<[Step]>::to_vec);
        match unwrapped {
            Some(unwrapped) if matches!(unwrapped[..], [Step::Item(_), ..]) => vec![unwrapped, whole],
            Some(unwrapped) => vec![whole, unwrapped],
            None => vec![whole],
        }
    }

    /// All that a node can be, with references and unions opened. An option stands for its null.
    pub(crate) fn alternatives<'a>(&'a self, node: &'a Node) -> Vec<&'a Node> {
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

    /// The nodes at `path`, one for each variant that has the field. A list is entered only by an index.
    pub(crate) fn find(&self, path: &str) -> Vec<&Node> {
        let mut readings = self.readings(path).into_iter().map(|steps| self.follow(&steps));
        readings.find(|found| !found.is_empty()).unwrap_or_default()
    }

    fn follow(&self, path: &[Step<'_>]) -> Vec<&Node> {
        let (mut level, mut found, mut seen) = (vec![(&self.root, path)], Vec::new(), HashSet::new());
        while !level.is_empty() {
            found.extend(level.iter().filter(|(_, rest)| rest.is_empty()).map(|(node, _)| *node));
            // The order decides which variant reads a value that fits several, so stored labels depend on it.
            for (node, rest) in std::mem::take(&mut level).into_iter().rev() {
                for alternative in self.alternatives(node) {
                    if seen.insert((std::ptr::from_ref(alternative), rest.len())) {
                        let children = alternative.children();
                        level.extend(
                            alternative.ways(rest).into_iter().map(|(at, rest)| (children[at], rest)),
                        );
                    }
                }
            }
        }
        found
    }
}
