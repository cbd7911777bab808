//! The items that the chunks have listed, each with its lines and the values that other text may
//! still decide.

use std::collections::HashMap;
use std::ops::Range;

use structout_core::tree::{Tree, Value};

use super::answer::{is_blank, places};
use super::document::Document;
use super::labels::line_around;

/// If this many items of a passage and no others have one option or flag, they may have it for want
/// of a heading.
const MIN_UNIFORM_ITEMS: usize = 5;

/// An item as one passage's answer lists it. An item in an overlap is listed twice.
pub(super) struct Item<'a> {
    pub(super) tree: &'a Tree,
    /// The key of its list.
    pub(super) list: &'a str,
    pub(super) passage: Range<usize>,
    /// The lines from its first value to its last, or the whole passage if no value has a place.
    pub(super) lines: Range<usize>,
    /// The paths of the values that any other text could decide: those that are unstated, and the
    /// choices that all items of the passage share.
    pub(super) open: Vec<Vec<&'a str>>,
}

/// A part of an item that is a single value or a list, with the keys that lead to it.
pub(super) struct Leaf<'a> {
    pub(super) path: Vec<&'a str>,
    pub(super) tree: &'a Tree,
}

impl<'a> Item<'a> {
    /// Returns the records in the lists of the `chunks`, in the order of the input. It returns none
    /// if no other text could add to any of them.
    pub(super) fn all(document: &'a Document, chunks: &[Range<usize>]) -> Vec<Self> {
        let answers = chunks.iter();
        let answers = answers.filter_map(|chunk| document.answer_of_chunk(chunk));
        let lists = answers.flat_map(|(passage, answer)| {
            let lists = lists(answer, "").into_iter();
            lists.map(move |(key, records)| (passage.clone(), key, records))
        });
        let lists: Vec<_> = lists.collect();
        let mut records = lists.iter().flat_map(|(.., records)| records);
        if !records.any(|record| record.any(may_change)) {
            return Vec::new();
        }

        let mut items = Vec::new();
        for (passage, list, records) in lists {
            let uniform = uniform_choices(&records);
            for (tree, lines) in records.iter().zip(lines_of(document, &records, &passage)) {
                let is_open = |leaf: &Leaf<'_>| leaf.is_unstated() || uniform.contains(&leaf.path);
                let open = leaves(tree).into_iter().filter(is_open);
                items.extend(lines.map(|lines| Self {
                    tree,
                    list,
                    passage: passage.clone(),
                    lines,
                    open: open.map(|leaf| leaf.path).collect(),
                }));
            }
        }
        let mut items = without_partial_readings(items);
        items.sort_by_key(|item| (item.lines.end, item.passage.start));
        items
    }

    /// Returns true if `other` has all the values that tell this item from others.
    pub(super) fn agrees_with(&self, other: &Tree) -> bool {
        let others = leaves(other);
        let mut names = leaves(self.tree).into_iter().filter(Leaf::is_name);
        names.all(|leaf| (leaf.counterpart(&others)).is_some_and(|other| other.tree == leaf.tree))
    }

    /// Returns true if `other` may be a further mention of this item, with a value that this lacks.
    pub(super) fn is_completed_by(&self, other: &Tree) -> bool {
        let others = leaves(other);
        let mut adds_value = false;
        for leaf in leaves(self.tree) {
            let Some(other) = leaf.counterpart(&others).filter(|leaf| !leaf.is_unstated()) else {
                continue;
            };
            if leaf.is_name() && other.tree != leaf.tree {
                return false;
            }
            adds_value |= leaf.is_unstated();
        }
        adds_value
    }
}

impl Leaf<'_> {
    /// Returns true if the value is what a model gives where the text says nothing.
    pub(super) fn is_unstated(&self) -> bool {
        is_blank(self.tree) || self.tree.value == Value::Bool(false)
    }

    /// Returns true for a single value that is copied from the text, by which other text may refer to
    /// its item.
    pub(super) fn is_name(&self) -> bool {
        self.tree.place.is_some() && !places(self.tree).is_empty()
    }

    /// Returns true if `other`, the same field in another reading, says something that this does not.
    pub(super) fn is_outdone_by(&self, other: &Leaf<'_>) -> bool {
        if is_choice(self.tree) {
            is_choice(other.tree) && other.tree != self.tree
        } else if self.is_unstated() {
            !other.is_unstated()
        } else {
            other.tree.items().len() > self.tree.items().len()
        }
    }

    /// Returns the one of another item's leaves that is this one's field, or a part of that field.
    pub(super) fn counterpart<'o, 't>(&self, others: &'o [Leaf<'t>]) -> Option<&'o Leaf<'t>> {
        let within = others
            .iter()
            .filter(|other| other.path.starts_with(&self.path));
        within.min_by_key(|other| other.is_unstated())
    }
}

