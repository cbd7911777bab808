//! Compares an answer that is nothing but one text with the truncated reply before it.
//!
//! A record's texts may be shortened, since its other fields keep their meaning. A lone text, such
//! as a translation, is the whole result.

use structout_core::decode::Decoder;
use structout_core::path::push_name;
use structout_core::tree::Tree;

use super::{is_too_long, truncated_reply};
use crate::run::machine::Machine;

/// Returns the path and the text of a tree that has no other value. `path` is the tree's own.
fn lone_text<'t>(mut tree: &'t Tree, path: &str) -> Option<(String, &'t str)> {
    let mut path = path.to_owned();
    while let [(name, only)] = tree.members() {
        push_name(&mut path, name);
        tree = only;
    }
    Some((path, tree.text()?))
}

/// Returns true if the run's current answer is one text, and is at most half as long as what the
/// same model's truncated reply had of that text.
pub(in crate::run) fn has_dropped_text(machine: &Machine) -> bool {
    compare(machine).unwrap_or(false)
}

/// Does the work of [`has_dropped_text`], and returns `None` if there are no texts to compare.
fn compare(machine: &Machine) -> Option<bool> {
    let (raw, _) = truncated_reply(machine)?;
    let contract = machine.contract();
    let decoder = Decoder::new(contract);
    let root = contract.wrapper.unwrap_or_default();

    let answer = Decoder::realigned_tree(contract, machine.answer());
    let (path, now) = lone_text(&answer, root)?;

    let truncated = match decoder.prose(raw) {
        Some(prose) => Decoder::realigned_tree(contract, &contract.prose_to_json(&prose)?),
        None => decoder.align_truncated(raw)?.tree,
    };
    let (earlier_path, before) = lone_text(&truncated, root)?;

    let length = before.chars().count();
    let has_halved = length > 0 && now.chars().count() * 2 <= length;
    Some(earlier_path == path && has_halved && !is_too_long(contract, &path, length))
}
