//! Paths into a value.
//!
//! There is one syntax, which violations, repairs and streams write and which callers may copy: `lines[2].price`,
//! `totals[0].key` for a map's entry, `pair.item1` for a tuple's member, and `items[0]` or `value` for a root that is
//! not an object. Callers may leave out that wrapper, and `choices` takes `[]` for an index.

use std::fmt::Write;

#[derive(Clone, Copy, PartialEq)]
pub enum Step<'a> {
    Name(&'a str),
    Item(usize),
    EveryItem,
}

pub fn steps(path: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for mut name in path.split('.') {
        let start = steps.len();
        // Brackets round anything but a number are a part of the name.
        while let Some((head, inside)) = name
            .strip_suffix(']')
            .and_then(|open| open.rsplit_once('['))
        {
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
        return path
            .split_first()
            .filter(|(first, _)| **first == Step::Name(name))
            .map(|(_, rest)| rest);
    }
    let own = steps(name);
    let (head, rest) = path.split_at_checked(own.len())?;
    (!own.is_empty() && head == own).then_some(rest)
}

/// Appends a field's name to a path, cutting short a name that a model made up.
pub fn push_name(path: &mut String, name: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.extend(name.chars().take(128));
}

pub fn is_within(path: &str, outer: &str) -> bool {
    outer.is_empty()
        || path
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// `path` from within `parent`, as a path from the root.
pub fn joined(parent: &str, path: &str) -> String {
    let glue = if parent.is_empty() || path.is_empty() || path.starts_with('[') {
        ""
    } else {
        "."
    };
    [parent, glue, path].concat()
}

pub fn push_index(path: &mut String, index: usize) {
    let _ = write!(path, "[{index}]");
}

/// The wire name of a tuple's member, which strict schemas can only carry as an object's field.
pub fn tuple_key(index: usize) -> String {
    format!("item{}", index + 1)
}