/// Leaves out each item that a cut has shortened, and that another passage has read more of.
fn without_partial_readings(items: Vec<Item<'_>>) -> Vec<Item<'_>> {
    let mut readings = HashMap::<_, Vec<_>>::new();
    for item in &items {
        for place in places(item.tree) {
            readings
                .entry(place.start)
                .or_default()
                .push((item.passage.start, item.tree));
        }
    }

    let is_partial = |item: &Item<'_>| {
        let at_its_places = places(item.tree)
            .into_iter()
            .filter_map(|place| readings.get(&place.start));
        // A value that two items of a passage share, as a heading's, shows no two items to be one.
        let is_shared = |all: &&Vec<(usize, _)>| all.windows(2).any(|pair| pair[0].0 == pair[1].0);
        let mut others = at_its_places.filter(|all| !is_shared(all)).flatten();
        others.any(|(passage, other)| *passage != item.passage.start && item.is_completed_by(other))
    };
    items
        .into_iter()
        .filter(|item| item.open.is_empty() || !is_partial(item))
        .collect()
}

/// Returns true for a flag or one of an enum's options.
fn is_choice(value: &Tree) -> bool {
    matches!(value.value, Value::Bool(_)) || (value.text().is_some() && value.quoting.is_none())
}

/// Returns true for a value that other text may give, change or add to.
pub(super) fn may_change(value: &Tree) -> bool {
    is_choice(value) || matches!(value.value, Value::Null | Value::Absent | Value::List(_))
}

/// Returns the paths of the choices that all the `records` share, if there are many records.
fn uniform_choices<'a>(records: &[&'a Tree]) -> Vec<Vec<&'a str>> {
    let Some(first) = records
        .first()
        .filter(|_| records.len() >= MIN_UNIFORM_ITEMS)
    else {
        return Vec::new();
    };
    let mut shared = leaves(first);
    shared.retain(|leaf| is_choice(leaf.tree));
    for record in records {
        let others = leaves(record);
        shared.retain(|leaf| {
            (leaf.counterpart(&others)).is_some_and(|other| other.tree == leaf.tree)
        });
    }
    shared.into_iter().map(|leaf| leaf.path).collect()
}

/// Returns the lines of each of a passage's `records`, or `None` for one that has its values from
/// elsewhere, as from the context. A value that several records share is in no one's lines.
fn lines_of(
    document: &Document,
    records: &[&Tree],
    passage: &Range<usize>,
) -> Vec<Option<Range<usize>>> {
    let Document { input, .. } = document;
    let positions = document.positions(passage);
    let mut uses = HashMap::<_, usize>::new();
    for place in records.iter().flat_map(|record| places(record)) {
        *uses.entry(place.start).or_default() += 1;
    }

    let lines = |record: &&Tree| {
        let mut own = places(record);
        if own.is_empty() {
            return Some(passage.clone());
        }
        own.retain(|place| positions.contains(&place.start));
        let fewest = own.iter().map(|place| uses[&place.start]).min()?;
        own.retain(|place| uses[&place.start] == fewest);

        let start = own.iter().map(|place| place.start).min()? - input.start;
        let end = own.iter().map(|place| place.end).max()? - input.start;
        let line_at = |offset| line_around(&input.text, offset).unwrap_or(offset..offset);
        Some(line_at(start).start..line_at(end).end)
    };
    records.iter().map(lines).collect()
}

/// Returns each list of an answer that is within no other, as its key and those of its items that
/// have fields and state something.
pub(super) fn lists<'a>(answer: &'a Tree, key: &'a str) -> Vec<(&'a str, Vec<&'a Tree>)> {
    if let Value::List(items) = &answer.value {
        let is_record = |item: &&Tree| !item.members().is_empty() && !is_blank(item);
        return vec![(key, items.iter().filter(is_record).collect())];
    }
    let members = answer.members().iter();
    members
        .flat_map(|(key, member)| lists(member, key))
        .collect()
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
