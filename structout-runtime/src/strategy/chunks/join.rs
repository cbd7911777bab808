//! Joins the chunks' lists into one, in which an item that several chunks have read counts once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use structout_core::evidence::place_values;
use structout_core::tree::{Tree, Value};

use super::answer::{ChunkAnswer, is_blank, overlaps};
use super::background::Background;
use super::compare::{covers, has_same_fields, stated_count, values_agree};
use super::document::Document;
use super::owners::{find_owners, with_empty_neighbours};
use super::reading::Reading;

const BACKGROUND_DOUBT: &str = "may have an item of a context document, an earlier turn or a \
    table's first line more than once";

/// What kind of list is being joined.
#[derive(Clone, Copy, PartialEq)]
enum ListKind {
    /// A list that is within no other.
    Outer,
    /// An outer list whose items are unique.
    Set,
    /// A list within an item of another.
    Inner,
}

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
    /// The passages whose answers the joining has asked for.
    pub(super) wanted: HashSet<Range<usize>>,
    /// Why the items of the list that was joined last may have been counted wrongly.
    pub(super) doubts: Vec<String>,
}

/// Finds the value that is being joined in the answer for another passage.
type Find<'a, 'f> = &'f dyn Fn(&'a Tree) -> Option<&'a Tree>;

impl<'a> Joiner<'a> {
    /// Returns the items of the chunks' `lists`. If they are a set's, the caller drops equal ones.
    pub(super) fn join(
        &mut self,
        lists: &[ChunkAnswer<'a>],
        is_set: bool,
        find_list: Find<'a, '_>,
    ) -> Vec<Joined<'a>> {
        // An answer that lacks the list has no items.
        let find_items = |answer| Some(find_list(answer).map_or(&[][..], Tree::items));
        let lists = with_empty_neighbours(lists, self.passages.len());
        let kind = if is_set {
            ListKind::Set
        } else {
            ListKind::Outer
        };
        let owned = self.find_items(lists, kind, find_items);

        let mut items = Vec::new();
        for mut readings in owned {
            let first = readings[0];
            let combined = self.combine(&readings, &|answer| only_item(find_list(answer)?));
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
        items
    }

    /// Returns each distinct item's readings. `find_items` finds the list in a passage's answer.
    fn find_items(
        &mut self,
        mut lists: BTreeMap<usize, &'a [Tree]>,
        kind: ListKind,
        find_items: impl Fn(&'a Tree) -> Option<&'a [Tree]>,
    ) -> Vec<Vec<ChunkAnswer<'a>>> {
        let document = self.document;
        let mut ask = |passage: Range<usize>| {
            let answer = document.answer(&passage);
            self.wanted.insert(passage);
            find_items(answer?)
        };

        // An inner list's item has been found to be the passage's own already.
        let all: Vec<_> = lists.values().copied().collect();
        let background = match kind {
            ListKind::Inner => Some(Background::default()),
            _ => Background::find(document, &all, &mut ask),
        };
        let mut is_sure = background.is_some();
        let background = background.unwrap_or_default();
        for (chunk, items) in &mut lists {
            match background.own_items(document, &self.passages[*chunk], items, &mut ask) {
                Some(own) => *items = own,
                None => is_sure = false,
            }
        }
        if !is_sure {
            self.doubts.push(BACKGROUND_DOUBT.to_owned());
        }

        let mut ask_for_own = |passage: Range<usize>| {
            let items = ask(passage.clone())?;
            background.own_items(document, &passage, items, &mut ask)
        };
        let is_set = kind == ListKind::Set;
        let owned = find_owners(document, self.passages, lists, is_set, &mut ask_for_own);
        self.doubts.extend(owned.doubts.iter().map(|overlap| {
            format!(
                "may have an item too many or too few in bytes {overlap:?} of the input, where two \
                 chunks overlap"
            )
        }));

        let as_item = |tree| vec![ChunkAnswer { tree, chunk: 0 }];
        let context_items = background.context_items.iter().map(as_item);
        context_items.chain(owned.items).collect()
    }

    /// Returns the values of a set in the order of its `lists`, without those that are only the
    /// part of a neighbouring chunk's text that a cut has left.
    pub(super) fn whole_values(&self, lists: &[ChunkAnswer<'a>]) -> Vec<&'a Tree> {
        let place_of = |value: &Tree| Some(value.place.as_ref()?.range.clone());
        let mut values = Vec::new();
        for (index, list) in lists.iter().enumerate() {
            let passage = &self.passages[list.chunk];
            let text = &self.document.input.text[passage.clone()];
            let neighbours = &lists[index.saturating_sub(1)..lists.len().min(index + 2)];

            let is_cut = |value: &Tree| {
                let own = value.text()?;
                let place = place_of(value)?;
                let is_whole_of_it = |other: &Tree| {
                    place_of(other)
                        .is_some_and(|whole| whole.len() > place.len() && overlaps(&whole, &place))
                };
                let mut others = neighbours.iter().filter(|other| other.chunk != list.chunk);
                let is_at_edge = text.trim().starts_with(own) || text.trim().ends_with(own);
                Some(
                    is_at_edge && others.any(|other| other.tree.items().iter().any(is_whole_of_it)),
                )
            };
            values.extend(
                list.tree
                    .items()
                    .iter()
                    .filter(|value| is_cut(value) != Some(true)),
            );
        }
        values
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
    fn combine(&mut self, readings: &[ChunkAnswer<'a>], find: Find<'a, '_>) -> Option<Tree> {
        let mut stated = readings.to_vec();
        stated.retain(|reading| !is_blank(reading.tree));
        // The fullest reading has seen the most of the item, so its wording is kept.
        stated.sort_by_cached_key(|reading| Reverse(stated_count(reading.tree)));
        let fullest = stated.first().or(readings.first())?.tree;
        if stated.len() < 2 {
            return Some(fullest.clone());
        }

        let value = match &fullest.value {
            Value::Object(_) => self.combine_fields(&stated, find)?,
            Value::List(_) => self.combine_lists(&stated, find)?,
            Value::Map(_) | Value::Flattened(_) => {
                let is_whole = stated.iter().all(|part| covers(fullest, part.tree));
                return is_whole.then(|| fullest.clone());
            }
            _ => return combine_values(&stated),
        };
        Some(Tree {
            value,
            ..fullest.clone()
        })
    }

    fn combine_fields(&mut self, objects: &[ChunkAnswer<'a>], find: Find<'a, '_>) -> Option<Value> {
        let first = objects.first()?.tree;
        if !(objects.iter()).all(|object| has_same_fields(first, object.tree)) {
            return None;
        }

        let mut members = Vec::new();
        for (name, _) in first.members() {
            let readings = objects.iter().filter_map(|object| object.member(name));
            let readings: Vec<_> = readings.collect();
            let member = self.combine(&readings, &|answer| find(answer)?.get(name))?;
            members.push((name.clone(), member));
        }
        Some(Value::Object(members))
    }

    /// Joins the readings of a list within an item, of which the first is the fullest.
    fn combine_lists(&mut self, lists: &[ChunkAnswer<'a>], find: Find<'a, '_>) -> Option<Value> {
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
        let by_chunk = lists.iter().map(|list| (list.chunk, list.tree.items()));
        let owned = self.find_items(by_chunk.collect(), ListKind::Inner, |answer| {
            Some(find(answer)?.items())
        });
        let find_item = |answer| only_item(find(answer)?);
        let items = owned
            .iter()
            .map(|readings| self.combine(readings, &find_item));
        Some(Value::List(items.collect::<Option<_>>()?))
    }

    /// Returns the positions of the text that both of two chunks have read.
    fn shared_text(&self, one: usize, other: usize) -> Range<usize> {
        let start = self.passages[one.max(other)].start;
        let end = self.passages[one.min(other)].end;
        self.document.positions(&(start..end.max(start)))
    }
}

/// Returns a list's item if it has just one, as an overlap within a long item does.
fn only_item(list: &Tree) -> Option<&Tree> {
    match list.items() {
        [only] => Some(only),
        _ => None,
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
