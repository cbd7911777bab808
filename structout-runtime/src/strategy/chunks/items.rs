//! The items that the chunks have listed, each with its lines and the values that it lacks.

use std::ops::Range;

use structout_core::tree::{Tree, Value};

use super::answer::{is_blank, outer_lists, places};
use super::document::Document;
use super::labels::line_around;

/// An item as one passage's answer lists it. An item in an overlap is listed twice.
pub(super) struct Item<'a> {
    pub(super) tree: &'a Tree,
    pub(super) passage: Range<usize>,
    /// The lines from its first value to its last, or the whole passage if no value has a place.
    pub(super) lines: Range<usize>,
    /// True if text that the item was not read with could still give it a value.
    pub(super) is_open: bool,
}

/// A part of an item that is a single value or a list, with the keys that lead to it.
pub(super) struct Leaf<'a> {
    pub(super) path: Vec<&'a str>,
    pub(super) tree: &'a Tree,
}

impl<'a> Item<'a> {
    /// Returns the records in the lists of the `chunks`, in the order of the input. It returns none
    /// if none is open, since there is then nothing to check.
    pub(super) fn all(document: &'a Document, chunks: &[Range<usize>]) -> Vec<Self> {
        let answers = chunks.iter();
        let answers = answers.filter_map(|chunk| document.answer_of_chunk(chunk));
        if !answers
            .clone()
            .any(|(_, answer)| records(answer).any(is_open))
        {
            return Vec::new();
        }

        let mut items = Vec::new();
        for (passage, answer) in answers {
            items.extend(records(answer).filter_map(|tree| Self::of(document, tree, &passage)));
        }
        items.sort_by_key(|item| item.lines.start);
        items
    }

    /// Returns `None` for an item that has its values from outside the passage, as from the context.
    fn of(document: &Document, tree: &'a Tree, passage: &Range<usize>) -> Option<Self> {
        let Document { input, .. } = document;
        let all = places(tree);
        let positions = document.positions(passage);
        let own = all.iter().filter(|place| positions.contains(&place.start));

        let lines = if all.is_empty() {
            passage.clone()
        } else {
            let start = own.clone().map(|place| place.start).min()? - input.start;
            let end = own.map(|place| place.end).max()? - input.start;
            let line_at = |offset| line_around(&input.text, offset).unwrap_or(offset..offset);
            line_at(start).start..line_at(end).end
        };
        Some(Self {
            tree,
            passage: passage.clone(),
            lines,
            is_open: is_open(tree),
        })
    }

    /// Returns true if `other` has all the values that this item quotes.
    pub(super) fn agrees_with(&self, other: &Tree) -> bool {
        let others = leaves(other);
        let mut quoted = leaves(self.tree).into_iter().filter(Leaf::is_quoted);
        quoted.all(|leaf| {
            leaf.counterpart(&others)
                .is_some_and(|other| other.tree == leaf.tree)
        })
    }

    /// Returns true if `other` may be a further mention of this item, with a value that this lacks.
    pub(super) fn is_completed_by(&self, other: &Tree) -> bool {
        let others = leaves(other);
        let mut adds_value = false;
        for leaf in leaves(self.tree) {
            let Some(other) = leaf.counterpart(&others).filter(|leaf| !leaf.is_unstated()) else {
                continue;
            };
            if leaf.is_quoted() && other.tree != leaf.tree {
                return false;
            }
            adds_value |= leaf.is_unstated();
        }
        adds_value
    }
}

impl Leaf<'_> {
    pub(super) fn is_unstated(&self) -> bool {
        is_unstated(self.tree)
    }

    pub(super) fn is_quoted(&self) -> bool {
        self.tree.is_quoted && self.tree.place.is_some()
    }

    /// Returns the one of another item's leaves that is this one's field, or a part of that field.
    pub(super) fn counterpart<'o, 't>(&self, others: &'o [Leaf<'t>]) -> Option<&'o Leaf<'t>> {
        let within = others
            .iter()
            .filter(|other| other.path.starts_with(&self.path));
        within.min_by_key(|other| other.is_unstated())
    }
}

/// Returns true if the value is what a model gives where the text says nothing.
fn is_unstated(value: &Tree) -> bool {
    is_blank(value) || value.value == Value::Bool(false)
}

fn is_open(item: &Tree) -> bool {
    is_unstated(item) || item.members().iter().any(|(_, member)| is_open(member))
}

/// Returns the items of an answer's lists that have fields and state something.
pub(super) fn records(answer: &Tree) -> impl Iterator<Item = &Tree> {
    let items = outer_lists(answer).into_iter().flatten();
    items.filter(|item| !item.members().is_empty() && !is_blank(item))
}

pub(super) fn leaves(item: &Tree) -> Vec<Leaf<'_>> {
    fn collect<'a>(tree: &'a Tree, path: &mut Vec<&'a str>, all: &mut Vec<Leaf<'a>>) {
        if tree.members().is_empty() {
            let path = path.clone();
            all.push(Leaf { path, tree });
        }
        for (key, member) in tree.members() {
            path.push(key);
            collect(member, path, all);
            path.pop();
        }
    }

    let mut all = Vec::new();
    collect(item, &mut Vec::new(), &mut all);
    all
}
