//! Joins the chunks' lists into one, in which an item that several chunks have read counts once.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use structout_core::evidence::place_values;
use structout_core::tree::{Tree, Value};

use super::answer::{ChunkAnswer, is_blank};
use super::compare::{covers, has_same_fields, stated_count, values_agree};
use super::document::Document;
use super::owners::find_owners;
use super::reading::Reading;

/// An item of a joined list.
pub(super) struct Joined<'a> {
    pub(super) tree: Tree,
    /// The item's readings if they disagree, in which case `tree` is the first of them.
    pub(super) alternatives: Vec<ChunkAnswer<'a>>,
    /// The first chunk that has read the item.
    chunk: usize,
}

/// Joins lists, and collects the passages that it needs the model to read for that.
pub(super) struct Joiner<'a> {
    pub(super) document: &'a Document,
    /// The range of the text that each chunk has read.
    pub(super) passages: &'a [Range<usize>],
    pub(super) wanted: HashSet<Range<usize>>,
}

impl<'a> Joiner<'a> {
    /// Returns the items of the chunks' `lists`, and the overlaps that are in doubt. `find_list`
    /// finds the same list in the answer for another passage.
    pub(super) fn join(
        &mut self,
        lists: &[ChunkAnswer<'a>],
        find_list: impl Fn(&'a Tree) -> Option<&'a Tree>,
    ) -> (Vec<Joined<'a>>, Vec<Range<usize>>) {
        let document = self.document;
        let mut ask = |passage: Range<usize>| {
            let answer = document.answer(&passage);
            self.wanted.insert(passage);
            Some(find_list(answer?).map_or(&[][..], Tree::items))
        };
        let owned = find_owners(document, self.passages, lists, &mut ask);

        let mut items = Vec::new();
        for mut readings in owned.items {
            let first = readings[0];
            let combined = self.combine(&readings);
            if combined.is_some() {
                readings.clear();
            }
            items.push(Joined {
                tree: combined.unwrap_or_else(|| first.tree.clone()),
                alternatives: readings,
                chunk: first.chunk,
            });
        }
        self.place_in_order(&mut items);
        (items, owned.doubts)
    }

    /// Moves the evidence of a chunk's new items behind that of the item before them. A chunk that
    /// starts within a record may have found an equal value of theirs in that record.
    fn place_in_order(&self, items: &mut [Joined<'a>]) {
        let last_place = |item: &Joined<'a>| {
            let quotes = Reading::of(&item.tree).quotes;
            quotes.iter().map(|quote| quote.place.end).max()
        };

        let mut previous_end = None;
        for new_items in items.chunk_by_mut(|a, b| a.chunk == b.chunk) {
            let passage = self.document.positions(&self.passages[new_items[0].chunk]);
            if let Some(start) = previous_end
                && passage.contains(&start)
                && first_place(&new_items[0].tree).is_some_and(|first| first < start)
            {
                let trees = new_items
                    .iter_mut()
                    .map(|item| std::mem::take(&mut item.tree));
                let mut list = Tree::from(Value::List(trees.collect()));
                let rest = start..passage.end;
                place_values(&mut list, &self.document.sources.with_window(vec![rest]));
                for (item, placed) in new_items.iter_mut().zip(list.parts_mut()) {
                    item.tree = std::mem::take(placed);
                }
            }
            previous_end = new_items.last().and_then(last_place);
        }
    }

    /// Makes one value from its readings, field by field. Returns `None` if they disagree.
    fn combine(&self, readings: &[ChunkAnswer<'a>]) -> Option<Tree> {
        let mut stated = readings.to_vec();
        stated.retain(|reading| !is_blank(reading.tree));
        // The fullest reading has seen the most of the item, so its wording is kept.
        stated.sort_by_cached_key(|reading| Reverse(stated_count(reading.tree)));
        let fullest = stated.first().or(readings.first())?.tree;
        if stated.len() < 2 {
            return Some(fullest.clone());
        }

        let value = match &fullest.value {
            Value::Object(_) => self.combine_fields(&stated)?,
            Value::List(_) => self.combine_lists(stated)?,
            _ => return combine_values(&stated),
        };
        Some(Tree {
            value,
            ..fullest.clone()
        })
    }

    fn combine_fields(&self, objects: &[ChunkAnswer<'a>]) -> Option<Value> {
        let first = objects.first()?.tree;
        if !(objects.iter()).all(|object| has_same_fields(first, object.tree)) {
            return None;
        }

        let mut members = Vec::new();
        for (name, _) in first.members() {
            let readings = objects.iter().filter_map(|object| object.member(name));
            members.push((name.clone(), self.combine(&readings.collect::<Vec<_>>())?));
        }
        Some(Value::Object(members))
    }

    /// Joins the readings of a list within an item, of which the first is the fullest.
    fn combine_lists(&self, mut lists: Vec<ChunkAnswer<'a>>) -> Option<Value> {
        let fullest = *lists.first()?;
        let shown = self.document.shown(&self.passages[fullest.chunk]);
        let is_part = |list: &ChunkAnswer<'a>| {
            let is_within_both = || {
                let shared = self.shared_text(fullest.chunk, list.chunk);
                Reading::of(list.tree).may_be_within(&shown.with_window(vec![shared]))
            };
            covers(fullest.tree, list.tree) && is_within_both()
        };
        if lists[1..].iter().all(is_part) {
            return Some(fullest.tree.value.clone());
        }

        // The list is longer than an overlap, so its items need owners too.
        lists.sort_by_key(|list| list.chunk);
        let owned = find_owners(self.document, self.passages, &lists, &mut |_| None);
        if !owned.doubts.is_empty() {
            return None;
        }
        let items = owned.items.iter().map(|readings| self.combine(readings));
        Some(Value::List(items.collect::<Option<_>>()?))
    }

    /// Returns the positions of the text that both of two chunks have read.
    fn shared_text(&self, one: usize, other: usize) -> Range<usize> {
        let start = self.passages[one.max(other)].start;
        let end = self.passages[one.min(other)].end;
        self.document.positions(&(start..end.max(start)))
    }
}

/// Returns the position of the earliest value that the tree quotes.
fn first_place(tree: &Tree) -> Option<usize> {
    let quotes = Reading::of(tree).quotes;
    quotes.iter().map(|quote| quote.place.start).min()
}

/// Returns the first of the values, or a longer copy of the same text. Returns `None` if they
/// disagree.
fn combine_values(values: &[ChunkAnswer<'_>]) -> Option<Tree> {
    let copied_bytes = |tree: &Tree| tree.place.as_ref().map(|place| place.range.len());
    let mut best = values.first()?.tree;
    for value in values {
        if !values_agree(best, value.tree) {
            return None;
        }
        if copied_bytes(best).is_some() && copied_bytes(value.tree) > copied_bytes(best) {
            best = value.tree;
        }
    }
    Some(best.clone())
}
