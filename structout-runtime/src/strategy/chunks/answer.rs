//! One chunk's answer, which is what merging works on.

use std::ops::Range;

use structout_core::tree::{Tree, Value};

/// A shorter value that is not `quoted` is in most texts by chance.
const MIN_VALUE_BYTES: usize = 3;

/// One chunk's answer, or a part of it such as a field or a list's item.
#[derive(Clone, Copy)]
pub(super) struct ChunkAnswer<'a> {
    pub(super) tree: &'a Tree,
    /// The chunk's index among those that have answered, in the order of the document.
    pub(super) chunk: usize,
}

impl<'a> ChunkAnswer<'a> {
    /// Returns a part of this answer, as an answer of the same chunk.
    pub(super) fn with_tree(self, tree: &'a Tree) -> Self {
        Self { tree, ..self }
    }

    pub(super) fn member(self, name: &str) -> Option<Self> {
        Some(self.with_tree(self.tree.get(name)?))
    }
}

/// Returns true if the tree states nothing: it is null or absent, or holds only such values.
pub(super) fn is_blank(tree: &Tree) -> bool {
    match tree.value {
        Value::Null | Value::Absent => true,
        Value::Object(_) | Value::List(_) | Value::Map(_) | Value::Flattened(_) => {
            tree.parts().all(is_blank)
        }
        _ => false,
    }
}

/// Returns the items of each list that is within no other.
pub(super) fn outer_lists(tree: &Tree) -> Vec<&[Tree]> {
    match &tree.value {
        Value::List(items) => vec![items],
        _ => tree.parts().flat_map(outer_lists).collect(),
    }
}

/// Returns true if the tree has a value with no place, such as a flag or a null. The text that
/// decides that value may be anywhere.
pub(super) fn has_unplaced_value(tree: &Tree) -> bool {
    tree.any(|part| part.place.is_none() && part.parts().next().is_none())
}

pub(super) fn is_collection(tree: &Tree) -> bool {
    matches!(
        tree.value,
        Value::List(_) | Value::Map(_) | Value::Flattened(_)
    )
}

/// Returns those of an item's values that have a place, at any depth, each with its place.
pub(super) fn placed_values(item: &Tree) -> Vec<(&Tree, &Range<usize>)> {
    match &item.place {
        Some(place) if item.is_quoted || place.range.len() >= MIN_VALUE_BYTES => {
            vec![(item, &place.range)]
        }
        _ => item.parts().flat_map(placed_values).collect(),
    }
}

/// Returns the places of an item's values, at any depth.
pub(super) fn places(item: &Tree) -> Vec<&Range<usize>> {
    let values = placed_values(item).into_iter();
    values.map(|(_, place)| place).collect()
}

pub(super) fn overlaps(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}
