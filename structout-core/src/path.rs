//! Paths into a value.
//!
//! Violations, repairs and streams all write one syntax, which callers may copy: `lines[2].price`,
//! `totals[0].key` for a map's entry, and `pair.item1` for a tuple's member. A root that is not an
//! object sits in a wrapper field, as in `items[0]` or `value`, and callers may leave that name
//! out. A call's `choices` method also takes `[]` for an index.

use std::fmt::Write;

/// The length at which a name in a path is cut short, since a model may make up a very long key.
const MAX_NAME_CHARS: usize = 128;

/// One segment of a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Step<'a> {
    /// A field, by its wire name, which is its name in the JSON that the model writes.
    Name(&'a str),
    /// An item of a list or an entry of a map, by its index: `[2]`.
    Item(usize),
    /// All items of a list: `[]`.
    EveryItem,
}

/// Parses a path into its steps. Every string is a valid path.
pub fn parse_path(path: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for mut name in path.split('.') {
        let start = steps.len();
        // Indices are stripped from the end of a segment, so its steps are reversed below. Brackets
        // around anything but a number are a part of the name.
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

/// Returns the rest of `path` if it starts with the field `name`. A name with a dot or an index in
/// it takes several steps.
pub(crate) fn strip_name<'s, 'a>(path: &'s [Step<'a>], name: &str) -> Option<&'s [Step<'a>]> {
    if !name.contains(['.', '[']) {
        let (first, rest) = path.split_first()?;
        return (*first == Step::Name(name)).then_some(rest);
    }

    let name_steps = parse_path(name);
    let (head, rest) = path.split_at_checked(name_steps.len())?;
    (!name_steps.is_empty() && head == name_steps).then_some(rest)
}

/// Appends a field's name to a path.
pub fn push_name(path: &mut String, name: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.extend(name.chars().take(MAX_NAME_CHARS));
}

/// Returns true if `path` is `outer` or leads to something inside it.
pub fn is_within(path: &str, outer: &str) -> bool {
    outer.is_empty()
        || path
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Joins `parent` and a `path` that is relative to it.
pub fn join_path(parent: &str, path: &str) -> String {
    let separator = if parent.is_empty() || path.is_empty() || path.starts_with('[') {
        ""
    } else {
        "."
    };
    [parent, separator, path].concat()
}

/// Appends an index, such as `[2]`, to a path.
pub fn push_index(path: &mut String, index: usize) {
    let _ = write!(path, "[{index}]");
}

/// Returns the wire name of a tuple's member, such as `item1` for index 0. Strict schemas can carry
/// a tuple only as an object.
pub fn tuple_key(index: usize) -> String {
    format!("item{}", index + 1)
}
