//! One chunk's answer, which is what merging works on.

use std::ops::Range;

use structout_core::tree::{Tree, Value};

/// One chunk's answer, or a part of it such as a field or a list's item.
#[derive(Clone)]
pub(super) struct ChunkAnswer {
    pub(super) tree: Tree,
    /// The chunk's byte range, counted through the call's context documents and input, as if they
    /// were one text.
    pub(super) chunk: Range<usize>,
}

impl ChunkAnswer {
    /// Takes the member `name` out of an object, and leaves a default tree in its place.
    pub(super) fn take(&mut self, name: &str) -> Option<Self> {
        let Value::Object(members) = &mut self.tree.value else {
            return None;
        };
        let (_, member) = members.iter_mut().find(|(key, _)| key == name)?;
        Some(Self {
            tree: std::mem::take(member),
            chunk: self.chunk.clone(),
        })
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
